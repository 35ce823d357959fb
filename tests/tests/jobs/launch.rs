//! `mpirun`, and joining jobs under it and under other launchers.

mod scripts;
mod sites;
mod tree;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use rustix::thread::CpuSet;
use tessera_tests::{Installation, Job, Outcome, Run, peer, repository};

fn mpirun(options: &str) -> Command {
    let mut mpirun = Installation::shared().command("mpirun");
    mpirun.args(options.split_whitespace());
    mpirun
}

fn shell(options: &str, script: &str) -> Outcome {
    mpirun(options).args(["sh", "-c", script]).run()
}

/// Runs a shell script in which `$0` is `mpirun`.
fn around_mpirun(script: &str) -> Outcome {
    Command::new("sh").args(["-c", script]).arg(mpirun("").get_program()).run()
}

fn sorted_lines(outcome: &Outcome) -> Vec<&str> {
    let mut lines: Vec<&str> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    lines
}

/// Waits for the processes that the `fate` program names in `output` to be dead.
fn assert_all_die(output: &str) {
    let is_alive = |process: &&str| {
        std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|it| !it.contains(") Z"))
    };
    let processes: Vec<&str> =
        output.lines().filter_map(|line| Some(line.split_once("is process ")?.1)).collect();
    assert!(!processes.is_empty());
    let started = Instant::now();
    while let Some(process) = processes.iter().copied().find(is_alive) {
        assert!(started.elapsed() < Duration::from_secs(20), "process {process} is still alive");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn programs_share_one_world() {
    let ring = Installation::shared().program("launch/ring");
    let outcome = mpirun("-np 2").arg(&ring).args([":", "-n", "1"]).arg(&ring).run();
    outcome.succeeds();
    let expected =
        ["rank 0 of 3 runs program 0", "rank 1 of 3 runs program 0", "rank 2 of 3 runs program 1"];
    assert_eq!(sorted_lines(&outcome), expected);
}

#[test]
fn a_script_may_run_one_program_after_another() {
    let ring = Installation::shared().program("launch/ring");
    let outcome = mpirun("-n 3 sh -c").arg("$0 && $0").arg(ring).run();
    outcome.succeeds();
    assert_eq!(outcome.stdout.matches("of 3").count(), 6);
}

#[test]
fn ranks_get_their_variables_and_folder() {
    let script =
        "echo $OMPI_COMM_WORLD_RANK/$PMI_SIZE $MPI_LOCALRANKID $A $B $C $TESSERA_MCA_pml $(pwd)";
    let outcome = shell("-n 2 -x A=$a -genv B 'b' -env C c --mca pml ob1 -wdir /usr", script);
    outcome.succeeds();
    assert_eq!(sorted_lines(&outcome), ["0/2 0 $a 'b' c ob1 /usr", "1/2 1 $a 'b' c ob1 /usr"]);
}

#[test]
fn option_files_read_as_people_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let tune = "\u{feff}# mine\r\n-x A='a b' --mca pml ob1\r\nbtl = self # it's not -x A=c\r\n";
    std::fs::write(folder.path().join("tune"), tune).unwrap();
    std::fs::write(folder.path().join("hosts"), "localhost slots=2\r\n\r\n127.0.0.1:1\r\n")
        .unwrap();
    std::fs::write(folder.path().join("app"), "# all slots\nprintenv A\n").unwrap();
    let outcome = mpirun("--tune tune -f hosts --app app").current_dir(folder.path()).run();
    outcome.succeeds();
    assert_eq!(outcome.stdout, "a b\n".repeat(3));
}

#[test]
fn bound_ranks_have_processors_of_their_own() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap().count();
    let outcome = shell(&format!("-n {allowed}"), "grep Cpus_allowed_list /proc/self/status");
    outcome.succeeds();
    let mut lists = sorted_lines(&outcome);
    lists.dedup();
    assert_eq!(lists.len(), allowed as usize);
    let outcome = shell("-n 2 --bind-to none --report-bindings", "nproc");
    outcome.reports("rank 1 on ");
    assert_eq!(outcome.stdout, format!("{allowed}\n").repeat(2));
}

