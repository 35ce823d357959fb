//! The rules file.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;

use tessera_coll_algorithms::Tuning;
use tessera_sdk::coll::Kind;
use tessera_sdk::{Error, Result, error, fail};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Rule;
use crate::catalogue::{OPERATIONS, Operation};

const FORMAT: usize = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const KEYS: &str = "algorithm, min_ranks, max_ranks, min_bytes, max_bytes, segment and fanout";

type Value<'a> = Spanned<DeValue<'a>>;

pub fn read(path: &str) -> Result<Vec<Rule>> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|cause| error!(OTHER, "coll_tuned_rules_file: cannot read {path}: {cause}"))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        fail!(
            OTHER,
            "coll_tuned_rules_file: {path} is longer than the limit of {MAX_FILE_BYTES} bytes"
        );
    }
    parse(&text, path)
}

pub fn parse(text: &str, name: &str) -> Result<Vec<Rule>> {
    let source = Source { text, name };
    let table = DeTable::parse(text)
        .map_err(|cause| source.error(cause.span().unwrap_or_default().start, cause.message()))?;
    let Some(format) = table.get_ref().get("format") else {
        return Err(source.error(0, format_args!("a rules file starts with format = {FORMAT}")));
    };
    if whole_number(format.get_ref()) != Some(FORMAT) {
        return Err(source.refuse("format", format, format_args!("{FORMAT} for this version")));
    }
    let mut rules = Vec::new();
    for (key, list) in table.get_ref().iter().filter(|(key, _)| key.get_ref() != "format") {
        let Some(operation) = OPERATIONS.iter().find(|operation| operation.name == key.get_ref())
        else {
            let names: Vec<_> = OPERATIONS.iter().map(|operation| operation.name).collect();
            let cause = format!("{key} is none of the operations, which are {}", names.join(", "));
            return Err(source.error(key.span().start, cause));
        };
        let Some(list) = list.get_ref().as_array() else {
            return Err(
                source.error(key.span().start, format_args!("each rule starts with [[{key}]]"))
            );
        };
        for rule in list {
            rules.push(source.rule(operation, rule)?);
        }
    }
    Ok(rules)
}

struct Source<'a> {
    text: &'a str,
    name: &'a str,
}

impl Source<'_> {
    fn rule(&self, operation: &Operation, rule: &Value) -> Result<Rule> {
        let table =
            rule.get_ref().as_table().ok_or_else(|| self.refuse("a rule", rule, "a table"))?;
        let (mut ranks, mut bytes) = ([0, usize::MAX], [0, usize::MAX]);
        let (mut algorithm, mut tuning) = (None, Tuning::DEFAULT);
        for (key, value) in table {
            let size = || {
                let allowed = "a whole number, or one in quotes with k, m or g";
                whole_number(value.get_ref()).ok_or_else(|| self.refuse(key, value, allowed))
            };
            match &**key.get_ref() {
                "algorithm" => algorithm = Some(self.algorithm(operation, value)?),
                "min_ranks" => ranks[0] = size()?,
                "max_ranks" => ranks[1] = size()?,
                "min_bytes" | "max_bytes"
                    if matches!(operation.kind, Kind::BARRIER | Kind::ALLTOALLV) =>
                {
                    let cause = format!("{} has no size that all ranks know", operation.name);
                    return Err(self.error(key.span().start, cause));
                }
                "min_bytes" => bytes[0] = size()?,
                "max_bytes" => bytes[1] = size()?,
                "segment" => tuning.segment = size()?,
                "fanout" if size()? == 0 => return Err(self.refuse(key, value, "at least 1")),
                "fanout" => tuning.fanout = size()?,
                _ => {
                    let cause = format!("{key} is none of a rule's keys, which are {KEYS}");
                    return Err(self.error(key.span().start, cause));
                }
            }
        }
        let refuse = |cause| self.error(rule.span().start, cause);
        if ranks[0] > ranks[1] || bytes[0] > bytes[1] {
            return Err(refuse("the rule has a minimum above its maximum, so it matches nothing"));
        }
        let algorithm = algorithm.ok_or_else(|| refuse("the rule names no algorithm"))?;
        Ok(Rule {
            kind: operation.kind,
            ranks: ranks[0]..=ranks[1],
            bytes: bytes[0]..=bytes[1],
            algorithm,
            tuning,
        })
    }

    fn algorithm(&self, operation: &Operation, value: &Value) -> Result<i32> {
        let (text, number) = (value.get_ref().as_str(), whole_number(value.get_ref()));
        let names = || operation.algorithms.iter();
        let found =
            names().find(|name| Some(name.text()) == text || Some(name.number as usize) == number);
        found.map(|name| name.number).ok_or_else(|| {
            let names: Vec<_> = names().map(|name| name.text()).collect();
            self.refuse("algorithm", value, format_args!("one of {}", names.join(", ")))
        })
    }

    fn refuse(&self, key: impl Display, value: &Value, allowed: impl Display) -> Error {
        let written = &self.text[value.span()];
        self.error(value.span().start, format_args!("{key} is {written}, but must be {allowed}"))
    }

    fn error(&self, offset: usize, cause: impl Display) -> Error {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        error!(OTHER, "{}:{line}: {cause}", self.name)
    }
}

