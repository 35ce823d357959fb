//! Enumerations that can cross a library boundary and gain values later.

/// Declares an integer newtype with a constant for each value that this version knows.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$value_doc:meta])* $value:ident = $number:literal),* $(,)? }) => {
        $(#[$doc])*
        #[crate::plain($($(#[$value_doc])* $value = $number),*)]
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub i32);

        impl $name {
            $($(#[$value_doc])* pub const $value: Self = Self($number);)*

            /// Every value that this version knows.
            pub const ALL: &[Self] = &[$(Self::$value),*];

            /// The name of the constant, if this version knows it.
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$value => Some(stringify!($value)),)*
                    _ => None,
                }
            }
        }

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                match self.name() {
                    Some(name) => formatter.write_str(name),
                    None => write!(formatter, "{}({})", stringify!($name), self.0),
                }
            }
        }
    };
}

pub(crate) use open_enum;
