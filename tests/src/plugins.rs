//! The plugins in `tests/plugins`, which are not installed.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::installation::build_folder;
use crate::{Run, repository};

/// A folder for `mca_base_component_path`, with the library of `package` under each of `names`.
pub fn test_plugins(package: &str, names: &[&str]) -> TempDir {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args([
        "build",
        "--message-format=json-render-diagnostics",
        "--package",
        package,
    ]);
    let build = cargo.run_within(1800);
    let mut messages =
        build.succeeds().stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let artifact = messages.rfind(|message| message["target"]["crate_types"][0] == "cdylib");
    let artifact = artifact.expect("the package is a plugin");
    let library = artifact["filenames"][0].as_str().expect("cargo names the file");

    let folder = TempDir::new_in(build_folder()).expect("the build folder is writable");
    for name in names {
        fs::copy(library, folder.path().join(format!("{name}.so")))
            .expect("the plugin has been built");
    }
    folder
}
