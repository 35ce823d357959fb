//! A parameter as the host sees it, whatever its kind.

use std::sync::atomic::{AtomicU64, Ordering};

use abi_stable::std_types::{RSlice, RStr};

use super::{Kind, Name};
use crate::Label;
use crate::swappable::Swappable;

crate::open_enum! {
    /// What a parameter's 64 bits stand for.
    Type {
        /// An `i64`.
        INTEGER = 0,
        /// A `u64`.
        SIZE = 1,
        /// An `f64`.
        REAL = 2,
        /// 0 or 1.
        FLAG = 3,
        /// Nothing: the value is its text.
        TEXT = 4,
        /// The number of one of its names.
        CHOICE = 5,
    }
}

/// A parameter's description and its value.
#[crate::plain]
pub struct Declaration {
    /// Its name, without the component's prefix.
    pub label: Label,
    /// How to read its bits.
    pub value_type: Type,
    /// Who may want it, from 1 (every user) to 9 (developers).
    pub level: u8,
    has_range: bool,
    range: [u64; 2],
    names: RSlice<'static, Name>,
    default_bits: u64,
    default_text: RStr<'static>,
    bits: AtomicU64,
    text: Swappable<RStr<'static>>,
    spare: crate::Spare<2>,
}

impl Declaration {
    /// A parameter whose default is zero, or empty.
    pub const fn new<K: Kind>(label: Label, level: u8) -> Self {
        assert!(1 <= level && level <= 9, "a parameter's level is from 1 to 9");
        Self {
            label,
            value_type: K::TYPE,
            level,
            has_range: false,
            range: [0; 2],
            names: RSlice::from_slice(K::NAMES),
            default_bits: 0,
            default_text: RStr::EMPTY,
            bits: AtomicU64::new(0),
            text: Swappable::none(),
            spare: crate::Spare::NONE,
        }
    }

    /// Gives a number its least and greatest values.
    pub const fn within(self, least: u64, greatest: u64) -> Self {
        Self { has_range: true, range: [least, greatest], ..self }
    }

    /// Sets the default of anything but text.
    pub const fn with_default(self, bits: u64) -> Self {
        Self { default_bits: bits, bits: AtomicU64::new(bits), ..self }
    }

    /// Sets the default of text.
    pub const fn with_default_text(self, text: &'static str) -> Self {
        Self { default_text: RStr::from_str(text), ..self }
    }

    /// The least and greatest values, if it has any.
    pub fn range(&self) -> Option<[u64; 2]> {
        self.has_range.then_some(self.range)
    }

    /// A choice's names.
    pub fn names(&self) -> &'static [Name] {
        self.names.as_slice()
    }

    /// The default of anything but text.
    pub fn default_bits(&self) -> u64 {
        self.default_bits
    }

    /// The default of text.
    pub fn default_text(&self) -> &'static str {
        self.default_text.as_str()
    }

    /// The value of anything but text.
    #[inline]
    pub fn bits(&self) -> u64 {
        self.bits.load(Ordering::Relaxed)
    }

    /// The value of text.
    pub fn text(&self) -> &'static str {
        self.text.get().unwrap_or(&self.default_text).as_str()
    }

    /// Stores a value that the caller has checked.
    pub fn set_bits(&self, bits: u64) {
        self.bits.store(bits, Ordering::Relaxed);
    }

    /// Stores a copy of `text`. Readers may keep it, so it is never freed.
    pub fn set_text(&self, text: &str) {
        self.text.set(Some(Box::leak(Box::new(RStr::from_str(text.to_owned().leak())))));
    }
}