#[test]
fn files_say_where_each_rank_is_bound() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let mut processors = (0..CpuSet::MAX_CPU).filter(|&processor| allowed.is_set(processor));
    let (first, last) = (processors.clone().next().unwrap(), processors.next_back().unwrap());
    let bound = |options: &str, file: String| {
        let script = format!(
            "printf '{file}' | $0 {options} /dev/stdin -l --stdin none grep Cpus_allowed_list /proc/self/status"
        );
        around_mpirun(&script)
    };
    let line = |rank, processor| format!("[{rank}] Cpus_allowed_list:\t{processor}\n");

    let outcome = bound("-f", format!("localhost:2 binding=user:{last},{first}"));
    outcome.succeeds().prints(&line(0, last)).prints(&line(1, first));
    let ranks = |slot| format!("rank 1=+n0 slot=0:0\r\nrank 0=localhost slot={slot}\r\n");
    let outcome = bound(&format!("--cpu-set {last} --rankfile"), ranks(0));
    outcome.succeeds().prints(&line(0, last)).prints(&line(1, last));
    bound("-rf", ranks(1000)).fails().reports("the rankfile names core 1000, but there are");
    bound("-n 3 -rf", ranks(0)).fails().reports("/dev/stdin has no line for rank 2");
}

#[test]
fn other_hosts_may_have_the_installation_elsewhere() {
    let shell = "sh -c 'echo \"ran $1\" >&2'";
    let mut mpirun = mpirun("-H far --prefix /opt/there --mca plm_rsh_agent");
    mpirun.args([shell, "true"]).run().fails().reports("ran /opt/there/bin/mpirun");
}

#[test]
fn hydras_interface_option_is_the_tcp_parameter() {
    shell("-n 1 -iface ib0", "echo $TESSERA_MCA_btl_tcp_if_include").succeeds().prints("ib0");
}

#[test]
fn lines_arrive_whole_and_labelled() {
    let script = "[ $PMI_RANK = 0 ] || { printf 'begin '; sleep 0.4; echo end; printf last >&2; }";
    let outcome = shell("-n 3 --tag-output", script);
    outcome.succeeds().reports("[1,2]<stderr>: last");
    assert_eq!(sorted_lines(&outcome), ["[1,1]<stdout>: begin end", "[1,2]<stdout>: begin end"]);
}

#[test]
fn a_prompt_shows_before_its_line_ends() {
    mpirun("-n 1 sh -c")
        .arg("printf 'how many? '; sleep 60")
        .start_within(30)
        .wait_for("how many? ");
}

#[test]
fn output_can_go_to_files() {
    let folder = tempfile::tempdir().unwrap();
    let options = "-n 2 -outfile-pattern out.%r --output-filename logs printenv PMI_RANK";
    mpirun(options).current_dir(folder.path()).run().succeeds().is_quiet();
    for file in ["out.1", "logs/1/rank.1/stdout"] {
        assert_eq!(std::fs::read_to_string(folder.path().join(file)).unwrap(), "1\n");
    }
}

#[test]
fn a_slow_reader_gets_everything_and_a_closed_one_ends_the_job() {
    around_mpirun("$0 -n 3 seq 400000 | (sleep 0.5; wc -l)").succeeds().prints("1200000");
    around_mpirun("($0 -n 2 yes; echo status $? >&2) | head -1").reports("status 141");
    around_mpirun("$0 -n 1 echo a >/dev/full").exits_with(1).reports("No space left");
}

#[test]
fn one_rank_reads_standard_input() {
    assert_eq!(around_mpirun("echo a | $0 -l -n 3 cat").stdout, "[0] a\n");
    assert_eq!(around_mpirun("echo a | $0 -l -n 3 --stdin 2 cat").stdout, "[2] a\n");
}

