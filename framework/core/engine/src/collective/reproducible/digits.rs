//! Floating-point numbers as fixed-point digits, whose unit is the format's smallest number.
//!
//! A digit has 32 bits and a sign in an `i64`, so 2^31 ranks can add theirs without a carry.

use tessera_sdk::Primitive;

const DIGIT_BITS: usize = 32;
const DIGIT_MASK: i64 = (1 << DIGIT_BITS) - 1;

/// Two counters come before the digits. The first counts `+∞` in its low half and `-∞` in its high
/// half, and a NaN as both. The second counts the terms that are not `-0`.
const COUNTERS: usize = 2;
const PLUS_INFINITY: i64 = 1;
const MINUS_INFINITY: i64 = 1 << DIGIT_BITS;

/// An IEEE binary format.
#[derive(Clone, Copy)]
pub struct Format {
    pub bytes: usize,
    fraction_bits: usize,
}

/// The places of the digits that may be other than zero.
#[derive(Clone, Copy)]
pub struct Window {
    pub first: usize,
    pub end: usize,
}

impl Window {
    /// The integers that stand for one number.
    pub fn len(&self) -> usize {
        COUNTERS + self.end - self.first
    }
}

impl Format {
    pub fn of(primitive: Primitive) -> Option<Self> {
        match primitive {
            Primitive::F32 | Primitive::COMPLEX_F32 => Some(Self { bytes: 4, fraction_bits: 23 }),
            Primitive::F64 | Primitive::COMPLEX_F64 => Some(Self { bytes: 8, fraction_bits: 52 }),
            _ => None,
        }
    }

    pub fn widest_window(self) -> Window {
        Window { first: 0, end: self.window_of(self.infinity() - 1).end }
    }

    /// The window that holds all `numbers`. It ends before its start if they have no digits.
    pub fn window(self, numbers: &[u8]) -> Window {
        let magnitudes = self.bits(numbers).map(|bits| bits & !self.sign());
        let windows = magnitudes
            .filter(|&bits| bits != 0 && bits < self.infinity())
            .map(|bits| self.window_of(bits));
        let none = Window { first: self.widest_window().end, end: 0 };
        windows.fold(none, |all, one| Window {
            first: all.first.min(one.first),
            end: all.end.max(one.end),
        })
    }

    /// Writes `numbers` into `integers`, which are zero.
    pub fn encode(self, numbers: &[u8], window: Window, integers: &mut [i64]) {
        for (bits, integers) in self.bits(numbers).zip(integers.chunks_exact_mut(window.len())) {
            let (magnitude, is_negative) = (bits & !self.sign(), bits & self.sign() != 0);
            integers[1] = i64::from(bits != self.sign());
            if magnitude > self.infinity() {
                integers[0] = PLUS_INFINITY + MINUS_INFINITY;
            } else if magnitude == self.infinity() {
                integers[0] = if is_negative { MINUS_INFINITY } else { PLUS_INFINITY };
            } else if magnitude != 0 {
                let ((significand, shift), own) =
                    (self.split(magnitude), self.window_of(magnitude));
                let mut rest = u128::from(significand) << (shift % DIGIT_BITS);
                for digit in
                    &mut integers[COUNTERS..][own.first - window.first..own.end - window.first]
                {
                    *digit = if is_negative { -1 } else { 1 } * (rest as i64 & DIGIT_MASK);
                    rest >>= DIGIT_BITS;
                }
            }
        }
    }

    /// The numbers nearest to `sums`, with ties to even.
    pub fn round(self, sums: &mut [i64], window: Window) -> Vec<u8> {
        let mut numbers = Vec::with_capacity(sums.len() / window.len() * self.bytes);
        for sum in sums.chunks_exact_mut(window.len()) {
            let (counters, digits) = sum.split_at_mut(COUNTERS);
            let bits = match (counters[0] & DIGIT_MASK, counters[0] >> DIGIT_BITS) {
                (0, 0) if counters[1] == 0 => self.sign(),
                (0, 0) => self.nearest(digits, window.first),
                (_, 0) => self.infinity(),
                (0, _) => self.infinity() | self.sign(),
                _ => self.infinity() | 1 << (self.fraction_bits - 1),
            };
            match self.bytes {
                4 => numbers.extend((bits as u32).to_ne_bytes()),
                _ => numbers.extend(bits.to_ne_bytes()),
            }
        }
        numbers
    }

    fn nearest(self, digits: &mut [i64], first_place: usize) -> u64 {
        let (mut top, mut sign) = (carry(digits), 0);
        if top < 0 {
            digits.iter_mut().for_each(|digit| *digit = -*digit);
            (top, sign) = (carry(digits) - top, self.sign());
        }
        // Take digits from the top until they are more than a significand, and note any others.
        let (mut leading, mut rest) = (top as u128, &*digits);
        while let ([lower @ .., next], 0) = (rest, leading >> 64) {
            (leading, rest) = (leading << DIGIT_BITS | *next as u128, lower);
        }
        if leading == 0 {
            return 0;
        }
        let length = leading.ilog2() as usize + 1 + (first_place + rest.len()) * DIGIT_BITS;
        let aligned =
            leading << leading.leading_zeros() | u128::from(rest.iter().any(|&digit| digit != 0));
        let kept = length.min(self.fraction_bits + 1);
        let (significand, dropped) = ((aligned >> (128 - kept)) as u64, aligned << kept);
        let rounds_up = dropped > 1 << 127 || dropped == 1 << 127 && significand & 1 == 1;
        // The significand's leading bit adds one to the exponent, as does a carry out of it.
        let bits =
            (((length - kept) as u64) << self.fraction_bits) + significand + u64::from(rounds_up);
        bits.min(self.infinity()) | sign
    }

    /// A finite magnitude as a significand, and the bits by which that is shifted.
    fn split(self, magnitude: u64) -> (u64, usize) {
        let shift = (magnitude >> self.fraction_bits).saturating_sub(1);
        (magnitude - (shift << self.fraction_bits), shift as usize)
    }

    fn window_of(self, magnitude: u64) -> Window {
        let (_, shift) = self.split(magnitude);
        Window { first: shift / DIGIT_BITS, end: (shift + self.fraction_bits) / DIGIT_BITS + 1 }
    }

    fn bits(self, numbers: &[u8]) -> impl Iterator<Item = u64> {
        numbers.chunks_exact(self.bytes).map(|number| match number.len() {
            4 => bytemuck::pod_read_unaligned::<u32>(number).into(),
            _ => bytemuck::pod_read_unaligned(number),
        })
    }

    fn sign(self) -> u64 {
        1 << (8 * self.bytes - 1)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }
}

/// Brings each digit into its 32 bits, and returns what is left above the last.
fn carry(digits: &mut [i64]) -> i64 {
    digits.iter_mut().fold(0, |carried, digit| {
        let total = *digit + carried;
        *digit = total & DIGIT_MASK;
        total >> DIGIT_BITS
    })
}
