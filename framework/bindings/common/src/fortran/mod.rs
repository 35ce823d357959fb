//! What only Fortran needs.
#![allow(unsafe_code)]

mod derived_type;
mod described;
pub mod predefined;
mod section;

pub use self::derived_type::TypeTable;
pub use self::predefined::is_conversion_null;
pub use self::section::{Section, Staged};
