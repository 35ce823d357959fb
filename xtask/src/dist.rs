//! Packages an installation as a Python wheel and as a tarball.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::command::Run;
use crate::install::install;
use crate::workspace::Workspace;

pub fn dist(workspace: &Workspace, from: Option<PathBuf>, output: Option<PathBuf>) -> Result<()> {
    let output = output.unwrap_or_else(|| workspace.scratch("dist"));
    fs::create_dir_all(&output).with_context(|| format!("cannot create {}", output.display()))?;
    // A new folder, since an old one may hold files that this version lacks.
    let fresh = tempfile::tempdir_in(&output)?;
    let prefix = match from {
        Some(prefix) => prefix,
        None => install(workspace, &fresh.path().join("prefix"))?.root().into(),
    };

    let name = format!("tessera-mpi-{}-{}", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    let tarball = output.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--gzip",
        "--owner=0",
        "--group=0",
        "--sort=name",
        "--force-local",
        "--file",
    ])
    .arg(&tarball);
    tar.arg(format!("--transform=s|^\\.|{name}|S"))
        .arg("--directory")
        .arg(&prefix)
        .arg(".")
        .run()?;
    println!("{}", tarball.display());

    Command::new("python3")
        .arg(workspace.source("packaging/tessera_wheel.py"))
        .arg(prefix)
        .arg(output)
        .run()
}
