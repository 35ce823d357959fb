//! Messages between hosts made of namespaces, and faults of the network between them.

use tessera_tests::Installation;

use crate::cluster::{demo, on_hosts, with_hosts};

/// A shell function that waits until a job has printed to `/run/log` that it is under way.
const UNDER_WAY: &str = "under_way() { until grep -qs way /run/log; do sleep 0.1; done; }";

#[test]
fn the_demo_uses_shared_memory_within_four_hosts_and_tcp_between_them() {
    let script = "$0 -H node1:2,node2:2,node3:2,node4:2 -l --mca pml_base_verbose 1 $1";
    let Some(outcome) = on_hosts(4, script, &[demo()]) else { return };
    outcome.succeeds().prints("on 8 ranks").prints(": correct");
    for rank in 0..7 {
        let (btl, next) = (if rank % 2 == 0 { "sm" } else { "tcp" }, rank + 1);
        let choice = format!("btl {btl} reaches rank {next} on node{}", next / 2 + 1);
        let mut lines = outcome.stderr.lines().filter(|it| it.starts_with(&format!("[{rank}]")));
        assert!(lines.any(|line| line.ends_with(&choice)), "rank {rank}: no {choice:?}\n{outcome}");
    }
}

#[test]
fn mixed_transports_keep_order_and_reach_spawned_jobs() {
    let script = r#"
        $0 -H node1:2,node2 $1 1 10 && echo intact
        printf 'node1\nnode2:3\n' >/run/hostfile
        $0 -f /run/hostfile -n 1 $2 hello"#;
    let Some(outcome) = with_hosts(script, &["transport/stress", "dynamic/spawn"]) else { return };
    outcome.succeeds().prints("intact").prints("got <hello>");
}

#[test]
fn collectives_match_the_reference_across_hosts() {
    let script = r#"set -e
        $0 -H node1:3,node2:8,front:5 $1 intra
        $0 -H node1:8,node2:8 --map-by node $1 inter
        $0 -H node1:3,node2:3 $2
        $0 -H node1:3,node2:2 $3
        $0 -H node1:3,node2:2 --mca coll basic,tuned $4"#;
    let programs = ["coll/reference", "coll/neighbours", "coll/overlap", "coll/errors"];
    let Some(outcome) = with_hosts(script, &programs) else { return };
    outcome.succeeds().is_quiet();
}

#[test]
fn one_sided_calls_work_across_hosts() {
    let script = r#"set -e
        $0 -H node1:2,node2 $1
        $0 -H node1:2,node2:2 $2
        $0 -H node1:2,node2:2 $3
        $0 -H node1:2,node2 $4
        for program in $5 $6 $7; do $0 -H node1,node2 $program; done"#;
    let programs = ["transfers", "atomics", "epochs", "memory", "errors", "threads", "limits"];
    let programs = programs.map(|name| Installation::shared().program(&format!("rma/{name}")));
    let Some(outcome) = on_hosts(2, script, &programs) else { return };
    outcome.succeeds().is_quiet();
}

#[test]
fn long_messages_are_striped_over_equal_networks_that_work() {
    let script = r#"set -e
        ip link add eth1 netns node1 type veth peer eth1 netns node2
        for n in 1 2; do ip netns exec node$n sh -ec "
            ip link set eth1 up; ip address add 10.78.0.$n/24 dev eth1
            ip link add eth2 type veth peer stub; ip link set stub up; ip link set eth2 up
            ip address add 10.79.0.$n/24 dev eth2"
        done
        $0 -H node1,node2 $1
        for link in eth0 eth1; do
            bytes=$(ip netns exec node1 cat /sys/class/net/$link/statistics/tx_bytes)
            [ $bytes -lt 7000000 ] || echo $link has its share
        done"#;
    let Some(outcome) = with_hosts(script, &["transport/counted"]) else { return };
    outcome.succeeds().prints("eth0 has its share").prints("eth1 has its share");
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

/// Every port that the job's own processes listen on gets a caller that says nothing, one that says
/// too little, and one that talks nonsense.
#[test]
fn stray_connections_to_any_port_of_a_job_are_dropped() {
    let script = r#"
        ports() { ip netns exec $1 ss -Hltnp | grep -v '"sshd"' | awk '{ sub(/.*:/, "", $4); print $4 }'; }
        $0 -H node1,node2 --mca btl_tcp_port_min_v4 7000 --mca btl_tcp_port_range_v4 1 $1 /run/go >/run/log &
        job=$!
        under_way
        for host in node1 node2; do
            echo $host listens on $(ports $host | wc -l) with $(ports $host | grep -x 7000)
            for port in $(ports $host); do
                bash -c 'exec 3<>$0 4<>$0; printf x >&4; seq 100 >$0; sleep 60 &' /dev/tcp/$host/$port
            done
        done
        echo front listens on $(ss -Hltn | wc -l)
        touch /run/go
        wait $job"#;
    let script = format!("{UNDER_WAY}{script}");
    let Some(outcome) = with_hosts(&script, &["transport/listening"]) else { return };
    outcome
        .succeeds()
        .prints("node1 listens on 2 with 7000")
        .prints("node2 listens on 1 with 7000");
    outcome.prints("front listens on 0");
}

#[test]
fn a_cut_link_ends_the_job_whether_idle_or_busy() {
    let script = r#"
        run="$0 -H node1,node2 --no-deadlock-check --mca btl_tcp_link_timeout 4"
        $run $1 connected >/run/log &
        under_way
        ip netns exec node1 ip route add blackhole 10.77.0.2
        wait $!
        ip netns exec node1 ip route delete blackhole 10.77.0.2
        rm /run/log
        $run $2 >/run/log &
        under_way
        for n in 1 2; do bridge link set dev to-node$n isolated on; done
        wait $!"#;
    let script = format!("{UNDER_WAY}{script}");
    let Some(outcome) = with_hosts(&script, &["hang/stall", "transport/endless"]) else { return };
    let losses = outcome.stderr.matches("btl tcp lost its connection from node").count();
    assert_eq!(losses, 2, "{outcome}");
    outcome.fails().reports("that host has not answered for");
}

#[test]
fn a_killed_host_ends_the_job_and_is_named() {
    let script = r#"
        $0 -H node1,node2 --host-timeout 10 $1 >/run/log &
        under_way
        ip link set to-node2 down
        kill -9 $(ip netns pids node2)
        wait $!
        echo status $?
        while grep -qsx endless /proc/[0-9]*/comm; do sleep 0.1; done"#;
    let script = format!("{UNDER_WAY}{script}");
    let Some(outcome) = with_hosts(&script, &["transport/endless"]) else { return };
    outcome.never_says("status 0").reports("cannot reach node2: no word from it for 10 s");
}
