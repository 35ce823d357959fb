//! One-sided calls. Most programs run on every kind of window, under each osc component.

use tessera_tests::Job;

fn job(program: &str, ranks: usize) -> Job<'static> {
    Job::new(&format!("rma/{program}")).ranks(ranks)
}

fn on_each_component(program: &str, ranks: usize) {
    for component in ["sm", "pt2pt"] {
        job(program, ranks).mca("osc", component).run().succeeds().is_quiet();
    }
}

#[test]
fn transfers_move_exactly_their_data() {
    on_each_component("transfers", 1);
    on_each_component("transfers", 3);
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
fn accumulates_are_atomic_and_ordered() {
    on_each_component("atomics", 2);
    on_each_component("atomics", 4);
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
