//! Groups, communicators and topologies.

use tessera_tests::{Job, test_plugins};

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

#[test]
fn memory_and_traffic_follow_the_peers_in_use_among_a_million_ranks() {
    let plugins = test_plugins("tessera-btl-mirror", &["mca_btl_mirror", "mca_coll_mirror"]);
    let file = tempfile::NamedTempFile::new().unwrap();
    let measure = |size: u32, rank: u32, osc: &str| {
        let job = Job::new("communicator/pretended").without_launcher().mca("btl", "self,mirror");
        let job = job.mca("mca_base_component_path", plugins.path().display());
        let job = job.mca("osc", format!("sm,{osc}")).arg(size.to_string()).arg(rank.to_string());
        // The mirror cannot play the allgathers of a window that lists its ranks.
        let job = if size == 32 { job.mca("osc_base_listed_ranks", 0) } else { job };
        let outcome = job.arg(file.path()).run();
        let number = |line: &str| line.split(' ').next().unwrap().parse::<u32>().unwrap();
        let figures: Vec<_> = outcome.succeeds().stdout.lines().map(number).collect();
        println!("{size} ranks under osc/{osc}: {}", outcome.stdout.replace('\n', " "));
        <[u32; 3]>::try_from(figures).unwrap()
    };
    for osc in ["pt2pt", "rdma"] {
        let [_, _, small_kib] = measure(32, 29, osc);
        let [frames, bytes, kib] = measure(1_000_000, 500_009, osc);
        let steps = 1_000_000_u32.ilog2() + 1;
        // A message that has no credit takes several frames.
        assert!(frames <= 5 * steps && bytes <= 64 * steps, "{frames} frames, {bytes} bytes");
        // Four bytes for each rank would be too much.
        assert!(kib < small_kib + (3 << 10), "{kib} KiB, against {small_kib}");
    }
}

/// Ranks whose ids and keys differ at random need more than one message in a step.
#[test]
fn irregular_members_and_contexts_are_exchanged_whole() {
    Job::new("communicator/irregular").ranks(40).timeout(180).run().succeeds().is_quiet();
}
