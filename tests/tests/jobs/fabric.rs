//! The components that use libfabric, on its software providers. `transport` and `messaging` run
//! their suites over them too.

mod hardware;
mod verbs;

use std::path::Path;

use tessera_tests::{Carrier, Installation, Job, Run};

use crate::cluster::{demo, on_hosts, with_hosts};

const COLL: Carrier = Carrier::new(&[("coll", "ofi,basic")]).needing("coll_ofi");

/// Each carrier, and the prefix of its parameters.
const CARRIERS: [(Carrier, &str); 2] = [(Carrier::OFI, "btl_ofi"), (Carrier::CM, "pml_cm")];

/// A program under each carrier, with one of its parameters set, and no shortcut for collectives.
fn under_each(program: &str, name: &str, value: &str) -> impl Iterator<Item = Job<'static>> {
    CARRIERS.into_iter().filter_map(move |(carrier, prefix)| {
        Some(carrier.job(program)?.mca(&format!("{prefix}_{name}"), value).mca("coll", "^sm"))
    })
}

macro_rules! provider_tests {
    ($module:ident, $provider:literal) => {
        mod $module {
            use super::*;

            fn jobs(program: &str) -> impl Iterator<Item = Job<'static>> {
                under_each(program, "provider_include", $provider)
            }

            #[test]
            fn messages_keep_their_bytes_and_their_order() {
                for job in jobs("transport/order").chain(jobs("transport/cancel")) {
                    job.run().succeeds().is_quiet();
                }
                for job in jobs("transport/stress") {
                    job.ranks(3).arg("1").arg("10").run().succeeds();
                }
            }

            #[test]
            fn sessions_start_again() {
                for job in jobs("environment/sessions") {
                    job.ranks(3).run().succeeds().is_quiet();
                }
            }

            #[test]
            fn a_silent_peer_is_reported_and_waited_for_asleep() {
                let warning = |job: Job<'static>| {
                    job.mca("btl_ofi_warning_seconds", 1).mca("pml_cm_warning_seconds", 1).start()
                };
                for job in jobs("transport/late").map(warning).collect::<Vec<_>>() {
                    job.wait().succeeds().reports_once("has had no answer from rank 1 on ");
                }
            }

            #[test]
            fn a_deadlock_is_explained() {
                let running: Vec<_> =
                    jobs("hang/stall").map(|job| job.arg("tag").start()).collect();
                for job in running {
                    job.wait().exits_with(1).reports("only its tag keeps it from matching");
                }
            }
        }
    };
}

provider_tests!(tcp, "tcp");
provider_tests!(shm, "shm");
provider_tests!(udp, "udp;ofi_rxd");

/// `rma` does the same on `tcp;ofi_rxm`.
#[test]
fn windows_work_on_the_atomics_of_shm() {
    for (program, extent) in [("rma/transfers", "few-runs"), ("rma/atomics", "20")] {
        let Some(job) = under_each(program, "provider_include", "shm").next() else { return };
        job.ranks(3).mca("osc", "rdma").arg(extent).run().succeeds().is_quiet();
    }
}

#[test]
fn a_provider_without_atomics_still_carries_messages() {
    let Some(job) = Carrier::OFI.job("transport/counted") else { return };
    let job = job.mca("btl_ofi_provider_include", "tcp").mca("btl_ofi_provider_exclude", "ofi_rxm");
    let outcome = job.mca("btl_base_verbose", 1).arg("btl_ofi_bytes_got").run();
    outcome.succeeds().reports("provider tcp on lo").prints("btl_ofi_bytes_got has its share");
}

