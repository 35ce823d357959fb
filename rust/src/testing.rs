//! Runs a test on several ranks: the test's process has `mpirun` start the same test again.

use std::env;
use std::process::{self, Command, Stdio, Termination};

use crate::Communicator;
use crate::raw::loader;

/// Set in the ranks.
const IN_JOB: &str = "TESSERA_MPI_TEST";
/// Proves that the ranks found the test, since a filter that matches nothing also succeeds.
const PASSED: &str = "tessera-mpi: the test has passed";

/// `path` begins with the name of the crate.
pub fn run_test<T: Termination>(
    path: &str,
    sizes: &[usize],
    seconds: u64,
    body: impl FnOnce(&Communicator) -> T,
) {
    let name = path.split_once("::").map_or(path, |(_, name)| name);
    if env::var_os(IN_JOB).is_some_and(|test| test == name) {
        crate::run(body);
        println!("{PASSED}");
        // Only the first process is to judge `#[should_panic]`.
        process::exit(0);
    }
    assert!(!sizes.is_empty() && !sizes.contains(&0), "a test needs at least one rank");
    sizes.iter().for_each(|&ranks| launch(name, ranks, seconds));
}

fn launch(name: &str, ranks: usize, seconds: u64) {
    let Some(mpirun) = loader::mpirun() else {
        panic!("this test needs an MPI's mpirun on PATH. {}", loader::HOW_TO_INSTALL)
    };
    let mut job = Command::new(&mpirun);
    job.arg("-n").arg(ranks.to_string());
    job.arg(env::current_exe().expect("a process knows its own program"));
    job.args([name, "--exact", "--include-ignored", "--nocapture", "--test-threads=1", "--quiet"]);
    job.env(IN_JOB, name).env("MPIEXEC_TIMEOUT", seconds.to_string()).stdin(Stdio::null());
    let job =
        job.output().unwrap_or_else(|cause| panic!("cannot run {}: {cause}", mpirun.display()));

    let stdout = String::from_utf8_lossy(&job.stdout);
    let stderr = String::from_utf8_lossy(&job.stderr);
    let is_noise = |line: &&str| ["", "running 1 test", PASSED].contains(line);
    stdout.lines().filter(|line| !is_noise(line)).for_each(|line| println!("{line}"));
    assert!(job.status.success(), "the job of {ranks} ranks failed ({}):\n{stderr}", job.status);
    // Hydra may exit with 0 after a time-out.
    assert!(stdout.contains(PASSED), "the job of {ranks} ranks failed to finish {name}:\n{stderr}");
    eprint!("{stderr}");
}
