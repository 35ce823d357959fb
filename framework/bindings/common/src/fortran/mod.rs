//! What only Fortran needs.
#![allow(unsafe_code)]

mod described;
mod predefined;
mod section;

pub use self::predefined::is_conversion_null;
pub use self::section::Section;
