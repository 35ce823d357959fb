//! Operations go on while a rank is outside MPI.

use rustix::fs::{CWD, Mode, mkfifoat};
use tessera_tests::{Carrier, Job};

/// Runs a job whose two ranks wait for each other on pipes.
fn passes(job: Option<Job<'_>>, arguments: &[&str]) {
    let (Some(job), folder) = (job, tempfile::tempdir().unwrap()) else { return };
    let pipes = ["pipe0", "pipe1"];
    pipes.iter().for_each(|name| mkfifoat(CWD, folder.path().join(name), Mode::RWXU).unwrap());
    let job = pipes.iter().chain(arguments).fold(job, Job::arg);
    job.in_folder(folder.path()).run().succeeds().is_quiet();
}

fn as_between_hosts(carrier: Carrier) -> Option<Job<'static>> {
    let job = carrier.job("progress/absent")?.mca("coll", "^sm").mca("osc", "^sm");
    Some(job.mca("io_posix_pointer_in_memory", false))
}

#[test]
fn each_operation_finishes_without_one_rank_in_shared_memory() {
    passes(Carrier::SM.job("progress/absent"), &["file"]);
}

#[test]
fn each_operation_finishes_without_one_rank_when_cross_memory_attach_is_refused() {
    passes(Carrier::SM.job("progress/absent"), &["file", "refused"]);
}

#[test]
fn each_operation_finishes_without_one_rank_over_tcp() {
    passes(as_between_hosts(Carrier::TCP), &["file"]);
}

#[test]
fn each_operation_finishes_without_one_rank_over_libfabric() {
    passes(as_between_hosts(Carrier::OFI), &["file"]);
    passes(as_between_hosts(Carrier::CM), &["file"]);
}

#[test]
fn a_long_message_needs_only_one_of_its_ranks_and_no_helper() {
    for way in ["frames", "direct"] {
        let job = Job::new("progress/one_side").mca("mpi_progress_thread", false);
        passes(Some(job.mca("pml_ob1_long_copy", way)), &[]);
    }
}

#[test]
fn the_helper_starts_late_runs_no_users_code_and_rests_when_nothing_is_unfinished() {
    passes(Some(Job::new("progress/manners")), &[]);
}
