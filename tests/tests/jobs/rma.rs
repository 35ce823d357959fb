//! One-sided calls. Most programs run on every kind of window, under each osc component.

use tessera_tests::{Carrier, Job};

fn job(program: &str, ranks: usize) -> Job<'static> {
    Job::new(&format!("rma/{program}")).ranks(ranks)
}

/// The job under each component that this build can run.
fn under_each(program: &str, ranks: usize) -> impl Iterator<Item = Job<'static>> {
    on_one_host(program, ranks).into_iter().chain(on_rdma(program, ranks))
}

fn on_one_host(program: &str, ranks: usize) -> [Job<'static>; 2] {
    ["sm", "pt2pt"].map(|component| job(program, ranks).mca("osc", component))
}

fn on_rdma(program: &str, ranks: usize) -> Option<Job<'static>> {
    Some(Carrier::OFI.job(&format!("rma/{program}"))?.ranks(ranks).mca("osc", "rdma"))
}

fn all_pass(jobs: impl IntoIterator<Item = Job<'static>>) {
    jobs.into_iter().for_each(|job| _ = job.run().succeeds().is_quiet());
}

fn on_each_component(program: &str, ranks: usize) {
    all_pass(under_each(program, ranks));
}

#[test]
fn transfers_move_exactly_their_data() {
    for ranks in [1, 3] {
        all_pass(on_one_host("transfers", ranks));
        all_pass(on_rdma("transfers", ranks).map(|job| job.arg("few-runs")));
    }
}

#[test]
fn transfers_survive_a_network_with_few_atomics_and_little_room() {
    for (atomics, room) in [("swap", 256), ("none", 1)] {
        let job = on_rdma("transfers", 2).map(|job| job.mca("osc_rdma_atomics", atomics));
        all_pass(job.map(|job| job.mca("osc_rdma_operations_in_flight", room).arg("few-runs")));
    }
}

#[test]
fn a_window_that_lists_no_ranks_does_the_same() {
    let Some(_) = on_rdma("errors", 2) else { return };
    let script = r#"
        for way in 'rdma --mca btl self,ofi' pt2pt; do
            for program in "$1 few-runs" "$2 20" $3 $4 $5; do
                $0 -H node1,node2 --mca osc_base_listed_ranks 0 --mca osc sm,$way $program || exit
            done
        done"#;
    let programs = ["rma/transfers", "rma/atomics", "rma/epochs", "rma/errors", "rma/regions"];
    let Some(outcome) = crate::cluster::with_hosts(script, &programs) else { return };
    outcome.succeeds().is_quiet();
}

#[test]
fn origins_follow_what_is_attached() {
    on_each_component("regions", 2);
}

#[test]
fn busy_memory_moves_to_huge_pages_unchanged() {
    all_pass([job("busy", 2).mca("osc", "sm").mca("osc_sm_huge_page_after", "100k")]);
}

#[test]
fn crossed_locks_are_reported_as_a_deadlock() {
    for job in under_each("crossed", 2) {
        job.run().fails().reports("deadlock").reports("MPI_Win_lock");
    }
}

#[test]
fn transfers_survive_the_smallest_frames() {
    job("transfers", 2)
        .mca("osc", "pt2pt")
        .mca("osc_pt2pt_frame_size", "256")
        .mca("osc_pt2pt_frames_in_flight", "1")
        .run()
        .succeeds();
}

#[test]
fn scattered_copies_are_right_with_or_without_the_targets_help() {
    for patience in [0, 1_000_000] {
        let job = job("transfers", 2).mca("osc", "sm").mca("osc_sm_help_patience_ns", patience);
        job.run().succeeds();
    }
}

#[test]
fn an_owner_applies_an_accumulate_in_one_step() {
    for patience in [0, 1_000_000] {
        let job = job("served", 2).mca("osc", "sm").mca("osc_sm_help_patience_ns", patience);
        job.run().succeeds().is_quiet();
    }
}

#[test]
fn scattered_accesses_are_right_with_and_without_their_owner() {
    for patience in [0, 1_000_000] {
        let job = job("scattered", 2).mca("osc", "sm").mca("osc_sm_help_patience_ns", patience);
        job.run().succeeds().is_quiet();
    }
}

#[test]
fn small_accumulates_share_their_system_calls() {
    for patience in [0, 1_000_000] {
        let job = job("batched", 3).mca("osc", "sm").mca("osc_sm_help_patience_ns", patience);
        job.run().succeeds().is_quiet();
    }
}

#[test]
fn accumulates_are_atomic_and_ordered() {
    all_pass(on_one_host("atomics", 2));
    all_pass(on_one_host("atomics", 4));
}

#[test]
fn accumulates_are_atomic_and_ordered_with_any_of_the_networks_atomics() {
    for atomics in ["all", "swap", "none"] {
        all_pass(on_rdma("atomics", 3).map(|job| job.mca("osc_rdma_atomics", atomics).arg("20")));
    }
}

#[test]
fn allocated_memory_is_private_to_a_fork_and_a_core_file() {
    job("private", 2).run().succeeds();
}

#[test]
fn rdma_takes_a_window_only_where_a_btl_has_atomics() {
    let chosen = |job: Job<'_>| job.mca("osc", "^sm").mca("osc_base_verbose", "1").run();
    chosen(job("memory", 2).mca("btl", "self,tcp")).succeeds().reports("chose pt2pt");
    let Some(job) = Carrier::OFI.job("rma/memory") else { return };
    chosen(job).succeeds().reports("chose rdma").never_says("chose pt2pt");
}

#[test]
fn a_bad_setting_stops_a_job_before_it_needs_the_component() {
    for name in ["osc_pt2pt_frame_size", "osc_rdma_atomics", "io_posix_priority"] {
        let outcome = Job::new("launch/ring").mca(name, "plenty").run();
        outcome.fails().reports(name).reports("plenty").never_says("runs program");
    }
}

#[test]
fn epochs_keep_accesses_apart() {
    on_each_component("epochs", 4);
}

#[test]
fn misuse_is_an_error() {
    on_each_component("errors", 1);
    on_each_component("errors", 2);
}

#[test]
fn windows_describe_their_memory() {
    on_each_component("memory", 3);
}

#[test]
fn threads_use_windows_at_once() {
    on_each_component("threads", 2);
}

#[test]
fn memory_and_descriptors_stay_bounded() {
    on_each_component("limits", 2);
}

#[test]
fn shared_memory_needs_no_help_from_the_target() {
    job("unaided", 3).mca("osc", "sm").run().succeeds();
}

#[test]
fn all_ranks_fall_back_if_one_may_not_attach() {
    let refused = |kind| job("refused", 3).arg("attach").arg(kind).mca("osc_base_verbose", "1");
    refused("user").run().succeeds().reports("chose pt2pt").never_says("chose sm");
    refused("allocated").run().succeeds().reports("chose sm").never_says("chose pt2pt");
    refused("user").mca("osc", "sm").run().fails().reports("no osc component that all ranks have");
}

#[test]
fn all_ranks_lock_if_one_has_no_membarrier() {
    job("refused", 3).arg("membarrier").arg("allocated").mca("osc", "sm").run().succeeds();
}

#[test]
fn checksums_make_shared_memory_decline() {
    let checked = job("transfers", 2).mca("datatype", "checksum").mca("osc_base_verbose", "1");
    checked.run().succeeds().reports("chose pt2pt").never_says("chose sm");
}
