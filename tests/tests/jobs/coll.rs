//! Collectives, on every component and with every algorithm.

use std::fs;

use tessera_tests::{Installation, Job};

/// Each operation of `coll/tuned`, and the number of its last algorithm.
const ALGORITHMS: [(&str, usize); 13] = [
    ("barrier", 6),
    ("bcast", 9),
    ("gather", 3),
    ("scatter", 3),
    ("allgather", 8),
    ("allgatherv", 6),
    ("alltoall", 5),
    ("alltoallv", 3),
    ("reduce", 8),
    ("allreduce", 7),
    ("reduce_scatter", 4),
    ("scan", 2),
    ("exscan", 2),
];

fn reference(components: &str) -> Job<'static> {
    Job::new("coll/reference").ranks(16).mca("coll", components).timeout(180)
}

#[test]
fn basic_matches_the_reference() {
    reference("basic").arg("intra").run().succeeds().is_quiet();
}

#[test]
fn tuned_matches_the_reference_by_its_rules() {
    reference("basic,tuned").arg("intra").run().succeeds().is_quiet();
}

#[test]
fn sm_matches_the_reference() {
    let job = reference("basic,sm").mca("coll_sm_calls_before_mapping", 0);
    job.arg("intra").run().succeeds().is_quiet();
}

#[test]
fn every_forced_algorithm_matches_the_reference() {
    for round in 0..9 {
        let mut job = reference("basic,tuned").mca("coll_tuned_segment", 1000);
        for (operation, last) in ALGORITHMS {
            job = job.mca(&format!("coll_tuned_{operation}_algorithm"), round % last + 1);
        }
        job.mca("coll_tuned_fanout", 2 + round % 2).arg("intra").run().succeeds().is_quiet();
    }
}

/// Hosts that are all this one: the remote shell drops the host's name.
pub fn on_hosts(job: Job<'static>, hosts: &str, mapping: &str) -> Job<'static> {
    let job = job.mca("plm_rsh_agent", r#"sh -c 'shift; exec sh -c "$*"' sh"#);
    let job = job.mca("btl_tcp_if_include", "lo");
    job.options(["--host", hosts, "--map-by", mapping, "--bind-to", "none"])
}

#[test]
fn han_matches_the_reference_however_ranks_are_placed() {
    for mapping in ["slot", "node"] {
        let hosts = "one:3,two:1,three:7,four:5";
        let job = on_hosts(reference("basic,tuned,han,sm"), hosts, mapping).arg("intra");
        let outcome = job.mca("coll_han_segment_size", 1000).mca("coll_base_verbose", 1).run();
        outcome.succeeds().reports("chose han on a communicator of 16 ranks");
        let job = Job::new("coll/overlap").ranks(5);
        on_hosts(job, "one:3,two:2", mapping).run().succeeds();
    }
}

#[test]
fn intercommunicators_match_the_reference() {
    Job::new("coll/reference").ranks(16).arg("inter").timeout(180).run().succeeds().is_quiet();
}

#[test]
fn neighbours_may_be_repeated_or_missing() {
    for ranks in [2, 6] {
        for components in ["basic", "basic,sm"] {
            let job = Job::new("coll/neighbours").ranks(ranks).mca("coll", components);
            job.mca("coll_sm_calls_before_mapping", 0).run().succeeds();
        }
    }
}

#[test]
fn collectives_overlap() {
    for components in ["basic", "tuned", "basic,sm"] {
        Job::new("coll/overlap").ranks(5).mca("coll", components).run().succeeds();
    }
}

#[test]
fn persistent_collectives_use_shared_memory_up_to_their_limit() {
    let choices_of_sm = |limit: usize| {
        let job = Job::new("coll/overlap").ranks(3).mca("mpi_private_collectives", limit);
        let outcome = job.mca("coll_sm_calls_before_mapping", 1).mca("coll_base_verbose", 1).run();
        outcome.succeeds().stderr.matches("chose sm on a communicator of 3 ranks").count()
    };
    assert_eq!(choices_of_sm(10) - choices_of_sm(0), 3 * 10);
}

#[test]
fn mistakes_are_errors_and_hang_nobody() {
    for components in ["basic", "basic,tuned"] {
        Job::new("coll/errors").ranks(5).mca("coll", components).run().succeeds();
    }
}

#[test]
fn a_collective_that_no_component_supplies_is_named() {
    let outcome = Job::new("coll/neighbours").mca("coll", "tuned").run();
    outcome.fails().reports("no selected coll component performs this neighbor_allgather");
}

#[test]
fn a_forced_algorithm_outranks_other_components() {
    for name in ["rabenseifner", "6"] {
        let job = Job::new("coll/choice").mca("coll_tuned_allreduce_algorithm", name);
        let job = job.mca("coll_sm_calls_before_mapping", 0).mca("coll_tuned_priority", 1);
        job.arg("1").run().succeeds().prints("1: 6\n");
    }
}

fn with_rules(path: &std::path::Path) -> Job<'static> {
    Job::new("coll/choice").mca("coll", "tuned").mca("coll_tuned_rules_file", path.display())
}

#[test]
fn a_users_rules_come_before_the_built_in_ones() -> std::io::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let rule = "[[allreduce]]\nmin_bytes = 8\nmax_bytes = \"1k\"\nalgorithm = \"ring\"\n";
    fs::write(&file, format!("format = 1\n{rule}"))?;
    let job = with_rules(file.path()).arg("1").arg("2").arg("256").arg("257");
    job.run().succeeds().prints("1: 3\n2: 4\n256: 4\n257: 3\n");

    fs::write(&file, format!("format = 1\n{}", rule.replace("ring", "rung")))?;
    with_rules(file.path()).arg("1").run().fails().reports(":5: algorithm is \"rung\"");
    with_rules(&file.path().join("none")).arg("1").run().fails().reports("cannot read");
    Ok(())
}

#[test]
fn ranks_that_read_different_rules_stop() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    for (rank, algorithm) in ["ring", "linear"].into_iter().enumerate() {
        fs::create_dir(folder.path().join(rank.to_string()))?;
        let rules = format!("format = 1\n[[allreduce]]\nalgorithm = \"{algorithm}\"\n");
        fs::write(folder.path().join(format!("{rank}/rules.toml")), rules)?;
    }
    let installation = Installation::shared();
    let job = Job::executable(installation, "sh").mca("coll_tuned_rules_file", "rules.toml");
    let job = job.arg("-c").arg("cd $OMPI_COMM_WORLD_RANK && exec \"$0\" 1");
    let job = job.arg(installation.program("coll/choice")).in_folder(folder.path());
    job.run().fails().reports("read different rules from rules.toml");
    Ok(())
}

#[test]
fn no_module_can_write_to_the_send_buffer_of_a_scatter_in_place() {
    let plugins = crate::selection::samples(&["mca_coll_scribbler"]);
    let job =
        Job::new("coll/constant_scatter").mca("mca_base_component_path", plugins.path().display());
    job.mca("coll_base_verbose", 1).run().succeeds().reports("chose scribbler");
}
