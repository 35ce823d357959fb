//! Discovery and selection of components, good and bad.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tessera_tests::{Installation, Job, Run, test_plugins};

pub fn samples(names: &[&str]) -> TempDir {
    test_plugins("tessera-sample-plugins", names)
}

pub fn job_with(plugins: &TempDir) -> Job<'static> {
    Job::new("mca/barrier").mca("mca_base_component_path", plugins.path().display())
}

#[test]
fn lists_choose_components() {
    for list in ["self,sm", "self,vader", "^openib", ""] {
        Job::new("mca/barrier").mca("btl", list).run().succeeds().prints("2 ranks met").is_quiet();
    }
    Job::new("mca/barrier").mca("btl", "self,^sm").run().fails().reports("to leave both out, ^a,b");
}

#[test]
fn an_unknown_component_is_refused_with_the_choices() {
    let refusal = Job::new("mca/barrier").mca("pml", "obl").run();
    refusal.fails().reports("the parameter pml is 'obl' (from the command line)").reports("ob1");
    // This framework is never loaded by this program.
    Job::new("mca/barrier").mca("osc", "smm").run().fails().reports("no osc component 'smm'");
}

#[test]
fn removing_a_plugin_removes_its_transport() {
    let copy = Installation::private();
    Job::on(&copy, "mca/barrier").mca("btl", "self,sm").run().succeeds();
    fs::remove_file(copy.prefix().join("lib/tessera/mca_btl_sm.so")).unwrap();
    Job::on(&copy, "mca/barrier")
        .mca("btl", "self,sm")
        .run()
        .fails()
        .reports("no btl component 'sm'");
    copy.command("tessera_info").run().succeeds().prints("btl/self").never_says("btl/sm");
    Job::on(&copy, "mca/barrier").without_launcher().run().succeeds().prints("1 ranks met");
}

#[test]
fn a_moved_installation_uses_its_own_files() {
    let copy = Installation::private();
    fs::write(copy.prefix().join("etc/mca-params.toml"), "pml_base_verbose = 1").unwrap();
    let plugin = copy.prefix().join("lib/tessera/mca_pml_ob1.so");
    Job::on(&copy, "mca/barrier").run().succeeds().reports(plugin.to_str().unwrap());
    let original = Installation::shared().prefix().to_str().unwrap();
    copy.command("mpicc").arg("-show").run().succeeds().never_says(original);
}

#[test]
fn raising_a_priority_makes_a_plugin_win() {
    // Cargo's name for the file serves too.
    let plugins = samples(&["libmca_coll_loud", "mca_pml_mute"]);
    job_with(&plugins).run().succeeds().never_says("loud barrier").is_quiet();
    job_with(&plugins)
        .mca("coll_loud_priority", 99)
        .run()
        .succeeds()
        .prints("loud barrier: hello at 1024");
    job_with(&plugins).mca("pml_mute_priority", 99).run().fails().reports("mute carries nothing");
}

#[test]
fn verbosity_says_what_was_chosen_and_why() {
    let plugins = samples(&["mca_pml_shy", "mca_coll_loud"]);
    let pml = job_with(&plugins).mca("pml_base_verbose", 1).run();
    pml.succeeds().reports("pml: shy declined: it has no network card").reports("pml: chose ob1");
    pml.never_says("coll");
    job_with(&plugins)
        .mca("coll_base_verbose", 39)
        .run()
        .reports("loaded loud")
        .never_says("throat");
    let details = job_with(&plugins).mca("coll_base_verbose", 40).run();
    details.reports("coll/loud: clearing its throat volume=1024");
    job_with(&plugins).mca("pml", "shy").run().fails().reports("shy: it has no network card");
}

#[test]
fn a_component_is_passed_over_for_a_thread_level_that_it_lacks() {
    let plugins = samples(&["mca_pml_mute"]);
    job_with(&plugins).mca("pml_mute_priority", 99).arg("threads").run().succeeds().is_quiet();
}

