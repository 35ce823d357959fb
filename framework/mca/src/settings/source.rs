//! Where a value came from.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Default,
    File(Place),
    /// The variable's name.
    Environment(String),
    CommandLine,
    /// Set by the running program.
    Program,
    /// A lock, which users cannot overrule: in the override file, or in the vendor's profile.
    Override(Place),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub file: PathBuf,
    pub line: usize,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Default => formatter.write_str("the default"),
            Self::File(place) | Self::Override(place) => place.fmt(formatter),
            Self::Environment(variable) => write!(formatter, "the environment variable {variable}"),
            Self::CommandLine => formatter.write_str("the command line"),
            Self::Program => formatter.write_str("the program"),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.display(), self.line)
    }
}
