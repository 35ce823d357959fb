//! Groups, communicators and topologies.

use tessera_tests::Job;

#[test]
fn each_constructor_gives_the_right_members() {
    for ranks in [1, 2, 3, 5, 8] {
        Job::new("communicator/creation").ranks(ranks).run().succeeds();
    }
}

#[test]
fn a_hundred_thousand_live_at_once() {
    Job::new("communicator/many").run().succeeds();
}

#[test]
fn topologies_give_the_right_neighbours() {
    Job::new("communicator/topologies").ranks(7).run().succeeds();
}