#[test]
fn ranks_that_choose_differently_stop_and_name_both_choices() {
    let plugins = samples(&["mca_pml_mute", "mca_coll_loud"]);
    let second_rank_has = |setting: &str| {
        let script = format!(r#"[ "$PMI_RANK" = 0 ] || export TESSERA_MCA_{setting}; exec "$0""#);
        let shell = Job::executable(Installation::shared(), "sh").arg("-c").arg(script);
        let job = shell.arg(Installation::shared().program("mca/barrier"));
        job.mca("mca_base_component_path", plugins.path().display()).run()
    };
    second_rank_has("pml=mute").fails().reports("disagree on pml").reports("mute").reports("ob1");
    second_rank_has("coll_loud_volume=2k").fails().reports("coll_loud_volume=2k");
    second_rank_has("coll_loud_volume=1k").succeeds();
}

#[test]
fn a_plugin_from_another_build_of_the_sdk_runs_if_its_layout_agrees() {
    job_with(&samples(&["mca_coll_compatible"])).run().succeeds().prints("loud barrier").is_quiet();
}

#[test]
fn a_panic_in_a_plugin_is_reported_as_its_fault() {
    let panic = job_with(&samples(&["mca_pml_panicky"])).run();
    panic.fails().reports("pml/panicky: internal error: the sky is falling").never_says("panicked");
}

#[test]
fn an_excluded_plugin_is_never_opened() {
    let plugins = TempDir::new().unwrap();
    let source = r#"#include <stdio.h>
        __attribute__((constructor)) static void announce(void) { puts("I was opened"); }"#;
    library(plugins.path(), "mca_coll_noisy.so", source, &[]);
    job_with(&plugins).run().succeeds().prints("I was opened");
    for list in ["^noisy", "basic"] {
        job_with(&plugins).mca("coll", list).run().succeeds().never_says("I was opened").is_quiet();
    }
}

#[test]
fn a_bad_plugin_is_skipped_in_one_line_or_fatal_if_named() {
    let plugins =
        samples(&["mca_coll_future", "mca_coll_misshapen", "mca_coll_nameless", "mca_coll_cut"]);
    let folder = plugins.path();
    fs::write(folder.join("mca_coll_corrupt.so"), "not a library\n".repeat(100)).unwrap();
    fs::File::options()
        .write(true)
        .open(folder.join("mca_coll_cut.so"))
        .unwrap()
        .set_len(20_000)
        .unwrap();
    library(folder, "mca_coll_impostor.so", "long mca_coll_impostor_component[64];", &[]);
    let caller = "void absent(void); void call(void) { absent(); }";
    library(folder, "mca_coll_unresolved.so", caller, &[]);
    library(folder, "libgone.so", "void absent(void) {}", &[]);
    library(folder, "mca_coll_dependent.so", caller, &["-L.", "-lgone"]);
    fs::remove_file(folder.join("libgone.so")).unwrap();

    let faults = [
        ("corrupt", "it is not a 64-bit shared library"),
        ("cut", "it is cut short"),
        ("dependent", "libgone.so: cannot open shared object file"),
        ("future", "it was built for version 99.0 of the coll interface"),
        ("impostor", "mca_coll_impostor_component is not the descriptor"),
        ("misshapen", "its layout differs"),
        ("nameless", "it lacks the symbol mca_coll_nameless_component"),
        ("unresolved", "undefined symbol: absent"),
    ];
    let skipping = job_with(&plugins).ranks(3).run();
    assert_eq!(skipping.succeeds().stderr.lines().count(), faults.len(), "{skipping}");
    let mut info = Installation::shared().command("tessera_info");
    let listing = info.args(["--mca", "mca_base_component_path"]).arg(folder).run();
    for (name, reason) in faults {
        let line = format!("mca_coll_{name}.so) cannot be loaded: {reason}");
        skipping.reports_once(&line);
        listing.succeeds().prints(&line);
        job_with(&plugins).mca("coll", format!("basic,{name}")).run().fails().reports(&line);
    }
    job_with(&plugins).mca("mca_base_component_show_load_errors", 0).run().succeeds().is_quiet();
}

#[test]
fn a_damaged_pml_is_named_as_the_cause_when_none_can_run() {
    let plugins = TempDir::new().unwrap();
    fs::write(plugins.path().join("mca_pml_ob1.so"), "").unwrap();
    job_with(&plugins)
        .run()
        .fails()
        .reports("no pml component can run")
        .reports("not a 64-bit shared");
}

fn library(folder: &Path, name: &str, source: &str, options: &[&str]) {
    fs::write(folder.join("source.c"), source).unwrap();
    let mut compiler = Command::new("cc");
    compiler
        .current_dir(folder)
        .args(["-shared", "-fPIC", "source.c", "-o", name])
        .args(options)
        .run()
        .succeeds();
}
