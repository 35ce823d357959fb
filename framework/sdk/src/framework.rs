//! What discovery needs to know about a kind of component.

use crate::ffi::{Ffi, Plain};
use crate::plain;

/// A kind of component, such as the pml.
pub trait Framework: 'static {
    /// The name in file names and parameters.
    const NAME: &'static str;
    /// The version of the interface that this SDK defines.
    const VERSION: Version;
    /// What a component is given when it is opened.
    type Host: Plain + 'static;
    /// What a component returns when it is opened.
    type Module: Ffi;
}

/// An interface version. A later minor version only adds to an earlier one.
#[plain]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// Changes when older components can no longer be loaded.
    pub major: u16,
    /// Changes when something is added.
    pub minor: u16,
}

impl std::fmt::Display for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}
