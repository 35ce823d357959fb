//! What cargo knows of the source tree, and where it puts what it builds.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::command::Run;
use crate::fabric;

pub struct Workspace {
    metadata: Metadata,
    profile: &'static str,
    tailoring: Option<Tailoring>,
    /// Why the packages that need libfabric are left out, if they are.
    fabric_obstacle: Option<String>,
}

/// How a vendor's build differs from the ordinary one.
pub struct Tailoring {
    /// A second workspace, which is built too.
    pub generated: PathBuf,
    pub cpu: Option<String>,
    /// Packages that are not built.
    pub left_out: Vec<&'static str>,
    pub plugins: Vec<String>,
    pub replaced: Vec<Replacement>,
}

/// A package that the second workspace builds, with components linked in.
pub struct Replacement {
    pub package: &'static str,
    pub file: &'static str,
    /// Its name for that file, so that an ordinary build's stays as it is.
    pub built: String,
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
    features: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Workspace {
    pub fn read(profile: &'static str) -> Result<Self> {
        let json = cargo().args(["metadata", "--no-deps", "--format-version=1"]).read()?;
        let metadata = serde_json::from_slice(&json)?;
        Ok(Self { metadata, profile, tailoring: None, fabric_obstacle: fabric::obstacle() })
    }

    pub fn tailored(self, tailoring: Tailoring) -> Self {
        Self { tailoring: Some(tailoring), ..self }
    }

    /// Builds everything that an installation holds.
    pub fn build(&self) -> Result<()> {
        let mut build = self.build_all();
        build.args(self.features()).args(["--features", "tessera-sdk/bundled"]);
        for package in self.packages_in("tests").chain(self.packages_in("xtask")) {
            build.args(["--exclude", &package.name]);
        }
        let Some(Tailoring { generated, left_out, replaced, .. }) = &self.tailoring else {
            return build.run();
        };
        // Without a program, the others' dependencies could have other features, and be built anew.
        let libraries = replaced.iter().filter(|it| it.file.ends_with(".so")).map(|it| &it.package);
        build
            .args(left_out.iter().chain(libraries).flat_map(|package| ["--exclude", package]))
            .run()?;
        self.build_all().current_dir(generated).run()
    }

    fn build_all(&self) -> Command {
        let mut build = cargo();
        build
            .args(["build", "--workspace", "--profile", self.profile, "--target-dir"])
            .arg(self.target_folder());
        if let Some(cpu) = self.tailoring.as_ref().and_then(|it| it.cpu.as_ref()) {
            let flags = env::var("RUSTFLAGS").unwrap_or_default();
            build.env("RUSTFLAGS", format!("{flags} -Ctarget-cpu={cpu}"));
        }
        build
    }

    /// Builds the packages that have these targets.
    pub fn build_only(&self, targets: impl Iterator<Item: AsRef<str>>) -> Result<()> {
        let mut build = cargo();
        build.args(["build", "--profile", self.profile, "--features", "tessera-sdk/bundled"]);
        for target in targets {
            build.args(["--package", self.package_of(target.as_ref())?.0]);
        }
        build.run()
    }

    /// The options that turn on what this machine can build.
    pub fn features(&self) -> &[&str] {
        if self.fabric_obstacle.is_none() { &["--features", fabric::FEATURE] } else { &[] }
    }

    /// The components that cannot be built here, and why.
    pub fn unbuildable(&self) -> Option<(Vec<&str>, &str)> {
        Some((
            self.components_where(Package::needs_fabric).collect(),
            self.fabric_obstacle.as_ref()?,
        ))
    }

    pub fn builds(&self, package: &str) -> bool {
        self.tailoring.as_ref().is_none_or(|it| !it.left_out.contains(&package))
    }

    /// Whether a manifest is that of one of its packages.
    pub fn has(&self, manifest: &Path) -> bool {
        self.metadata.packages.iter().any(|package| package.manifest_path == manifest)
    }

    pub fn source(&self, path: &str) -> PathBuf {
        self.metadata.workspace_root.join(path)
    }

    /// A place under cargo's target folder.
    pub fn scratch(&self, path: &str) -> PathBuf {
        self.metadata.target_directory.join(path)
    }

    pub fn built(&self, file: &str) -> PathBuf {
        let replaced = self.tailoring.iter().flat_map(|it| &it.replaced).find(|it| it.file == file);
        self.target_folder().join(self.profile).join(replaced.map_or(file, |it| &it.built))
    }

    /// Code for another processor has its own, since it would otherwise replace everything.
    fn target_folder(&self) -> PathBuf {
        match self.tailoring.as_ref().and_then(|it| it.cpu.as_ref()) {
            Some(cpu) => self.scratch("vendor").join(cpu),
            None => self.metadata.target_directory.clone(),
        }
    }

    /// The components that are installed as files.
    pub fn plugins(&self) -> Vec<&str> {
        match &self.tailoring {
            Some(tailoring) => tailoring.plugins.iter().map(String::as_str).collect(),
            None => self.components().collect(),
        }
    }

    /// The name and the manifest of the package that has a target.
    pub fn package_of(&self, target: &str) -> Result<(&str, &Path)> {
        let mut packages = self.metadata.packages.iter();
        let package = packages.find(|package| package.targets.iter().any(|it| it.name == target));
        let package = package.with_context(|| format!("no package builds {target}"))?;
        Ok((&package.name, &package.manifest_path))
    }

    /// `mca_<framework>_<name>` for each component that can be built here.
    pub fn components(&self) -> impl Iterator<Item = &str> {
        self.components_where(|package| self.fabric_obstacle.is_none() || !package.needs_fabric())
    }

    fn components_where(&self, is_wanted: impl Fn(&Package) -> bool) -> impl Iterator<Item = &str> {
        let packages = self.packages_in("components").filter(move |package| is_wanted(package));
        let targets = packages.flat_map(|package| &package.targets);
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

impl Package {
    fn needs_fabric(&self) -> bool {
        self.features.contains_key(fabric::FEATURE)
    }
}

pub fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}
