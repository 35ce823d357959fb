//! `hook/trace`, in each format and through the tools that read it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tessera_tests::{Installation, Job, Run, optional, repository, tool};

use super::{HOSTILE, files_in, on_platform, simulated};

/// A trace for Perfetto. Times are in microseconds.
#[derive(Default)]
struct Timeline {
    slices: Vec<Slice>,
    /// The events that begin the slices at each arrow's two ends.
    arrows: Vec<[Value; 2]>,
}

#[derive(Debug)]
struct Slice {
    rank: u64,
    name: String,
    start: f64,
    end: Option<f64>,
}

impl Timeline {
    /// Checks that slices nest, and that each arrow has two ends inside slices and points forwards.
    fn read(path: &Path) -> Self {
        let trace: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        let (mut timeline, mut open) = (Self::default(), BTreeMap::<_, Vec<usize>>::new());
        let mut ends = BTreeMap::<_, [Value; 2]>::new();
        let events = trace["traceEvents"].as_array().unwrap();
        for (index, event) in events.iter().enumerate() {
            let stack = open.entry(event["tid"].as_u64()).or_default();
            match (event["ph"].as_str().unwrap(), event["ts"].as_f64()) {
                ("B", Some(start)) => {
                    stack.push(timeline.slices.len());
                    let (rank, name) = (
                        event["pid"].as_u64().unwrap() - 1,
                        event["name"].as_str().unwrap().into(),
                    );
                    timeline.slices.push(Slice { rank, name, start, end: None });
                }
                ("E", end) => timeline.slices[stack.pop().unwrap()].end = end,
                (phase @ ("s" | "f"), _) => {
                    assert!(stack.len() > 1, "{event} is in no call");
                    ends.entry(event["id"].as_u64()).or_default()[usize::from(phase == "f")] =
                        events[index - 1].clone();
                }
                (phase, _) => assert_eq!(phase, "M"),
            }
        }
        timeline.arrows = ends.into_values().collect();
        for [start, end] in &timeline.arrows {
            assert_eq!(start["args"]["bytes"], end["args"]["bytes"], "{start} {end}");
            assert_eq!(start["args"]["to"].as_u64().unwrap() + 1, end["pid"], "{start} {end}");
            assert!(start["ts"].as_f64() <= end["ts"].as_f64(), "{start} {end}");
        }
        timeline
    }

    fn of(job: Job) -> Self {
        let folder = TempDir::new().unwrap();
        job.options(["--trace"])
            .in_folder(folder.path())
            .run()
            .succeeds()
            .reports_once("The trace is in");
        assert_eq!(files_in(folder.path()), ["tessera-trace.json"]);
        Self::read(&folder.path().join("tessera-trace.json"))
    }

    fn named(&self, rank: u64, name: &str) -> impl Iterator<Item = &Slice> {
        self.slices.iter().filter(move |slice| slice.rank == rank && slice.name == name)
    }

    fn milliseconds_in(&self, rank: u64, name: &str) -> f64 {
        self.named(rank, name).map(|slice| slice.end.unwrap() - slice.start).sum::<f64>() / 1e3
    }
}

/// What `pj_dump` makes of a job's trace in Paje.
fn dumped(job: Job) -> Option<String> {
    let (mut pj_dump, folder) = (Command::new(tool("pj_dump")?), TempDir::new().unwrap());
    job.options(["--trace=a.paje"]).in_folder(folder.path()).run().reports("The trace is in");
    Some(pj_dump.arg(folder.path().join("a.paje")).run().succeeds().stdout.clone())
}

#[test]
fn every_way_of_sending_draws_its_arrow() {
    let timeline = Timeline::of(Job::new("hooks/patterns").ranks(3));
    let mut sizes: Vec<_> =
        timeline.arrows.iter().map(|[start, _]| start["args"]["bytes"].as_u64().unwrap()).collect();
    sizes.sort();
    assert_eq!(sizes, (1..=11).flat_map(|count| [4 * count; 3]).collect::<Vec<_>>());
    assert!(timeline.slices.iter().all(|slice| slice.end >= Some(slice.start)));
}

