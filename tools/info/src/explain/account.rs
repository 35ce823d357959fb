//! What the library recorded, sorted by component. Its fields are the JSON's.

use std::io::{self, Write};

use serde::Serialize;
use tessera_mca::verdict::{Record, Verdict};
use tessera_mca::{Component, Status};

use super::probe::{Probe, Step};

const WIDTH: usize = 100;
const FRAMEWORKS: &[(&str, &str)] = &[
    ("pml", "one for the job, by priority"),
    ("btl", "for each peer, the most exclusive that reaches it"),
    ("coll", "for each communicator and operation, by priority"),
    ("datatype", "for each type, by priority"),
    ("osc", "for each window, by priority"),
    ("io", "for each file, by priority"),
    ("hook", "each that the parameter hook names"),
    ("accelerator", "each whose driver the program has loaded"),
];

#[derive(Serialize)]
pub struct Account {
    frameworks: Vec<Framework>,
}

#[derive(Serialize)]
struct Framework {
    name: &'static str,
    selection: &'static str,
    components: Vec<Row>,
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    /// None if it was not loaded.
    priority: Option<i32>,
    chosen: bool,
    reasons: Vec<String>,
    #[serde(skip)]
    is_open: bool,
}

impl Account {
    pub fn new(probe: Probe, installed: Vec<Component>, is_complete: bool) -> Self {
        let framework = |&(name, selection)| {
            let members = installed.iter().filter(|component| component.framework == name);
            let components = members.map(Row::new).collect();
            Framework { name, selection, components, remarks: Vec::new() }
        };
        let mut account = Self { frameworks: FRAMEWORKS.iter().map(framework).collect() };
        for (name, exclusivity) in &probe.transports {
            if let Some(row) = account.row("btl", name) {
                row.add(format!("opened, with exclusivity {exclusivity}"));
            }
        }
        for step in &probe.steps {
            for record in &step.records {
                match record {
                    Record::Remark { speaker, message } => account.add_remark(speaker, message),
                    Record::Verdict { framework, component, verdict, detail } => {
                        if let Some(row) = account.row(framework, component) {
                            row.add_verdict(framework, *verdict, detail, step);
                        }
                    }
                }
            }
        }
        account.frameworks.iter_mut().for_each(|framework| framework.conclude(is_complete));
        account
    }

    /// A remark such as "btl sm reaches rank 1" is about another component than its speaker.
    fn add_remark(&mut self, speaker: &str, message: &str) {
        if let [framework, name, rest] = message.splitn(3, ' ').collect::<Vec<_>>()[..]
            && let Some(row) = self.row(framework, name)
        {
            row.chosen |= rest.starts_with("reaches");
            return row.add(rest.into());
        }
        let (framework, name) = speaker.split_once('/').unwrap_or((speaker, ""));
        if let Some(row) = self.row(framework, name) {
            row.add(format!("says: {message}"));
        } else if let Some(framework) = self.frameworks.iter_mut().find(|it| it.name == framework) {
            framework.remarks.push(message.into());
        }
    }

    fn row(&mut self, framework: &str, name: &str) -> Option<&mut Row> {
        let framework = self.frameworks.iter_mut().find(|each| each.name == framework)?;
        framework.components.iter_mut().find(|row| row.name == name)
    }

    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        writeln!(output, "Components and priorities, as rank 0 sees them. A * marks the chosen.")?;
        for Framework { name, selection, components, remarks } in &self.frameworks {
            writeln!(output, "\n{name}: {selection}")?;
            for Row { name, priority, chosen, reasons, .. } in components {
                let priority = priority.map_or("-".into(), |priority| priority.to_string());
                let mut start =
                    format!("{} {name:<10} {priority:>4}  ", if *chosen { '*' } else { ' ' });
                let blank = " ".repeat(start.len() + 2);
                for reason in reasons {
                    let style = textwrap::Options::new(WIDTH).break_words(false);
                    let style = style.initial_indent(&start).subsequent_indent(&blank);
                    writeln!(output, "{}", textwrap::fill(reason, style))?;
                    start = blank[2..].into();
                }
            }
            if components.is_empty() {
                writeln!(output, "  none is installed")?;
            }
            remarks.iter().try_for_each(|remark| writeln!(output, "  {remark}"))?;
        }
        Ok(())
    }
}

impl Framework {
    /// Gives a reason to each component of which nothing was said.
    fn conclude(&mut self, is_complete: bool) {
        self.components.sort_by_key(|row| std::cmp::Reverse(row.priority));
        let winners = self.components.iter().filter(|row| row.chosen).map(|row| &*row.name);
        let winners = winners.collect::<Vec<_>>().join(" and ");
        for row in self.components.iter_mut().filter(|row| row.reasons.is_empty()) {
            row.add(match row.priority {
                Some(_) if !winners.is_empty() => format!("not asked, since {winners} came first"),
                _ if row.is_open => "opened".into(),
                _ if !is_complete => "not asked before the job failed".into(),
                _ => "not asked, since the job has no use for this framework".into(),
            });
        }
    }
}

impl Row {
    fn new(component: &Component) -> Self {
        let (priority, reasons) = match &component.status {
            Status::Loaded { priority, .. } => (Some(*priority), Vec::new()),
            Status::Failed(reason) => (None, vec![reason.clone()]),
            Status::NotLoaded => (None, Vec::new()),
        };
        Self { name: component.name.clone(), priority, chosen: false, reasons, is_open: false }
    }

    fn add_verdict(&mut self, framework: &str, verdict: Verdict, detail: &str, step: &Step) {
        // A window, for one, selects for a communicator of its own as well.
        let is_aside = step.framework.is_some_and(|tried| tried != framework);
        match verdict {
            Verdict::Opened => self.is_open = true,
            Verdict::Excluded => self.add(format!("excluded {detail}")),
            Verdict::Unneeded if self.priority.is_some() => {}
            Verdict::Unneeded => self.add(format!("not loaded: {detail}")),
            Verdict::PassedOver => self.add(format!("passed over: {detail}")),
            Verdict::Declined if !self.is_open => self.add(format!("declined: {detail}")),
            _ if is_aside => {}
            Verdict::Declined => self.add(format!("declined {detail}{}", step.occasion)),
            Verdict::Chosen => {
                self.chosen = true;
                self.add(format!("chosen {detail}{}", step.occasion));
            }
        }
    }

    fn add(&mut self, reason: String) {
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }
}
