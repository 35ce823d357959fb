//! One component that was found, and what became of it.

use std::path::PathBuf;

use tessera_sdk::component::Descriptor;
use tessera_sdk::parameter::Declaration;
use tessera_sdk::{Error, log};

use crate::console::CONSOLE;
use crate::discovery::{Candidate, Origin};
use crate::plugin::Checked;

pub(super) struct Entry {
    pub candidate: Candidate,
    pub outcome: Option<Outcome>,
}

#[derive(Clone)]
pub(super) enum Outcome {
    Ready {
        checked: Checked,
        priority: &'static Declaration,
    },
    /// The file is at fault.
    Unloadable(String),
    /// One of its parameters has a bad value.
    Misconfigured(Error),
}

/// A component, for a listing.
pub struct Component {
    pub framework: String,
    pub name: String,
    /// None if it is linked in.
    pub file: Option<PathBuf>,
    pub status: Status,
}

pub enum Status {
    /// It is excluded, or its framework has not been needed.
    NotLoaded,
    Failed(String),
    Loaded {
        descriptor: &'static Descriptor,
        priority: i32,
    },
}

impl Status {
    /// Why the component could not be loaded.
    pub fn failure(&self) -> Option<&str> {
        if let Self::Failed(reason) = self { Some(reason) } else { None }
    }
}

impl Entry {
    /// Connects a plugin's events and panics. A linked component shares this library's.
    pub fn attach(&self) {
        let Candidate { framework, name, origin } = &self.candidate;
        if let (Origin::Plugin(_), Some(Outcome::Ready { checked, .. })) = (origin, &self.outcome)
            && let Some(attach) = checked.descriptor.attach
        {
            attach(&CONSOLE, log::Text::from_str(format!("mca_{framework}_{name}").leak()));
        }
    }

    pub fn listing(&self) -> Component {
        let Candidate { framework, name, origin } = &self.candidate;
        let status = match &self.outcome {
            None => Status::NotLoaded,
            Some(Outcome::Ready { checked, priority }) => {
                Status::Loaded { descriptor: checked.descriptor, priority: priority.bits() as i32 }
            }
            Some(Outcome::Unloadable(reason)) => Status::Failed(reason.clone()),
            Some(Outcome::Misconfigured(error)) => Status::Failed(error.to_string()),
        };
        let file = match origin {
            Origin::Plugin(file) => Some(file.clone()),
            Origin::Linked(_) => None,
        };
        Component { framework: framework.clone(), name: name.clone(), file, status }
    }
}
