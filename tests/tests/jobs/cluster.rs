//! Launching across hosts made of namespaces, by ssh and under a private Slurm.

use std::process::Command;

use tessera_tests::{Installation, Outcome, Run, optional, repository, tool};

/// Runs `script` on a cluster that one of the `with-` scripts makes. `$0` is `mpirun`, and `$1`
/// onwards are `programs`.
fn on_cluster(maker: &[&str], needs: &str, script: &str, programs: &[&str]) -> Option<Outcome> {
    optional("root", rustix::process::geteuid().is_root().then_some(()))?;
    tool(needs)?;
    let installation = Installation::shared();
    let mut command = Command::new(repository().join("tests/programs/launch").join(maker[0]));
    command.args(&maker[1..]).arg(script).arg(installation.prefix().join("bin/mpirun"));
    Some(command.args(programs.iter().map(|name| installation.program(name))).run_within(120))
}

fn with_hosts(script: &str, programs: &[&str]) -> Option<Outcome> {
    on_cluster(&["with-hosts", "2"], "sshd", script, programs)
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
        $0 --host-timeout 4 -H node1,node2 tail -f /dev/null &
        two_running; ip link set to-node2 down; all_gone"#;
    let Some(outcome) = with_hosts(script, &[]) else { return };
    outcome
        .prints("status 5")
        .reports("cannot reach node9: the connection was closed\n  ssh: ")
        .reports("rank 1 on node2 exited with status 5")
        .reports("cannot reach node2: no word from it for 4 s");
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
        srun --mpi=pmi2 -N2 -n4 $1 | sed 's/^/pmi2: /'
        srun --mpi=pmix -N2 -n4 $1 | sed 's/^/pmix: /'
        srun --mpi=none -N1 -n2 $1
        salloc -N2 -n3 $0 -l printenv SLURMD_NODENAME"#;
    let Some(outcome) = on_cluster(&["with-slurm"], "slurmctld", script, &["launch/ring"]) else {
        return;
    };
    outcome.prints("pmi2: rank 3 of 4").prints("pmix: rank 3 of 4").never_says("rank 0 of 1");
    outcome.reports("SLURM_STEP_NUM_TASKS=2").prints("[1] node1").prints("[2] node2");
}

#[test]
fn hosts_talk_over_tcp_and_neighbours_over_shared_memory() {
    let script = r#"
        $0 -H node1:2,node2:2 -l --mca pml_base_verbose 1 $1
        $0 -H node1:2,node2 $2 1 10 && echo intact
        printf 'node1\nnode2:3\n' >/run/hostfile
        $0 -f /run/hostfile -n 1 $3 hello"#;
    let Some(outcome) = with_hosts(script, &["launch/ring", "transport/stress", "dynamic/spawn"])
    else {
        return;
    };
    outcome.succeeds().prints("rank 3 of 4").prints("intact").prints("got <hello>");
    outcome.reports("btl sm reaches rank 1 on node1").reports("btl tcp reaches rank 2 on node2");
}

#[test]
fn addresses_that_lead_nowhere_are_passed_over_or_named() {
    let script = r#"
        for n in 1 2; do ip netns exec node$n sh -ec "
            ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0
            ip link add island up type bridge; ip address add 10.88.0.$n/24 dev island
            ip address add fd00::$n/64 dev eth0 nodad"
        done
        $0 -H node1,node2 --mca btl_tcp_if_exclude 10.77.0.0/24 $1
        $0 -H node1,node2 --mca btl_tcp_if_include island --mca btl_tcp_connect_timeout 1 $1
        $0 -H node1,node2 --mca btl_tcp_if_include eth7 $1"#;
    let Some(outcome) = with_hosts(script, &["launch/ring"]) else { return };
    outcome.prints("rank 1 of 2").reports("btl tcp cannot connect from node").reports(": 10.88.0.");
    outcome.reports("'eth7', which leaves none of");
}

#[test]
fn stray_connections_are_dropped_and_a_cut_link_ends_the_job() {
    let script = r#"
        ports="--mca btl_tcp_port_min_v4 7000 --mca btl_tcp_port_range_v4 1"
        $0 -H node1,node2 $ports $1 slow &
        bash -c 'until exec 3<>/dev/tcp/node1/7000; do sleep 0.1; done; seq 100 >/dev/tcp/node1/7000; sleep 1' 2>/dev/null
        wait $! && echo undisturbed
        $0 -H node1,node2 --no-deadlock-check --mca btl_tcp_link_timeout 4 $1 tag &
        until ip netns exec node1 ss -Ht state established | grep -q 10.77.0.2:; do sleep 0.1; done
        sleep 1
        ip netns exec node1 ip route add blackhole 10.77.0.2
        wait"#;
    let Some(outcome) = with_hosts(script, &["hang/stall"]) else { return };
    outcome.prints("undisturbed").reports_once("btl tcp lost its connection from node");
}
