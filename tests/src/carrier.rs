//! The ways in which a message can travel, for suites that run over each.

use crate::{Installation, Job, optional};

/// The settings that make messages take one way.
#[derive(Clone, Copy)]
pub struct Carrier {
    settings: &'static [(&'static str, &'static str)],
    /// The plugin that it needs, if a build may lack that.
    plugin: Option<&'static str>,
}

impl Carrier {
    pub const SM: Self = Self::new(&[("btl", "self,sm")]);
    pub const TCP: Self = Self::new(&[("btl", "self,tcp")]);
    pub const OFI: Self = Self::new(&[("btl", "self,ofi")]).needing("btl_ofi");
    pub const CM: Self = Self::new(&[("pml", "cm")]).needing("pml_cm");

    pub const fn new(settings: &'static [(&'static str, &'static str)]) -> Self {
        Self { settings, plugin: None }
    }

    pub const fn needing(self, plugin: &'static str) -> Self {
        Self { plugin: Some(plugin), ..self }
    }

    /// Two ranks of `tests/programs/<name>.c`, unless the test must skip.
    #[track_caller]
    pub fn job(self, name: &str) -> Option<Job<'static>> {
        if let Some(plugin) = self.plugin {
            let file = Installation::shared().prefix().join(format!("lib/tessera/mca_{plugin}.so"));
            optional("a build with libfabric", file.exists().then_some(()))?;
        }
        Some(self.apply(Job::new(name)))
    }

    pub fn apply(self, job: Job<'_>) -> Job<'_> {
        self.settings.iter().fold(job, |job, (name, value)| job.mca(name, value))
    }
}
