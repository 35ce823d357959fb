//! The settings that the run begins with, as `tessera_info` gives them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::options::Options;

pub const RULES_FILE: &str = "coll_tuned_rules_file";

pub struct Start {
    info: PathBuf,
    /// What the command line sets.
    pub settings: BTreeMap<String, String>,
    parameters: Vec<Parameter>,
}

#[derive(Deserialize)]
pub struct Parameter {
    pub name: String,
    pub value: Value,
    pub default: Value,
    pub source: Option<String>,
    pub locked: bool,
    #[serde(default)]
    pub choices: Vec<String>,
}

impl Start {
    pub fn read(prefix: &Path, options: &Options) -> Result<Self> {
        #[derive(Deserialize)]
        struct Listing {
            parameters: Vec<Parameter>,
        }
        let is_setting = |word: &&std::ffi::OsString| {
            word.to_str()
                .is_some_and(|it| matches!(it.trim_start_matches('-'), "mca" | "gmca" | "tune"))
        };
        if let Some(option) = options.launch.iter().find(is_setting) {
            anyhow::bail!("give {} before the --, so that tuning starts from it", option.display());
        }
        let mut settings: BTreeMap<_, _> = options
            .mca
            .as_chunks()
            .0
            .iter()
            .map(|[name, value]| (name.clone(), value.clone()))
            .collect();
        settings.extend(options.tune.clone().map(|file| ("mca_base_tune_files".into(), file)));

        let mut start =
            Self { info: prefix.join("bin/tessera_info"), settings, parameters: Vec::new() };
        let output = start.ask(&["--all", "--json"])?;
        let complaints = String::from_utf8_lossy(&output.stderr).replace("tessera_info: ", "");
        ensure!(output.status.success(), complaints.trim().to_owned());
        eprint!("{complaints}");
        start.parameters = serde_json::from_slice::<Listing>(&output.stdout)?.parameters;
        Ok(start)
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    /// One that exists in this build, and is not locked.
    pub fn adjustable(&self, name: &str) -> Option<&Parameter> {
        self.parameter(name).filter(|parameter| !parameter.locked)
    }

    pub fn rules_file(&self) -> Option<&str> {
        self.parameter(RULES_FILE)?.value.as_str().filter(|file| !file.is_empty())
    }

    /// Whether a value is in its parameter's range.
    pub fn allows(&self, name: &str, value: u64) -> bool {
        self.ask(&["--mca", name, &value.to_string()]).is_ok_and(|output| output.status.success())
    }

    fn ask(&self, arguments: &[&str]) -> Result<Output> {
        let settings = self.settings.iter().flat_map(|(name, value)| ["--mca", name, value]);
        let output = Command::new(&self.info).args(settings).args(arguments).output();
        output.with_context(|| format!("cannot run {}", self.info.display()))
    }
}
