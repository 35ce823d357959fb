//! Job scripts that were written for other launchers.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use tessera_tests::{Installation, Job, Outcome, Run, repository};

use super::{mpirun, shell, sorted_lines};

/// Runs a script in a new folder, which is also its home. There `mpirun` is ours, `ssh` stays on
/// this machine, and `hosts OPTIONS...` prints the host of each rank.
pub fn script(text: &str) -> Outcome {
    script_with(text, &[])
}

/// The same, with some of the test programs as `$2` onwards.
pub fn script_with(text: &str, programs: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let start = r#"
        PATH=${0%/*}:$1:$PATH
        hosts() { mpirun -l "$@" sh -c 'echo ${HOST:-here}' | sort | cut -d' ' -f2 | xargs; }
    "#;
    let mut sh = Command::new("sh");
    sh.arg("-ec").arg(format!("{start}{text}")).arg(mpirun("").get_program());
    sh.arg(repository().join("tests/programs/launch/stand-in"));
    sh.args(programs.iter().map(|name| Installation::shared().program(name)));
    sh.current_dir(folder.path()).env("HOME", folder.path()).env_remove("HOST").run_within(300)
}

#[test]
fn the_launchers_parameters_come_from_every_source() {
    let outcome = script(
        r#"
        mkdir .openmpi .tessera
        for host in a b c d e f; do echo $host:1 >$host; done
        printf '\357\273\277btl = openib\r\norte_default_hostfile = a\r\n' >.openmpi/mca-params.conf
        hosts
        echo 'orte_default_hostfile = "b"' >.tessera/mca-params.toml
        hosts
        echo '--prtemca prte_default_hostfile c' >tune
        hosts --tune tune
        export PRTE_MCA_prte_default_hostfile=d
        hosts --tune tune
        hosts --mca orte_default_hostfile e
        hosts --mca orte_default_hostfile e --hostfile f"#,
    );
    assert_eq!(outcome.succeeds().is_quiet().stdout, "a\nb\nc\nd\ne\nf\n");
}

#[test]
fn an_operators_environment_says_where_and_how_ranks_run() {
    let outcome = script(
        r#"
        printf 'a\nb port=23\n' >hostfile
        export OMPI_MCA_orte_default_hostfile=hostfile OMPI_MCA_orte_set_default_slots=3
        export OMPI_MCA_orte_keep_fqdn_hostnames=true OMPI_MCA_plm_rsh_args='-o Tries=9'
        hosts
        hosts --mca rmaps_base_mapping_policy node -n 3
        mpirun -H +n1:1 printenv SSH_OPTIONS
        B=2 mpirun -n 1 -genvnone --mca mca_base_env_list 'A=1;B' /bin/sh -c 'echo $A$B'"#,
    );
    let expected = "a a a b b b\na b a\n-o Tries=9 -o BatchMode=yes -p 23\n12\n";
    assert_eq!(outcome.succeeds().is_quiet().stdout, expected);
}

#[test]
fn a_setting_that_is_not_honoured_draws_one_warning() {
    let job = Job::new("launch/ring").ranks(2).mca("orte_fork_agent", "valgrind");
    let outcome = job.mca("btl_tcp_port_min_v4", "5000").run();
    outcome.succeeds().reports_once("orte_fork_agent=valgrind (from the command line) is ignored");
    outcome.reports_once("btl_tcp_port_min_v4 (from the command line) is not honoured");
}

#[test]
fn each_program_has_its_own_exports_and_hostfile() {
    let outcome = script(
        r#"
        echo a:1 >first; echo b:2 >second
        show='echo $0$HOST$A$B$GONE'
        echo "-f first -x A=1 sh -c '$show' x" >programs
        echo "-f second -x A=2 sh -c '$show' y" >>programs
        GONE=! mpirun -x B=3 --unset-env 'GON*' --app programs"#,
    );
    assert_eq!(sorted_lines(outcome.succeeds()), ["xa13", "yb23", "yb23"]);
}

#[test]
fn hosts_may_be_spelt_as_other_launchers_allow() {
    let outcome = script(
        r#"
        printf 'a\nb\na\nlocalhost\n' >list
        hosts --map-by seq -f list
        hosts -nolocal -pernode -f list
        hosts -perhost 2 -bootstrap ssh -hosts a,b
        hosts -launcher fork -hosts a,b
        echo ^a >>list
        mpirun --do-not-launch -n 1 -f list false"#,
    );
    let expected = "a b a here\na b\na a b b\nhere here\nrank 0 would run on b\n";
    assert_eq!(outcome.succeeds().stdout, expected);
    shell("--xterm 0", "true").exits_with(2).reports("--xterm is not supported");
    shell("-H localhost:3 -n 1 --display allocation,map", "true")
        .reports(" slots=3\n")
        .reports("rank 0 on ");
}

#[test]
fn output_is_labelled_merged_and_copied_as_asked() {
    let outcome = script(
        r#"
        mpirun -H a --output tag-detailed,merge sh -c 'echo one >&2'
        mpirun -H a -prepend-pattern '%h/%r 100%% ' echo two
        mpirun -H a,b --output file=log:nocopy -errfile-pattern %h.err sh -c 'echo $HOST >&2'
        cat log.1 a.err
        mpirun -n 1 --timestamp-output echo three | tr 0-9 N"#,
    );
    let expected =
        "[1,0][a]<stdout>: one\na/0 100% two\nb\na\n[NNNN-NN-NNTNN:NN:NN.NNNZ]<stdout>: three\n";
    assert_eq!(outcome.succeeds().is_quiet().stdout, expected);
}

#[test]
fn usr1_reaches_the_processes_that_handle_it_and_spares_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let handler = "trap 'echo asked; exit' USR1; echo ready; while :; do sleep 0.1; done";
    fs::write(folder.path().join("handler"), handler).unwrap();
    let mut command = mpirun("-n 1 bash -c");
    command.arg("trap 'echo tidied' EXIT; sh handler; echo spared").current_dir(folder.path());
    let mut job = command.start_within(60);
    job.wait_for("ready");
    job.signal(Signal::USR1);
    job.wait().succeeds().prints("asked\nspared\ntidied").reports("the job at present");
}

#[test]
fn other_signals_are_passed_on_when_named() {
    let rank = "trap 'echo asked; exit' URG; echo ready; while :; do sleep 0.1; done";
    let mut job = mpirun("-n 1 --forward-signals SIGURG sh -c").arg(rank).start_within(60);
    job.wait_for("ready");
    job.signal(Signal::URG);
    job.wait().prints("asked");
}

#[test]
fn ranks_get_the_grace_time_that_is_asked_for() {
    let rank = "trap 'sleep 2; echo saved; exit' TERM; echo ready; while :; do sleep 0.1; done";
    let mut command = mpirun("-n 1 --mca odls_base_sigkill_timeout 50 sh -c");
    let mut job = command.arg(rank).start_within(60);
    job.wait_for("ready");
    job.signal(Signal::TERM);
    job.wait().exits_with(143).prints("saved");
}
