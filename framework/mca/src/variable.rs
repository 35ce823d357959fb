//! Parameters and metrics under their full names, as users and tools see them.

use std::ptr;

use tessera_sdk::parameter::Declaration;
use tessera_sdk::{Error, Label, Result, error, metric};

use crate::Source;
use crate::discovery::MCA_BASE_COMPONENT_PATH;
use crate::settings::{MCA_BASE_TUNE_FILES, Settings};
use crate::value::{self, Value};

/// What declared a parameter or a metric.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Core,
    Framework(String),
    Component { framework: String, name: String },
}

impl Owner {
    pub fn framework(&self) -> Option<&str> {
        match self {
            Self::Core => None,
            Self::Framework(framework) | Self::Component { framework, .. } => Some(framework),
        }
    }

    pub(crate) fn full_name(&self, label: &Label) -> String {
        match self {
            Self::Core | Self::Framework(_) => label.name(),
            Self::Component { framework, name } => format!("{framework}_{name}_{}", label.name()),
        }
    }
}

#[derive(Clone)]
pub struct Metric {
    pub name: String,
    pub owner: Owner,
    pub declaration: &'static metric::Declaration,
}

/// A parameter, and where its value came from.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub owner: Owner,
    pub declaration: &'static Declaration,
    pub source: Source,
}

impl Variable {
    /// Gives a parameter the value that `settings` have for it.
    pub(crate) fn settle(
        owner: &Owner,
        declaration: &'static Declaration,
        settings: &Settings,
    ) -> Result<Self> {
        let name = owner.full_name(&declaration.label);
        let mut variable =
            Self { name, owner: owner.clone(), declaration, source: Source::Default };
        if let Some(setting) = settings.get(&variable.name) {
            variable.assign(&setting.value, &setting.source)?;
        }
        Ok(variable)
    }

    pub(crate) fn assign(&mut self, text: &str, source: &Source) -> Result<()> {
        value::assign(self.declaration, text).ok_or_else(|| {
            bad_value(&self.name, text, source, &format!("it must be {}", self.allowed()))
        })?;
        self.source = source.clone();
        Ok(())
    }

    pub fn value(&self) -> Value {
        Value::current(self.declaration)
    }

    pub fn default(&self) -> Value {
        Value::default(self.declaration)
    }

    /// The values that it accepts, in words.
    pub fn allowed(&self) -> String {
        value::allowed(self.declaration)
    }

    /// Whether it only governs what is printed, and so may change while components are open.
    pub fn is_verbosity(&self) -> bool {
        self.name.ends_with("_base_verbose")
    }

    /// Whether it says where to find settings or plugins, and so did all its work at loading.
    pub fn is_spent(&self) -> bool {
        [&MCA_BASE_TUNE_FILES, &MCA_BASE_COMPONENT_PATH]
            .iter()
            .any(|spent| ptr::eq(spent.declaration(), self.declaration))
    }

    /// The error for a value that has the right type, but cannot be used.
    pub(crate) fn refuse(&self, reason: &str) -> Error {
        bad_value(&self.name, &self.value().to_string(), &self.source, reason)
    }
}

fn bad_value(name: &str, text: &str, source: &Source, reason: &str) -> Error {
    error!(
        OTHER,
        "the parameter {name} is '{:.200}' (from {source}), but {reason}",
        text.escape_debug().to_string()
    )
}