#[test]
fn a_window_of_ranks_whose_providers_differ_uses_messages() {
    const PROVIDER: &str = "TESSERA_MCA_btl_ofi_provider_include";
    let carrier = Carrier::new(&[("btl", "self,ofi,tcp"), ("osc", "^sm")]).needing("btl_ofi");
    let Some(job) = carrier.job("rma/epochs") else { return };
    let mut mpirun =
        job.ranks(1).mca("osc_base_verbose", 1).options(["-env", PROVIDER, "tcp"]).command();
    mpirun.args([":", "-n", "1", "-env", PROVIDER, "shm"]);
    let outcome = mpirun.arg(Installation::shared().program("rma/epochs")).run();
    outcome.succeeds().reports("no one btl with atomics joins all").reports("chose pt2pt");
}

#[test]
fn local_buffers_can_be_registered_as_hardware_wants() {
    for job in under_each("transport/stress", "always_register", "1") {
        job.arg("3").arg("10").run().succeeds();
    }
}

#[test]
fn cm_counts_its_bytes() {
    let Some(job) = Carrier::CM.job("transport/counted") else { return };
    let outcome = job.arg("pml_cm_bytes_sent").arg("pml_cm_bytes_received").run();
    outcome.succeeds().prints("pml_cm_bytes_sent has").prints("pml_cm_bytes_received has");
}

#[test]
fn cm_works_with_checksums_and_without_credit() {
    for (name, value) in [("datatype", "checksum"), ("pml_cm_unexpected_limit", "0")] {
        for program in ["transport/sizes", "transport/cancel"] {
            let Some(job) = Carrier::CM.job(program) else { return };
            job.mca(name, value).run().succeeds().is_quiet();
        }
    }
}

#[test]
fn cm_refuses_more_ranks_than_its_tags_hold() {
    let Some(job) = Carrier::CM.job("transport/order") else { return };
    let outcome = job.ranks(3).mca("pml_cm_rank_bits", 1).run();
    outcome.fails().reports("addresses 2 ranks, not 3: raise pml_cm_rank_bits");
}

#[test]
fn spawned_jobs_are_reached() {
    for job in under_each("dynamic/spawn", "provider_include", "tcp") {
        let outcome = job.arg("hello").run();
        assert_eq!(outcome.succeeds().stdout.matches("got <hello>").count(), 3, "{outcome}");
    }
}

#[test]
fn libfabric_performs_the_collectives_that_it_offers() {
    let Some(job) = COLL.job("coll/offloaded") else { return };
    // On n ranks: n bcasts of four sizes, allreduces of four sizes and five more, and a barrier.
    let calls: usize = (2..=5).map(|ranks| 4 * ranks + 4 + 5 + 1).sum();
    job.ranks(5).arg("coll_ofi_calls").run().succeeds().prints(&format!("{calls} calls"));
}

#[test]
fn other_components_take_the_collectives_that_libfabric_cannot() {
    for (name, value, calls) in [("max_communicators", "1", 18), ("provider_include", "shm", 0)] {
        let Some(job) = COLL.job("coll/offloaded") else { return };
        let job = job.ranks(3).mca(&format!("coll_ofi_{name}"), value).arg("coll_ofi_calls");
        let outcome = job.run();
        assert_eq!(outcome.succeeds().stdout, format!("{calls} calls\n"));
    }
}

#[test]
fn persistent_collectives_leave_the_endpoints_of_other_communicators() {
    let Some(job) = COLL.job("coll/many_persistent") else { return };
    job.run().succeeds().prints("4 persistent, 1 other");
}

#[test]
fn a_component_that_was_named_says_why_it_cannot_run() {
    for job in under_each("transport/order", "library", "/nowhere/libfabric.so") {
        job.run().fails().reports("cannot load libfabric: /nowhere/libfabric.so");
    }
    for job in under_each("transport/order", "provider_include", "pigeon") {
        job.run().fails().reports("no suitable provider among 'pigeon'; it offers ");
    }
}

#[test]
fn a_job_on_one_host_never_loads_libfabric_unasked() {
    let Some(job) = Carrier::OFI.job("transport/order") else { return };
    job.env("LD_DEBUG", "files").run().succeeds().reports("libfabric.so.1");
    // Settings that mention the components make the library open them.
    let mentioned = Job::new("transport/order").mca("btl", "^tcp").mca("coll", "^han");
    for job in [Job::new("transport/order"), mentioned.mca("pml_cm_provider_include", "tcp")] {
        job.env("LD_DEBUG", "files").run().succeeds().never_says("libfabric");
    }
}

