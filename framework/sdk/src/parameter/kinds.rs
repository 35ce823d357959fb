//! The kinds of parameter, and the Rust value of each.

use std::marker::PhantomData;

use super::{Choices, Declaration, Name, Type};

/// A kind of parameter.
pub trait Kind {
    /// What [`Parameter::get`](super::Parameter::get) returns.
    type Value;
    /// What the host takes it for.
    const TYPE: Type;
    /// A choice's names.
    const NAMES: &'static [Name] = &[];

    /// Reads the value.
    fn load(declaration: &Declaration) -> Self::Value;
    /// Writes the value.
    fn store(declaration: &Declaration, value: Self::Value);
}

macro_rules! scalar_kind {
    ($(#[$doc:meta])* $kind:ident, $type:ident, $value:ty, $from_bits:expr, $to_bits:expr) => {
        $(#[$doc])*
        pub enum $kind {}

        impl Kind for $kind {
            type Value = $value;
            const TYPE: Type = Type::$type;

            #[inline]
            fn load(declaration: &Declaration) -> $value {
                $from_bits(declaration.bits())
            }

            fn store(declaration: &Declaration, value: $value) {
                declaration.set_bits($to_bits(value));
            }
        }
    };
}

scalar_kind! {
    /// A whole number with a sign.
    Integer, INTEGER, i64, u64::cast_signed, i64::cast_unsigned
}
scalar_kind! {
    /// A number of bytes or of things, such as `512` or `8k`.
    Size, SIZE, usize, |bits| bits as usize, |size| size as u64
}
scalar_kind! {
    /// A finite real number.
    Real, REAL, f64, f64::from_bits, f64::to_bits
}
scalar_kind! {
    /// On or off.
    Flag, FLAG, bool, |bits| bits != 0, u64::from
}

/// Any text.
pub enum Text {}

impl Kind for Text {
    type Value = &'static str;
    const TYPE: Type = Type::TEXT;

    fn load(declaration: &Declaration) -> &'static str {
        declaration.text()
    }

    fn store(declaration: &Declaration, value: &'static str) {
        declaration.set_text(value);
    }
}

/// A value of an enum from [`choices!`](crate::choices), by name or by number.
pub struct Choice<E>(PhantomData<E>);

impl<E: Choices> Kind for Choice<E> {
    type Value = E;
    const TYPE: Type = Type::CHOICE;
    const NAMES: &'static [Name] = E::NAMES;

    #[inline]
    fn load(declaration: &Declaration) -> E {
        E::from_number(declaration.bits() as i32).unwrap_or(E::ALL[0])
    }

    fn store(declaration: &Declaration, value: E) {
        declaration.set_bits(value.number() as u64);
    }
}