#[test]
fn collectives_have_their_size_and_communicator() {
    let folder = TempDir::new().unwrap();
    Job::new("hooks/losses").options(["--trace=a.json"]).in_folder(folder.path()).run().succeeds();
    let trace: Value =
        serde_json::from_slice(&fs::read(folder.path().join("a.json")).unwrap()).unwrap();
    let about = |name: &str| {
        &trace["traceEvents"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["args"]
    };
    assert_eq!([&about("MPI_Allreduce")["bytes"], &about("MPI_Allreduce")["ranks"]], [4, 2]);
    assert_eq!(
        ["MPI_Ibarrier", "MPI_Barrier"].map(|name| &about(name)["communicator"]),
        ["<rows>", "MPI_COMM_WORLD"]
    );
}

#[test]
fn computing_sleeping_polling_and_categories_are_told_apart() {
    let timeline = Timeline::of(Job::new("hooks/phases"));
    assert!(timeline.milliseconds_in(0, "computing") >= 19.0);
    assert!(timeline.milliseconds_in(0, "sleeping") >= 90.0);
    assert!(timeline.milliseconds_in(0, "__proto__") >= 100.0);
    assert!(timeline.milliseconds_in(1, "polling") > 0.0);
    assert_eq!(timeline.named(1, "MPI_Test").count(), 1);
    assert_eq!(timeline.named(1, HOSTILE).count(), 1);
}

#[test]
fn a_simulated_job_is_traced_in_virtual_time() {
    let timeline = Timeline::of(simulated(Job::new("hooks/patterns").ranks(3)));
    assert_eq!(timeline.arrows.len(), 33);
    assert_eq!(timeline.named(0, "computing").count(), 0);
    let again = Timeline::of(simulated(Job::new("hooks/patterns").ranks(3)));
    assert_eq!(timeline.arrows, again.arrows);

    // The simulated hosts are a tenth as fast as this one is said to be.
    let timeline = Timeline::of(on_platform(Job::new("hooks/phases"), "smpi/host-speed:10Gf"));
    assert!(timeline.milliseconds_in(0, "computing") >= 190.0);
    assert!(timeline.milliseconds_in(0, HOSTILE) >= 190.0);
    assert_eq!(timeline.milliseconds_in(0, "sleeping").round(), 100.0);
}

#[test]
fn threads_have_tracks_of_their_own() {
    assert_eq!(Timeline::of(Job::new("hooks/threads")).arrows.len(), 600);
    let Some(dump) = dumped(Job::new("hooks/threads")) else { return };
    assert_eq!(dump.matches("\nLink, ").count(), 600);
    assert!(dump.contains("State, rank-1.3, MPI_STATE, "));
}

#[test]
fn pj_dump_reads_states_links_and_names() {
    let Some(dump) = dumped(Job::new("hooks/patterns").ranks(3)) else { return };
    assert_eq!(dump.matches(", PTP, rank-2, rank-0").count(), 11);
    assert_eq!(dump.matches(", MPI_Alltoallv\n").count(), 3);
    let dump = dumped(Job::new("hooks/phases")).unwrap();
    let name = HOSTILE.replace('"', "\\x22").replace('\n', "\\n");
    assert_eq!(dump.matches(&format!(", {name}\n")).count(), 2);
}

#[test]
fn a_job_that_is_killed_leaves_a_trace_up_to_its_last_call() {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("out")).unwrap();
    let job = Job::new("hooks/phases").arg("die").options(["--wdir", "out", "--trace=../a.json"]);
    job.in_folder(folder.path()).run().exits_with(137).reports_once("The trace is in");
    assert_eq!(files_in(folder.path()), ["a.json", "out"]);
    let timeline = Timeline::read(&folder.path().join("a.json"));
    assert_eq!(timeline.arrows.len(), 1);
    assert!(timeline.named(0, "MPI_Recv").all(|slice| slice.end.is_some()));
    assert_eq!(
        timeline.named(1, "MPI_Sendrecv").map(|slice| slice.end).collect::<Vec<_>>(),
        [None]
    );

    let Some(dump) = dumped(Job::new("hooks/phases").arg("die")) else { return };
    assert!(dump.contains(", MPI_Sendrecv\n"));
}

#[test]
fn without_mpirun_a_tool_writes_the_trace_of_a_dead_job() {
    let folder = TempDir::new().unwrap();
    let job = Job::new("hooks/phases").without_launcher().mca("hook", "trace");
    job.in_folder(folder.path()).run().fails().reports("MPI_Send");
    let tessera_trace = |name: &str| {
        Installation::shared().command("tessera_trace").arg(name).current_dir(&folder).run()
    };
    tessera_trace(".").fails().reports(". holds no trace");
    tessera_trace(&files_in(folder.path())[0]).succeeds();
    assert_eq!(files_in(folder.path()), ["tessera-trace.json"]);
    let timeline = Timeline::read(&folder.path().join("tessera-trace.json"));
    assert_eq!(timeline.named(0, "MPI_Send").count(), 1);
}

