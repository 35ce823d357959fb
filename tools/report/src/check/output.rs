//! The findings with their source lines, as text and as JSON.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use serde_json::{Value, json};
use tessera_hook_records::check::Kind;

use super::findings::{Finding, Findings};
use super::job::Job;
use crate::stack::{self, Frame, printable};
use crate::symbols::Symbols;

/// The most that the text has of leaks, of other findings, and of frames for a call.
const SHOWN_LEAKS: usize = 5;
const SHOWN_OTHERS: usize = 20;
const SHOWN_FRAMES: usize = 6;

pub struct Report<'a> {
    program: &'a str,
    ranks: usize,
    findings: Vec<(Finding, Vec<Call<'a>>)>,
}

struct Call<'a> {
    rank: u32,
    name: &'a str,
    /// The program's, innermost first.
    frames: Vec<Frame>,
}

impl<'a> Report<'a> {
    pub fn of(job: &'a Job, program: &'a str, mut findings: Findings<'_>) -> Self {
        let (mut symbols, mut places) = (Symbols::default(), HashMap::new());
        let mut report = Self { program, ranks: job.ranks.len(), findings: Vec::new() };
        findings.all.sort_by_key(|finding| finding.kind);
        for finding in findings.all {
            let mut resolve = |&call: &(u32, u32)| {
                let frames = stack::resolve(&mut symbols, &job.site(call).stack)
                    .into_iter()
                    .skip_while(|it| it.code.is_none());
                Call { rank: call.0, name: &job.site(call).call, frames: frames.collect() }
            };
            let calls: Vec<_> = finding.calls.iter().map(&mut resolve).collect();
            // A compiler may make several calls of one line.
            let lines: BTreeSet<_> = calls
                .iter()
                .map(|it| (it.name, it.frames.first().and_then(Frame::place)))
                .collect();
            let index = *places.entry((finding.kind, lines)).or_insert(report.findings.len());
            match report.findings.get_mut(index) {
                Some((same, _)) => same.ranks.extend(finding.ranks),
                None => report.findings.push((finding, calls)),
            }
        }
        report
    }

    pub fn is_empty(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn text(&self) -> String {
        let (count, program) = (self.findings.len(), printable(self.program));
        if count == 0 {
            return String::new();
        }
        let mut text = format!(
            "tessera: the check of {program} has {count} finding{}\n",
            if count == 1 { "" } else { "s" }
        );
        let (others, leaks) =
            self.findings.split_at(self.findings.partition_point(|(it, _)| it.kind != Kind::Leak));
        for (finding, calls) in others.iter().take(SHOWN_OTHERS) {
            _ = writeln!(text, "  {}: {}", finding.kind.name(), printable(&finding.text));
            for call in calls {
                _ = writeln!(text, "      rank {}: {}", call.rank, call.headline());
                text += &stack::lines(call.shown_callers(), "          ");
            }
            let shown: BTreeSet<_> = calls.iter().map(|call| call.rank).collect();
            if let more @ 1.. = finding.ranks.len() - shown.len() {
                _ = writeln!(
                    text,
                    "      and likewise {more} more rank{}",
                    if more == 1 { "" } else { "s" }
                );
            }
            _ = writeln!(text, "      {}", finding.kind.advice());
        }
        for (finding, call) in leaks
            .iter()
            .take(SHOWN_LEAKS)
            .filter_map(|(finding, calls)| Some((finding, calls.first()?)))
        {
            let user = call
                .first_with_line()
                .filter(|&depth| depth > 0)
                .and_then(|depth| call.frames[depth].place());
            let user = user.map_or_else(String::new, |place| format!(", for {place}"));
            _ = writeln!(text, "  leak: {} It is made by {}{user}", finding.text, call.headline());
        }
        if let hidden @ 1.. =
            others.len().saturating_sub(SHOWN_OTHERS) + leaks.len().saturating_sub(SHOWN_LEAKS)
        {
            _ = writeln!(text, "  and {hidden} more");
        }
        text + "To pass over a finding, use --check-ignore KIND or --check-ignore KIND:LIBRARY.\n"
    }

    pub fn json(&self) -> String {
        let frame = |Frame { source, code }: &Frame| {
            let ((file, line), (binary, address)) =
                (source.line.clone().unzip(), code.clone().unzip());
            json!({ "function": source.function, "file": file, "line": line, "binary": binary, "address": address })
        };
        let call = |Call { rank, name, frames }: &Call<'_>| {
            let (file, line) = frames.iter().find_map(|frame| frame.source.line.clone()).unzip();
            json!({ "rank": rank, "call": name, "file": file, "line": line, "stack": frames.iter().map(frame).collect::<Value>() })
        };
        let finding = |(Finding { kind, text, ranks, .. }, calls): &(Finding, Vec<Call<'_>>)| json!({ "kind": kind.name(), "message": text, "advice": kind.advice(), "ranks": ranks, "calls": calls.iter().map(call).collect::<Value>() });
        let findings: Value = self.findings.iter().map(finding).collect();
        format!(
            "{:#}\n",
            json!({ "version": 1, "program": self.program, "ranks": self.ranks, "findings": findings })
        )
    }
}

impl Call<'_> {
    fn headline(&self) -> String {
        let Some(frame) = self.frames.first() else { return self.name.into() };
        let function = frame
            .source
            .function
            .as_ref()
            .map_or_else(String::new, |_| format!(" in {}", frame.function()));
        format!("{}{function} at {}", self.name, frame.place().unwrap_or_default())
    }

    fn first_with_line(&self) -> Option<usize> {
        self.frames.iter().position(|frame| frame.source.line.is_some())
    }

    /// They reach at least to the first that has a line, however deep in a library the call is.
    fn shown_callers(&self) -> &[Frame] {
        let needed = self.first_with_line().map_or(0, |depth| depth + 1);
        self.frames.get(1..SHOWN_FRAMES.max(needed).min(self.frames.len())).unwrap_or_default()
    }
}
