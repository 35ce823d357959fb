//! The tool interface, `MPI_T`.

use tessera_tests::Job;

use crate::selection::samples;

#[test]
fn a_tool_sets_parameters_and_reads_a_plugins_variables() {
    let plugins = samples(&["mca_coll_loud"]);
    let job = Job::new("tool/variables").mca("mca_base_component_path", plugins.path().display());
    job.mca("coll", "basic").run().succeeds().prints("loud barrier: from a tool at 77").is_quiet();
}

#[test]
fn events_reach_callbacks_when_it_is_safe_or_are_counted_as_dropped() {
    let plugins = samples(&["mca_coll_loud"]);
    let job =
        Job::new("tool/events").ranks(1).mca("mca_base_component_path", plugins.path().display());
    job.mca("coll_loud_priority", 99).mca("coll_loud_greeting", "").run().succeeds().is_quiet();
}
