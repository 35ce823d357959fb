//! What differs between the wrappers.

use anyhow::{Context, Result};

pub struct Language {
    pub name: &'static str,
    wrappers: &'static [&'static str],
    pub default_compiler: &'static str,
    /// Environment variables that name another compiler, strongest first.
    pub variables: &'static [&'static str],
    /// MPICH's options that name another compiler.
    pub options: &'static [&'static str],
    pub has_modules: bool,
}

const LANGUAGES: &[Language] = &[
    Language {
        name: "C",
        wrappers: &["mpicc"],
        default_compiler: "cc",
        variables: &["TESSERA_CC", "OMPI_CC", "MPICH_CC"],
        options: &["-cc="],
        has_modules: false,
    },
    Language {
        name: "C++",
        wrappers: &["mpicxx", "mpic++", "mpiCC"],
        default_compiler: "c++",
        variables: &["TESSERA_CXX", "OMPI_CXX", "MPICH_CXX"],
        options: &["-cxx=", "-CC="],
        has_modules: false,
    },
    Language {
        name: "Fortran",
        wrappers: &["mpifort", "mpif90", "mpif77"],
        default_compiler: "gfortran",
        variables: &["TESSERA_FC", "OMPI_FC", "MPICH_FC"],
        options: &["-fc=", "-f90=", "-f77="],
        has_modules: true,
    },
];

impl Language {
    /// Packagers add suffixes, as in `mpicc.tessera`; those are ignored.
    pub fn of_wrapper(name: &str) -> Result<&'static Self> {
        let stem = name.split(['.', '_', '-']).next().unwrap_or(name);
        LANGUAGES.iter().find(|language| language.wrappers.contains(&stem)).with_context(|| {
            let names: Vec<_> = LANGUAGES.iter().flat_map(|each| each.wrappers).copied().collect();
            format!("this program must be called by one of these names: {}", names.join(", "))
        })
    }
}