#[test]
fn the_first_failure_is_reported_once_and_is_the_status() {
    for (fate, status, report) in [
        ("crash", 139, "was killed by signal 11 (SIGSEGV)"),
        ("no-finalize", 1, "exited with status 0 without calling MPI_Finalize"),
        ("no-init", 1, "exited without initialising MPI"),
        ("abort-256", 1, "MPI_Abort was called with error code 256"),
    ] {
        let outcome = Job::new("launch/fate").ranks(3).arg(fate).run();
        outcome.exits_with(status).reports_once("mpirun: ").reports("rank 1 on ").reports(report);
    }
    let outcome = Job::new("launch/fate").ranks(3).arg("all-abort").run();
    outcome.exits_with(7);
    assert_eq!(outcome.reports_once("MPI_Abort was").stdout.matches("is process").count(), 3);
}

#[test]
fn a_status_after_finalising_lets_the_others_finish() {
    Job::new("launch/fate").arg("none").run().exits_with(3).prints("rank 0 wrote its results");
}

#[test]
fn signals_that_the_caller_has_blocked_hide_no_exit() {
    around_mpirun("env --block-signal $0 -n 2 sh -c 'exec >&- 2>&-; sleep 0.2; exit 5'")
        .exits_with(5);
}

#[test]
fn ranks_behind_a_wrapper_die_with_the_launcher() {
    let fate = Installation::shared().program("launch/fate");
    for signal in [Signal::KILL, Signal::TERM] {
        let mut job =
            mpirun("-n 2 sh -c").arg("trap '' TERM; $0 linger; true").arg(&fate).start_within(60);
        job.wait_for("lingering");
        job.signal(signal);
        assert_all_die(&job.wait().fails().stdout);
    }
}

