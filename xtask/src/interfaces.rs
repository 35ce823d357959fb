//! Installs the Fortran interfaces, and the binary interfaces of MPICH and Open MPI.

use std::env;
use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::command::Run;
use crate::install::PKG_CONFIG;
use crate::prefix::{Mode, Prefix};
use crate::workspace::Workspace;

/// Each library's package, its built file, its soname, and the sonames that it also answers to.
const LIBRARIES: &[(&str, &str, &str, &[&str])] = &[
    (
        "tessera-mpich",
        "libtessera_mpich.so",
        "libmpi.so.12",
        &["libmpich.so.12", "libmpifort.so.12", "libmpichfort.so.12"],
    ),
    ("tessera-ompi", "libtessera_ompi.so", "libmpi.so.40", &["libmpi_mpifh.so.40"]),
];

const FORTRAN_LIBRARY: &str = "libtessera_fortran.so";

pub fn other_binary_interfaces(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    for (package, built, soname, aliases) in LIBRARIES {
        if !workspace.builds(package) {
            let mut names = aliases.iter().chain([soname]);
            names.try_for_each(|name| prefix.remove(&format!("lib/{name}")))?;
            continue;
        }
        prefix.copy(&workspace.built(built), &format!("lib/{soname}"), Mode::Executable)?;
        for alias in *aliases {
            prefix.link(&format!("lib/{alias}"), soname)?;
        }
    }
    prefix.copy(&workspace.built("libtessera_audit.so"), "lib/tessera/audit.so", Mode::Executable)
}

/// The procedures are in the C library. Only the modules need a compiler.
pub fn fortran(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    let compiler = env::var_os("TESSERA_FC").unwrap_or("gfortran".into());
    if Command::new(&compiler).arg("--version").output().is_err() {
        println!(
            "Fortran is not installed: there is no {} to compile its modules.",
            compiler.display()
        );
        return Ok(());
    }
    let generate = |what| Command::new(workspace.built("tessera-api")).arg(what).read();
    let folder = workspace.built("fortran");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("modules.f90"), generate("fortran-modules")?)?;
    Command::new(compiler)
        .current_dir(&folder)
        .args(["-O2", "-fPIC", "-shared", "modules.f90", "-o", FORTRAN_LIBRARY])
        .arg(format!("-Wl,-soname,{FORTRAN_LIBRARY}"))
        .run()?;

    prefix.write("include/mpif.h", &generate("fortran-include")?, Mode::Data)?;
    for module in ["mpi.mod", "mpi_f08.mod", "tessera_mpi_base.mod"] {
        prefix.copy(&folder.join(module), &format!("include/{module}"), Mode::Data)?;
    }
    prefix.copy(
        &folder.join(FORTRAN_LIBRARY),
        &format!("lib/{FORTRAN_LIBRARY}"),
        Mode::Executable,
    )?;
    for wrapper in ["mpifort", "mpif90", "mpif77"] {
        prefix.link(&format!("bin/{wrapper}"), "mpicc")?;
    }
    let options = PKG_CONFIG.replace("-lmpi_abi", "-ltessera_fortran -lmpi_abi");
    prefix.write("lib/pkgconfig/mpi-fort.pc", options.as_bytes(), Mode::Data)
}
