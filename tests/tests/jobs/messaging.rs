//! Point-to-point procedures and requests, over each way of carrying a message.

use tessera_tests::{Carrier, Job};

macro_rules! messaging_tests {
    ($module:ident, $carrier:expr) => {
        mod $module {
            use super::*;

            #[test]
            fn every_kind_of_request_completes_as_the_standard_says() {
                let Some(job) = $carrier.job("messaging/requests") else { return };
                job.run().succeeds().is_quiet();
            }

            #[test]
            fn buffered_sends_use_the_nearest_buffer() {
                let Some(job) = $carrier.job("messaging/buffered") else { return };
                job.run().succeeds();
            }

            #[test]
            fn persistent_requests_keep_their_tags_while_others_go_round() {
                let Some(job) = $carrier.job("messaging/reserved_tags") else { return };
                job.ranks(4).mca("mpi_reserved_tags", 16).run().succeeds();
            }

            #[test]
            fn partitions_arrive_as_they_become_ready() {
                let Some(job) = $carrier.job("messaging/partitioned") else { return };
                job.run().succeeds();
            }

            #[test]
            fn partitions_of_any_size_arrive_in_any_order() {
                let Some(job) = $carrier.job("messaging/partition_sizes") else { return };
                job.run().succeeds();
            }

            #[test]
            fn blocked_threads_hold_up_no_other() {
                let Some(job) = $carrier.job("messaging/threads") else { return };
                job.run().succeeds().is_quiet();
            }

            #[test]
            fn threads_that_sleep_at_once_are_all_woken() {
                let Some(job) = $carrier.job("messaging/threads") else { return };
                let job = job.mca("mpi_wait_sleep_us", "0").mca("mpi_wait_sleep_crowded_us", "0");
                job.run().succeeds();
            }
        }
    };
}

messaging_tests!(sm, Carrier::SM);
messaging_tests!(tcp, Carrier::TCP);
messaging_tests!(ofi, Carrier::OFI);
messaging_tests!(cm, Carrier::CM);

#[test]
fn bad_arguments_reach_the_right_handler() {
    Job::new("messaging/bad_arguments").without_launcher().run().succeeds();
}
