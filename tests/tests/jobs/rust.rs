//! The crate `tessera-mpi`: its own tests, and programs that use it from outside the checkout.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use tempfile::{TempDir, tempdir};
use tessera_tests::{Installation, Job, Run, peer, repository};

const BUILD_SECONDS: u64 = 1800;

#[test]
fn the_crates_tests_pass() {
    let mut tests = crates_tests(Installation::shared().prefix(), &["--test", "ranks"]);
    tests.run_within(BUILD_SECONDS).succeeds().prints("a_panic_ends_the_job_with_its_message");
}

#[test]
fn the_crates_tests_pass_on_mpich() {
    let Some(mpich) = peer("mpich") else { return };
    // Its ranks spin, so one job at a time is quickest.
    let mut tests = crates_tests(&mpich, &["--test", "ranks", "--", "--test-threads=1"]);
    tests.run_within(BUILD_SECONDS).succeeds().prints("a_panic_ends_the_job_with_its_message");
}

#[test]
fn the_examples_in_its_documentation_run() {
    let mut tests = crates_tests(Installation::shared().prefix(), &["--doc"]);
    tests.run_within(BUILD_SECONDS).succeeds().prints("README.md");
}

#[test]
fn the_readme_shows_the_crates_own_example() {
    let example = |file: &str| {
        let text = fs::read_to_string(repository().join(file)).unwrap();
        text.split_once("```rust").unwrap().1.split_once("```").unwrap().0.to_owned()
    };
    assert_eq!(example("README.md"), example("rust/README.md"));
}

#[test]
fn each_example_runs_alone_and_on_four_ranks() {
    let installation = Installation::shared();
    for (example, alone, on_four) in [
        ("sample_sort", "holds 100000 of 100000 sorted keys", "of 400000 sorted keys"),
        ("halo_exchange", "height is 0.1387", "height is 0.8839"),
        ("task_farm", "the workers found [9592]", "there are 9592 primes"),
        ("counter", "each of 1000 tickets was drawn once", "each of 1000 tickets was drawn once"),
    ] {
        let job = || Job::executable(installation, program(example));
        let path = path_with(installation.prefix());
        job().without_launcher().env("PATH", path).run().succeeds().prints(alone).is_quiet();
        job().ranks(4).run().succeeds().prints(on_four).is_quiet();
    }
}

#[test]
fn programs_run_in_a_simulation_on_their_first_thread_only() {
    let simulate = |name| {
        let mut smpirun = Installation::shared().command("smpirun");
        smpirun
            .args(["-np", "4", "-platform"])
            .arg(repository().join("examples/platforms/cluster.xml"));
        smpirun.arg(program(name)).run()
    };
    simulate("sample_sort").succeeds().prints("of 400000 sorted keys");
    simulate("task_farm").succeeds().prints("there are 9592 primes");
    simulate("two_threads").fails().reports("a second thread has called MPI_Barrier");
    Job::executable(Installation::shared(), program("two_threads")).run().succeeds();
}

#[test]
fn the_sample_sort_runs_on_mpichs_standard_abi() {
    let Some(mpich) = peer("mpich") else { return };
    on(&mpich, program("sample_sort")).run().succeeds().prints("of 100000 sorted keys");
    let mut job = on(&mpich, "mpirun");
    job.args(["-n", "4"]).arg(program("sample_sort")).run().succeeds().prints("of 400000 sorted");
}

#[test]
fn the_library_is_found_by_the_loader_or_beside_mpirun() {
    let (prefix, folder) = (Installation::shared().prefix(), tempdir().unwrap());
    let alone = || {
        let mut program = Command::new(program("counter"));
        program.env_clear().env("PATH", folder.path());
        program
    };
    let advice = "cargo xtask install";
    alone().run().exits_with(1).reports("there is no mpirun on PATH").reports_once(advice);
    alone().env("LD_LIBRARY_PATH", prefix.join("lib")).run().succeeds();

    let mpirun = folder.path().join("mpirun");
    std::os::unix::fs::symlink(prefix.join("bin/mpirun"), &mpirun).unwrap();
    alone().run().succeeds();
    let other_interface = prefix.join("lib/libmpi.so.12");
    alone().env("LD_PRELOAD", other_interface).run().fails().never_says("tickets");

    fs::remove_file(&mpirun).unwrap();
    fs::copy("/bin/true", &mpirun).unwrap();
    alone().run().exits_with(1).reports("mpirun has none").reports_once(advice);
}

