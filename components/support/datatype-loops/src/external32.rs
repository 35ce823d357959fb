//! Converts values between this machine's form and external32: big-endian, with fixed sizes.

use tessera_sdk::datatype::Primitive;

/// No real or integer value is longer, in either form.
pub(crate) const LONGEST: usize = 16;

/// How one real or integer value is converted. A complex value is two real ones.
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    pub native: usize,
    pub external: usize,
    rule: Rule,
}

#[derive(Clone, Copy)]
enum Rule {
    Unsigned,
    Signed,
    /// From the 80-bit format of the x87 to IEEE binary128.
    Extended,
}

impl Conversion {
    pub fn of(primitive: Primitive) -> Self {
        let scalar = primitive.complex_part().unwrap_or(primitive);
        let rule = match scalar {
            Primitive::LONG => Rule::Signed,
            Primitive::LONG_DOUBLE if cfg!(target_arch = "x86_64") => Rule::Extended,
            _ => Rule::Unsigned,
        };
        Self { native: scalar.size(), external: scalar.external32_size(), rule }
    }

    /// Converts as many whole values as the slices hold. An integer that is too large for its
    /// external size keeps its low bytes, as the standard says.
    pub fn encode(self, native: &[u8], external: &mut [u8]) {
        if self.reorder(native, external) {
            return;
        }
        for (from, to) in
            native.chunks_exact(self.native).zip(external.chunks_exact_mut(self.external))
        {
            let bits = match self.rule {
                Rule::Extended => quad_from_extended(read_native(from)),
                Rule::Signed | Rule::Unsigned => read_native(from),
            };
            to.copy_from_slice(&bits.to_be_bytes()[16 - self.external..]);
        }
    }

    /// The inverse of [`Conversion::encode`].
    pub fn decode(self, external: &[u8], native: &mut [u8]) {
        if self.reorder(external, native) {
            return;
        }
        for (from, to) in
            external.chunks_exact(self.external).zip(native.chunks_exact_mut(self.native))
        {
            let negative = matches!(self.rule, Rule::Signed) && from[0] >= 0x80;
            let bits = from.iter().fold(if negative { u128::MAX } else { 0 }, push_byte);
            let bits =
                if matches!(self.rule, Rule::Extended) { extended_from_quad(bits) } else { bits };
            to.copy_from_slice(&bits.to_be_bytes()[16 - self.native..]);
            big_endian_to_native(to);
        }
    }

    /// The usual case, in which only the order of the bytes differs. Says whether it applies.
    fn reorder(self, from: &[u8], to: &mut [u8]) -> bool {
        match (self.native, self.external) {
            (1, 1) => to.copy_from_slice(from),
            (2, 2) => reorder(from, to, |bytes| u16::from_be_bytes(bytes).to_ne_bytes()),
            (4, 4) => reorder(from, to, |bytes| u32::from_be_bytes(bytes).to_ne_bytes()),
            (8, 8) => reorder(from, to, |bytes| u64::from_be_bytes(bytes).to_ne_bytes()),
            _ => return false,
        }
        true
    }
}

#[allow(unsafe_code)]
fn reorder<const N: usize>(from: &[u8], to: &mut [u8], swap: impl Fn([u8; N]) -> [u8; N]) {
    // The baseline of x86-64 cannot shuffle a vector's bytes.
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn avx2<const N: usize>(from: &[u8], to: &mut [u8], swap: impl Fn([u8; N]) -> [u8; N]) {
            swap_each(from, to, swap);
        }
        // SAFETY: the processor has those instructions.
        return unsafe { avx2(from, to, swap) };
    }
    swap_each(from, to, swap);
}

#[inline(always)]
fn swap_each<const N: usize>(from: &[u8], to: &mut [u8], swap: impl Fn([u8; N]) -> [u8; N]) {
    for (from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
        *to = swap(*from);
    }
}

fn read_native(bytes: &[u8]) -> u128 {
    match cfg!(target_endian = "little") {
        true => bytes.iter().rev().fold(0, push_byte),
        false => bytes.iter().fold(0, push_byte),
    }
}

fn push_byte(bits: u128, &byte: &u8) -> u128 {
    bits << 8 | u128::from(byte)
}

fn big_endian_to_native(bytes: &mut [u8]) {
    if cfg!(target_endian = "little") {
        bytes.reverse();
    }
}

// Both formats have a sign and the same 15-bit exponent. The x87's 64-bit significand spells out
// its leading bit; binary128 has 112 bits after an implied one.
const EXTENDED_FRACTION: u128 = (1 << 63) - 1;
const EXTRA_BITS: u32 = 112 - 63;

fn quad_from_extended(bits: u128) -> u128 {
    (bits >> 64 & 0xffff) << 112 | (bits & EXTENDED_FRACTION) << EXTRA_BITS
}

/// Rounds towards zero, so that the result is the same wherever a transfer cuts the value.
fn extended_from_quad(bits: u128) -> u128 {
    let sign_and_exponent = bits >> 112;
    let leading = u128::from(sign_and_exponent & 0x7fff != 0);
    sign_and_exponent << 64 | leading << 63 | bits >> EXTRA_BITS & EXTENDED_FRACTION
}
