//! The steps that the tests share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tessera_tests::{Installation, Job, Outcome, Run, repository};

pub fn tool() -> Command {
    Installation::shared().command("tessera_component")
}

pub fn check(plugin: &Path, options: &[&str]) -> Outcome {
    tool().arg("check").arg(plugin).args(options).run_within(600)
}

/// The crate that `tessera_component new` writes into an empty folder.
pub struct Crate {
    folder: TempDir,
    framework: &'static str,
    name: &'static str,
}

impl Crate {
    /// No two tests use one name in a framework, since they share a target folder.
    pub fn new(framework: &'static str, name: &'static str) -> Self {
        let folder = TempDir::new().unwrap();
        tool().args(["new", framework, name]).current_dir(&folder).run().succeeds().is_quiet();
        Self { folder, framework, name }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(self.name).join(file)
    }

    /// Builds it, and gives a folder with the plugin alone in it.
    pub fn build(&self) -> Plugin {
        // The SDK is compiled once for all, and quickly.
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("components");
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--release"])
            .current_dir(self.path(""))
            .env("CARGO_TARGET_DIR", &target);
        cargo.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CARGO_NET_OFFLINE", "true");
        cargo.run_within(1800).succeeds().never_says("warning");
        let plugin = Plugin::called(&format!("libmca_{}_{}.so", self.framework, self.name));
        fs::copy(target.join("release").join(plugin.file.file_name().unwrap()), &plugin.file)
            .unwrap();
        plugin
    }
}

#[track_caller]
pub fn edit(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{} no longer has {old:?}", file.display());
    fs::write(file, text.replacen(old, new, 1)).unwrap();
}

pub struct Plugin {
    pub folder: TempDir,
    pub file: PathBuf,
}

impl Plugin {
    fn called(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Self { file: folder.path().join(name), folder }
    }

    /// The example component in C, built by `compiler`.
    pub fn in_c(mut compiler: Command) -> Self {
        let plugin = Self::called("mca_coll_star.so");
        compiler.args(["-std=c11", "-Wall", "-Werror", "-shared", "-fPIC"]);
        compiler.arg(repository().join("examples/component-in-c/mca_coll_star.c"));
        compiler.arg("-o").arg(&plugin.file).run().succeeds();
        plugin
    }

    /// A job in which the plugin is found, whose ranks make a broadcast, a sum and a message.
    pub fn job(&self) -> Job<'static> {
        let job = Job::new("mca/three_calls").ranks(3);
        job.mca("mca_base_component_path", self.folder.path().display())
    }
}
