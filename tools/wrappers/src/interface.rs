//! The binary interface that a program is built for.

use anyhow::{Context, Result, ensure};

pub const OPTION: &str = "--interface=";
pub const VARIABLE: &str = "TESSERA_INTERFACE";

/// The macros from which a peer's header takes the version that it claims.
const VERSION_MACROS: [&str; 3] =
    ["TESSERA_PEER_MAJOR", "TESSERA_PEER_MINOR", "TESSERA_PEER_RELEASE"];

/// The paths are relative to the installation.
pub struct Interface {
    pub name: &'static str,
    pub headers: &'static str,
    /// Has the peer's names for `-l`.
    pub linker_folder: Option<&'static str>,
    pub library: &'static str,
    pub fortran_library: &'static str,
}

const INTERFACES: [Interface; 3] = [
    Interface {
        name: "standard",
        headers: "include",
        linker_folder: None,
        library: "mpi_abi",
        fortran_library: "tessera_fortran",
    },
    Interface {
        name: "mpich",
        headers: "include/tessera/mpich",
        linker_folder: Some("lib/tessera/mpich"),
        library: "tessera_mpich",
        fortran_library: "tessera_fortran_mpich",
    },
    Interface {
        name: "openmpi",
        headers: "include/tessera/openmpi",
        linker_folder: Some("lib/tessera/openmpi"),
        library: "tessera_ompi",
        fortran_library: "tessera_fortran_ompi",
    },
];

impl Interface {
    pub const STANDARD: &Self = &INTERFACES[0];

    /// Reads `NAME` or `NAME-1.2.3`. Gives the compiler's options for that version too.
    pub fn parse(choice: &str) -> Result<(&'static Self, Vec<String>)> {
        let (name, version) =
            choice.split_once('-').map_or((choice, None), |it| (it.0, Some(it.1)));
        let interface = INTERFACES.iter().find(|interface| interface.name == name);
        let interface = interface.with_context(|| {
            format!("there is no interface '{choice}'; choose standard, mpich or openmpi")
        })?;
        let Some(version) = version else { return Ok((interface, Vec::new())) };
        ensure!(name != Self::STANDARD.name, "the interface '{name}' takes no version");
        let numbers: Result<Vec<u8>, _> = version.split('.').map(str::parse).collect();
        let numbers = numbers.ok().filter(|numbers| numbers.len() == VERSION_MACROS.len());
        let numbers = numbers.with_context(|| {
            format!("'{choice}' must end in three numbers, as {name}-4.1.2 does")
        })?;
        let options = VERSION_MACROS.iter().zip(numbers).map(|(name, it)| format!("-D{name}={it}"));
        Ok((interface, options.collect()))
    }
}
