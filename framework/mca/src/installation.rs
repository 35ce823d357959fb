//! Finds the installation that this code is part of, wherever it has been moved.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tessera_sdk::{Result, fail};

use crate::libraries;
use crate::settings::Vendor;

/// A tree with `bin/`, `lib/tessera/` and `etc/`.
#[derive(Clone, Debug)]
pub struct Installation {
    prefix: PathBuf,
}

impl Installation {
    /// The tree above the library or program that holds this code.
    pub fn locate() -> Result<Self> {
        let file = match libraries::own().map_or_else(env::current_exe, fs::canonicalize) {
            Ok(file) => file,
            Err(error) => fail!(OTHER, "cannot find Tessera's own files: {error}"),
        };
        Ok(Self::at(file.ancestors().nth(2).unwrap_or(Path::new("/"))))
    }

    pub fn at(prefix: impl Into<PathBuf>) -> Self {
        Self { prefix: prefix.into() }
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// What its vendor calls it. A damaged profile gives none here, and stops a job as it starts.
    pub fn vendor_name(&self) -> Option<String> {
        Vendor::read(self).ok()?.name
    }

    pub fn plugins(&self) -> PathBuf {
        self.prefix.join("lib/tessera")
    }

    pub fn configuration(&self) -> PathBuf {
        self.prefix.join("etc")
    }
}
