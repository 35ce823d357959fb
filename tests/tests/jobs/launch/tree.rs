//! The tree of agents, on hosts that are all this one.

use super::scripts::script_with;

/// With `$deep`, a job of 20 hosts has four levels: h1 and h2, h3 to h6, h7 to h14, and h15 to h20.
const START: &str = r#"
    export TESSERA_MCA_btl=self,tcp TESSERA_MCA_btl_tcp_if_include=lo
    seq -f h%g:1 20 >hosts
    deep='mpirun --fan-out 2 -f hosts --bind-to none'
"#;

#[test]
fn a_thousand_hosts_run_a_ring_and_get_a_deadlock_report() {
    // Each rank counts the agents that its own agent has started.
    let text = r#"
        export TESSERA_MCA_btl=self,tcp TESSERA_MCA_btl_tcp_if_include=lo
        seq -f h%g:1 1024 >hosts
        mpirun -f hosts --host-timeout 200 --bind-to none sh -c '
            set -- $(cat /proc/$PPID/task/*/children) "$0"; echo $(($# - 2)) children; shift $(($# - 1)); exec "$1"' $2 >out
        echo $(grep -c '^rank .* of 1024' out) in the ring, at most $(grep children out | sort -n | tail -1)
        mpirun -f hosts --host-timeout 200 --bind-to none $3 ring"#;
    let outcome = script_with(text, &["launch/ring", "hang/stall"]);
    outcome.exits_with(1).prints("1024 in the ring, at most 32 children");
    outcome.reports("deadlock: every rank waits").reports("cycle: rank 0 -> ");
}

#[test]
fn streams_cards_and_spawns_pass_through_every_level() {
    let text = r#"
        seq 300000 | $deep --stdin 19 -l wc -l | grep -v ' 0$'
        $deep seq 50000 | (sleep 1; wc -l)
        $deep sh -c "$2; $2" | grep -c 'of 20'
        $deep $3 && echo sessions ended
        $deep -n 6 $4 hello | grep -c 'got <hello>'"#;
    let programs = ["launch/ring", "environment/sessions", "dynamic/spawn"];
    let outcome = script_with(&format!("{START}{text}"), &programs);
    assert_eq!(outcome.succeeds().stdout, "[19] 300000\n1000000\n40\nsessions ended\n3\n");
}

#[test]
fn a_rank_gets_the_addresses_of_further_workers_as_it_needs_them() {
    let text = "$deep --mca mpi_workers 2 $2 >out; grep -c 'knows [23]$' out";
    let outcome = script_with(&format!("{START}{text}"), &["threads/neighbours"]);
    assert_eq!(outcome.succeeds().stdout, "20\n");
}

#[test]
fn a_failure_at_any_depth_ends_the_job_and_is_named() {
    let text = r#"
        on() { host=$1; shift; $deep --host-timeout 10 sh -c "[ \$HOST != $host ] || $*; exec tail -f $PWD/hosts" >/dev/null || :; }
        for host in h2 h3 h7 h20; do on $host 'kill -9 $PPID'; done
        on h16 exit 7
        on h8 'kill -STOP $PPID'
        printf '#!/bin/sh\n[ $1 != h9 ] || { echo no such host >&2; exit 255; }\nexec ssh "$@"\n' >picky
        chmod +x picky
        $deep --mca plm_rsh_agent ./picky tail -f hosts >/dev/null || :
        while grep -qs "$PWD/host[s]" /proc/[0-9]*/cmdline; do sleep 0.1; done"#;
    let outcome = script_with(&format!("{START}{text}"), &[]);
    for host in ["h2", "h3", "h7", "h20"] {
        outcome.succeeds().reports(&format!("cannot reach {host}: the connection was closed"));
    }
    outcome.reports("rank 15 on h16 exited with status 7");
    outcome.reports("cannot reach h8: no word from it for 10 s");
    outcome.reports("cannot reach h9: the connection was closed\n  no such host\n");
    outcome.never_says("connects to such hosts");
}

#[test]
fn mpirun_starts_the_agents_that_other_agents_cannot() {
    // The stand-in for ssh sets HOST, so only mpirun's own call has none.
    let text = r#"
        printf '#!/bin/sh\ncase $HOST in $REFUSED) echo denied >&2; exit 255;; $SILENT) exec sleep 300;; esac\nexec ssh "$@"\n' >picky
        chmod +x picky
        deep="$deep --mca plm_rsh_agent ./picky" REFUSED=none SILENT=none
        export REFUSED SILENT
        REFUSED='h*' $deep $2 | grep -c 'of 20'
        REFUSED=h3 $deep $2 | grep -c 'of 20'
        SILENT=h4 $deep --host-timeout 10 $2 | grep -c 'of 20'
        REFUSED='h*' $deep -n 6 $3 hello | grep -c 'got <hello>'"#;
    let outcome = script_with(&format!("{START}{text}"), &["launch/ring", "dynamic/spawn"]);
    assert_eq!(outcome.succeeds().stdout, "20\n20\n20\n3\n");
    assert_eq!(outcome.stderr.matches("connects to such hosts").count(), 4, "{outcome}");
    outcome.reports("h3 cannot reach h").reports("\n  denied").reports("h4 cannot reach h");
}
