//! The stacks of ranks that fail, and what a debugger finds in `mpirun`.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use tessera_tests::{Installation, Job, Outcome, Run, marked_lines, tool};

const ENDINGS: &str = "checking/endings";

fn assert_stack_once(outcome: &Outcome, ending: &str) {
    marked_lines(ENDINGS, ending)
        .iter()
        .for_each(|line| _ = outcome.reports_once(&format!("{line}\n")));
    outcome
        .reports_once("in go_wrong at ")
        .reports_once("in main at ")
        .never_says("libmpi")
        .never_says("__libc_start");
}

#[test]
fn like_ranks_show_one_stack_and_keep_their_status() {
    for (ending, status, words) in [
        ("store", 139, "was killed by signal 11 (SIGSEGV)\n    in go_wrong"),
        ("assertion", 134, "(SIGABRT)\n"),
        ("rank", 6, "MPI_COMM_WORLD)\n    in MPI_Send\n"),
        ("abort", 9, "error code 9\n    in MPI_Abort\n"),
    ] {
        assert_stack_once(
            Job::new(ENDINGS).ranks(4).arg(ending).run().exits_with(status).reports_once(words),
            ending,
        );
    }
}

#[test]
fn a_rank_without_mpirun_prints_its_own() {
    let crashed = Job::new(ENDINGS).without_launcher().arg("store").run();
    assert_eq!(crashed.status.signal(), Some(11));
    assert_stack_once(&crashed, "store");
    assert_stack_once(
        Job::new(ENDINGS).without_launcher().arg("abort").run().exits_with(9),
        "abort",
    );
}

#[test]
fn an_overflowed_stack_is_shown_in_short() {
    let outcome = Job::new(ENDINGS).ranks(1).arg("overflow").run();
    outcome
        .exits_with(139)
        .reports(&marked_lines(ENDINGS, "overflow")[0])
        .reports_once("    ... 104 more\n");
}

#[test]
fn the_programs_own_handlers_stay() {
    for ending in ["handled-before", "handled-after"] {
        Job::new(ENDINGS).arg(ending).run().exits_with(77).never_says("go_wrong");
    }
    Job::new(ENDINGS)
        .arg("store")
        .mca("mpi_report_crashes", 0)
        .run()
        .exits_with(139)
        .never_says("go_wrong");
}

#[test]
fn a_debugger_finds_the_ranks_through_mpir() {
    let Some(gdb) = tool("gdb") else { return };
    let (installation, mut gdb) = (Installation::shared(), Command::new(gdb));
    let program = installation.program(ENDINGS);
    for command in [
        "set language c",
        "break MPIR_Breakpoint",
        "starti",
        "set *(int *)&MPIR_being_debugged = 1",
        "continue",
        r#"printf "%d ranks in state %d\n", *(int *)&MPIR_proctable_size, *(int *)&MPIR_debug_state"#,
        r#"printf "rank 2 runs %s\n", (*(char ***)&MPIR_proctable)[2 * 3 + 1]"#,
        r#"eval "shell grep -az ^PMI_RANK= /proc/%d/environ", (*(int **)&MPIR_proctable)[2 * 6 + 4]"#,
        "continue",
    ] {
        gdb.args(["-ex", command]);
    }
    gdb.args(["-batch", "-nx", "--args"]).arg(installation.prefix().join("bin/mpirun"));
    let outcome =
        gdb.env_remove("LD_LIBRARY_PATH").args(["-n", "3"]).arg(&program).arg("well").run();
    outcome.prints("3 ranks in state 1\n").prints(&format!("rank 2 runs {}\n", program.display()));
    outcome.prints("PMI_RANK=2").prints("exited normally");
}
