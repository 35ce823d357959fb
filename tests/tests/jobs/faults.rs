//! Jobs that go on when ranks die.

use std::process::Command;

use tessera_api::Interface;
use tessera_tests::{Installation, Job, Outcome, Run, repository, tool};

use crate::cluster::on_hosts;
use crate::coll;
use crate::other_abis::{build, wrapper};

const KINDS: [&str; 15] = [
    "ring",
    "nonblocking",
    "wildcards",
    "persistent",
    "collectives",
    "started_collectives",
    "creation",
    "fences",
    "exposures",
    "locks",
    "accumulates",
    "files",
    "agreements",
    "start",
    "end",
];

fn tolerant(job: Job<'_>) -> Job<'_> {
    job.options(["--with-ft", "ulfm"])
}

fn scenario(name: &str) -> Job<'static> {
    Job::new("faults/semantics").ranks(4).arg(name)
}

fn assert_finishers(outcome: &Outcome, count: usize) {
    assert_eq!(outcome.succeeds().stdout.matches("finished").count(), count, "{}", outcome.stderr);
}

/// A rank that had crashed would pass for a victim.
fn assert_only_kills(outcome: &Outcome) {
    let mut lines = outcome.succeeds().stderr.lines();
    assert!(lines.all(|line| line.contains("(SIGKILL); the job goes on")), "{}", outcome.stderr);
}

/// Each transport gets a kill in each kind of operation, unless `TESSERA_KILL_RUNS` asks for more.
fn kills() -> impl Iterator<Item = (&'static str, usize)> {
    let runs = std::env::var("TESSERA_KILL_RUNS").map_or(KINDS.len(), |it| it.parse().unwrap());
    (0..runs).map(|seed| (KINDS[seed % KINDS.len()], seed))
}

