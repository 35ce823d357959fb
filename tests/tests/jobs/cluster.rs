//! Launching across hosts made of namespaces, by ssh and under a private Slurm.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tessera_tests::{Installation, Outcome, Run, optional, peer, repository, tool};

/// Runs `script` on a cluster that one of the `with-` scripts makes. `$0` is `mpirun`, and `$1`
/// onwards are `paths`.
fn on_cluster(maker: &[&str], needs: &str, script: &str, paths: &[PathBuf]) -> Option<Outcome> {
    optional("root", rustix::process::geteuid().is_root().then_some(()))?;
    tool(needs)?;
    let mut command = Command::new(repository().join("tests/programs/launch").join(maker[0]));
    command.args(&maker[1..]).arg(script).arg(Installation::shared().prefix().join("bin/mpirun"));
    Some(command.args(paths).run_within(240))
}

/// On `count` hosts that ssh reaches.
pub fn on_hosts(count: usize, script: &str, paths: &[PathBuf]) -> Option<Outcome> {
    on_cluster(&["with-hosts", &count.to_string()], "sshd", script, paths)
}

/// On two hosts, with some of the test programs.
pub fn with_hosts(script: &str, programs: &[&str]) -> Option<Outcome> {
    let programs = programs.iter().map(|name| Installation::shared().program(name));
    on_hosts(2, script, &Vec::from_iter(programs))
}

pub fn demo() -> PathBuf {
    static DEMO: LazyLock<PathBuf> = LazyLock::new(|| {
        Installation::shared().compile(&repository().join("examples/heat.c"), "cluster/heat", &[])
    });
    DEMO.clone()
}

#[test]
fn arguments_variables_and_streams_reach_other_hosts_unchanged() {
    let script = r#"
        cd /usr
        export A="it's \$a"
        $0 -H node1:2,front,node2 -l sh -c 'echo $(hostname) $MPI_LOCALRANKID $PWD "$A" "$0"' '"$b"  `c`'
        seq 300000 | $0 -H node1,node2 --stdin 1 -l wc -l
        $0 -H node1,node2 seq 500000 | (sleep 1; wc -l)"#;
    let Some(outcome) = with_hosts(script, &[]) else { return };
    for rank in ["[0] node1 0", "[1] node1 1", "[2] front 0", "[3] node2 0"] {
        outcome.prints(&format!("{rank} /usr it's $a \"$b\"  `c`\n"));
    }
    outcome.succeeds().prints("[1] 300000\n").prints("\n1000000\n");
}

#[test]
fn a_failure_anywhere_ends_the_job_everywhere() {
    let script = r#"
        all_gone() { while grep -qsx 'tail\|mpirun' /proc/[0-9]*/comm; do sleep 0.1; done; }
        two_running() { until [ $(grep -sx tail /proc/[0-9]*/comm | wc -l) = 2 ]; do sleep 0.1; done; }
        $0 -H node1,node9 tail -f /dev/null
        $0 -H node1 tail -f /dev/null : -H node2 sh -c 'exit 5'
        echo status $?
        all_gone
        $0 -H node1,node2 tail -f /dev/null &
        two_running; kill -9 $!; all_gone
        $0 --host-timeout 10 -H node1,node2 tail -f /dev/null &
        two_running; ip link set to-node2 down; all_gone"#;
    let Some(outcome) = with_hosts(script, &[]) else { return };
    outcome
        .prints("status 5")
        .reports("cannot reach node9: the connection was closed\n  ssh: ")
        .reports("rank 1 on node2 exited with status 5")
        .reports("cannot reach node2: no word from it for 10 s");
}

#[test]
fn ports_names_and_reports_work_away_from_the_launcher() {
    let script = r#"
        printf 'node1:2\nnode2\n' >/run/hostfile
        $0 -f /run/hostfile -n 2 $1 && echo connected
        $0 -H node1,node2 $2 ring"#;
    let Some(outcome) = with_hosts(script, &["dynamic/remote-port", "hang/stall"]) else { return };
    outcome.prints("connected").reports("cycle: rank 0 -> rank 1 -> rank 0");
}