#[test]
fn a_time_limit_holds_even_when_nobody_reads_the_output() {
    let mut job = mpirun("-n 2 --timeout 1 yes")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let report = BufReader::new(job.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(report.contains("time limit of 1 s"), "{report}");
    assert_eq!(job.wait().unwrap().code(), Some(124));
}

#[test]
fn what_cannot_start_is_refused_with_its_cause() {
    mpirun("-n 1 echo ran : ./absent")
        .run()
        .exits_with(127)
        .reports("`./absent`")
        .never_says("ran\n");
    mpirun("/etc/passwd").run().exits_with(126).reports("Permission denied");
    mpirun("--wdir /absent true").run().fails().reports("working directory `/absent`");
    around_mpirun("ulimit -n 32; $0 -n 16 sleep 60").fails().reports("the limit is 32 open files");
}

#[test]
fn a_task_of_a_launch_that_it_cannot_join_does_not_run_alone() {
    let ring = || Job::new("launch/ring").without_launcher();
    ring().env("SLURM_STEP_NUM_TASKS", "4").run().fails().reports("SLURM_STEP_NUM_TASKS=4");
    ring().env("PMI_FD", "99").env("PMI_SIZE", "2").run().fails().reports("PMI_FD");
    for variable in ["PALS_RANKID", "ALPS_APP_PE", "FLUX_JOB_SIZE"] {
        ring().env(variable, "2").run().fails().reports(&format!("{variable}=2"));
    }
    ring().env("FLUX_JOB_SIZE", "1").env("FLUX_TASK_RANK", "0").run().succeeds();
    ring().env("SLURM_NTASKS", "4").run().succeeds().prints("rank 0 of 1");
}

#[test]
fn a_program_that_a_rank_starts_is_a_job_of_one() {
    let ring = Installation::shared().program("launch/ring");
    let outcome = Job::new("launch/system").ranks(2).arg(ring).run();
    outcome.succeeds().prints("2 ranks went on");
    assert_eq!(outcome.stdout.matches("rank 0 of 1").count(), 2);
}

#[test]
fn a_program_that_keeps_its_own_open_mpi_fails() {
    let Some(open_mpi) = peer("openmpi") else { return };
    let folder = tempfile::tempdir().unwrap();
    let (ring, programs) = (folder.path().join("ring"), repository().join("tests/programs"));
    let mut cc = Command::new("cc");
    cc.arg(programs.join("launch/ring.c")).arg("-I").arg(programs).arg("-o").arg(&ring);
    cc.arg("-I").arg(open_mpi.join("include")).arg(open_mpi.join("lib/libmpi.so"));
    cc.arg(format!("-Wl,--disable-new-dtags,-rpath,{}/lib", open_mpi.display())).run().succeeds();
    let outcome = mpirun("-n 2 -x LD_AUDIT= sh -c").arg("$0; true").arg(ring).run();
    outcome.exits_with(1).reports_once("uses its own Open MPI").never_says("rank 0 of 1");
}

#[test]
fn plain_pmi_is_enough_to_join() {
    let ring = Installation::shared().program("launch/ring");
    let outcome = mpirun("-n 3 --mca pmi_version 2 env -u TESSERA_JOB").arg(ring).run();
    outcome.succeeds();
    assert_eq!(outcome.stdout.matches("of 3 runs program 0").count(), 3);
}

#[test]
fn ranks_hidden_from_each_other_share_memory() {
    Job::new("launch/hidden").ranks(3).mca("btl", "self,sm").run().succeeds().is_quiet();
}

#[test]
fn hydra_can_stand_in() {
    let Some(mpich) = peer("mpich") else { return };
    let hydra = |options: &[&str], program, argument: &str| {
        let program = Installation::shared().program(program);
        Command::new(mpich.join("bin/mpiexec"))
            .args(options)
            .args(["-n", "3"])
            .arg(program)
            .arg(argument)
            .run()
    };
    hydra(&[], "launch/ring", "").succeeds().prints("rank 2 of 3");
    hydra(&["-pmi-port"], "launch/ring", "").succeeds().prints("rank 2 of 3");
    hydra(&[], "launch/fate", "all-abort").exits_with(7);
    let pmi2 = ["-genv", "TESSERA_MCA_pmi_version", "2"];
    hydra(&[&pmi2[..], &["-verbose"]].concat(), "launch/ring", "")
        .succeeds()
        .prints("rank 2 of 3 runs program 0")
        .prints("cmd=kvs-fence");
    hydra(&pmi2, "launch/fate", "all-abort").fails();
    let ring = Installation::shared().program("launch/ring").display().to_string();
    for options in [&[][..], &["-pmi-port"]] {
        hydra(options, "launch/system", &ring).succeeds().prints("rank 0 of 1").prints("3 ranks");
    }
    hydra(&[], "dynamic/spawn", "hello").succeeds().prints("got <hello>");
}

#[test]
fn open_mpis_launcher_can_stand_in() {
    let Some(open_mpi) = peer("openmpi") else { return };
    let launch = |library: &Path, program, argument: &str| {
        let mut mpirun = Command::new(open_mpi.join("bin/mpirun"));
        mpirun.args(["--allow-run-as-root", "--oversubscribe", "-n", "3"]);
        mpirun.env("TESSERA_MCA_pmix_library", library);
        mpirun.arg(Installation::shared().program(program)).arg(argument).run()
    };
    let library = open_mpi.join("lib/libpmix.so.2");
    launch(&library, "launch/ring", "").succeeds().prints("rank 2 of 3").never_says("parameter");
    let ring = Installation::shared().program("launch/ring").display().to_string();
    launch(&library, "launch/system", &ring).succeeds().prints("rank 0 of 1").prints("3 ranks");
    launch(&library, "environment/exit_handler", "").succeeds();
    launch(&library, "launch/fate", "all-abort").exits_with(7);
    launch(Path::new("absent.so"), "launch/ring", "").fails().reports("pmix_library");
}
