//! `mpirun --check`: each mistake is found once, at its lines, and a correct program draws nothing.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use tessera_tests::{Job, Outcome, marked_lines};

const MISTAKES: &str = "checking/mistakes";

fn checked(job: Job) -> (Outcome, Value) {
    let folder = TempDir::new().unwrap();
    let outcome = job
        .mca("hook", "check")
        .mca("hook_check_output", "found.json")
        .in_folder(folder.path())
        .run();
    let text = fs::read_to_string(folder.path().join("found.json"))
        .unwrap_or_else(|_| panic!("{outcome}"));
    assert!(
        fs::read_dir(&folder).unwrap().all(|entry| entry.unwrap().path().is_file()),
        "{outcome}"
    );
    (outcome, serde_json::from_str::<Value>(&text).unwrap()["findings"].take())
}

/// Each case is a mistake, its kind, and some of the words about it.
fn assert_found(cases: &[(&str, &str, &str)]) {
    for &(mistake, kind, words) in cases {
        let ranks = if mistake == "wildcard" { 3 } else { 2 };
        let (outcome, findings) = checked(Job::new(MISTAKES).ranks(ranks).arg(mistake));
        outcome
            .fails()
            .reports("has 1 finding\n")
            .reports_once(&format!("  {kind}: "))
            .reports(words)
            .never_says("failed");
        let place = |call: &Value| {
            format!(
                "{}:{}",
                call["file"].as_str().unwrap().rsplit('/').next().unwrap(),
                call["line"]
            )
        };
        let places: BTreeSet<_> =
            findings[0]["calls"].as_array().unwrap().iter().map(place).collect();
        assert_eq!(findings[0]["kind"], kind);
        assert_eq!(places, marked_lines(MISTAKES, mistake).into_iter().collect(), "{outcome}");
        places.iter().for_each(|place| _ = outcome.reports(&format!("{place}\n")));
    }
}

#[test]
fn mismatches_are_found() {
    assert_found(&[
        ("types", "type-mismatch", "sent as 2 MPI_INT and received as 2 MPI_FLOAT"),
        (
            "fields",
            "type-mismatch",
            "value 3 is an unsigned integer of 4 bytes, but is taken for a real",
        ),
        ("truncated", "type-mismatch", "received as 2 MPI_INT, which is less"),
        ("returned", "type-mismatch", "received as 2 MPI_INT, which is less"),
        ("bytes", "untyped-bytes", "received as 4 MPI_BYTE"),
        ("blocks", "type-mismatch", "from rank 1 to rank 0 is sent as 1 MPI_INT and received as 2"),
        ("across", "type-mismatch", "from rank 0 to rank 1 is sent as 1 MPI_FLOAT"),
        ("put-types", "type-mismatch", "one-sided"),
        ("operations", "collective-mismatch", "with MPI_MAX, and rank 1 with MPI_SUM"),
        ("roots", "collective-mismatch", "rank 0 for its root"),
        ("order", "collective-mismatch", "rank 0 calls MPI_Bcast where rank 1 calls MPI_Reduce"),
        ("skipped", "collective-mismatch", "rank 1 never makes"),
    ]);
}

#[test]
fn misused_buffers_are_found() {
    assert_found(&[
        ("sent", "buffer-changed", "sends was changed"),
        ("received", "buffer-changed", "receives into was changed"),
        ("reduced", "buffer-changed", "receives into was changed"),
        ("origin", "buffer-changed", "sends was changed"),
        ("overlap", "buffer-overlap", "writes memory that the first still writes"),
        ("unmapped", "invalid-buffer", "was freed"),
    ]);
}

#[test]
fn broken_life_cycles_are_found() {
    assert_found(&[
        ("overwritten", "lost-request", "never completed"),
        ("freed-receive", "freed-request", "when its data has arrived"),
        ("freed-send", "freed-request", "that the message has arrived"),
        ("unreceived", "unreceived-message", "to rank 1 with tag 7 on MPI_COMM_WORLD"),
        ("leak", "leak", "A communicator is never freed"),
        ("nested", "wrong-epoch", "under a lock"),
        ("sessions", "mixed-sessions", "one session and from MPI_Init"),
    ]);
}

#[test]
fn what_only_luck_lets_pass_is_found() {
    assert_found(&[
        ("exchange", "buffering", "unless a send is buffered"),
        ("crossing", "buffering", "unless a collective ends"),
        ("ready", "early-ready-send", "has been posted"),
        ("wildcard", "wildcard-race", "could have taken that of rank 2"),
        ("puts", "access-race", "writes memory of rank 0 that the first writes"),
        ("unflushed", "access-race", "reads memory of rank"),
        ("shared-locks", "access-race", "memory of rank 0"),
        ("own-window", "access-race", "memory of rank 1"),
        ("thread", "thread-level", "MPI_THREAD_FUNNELED"),
    ]);
}

#[test]
fn a_correct_program_draws_nothing() {
    for osc in ["sm", "pt2pt"] {
        let (outcome, findings) = checked(Job::new("checking/correct").ranks(4).mca("osc", osc));
        outcome.succeeds().is_quiet();
        assert_eq!(findings, json!([]));
    }
    let folder = TempDir::new().unwrap();
    let job = Job::new("checking/correct").ranks(4).options(["--check"]);
    job.in_folder(folder.path()).run().succeeds().is_quiet();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn findings_can_be_passed_over_by_kind_and_by_library() {
    let ignoring = |list| {
        let folder = TempDir::new().unwrap();
        Job::new(MISTAKES)
            .arg("leak")
            .options(["--check-ignore", list])
            .in_folder(folder.path())
            .run()
    };
    for list in ["leak", "buffering,leak:mistakes", "all:mistakes"] {
        ignoring(list).succeeds().is_quiet();
    }
    ignoring("buffering,leak:petsc")
        .exits_with(1)
        .reports("also in ")
        .reports("tessera-check.json");
    ignoring("leaks").fails().reports("\"leaks\" is not KIND");
}

#[test]
fn findings_fail_a_job_without_mpirun_too() {
    let (outcome, findings) = checked(Job::new(MISTAKES).without_launcher().arg("leak"));
    outcome.exits_with(1);
    assert_eq!(findings[0]["calls"][0]["call"], "MPI_Comm_dup");
}
