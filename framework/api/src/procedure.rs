//! A procedure as the table describes it.

use anyhow::{Context, Result};

use crate::{Kind, Language};

#[derive(Clone, Debug, Default)]
pub struct Procedure {
    /// `MPI_`, or what an extension has in its place.
    pub prefix: String,
    /// The rest of the name.
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// What it returns, if not an error code.
    pub returns: Option<Kind>,
    /// The procedure whose body it shares.
    pub alias_of: Option<String>,
    pub anytime: bool,
    pub collective: bool,
    pub hot: bool,
    pub brief: bool,
    pub initialises: bool,
    pub takes_twin: bool,
    pub takes_interface: bool,
    pub file_errors: bool,
    pub conversion: bool,
    pub c_only: bool,
    pub no_f08: bool,
    pub synonym: bool,
    pub unsupported: bool,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    pub direction: Direction,
    pub length: Length,
    pub optional: bool,
    pub unresolved: bool,
    pub outline: bool,
    pub untouched: bool,
    pub later: bool,
    pub root_only: bool,
    pub large_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    /// An input that C passes by a pointer that is not `const`.
    Ref,
    Out,
    InOut,
    /// An output that is written even when the procedure fails.
    Set,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Length {
    Scalar,
    /// Only the body knows.
    Unknown,
    /// The value of this parameter.
    Of(String),
    /// This constant.
    Limit(String),
    /// There is room for `capacity` elements, and `used` of them are written.
    Prefix {
        used: String,
        capacity: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Twin {
    Int,
    Large,
}

impl Procedure {
    /// The forms that it comes in.
    pub fn twins(&self) -> &'static [Twin] {
        let differs = |parameter: &Parameter| parameter.kind.differs_between_twins();
        if !self.synonym && self.parameters.iter().any(differs) {
            &[Twin::Int, Twin::Large]
        } else {
            &[Twin::Int]
        }
    }

    /// The forms that it comes in, if any, in one language.
    pub fn twins_in(&self, language: Language) -> &'static [Twin] {
        match language {
            Language::C => self.twins(),
            _ if self.c_only => &[],
            Language::Fortran08 { .. } if self.no_f08 => &[],
            _ if language.has_descriptors() => self.twins(),
            _ => &[Twin::Int],
        }
    }

    /// The name of its external procedure in Fortran.
    pub fn fortran_name(&self, twin: Twin, language: Language) -> String {
        let suffix = match language {
            _ if language.has_descriptors() && self.parameters.iter().any(Parameter::is_choice) => {
                "_f08ts"
            }
            Language::Fortran08 { .. } => "_f08",
            _ => "",
        };
        self.c_name(twin) + suffix
    }

    /// Whether `use mpi` has a second form of it, which gives memory as a `TYPE(C_PTR)`.
    pub fn has_pointer_form(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.kind == Kind::Memory)
    }

    /// Whether its buffers stay in use after it returns.
    pub fn is_asynchronous(&self) -> bool {
        let lasts = |parameter: &Parameter| match parameter.kind {
            Kind::Handle(handle) => matches!(handle.name, "request" | "win"),
            kind => kind == Kind::Storage,
        };
        self.parameters.iter().any(lasts) || self.name.ends_with("_begin")
    }

    /// Whether Fortran gets an error code in a last argument.
    pub fn has_ierror(&self) -> bool {
        self.returns.is_none() && self.parameters.iter().all(|each| each.kind != Kind::Varargs)
    }

    /// The name in C, such as `MPI_Send_c`.
    pub fn c_name(&self, twin: Twin) -> String {
        format!("{}{}{}", self.prefix, self.name, twin.suffix())
    }

    pub fn parameters_of(&self, twin: Twin) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(move |parameter| parameter.is_in(twin))
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    /// The name of the Rust function that does its work.
    pub fn body(&self) -> String {
        self.alias_of.as_ref().unwrap_or(&self.name).to_lowercase()
    }

    /// The one of `procedures` that its `= Name` names.
    pub fn shares_body_of<'a>(&self, procedures: &'a [Self]) -> Result<&'a Self> {
        let owner = procedures.iter().find(|owner| Some(&owner.name) == self.alias_of.as_ref());
        owner.with_context(|| format!("{} shares the body of no procedure", self.name))
    }

    pub fn has_own_body(&self) -> bool {
        !self.conversion && self.alias_of.is_none()
    }

    /// Whether it belongs to MPI_T, whose errors go to no handler.
    pub fn is_tool(&self) -> bool {
        self.name.starts_with("T_")
    }
}

impl Parameter {
    pub fn is_in(&self, twin: Twin) -> bool {
        !self.large_only || twin == Twin::Large
    }

    /// Whether Fortran may pass data of any type.
    pub fn is_choice(&self) -> bool {
        matches!(self.kind, Kind::Buffer | Kind::Storage)
    }

    pub fn is_in_fortran(&self) -> bool {
        use Kind::*;
        !matches!(self.kind, MainArgc | MainArgv | Argc | Arguments | Varargs)
    }

    /// Whether it is an array. A string is not one.
    pub fn is_array(&self) -> bool {
        self.length != Length::Scalar && self.kind != Kind::String
    }
}

impl Twin {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Int => "",
            Self::Large => "_c",
        }
    }
}
