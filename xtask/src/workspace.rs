//! What cargo knows of the source tree, and where it puts what it builds.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;

use crate::command::Run;

pub struct Workspace {
    metadata: Metadata,
    profile: &'static str,
}

#[derive(Deserialize)]
struct Metadata {
    workspace_root: PathBuf,
    target_directory: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Workspace {
    pub fn read(profile: &'static str) -> Result<Self> {
        let json = cargo().args(["metadata", "--no-deps", "--format-version=1"]).read()?;
        Ok(Self { metadata: serde_json::from_slice(&json)?, profile })
    }

    /// Builds everything that an installation holds.
    pub fn build(&self) -> Result<()> {
        let mut build = cargo();
        build.args(["build", "--workspace", "--profile", self.profile]);
        for package in self.packages_in("tests").chain(self.packages_in("xtask")) {
            build.args(["--exclude", &package.name]);
        }
        build.run()
    }

    pub fn source(&self, path: &str) -> PathBuf {
        self.metadata.workspace_root.join(path)
    }

    /// A place under cargo's target folder.
    pub fn scratch(&self, path: &str) -> PathBuf {
        self.metadata.target_directory.join(path)
    }

    pub fn built(&self, file: &str) -> PathBuf {
        self.scratch(self.profile).join(file)
    }

    /// `mca_<framework>_<name>` for each component.
    pub fn components(&self) -> impl Iterator<Item = &str> {
        let targets = self.packages_in("components").flat_map(|package| &package.targets);
        targets.map(|target| target.name.as_str()).filter(|name| name.starts_with("mca_"))
    }

    fn packages_in(&self, folder: &str) -> impl Iterator<Item = &Package> {
        let folder = self.source(folder);
        self.metadata
            .packages
            .iter()
            .filter(move |package| package.manifest_path.starts_with(&folder))
    }
}

pub fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}
