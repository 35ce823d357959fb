//! The pml and its transports. One suite runs over each way of carrying a message.

use std::fs;
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};
use tessera_tests::{Carrier, Installation, Job, tool};

/// What holds even when a process sends to itself.
macro_rules! protocol_tests {
    ($carrier:expr, $ranks:expr) => {
        use super::*;

        fn job(program: &str) -> Option<Job<'static>> {
            Some($carrier.job(&format!("transport/{program}"))?.ranks($ranks))
        }

        #[test]
        fn every_size_arrives_whole_or_is_truncated_within_its_buffer() {
            let Some(job) = job("sizes") else { return };
            job.run().succeeds().is_quiet();
        }

        #[test]
        fn a_finished_receive_gets_no_later_message() {
            let Some(job) = job("finished") else { return };
            job.run().succeeds().is_quiet();
        }

        #[test]
        fn a_full_transport_keeps_order() {
            let Some(job) = job("order") else { return };
            job.run().succeeds().is_quiet();
        }

        #[test]
        fn a_synchronous_send_waits_for_its_match_at_every_size() {
            let Some(job) = job("synchronous") else { return };
            job.run().succeeds().is_quiet();
        }

        #[test]
        fn operations_are_cancelled_unless_they_have_matched() {
            let Some(job) = job("cancel") else { return };
            job.run().succeeds().is_quiet();
        }

        #[test]
        fn random_traffic_arrives_intact() {
            let Some(job) = job("stress") else { return };
            job.ranks(2 * $ranks - 1).arg("1").arg("40").run().succeeds();
        }
    };
}

/// The whole suite, for a transport between processes. `$limit` bounds its unexpected messages.
macro_rules! transport_tests {
    ($carrier:expr, $limit:literal, $sends:literal) => {
        protocol_tests!($carrier, 2);

        #[test]
        fn random_traffic_of_several_threads_arrives_intact() {
            let Some(job) = job("stress") else { return };
            job.ranks(3).arg("2").arg("10").arg("3").run().succeeds();
        }

        #[test]
        fn many_sends_are_received_in_reverse() {
            let Some(job) = job("reverse") else { return };
            job.arg($sends).run().succeeds();
        }

        #[test]
        fn a_flood_stays_within_the_limit() {
            let Some(job) = job("flood") else { return };
            job.mca($limit, "16m").run().succeeds();
        }

        #[test]
        fn a_message_may_exceed_4_gib() {
            let Some(job) = job("huge") else { return };
            job.run().succeeds();
        }

        #[test]
        fn idle_peers_are_still_heard() {
            let Some(job) = job("idle_peers") else { return };
            job.ranks(10).run().succeeds();
        }
    };
}

mod to_itself {
    protocol_tests!(Carrier::new(&[("btl", "self")]), 1);
}

mod sm {
    transport_tests!(Carrier::SM, "pml_ob1_unexpected_limit", "1000000");
}

mod tcp {
    transport_tests!(Carrier::TCP, "pml_ob1_unexpected_limit", "1000000");
}

// libfabric's software provider makes a packet of every message, so these two send fewer.
mod ofi {
    transport_tests!(Carrier::OFI, "pml_ob1_unexpected_limit", "100000");
}

mod cm {
    transport_tests!(Carrier::CM, "pml_cm_unexpected_limit", "100000");
}

mod sm_with_tiny_rings {
    const TINY: Carrier = Carrier::new(&[("btl_sm_ring_size", "4k"), ("btl_sm_min_piece", "100")]);
    protocol_tests!(TINY, 2);
}

mod sm_by_direct_copies {
    protocol_tests!(Carrier::new(&[("pml_ob1_long_copy", "direct")]), 2);
}

mod sm_without_cross_memory {
    protocol_tests!(
        Carrier::new(&[("btl_sm_cross_memory", "false"), ("pml_ob1_long_copy", "direct")]),
        2
    );
}

mod tcp_in_stripes {
    const STRIPED: Carrier =
        Carrier::new(&[("btl", "self,tcp"), ("btl_tcp_links", "3"), ("btl_tcp_eager_limit", "1k")]);
    protocol_tests!(STRIPED, 2);
}

mod without_credit {
    protocol_tests!(Carrier::new(&[("pml_ob1_unexpected_limit", "0")]), 2);
}

mod with_checksums {
    protocol_tests!(Carrier::new(&[("datatype", "checksum")]), 2);
}

