//! Parameters, from each source to the component, and as `tessera_info` shows them.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use tessera_tests::{Installation, Job, Run, repository};

use crate::selection::{job_with, samples};

#[test]
fn each_source_beats_those_below_it() {
    let (copy, home, plugins) =
        (Installation::private(), TempDir::new().unwrap(), samples(&["mca_coll_loud"]));
    let job = || {
        let job = Job::on(&copy, "mca/barrier").env("HOME", home.path()).in_folder(home.path());
        job.mca("mca_base_component_path", plugins.path().display()).mca("coll_loud_priority", 99)
    };
    job().run().prints(": hello at");
    fs::write(
        copy.prefix().join("etc/mca-params.toml"),
        "[coll.loud]\ngreeting = 'site'\nvolume = '8k'",
    )
    .unwrap();
    job().run().prints(": site at 8192");
    fs::create_dir(home.path().join(".tessera")).unwrap();
    fs::write(home.path().join(".tessera/mca-params.toml"), "coll_loud_greeting = 'user'").unwrap();
    job().run().prints(": user at 8192");
    fs::write(home.path().join("tune"), "--mca coll_loud_greeting tune").unwrap();
    let job = || job().options(["--tune", "tune"]);
    job().run().prints(": tune at");
    let job = || job().env("OMPI_MCA_coll_loud_greeting", "theirs");
    job().run().prints(": theirs at");
    let job = || job().env("TESSERA_MCA_coll_loud_greeting", "ours");
    job().run().prints(": ours at");
    let job = || job().mca("coll_loud_greeting", "option");
    job().run().succeeds().prints(": option at").is_quiet();
    fs::write(copy.prefix().join("etc/mca-params-override.conf"), "coll_loud_greeting = law")
        .unwrap();
    job().run().succeeds().prints(": law at").reports_once("coll_loud_greeting is locked to 'law'");
}

#[test]
fn a_bad_value_stops_the_job_with_its_source_and_what_is_allowed() {
    let plugins = samples(&["mca_coll_loud"]);
    let file = plugins.path().join("mine.conf");
    fs::write(&file, "# Mine\r\ncoll_loud_volume = 2m\r\n").unwrap();
    let refusal = job_with(&plugins).options(["--tune".as_ref(), file.as_os_str()]).run();
    refusal
        .fails()
        .reports("coll_loud_volume is '2m'")
        .reports("mine.conf:2")
        .reports("a size from 1 to 1m");
    let alone =
        Job::new("mca/barrier").without_launcher().env("OMPI_MCA_pml_base_verbose", "lots").run();
    alone.fails().reports("'lots' (from the environment variable OMPI_MCA_pml_base_verbose)");
}

#[test]
fn a_job_shows_the_parameters_that_are_set_once() {
    let job = Job::new("mca/barrier").mca("mpi_show_mca_params", "enviro");
    let outcome = job.mca("mpi_wait_spin_us", 7).run();
    outcome.succeeds().reports_once("mpi_wait_spin_us = 7 (").never_says("mpi_wait_sleep_us");
}

#[test]
fn a_misspelt_name_draws_one_warning_for_the_job() {
    for (wrong, right) in [
        ("btl_sm_eager_limt", "btl_sm_eager_limit"),
        ("blt", "btl"),
        ("ocs_sm_priority", "osc_sm_priority"),
    ] {
        let job = Job::new("mca/barrier").ranks(4).mca(wrong, 1).run();
        let warning =
            format!("no parameter {wrong} (from the command line); the nearest is {right}\n");
        assert_eq!(job.succeeds().reports(&warning).stderr.lines().count(), 1, "{job}");
    }
}

#[test]
fn names_for_unopened_components_and_for_open_mpi_draw_none() {
    let settings = [
        "osc_sm_priority=40",
        "io_base_verbose=0",
        "coll=^sm,hcoll",
        "coll_sm_priority=1",
        "io=romio341",
        "mtl=^ofi",
        "btl_vader_single_copy_mechanism=none",
        "btl_vader_eager_limit=4096",
        "btl_base_warn_component_unused=0",
        "mpi_warn_on_fork=0",
        "opal_warn_on_missing_libcuda=0",
        "rmaps_base_oversubscribe=1",
        "orte_ess_num_procs=2",
    ];
    let settings = settings.iter().filter_map(|setting| setting.split_once('='));
    let job = settings.fold(Job::new("mca/barrier"), |job, (name, value)| {
        job.env(format!("OMPI_MCA_{name}"), value)
    });
    job.run().succeeds().is_quiet();
}

#[test]
fn every_example_in_the_installed_file_works() {
    let text = fs::read_to_string(repository().join("mca-params.toml")).unwrap();
    let is_example =
        |line: &&str| !line.starts_with(' ') && (line.starts_with('[') || line.contains(" = "));
    let examples: Vec<_> =
        text.lines().filter_map(|line| line.strip_prefix("# ")).filter(is_example).collect();
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("examples.toml");
    fs::write(&file, examples.join("\n")).unwrap();
    let mut info = Installation::shared().command("tessera_info");
    let listing = info.env("TESSERA_MCA_mca_base_tune_files", file).run();
    listing.succeeds().prints("btl_sm_eager_limit = \"8k\"").never_says("no parameter");
}

#[test]
fn tessera_info_lists_values_with_their_sources() {
    let plugins = samples(&["mca_coll_loud"]);
    let info = |options: &str| {
        let mut info = Installation::shared().command("tessera_info");
        info.env("TESSERA_MCA_mca_base_component_path", plugins.path())
            .args(options.split(' '))
            .run()
    };
    let listing = info("--param coll loud --mca coll_loud_volume 2k --json");
    let listing: Value = serde_json::from_str(&listing.succeeds().stdout).unwrap();
    assert_eq!(listing["components"][0]["priority"], 1);
    assert_eq!(
        listing["parameters"][2],
        json!({
            "name": "coll_loud_volume", "framework": "coll", "component": "loud", "value": 2048,
            "default": 1024, "source": "the command line", "locked": false, "level": 4, "help": "How loudly.",
            "allowed": "a size from 1 to 1m (a whole number, perhaps with k, m or g)",
        })
    );
    info("--param coll loud --level 3").prints("coll_loud_greeting").never_says("coll_loud_volume");
    info("--all")
        .succeeds()
        .prints("mpi_yield_when_idle")
        .prints("coll_loud_barriers (counter)")
        .is_quiet();
    info("--all --parsable").prints("\nmca:coll:loud:param:coll_loud_volume:value:1k\n");
    info("--mca coll ^loud").prints("(excluded)");
    info("--param blt").fails().reports("no framework 'blt'").reports("btl");
}
