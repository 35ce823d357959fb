//! Chooses a collective's algorithm by its size and its ranks, from rules that are data. It knows
//! nothing of where ranks are.
#![forbid(unsafe_code)]

mod catalogue;
mod forced;
mod module;
mod rules;

use std::rc::Rc;

use tessera_sdk::coll::{self, Component, ComponentHandle, ModuleHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result};

use crate::module::Module;
use crate::rules::Rules;

tessera_sdk::export_component! {
    /// Algorithms chosen by message size and number of ranks.
    framework: coll, name: "tuned", priority: 30, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

tessera_sdk::parameter! {
    /// A TOML file of rules that come before the built-in ones. Every rank must read the same
    /// rules.
    static RULES_FILE: Text = "", level 4;
}

fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    // To decline would leave this rank with other algorithms than those that can read the file.
    let rules = Rules::load(RULES_FILE.get()).unwrap_or_else(|error| host.abort(error));
    Ok(ComponentHandle::new(Tuned { host, rules: Rc::new(rules) }))
}

struct Tuned {
    host: &'static HostHandle,
    rules: Rc<Rules>,
}

impl Component for Tuned {
    fn query(self: &Rc<Self>, communicator: &CommunicatorHandle) -> Result<ModuleHandle> {
        if communicator.remote_size().is_some() {
            return Err(coll::decline("it is an intercommunicator"));
        }
        if communicator.size() == 1 {
            return Err(coll::decline("one rank needs no algorithm"));
        }
        Ok(ModuleHandle::of(self.host, Module::new(self.host, self.rules.clone())))
    }

    fn takes_device_buffers(&self) -> bool {
        true
    }
}
