//! The registry's tables, and the steps that add a framework or a component to them.

use std::collections::BTreeSet;

use tessera_sdk::need::Need;
use tessera_sdk::parameter::{Declaration, Integer, Text};
use tessera_sdk::{Framework, Label, Result, metric};

use super::entry::{Entry, Outcome};
use crate::discovery::{Candidate, Origin};
use crate::filter::Filter;
use crate::plugin::{self, Checked};
use crate::settings::Settings;
use crate::{Metric, Owner, Source, Variable, console, note};

pub(super) struct State {
    pub settings: Settings,
    pub entries: Vec<Entry>,
    pub variables: Vec<Variable>,
    pub metrics: Vec<Metric>,
    pub warnings: Vec<String>,
    /// The warnings that the registry has already returned.
    pub given: BTreeSet<String>,
}

impl State {
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// Declares a framework's own parameters, once, and returns its list of components.
    pub fn add_framework(&mut self, framework: &str) -> Result<Variable> {
        if let Some(list) = self.variable(framework) {
            return Ok(list.clone());
        }
        let owner = Owner::Framework(framework.into());
        let label =
            |name: String, help: String| Label::new(name.leak(), help.leak(), module_path!());
        let help = format!(
            "Which {framework} components may be used: only a,b, or all but ^a,b. Empty lets the library choose."
        );
        let list = leak(Declaration::new::<Text>(label(framework.into(), help), 1));
        let list = Variable::settle(&owner, list, &self.settings)?;
        let help = format!(
            "How much {framework} says: 1 what was chosen and why, 40 details, 100 everything."
        );
        let verbose =
            Declaration::new::<Integer>(label(format!("{framework}_base_verbose"), help), 2);
        let verbose = leak(verbose.within(-1_i64 as u64, i32::MAX as u64));
        self.variables.extend([list.clone(), Variable::settle(&owner, verbose, &self.settings)?]);
        console::add_framework(framework, verbose);
        Ok(list)
    }

    pub fn filter(&self, framework: &str, list: &Variable) -> Result<Filter> {
        let filter = Filter::parse(framework, list.declaration.text())
            .map_err(|allowed| list.refuse(&format!("it must be {allowed}")))?;
        let candidates = self.entries.iter().map(|entry| &entry.candidate);
        let installed: Vec<_> = candidates
            .filter(|each| each.framework == framework)
            .map(|each| each.name.as_str())
            .collect();
        match filter.named().iter().find(|name| !installed.contains(&name.as_str())) {
            None => Ok(filter),
            Some(name) => {
                let choices =
                    if installed.is_empty() { "none".into() } else { installed.join(", ") };
                Err(list.refuse(&format!(
                    "there is no {framework} component '{name:.200}'; installed: {choices}"
                )))
            }
        }
    }

    /// When a component is needed. One that the user's settings speak of always is.
    pub fn need(&self, index: usize) -> Need {
        let Candidate { framework, name, origin } = &self.entries[index].candidate;
        let Origin::Plugin(file) = origin else { return Need::Always };
        let prefix = format!("{framework}_{name}_");
        let is_about_it = |setting: &str| setting == framework || setting.starts_with(&prefix);
        let mut changed = self.variables.iter().filter(|each| each.source == Source::Program);
        let is_mentioned = self.settings.iter().any(|(setting, _)| is_about_it(setting))
            || changed.any(|variable| is_about_it(&variable.name));
        if is_mentioned { Need::Always } else { note::need_of(file) }
    }

    pub fn load<F: Framework>(&mut self, index: usize) -> Outcome {
        if let Some(outcome) = &self.entries[index].outcome {
            return outcome.clone();
        }
        let candidate = &self.entries[index].candidate;
        let (name, place) = (candidate.name.clone(), candidate.origin.to_string());
        let outcome = match plugin::load::<F>(candidate) {
            Ok(checked) => self.settle(index, checked).unwrap_or_else(Outcome::Misconfigured),
            Err(reason) => Outcome::Unloadable(format!(
                "{}/{name} ({place}) cannot be loaded: {reason}",
                F::NAME
            )),
        };
        match &outcome {
            Outcome::Ready { priority, .. } => {
                console::inform(
                    F::NAME,
                    format_args!("loaded {name} ({place}), priority {}", priority.bits() as i32),
                );
            }
            Outcome::Unloadable(reason) => console::inform(F::NAME, format_args!("{reason}")),
            Outcome::Misconfigured(_) => {}
        }
        self.entries[index].outcome = Some(outcome.clone());
        self.entries[index].attach();
        outcome
    }

    fn settle(&mut self, index: usize, checked: Checked) -> Result<Outcome> {
        let (Candidate { framework, name, origin }, descriptor) =
            (&self.entries[index].candidate, checked.descriptor);
        let owner = Owner::Component { framework: framework.clone(), name: name.clone() };
        let help = format!(
            "The rank of {name} among the {framework} components; the highest comes first."
        );
        let label = Label::new("priority", help.leak(), descriptor.label.crate_name());
        let priority =
            Declaration::new::<Integer>(label, 4).within(i32::MIN as u64, i32::MAX as u64);
        let priority = leak(priority.with_default(descriptor.priority as u64));
        // A plugin's library holds only its own declarations; this one holds every linked
        // component's.
        let is_plugin = matches!(origin, Origin::Plugin(_));
        let is_own =
            |label: &Label| is_plugin || label.crate_name() == descriptor.label.crate_name();
        let parameters = [priority].into_iter().chain(enumerate(descriptor.parameter));
        self.adopt(&owner, parameters, enumerate(descriptor.metric), is_own)?;
        Ok(Outcome::Ready { checked, priority })
    }

    pub fn adopt(
        &mut self,
        owner: &Owner,
        parameters: impl Iterator<Item = &'static Declaration>,
        metrics: impl Iterator<Item = &'static metric::Declaration>,
        is_own: impl Fn(&Label) -> bool,
    ) -> Result<()> {
        let parameters = parameters.filter(|declaration| is_own(&declaration.label));
        let variables =
            parameters.map(|declaration| Variable::settle(owner, declaration, &self.settings));
        self.variables.extend(variables.collect::<Result<Vec<_>>>()?);
        self.metrics.extend(metrics.filter(|declaration| is_own(&declaration.label)).map(
            |declaration| Metric {
                name: owner.full_name(&declaration.label),
                owner: owner.clone(),
                declaration,
            },
        ));
        Ok(())
    }
}

/// The registry's own declarations last as long as those that are statics.
fn leak(declaration: Declaration) -> &'static Declaration {
    Box::leak(Box::new(declaration))
}

fn enumerate<T>(
    nth: Option<extern "C" fn(usize) -> Option<&'static T>>,
) -> impl Iterator<Item = &'static T> {
    (0..).map_while(move |index| nth?(index))
}
