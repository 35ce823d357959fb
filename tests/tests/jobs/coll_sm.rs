//! What is particular to `coll/sm`. The `coll` suite checks its results.

use tessera_tests::Job;

#[test]
fn it_takes_over_a_communicator_unnoticed() {
    for ranks in [3, 5] {
        let job = Job::new("coll_sm/takeover").ranks(ranks).mca("coll_sm_max_communicators", 3);
        job.run().succeeds();
    }
}