#[test]
fn slurm_starts_ranks_or_agents() {
    let script = r#"
        verdict() { sed -E "s/.* on ([0-9]+) ranks.*: (.*)/$1: \2 on \1/"; }
        srun --mpi=pmi2 -N2 -n4 $2 | verdict pmi2
        TESSERA_MCA_pmi_version=1 srun --mpi=pmi2 -N2 -n4 $1 | sed 's/^/pmi1: /'
        srun --mpi=pmix -N2 -n4 $2 | verdict pmix
        TESSERA_MCA_mpi_workers=2 srun --mpi=pmi2 -N2 -n4 $3
        srun --mpi=none -N1 -n2 $1
        salloc -N2 -n3 $0 -l printenv SLURMD_NODENAME
        salloc -N1 -n1 : -N1 -n2 $0 -prepend-pattern 'part %r on ' printenv SLURMD_NODENAME
        SLURM_LABELIO=1 salloc -N1 -n1 $0 -prepend-pattern 'kept ' printenv SLURM_LABELIO"#;
    let programs = [
        Installation::shared().program("launch/ring"),
        demo(),
        Installation::shared().program("threads/neighbours"),
    ];
    let Some(outcome) = on_cluster(&["with-slurm"], "slurmctld", script, &programs) else { return };
    outcome.prints("pmi2: correct on 4").prints("pmix: correct on 4").never_says("rank 0 of 1");
    outcome.prints("pmi1: rank 3 of 4").prints("kept 1").prints("knows 4");
    outcome.prints("part 0 on node1").prints("part 2 on node2");
    outcome.reports("SLURM_STEP_NUM_TASKS=2").prints("[1] node1").prints("[2] node2");
}

#[test]
fn one_step_has_every_agent_and_all_of_its_hosts_processors() {
    // A batch script's own host has a name from Slurm.
    let script = r#"
        export SRUN_CPUS_PER_TASK=1 SLURM_EXACT=1 SLURM_LABELIO=1 SRUN_OUTPUT=/dev/null
        show='echo step $SLURM_STEP_ID of $SLURM_STEP_NUM_NODES has $SLURM_CPUS_ON_NODE on $SLURMD_NODENAME'
        salloc -N2 -n4 $0 -N 1 sh -c "$show"
        echo input | SLURMD_NODENAME=node1 salloc -N2 -n4 $0 -H localhost,node2 -l sh -c "cat; $show"
        salloc -N2 -n4 $0 $1
        salloc -N1 -n1 $0 -H node1,node2 true"#;
    let programs = [Installation::shared().program("launch/ring")];
    let Some(outcome) = on_cluster(&["with-slurm"], "slurmctld", script, &programs) else { return };
    for (rank, node) in ["node1", "node2"].into_iter().enumerate() {
        let line = format!("step 0 of 2 has 2 on {node}\n");
        assert_eq!(outcome.stdout.matches(&line).count(), 2, "{outcome}");
        outcome.prints(&format!("[{rank}] {line}"));
    }
    outcome.prints("[0] input").prints("rank 3 of 4");
    outcome.reports("srun has ended without starting its agent").reports("\n  srun: error");
}

#[test]
fn mpichs_launcher_runs_the_demo_across_hosts() {
    let Some(mpich) = peer("mpich") else { return };
    let script = "$1/bin/mpiexec -hosts node1:2,node2:2 -n 4 $2";
    let Some(outcome) = on_hosts(2, script, &[mpich, demo()]) else { return };
    outcome.succeeds().prints("on 4 ranks").prints(": correct");
}

#[test]
fn open_mpis_launcher_runs_the_demo_across_hosts() {
    let Some(open_mpi) = peer("openmpi") else { return };
    let script = r#"
        $1/bin/mpirun --allow-run-as-root -H node1:2,node2:2 -n 4 --bind-to none \
            -x TESSERA_MCA_pmix_library=$1/lib/libpmix.so.2 $2"#;
    let Some(outcome) = on_hosts(2, script, &[open_mpi, demo()]) else { return };
    outcome.succeeds().prints("on 4 ranks").prints(": correct");
}

#[test]
fn a_rank_may_skip_exit_handlers_under_slurm() {
    let script =
        r#"for mpi in pmi2 pmix; do srun --mpi=$mpi -N2 -n4 $1 session | sed "s/^/$mpi: /"; done"#;
    let programs = [Installation::shared().program("exits/no_exit_handler")];
    let Some(outcome) = on_cluster(&["with-slurm"], "slurmctld", script, &programs) else { return };
    outcome.prints("pmi2: rank 0 wrote").prints("pmix: rank 0 wrote");
}
