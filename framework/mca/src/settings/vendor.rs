//! The profile that a vendor's installation was built from. The installer has checked its form.

use tessera_sdk::Result;

use super::{Layer, Source, optional_file};
use crate::Installation;

#[derive(Default)]
pub(crate) struct Vendor {
    pub name: Option<String>,
    pub(super) defaults: Layer,
    pub(super) locked: Layer,
}

impl Vendor {
    pub(crate) fn read(installation: &Installation) -> Result<Self> {
        let folder = installation.prefix().join("share/tessera");
        let mut vendor = Self::default();
        for (key, mut setting) in optional_file(&folder.join("vendor.toml"), Source::File)? {
            if key == "name" {
                vendor.name = Some(setting.value);
            } else if key == "rules" {
                setting.value = folder.join("vendor-rules.toml").display().to_string();
                vendor.defaults.push(("coll_tuned_rules_file".into(), setting));
            } else if let Some(name) = key.strip_prefix("defaults_") {
                vendor.defaults.push((name.into(), setting));
            } else if let (Some(name), Source::File(place)) =
                (key.strip_prefix("locked_"), &setting.source)
            {
                setting.source = Source::Override(place.clone());
                vendor.locked.push((name.into(), setting));
            }
        }
        Ok(vendor)
    }
}
