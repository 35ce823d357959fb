//! Each kernel against the same arithmetic, done one value at a time.

#![allow(unsafe_code)]

use fastrand::Rng;
use tessera_reduce::Kernel;
use tessera_sdk::{OperationKind as Kind, Primitive};

macro_rules! check {
    ($primitive:ident: $type:ty, |$left:ident, $right:ident| $($kind:ident => $expected:expr),+) => {$({
        let rng = &mut Rng::with_seed(7);
        for count in [0, 1, 3, 64, 203] {
            let mut values = || (0..count).map(|_| [0, rng.i128(..)][rng.usize(..4).min(1)] as $type).collect::<Vec<_>>();
            let (left, right) = (values(), values());
            let expected: Vec<$type> = left.iter().zip(&right).map(|(&$left, &$right)| $expected).collect();
            let [left, right, expected] =
                [left, right, expected].map(|all| all.iter().flat_map(|one| one.to_ne_bytes()).collect::<Vec<_>>());
            let kernel = Kernel::new(Kind::$kind, Primitive::$primitive).expect("it has a meaning");
            assert!(apply(kernel, &left, &right, count) == expected, "{:?} of {:?}", Kind::$kind, Primitive::$primitive);
        }
    })+};
}

macro_rules! check_integers {
    ($($primitive:ident: $type:ty),+) => {$(
        check!($primitive: $type, |a, b|
            SUM => a.wrapping_add(b), PROD => a.wrapping_mul(b), MIN => a.min(b), MAX => a.max(b),
            LAND => (a != 0 && b != 0).into(), LOR => (a != 0 || b != 0).into(), LXOR => ((a == 0) != (b == 0)).into(),
            BAND => a & b, BOR => a | b, BXOR => a ^ b);
    )+};
}

#[test]
fn integers_wrap_and_logic_gives_zero_or_one() {
    check_integers!(I8: i8, I16: i16, I32: i32, I64: i64, I128: i128, U8: u8, U16: u16, U32: u32, U64: u64);
}

#[test]
fn floats_round_once() {
    check!(F32: f32, |a, b| SUM => a + b, PROD => a * b, MIN => a.min(b), MAX => a.max(b));
    check!(F64: f64, |a, b| SUM => a + b, PROD => a * b, MIN => a.min(b), MAX => a.max(b));
}

#[test]
fn complex_products_keep_infinities_as_c_does() {
    let complex = |kind, left: [f64; 2], right: [f64; 2]| {
        let kernel = Kernel::new(kind, Primitive::COMPLEX_F64).unwrap();
        let [left, right] = [left, right].map(|parts| parts.map(f64::to_ne_bytes).concat());
        apply(kernel, &left, &right, 1)
            .as_chunks()
            .0
            .iter()
            .map(|&part| f64::from_ne_bytes(part))
            .collect::<Vec<_>>()
    };
    assert_eq!(complex(Kind::SUM, [1., 2.], [3., 5.]), [4., 7.]);
    assert_eq!(complex(Kind::PROD, [1., 2.], [3., 5.]), [-7., 11.]);
    assert_eq!(complex(Kind::PROD, [f64::INFINITY; 2], [2., 0.]), [f64::INFINITY; 2]);
    assert!(Kernel::new(Kind::MAX, Primitive::COMPLEX_F64).is_none());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_types_that_only_c_has_are_reduced() {
    // The bits of 2, 3, 5 and 6.
    let extended =
        [0x4000_8000, 0x4000_c000, 0x4001_a000, 0x4001_c000].map(|bits: u128| bits << 48);
    let quad = [0x4000_0000, 0x4000_8000, 0x4001_4000, 0x4001_8000].map(|bits: u128| bits << 96);
    let half = [0x4000, 0x4200, 0x4500, 0x4600];
    for (primitive, bits) in
        [(Primitive::LONG_DOUBLE, extended), (Primitive::F128, quad), (Primitive::F16, half)]
    {
        let [two, three, five, six] =
            bits.map(|bits| bits.to_le_bytes()[..primitive.size()].repeat(3));
        for (kind, expected) in
            [(Kind::SUM, &five), (Kind::PROD, &six), (Kind::MIN, &two), (Kind::MAX, &three)]
        {
            let kernel = Kernel::new(kind, primitive).expect("this C compiler has the type");
            assert_eq!(&apply(kernel, &two, &three, 3), expected, "{kind:?} of {primitive:?}");
        }
    }
}

#[test]
fn a_tie_goes_to_the_lower_index() {
    let (left, right) =
        ([(1., 4), (5., 4), (2., 4), (2., 9)], [(3., 7), (0., 7), (2., 7), (2., 7)]);
    for (kind, expected) in [
        (Kind::MINLOC, [(1., 4), (0., 7), (2., 4), (2., 7)]),
        (Kind::MAXLOC, [(3., 7), (5., 4), (2., 4), (2., 7)]),
    ] {
        for (kernel, padding) in [
            (Kernel::new(kind, Primitive::F64_I32), &[0; 4][..]),
            (Kernel::packed(kind, Primitive::F64_I32), &[]),
        ] {
            let pair = |(value, index): (f64, i32)| {
                [&value.to_ne_bytes()[..], &index.to_ne_bytes(), padding].concat()
            };
            let [left, right, expected] =
                [left, right, expected].map(|pairs| pairs.map(pair).concat());
            assert_eq!(apply(kernel.unwrap(), &left, &right, 4), expected, "{kind:?}");
        }
    }
}

/// Runs the kernel at odd addresses, into each operand and into a third array; all must agree.
fn apply(kernel: Kernel, left: &[u8], right: &[u8], count: usize) -> Vec<u8> {
    let results = [0, 1, 2].map(|out| {
        let mut arrays =
            [left, right, &vec![0; left.len()]].map(|bytes| [&[9], bytes, &[9; 64]].concat());
        let starts = arrays.each_mut().map(|array| array.as_mut_ptr().wrapping_add(1));
        // SAFETY: each array holds `count` elements after its first byte.
        unsafe { kernel.apply(starts[0], starts[1], starts[out], count) };
        assert!(
            arrays[out].starts_with(&[9]) && arrays[out].ends_with(&[9; 64]),
            "wrote outside the array"
        );
        arrays[out][1..=left.len()].to_vec()
    });
    assert!(results[0] == results[2] && results[1] == results[2], "the forms disagree");
    results[2].clone()
}
