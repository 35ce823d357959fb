//! What differs from one framework to the next: its template, its contract, and how a job is made
//! to use a component.

use std::fmt;

use clap::ValueEnum;
use tessera_sdk::{Framework as _, Version, accelerator, btl, coll, datatype, hook, io, osc, pml};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Framework {
    /// Matching and message protocols
    Pml,
    /// A transport
    Btl,
    /// Collective algorithms
    Coll,
    /// Packing of datatypes
    Datatype,
    /// One-sided communication
    Osc,
    /// Files
    Io,
    /// A tool that sees every call
    Hook,
    /// Memory of a GPU or another device
    Accelerator,
}

pub struct Facts {
    pub name: &'static str,
    pub version: Version,
    /// The source of a new component.
    pub template: &'static str,
    /// The source of a C program that tests its rules.
    pub contract: &'static str,
}

macro_rules! facts {
    ($framework:ident) => {
        Facts {
            name: $framework::Framework::NAME,
            version: $framework::Framework::VERSION,
            template: include_str!(concat!("../templates/", stringify!($framework), ".rs")),
            contract: include_str!(concat!("../contracts/", stringify!($framework), ".c")),
        }
    };
}

impl Framework {
    pub fn facts(self) -> Facts {
        match self {
            Self::Pml => facts!(pml),
            Self::Btl => facts!(btl),
            Self::Coll => facts!(coll),
            Self::Datatype => facts!(datatype),
            Self::Osc => facts!(osc),
            Self::Io => facts!(io),
            Self::Hook => facts!(hook),
            Self::Accelerator => facts!(accelerator),
        }
    }

    /// The framework's list for a job of `ranks`: the component, and the one that does what it
    /// declines or passes down.
    pub fn list(self, name: &str, ranks: usize) -> String {
        let companion = match self {
            Self::Pml => "ob1",
            Self::Btl if ranks > 1 => "self",
            Self::Coll => "basic",
            Self::Datatype => "generic",
            Self::Osc => "pt2pt",
            Self::Btl | Self::Io | Self::Hook | Self::Accelerator => name,
        };
        if companion == name { name.to_owned() } else { format!("{name},{companion}") }
    }

    /// What a job with its verbosity up says when it has given work to the component.
    pub fn proof_of_use(self, name: &str) -> String {
        match self {
            Self::Pml | Self::Coll | Self::Osc | Self::Io => format!("] {self}: chose {name} "),
            Self::Btl => format!(": btl {name} reaches "),
            Self::Datatype => format!("] datatype: {name} takes "),
            Self::Hook | Self::Accelerator => format!("] {self}: opened {name}\n"),
        }
    }

    /// The parameters that make a job say so.
    pub fn verbosity(self) -> Vec<(String, &'static str)> {
        let own = format!("{self}_base_verbose");
        match self {
            Self::Btl => vec![(own, "1"), ("pml_base_verbose".to_owned(), "1")],
            Self::Datatype => vec![(own, "40")],
            _ => vec![(own, "1")],
        }
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.facts().name)
    }
}