#[test]
fn memory_does_not_grow_with_the_run() {
    let folder = TempDir::new().unwrap();
    let job = Job::new("hooks/long_run").ranks(1).options(["--profile", "--trace=a.ti"]);
    job.in_folder(folder.path()).timeout(120).run().succeeds();
    let actions = fs::read_to_string(folder.path().join("a.ti_files/rank-0.txt")).unwrap();
    assert_eq!(actions.matches("0 irecv 0 ").count(), 120_000);
}

#[test]
fn hosts_need_share_neither_a_clock_nor_a_folder() {
    let has_namespaces =
        Command::new("unshare").args(["--time", "--mount", "true"]).run().status.success();
    let Some(()) = optional("time and mount namespaces", has_namespaces.then_some(())) else {
        return;
    };
    let (folder, scripts) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (agent, name) = (scripts.path().join("agent"), folder.path().display());
    let elsewhere = format!("mount -t tmpfs tmpfs {name}; cd {name}; $*");
    let script = format!(
        "#!/bin/sh\nshift\nexec unshare --time --monotonic 5000 --mount --fork sh -c \"{elsewhere}\"\n"
    );
    fs::write(&agent, script).unwrap();
    fs::set_permissions(&agent, fs::Permissions::from_mode(0o755)).unwrap();
    let job =
        Job::new("hooks/patterns").ranks(4).options(["--host", "localhost:2,other:2", "--trace"]);
    let job = job
        .mca("plm_rsh_agent", agent.display())
        .mca("btl", "self,tcp")
        .mca("btl_tcp_if_include", "lo");
    job.in_folder(folder.path()).run().succeeds().never_says("warning");

    assert_eq!(files_in(folder.path()), ["tessera-trace.json"]);
    let trace: Value =
        serde_json::from_slice(&fs::read(folder.path().join("tessera-trace.json")).unwrap())
            .unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["ph"] == "f").count(), 44);
    // Unaligned, the other host's events would be 5,000 s late.
    assert!(events.iter().filter_map(|event| event["ts"].as_f64()).all(|micros| micros < 100e6));
}

#[test]
fn simgrid_and_our_own_simulator_replay_the_time_independent_format() {
    let folder = TempDir::new().unwrap();
    let job = Job::new("hooks/patterns").ranks(3).options(["--trace=a.ti"]);
    job.in_folder(folder.path()).run().succeeds().never_says("warning");
    let actions = fs::read_to_string(folder.path().join("a.ti_files/rank-1.txt")).unwrap();
    // These differ from run to run, or in their order.
    let is_steady = |line: &&str| !["compute", "sleep", "wait"].iter().any(|it| line.contains(it));
    let steady: Vec<_> = actions.lines().filter(is_steady).map(|line| &line[2..]).collect();
    assert_eq!(
        steady.join("; "),
        "init; isend 2 1 4; recv 0 1 4; irecv 0 2 8; send 2 2 8; isend 2 3 12; irecv 0 3 12; \
         isend 2 4 16; irecv 0 4 16; isend 2 5 20; irecv 0 5 20; isend 2 6 24; irecv 0 6 24; \
         isend 2 7 28; recv 0 7 28; isend 2 8 32; recv 0 8 32; \
         irecv 0 9 36; irecv 0 9 40; irecv 0 9 44; send 2 9 36; send 2 9 40; send 2 9 44; \
         barrier; bcast 40 1; reduce 44 0 2; allreduce 48 0; scan 52 0; exscan 56 0; gather 60 60 1; \
         scatter 64 64 1; allgather 68 68; alltoall 72 72; gatherv 8 4 8 12 1; scatterv 4 8 12 8 1; \
         allgatherv 8 4 8 12; alltoallv 24 4 8 12 24 8 8 8; reducescatter 4 8 12 0; finalize"
    );
    assert_eq!([" wait 1 2 ", " wait 0 1 "].map(|wait| actions.matches(wait).count()), [6, 8]);

    let replay = |mut smpirun: Command| {
        smpirun.current_dir(&folder).args(["-np", "3", "-replay", "a.ti", "-platform"]);
        smpirun.arg(repository().join("examples/platforms/cluster.xml")).run()
    };
    replay(Installation::shared().command("smpirun")).succeeds();
    let Some(simgrid) = tool("smpicc").map(|smpicc| smpicc.with_file_name("smpirun")) else {
        return;
    };
    replay(Command::new(simgrid)).succeeds().reports("Simulation time").never_says("eadlock");
}

#[test]
fn what_a_replay_would_lack_is_named() {
    let folder = TempDir::new().unwrap();
    let job = Job::new("hooks/spawn").ranks(1).mca("hook", "trace").mca("hook_trace_format", "ti");
    job.in_folder(folder.path()).run().succeeds().reports_once("it leaves out calls of MPI_Send: ");
}
