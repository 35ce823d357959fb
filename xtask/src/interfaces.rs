//! Installs the three binary interfaces: their libraries, headers and Fortran modules.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::command::Run;
use crate::prefix::{Mode, Prefix};
use crate::workspace::Workspace;

struct Interface {
    name: &'static str,
    package: &'static str,
    /// The name of the built library for `-l`, which it keeps in the installation.
    library: &'static str,
    soname: &'static str,
    /// The peer's other libraries, which ours stands in for.
    other_sonames: &'static [&'static str],
    headers: &'static str,
    /// Holds what gfortran compiles from the modules.
    fortran_library: &'static str,
    /// The names by which pkg-config knows it, in C and in Fortran.
    pkg_config: [&'static str; 2],
}

const STANDARD: Interface = Interface {
    name: "standard",
    package: "tessera-abi",
    library: "mpi_abi",
    soname: "libmpi_abi.so.1",
    other_sonames: &[],
    headers: "include",
    fortran_library: "tessera_fortran",
    pkg_config: ["tessera-mpi", "mpi-fort"],
};

const PEERS: [Interface; 2] = [
    Interface {
        name: "mpich",
        package: "tessera-mpich",
        library: "tessera_mpich",
        soname: "libmpi.so.12",
        other_sonames: &[
            "libmpich.so.12",
            "libmpifort.so.12",
            "libmpichfort.so.12",
            "libmpicxx.so.12",
            "libmpichcxx.so.12",
        ],
        headers: "include/tessera/mpich",
        fortran_library: "tessera_fortran_mpich",
        pkg_config: ["tessera-mpich", "tessera-mpich-fort"],
    },
    Interface {
        name: "openmpi",
        package: "tessera-ompi",
        library: "tessera_ompi",
        soname: "libmpi.so.40",
        other_sonames: &[
            "libmpi_mpifh.so.40",
            "libmpi_usempi_ignore_tkr.so.40",
            "libmpi_usempif08.so.40",
            "libmpi_cxx.so.40",
        ],
        headers: "include/tessera/openmpi",
        fortran_library: "tessera_fortran_ompi",
        pkg_config: ["tessera-openmpi", "tessera-openmpi-fort"],
    },
];

/// The names by which build systems ask pkg-config for an MPI.
const PKG_CONFIG_ALIASES: &[&str] = &["mpi", "mpi-c", "mpi-cxx"];

/// Answers `-lmpi`. An interpreter that could load a `libmpi.so` would take it for MPICH's.
const LINKER_SCRIPT: &str = "/* GNU ld script */\nINPUT(libmpi_abi.so.1)\n";

pub fn all(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    standard_c(workspace, prefix)?;
    for interface in &PEERS {
        match workspace.builds(interface.package) {
            true => interface.install_peer(workspace, prefix)?,
            false => interface.remove(prefix)?,
        }
    }
    let auditor = workspace.built("libtessera_audit.so");
    prefix.copy(&auditor, "lib/tessera/audit.so", Mode::Executable)?;
    fortran(workspace, prefix)
}

pub fn standard_c(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    STANDARD.install_c(workspace, prefix)?;
    for alias in PKG_CONFIG_ALIASES {
        prefix.link(&format!("lib/pkgconfig/{alias}.pc"), "tessera-mpi.pc")?;
    }
    prefix.write("lib/libmpi.so", LINKER_SCRIPT.as_bytes(), Mode::Data)?;
    markers(workspace, prefix)
}

/// The empty libraries by which a process notices that a GPU's driver has been loaded.
fn markers(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    let marker = workspace.built("marker.so");
    let mut compiler = Command::new("cc");
    compiler
        .args(["-shared", "-nostdlib", "-s", "-x", "c", "/dev/null", "-o"])
        .arg(&marker)
        .run()?;
    // The loader would take two links to one file for one library.
    (0..2).try_for_each(|at| {
        prefix.copy(&marker, &format!("lib/tessera/marker-{at}.so"), Mode::Executable)
    })
}

/// The procedures are in the C libraries. Only the modules need a compiler.
fn fortran(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    let compiler = env::var_os("TESSERA_FC").unwrap_or("gfortran".into());
    let Ok(version) = Command::new(&compiler).arg("--version").output() else {
        let compiler = compiler.display();
        println!("Fortran is not installed: there is no {compiler} to compile its modules.");
        return Ok(());
    };
    for interface in [&STANDARD].into_iter().chain(&PEERS) {
        if workspace.builds(interface.package) {
            interface.install_fortran(workspace, prefix, &compiler, &version.stdout)?;
        }
    }
    for wrapper in ["mpifort", "mpif90", "mpif77"] {
        prefix.link(&format!("bin/{wrapper}"), "mpicc")?;
    }
    Ok(())
}