fn whole_number(value: &DeValue) -> Option<usize> {
    if let Some(integer) = value.as_integer() {
        return usize::from_str_radix(integer.as_str(), integer.radix()).ok();
    }
    let text = value.as_str()?.trim().to_ascii_lowercase();
    let with_unit = |(unit, scale)| Some((text.strip_suffix(unit)?, scale));
    let units = [("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("", 1)];
    let (digits, scale) = units.into_iter().find_map(with_unit)?;
    digits.trim_end().parse::<usize>().ok()?.checked_mul(scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "format = 1\n\n# A comment\n[[bcast]]\nalgorithm = \"chain\"\n\
        min_ranks = 3\nmax_bytes = \"8k\"\nsegment = 1_024\nfanout = 2\n[[bcast]]\nalgorithm = 6\n";

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() -> Result<()> {
        let (kind, all, tuning) =
            (Kind::BCAST, 0..=usize::MAX, Tuning { segment: 1024, fanout: 2 });
        let expected = [
            Rule { kind, ranks: 3..=usize::MAX, bytes: 0..=8192, algorithm: 2, tuning },
            Rule { kind, ranks: all.clone(), bytes: all, algorithm: 6, tuning: Tuning::DEFAULT },
        ];
        let marked = format!("\u{feff}{SAMPLE}");
        for text in [SAMPLE, &marked, &SAMPLE.replace('\n', "\r\n"), &SAMPLE.replace(' ', "\t")] {
            assert_eq!(parse(text, "rules")?, expected);
        }
        Ok(())
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        for (right, wrong, message) in [
            ("format = 1", "", "rules:1: a rules file starts with format = 1"),
            ("format = 1", "format = 2", "rules:1: format is 2, but must be 1"),
            ("t\n[[bcast]]", "t\n[[broadcast]]", "rules:4: broadcast is none of the operations"),
            (
                "\"chain\"",
                "\"chian\"",
                "rules:5: algorithm is \"chian\", but must be one of automatic",
            ),
            ("= 6", "= 99", "rules:11: algorithm is 99"),
            ("algorithm = 6", "", "rules:10: the rule names no algorithm"),
            ("min_ranks = 3", "ranks = 3", "rules:6: ranks is none of a rule's keys"),
            ("min_ranks = 3", "min_ranks = -3", "rules:6: min_ranks is -3"),
            ("min_ranks = 3", "min_bytes = \"1m\"", "rules:4: the rule has a minimum above"),
            ("\"8k\"", "\"8kb\"", "rules:7: max_bytes is \"8kb\""),
            ("\"8k\"", "8k", "rules:7: "),
            ("fanout = 2", "fanout = 0", "rules:9: fanout is 0"),
        ] {
            let error = parse(&SAMPLE.replace(right, wrong), "rules").expect_err(message);
            assert!(error.cause().starts_with(message), "{error}");
        }
    }
}
