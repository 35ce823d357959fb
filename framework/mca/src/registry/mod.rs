//! Everything that one process knows of parameters and components.

mod entry;
mod state;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tessera_sdk::need::Need;
use tessera_sdk::{Framework, Label, Result, component, error, fail, log, metric, parameter};

pub use entry::{Component, Status};

use self::entry::{Entry, Outcome};
use self::state::State;
use crate::console::CONSOLE;
use crate::discovery::{self, Candidate};
use crate::settings::Settings;
use crate::verdict::{Verdict, announce};
use crate::{Installation, Loaded, Metric, Owner, Source, Variable, spelling};

tessera_sdk::parameter! {
    /// Whether to warn of a plugin that cannot be loaded and was not asked for by name.
    static MCA_BASE_COMPONENT_SHOW_LOAD_ERRORS: Choice<ShowErrors> = ShowErrors::All, level 3;
}

tessera_sdk::choices! {
    enum ShowErrors { None = 0 => "none" | "false" | "no", All = 1 => "all" | "true" | "yes" }
}

pub struct Registry {
    installation: Installation,
    state: Mutex<State>,
}

impl Registry {
    /// Reads the settings, settles the parameters of this library, and finds the components.
    pub fn load(installation: &Installation) -> Result<Self> {
        Self::load_with(installation, env::vars_os())
    }

    /// As [`Self::load`], in another environment than the process's.
    pub fn load_with(
        installation: &Installation,
        environment: impl Iterator<Item = (OsString, OsString)>,
    ) -> Result<Self> {
        let settings = Settings::read(installation, environment)?;
        let mut state = State {
            warnings: settings.overruled().to_vec(),
            settings,
            entries: Vec::new(),
            variables: Vec::new(),
            metrics: Vec::new(),
            given: BTreeSet::new(),
        };
        let is_core = |label: &Label| {
            component::linked().all(|linked| linked.label.crate_name() != label.crate_name())
        };
        state.adopt(&Owner::Core, parameter::declared(), metric::declared(), is_core)?;
        for candidate in discovery::discover(installation, &mut state.warnings) {
            state.add_framework(&candidate.framework)?;
            state.entries.push(Entry { candidate, outcome: None });
        }
        log::forward_events(&CONSOLE, None);
        Ok(Self { installation: installation.clone(), state: Mutex::new(state) })
    }

    pub fn installation(&self) -> &Installation {
        &self.installation
    }

    /// The components of `F` that the user allows, highest priority first. Each is loaded once.
    pub fn components<F: Framework>(&self) -> Result<Vec<Loaded<F>>> {
        self.components_for(|_| true)
    }

    /// The same, but it leaves on disk the plugins whose need has not arisen.
    pub fn components_for<F: Framework>(
        &self,
        has_arisen: impl Fn(Need) -> bool,
    ) -> Result<Vec<Loaded<F>>> {
        let mut state = self.state();
        let list = state.add_framework(F::NAME)?;
        let filter = state.filter(F::NAME, &list)?;
        let mut components = Vec::new();
        for index in 0..state.entries.len() {
            let Candidate { framework, name, .. } = &state.entries[index].candidate;
            if framework != F::NAME {
                continue;
            }
            let name = name.clone();
            if !filter.admits(&name) {
                announce(F::NAME, &name, Verdict::Excluded, format_args!("by {}", list.source));
                continue;
            }
            let need = state.need(index);
            if !has_arisen(need) {
                if state.entries[index].outcome.is_none() {
                    announce(F::NAME, &name, Verdict::Unneeded, format_args!("{}", until(need)));
                }
                continue;
            }
            let was_named = filter.named().contains(&name);
            match state.load::<F>(index) {
                Outcome::Ready { checked, priority } => {
                    components.push(Loaded::new(checked, priority.bits() as i32, was_named));
                }
                Outcome::Unloadable(reason) if was_named => return Err(list.refuse(&reason)),
                Outcome::Unloadable(reason)
                    if MCA_BASE_COMPONENT_SHOW_LOAD_ERRORS.get() == ShowErrors::All =>
                {
                    state.warnings.push(format!("{reason}; going on without it"));
                }
                Outcome::Unloadable(_) => {}
                Outcome::Misconfigured(error) => return Err(error),
            }
        }
        components.sort_by_key(|component| Reverse(component.priority()));
        Ok(components)
    }

