//! Files. Each job runs in a folder of its own.

use tessera_tests::Job;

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
    succeeds_and_leaves_nothing(Job::new("io/aggregation").ranks(3));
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
