//! What each operator does to two values.

/// A function of two values, named by a type so that loops can be compiled for it.
pub(crate) trait Binary<T> {
    fn apply(left: T, right: T) -> T;
}

macro_rules! operators {
    ($($name:ident { $([$($type:ty),+] |$left:ident, $right:ident| $body:expr;)+ })+) => {$(
        pub(crate) struct $name;
        $(operators!(@each $name, [$($type),+], $left, $right, $body);)+
    )+};
    (@each $name:ident, [$($type:ty),+], $left:ident, $right:ident, $body:expr) => {$(
        impl Binary<$type> for $name {
            #[inline(always)]
            fn apply($left: $type, $right: $type) -> $type {
                $body
            }
        }
    )+};
}

// Signed integers wrap, and so share the unsigned ones' loops wherever order plays no part.
operators! {
    Sum {
        [u8, u16, u32, u64, u128] |left, right| left.wrapping_add(right);
        [f32, f64] |left, right| left + right;
    }
    Product {
        [u8, u16, u32, u64, u128] |left, right| left.wrapping_mul(right);
        [f32, f64] |left, right| left * right;
    }
    LogicalAnd { [u8, u16, u32, u64, u128] |left, right| ((left != 0) & (right != 0)).into(); }
    LogicalOr { [u8, u16, u32, u64, u128] |left, right| ((left != 0) | (right != 0)).into(); }
    LogicalXor { [u8, u16, u32, u64, u128] |left, right| ((left != 0) ^ (right != 0)).into(); }
    BitwiseAnd { [u8, u16, u32, u64, u128] |left, right| left & right; }
    BitwiseOr { [u8, u16, u32, u64, u128] |left, right| left | right; }
    BitwiseXor { [u8, u16, u32, u64, u128] |left, right| left ^ right; }
}

pub(crate) struct Minimum;

impl<T: PartialOrd> Binary<T> for Minimum {
    #[inline(always)]
    fn apply(left: T, right: T) -> T {
        if left < right { left } else { right }
    }
}

pub(crate) struct Maximum;

impl<T: PartialOrd> Binary<T> for Maximum {
    #[inline(always)]
    fn apply(left: T, right: T) -> T {
        if left > right { left } else { right }
    }
}
