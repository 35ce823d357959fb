//! Reports on hangs, and their absence from correct jobs.

use rustix::process::Signal;
use tessera_tests::{Job, marked_lines};

fn stall(way: &str) -> Job<'static> {
    Job::new("hang/stall").arg(way)
}

/// These jobs mostly sleep, so they all run at once.
#[test]
fn deadlocks_are_explained_and_ended() {
    let cases: [(Job, &[&str]); 7] = [
        (
            stall("ring").ranks(12),
            &[
                "ranks 0-11: waiting in MPI_Recv",
                "rank 0, for one: receiving from rank 1 with tag 5 on MPI_COMM_WORLD",
                "cycle: rank 0 -> rank 1 -> rank 2",
            ],
        ),
        (
            stall("tag"),
            &["from rank 1 with tag 6 on MPI_COMM_WORLD; only its tag keeps it from matching"],
        ),
        (stall("roots"), &["MPI_Bcast with root 1", "rank 0 and rank 1 name different roots"]),
        (stall("collectives"), &["MPI_Barrier", "are in different collectives on MPI_COMM_WORLD"]),
        (stall("finalised"), &["rank 0 waits for rank 1, which has called MPI_Finalize"]),
        (stall("ring").arg("timer"), &["cycle: rank 0 -> rank 1 -> rank 0"]),
        (stall("all-threads"), &["with tag 5", "with tag 6"]),
    ];
    for (running, findings) in cases.map(|(job, findings)| (job.start(), findings)) {
        let outcome = running.wait();
        outcome.exits_with(1).reports_once("mpirun: deadlock");
        for finding in findings {
            outcome.reports(finding);
        }
    }
}

#[test]
fn every_kind_of_wait_says_what_it_is_for_and_where() {
    let cases: [(&str, &[&str]); 5] = [
        ("probe", &["probing for a message from rank 1 with tag 47", "cycle: rank 0 -> rank 1"]),
        (
            "partitions",
            &[
                "with tag 47 on MPI_COMM_WORLD; MPI_Pready has not been called for partition 1",
                "the sender's partition 1 has not arrived",
            ],
        ),
        (
            "exposure",
            &["waiting for rank 1 to call MPI_Win_complete on halo", "cycle: rank 0 -> rank 1"],
        ),
        (
            "lock",
            &[
                "holding an exclusive lock on rank 0 of halo",
                "waiting for a shared lock on rank 0 of halo",
            ],
        ),
        (
            "nonblocking",
            &["are in different collectives on MPI_COMM_WORLD: a bcast and an allreduce"],
        ),
    ];
    for (running, cause, findings) in
        cases.map(|(cause, findings)| (Job::new("hang/causes").arg(cause).start(), cause, findings))
    {
        let outcome = running.wait();
        outcome.exits_with(1).reports_once("mpirun: deadlock");
        findings.iter().for_each(|finding| _ = outcome.reports(finding));
        marked_lines("hang/causes", cause)
            .iter()
            .for_each(|line| _ = outcome.reports(&format!("{line}\n")));
    }
}

#[test]
fn a_job_out_of_time_shows_what_ranks_poll_for_and_compute() {
    let outcome = Job::new("hang/causes").arg("busy").options(["--timeout", "5"]).run();
    outcome
        .exits_with(124)
        .reports("rank 0: polling in MPI_Iprobe")
        .reports("probing for a message from rank 1 with tag 47");
    outcome.reports("rank 1: running\n      in go_wrong at ");
    marked_lines("hang/causes", "busy")
        .iter()
        .for_each(|line| _ = outcome.reports(&format!("{line}\n")));
}

#[test]
fn correct_jobs_are_never_ended() {
    let [slow, stopped, late] = ["slow", "stopped", "late-thread"].map(|way| stall(way).start());
    slow.wait().succeeds().never_says("mpirun");
    stopped.wait().succeeds().is_quiet();
    late.wait()
        .succeeds()
        .reports_once("possible deadlock")
        .reports("other threads that may call MPI");
}

#[test]
fn naps_that_a_timer_cuts_short_do_not_count_as_time() {
    let job = stall("ping-pong").arg("timer").ranks(3).mca("btl", "self,tcp");
    job.run().succeeds().is_quiet();
}

#[test]
fn a_job_that_waits_for_another_is_never_ended() {
    let start = |way| {
        let name = format!("{way} {}", std::process::id());
        let job = |role| Job::new("hang/two_jobs").ranks(1).arg(role).arg(&name).arg(way).start();
        let mut server = job("server");
        server.wait_for("listening");
        [server, job("client")]
    };
    for running in ["window", "disconnect"].map(start).into_iter().flatten() {
        running.wait().succeeds();
    }
}

#[test]
fn any_job_can_be_asked_what_it_is_doing() {
    let mut signalled = stall("slow").start();
    let timed = stall("ring").options(["--no-deadlock-check", "--timeout", "6"]).start();
    let unwatched = stall("slow").mca("mpi_wait_report_seconds", 1).start();
    signalled.wait_for("halfway");
    signalled.signal(Signal::USR1);
    signalled
        .wait()
        .succeeds()
        .reports("rank 0: waiting in MPI_Recv")
        .reports("rank 1: running")
        .reports("sleep at ");
    timed
        .wait()
        .exits_with(124)
        .reports("time limit of 6 s")
        .reports("cycle: rank 0 -> rank 1 -> rank 0");
    unwatched
        .wait()
        .succeeds()
        .reports_once("has waited 1 s in MPI_Recv\n    receiving from rank 1");
}
