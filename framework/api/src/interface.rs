//! The three binary interfaces.

use anyhow::{Context, Result};

use crate::{Constants, Language};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    Standard,
    Mpich,
    OpenMpi,
}

impl Interface {
    pub const ALL: [Self; 3] = [Self::Standard, Self::Mpich, Self::OpenMpi];

    pub fn named(name: &str) -> Result<Self> {
        let interface = Self::ALL.into_iter().find(|interface| interface.name() == name);
        interface.with_context(|| format!("unknown interface `{name}`"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Mpich => "mpich",
            Self::OpenMpi => "openmpi",
        }
    }

    pub fn soname(self) -> &'static str {
        match self {
            Self::Standard => "libmpi_abi.so.1",
            Self::Mpich => "libmpi.so.12",
            Self::OpenMpi => "libmpi.so.40",
        }
    }

    pub fn constants(self) -> Result<Constants> {
        match self {
            Self::Standard => Constants::standard(),
            Self::Mpich => Constants::parse(include_str!("../table/constants-mpich.txt")),
            Self::OpenMpi => Constants::parse(include_str!("../table/constants-openmpi.txt")),
        }
    }

    /// Its form of `mpi_f08`.
    pub(crate) fn fortran_08(self) -> Language {
        Language::Fortran08 { has_descriptors: self != Self::OpenMpi }
    }
}
