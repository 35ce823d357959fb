//! Installs what component authors need: their tool, the C header, and the SDK's source.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use toml::{Table, Value, toml};

use crate::command::Run;
use crate::prefix::{Mode, Prefix};
use crate::workspace::Workspace;

const SOURCE: &str = "framework/sdk";
const DESTINATION: &str = "share/tessera/sdk";

pub fn install(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    let tool = workspace.built("tessera_component");
    prefix.copy(&tool, "bin/tessera_component", Mode::Executable)?;
    let header = Command::new(tool).arg("header").read()?;
    prefix.write("include/tessera/component.h", &header, Mode::Data)?;

    let copy = |source: &str, name: &str| {
        copy_tree(prefix, &workspace.source(source), &format!("{DESTINATION}/{name}"))
    };
    for name in ["README.md", "build.rs", "macros", "src"] {
        copy(&format!("{SOURCE}/{name}"), name)?;
    }
    copy("Cargo.lock", "Cargo.lock")?;
    prefix.write(&format!("{DESTINATION}/Cargo.toml"), manifest(workspace)?.as_bytes(), Mode::Data)
}

fn copy_tree(prefix: &Prefix, source: &Path, name: &str) -> Result<()> {
    if !source.is_dir() {
        return prefix.copy(source, name, Mode::Data);
    }
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        copy_tree(prefix, &entry.path(), &format!("{name}/{}", entry.file_name().display()))?;
    }
    Ok(())
}

/// The SDK's manifest as the root of a workspace, which gives it what it inherits from ours.
fn manifest(workspace: &Workspace) -> Result<String> {
    let read =
        |name: &str| -> Result<Table> { Ok(fs::read_to_string(workspace.source(name))?.parse()?) };
    let Some(Value::Table(mut inherited)) = read("Cargo.toml")?.remove("workspace") else {
        anyhow::bail!("Cargo.toml has no workspace");
    };
    inherited.insert("members".into(), vec!["macros"].into());
    let dependencies = inherited["dependencies"].as_table_mut().context("no dependencies")?;
    dependencies.retain(|_, dependency| dependency.get("path").is_none());
    dependencies.extend(toml! { tessera-sdk-macros = { path = "macros" } });
    let mut manifest = read(&format!("{SOURCE}/Cargo.toml"))?;
    manifest.insert("workspace".into(), inherited.into());
    Ok(manifest.to_string())
}
