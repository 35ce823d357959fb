//! What hardware providers do differently, each tried with a libfabric that changes that one thing
//! in a software provider.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tessera_tests::{Carrier, Installation, Job, Run, optional, repository};

use super::COLL;

const UNASKED: Carrier = Carrier::new(&[("btl", "^sm")]).needing("btl_ofi");

fn with_quirks(job: Job<'static>, quirks: &str) -> Job<'static> {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = |name: &str| {
            let variable = format!("--variable={name}");
            Command::new("pkg-config")
                .args([&variable, "libfabric"])
                .run()
                .succeeds()
                .stdout
                .clone()
        };
        let headers = format!("-I{}", folder("includedir").trim());
        let real = format!("-DREAL=\"{}/libfabric.so.1\"", folder("libdir").trim());
        let source = repository().join("tests/programs/fabric/quirks.c");
        let options = ["-shared", "-fPIC", "-Wl,-Bsymbolic", &headers, &real];
        Installation::shared().compile(&source, "fabric/libquirks.so", &options)
    });
    let load = |job: Job<'static>, name| job.mca(&format!("{name}_library"), LIBRARY.display());
    ["btl_ofi", "pml_cm", "coll_ofi"].into_iter().fold(job, load).env("QUIRKS", quirks)
}

/// A job on two pretended hosts, which names no component and is offered one provider.
fn unasked(provider: &str, quirks: &str) -> Option<Job<'static>> {
    let job = with_quirks(UNASKED.job("launch/ring")?, quirks).env("PROVIDER", provider);
    let job = job.ranks(4).options(["--launcher", "fork", "--host", "one:2,two:2"]);
    Some(job.mca("btl_tcp_if_include", "lo").mca("pml_base_verbose", 1))
}

#[test]
fn memory_that_cannot_be_registered_is_copied() {
    for quirks in ["pins_for_writing", "pins_little", "pins_for_writing needs_local"] {
        for carrier in [Carrier::OFI, Carrier::CM] {
            let Some(job) = carrier.job("fabric/read_only_buffers") else { return };
            with_quirks(job, quirks).mca("osc", "^sm").run().succeeds().reports("some refusals");
        }
    }
}

#[test]
fn a_get_goes_in_copies_to_memory_that_cannot_be_registered() {
    let Some(job) = Carrier::OFI.job("fabric/registration") else { return };
    let limits_rank_1 = r#"[ $PMI_RANK = 0 ] || export QUIRKS=pins_little; exec "$@""#;
    let mut mpirun = with_quirks(job, "").mca("osc", "^sm").command();
    let mut words: Vec<_> = mpirun.get_args().map(ToOwned::to_owned).collect();
    let program = words.pop().unwrap();
    mpirun = Installation::shared().command("mpirun");
    mpirun.args(words).args(["sh", "-c", limits_rank_1, "sh"]).arg(program);
    mpirun.run().succeeds().reports("some refusals");
}

#[test]
fn efa_keeps_its_cache_and_its_rdma() {
    for carrier in [Carrier::OFI, Carrier::CM] {
        let Some(job) = carrier.job("fabric/registration") else { return };
        let job = with_quirks(job, "pins keeps_local").env("PROVIDER", "efa").mca("osc", "^sm");
        let outcome = job.run();
        let reports = outcome.succeeds().stderr.matches("interface 1.18, 0 local registrations");
        assert_eq!(reports.count(), 2, "{outcome}");
    }
}

#[test]
fn cxi_chooses_its_queue_and_has_short_tags() {
    for carrier in [Carrier::OFI, Carrier::CM] {
        let Some(job) = carrier.job("transport/order") else { return };
        with_quirks(job, "own_queue_size short_tags").run().succeeds();
    }
}

#[test]
fn cxi_joins_late_or_not_at_all_and_broadcasts_little() {
    // Two ranks make 18 calls that libfabric offers, of which two are bcasts of over 32 bytes.
    for (quirks, calls) in [("joins_late", 18), ("short_broadcasts", 16), ("join_fails", 0)] {
        let Some(job) = COLL.job("coll/offloaded") else { return };
        let job = with_quirks(job, quirks).mca("coll_base_verbose", 1).arg("coll_ofi_calls");
        let outcome = job.run();
        assert_eq!(outcome.succeeds().stdout, format!("{calls} calls\n"), "{quirks}");
        if calls == 0 {
            outcome.reports("fi_join_collective failed: Connection refused");
        }
    }
}

