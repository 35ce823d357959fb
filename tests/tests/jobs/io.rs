//! Files. Each job runs in a folder of its own.

use tessera_tests::{Installation, Job, Run, guest, optional};

/// Runs a job that deletes its file, and so must leave the folder empty.
fn succeeds_and_leaves_nothing(job: Job) {
    let folder = tempfile::tempdir().unwrap();
    job.in_folder(folder.path()).run().succeeds();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn every_form_of_call_moves_exactly_the_bytes_of_a_random_view() {
    for ranks in [1, 2, 5] {
        succeeds_and_leaves_nothing(
            Job::new("io/views").ranks(ranks).mca("io_posix_staging_size", 1001),
        );
    }
}

#[test]
fn small_interleaved_pieces_are_aggregated_unless_a_hint_forbids_it() {
    succeeds_and_leaves_nothing(
        Job::new("io/aggregation").ranks(3).mca("io_posix_sieve_stride", 0),
    );
}

#[test]
fn small_independent_pieces_take_few_system_calls_and_harm_no_neighbour() {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    Job::new("io/strided").ranks(3).in_folder(folder.path()).run().succeeds();
}

#[test]
fn tiles_of_a_local_file_take_few_writes_and_no_aggregator() {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    Job::new("io/tiles").ranks(3).in_folder(folder.path()).run().succeeds();
}

#[test]
fn a_buffer_may_lie_anywhere_in_its_page() {
    succeeds_and_leaves_nothing(Job::new("io/alignments").ranks(1));
}

#[test]
fn the_shared_pointer_works_in_memory_and_by_messages() {
    for in_memory in [true, false] {
        succeeds_and_leaves_nothing(
            Job::new("io/pointers").ranks(4).mca("io_posix_pointer_in_memory", in_memory),
        );
    }
}

#[test]
fn one_rank_flushes_a_local_file_for_all_and_the_next_file_starts_afresh() {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    Job::new("io/closing").ranks(3).in_folder(folder.path()).run().succeeds();
}

#[test]
fn atomic_accesses_do_not_mix() {
    succeeds_and_leaves_nothing(Job::new("io/atomic").ranks(3));
}

#[test]
fn data_is_converted_to_the_representation_of_the_view() {
    succeeds_and_leaves_nothing(Job::new("io/representations"));
}

#[test]
fn failures_name_the_file_and_leave_no_rank_waiting() {
    let folder = tempfile::tempdir().unwrap();
    Job::new("io/errors").ranks(3).in_folder(folder.path()).run().succeeds();
}

#[test]
fn a_fatal_failure_names_the_call_the_file_and_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = Job::new("io/errors").ranks(1).arg("fatal").in_folder(folder.path()).run();
    outcome
        .fails()
        .reports("MPI_File_open: cannot open \"absent/data\": No such file or directory");
}

#[test]
fn a_prefix_for_romio_is_no_part_of_the_name() {
    succeeds_and_leaves_nothing(Job::new("io/prefixes").ranks(1));
}

/// A local file system mostly refuses direct transfers that are not aligned.
#[test]
fn a_cache_that_cannot_be_bypassed_is_emptied() {
    let folder = tempfile::tempdir().unwrap();
    let job = Job::new("io/clients").mca("io_posix_client_cache", "distrust");
    job.arg(folder.path()).arg(folder.path()).arg(folder.path()).run().succeeds();
}

#[test]
fn two_clients_of_nfs_lose_nothing_and_see_each_others_writes() {
    let server = optional("nfs-kernel-server", std::fs::metadata("/usr/sbin/rpc.nfsd").ok());
    let (Some(mut command), Some(_)) = (guest("nfs"), server) else { return };
    let installation = Installation::shared();
    command.arg(installation.prefix().join("bin/mpirun")).args(["-n", "2"]);
    let outcome = command.arg(installation.program("io/clients")).run_within(900);
    for mount in ["vers=3\n", "vers=3,nolock", "vers=4.2"] {
        outcome.succeeds().prints(&format!("passed with {mount}"));
    }
}