impl Interface {
    fn install_c(&self, workspace: &Workspace, prefix: &Prefix) -> Result<()> {
        let Self { soname, library, .. } = self;
        let built = workspace.built(&format!("lib{library}.so"));
        prefix.copy(&built, &format!("lib/{soname}"), Mode::Executable)?;
        prefix.link(&format!("lib/lib{library}.so"), soname)?;
        self.install_header(workspace, prefix, "mpi.h")?;
        self.install_header(workspace, prefix, "mpi-ext.h")?;
        self.install_pkg_config(prefix, self.pkg_config[0], &format!("-l{library}"))
    }

    fn install_peer(&self, workspace: &Workspace, prefix: &Prefix) -> Result<()> {
        self.install_c(workspace, prefix)?;
        for soname in self.other_sonames {
            prefix.link(&format!("lib/{soname}"), self.soname)?;
        }
        // Both peers have a `libmpi.so`, so each has a folder for the names that `-l` takes.
        for name in self.linker_names() {
            prefix.link(&name, &format!("../../{}", self.soname))?;
        }
        Ok(())
    }

    fn remove(&self, prefix: &Prefix) -> Result<()> {
        let own = [format!("lib/lib{}.so", self.library), format!("{}/mpi.h", self.headers)];
        let libraries = self.sonames().map(|soname| format!("lib/{soname}"));
        let mut files = libraries.chain(self.linker_names()).chain(own);
        files.try_for_each(|file| prefix.remove(&file))
    }

    fn sonames(&self) -> impl Iterator<Item = &str> {
        [self.soname].into_iter().chain(self.other_sonames.iter().copied())
    }

    fn linker_names(&self) -> impl Iterator<Item = String> {
        let names = self.sonames().filter_map(|soname| soname.rsplit_once('.'));
        names.map(|(name, _version)| format!("lib/tessera/{}/{name}", self.name))
    }

    fn install_fortran(
        &self,
        workspace: &Workspace,
        prefix: &Prefix,
        compiler: &OsStr,
        version: &[u8],
    ) -> Result<()> {
        let folder = workspace.built("fortran").join(self.name);
        let library = format!("lib{}.so", self.fortran_library);
        let source = self.generate(workspace, "modules.f90")?;
        // Compiling takes seconds, so it is done again only if the compiler or the source changes.
        let (record, inputs) = (folder.join("compiled"), [version, &source].concat());
        if !fs::read(&record).is_ok_and(|recorded| recorded == inputs) {
            fs::create_dir_all(&folder)?;
            fs::write(&record, "")?;
            fs::write(folder.join("modules.f90"), source)?;
            Command::new(compiler)
                .current_dir(&folder)
                .args(["-O2", "-fPIC", "-shared", "modules.f90", "-o", &library])
                .arg(format!("-Wl,-soname,{library}"))
                .run()?;
            fs::write(&record, inputs)?;
        }

        self.install_header(workspace, prefix, "mpif.h")?;
        self.install_header(workspace, prefix, "mpif-ext.h")?;
        for module in
            ["mpi.mod", "mpi_ext.mod", "mpi_f08.mod", "mpi_f08_ext.mod", "tessera_mpi_base.mod"]
        {
            prefix.copy(&folder.join(module), &format!("{}/{module}", self.headers), Mode::Data)?;
        }
        prefix.copy(&folder.join(&library), &format!("lib/{library}"), Mode::Executable)?;
        let libraries = format!("-l{} -l{}", self.fortran_library, self.library);
        self.install_pkg_config(prefix, self.pkg_config[1], &libraries)
    }

    fn install_header(&self, workspace: &Workspace, prefix: &Prefix, file: &str) -> Result<()> {
        let text = self.generate(workspace, file)?;
        prefix.write(&format!("{}/{file}", self.headers), &text, Mode::Data)
    }

    fn generate(&self, workspace: &Workspace, file: &str) -> Result<Vec<u8>> {
        Command::new(workspace.built("tessera-api")).args([file, self.name]).read()
    }

    fn install_pkg_config(&self, prefix: &Prefix, name: &str, libraries: &str) -> Result<()> {
        let Self { headers, soname, .. } = self;
        let linker_folder = match self.other_sonames {
            [] => String::new(),
            _ => format!("-L${{libdir}}/tessera/{} ", self.name),
        };
        let text = format!(
            "prefix=${{pcfiledir}}/../..\n\
             includedir=${{prefix}}/{headers}\n\
             libdir=${{prefix}}/lib\n\n\
             Name: Tessera MPI\n\
             Description: The Message Passing Interface, as {soname}\n\
             Version: {}\n\
             Cflags: -I${{includedir}}\n\
             Libs: {linker_folder}-L${{libdir}} -Wl,-rpath,${{libdir}} -Wl,--enable-new-dtags {libraries}\n",
            env!("CARGO_PKG_VERSION")
        );
        prefix.write(&format!("lib/pkgconfig/{name}.pc"), text.as_bytes(), Mode::Data)
    }
}
