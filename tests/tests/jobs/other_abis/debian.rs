//! Programs and libraries that are built against Debian's Open MPI and MPICH, which are older than
//! the peers, and whose modules our gfortran can read.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tessera_tests::{Installation, Run, optional, peer, repository, tool};

use super::{build, job};

/// Debian's `/usr`, unpacked.
pub struct Debian {
    root: PathBuf,
    multiarch: String,
}

/// How Debian's wrappers build for one MPI.
struct Family {
    interface: &'static str,
    headers: PathBuf,
    cxx: &'static [&'static str],
    fortran: &'static [&'static str],
}

impl Debian {
    #[track_caller]
    pub fn find() -> Option<Self> {
        let root = Some(peer("mpich")?.with_file_name("debian/usr")).filter(|it| it.exists());
        let root = optional("Debian's MPIs (run tests/suites/install-debian-peers)", root)?;
        let multiarch = Command::new("cc").arg("-print-multiarch").run().succeeds().stdout.clone();
        Some(Self { root, multiarch: multiarch.trim().into() })
    }

    pub fn libraries(&self) -> PathBuf {
        self.root.join("lib").join(&self.multiarch)
    }

    fn families(&self) -> [Family; 2] {
        [
            Family {
                interface: "mpich",
                headers: self.root.join("include").join(&self.multiarch).join("mpich"),
                cxx: &["-lmpichcxx", "-lmpich"],
                fortran: &["-lmpichfort", "-lmpich"],
            },
            Family {
                interface: "openmpi",
                headers: self.libraries().join("fortran/gfortran-mod-15/openmpi"),
                cxx: &["-lmpi_cxx", "-l:libmpi.so.40"],
                fortran: &["-lmpi_usempif08", "-lmpi_mpifh", "-l:libmpi.so.40"],
            },
        ]
    }

    fn compiler(&self, compiler: impl AsRef<Path>, family: &Family) -> Command {
        let mut command = Command::new(compiler.as_ref());
        command.arg("-I").arg(&family.headers).arg("-L").arg(self.libraries());
        // The MPI's own dependencies are not needed, since it never runs.
        command.arg("-Wl,--allow-shlib-undefined");
        command
    }
}

#[test]
fn a_cxx_program_runs_unchanged_and_its_library_links_with_our_wrapper() {
    let Some(debian) = Debian::find() else { return };
    let source = repository().join("tests/programs/abi/hello.cc");
    for family in debian.families() {
        for level in ["-O0", "-O2"] {
            let folder = TempDir::new().unwrap();
            let cxx = |options: &[&str]| {
                let mut cxx = debian.compiler("c++", &family);
                cxx.current_dir(&folder).arg(level).arg(&source).args(options).args(family.cxx);
                cxx.run().succeeds();
            };
            let run = || _ = job(&folder).run().succeeds().prints("2 ranks ran on Tessera");
            cxx(&["-DLIBRARY", "-shared", "-fPIC", "-o", "total.so"]);
            cxx(&["./total.so"]);
            run();

            let mut ours = Installation::shared().command("mpicxx");
            ours.env("TESSERA_INTERFACE", family.interface).current_dir(&folder).arg(&source);
            ours.arg("./total.so").run().succeeds();
            run();
        }
    }
}

#[test]
fn a_program_that_uses_mpi_f08_runs_unchanged() {
    let (Some(debian), Some(gfortran)) = (Debian::find(), tool("gfortran")) else { return };
    for family in debian.families() {
        for level in ["-O0", "-O2"] {
            let options = [&[level], family.fortran].concat();
            let folder = build(debian.compiler(&gfortran, &family), "fortran/typed.F90", &options);
            job(&folder).run().succeeds().prints("ran on Tessera");
        }
    }
    // Only MPICH's module takes sections with gaps in every call.
    let [mpich, _] = debian.families();
    let folder = build(debian.compiler(&gfortran, &mpich), "fortran/sections.f90", mpich.fortran);
    job(&folder).run().succeeds();
}

#[test]
fn a_program_built_with_our_wrapper_links_debians_fftw() {
    let Some(debian) = Debian::find() else { return };
    let mut mpicc = Installation::shared().command("mpicc");
    mpicc.arg("--interface=openmpi").arg("-I").arg(debian.root.join("include"));
    mpicc.arg("-L").arg(debian.libraries());
    let folder = build(mpicc, "abi/fftw.c", &["-lfftw3_mpi", "-lfftw3", "-lm"]);
    job(&folder).env("LD_LIBRARY_PATH", debian.libraries()).run().succeeds();
}
