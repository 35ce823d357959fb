//! The mistakes that have been found, each once.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tessera_hook_records::check::{Ignored, Kind};

use super::job::{Call, Job};
use crate::stack::{is_own, places};

pub struct Findings<'a> {
    job: &'a Job,
    ignored: Ignored,
    /// By the kind and the places, the index of a finding, or none if it is ignored.
    known: FxHashMap<(Kind, BTreeSet<Place<'a>>), Option<usize>>,
    pub all: Vec<Finding>,
}

pub struct Finding {
    pub kind: Kind,
    pub text: String,
    pub calls: Vec<Call>,
    /// All that have made one of those calls in this way.
    pub ranks: BTreeSet<u32>,
}

/// A procedure, and the file and address that call it. A mistake is one, by however many ways it is reached.
type Place<'a> = (&'a str, Option<(&'a std::path::Path, u64)>);

impl<'a> Findings<'a> {
    /// It starts with what the ranks have found by themselves.
    pub fn new(job: &'a Job, ignored: Ignored) -> Self {
        let mut findings = Self { job, ignored, known: FxHashMap::default(), all: Vec::new() };
        for (rank, own) in (0..).zip(&job.ranks) {
            for (kind, text, sites) in &own.findings {
                findings.add(
                    *kind,
                    &sites.iter().map(|&site| (rank, site)).collect::<Vec<_>>(),
                    text.clone(),
                );
            }
        }
        findings
    }

    pub fn add(&mut self, kind: Kind, calls: &[Call], text: String) {
        let job = self.job;
        let key = (kind, calls.iter().map(|&call| place(job, call)).collect());
        let index = self.known.entry(key).or_insert_with_key(|(_, places)| {
            let files: Vec<_> = places
                .iter()
                .map(|(_, caller)| caller.and_then(|it| it.0.to_str()).unwrap_or_default())
                .collect();
            (!self.ignored.covers(kind, &files)).then(|| {
                self.all.push(Finding { kind, text, calls: calls.into(), ranks: BTreeSet::new() });
                self.all.len() - 1
            })
        });
        index
            .iter()
            .for_each(|&index| self.all[index].ranks.extend(calls.iter().map(|&(rank, _)| rank)));
    }
}

fn place(job: &Job, call: Call) -> Place<'_> {
    let site = job.site(call);
    (&site.call, places(&site.stack).find(|(file, _)| !is_own(file)))
}