#[test]
fn the_shm_provider_leaves_no_files() {
    let program = Installation::shared().program("transport/cancel");
    let Some(_) = Carrier::CM.job("transport/cancel") else { return };
    let job = Job::executable(Installation::shared(), "sh").mca("pml", "cm");
    let job = job.mca("pml_cm_provider_include", "shm").arg("-c").arg("echo $$; exec $0");
    let outcome = job.arg(program).run();
    assert_eq!(outcome.succeeds().stdout.lines().count(), 2);
    for process in outcome.stdout.lines() {
        let file = format!("/dev/shm/{process}:{}:0", rustix::process::getuid().as_raw());
        assert!(!Path::new(&file).exists(), "{file} is left");
    }
}

#[test]
fn between_hosts_software_providers_win_over_tcp_only_when_asked_for() {
    let Some(_) = Carrier::OFI.job("transport/order") else { return };
    let script = r#"
        run() { way=$1; shift; $0 -H node1:2,node2:2 --mca pml_base_verbose 1 "$@" $DEMO 2>&1 | sed "s/^/$way: /"; }
        DEMO=$1
        run default
        run missing $(printf -- '--mca %s_library /nowhere ' btl_ofi pml_cm coll_ofi)
        run named --mca btl self,sm,tcp,ofi
        run listed --mca pml_cm_provider_include udp"#;
    let Some(outcome) = on_hosts(2, script, &[demo()]) else { return };
    let says = |way: &str, text: &str| {
        outcome.stdout.lines().any(|line| line.starts_with(way) && line.contains(text))
    };
    for (way, choice) in [
        ("default", "btl tcp reaches rank 2"),
        ("missing", "btl tcp reaches rank 2"),
        ("named", "btl ofi reaches rank 2"),
        ("named", "btl sm reaches rank 1"),
        ("listed", "provider udp;ofi_rxd on eth0"),
    ] {
        assert!(says(way, choice) && says(way, ": correct"), "{way}: no {choice:?}\n{outcome}");
    }
    outcome.never_says("warning");
}

#[test]
fn strangers_at_libfabrics_port_are_dropped() {
    let Some(_) = Carrier::OFI.job("transport/listening") else { return };
    let script = r#"
        ports() { ip netns exec $1 ss -Hltnp | grep '"listening"' | awk '{ sub(/.*:/, "", $4); print $4 }'; }
        for way in 'btl self,ofi' 'pml cm'; do
            rm -f /run/go /run/log
            $0 -H node1,node2 --mca $way $1 /run/go >/run/log &
            job=$!
            until grep -qs way /run/log; do sleep 0.1; done
            for port in $(ports node2); do
                bash -c 'exec 3<>$0 4<>$0; printf x >&4; seq 100 >$0; sleep 60 &' /dev/tcp/node2/$port
                echo called with $way
            done
            touch /run/go
            wait $job || exit
        done"#;
    let Some(outcome) = with_hosts(script, &["transport/listening"]) else { return };
    outcome.succeeds().prints("called with btl").prints("called with pml");
}

#[test]
fn a_cut_link_is_reported() {
    let Some(_) = Carrier::OFI.job("transport/endless") else { return };
    let script = r#"
        $0 -H node1,node2 --mca pml cm --mca pml_cm_provider_include udp \
            --mca pml_cm_warning_seconds 2 $1 >/run/log 2>&1 &
        until grep -qs way /run/log; do sleep 0.1; done
        for n in 1 2; do bridge link set dev to-node$n isolated on; done
        until grep 'no answer' /run/log; do sleep 0.1; done"#;
    let Some(outcome) = with_hosts(script, &["transport/endless"]) else { return };
    outcome.succeeds().prints("has had no answer from rank");
}
