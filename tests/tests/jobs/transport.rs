//! The pml and its transports. One suite runs over each way of carrying a message.

use std::fs;

use rustix::fs::{CWD, Mode, mkfifoat};
use tessera_tests::{Installation, Job, tool};

type Settings = &'static [(&'static str, &'static str)];

fn job(program: &str, settings: Settings) -> Job<'static> {
    let job = Job::new(&format!("transport/{program}"));
    settings.iter().fold(job, |job, (name, value)| job.mca(name, value))
}

/// What holds even when a process sends to itself.
macro_rules! protocol_tests {
    ($ranks:expr) => {
        #[test]
        fn every_size_arrives_whole_or_is_truncated_within_its_buffer() {
            job("sizes", SETTINGS).ranks($ranks).run().succeeds().is_quiet();
        }

        #[test]
        fn a_full_transport_keeps_order() {
            job("order", SETTINGS).ranks($ranks).run().succeeds().is_quiet();
        }

        #[test]
        fn operations_are_cancelled_unless_they_have_matched() {
            job("cancel", SETTINGS).ranks($ranks).run().succeeds().is_quiet();
        }

        #[test]
        fn random_traffic_arrives_intact() {
            job("stress", SETTINGS).ranks(2 * $ranks - 1).arg("1").arg("40").run().succeeds();
        }
    };
}

/// The whole suite, for a transport between processes.
macro_rules! transport_tests {
    ($sends:literal) => {
        protocol_tests!(2);

        #[test]
        fn many_sends_are_received_in_reverse() {
            job("reverse", SETTINGS).arg($sends).run().succeeds();
        }

        #[test]
        fn a_flood_stays_within_the_limit() {
            job("flood", SETTINGS).mca("pml_ob1_unexpected_limit", "16m").run().succeeds();
        }

        #[test]
        fn a_message_may_exceed_4_gib() {
            job("huge", SETTINGS).run().succeeds();
        }

        #[test]
        fn idle_peers_are_still_heard() {
            job("idle_peers", SETTINGS).ranks(10).run().succeeds();
        }
    };
}

mod to_itself {
    use super::*;

    const SETTINGS: Settings = &[("btl", "self")];
    protocol_tests!(1);
}

mod sm {
    use super::*;

    const SETTINGS: Settings = &[("btl", "self,sm")];
    transport_tests!("1000000");
}

mod tcp {
    use super::*;

    const SETTINGS: Settings = &[("btl", "self,tcp")];
    transport_tests!("100000");
}

mod sm_with_tiny_rings {
    use super::*;

    const SETTINGS: Settings = &[("btl_sm_ring_size", "4k"), ("btl_sm_min_piece", "100")];
    protocol_tests!(2);
}

mod without_credit {
    use super::*;

    const SETTINGS: Settings = &[("pml_ob1_unexpected_limit", "0")];
    protocol_tests!(2);
}

mod with_checksums {
    use super::*;

    const SETTINGS: Settings = &[("datatype", "checksum")];
    protocol_tests!(2);
}

#[test]
fn a_missing_transport_is_named_at_start_up() {
    job("order", &[("btl", "sm")]).run().fails().reports("no btl reaches this process itself");
    job("order", &[("btl", "self")]).run().fails().reports("no btl reaches the other ranks");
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
fn a_small_send_and_its_receive_take_at_most_300_instructions() {
    if std::env::var_os("TESSERA_QUICK").is_some() {
        return eprintln!("skipped: the instruction budget is for a release build");
    }
    let Some(valgrind) = tool("valgrind") else { return };
    let (installation, folder) = (Installation::shared(), tempfile::tempdir().unwrap());
    for fifo in ["turn0", "turn1"] {
        mkfifoat(CWD, folder.path().join(fifo), Mode::RWXU).unwrap();
    }
    let outcome = Job::executable(installation, valgrind)
        .in_folder(folder.path())
        .arg("--tool=callgrind")
        .arg("--toggle-collect=MPI_Send")
        .arg("--toggle-collect=MPI_Recv")
        .arg("--callgrind-out-file=counts.%q{OMPI_COMM_WORLD_RANK}")
        .arg(installation.program("transport/instructions"))
        .arg("turn0")
        .arg("turn1")
        .run();
    let messages: u64 = outcome.succeeds().stdout.trim().parse().unwrap();
    let [send, receive] = ["counts.0", "counts.1"].map(|file| {
        let counts = fs::read_to_string(folder.path().join(file)).unwrap();
        let total = counts.lines().find_map(|line| line.strip_prefix("totals:")).unwrap();
        total.trim().parse::<u64>().unwrap() / messages
    });
    println!("MPI_Send: {send} instructions, MPI_Recv: {receive}");
    assert!(send > 0 && receive > 0 && send + receive <= 300, "{send} + {receive} instructions");
}
