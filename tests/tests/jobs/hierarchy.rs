//! Hosts of many cores: collectives that follow their caches and NUMA nodes.

use tessera_tests::{Installation, Job, Run, guest};

fn on_described_host(program: &str, ranks: usize, topology: &str) -> Job<'static> {
    let job = Job::new(program).ranks(ranks).mca("coll_base_topology", topology).timeout(300);
    job.mca("coll_sm_calls_before_mapping", 0)
}

#[test]
fn no_rank_of_128_reads_more_than_24_flags_in_a_barrier() {
    // Rank 0 has 7 + 3 + 3 children. Every other rank is one child, and watches two of its parent's.
    let outcome = on_described_host("coll_sm/barriers", 128, "4x4x8").run();
    outcome.succeeds().prints(&format!("at most 13 flags, and {} in all", 3 * 127));
}

#[test]
fn shared_memory_serves_more_than_256_ranks() {
    let outcome = on_described_host("coll_sm/barriers", 260, "1x1x260").run();
    outcome.succeeds().prints(&format!("at most 9 flags, and {} in all", 3 * 259));
}

#[test]
fn han_recurses_over_nodes_and_caches_in_segments() {
    let job = on_described_host("coll/reference", 16, "2x2x3").mca("coll_base_flat_ranks", 2);
    let job = job.mca("coll_han_segment_size", 100).mca("coll_base_verbose", 1);
    let outcome = job.arg("intra").run();
    // The first node has ranks 0 to 5, and 12 to 15.
    for ranks in [16, 10] {
        outcome.succeeds().reports(&format!("chose han on a communicator of {ranks} ranks"));
    }
    let job = on_described_host("coll/overlap", 5, "2x2x1").mca("coll_base_flat_ranks", 2);
    job.mca("coll_han_segment_size", 100).run().succeeds();
}

#[test]
fn a_topology_that_cannot_be_read_is_refused() {
    let outcome = on_described_host("launch/ring", 2, "4 sockets").run();
    outcome.fails().reports("coll_base_topology is '4 sockets', but must be three counts");
}

#[test]
fn collectives_and_memory_follow_a_kernels_numa_nodes() {
    let Some(mut guest) = guest("shell") else { return };
    let script = r#"
        set -o pipefail
        run="$0 -n 8 --bind-to core --mca coll_base_flat_ranks 2 --mca coll_sm_calls_before_mapping 0"
        $run $1
        $run $2
        $run --mca coll_base_verbose 1 $3 2>&1 | grep 'chose han on MPI_COMM_WORLD'"#;
    let installation = Installation::shared();
    guest.env("GUEST_NUMA", "1").arg(script).arg(installation.prefix().join("bin/mpirun"));
    guest.args(
        ["transport/near", "coll_sm/barriers", "coll/overlap"].map(|it| installation.program(it)),
    );
    let outcome = guest.run_within(900);
    outcome.succeeds().prints("4 nodes").prints("at most 4 flags");
}