#[test]
fn nobody_sleeps_on_the_descriptor_of_psm3() {
    for (provider, report) in [("psm3", ", 0 descriptors"), ("cxi", ", 1 descriptors")] {
        let Some(job) = Carrier::CM.job("transport/order") else { return };
        with_quirks(job, "").env("PROVIDER", provider).run().succeeds().reports(report);
    }
}

#[test]
fn only_the_btl_starts_unasked_and_only_on_trusted_providers() {
    let trusted = ["efa", "cxi", "verbs;ofi_rxm"].map(|provider| (provider, "ofi"));
    for (provider, btl) in trusted.into_iter().chain([("psm3", "tcp"), ("verbs;ofi_rxd", "tcp")]) {
        let Some(job) = unasked(provider, "") else { return };
        let outcome = job.mca("coll_base_verbose", 1).run();
        outcome.succeeds().reports(&format!("btl {btl} reaches rank 2")).reports("chose ob1");
        outcome.never_says("chose cm").never_says("chose ofi");
    }
}

#[test]
fn a_network_that_does_not_work_is_left_for_tcp_with_one_warning() {
    for (quirks, cause) in [
        ("cannot_open", "fi_endpoint failed: Cannot allocate memory"),
        ("opens_nothing", "fi_domain has succeeded, but opened nothing"),
        ("cannot_send", "a message to itself has failed: No route to host"),
    ] {
        let Some(job) = unasked("cxi", quirks) else { return };
        let outcome = job.run();
        outcome.succeeds().reports("btl tcp reaches rank 2").reports_once("tessera: warning");
        outcome.reports(&format!("go over TCP: cxi on lo: {cause}"));
    }
    let Some(job) = unasked("cxi", "") else { return };
    let outcome = job.mca("btl_ofi_domain", "absent").run();
    outcome.succeeds().reports_once("the network that was asked for is not used");
}

#[test]
fn a_network_that_does_not_join_the_hosts_is_left_for_tcp_with_one_warning() {
    for quirks in ["never_connects", "has_no_route"] {
        let Some(job) = unasked("cxi", quirks) else { return };
        let outcome = job.mca("btl_ofi_trial_seconds", 2).run();
        outcome.succeeds().reports("btl tcp reaches rank 2").never_says("btl ofi reaches");
        outcome.reports_once("tessera: warning").reports("go over TCP: cxi on lo: rank ");
    }
}

#[test]
fn a_limit_on_locked_memory_ends_no_job() {
    let Some(job) = unasked("cxi", "needs_local") else { return };
    let outcome = job.env("LOCKABLE_KIB", "1000").run();
    outcome.succeeds().reports("btl tcp reaches rank 2").reports_once("tessera: warning");
    outcome.reports("go over TCP: cxi on lo: cannot register 16384 bytes (see `ulimit -l`)");
    // This covers the buffers of start-up, and hardly any more.
    for (program, arguments) in [("transport/order", &[][..]), ("transport/stress", &["1", "10"])] {
        let Some(job) = Carrier::OFI.job(program) else { return };
        let job = with_quirks(job, "needs_local").env("LOCKABLE_KIB", "2200");
        arguments.iter().fold(job, Job::arg).run().succeeds().reports("some refusals");
    }
}

#[test]
fn each_rank_takes_a_near_card_of_the_fastest_kind() {
    let is_root = optional("root", rustix::process::geteuid().is_root().then_some(()));
    let (Some(job), Some(())) = (Carrier::OFI.job("launch/ring"), is_root) else { return };
    // Card 0 is on a node that no core is on, and card 3 is slow.
    let script = r#"
        mount -t tmpfs tmpfs /sys/bus/pci/devices
        mount -t tmpfs tmpfs /sys/devices/system/node
        for node in $(seq 0 63); do
            mkdir /sys/devices/system/node/node$node
            echo $(yes 10 | head -64) 30 >/sys/devices/system/node/node$node/distance
        done
        for card in 0:64 1:63 2:63 3:63; do
            mkdir /sys/bus/pci/devices/0000:0${card%:*}:00.0
            echo ${card#*:} >/sys/bus/pci/devices/0000:0${card%:*}:00.0/numa_node
        done
        exec "$@""#;
    let mpirun = with_quirks(job, "").ranks(4).mca("btl_base_verbose", 1).command();
    let mut unshare = Command::new("unshare");
    unshare.args(["--mount", "sh", "-ec", script, "sh"]).arg(mpirun.get_program());
    let outcome = unshare.args(mpirun.get_args()).env("QUIRKS", "cards").run();
    let users = |card| outcome.succeeds().stderr.matches(&format!("on card{card}")).count();
    assert_eq!([0, 1, 2, 3].map(users), [0, 2, 2, 0], "{outcome}");
}
