//! What was asked for, gathered once for every format. Its fields are the JSON's.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Serialize;
use tessera_mca::{Owner, Registry, Source, Status, Value, Variable};

use crate::options::Options;

/// The name under which the library's own parameters are listed.
const CORE: &str = "mpi";

#[derive(Serialize)]
pub struct Report {
    pub version: &'static str,
    /// The name that a vendor has given this build.
    pub vendor: Option<String>,
    pub prefix: String,
    /// Whether it has `accelerator/cuda`, be there a GPU or not.
    pub built_with_cuda_support: bool,
    pub components: Vec<Component>,
    pub parameters: Vec<Parameter>,
    pub metrics: Vec<Metric>,
}

#[derive(Serialize)]
pub struct Component {
    pub framework: String,
    pub name: String,
    /// None if it is linked in.
    pub file: Option<String>,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum State {
    Loaded {
        priority: i32,
        interface: String,
        description: &'static str,
    },
    Failed {
        reason: String,
    },
    Excluded,
    /// This library has no such framework.
    Unknown,
}

#[derive(Serialize)]
pub struct Parameter {
    pub name: String,
    #[serde(flatten)]
    pub group: Group,
    #[serde(serialize_with = "typed")]
    pub value: Value,
    #[serde(serialize_with = "typed")]
    pub default: Value,
    /// None for the default.
    pub source: Option<String>,
    pub locked: bool,
    pub allowed: String,
    /// The name of each value of a choice.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<&'static str>,
    pub level: u8,
    pub help: &'static str,
}

#[derive(Serialize)]
pub struct Metric {
    pub name: String,
    #[serde(flatten)]
    pub group: Group,
    pub class: String,
    pub help: &'static str,
}

#[derive(Serialize, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub framework: String,
    pub component: Option<String>,
}

impl Report {
    pub fn new(registry: &Registry, options: &Options) -> Result<Self> {
        let variables = registry.variables();
        let mut components: Vec<_> =
            registry.installed().into_iter().map(|each| Component::new(each, &variables)).collect();
        check_selection(&options.param, &components)?;
        let built_with_cuda_support =
            components.iter().any(|each| each.framework == "accelerator" && each.name == "cuda");
        let is_selected = |group: &Group| {
            let names = [&group.framework, group.component.as_deref().unwrap_or("base")];
            options.param.iter().zip(names).all(|(wanted, name)| wanted == "all" || wanted == name)
        };
        components.retain(|each| {
            is_selected(&Group {
                framework: each.framework.clone(),
                component: Some(each.name.clone()),
            })
        });

        let in_detail = options.all || !options.param.is_empty();
        let level = options.level.unwrap_or(if in_detail { 9 } else { 0 });
        let mut parameters: Vec<_> = variables.iter().map(Parameter::new).collect();
        parameters.retain(|each| {
            is_selected(&each.group) && (each.level <= level || each.source.is_some())
        });
        parameters.sort_by_key(|each| (each.group.clone(), each.name.clone()));

        let mut metrics: Vec<_> = registry.metrics().iter().map(Metric::new).collect();
        metrics.retain(|each| in_detail && is_selected(&each.group));
        metrics.sort_by_key(|each| each.name.clone());

        let prefix = registry.installation().prefix().display().to_string();
        let vendor = registry.installation().vendor_name();
        Ok(Self {
            version: env!("CARGO_PKG_VERSION"),
            vendor,
            prefix,
            built_with_cuda_support,
            components,
            parameters,
            metrics,
        })
    }
}

fn check_selection(selection: &[String], components: &[Component]) -> Result<()> {
    let check = |kind: &str, name: Option<&String>, known: BTreeSet<&str>| {
        let Some(name) = name.filter(|name| *name != "all") else { return Ok(()) };
        let choices = Vec::from_iter(known.iter().copied()).join(", ");
        ensure!(
            known.contains(name.as_str()),
            "there is no {kind} '{name}'; the choices are all, {choices}"
        );
        Ok(())
    };
    let frameworks = components.iter().map(|each| each.framework.as_str());
    check("framework", selection.first(), frameworks.chain([CORE]).collect())?;
    let members = components.iter().filter(|each| {
        selection
            .first()
            .is_some_and(|framework| framework == "all" || *framework == each.framework)
    });
    check(
        "component",
        selection.get(1),
        members.map(|each| each.name.as_str()).chain(["base"]).collect(),
    )
}

impl Component {
    fn new(component: tessera_mca::Component, variables: &[Variable]) -> Self {
        let tessera_mca::Component { framework, name, file, status } = component;
        let has_list =
            variables.iter().any(|list| list.name == framework && list.value() != list.default());
        let state = match status {
            Status::Loaded { descriptor, priority } => State::Loaded {
                priority,
                interface: descriptor.version.to_string(),
                description: descriptor.label.help(),
            },
            Status::Failed(reason) => State::Failed { reason },
            Status::NotLoaded if has_list => State::Excluded,
            Status::NotLoaded => State::Unknown,
        };
        Self { framework, name, file: file.map(|file| file.display().to_string()), state }
    }
}

impl Parameter {
    fn new(variable: &Variable) -> Self {
        let synonyms = variable.declaration.names().chunk_by(|a, b| a.number == b.number);
        Self {
            name: variable.name.clone(),
            group: Group::of(&variable.owner),
            value: variable.value(),
            default: variable.default(),
            source: (variable.source != Source::Default).then(|| variable.source.to_string()),
            locked: matches!(variable.source, Source::Override(_)),
            allowed: variable.allowed(),
            choices: synonyms.map(|names| names[0].text()).collect(),
            level: variable.declaration.level,
            help: variable.declaration.label.help(),
        }
    }
}

impl Metric {
    fn new(metric: &tessera_mca::Metric) -> Self {
        Self {
            name: metric.name.clone(),
            group: Group::of(&metric.owner),
            class: format!("{:?}", metric.declaration.class).to_lowercase(),
            help: metric.declaration.label.help(),
        }
    }
}

impl Group {
    fn of(owner: &Owner) -> Self {
        let component =
            if let Owner::Component { name, .. } = owner { Some(name.clone()) } else { None };
        Self { framework: owner.framework().unwrap_or(CORE).into(), component }
    }
}

fn typed<S: serde::Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    match *value {
        Value::Integer(number) => serializer.serialize_i64(number),
        Value::Size(size) => serializer.serialize_u64(size),
        Value::Real(real) => serializer.serialize_f64(real),
        Value::Flag(flag) => serializer.serialize_bool(flag),
        Value::Text(text) | Value::Choice { name: text, .. } => serializer.serialize_str(text),
    }
}
