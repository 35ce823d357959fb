//! Threads: workers, and users' functions that run outside the library.

use tempfile::TempDir;
use tessera_tests::{Installation, Job, Outcome, Run, repository, tool};

/// The number of workers would otherwise follow this machine's cores.
fn job(program: &str, workers: usize) -> Job<'static> {
    Job::new(&format!("threads/{program}"))
        .mca("mpi_workers", workers)
        .options(["--bind-to", "none"])
}

fn run_in_a_folder(job: Job<'_>) -> Outcome {
    let folder = TempDir::new().unwrap();
    job.in_folder(folder.path()).run()
}

#[test]
fn a_copy_holds_up_no_other_thread() {
    job("overlap", 2).ranks(1).run().succeeds().is_quiet();
}

#[test]
fn threads_share_the_tables_of_handles_and_keys() {
    job("tables", 3).ranks(1).run().succeeds().is_quiet();
}

#[test]
fn calls_span_workers() {
    run_in_a_folder(job("across", 4).ranks(3)).succeeds().is_quiet();
}

#[test]
fn calls_span_workers_over_tcp() {
    let job = job("across", 3).mca("btl", "self,tcp").mca("btl_tcp_if_include", "lo");
    run_in_a_folder(job.mca("coll", "^sm").mca("osc", "^sm")).succeeds().is_quiet();
}

#[test]
fn workers_are_opened_only_for_threaded_programs_and_as_needed() {
    let verbose = |job: Job<'_>| run_in_a_folder(job.mca("pml_base_verbose", 10));
    verbose(job("callbacks", 8)).succeeds().reports("worker 1 is open").never_says("worker 3");
    verbose(job("callbacks", 8).mca("hook", "profile")).succeeds().never_says("worker 1");
    let single = Job::new("communicator/creation").ranks(4).mca("mpi_workers", 8);
    verbose(single).succeeds().never_says("worker 1");
}

#[test]
fn a_deadlock_report_covers_every_worker() {
    let outcome = job("across", 4).arg("stall").run();
    outcome.fails().reports("deadlock").reports("with tag 41").reports("with tag 42");
}

#[test]
fn random_traffic_on_several_workers_arrives_intact() {
    let job = Job::new("transport/stress").ranks(3).mca("mpi_workers", 3);
    job.options(["--bind-to", "none"]).arg("5").arg("10").arg("3").run().succeeds();
}

#[test]
fn no_lock_is_held_in_a_users_function() {
    for workers in [1, 3] {
        run_in_a_folder(job("callbacks", workers)).succeeds().is_quiet();
    }
}

#[test]
fn any_thread_can_abort_while_a_users_function_runs() {
    job("callbacks", 1).arg("abort").run().exits_with(7);
}

#[test]
fn an_exception_may_leave_a_users_function() {
    let Some(_) = tool("c++") else { return };
    let (installation, folder) = (Installation::shared(), TempDir::new().unwrap());
    let (programs, program) = (repository().join("tests/programs"), folder.path().join("throws"));
    let mut compiler = installation.command("mpicxx");
    compiler.arg("-pthread").arg("-I").arg(&programs).arg(programs.join("threads/exceptions.cpp"));
    compiler.arg("-o").arg(&program).run().succeeds();
    Job::executable(installation, program).run().succeeds().is_quiet();
}

#[test]
fn sessions_start_beside_a_thread_that_is_inside_mpi() {
    job("late_session", 2).run().succeeds().is_quiet();
}

#[test]
fn a_call_to_the_file_system_holds_up_no_other_thread() {
    for in_memory in [true, false] {
        let job = job("file_calls", 1).ranks(1).mca("io_posix_pointer_in_memory", in_memory);
        run_in_a_folder(job).succeeds().is_quiet();
    }
}