fn kill_ranks(configure: impl Fn(Job<'static>) -> Job<'static>) {
    for (kind, seed) in kills() {
        let folder = tempfile::tempdir().unwrap();
        let job = tolerant(Job::new("faults/chaos").ranks(8)).mca("mpi_ft_grace_ms", 100);
        let job =
            configure(job.mca("mpi_workers", 3)).arg(kind).arg(seed.to_string()).arg(folder.path());
        assert_only_kills(job.run().prints("the survivors agree"));
    }
}

#[test]
fn survivors_agree_after_random_kills_over_shared_memory() {
    kill_ranks(|job| job);
}

#[test]
fn survivors_agree_after_random_kills_over_tcp() {
    kill_ranks(|job| job.mca("btl", "self,tcp").mca("coll", "^sm").mca("osc", "pt2pt"));
}

#[test]
fn survivors_agree_after_random_kills_on_several_hosts() {
    let kills = Vec::from_iter(kills());
    for some in kills.chunks(KINDS.len()) {
        let folder = tempfile::tempdir().unwrap();
        let launch = "$0 --with-ft ulfm --mca mpi_ft_grace_ms 100 -H front:2,node1:3,node2:3 $1";
        let run = |(kind, seed): &(_, _)| format!("{launch} {kind} {seed} $2 || exit\n");
        let paths = [Installation::shared().program("faults/chaos"), folder.path().into()];
        let Some(outcome) = on_hosts(2, &String::from_iter(some.iter().map(run)), &paths) else {
            return;
        };
        assert_only_kills(&outcome);
        assert_eq!(outcome.stdout.matches("the survivors agree").count(), some.len());
    }
}

#[test]
fn each_call_keeps_its_promise() {
    let survivors = [
        ("messages", 3),
        ("wildcards", 3),
        ("agreement", 2),
        ("two_groups", 3),
        ("error_range", 3),
    ];
    for (name, count) in survivors.into_iter().chain([("revocation", 4), ("absentees", 4)]) {
        for btl in ["self,sm", "self,tcp"] {
            assert_finishers(&tolerant(scenario(name)).mca("btl", btl).run(), count);
        }
    }
}

#[test]
fn revoking_agreeing_and_shrinking_need_no_tolerance() {
    for name in ["revocation", "absentees"] {
        assert_finishers(scenario(name).run().is_quiet(), 4);
    }
}

#[test]
fn spawned_ranks_take_the_slots_of_the_dead() {
    let job = tolerant(scenario("respawn")).options(["--host", "localhost:4", "--nooversubscribe"]);
    assert_finishers(job.run().reports_once("rank 0 of spawned job 1"), 4);
}

#[test]
fn each_way_of_asking_turns_it_on() {
    for (options, value) in [
        (&[][..], 0),
        (&["--with-ft", "no"], 0),
        (&["--with-ft", "mpi"], 1),
        (&["-disable-auto-cleanup"], 1),
        (&["--mca", "mpi_ft_enable", "true"], 1),
    ] {
        let outcome = scenario("attribute").options(options).run();
        outcome.succeeds().is_quiet().prints(&format!("tolerance is {value}"));
    }
}

#[test]
fn mpirun_notes_each_death_once_and_fails_only_if_none_survives() {
    let outcome = tolerant(scenario("messages")).run();
    outcome
        .succeeds()
        .reports_once("rank 3 on")
        .reports_once("SIGKILL); the job goes on without it");
    tolerant(scenario("extinction")).run().exits_with(128 + 9);
    scenario("messages").run().exits_with(128 + 9).never_says("goes on");
}

#[test]
fn a_deadlock_report_knows_who_is_dead() {
    tolerant(scenario("deadlock"))
        .run()
        .exits_with(1)
        .reports("deadlock: every")
        .reports("rank 3: dead");
}

#[test]
fn a_lost_host_is_the_death_of_its_ranks() {
    let outcome = coll::on_hosts(tolerant(scenario("lost_host")), "one:2,two:2", "slot").run();
    assert_finishers(outcome.reports_once("the job goes on without ranks 2-3"), 2);
}

#[test]
fn what_cannot_tolerate_failures_is_passed_over_or_refused() {
    let job = || tolerant(scenario("attribute"));
    job().mca("pml", "cm").run().fails().reports("pml/cm was asked for, but cannot carry on");
    let outcome = job().mca("mpi_open_to_network", 1).mca("btl_base_verbose", 1).run();
    outcome.succeeds().reports("cannot carry on when a rank dies");

    let mut alone = Command::new(Installation::shared().program("faults/semantics"));
    let outcome = alone.arg("attribute").env("TESSERA_MCA_mpi_ft_enable", "1").run();
    outcome.fails().reports("this job's launcher does not tell ranks of deaths");
}

#[test]
fn every_interface_has_the_extension() {
    for interface in Interface::ALL {
        let job = |folder: &tempfile::TempDir| {
            tolerant(Job::executable(Installation::shared(), folder.path().join("a.out")).ranks(4))
        };
        let folder =
            build(wrapper("mpicc", interface), "faults/semantics.c", &["-Wall", "-Werror"]);
        for (name, survivors) in [("wildcards", 3), ("agreement", 2), ("revocation", 4)] {
            assert_finishers(&job(&folder).arg(name).run(), survivors);
        }
        job(&folder).arg("attribute").run().succeeds().prints("tolerance is 1");
        for form in tool("gfortran").iter().flat_map(|_| ["-DWITH_F08", "-DWITH_MODULE", "-O0"]) {
            let folder = build(wrapper("mpifort", interface), "faults/survive.F90", &[form]);
            job(&folder).run().succeeds().prints("3 survivors");
        }
    }
}

#[test]
fn the_heat_example_loses_a_rank_and_is_still_right() {
    let (installation, source) = (Installation::shared(), "examples/surviving-heat.c");
    let program = installation.compile(&repository().join(source), "faults/heat", &[]);
    let outcome = tolerant(Job::executable(installation, program).ranks(4)).arg("0").run();
    outcome
        .succeeds()
        .prints("3 ranks go back to step 1000")
        .prints("on 3 ranks")
        .prints(": correct");
}