    /// Checks every framework's list against what is installed, so that a mistake in one that is
    /// loaded late does not stop a job that has long been running.
    pub fn check_lists(&self) -> Result<()> {
        let state = self.state();
        let mut lists =
            state.variables.iter().filter(|list| list.owner.framework() == Some(&list.name));
        lists.try_for_each(|list| state.filter(&list.name, list).map(drop))
    }

    /// Whether the user has set a parameter of some component of `framework`.
    pub fn has_settings_for(&self, framework: &str) -> bool {
        let state = self.state();
        let candidates = state.entries.iter().map(|entry| &entry.candidate);
        candidates.filter(|candidate| candidate.framework == framework).any(|candidate| {
            let prefix = format!("{framework}_{}_", candidate.name);
            state.settings.iter().any(|(setting, _)| setting.starts_with(&prefix))
        })
    }

    /// What the user should be told and has not been: call it again after loading a framework.
    pub fn warnings(&self) -> Vec<String> {
        let state = &mut *self.state();
        let known: Vec<_> = state.variables.iter().map(|variable| variable.name.as_str()).collect();
        let unopened = state
            .entries
            .iter()
            .filter(|entry| !matches!(entry.outcome, Some(Outcome::Ready { .. })));
        let unopened: Vec<_> = unopened
            .map(|entry| format!("{}_{}_", entry.candidate.framework, entry.candidate.name))
            .collect();
        let misspelt = spelling::warnings(&state.settings, &known, &unopened);
        state
            .warnings
            .drain(..)
            .chain(misspelt)
            .filter(|warning| state.given.insert(warning.clone()))
            .collect()
    }

    /// A framework's usable components and their changed parameters, as in `basic tuned
    /// coll_tuned_priority=5`. Ranks with the same text make the same choices.
    pub fn fingerprint(&self, framework: &str) -> String {
        let state = self.state();
        let filter = state.variable(framework).and_then(|list| state.filter(framework, list).ok());
        let is_in_use = |own: &str, name: &str| {
            own == framework && filter.as_ref().is_some_and(|filter| filter.admits(name))
        };
        // One that is not loaded counts, since MPI_T may have loaded it in only some ranks.
        let components = (state.entries.iter())
            .filter(|entry| matches!(entry.outcome, None | Some(Outcome::Ready { .. })))
            .map(|entry| &entry.candidate)
            .filter(|candidate| is_in_use(&candidate.framework, &candidate.name))
            .map(|candidate| candidate.name.clone());
        let changes: BTreeSet<_> = (state.variables.iter())
            .filter(|variable| {
                matches!(&variable.owner, Owner::Component { framework, name }
                    if is_in_use(framework, name) && variable.value() != variable.default())
            })
            .map(|variable| format!("{}={}", variable.name, variable.value()))
            .collect();
        components.chain(changes).collect::<Vec<_>>().join(" ")
    }

    /// Every component that was found, in order of framework and name.
    pub fn installed(&self) -> Vec<Component> {
        self.state().entries.iter().map(Entry::listing).collect()
    }

    /// The parameters known so far. Loading a component only appends to them.
    pub fn variables(&self) -> Vec<Variable> {
        self.state().variables.clone()
    }

    /// The metrics known so far. Loading a component only appends to them.
    pub fn metrics(&self) -> Vec<Metric> {
        self.state().metrics.clone()
    }

    /// Changes a parameter for the running program. Once a component is open, only a verbosity may.
    pub fn set(&self, name: &str, text: &str) -> Result<()> {
        let mut state = self.state();
        let variable = state.variables.iter_mut().find(|variable| variable.name == name);
        let variable = variable.ok_or_else(|| error!(ARG, "there is no parameter {name}"))?;
        if let Source::Override(place) = &variable.source {
            fail!(ACCESS, "the parameter {name} is locked by {place}");
        }
        variable.assign(text, &Source::Program)?;
        // It may have been a verbosity.
        log::forward_events(&CONSOLE, None);
        state.entries.iter().for_each(Entry::attach);
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why a plugin with this need stays on disk.
fn until(need: Need) -> &'static str {
    match need {
        Need::Network => "it is for a job that needs a network",
        Need::Request => "it is for a job that names it, or sets one of its parameters",
        Need::Packing => "no datatype has needed packing yet",
        Need::Hierarchy => "it is for a job on several hosts, or with many ranks on one",
        Need::Driver => "the program has not loaded its driver",
        Need::Always => "this step has no use for it",
    }
}