#[test]
fn small_sends_arrive_while_their_sender_stays_outside_mpi() {
    for btl in ["self,sm", "self,tcp"] {
        Job::new("transport/unaided").mca("btl", btl).run().succeeds();
    }
}

#[test]
fn memory_from_alloc_mem_is_copied_through_a_mapping_that_ends_with_it() {
    for (maps, attaches) in [(true, true), (true, false), (false, true)] {
        let job = Job::new("transport/allocated").mca("pml_ob1_long_copy", "direct");
        let job = job.mca("btl_sm_map_allocations", maps).mca("btl_sm_cross_memory", attaches);
        job.arg(maps.to_string()).run().succeeds();
    }
}

#[test]
fn equal_transports_share_long_messages() {
    const BOTH: Carrier = Carrier::new(&[("btl", "self,tcp,ofi")]).needing("btl_ofi");
    let run = |exclusivity| {
        let job = BOTH.job("transport/counted")?.mca("btl_tcp_exclusivity", exclusivity);
        Some(job.arg("btl_tcp_bytes_sent").arg("btl_ofi_bytes_sent").run())
    };
    let (Some(equal), Some(unequal)) = (run(200), run(201)) else { return };
    equal.succeeds().prints("btl_tcp_bytes_sent has").prints("btl_ofi_bytes_sent has");
    unequal.succeeds().prints("btl_tcp_bytes_sent has").never_says("btl_ofi_bytes_sent has");
}

#[test]
fn a_missing_transport_is_named_at_start_up() {
    let run = |btl| Job::new("transport/order").mca("btl", btl).run();
    run("sm").fails().reports("no btl reaches this process itself");
    run("self").fails().reports("no btl reaches the other ranks");
}

#[test]
fn the_message_path_is_clean_under_valgrind() {
    let Some(valgrind) = tool("valgrind") else { return };
    let installation = Installation::shared();
    Job::executable(installation, valgrind)
        .arg("--quiet")
        .arg("--error-exitcode=9")
        .arg(installation.program("transport/stress"))
        .arg("2")
        .arg("4")
        .run()
        .succeeds()
        .is_quiet();
}

#[test]
fn a_small_send_and_its_receive_keep_to_their_budget_of_instructions() {
    if std::env::var_os("TESSERA_QUICK").is_some() {
        return eprintln!("skipped: the instruction budget is for a release build");
    }
    let Some(valgrind) = tool("valgrind") else { return };
    let budgets = [
        ("world", 350),
        ("duplicate", 350),
        ("tcp open", 350),
        ("one thread", 350),
        ("receive elsewhere", 350),
        ("wildcard", 480),
        ("second thread", 480),
    ];
    let is_over = |&(situation, budget): &(&str, u64)| {
        let [send, receive] = count_instructions(&valgrind, situation);
        println!("{situation}: {send} + {receive} = {} instructions", send + receive);
        send == 0 || receive == 0 || send + receive > budget
    };
    assert_eq!(Vec::from_iter(budgets.into_iter().filter(is_over)), []);
}

/// Those of one `MPI_Send`, and of its `MPI_Recv`.
fn count_instructions(valgrind: &Path, situation: &str) -> [u64; 2] {
    let (installation, folder) = (Installation::shared(), tempfile::tempdir().unwrap());
    for fifo in ["turn0", "turn1"] {
        mkfifoat(CWD, folder.path().join(fifo), Mode::RWXU).unwrap();
    }
    let outcome = Job::executable(installation, valgrind)
        .in_folder(folder.path())
        .mca("mpi_open_to_network", situation == "tcp open")
        .mca("btl_tcp_if_include", "lo")
        // It would take some messages in while the receiver waits for its turn, as timing has it.
        .mca("mpi_progress_thread", false)
        .arg("--tool=callgrind")
        .arg("--toggle-collect=*MPI_Send")
        .arg("--toggle-collect=*MPI_Recv")
        .arg("--callgrind-out-file=counts.%q{OMPI_COMM_WORLD_RANK}")
        .arg(installation.program("transport/instructions"))
        .arg("turn0")
        .arg("turn1")
        .arg(situation)
        .run();
    let messages: u64 = outcome.succeeds().stdout.trim().parse().unwrap();
    ["counts.0", "counts.1"].map(|file| {
        let counts = fs::read_to_string(folder.path().join(file)).unwrap();
        let total = counts.lines().find_map(|line| line.strip_prefix("totals:")).unwrap();
        total.trim().parse::<u64>().unwrap() / messages
    })
}
