//! Parameters: typed settings, each declared once, beside its use.
//!
//! ```
//! tessera_sdk::parameter! {
//!     /// The largest message that is sent at once.
//!     static EAGER_LIMIT: Size = 4 << 10, level 4, range 64..=1 << 20;
//! }
//! assert_eq!(EAGER_LIMIT.get(), 4096);
//! ```
//!
//! In the component `btl/sm` this is `btl_sm_eager_limit`; in the library itself the name has no
//! prefix. The host stores the user's value before it opens the component, and never afterwards.

mod choices;
mod declaration;
mod kinds;

use std::marker::PhantomData;

pub use choices::{Choices, Name};
pub use declaration::{Declaration, Type};
pub use kinds::{Choice, Flag, Integer, Kind, Real, Size, Text};

/// Declares parameters. The doc comment is the help.
///
/// The kind is [`Integer`], [`Size`], [`Real`], [`Flag`], [`Text`] or [`Choice`]. The level says
/// who may want it: 1 to 3 a user, 4 to 6 a tuner, 7 to 9 a developer. A number may have a range.
#[macro_export]
macro_rules! parameter {
    ($(
        $(#[doc = $help:expr])+
        $visibility:vis static $name:ident: $kind:ident $(<$choices:ty>)? = $default:expr,
            level $level:literal $(, range $range:expr)?;
    )+) => {$(
        $(#[doc = $help])+
        $visibility static $name: $crate::parameter::Parameter<$crate::parameter::$kind $(<$choices>)?> = {
            type Kind_ = $crate::parameter::$kind $(<$choices>)?;
            type Value_ = <Kind_ as $crate::parameter::Kind>::Value;
            let label = $crate::label!(stringify!($name), $($help),+);
            let declaration = $crate::parameter::Declaration::new::<Kind_>(label, $level);
            $(
                let range: ::core::ops::RangeInclusive<Value_> = $range;
                let declaration = declaration.within(
                    $crate::parameter!(@bits $kind, *range.start()),
                    $crate::parameter!(@bits $kind, *range.end()),
                );
            )?
            let default: Value_ = $default;
            $crate::parameter::Parameter::new($crate::parameter!(@default $kind, declaration, default))
        };
        $crate::inventory::submit!($crate::parameter::Entry($name.declaration()));
    )+};
    (@default Text, $declaration:ident, $value:ident) => { $declaration.with_default_text($value) };
    (@default $kind:ident, $declaration:ident, $value:ident) => {
        $declaration.with_default($crate::parameter!(@bits $kind, $value))
    };
    (@bits Real, $value:expr) => { $value.to_bits() };
    (@bits $kind:ident, $value:expr) => { $value as u64 };
}

/// A parameter of kind `K`.
#[repr(transparent)]
pub struct Parameter<K> {
    declaration: Declaration,
    kind: PhantomData<fn() -> K>,
}

impl<K: Kind> Parameter<K> {
    #[doc(hidden)]
    pub const fn new(declaration: Declaration) -> Self {
        Self { declaration, kind: PhantomData }
    }

    /// The value, in one load.
    #[inline]
    pub fn get(&self) -> K::Value {
        K::load(&self.declaration)
    }

    /// Changes the value for the whole process, unchecked. It is meant for tests.
    pub fn set(&self, value: K::Value) {
        K::store(&self.declaration, value);
    }

    /// The form that the host sees.
    pub const fn declaration(&self) -> &Declaration {
        &self.declaration
    }
}

/// The parameters declared in this library or program.
pub fn declared() -> impl Iterator<Item = &'static Declaration> {
    inventory::iter::<Entry>().map(|entry| entry.0)
}

#[doc(hidden)]
pub struct Entry(pub &'static Declaration);

inventory::collect!(Entry);
