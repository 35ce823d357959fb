//! The tasks that build an installation and then try it: the demo, the tests and the outside
//! suites.

use std::fs;
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::command::Run;
use crate::install::{install, install_for_one_host};
use crate::prefix::Prefix;
use crate::workspace::{Workspace, cargo};

const MPICH_SLICE: &[&str] = &["attr", "comm", "errhan", "group", "info", "init", "mpi_t", "topo"];
const MPI4PY_SLICE: &[&str] =
    &["test_p2p_buf", "test_cco_buf", "test_datatype", "test_rma", "test_io"];
const APPLICATIONS_SLICE: &[&str] = &["petsc:debian", "nwchem:debian"];

pub fn demo(workspace: &Workspace) -> Result<()> {
    let prefix = install_for_one_host(workspace, &workspace.scratch("demo"))?;
    let heat = workspace.scratch("heat");
    let mut compile = Command::new(prefix.path("bin/mpicc"));
    compile
        .arg("-O2")
        .arg(workspace.source("examples/heat.c"))
        .args(["-lm", "-o"])
        .arg(&heat)
        .run()?;
    Command::new(prefix.path("bin/mpirun")).args(["-n", "4"]).arg(&heat).run()?;
    println!("For your own programs, run `cargo xtask install --prefix DIR`.");
    Ok(())
}

pub fn test(workspace: &Workspace, filter: Option<&str>) -> Result<()> {
    let prefix = stage(workspace)?;
    let mut tests = cargo();
    tests.args(["test", "--workspace", "--no-fail-fast"]).args(workspace.features()).args(filter);
    tests.env("TESSERA_TEST_PREFIX", prefix.root()).run()
}

pub fn conformance(workspace: &Workspace, slice: bool) -> Result<()> {
    let prefix = stage(workspace)?;
    let suite = |name: &str, arguments: &[&[&str]]| {
        let mut suite = Command::new(workspace.source("tests/suites").join(name));
        suite.arg(prefix.root()).args(arguments.concat());
        suite
    };
    let mpich = |areas: &[&str]| suite("mpich-tests", &[&["--min-percent", "98.5"], areas]);
    let mpi4py = |ranks: &str, tests: &[&str]| suite("mpi4py-tests", &[&[ranks], tests]);
    if slice {
        let applications = suite("applications", &[APPLICATIONS_SLICE]);
        return run_all([mpich(MPICH_SLICE), mpi4py("2", MPI4PY_SLICE), applications]);
    }
    let mut over_messages = mpich(&["rma"]);
    over_messages.env("TESSERA_MCA_osc", "pt2pt");
    let mpi4py = ["1", "2", "3"].map(|ranks| mpi4py(ranks, &[]));
    run_all([mpich(&[]), over_messages, suite("applications", &[])].into_iter().chain(mpi4py))
}

pub fn reference(workspace: &Workspace, only_check: bool) -> Result<()> {
    let mut info = Command::new(stage(workspace)?.path("bin/tessera_info"));
    // A developer's own settings could add or exclude components.
    let fresh = info.env_clear().args(["--all", "--markdown"]).read()?;
    let page = workspace.source("docs/parameter-reference.md");
    if !only_check {
        return Ok(fs::write(page, fresh)?);
    }
    ensure!(fs::read(&page)? == fresh, "{} is stale; run `cargo xtask reference`", page.display());
    Ok(())
}

fn stage(workspace: &Workspace) -> Result<Prefix> {
    install(workspace, &workspace.scratch("prefix"))
}

/// Goes on after a failure, so that one run shows them all.
fn run_all(commands: impl IntoIterator<Item = Command>) -> Result<()> {
    let failures: Vec<_> = (commands.into_iter().filter_map(|mut command| command.run().err()))
        .map(|error| format!("{error:#}"))
        .collect();
    if !failures.is_empty() {
        bail!(failures.join("\n"));
    }
    Ok(())
}
