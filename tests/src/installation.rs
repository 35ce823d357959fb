//! The installation under test, and the C programs built with it.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use tempfile::TempDir;

use crate::Run;

const C_FLAGS: &[&str] =
    &["-g", "-O1", "-Wall", "-Werror", "-Wno-deprecated-declarations", "-pthread"];

/// The root of the source tree.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in the repository")
}

pub struct Installation {
    prefix: PathBuf,
    /// Where compiled programs go.
    work: PathBuf,
    programs: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>>,
    /// Holds a private copy's files.
    _folder: Option<TempDir>,
}

impl Installation {
    /// The one that all tests share: `TESSERA_TEST_PREFIX`, or else a fresh build.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Installation> = LazyLock::new(|| {
            Installation::at(env::var_os("TESSERA_TEST_PREFIX").map_or_else(stage, PathBuf::from))
        });
        &SHARED
    }

    pub fn at(prefix: PathBuf) -> Self {
        let prefix = prefix.canonicalize().expect("the installation exists");
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(&prefix);
        let work = build_folder().join(format!("programs-{key:x}"));
        Self { prefix, work, programs: Mutex::default(), _folder: None }
    }

    /// A copy of the shared one.
    pub fn private() -> Self {
        Self::shared().copy()
    }

    /// A copy in another place that a test may change. It is removed when dropped.
    pub fn copy(&self) -> Self {
        let folder = TempDir::new_in(build_folder()).expect("a temporary folder can be made");
        let (prefix, work) = (folder.path().join("prefix"), folder.path().join("programs"));
        Command::new("cp").arg("-a").arg(&self.prefix).arg(&prefix).run().succeeds();
        Self { prefix, work, programs: Mutex::default(), _folder: Some(folder) }
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// A command for a program in `bin/`, which sees neither the user's parameter file nor
    /// cargo's library path.
    pub fn command(&self, tool: &str) -> Command {
        self.isolated(&self.prefix.join("bin").join(tool))
    }

    pub(crate) fn isolated(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("HOME", &self.work).env_remove("LD_LIBRARY_PATH");
        command
    }

    /// Compiles `tests/programs/<name>.c`, once, and returns the executable.
    pub fn program(&self, name: &str) -> PathBuf {
        let mut programs = self.programs.lock().expect("no test panics while holding the lock");
        let program = Arc::clone(programs.entry(name.into()).or_default());
        drop(programs);
        let source = repository().join(format!("tests/programs/{name}.c"));
        program.get_or_init(|| self.compile(&source, name, &[])).clone()
    }

    /// Compiles any C file to an executable called `name`, with more options for `mpicc`.
    pub fn compile(&self, source: &Path, name: &str, options: &[&str]) -> PathBuf {
        let executable = self.work.join(name);
        let folder = executable.parent().expect("the executable is in a folder");
        fs::create_dir_all(folder).expect("the build folder is writable");
        // Another test process may be running the earlier file, so replace it in one step.
        let scratch = TempDir::new_in(folder).expect("the build folder is writable");
        let fresh = scratch.path().join("a.out");
        let mut mpicc = self.command("mpicc");
        mpicc.args(C_FLAGS).arg("-I").arg(repository().join("tests/programs")).arg(source);
        mpicc.args(options).arg("-lm").arg("-o").arg(&fresh).run().succeeds();
        fs::rename(fresh, &executable).expect("the build folder is writable");
        executable
    }
}

/// `cargo test` builds no sibling cdylib, so install them, one test process at a time.
fn stage() -> PathBuf {
    let lock = File::create(build_folder().join("lock")).expect("the build folder is writable");
    lock.lock().expect("the build folder supports file locks");
    let prefix = build_folder().join("prefix");
    let mut install = Command::new(env!("CARGO"));
    install.current_dir(repository()).args(["xtask", "install", "--prefix"]).arg(&prefix);
    install.run_within(1800).succeeds();
    prefix
}

/// `jobs/` in cargo's target folder.
pub(crate) fn build_folder() -> PathBuf {
    let test = env::current_exe().expect("the test knows its own path");
    let folder =
        test.ancestors().nth(3).expect("tests run from <target>/<profile>/deps").join("jobs");
    fs::create_dir_all(&folder).expect("the target folder is writable");
    folder
}
