//! What is particular to `coll/sm`. The `coll` suite checks its results with the default settings.

use tessera_tests::Job;

#[test]
fn it_takes_over_a_communicator_unnoticed() {
    for ranks in [3, 5] {
        let job = Job::new("coll_sm/takeover").ranks(ranks).mca("coll_sm_max_communicators", 3);
        job.run().succeeds();
    }
}

#[test]
fn small_pieces_and_slices_match_the_reference() {
    let job = Job::new("coll/reference").ranks(16).arg("intra").timeout(180);
    let job = job.mca("coll_sm_calls_before_mapping", 0).mca("coll_sm_piece_size", "4k");
    let job = job.mca("coll_sm_slicing_threshold", 0).mca("coll_sm_crowded_slicing_threshold", 0);
    job.mca("coll_sm_streams_from", 300).run().succeeds().is_quiet();
}

#[test]
fn plans_match_the_reference_beside_ranks_that_have_none() {
    let job = Job::new("coll/reference").ranks(16).arg("restarted").timeout(180);
    job.mca("coll_sm_calls_before_mapping", 0).run().succeeds().is_quiet();
}

#[test]
fn two_ranks_agree_at_every_size() {
    for bcast_limit in ["1g", "1k"] {
        let job = Job::new("coll_sm/pair").mca("coll_sm_piece_size", "8k");
        job.mca("coll_sm_pair_bcast_limit", bcast_limit).run().succeeds();
    }
}

#[test]
fn short_pieces_between_two_ranks_match_the_reference() {
    for part in ["intra", "restarted"] {
        let job = Job::new("coll/reference").arg(part).mca("coll_sm_calls_before_mapping", 0);
        job.mca("coll_sm_bcast_split_size", 0).run().succeeds().is_quiet();
    }
}

#[test]
fn pairs_with_padding_are_reduced() {
    for ranks in [2, 4] {
        let job = Job::new("coll_sm/located").ranks(ranks).mca("coll_sm_calls_before_mapping", 0);
        job.mca("coll_sm_piece_size", "4k").run().succeeds();
    }
}
