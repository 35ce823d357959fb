//! Point-to-point procedures and requests.

use tessera_tests::Job;

#[test]
fn every_kind_of_request_completes_as_the_standard_says() {
    Job::new("messaging/requests").run().succeeds().is_quiet();
}

#[test]
fn buffered_sends_use_the_nearest_buffer() {
    Job::new("messaging/buffered").run().succeeds();
}

#[test]
fn partitions_arrive_as_they_become_ready() {
    Job::new("messaging/partitioned").run().succeeds();
}

#[test]
fn blocked_threads_hold_up_no_other() {
    Job::new("messaging/threads").run().succeeds().is_quiet();
}

#[test]
fn threads_that_sleep_at_once_are_all_woken() {
    Job::new("messaging/threads")
        .mca("mpi_wait_sleep_us", "0")
        .mca("mpi_wait_sleep_crowded_us", "0")
        .run()
        .succeeds();
}

#[test]
fn bad_arguments_reach_the_right_handler() {
    Job::new("messaging/bad_arguments").without_launcher().run().succeeds();
}
