//! Jobs in virtual time: `pml/sim`, `smpirun` and replay.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::{TempDir, tempdir};
use tessera_tests::{Installation, Job, Outcome, Run, optional, repository};

fn plain_platform() -> PathBuf {
    repository().join("tests/programs/simulation/plain.xml")
}

fn program(name: &str) -> PathBuf {
    Installation::shared().program(name)
}

fn smpirun_on(platform: &Path, options: &str) -> Command {
    let mut command = Installation::shared().command("smpirun");
    command.arg("-platform").arg(platform).args(options.split_whitespace());
    command
}

fn smpirun(options: &str) -> Command {
    smpirun_on(&plain_platform(), options)
}

fn scene(name: &str, options: &str) -> Command {
    let mut command = smpirun(options);
    command.arg(program("simulation/times")).arg(name);
    command
}

fn under_mpirun(job: Job<'static>) -> Job<'static> {
    job.mca("pml", "sim").mca("pml_sim_platform", plain_platform().display())
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// The number that follows `label` on standard error.
fn seconds_after(label: &str, outcome: &Outcome) -> f64 {
    let (_, rest) = outcome.succeeds().reports(label).stderr.split_once(label).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

fn simulated_time(outcome: &Outcome) -> f64 {
    seconds_after("simulated time: ", outcome)
}

fn simgrid() -> Option<&'static Path> {
    let found = Some(Path::new("/usr/bin")).filter(|folder| folder.join("smpicc").exists());
    optional("SimGrid (libsimgrid-dev)", found)
}

#[test]
fn collectives_and_duplication_grow_with_the_logarithm_of_the_hosts() {
    let source = repository().join("benches/scaling.c");
    let hosts: String = (0..16).map(|host| format!("node-{host}:8\n")).collect();
    let folder = folder_with(&[("hosts", &hosts)]);
    let platform = repository().join("examples/platforms/rdma-cluster.xml");
    let mut smpirun = smpirun_on(&platform, "-hostfile hosts");
    smpirun.arg(Installation::shared().compile(&source, "simulation/scaling", &[]));
    smpirun.args(["32", "4", "allreduce:8", "allreduce:65536", "bcast:8", "bcast:65536", "dup"]);
    let outcome = smpirun.current_dir(&folder).run_within(300);
    let times = |line: &str| {
        Vec::from_iter(line.split_whitespace().skip(2).map(|it| it.parse::<f64>().unwrap()))
    };
    let rows: Vec<_> = outcome.succeeds().stdout.lines().map(times).collect();
    // From 4 hosts to 16 the steps between hosts double, and those within a host stay.
    let grows_slowly = |(few, many): (&f64, &f64)| few < many && *many < 2.0 * few;
    assert!(rows[0].len() == 5 && rows[0].iter().zip(&rows[1]).all(grows_slowly), "{outcome}");
}

#[test]
fn messages_take_the_time_that_the_model_says() {
    let overheads = "-np 2 --cfg=smpi/os:0:1:1e-3 --cfg=smpi/ois:0:2 --cfg=smpi/or:0:4 \
                     --cfg=smpi/async-small-thresh:1000";
    for (name, options) in [
        ("protocols", "-np 2"),
        ("contention", "-np 4"),
        ("wildcards", "-np 5"),
        ("overheads", overheads),
    ] {
        scene(name, options).run().succeeds().is_quiet();
    }
}

#[test]
fn sleeps_and_clocks_are_virtual_under_either_launcher() {
    scene("clocks", "-np 2").run().succeeds().is_quiet();
    under_mpirun(Job::new("simulation/times")).arg("clocks").run().succeeds().is_quiet();
}

#[test]
fn a_deadline_on_a_virtual_clock_ends_a_wait_for_another_thread() {
    scene("deadlines", "-np 2").run().succeeds().is_quiet();
}

#[test]
fn polling_loops_end() {
    scene("polling", "-np 2").run().succeeds();
}

#[test]
fn simulated_hosts_have_names_and_share_their_cores() {
    let folder = folder_with(&[("hosts", "\u{feff}# two on one\r\nn3:2\r\n\r\n\tn5\r\n")]);
    let outcome = scene("hosts", "-hostfile hosts -map").current_dir(&folder).run();
    outcome.succeeds().reports("rank 1 is on n3\n").reports("rank 2 is on n5\n");
}

#[test]
fn computation_is_measured_scaled_and_sampled() {
    let options = "-np 3 --cfg=smpi/simulate-computation:yes --cfg=smpi/host-speed:10Gf";
    scene("computation", options).run().succeeds();
}

#[test]
fn the_header_takes_shortcuts_only_in_a_simulation() {
    scene("shortcuts", "-np 2").run().succeeds();
    Job::new("simulation/times").ranks(1).arg("unsimulated").run().succeeds();
}

#[test]
fn a_run_repeats_bit_for_bit() {
    let runs = [(); 3].map(|()| scene("races", "-np 7").start_within(60));
    let [first, second, third] = runs.map(|run| run.wait().succeeds().stdout.clone());
    assert_eq!(first.lines().count(), 20);
    assert_eq!([&second, &third], [&first; 2]);
}

#[test]
fn programs_have_their_own_worlds_and_share_the_links() {
    let folder = folder_with(&[("hosts", "n0\nn1\n")]);
    let together = |second_options: &str, second_scene| {
        let mut command = scene("one_message", "-np 2 --cfg=smpi/display-timing:yes");
        command.arg("::").args(second_options.split(' ')).arg(program("simulation/times"));
        command.arg(second_scene).current_dir(&folder).run()
    };
    together("-np 2", "one_message").succeeds().reports("of program 1: 0.102000000 s");
    together("-hostfile hosts", "one_message").succeeds().reports("of program 0: 0.202000000 s");
    together("-np 1", "unheard_of").exits_with(99);
}

#[test]
fn a_deadlock_is_explained_with_its_virtual_time() {
    scene("deadlock", "-np 2")
        .run()
        .exits_with(1)
        .reports_once("nothing more can happen after 7200.000000000 s")
        .reports("with tag 9 on MPI_COMM_WORLD; only its tag keeps it from matching")
        .reports("cycle: rank 0 -> rank 1 -> rank 0");
}

#[test]
fn traces_and_profiles_are_in_virtual_time() {
    let folder = tempdir().unwrap();
    let outcome = scene("protocols", "-np 2 -trace -profile").current_dir(&folder).run();
    outcome.succeeds().reports("1.11 s of virtual time");
    let trace = fs::read_to_string(folder.path().join("smpi_simgrid.trace")).unwrap();
    assert!(trace.contains("\"sleeping\"") && trace.contains(" 1.003000000 MPI_LINK"), "{trace}");
}

#[test]
fn each_program_has_a_profile_of_its_own() {
    let folder = tempdir().unwrap();
    let mut command = scene("one_message", "-np 2 -profile --cfg=smpi/display-timing:yes,");
    command.args(["::", "-np", "2"]).arg(program("simulation/times")).arg("one_message");
    command.current_dir(&folder).run().succeeds();
    for page in ["tessera-profile.html", "tessera-profile.1.html"] {
        assert!(folder.path().join(page).exists(), "no {page}");
    }
}

#[test]
fn large_messages_arrive_whole_or_truncated() {
    scene("large", "-np 2").run().succeeds();
}

#[test]
fn ordinary_programs_give_their_ordinary_results() {
    for (name, ranks) in [
        ("messaging/requests", 2),
        ("messaging/buffered", 2),
        ("messaging/partitioned", 2),
        ("transport/order", 2),
        ("communicator/topologies", 6),
        ("coll/overlap", 5),
        ("rma/epochs", 4),
    ] {
        under_mpirun(Job::new(name)).ranks(ranks).run().succeeds().is_quiet();
    }
    under_mpirun(Job::new("transport/stress")).ranks(3).arg("1").arg("5").run().succeeds();
}

#[test]
fn the_demo_runs_on_the_sample_platform() {
    let demo = Installation::shared().compile(
        &repository().join("examples/heat.c"),
        "simulated-heat",
        &[],
    );
    let platform = repository().join("examples/platforms/fat-tree.xml");
    smpirun_on(&platform, "-np 3").arg(demo).run().succeeds().prints(": correct");
}

#[test]
fn a_key_chooses_the_collective_algorithm() {
    let folder = folder_with(&[(
        "trace",
        &(0..8).map(|rank| format!("{rank} alltoall 984 984\n")).collect::<String>(),
    )]);
    let time = |algorithm| {
        let options = format!("-replay trace --cfg=smpi/alltoall:{algorithm}");
        simulated_time(&smpirun(&options).current_dir(&folder).run())
    };
    assert_eq!([time("pair"), time("basic_linear")], [0.021, 0.009]);
}

#[test]
fn mistakes_are_refused_by_name_and_line() {
    let folder = folder_with(&[
        ("hosts", "n0\nn99:2\n"),
        ("peer.xml", "<platform version='4.1'>\n<peer id='p'/>\n</platform>"),
        (
            "apart.xml",
            "<platform version='4.1'><zone id='z' routing='Full'>\
                       <host id='a' speed='1f'/><host id='b' speed='1f'/></zone></platform>",
        ),
        ("trace", "0 init\n1 init\n1 fly 3\n"),
    ]);
    let run = |mut command: Command| command.current_dir(&folder).run();
    let on = |platform: &str| {
        let mut command = smpirun_on(Path::new(platform), "");
        command.arg(program("simulation/times")).arg("one_message");
        run(command)
    };
    run(scene("clocks", "--cfg=smpi/oss:0:1")).fails().reports("no key smpi/oss; did you mean");
    run(scene("clocks", "-hostfile hosts"))
        .fails()
        .reports("hosts, line 2: the platform has no host called `n99`");
    run(scene("clocks", "-np 100000")).fails().reports("100000 ranks are too many");
    run(smpirun("-replay trace"))
        .fails()
        .reports("trace, line 3: fly: this action cannot be replayed");
    run(smpirun("-np 2 ./absent")).exits_with(127);
    on("peer.xml").fails().reports_once("peer.xml:2: <peer>: this element is not modelled");
    on("apart.xml").fails().reports_once("the platform has no route from a to b");
    let job = || Job::new("simulation/times").arg("clocks").in_folder(folder.path());
    job().mca("pml_sim_platform", "peer.xml").run().fails().reports_once("peer.xml:2: <peer>");
    job().mca("pml", "sim").run().fails().reports("set pml_sim_platform");
}

#[test]
fn a_written_trace_replays_in_the_time_that_it_adds_up_to() {
    let lines = "0 init\n0 compute 2e9\n0 send 1 0 12498 0\n1 irecv 0 0 12498 0\n1 test 0 1 0\n\
                 1 wait 0 1 0\n1 sleep 0.5\n1 finalize";
    let folder = folder_with(&[("trace", lines)]);
    let time = |options| simulated_time(&smpirun(options).current_dir(&folder).run());
    assert_eq!(time("-replay trace --cfg=smpi/simulate-computation:yes"), 2.602);
    assert_eq!(time("-replay trace"), 0.602);
}

/// A reduction in a trace has lost its datatype, which could change the algorithm's pieces.
const REPLAY_TOLERANCE: f64 = 0.01;

#[test]
fn our_trace_replays_here_and_in_simgrid() {
    let (folder, platform) =
        (tempdir().unwrap(), repository().join("examples/platforms/cluster.xml"));
    let options =
        "-np 4 -trace-ti --cfg=smpi/simulate-computation:no --cfg=smpi/display-timing:yes";
    let traced = smpirun_on(&platform, options)
        .arg(program("simulation/actions"))
        .current_dir(&folder)
        .run();
    let replayed = smpirun_on(&platform, "-replay smpi_simgrid.txt").current_dir(&folder).run();
    assert!((simulated_time(&replayed) / simulated_time(&traced) - 1.0).abs() < REPLAY_TOLERANCE);

    let Some(simgrid) = simgrid() else { return };
    let mut theirs = Command::new(simgrid.join("smpirun"));
    theirs.args(["-np", "4", "-replay", "smpi_simgrid.txt", "-platform"]).arg(&platform);
    // Its collective algorithms are not ours.
    let ratio = seconds_after("Simulation time ", &theirs.current_dir(&folder).run())
        / simulated_time(&traced);
    assert!((0.5..2.0).contains(&ratio), "{ratio}");
}

#[test]
fn simgrids_trace_replays_here() {
    let Some(simgrid) = simgrid() else { return };
    let (folder, platform) =
        (tempdir().unwrap(), repository().join("examples/platforms/cluster.xml"));
    let source = repository().join("tests/programs/simulation/actions.c");
    Command::new(simgrid.join("smpicc"))
        .arg(source)
        .args(["-o", "actions"])
        .current_dir(&folder)
        .run()
        .succeeds();
    let options = "-np 4 --cfg=smpi/simulate-computation:no --cfg=smpi/display-timing:yes";
    let mut theirs = Command::new(simgrid.join("smpirun"));
    theirs
        .args(options.split(' '))
        .args(["--cfg=tracing/smpi/sleeping:yes", "-trace-ti", "-platform"])
        .arg(&platform)
        .arg("./actions");
    theirs.current_dir(&folder).run().succeeds();

    let replayed = smpirun_on(&platform, "-replay smpi_simgrid.txt").current_dir(&folder).run();
    let direct = smpirun_on(&platform, options).arg(program("simulation/actions")).run();
    assert!((simulated_time(&replayed) / simulated_time(&direct) - 1.0).abs() < REPLAY_TOLERANCE);
}

#[test]
fn predictions_agree_with_simgrids() {
    let Some(_) = simgrid() else { return };
    let mut compare = Command::new(repository().join("benches/compare-simgrid"));
    compare.args(["--ranks", "8", "--prefix"]).arg(Installation::shared().prefix());
    compare.run_within(180).succeeds().prints("The largest difference is 0.");
}
