//! Vendors' builds, `tessera_tune` and `tessera_info --explain`.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;
use tessera_tests::{Installation, Job, Outcome, Run, repository};

use crate::selection::samples;

fn install(prefix: &Path, profile: &Path) -> Outcome {
    let mut xtask = Command::new(env!("CARGO"));
    xtask.current_dir(repository()).args(["xtask", "install", "--prefix"]).arg(prefix);
    xtask.arg("--profile").arg(profile).run_within(1800)
}

/// The example profile, which is built once for all tests.
fn acme() -> &'static Installation {
    static ACME: LazyLock<Installation> = LazyLock::new(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("acme");
        let locked = || fs::read(repository().join("Cargo.lock")).unwrap();
        let before = locked();
        install(&prefix, &repository().join("examples/vendor/vendor.toml")).succeeds();
        assert!(locked() == before, "the build changed Cargo.lock");
        Installation::at(prefix)
    });
    &ACME
}

fn json(outcome: Outcome) -> Value {
    serde_json::from_str(&outcome.succeeds().stdout).unwrap()
}

#[test]
fn a_static_build_runs_the_demo_with_no_plugins() {
    let copy = acme().copy();
    let plugins = copy.prefix().join("lib/tessera");
    fs::remove_dir_all(&plugins).unwrap();
    fs::create_dir(&plugins).unwrap();
    // Its rules are for a plugin.
    fs::remove_file(copy.prefix().join("share/tessera/vendor.toml")).unwrap();
    let heat = copy.compile(&repository().join("examples/heat.c"), "heat", &[]);
    Job::executable(&copy, heat).ranks(4).run().succeeds().prints(": correct").is_quiet();
}

#[test]
fn a_static_build_has_the_same_parameters_and_still_loads_plugins() {
    let names = |installation: &Installation| {
        let listing = json(installation.command("tessera_info").args(["--all", "--json"]).run());
        let all = ["parameters", "metrics"].map(|list| listing[list].as_array().unwrap().clone());
        let names = all.concat().into_iter().map(|each| each["name"].as_str().unwrap().to_owned());
        names.filter(|name| !name.starts_with("coll_acme_")).collect::<Vec<_>>()
    };
    assert_eq!(names(acme()), names(Installation::shared()));
    assert!(!acme().prefix().join("lib/tessera/mca_pml_ob1.so").exists());
    let job = Job::on(acme(), "mca/barrier").mca("btl", "self,tcp").mca("pml_base_verbose", 1);
    job.run().succeeds().reports("loaded ob1 (linked in)").reports("btl tcp reaches");
}

#[test]
fn a_static_build_has_its_vendors_name_settings_and_component() {
    let name = concat!("Tessera MPI ", env!("CARGO_PKG_VERSION"), ", Acme MPI 2.1");
    let job = || Job::on(acme(), "vendor/version");
    job().run().succeeds().prints(name).is_quiet();
    job()
        .mca("coll_acme_large_bcast", 4)
        .run()
        .reports_once("coll/acme: warning: a broadcast of 8");
    job()
        .mca("mpi_open_to_network", 1)
        .run()
        .succeeds()
        .reports_once("mpi_open_to_network is locked to 'false' by ");
    let info = acme().command("tessera_info").run();
    info.succeeds().prints(name).prints("btl_sm_eager_limit = \"64k\"").is_quiet();
    let rules = acme().prefix().join("share/tessera/vendor-rules.toml");
    info.prints(&format!("coll_tuned_rules_file = \"{}\"", rules.display()));
    let original = repository().join("examples/vendor/rules.toml");
    assert_eq!(fs::read(rules).unwrap(), fs::read(original).unwrap());
}

#[test]
fn a_static_build_with_a_mistake_in_its_profile_installs_nothing() {
    acme();
    let (folder, example) = (TempDir::new().unwrap(), repository().join("examples/vendor"));
    let (prefix, profile) = (folder.path().join("prefix"), folder.path().join("vendor.toml"));
    let text = fs::read_to_string(example.join("vendor.toml")).unwrap();
    let text = text.replace("./coll-acme", example.join("coll-acme").to_str().unwrap());
    fs::write(folder.path().join("rules.toml"), "format = 1").unwrap();
    fs::write(folder.path().join("bad.toml"), "format = 1\nbcast = [{ algorithm = 'x' }]").unwrap();
    let line = 1 + text.lines().position(|line| line.contains("64k")).unwrap();
    for (right, wrong, message) in [
        ("btl/sm", "btl/shm", "there is no component 'btl/shm'".into()),
        ("# target_cpu = \"x", "target_cpu = \"y", "target_cpu is 'y86-64-v3'".into()),
        ("64k", "64q", format!("is '64q' (from {}:{line})", profile.display())),
        ("eager_limit", "eager_limt", "the nearest is btl_sm_eager_limit".into()),
        ("rules.toml", "bad.toml", "bad.toml:2: algorithm is 'x'".into()),
    ] {
        fs::write(&profile, text.replace(right, wrong)).unwrap();
        install(&prefix, &profile).fails().reports(&message);
        assert!(!prefix.exists());
    }
}

