//! Operations go on while a rank is outside MPI.

use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::Value;
use tessera_tests::{Carrier, Job, Outcome};

/// Runs a job whose two ranks wait for each other on pipes.
fn run_in(folder: &Path, job: Job<'_>, arguments: &[&str]) -> Outcome {
    let pipes = ["pipe0", "pipe1"];
    pipes.iter().for_each(|name| mkfifoat(CWD, folder.join(name), Mode::RWXU).unwrap());
    pipes.iter().chain(arguments).fold(job, Job::arg).in_folder(folder).run()
}

fn passes(job: Option<Job<'_>>, arguments: &[&str]) {
    let (Some(job), folder) = (job, tempfile::tempdir().unwrap()) else { return };
    run_in(folder.path(), job, arguments).succeeds().is_quiet();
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

#[test]
fn a_profile_and_a_trace_show_the_helpers_time() {
    let folder = tempfile::tempdir().unwrap();
    let options = ["--profile=profile.json", "--trace=trace.json"];
    let job = Job::new("progress/absent").options(options);
    run_in(folder.path(), job, &["file"])
        .succeeds()
        .reports_once("Helper threads communicated for ");
    let read = |name| -> Value {
        serde_json::from_slice(&std::fs::read(folder.path().join(name)).unwrap()).unwrap()
    };
    assert!(read("profile.json")["helper_seconds"].as_f64().unwrap() > 0.0);
    let trace = read("trace.json");
    let events = trace["traceEvents"].as_array().unwrap();
    let track = events.iter().find(|event| event["args"]["name"] == "helper").unwrap();
    assert!(events.iter().any(|event| event["name"] == "helping" && event["tid"] == track["tid"]));
}
