//! Enums whose values users and tools know by name and by number.

use abi_stable::std_types::RStr;

/// Declares an enum for a [`Choice`](crate::parameter::Choice) parameter or a
/// [`State`](crate::metric::State). Names after a value's first are accepted too.
///
/// ```
/// tessera_sdk::choices! {
///     pub enum Tree { Automatic = 0 => "automatic" | "ignore", Binomial = 6 => "binomial" }
/// }
/// assert_eq!(Tree::Automatic.name(), "automatic");
/// ```
#[macro_export]
macro_rules! choices {
    ($(#[$attribute:meta])* $visibility:vis enum $enum:ident {
        $($(#[$value_attribute:meta])* $value:ident = $number:literal => $name:literal $(| $alias:literal)*),+ $(,)?
    }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $enum {
            $($(#[$value_attribute])* $value = $number),+
        }

        impl $enum {
            /// Every value.
            pub const ALL: &'static [Self] = &[$(Self::$value),+];

            /// The name that users know it by.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$value => $name),+
                }
            }
        }

        impl $crate::parameter::Choices for $enum {
            const ALL: &'static [Self] = Self::ALL;
            const NAMES: &'static [$crate::parameter::Name] = &[$(
                $crate::parameter::Name::new($number, $name) $(, $crate::parameter::Name::new($number, $alias))*
            ),+];

            #[inline]
            fn number(self) -> i32 {
                self as i32
            }

            #[inline]
            fn from_number(number: i32) -> ::core::option::Option<Self> {
                match number {
                    $($number => Some(Self::$value),)+
                    _ => None,
                }
            }

            fn name(self) -> &'static str {
                Self::name(self)
            }
        }
    };
}

/// An enum from [`choices!`](crate::choices).
pub trait Choices: Copy + 'static {
    /// Every value.
    const ALL: &'static [Self];
    /// Every name, each value's own before its others.
    const NAMES: &'static [Name];

    /// The number that users know it by.
    fn number(self) -> i32;
    /// The value that has `number`.
    fn from_number(number: i32) -> Option<Self>;
    /// The name that users know it by.
    fn name(self) -> &'static str;
}

/// A name for a number.
#[crate::plain]
pub struct Name {
    /// The number.
    pub number: i32,
    text: RStr<'static>,
}

impl Name {
    /// Pairs the two.
    pub const fn new(number: i32, text: &'static str) -> Self {
        Self { number, text: RStr::from_str(text) }
    }

    /// The name.
    pub fn text(&self) -> &'static str {
        self.text.as_str()
    }
}