#[test]
fn tuning_writes_files_that_a_job_takes_and_keeps_rules_for_other_ranks() {
    let folder = TempDir::new().unwrap();
    let own = "format = 1\n[[scan]]\nmin_ranks = 64\nalgorithm = 'linear'\n";
    fs::write(folder.path().join("own.toml"), own).unwrap();
    let tune = |more: &[&str]| {
        let mut tune = Installation::shared().command("tessera_tune");
        tune.current_dir(folder.path()).args(["-n", "2", "--seconds", "1", "-o", "it's here"]);
        tune.args(["--only", "barrier", "--mca", "btl_sm_min_piece", "4096"]).args(more).run()
    };
    tune(&["--mca", "coll_tuned_rules_file", "absent.toml"]).fails().reports("absent.toml");
    tune(&["--mca", "coll_tuned_rules_file", "own.toml"]).succeeds().prints("barrier").is_quiet();
    tune(&[]).fails().reports("mca-params.toml exists; give --force");

    let output = folder.path().join("it's here");
    assert_eq!(fs::read_dir(&output).unwrap().count(), 2);
    let rules = fs::read_to_string(output.join("rules.toml")).unwrap();
    assert!(rules.contains("scan = [\n    { algorithm = \"linear\", min_ranks = 64 },"), "{rules}");
    let job = Job::new("mca/barrier").mca("mpi_show_mca_params", "file");
    let outcome =
        job.options(["--tune".as_ref(), output.join("mca-params.toml").as_os_str()]).run();
    outcome.succeeds().reports("btl_sm_min_piece = 4k").reports("it's here/rules.toml");
}

#[test]
fn tuning_times_every_algorithm_and_knows_every_threshold() {
    let folder = TempDir::new().unwrap();
    let mut tune = Installation::shared().command("tessera_tune");
    tune.current_dir(folder.path()).args(["-n", "3", "--seconds", "1"]);
    let outcome = tune.run_within(300);
    outcome
        .succeeds()
        .prints("Tuned for 3 ranks")
        .prints("\n  reduce_scatter ")
        .prints("\n  stream ");
    outcome
        .prints("would also try btl_sm_eager_limit, btl_sm_max_piece, btl_sm_min_piece, coll_sm_");
    assert_eq!(outcome.stdout.matches(" coll_sm_").count(), 6, "{outcome}");
}

/// The reasons that `--explain` gives for each component, after a `*` if it was chosen.
fn explain(options: &[&str]) -> impl Fn(&str) -> String + use<> {
    let mut info = Installation::shared().command("tessera_info");
    let account = json(info.args(["--explain", "--json"]).args(options).run());
    move |component| {
        let named = |list: &Value, name: &str| {
            list.as_array().unwrap().iter().find(|each| each["name"] == name).unwrap().clone()
        };
        let (framework, name) = component.split_once('/').unwrap();
        let row = named(&named(&account["frameworks"], framework)["components"], name);
        format!("{}{}", if row["chosen"] == true { "*" } else { "" }, row["reasons"])
    }
}

#[track_caller]
fn check(reasons: impl Fn(&str) -> String, expected: &[(&str, bool, &str)]) {
    for (component, is_chosen, reason) in expected {
        let said = reasons(component);
        assert!(
            said.starts_with('*') == *is_chosen && said.contains(reason),
            "{component}: {said}"
        );
    }
}

#[test]
fn explain_gives_each_frameworks_choice_and_why_the_others_lost() {
    check(
        explain(&[]),
        &[
            ("pml/ob1", true, "first by priority"),
            ("btl/sm", true, "reaches rank 1"),
            ("btl/tcp", false, "not loaded: it is for a job that needs a network"),
            ("coll/sm", true, "for barrier, bcast"),
            ("coll/han", false, "not loaded"),
            ("datatype/simd", true, "chosen for a vector"),
            ("datatype/generic", true, "chosen for external32"),
            ("osc/sm", true, "ALLOCATE"),
            ("io/posix", true, "chosen"),
            ("hook/log", false, "no use for this framework"),
        ],
    );
}

#[test]
fn explain_follows_the_parameters() {
    let plugins = samples(&["mca_pml_shy", "mca_pml_mute"]);
    let settings = format!(
        "mca_base_component_path {} btl ^sm coll_tuned_bcast_algorithm chain coll_sm_priority -1 \
         osc_pt2pt_priority 99 hook log",
        plugins.path().display()
    );
    let words: Vec<_> = settings.split(' ').collect();
    let options: Vec<_> = words.chunks(2).flat_map(|pair| ["--mca", pair[0], pair[1]]).collect();
    check(
        explain(&options),
        &[
            ("pml/shy", false, "declined: it has no network card"),
            ("pml/mute", false, "not asked, since ob1 came first"),
            ("btl/sm", false, "excluded by the command line"),
            ("coll/sm", false, "its priority is negative"),
            ("coll/tuned", true, "for bcast\""),
            ("osc/sm", false, "not asked, since pt2pt came first"),
            ("hook/log", true, "by name"),
        ],
    );
}

#[test]
fn explain_leaves_the_hooks_files_alone() {
    let folder = TempDir::new().unwrap();
    let mut info = Installation::shared().command("tessera_info");
    info.current_dir(folder.path()).args(["--explain", "--mca", "hook", "trace,profile"]);
    info.run().succeeds().prints("* trace").is_quiet();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn explain_shows_how_far_a_job_that_cannot_start_came() {
    let plugins = samples(&["mca_pml_shy"]);
    let mut info = Installation::shared().command("tessera_info");
    info.env("TESSERA_MCA_mca_base_component_path", plugins.path());
    let outcome = info.args(["--explain", "--mca", "pml", "shy"]).run();
    outcome
        .fails()
        .prints("declined: it has no network card")
        .reports_once("no pml component can run");
}

#[test]
fn open_mpis_options_for_each_algorithm_draw_no_warning() {
    let job = Job::new("vendor/version").mca("coll_tuned_bcast_algorithm", 2);
    let job = job.mca("coll_tuned_bcast_algorithm_segmentsize", 4);
    let job = job.mca("coll_tuned_gather_algorithm_tree_fanout", 2);
    job.mca("coll_tuned_gather_algorithm_fanuot", 2).run().succeeds().reports_once("no parameter");
}
