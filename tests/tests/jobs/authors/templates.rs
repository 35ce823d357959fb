//! The components that an author starts from.

use std::fs;
use std::process::Command;

use tempfile::TempDir;
use tessera_tests::{Installation, Run};

use super::author::{Crate, Plugin, check, edit, tool};

/// Starts, builds and checks a component, and sees it listed.
fn working(framework: &'static str, summary: &str) -> Plugin {
    let plugin = Crate::new(framework, "my_first").build();
    check(&plugin.file, &[]).succeeds().prints(&format!("{framework}/my_first keeps {summary}\n"));
    let mut info = Installation::shared().command("tessera_info");
    info.env("TESSERA_MCA_mca_base_component_path", plugin.folder.path());
    info.run().succeeds().prints(&format!("{framework}/my_first")).is_quiet();
    plugin
}

#[test]
fn a_new_coll_performs_one_collective_and_wraps_another() {
    let plugin = working("coll", "14 of 14 rules");
    let outcome = plugin.job().mca("coll_base_verbose", 1).run();
    outcome.succeeds().prints("3 ranks agree").reports("for bcast, allreduce");
    outcome.reports_once("coll/my_first: broadcasting 12 bytes to 2 ranks");
}

#[test]
fn a_new_pml_wraps_the_one_below() {
    let plugin = working("pml", "14 of 14 rules");
    let outcome = plugin.job().mca("pml_my_first_large", 20).run();
    outcome.succeeds().prints("3 ranks agree").reports_once("rank 1 sends 20 bytes to rank 2");
    plugin.job().mca("pml", "my_first").run().fails().reports("there is no pml below it");
}

#[test]
fn a_pml_that_declines_leaves_the_job_to_the_one_that_it_opened() {
    let source = Crate::new("pml", "fickle");
    let decline = "{ rank })?;\n    tessera_sdk::fail!(OTHER, \"it has thought better\")";
    edit(&source.path("src/lib.rs"), "{ rank })", decline);
    let plugin = source.build();
    let outcome = plugin.job().ranks(1).mca("pml_base_verbose", 1).mca("pml_fickle_large", 0).run();
    outcome.succeeds().reports("fickle declined").reports_once("opened ob1").never_says("sends");
}

#[test]
fn a_new_btl_works() {
    working("btl", "7 of 8 rules, and took no part in 1");
}

#[test]
fn a_new_datatype_works() {
    working("datatype", "6 of 7 rules, and took no part in 1");
}

#[test]
fn a_new_osc_works() {
    working("osc", "7 of 8 rules, and took no part in 1");
}

#[test]
fn a_new_io_works() {
    working("io", "9 of 9 rules");
}

#[test]
fn a_new_accelerator_works() {
    working("accelerator", "6 of 6 rules");
}

#[test]
fn a_new_hook_sees_the_calls() {
    let plugin = working("hook", "7 of 7 rules");
    plugin.job().mca("hook", "my_first").run().succeeds().prints("MPI_Bcast: 1 called, 0 failed");
}

#[test]
fn the_component_in_c_runs_and_keeps_the_rules() {
    let plugin = Plugin::in_c(Installation::shared().command("mpicc"));
    let outcome = plugin.job().mca("coll_base_verbose", 1).run();
    outcome.succeeds().prints("3 ranks agree").reports("chose star on MPI_COMM_WORLD for bcast");
    let rules = ["bcast", "datatypes", "overlap", "persistent", "inter", "threads"];
    let rules = rules.map(|rule| ["--rule", rule]);
    check(&plugin.file, rules.as_flattened()).succeeds().prints("keeps 6 of 6 rules");
}

#[test]
fn the_header_serves_cxx_too() {
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++20", "-Wall", "-Werror", "-fsyntax-only", "-xc++"]);
    compiler
        .arg(Installation::shared().prefix().join("include/tessera/component.h"))
        .run()
        .succeeds();
}

#[test]
fn a_bad_name_or_a_folder_in_the_way_is_refused_and_nothing_is_touched() {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("taken")).unwrap();
    let new = |name: &str| tool().args(["new", "coll", name]).current_dir(&folder).run();
    for name in ["Mine", "my-own", "../up", "9lives", "a\"b", "", "base", &"x".repeat(65)] {
        new(name).fails().reports("cannot name a component");
    }
    new("taken").fails().reports("cannot create ./taken: File exists");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::read_dir(folder.path().join("taken")).unwrap().count(), 0);
}
