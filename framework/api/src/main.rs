//! Prints what the table generates.
#![forbid(unsafe_code)]

use std::env;

use anyhow::{Result, bail};
use tessera_api::Interface;

const USAGE: &str = "usage: tessera-api FILE standard|mpich|openmpi
       tessera-api rust
       tessera-api signature [MPI_Name]...
FILE is mpi.h, mpi-ext.h, mpif.h, mpif-ext.h or modules.f90.";

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.split_first() {
        Some((command, [])) if command == "rust" => print!("{}", tessera_api::rust_declarations()?),
        Some((command, names)) if command == "signature" => print_signatures(names)?,
        Some((file, [interface])) => print!("{}", generate(file, Interface::named(interface)?)?),
        _ => bail!(USAGE),
    }
    Ok(())
}

fn generate(file: &str, interface: Interface) -> Result<String> {
    match file {
        "mpi.h" => tessera_api::header(interface),
        "mpi-ext.h" => tessera_api::extensions_header(interface),
        "mpif.h" => tessera_api::fortran_include(interface),
        "mpif-ext.h" => tessera_api::fortran_extensions_include(interface),
        "modules.f90" => tessera_api::fortran_modules(interface),
        _ => bail!(USAGE),
    }
}

/// Prints the signatures of the named procedures' bodies, or of all bodies.
fn print_signatures(names: &[String]) -> Result<()> {
    let procedures = tessera_api::procedures()?;
    if names.is_empty() {
        for procedure in procedures.iter().filter(|procedure| procedure.has_own_body()) {
            println!("{}", tessera_api::signature(procedure));
        }
    }
    for name in names {
        let bare = name.trim_start_matches("MPI_").trim_end_matches("_c");
        match procedures.iter().find(|procedure| procedure.name.eq_ignore_ascii_case(bare)) {
            Some(procedure) if procedure.conversion => bail!("{name} needs no body"),
            Some(procedure) => println!("{}", tessera_api::signature(procedure)),
            None => bail!("{name} is not in the table"),
        }
    }
    Ok(())
}