#[test]
fn a_program_may_use_sessions_alone() {
    let job = || Job::executable(Installation::shared(), program("sessions")).ranks(3);
    assert_eq!(job().run().succeeds().is_quiet().stdout, "3 ranks and 7\n".repeat(6));
    job().arg("panic").run().exits_with(101).reports("rank 1 gives up");
}

#[test]
fn an_error_that_is_held_up_by_a_collective_drop_is_printed() {
    let outcome = Job::executable(Installation::shared(), program("early_error")).run();
    let held_up =
        "freeing a window is waiting for other ranks, after this error: there is no rank 7";
    outcome.fails().reports(held_up).reports("deadlock");
}

#[test]
fn a_job_survives_a_death() {
    let job = Job::executable(Installation::shared(), program("survivor")).ranks(3);
    job.options(["--with-ft", "ulfm"]).run().succeeds().prints("2 survivors");
}

#[test]
fn misuses_do_not_compile() {
    let sources = repository().join("rust/tests/misuse");
    let (mut cargo, _root) = new_crate(&[&sources]);
    cargo.args(["check", "--bins", "--keep-going", "--message-format=short"]);
    let outcome = cargo.run_within(BUILD_SECONDS);
    let mut errors = BTreeMap::<String, String>::new();
    for line in outcome.fails().stderr.lines().filter(|line| line.contains(": error")) {
        let place = line.splitn(3, ':').take(2).collect::<Vec<_>>().join(":");
        errors.entry(place).or_default().push_str(line);
    }
    for source in rust_files(&sources) {
        let name = source.file_name().unwrap().display().to_string();
        for (line, number) in fs::read_to_string(source).unwrap().lines().zip(1..) {
            let Some((_, expected)) = line.split_once("// error: ") else { continue };
            let found = errors.remove(&format!("src/bin/{name}:{number}")).unwrap_or_default();
            assert!(found.contains(expected), "{name}:{number} gave {found:?}\n{outcome}");
        }
    }
    assert!(errors.is_empty(), "{errors:#?}");
}

fn crates_tests(prefix: &Path, arguments: &[&str]) -> Command {
    let mut cargo = on(prefix, env!("CARGO"));
    cargo.current_dir(repository()).args(["test", "--package", "tessera-mpi"]).args(arguments);
    cargo
}

/// A command that finds the MPI at `prefix` as a user's would.
fn on(prefix: &Path, program: impl Into<OsString>) -> Command {
    let mut command = Command::new(program.into());
    command.env("PATH", path_with(prefix)).env_remove("LD_LIBRARY_PATH");
    command
}

fn path_with(prefix: &Path) -> OsString {
    let path = env::var_os("PATH").unwrap_or_default();
    env::join_paths([prefix.join("bin")].into_iter().chain(env::split_paths(&path))).unwrap()
}

/// An example, or one of `tests/programs/rust`, as a user's own crate builds it.
fn program(name: &str) -> PathBuf {
    static BUILT: LazyLock<()> = LazyLock::new(|| {
        let folders = ["rust/examples", "tests/programs/rust"].map(|it| repository().join(it));
        let (mut cargo, _root) = new_crate(&folders.each_ref().map(PathBuf::as_path));
        // No build script may need a C compiler.
        cargo.arg("build").env("CC", "false").run_within(BUILD_SECONDS).succeeds();
    });
    LazyLock::force(&BUILT);
    target_folder().join("debug").join(name)
}

/// Cargo, in a new crate that has each Rust file of `folders` as a program.
fn new_crate(folders: &[&Path]) -> (Command, TempDir) {
    let root = tempdir().unwrap();
    let programs = root.path().join("src/bin");
    fs::create_dir_all(&programs).unwrap();
    for source in folders.iter().flat_map(|folder| rust_files(folder)) {
        fs::copy(&source, programs.join(source.file_name().unwrap())).unwrap();
    }
    let manifest = format!(
        "[package]\nname = 'outside'\nedition = '2024'\n\n[profile.dev]\ndebug = false\n\n\
         [dependencies]\ntessera-mpi.path = {:?}\n\
         futures = {{ version = '0.3', default-features = false, features = ['executor'] }}\n",
        repository().join("rust")
    );
    fs::write(root.path().join("Cargo.toml"), manifest).unwrap();
    fs::copy(repository().join("Cargo.lock"), root.path().join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root.path()).env("CARGO_TARGET_DIR", target_folder());
    (cargo, root)
}

fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust-outside")
}

fn rust_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|ending| ending == "rs"))
}
