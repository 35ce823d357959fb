//! Room in a struct for the fields of later versions.

use std::fmt;

use abi_stable::StableAbi;

/// Zeroed words at the end of a struct, which later versions turn into fields.
///
/// Zero in such a field always means "as before it existed". So the struct keeps its size, and an
/// old component makes, copies and passes on values that a new host understands. End a literal with
/// `..Default::default()`, and it goes on compiling too:
///
/// ```
/// use tessera_sdk::pml::Limits;
///
/// let limits = Limits { max_context: 4095, max_tag: 32767, ..Default::default() };
/// assert_eq!(limits.spare, tessera_sdk::Spare::NONE);
/// ```
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, Hash, StableAbi)]
pub struct Spare<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Spare<WORDS> {
    /// Nothing that this version does not know.
    pub const NONE: Self = Self([0; WORDS]);
}

impl<const WORDS: usize> Default for Spare<WORDS> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<const WORDS: usize> fmt::Debug for Spare<WORDS> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("..")
    }
}
