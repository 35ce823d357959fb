//! Lists the components that could be loaded. It opens none of them.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use tessera_sdk::component::{self, Descriptor};

use crate::Installation;

tessera_sdk::parameter! {
    /// More folders of plugins, separated by colons. They are searched before the installation's.
    pub(crate) static MCA_BASE_COMPONENT_PATH: Text = "", level 3;
}

pub(crate) struct Candidate {
    pub framework: String,
    pub name: String,
    pub origin: Origin,
}

pub(crate) enum Origin {
    Linked(&'static Descriptor),
    Plugin(PathBuf),
}

/// The first of each name, in order of framework and name. Unreadable folders draw a warning.
pub(crate) fn discover(installation: &Installation, warnings: &mut Vec<String>) -> Vec<Candidate> {
    let mut found = Vec::new();
    for folder in
        MCA_BASE_COMPONENT_PATH.get().split([':', ',']).filter(|folder| !folder.is_empty())
    {
        match plugins_in(Path::new(folder)) {
            Ok(plugins) => found.extend(plugins),
            Err(error) => warnings
                .push(format!("cannot search {folder} (in mca_base_component_path): {error}")),
        }
    }
    found.extend(component::linked().map(|descriptor| Candidate {
        framework: descriptor.framework.into(),
        name: descriptor.label.name(),
        origin: Origin::Linked(descriptor),
    }));
    match plugins_in(&installation.plugins()) {
        Ok(plugins) => found.extend(plugins),
        // A static build needs no such folder.
        Err(error) if error.kind() == ErrorKind::NotFound && !found.is_empty() => {}
        Err(error) => {
            warnings.push(format!("cannot search {}: {error}", installation.plugins().display()))
        }
    }
    found.sort_by(|a, b| (&a.framework, &a.name).cmp(&(&b.framework, &b.name)));
    found.dedup_by(|a, b| a.framework == b.framework && a.name == b.name);
    found
}

fn plugins_in(folder: &Path) -> io::Result<Vec<Candidate>> {
    let mut files =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files.into_iter().filter_map(plugin).collect())
}

/// A file is a plugin if it is called `mca_<framework>_<name>.so`, perhaps after cargo's `lib`.
fn plugin(file: PathBuf) -> Option<Candidate> {
    let stem = file.file_name()?.to_str()?.strip_suffix(".so")?;
    let (framework, name) =
        stem.strip_prefix("lib").unwrap_or(stem).strip_prefix("mca_")?.split_once('_')?;
    Some(Candidate { framework: framework.into(), name: name.into(), origin: Origin::Plugin(file) })
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Linked(_) => formatter.write_str("linked in"),
            Self::Plugin(file) => file.display().fmt(formatter),
        }
    }
}
