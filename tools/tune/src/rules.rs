//! The rules file of `coll/tuned`, as this program writes it.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::cell::{Operation, size_text};

const AUTOMATIC: &str = "automatic";

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub operation: Operation,
    pub ranks: RangeInclusive<u64>,
    pub bytes: RangeInclusive<u64>,
    pub method: Method,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Method {
    pub algorithm: String,
    pub segment: Option<u64>,
    pub fanout: Option<u64>,
}

impl Method {
    pub fn plain(algorithm: &str) -> Self {
        Self { algorithm: algorithm.into(), segment: None, fanout: None }
    }

    /// Whatever the built-in rules say.
    pub fn built_in() -> Self {
        Self::plain(AUTOMATIC)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let is_built_in = self.algorithm == AUTOMATIC;
        formatter.write_str(if is_built_in { "the built-in rules" } else { &self.algorithm })?;
        self.segment.iter().try_for_each(|&it| write!(formatter, ", segment {}", size_text(it)))?;
        self.fanout.iter().try_for_each(|fanout| write!(formatter, ", fanout {fanout}"))
    }
}

/// A file with `rules` and then those of `earlier`, which the library has accepted.
pub fn file(rules: &[Rule], earlier: &Table) -> Result<String> {
    let mut all = Table::new();
    let mut add = |operation: String, rule: Value| {
        let list = all.entry(operation).or_insert(Value::Array(Vec::new())).as_array_mut();
        // Tuning again from a run's own output would repeat its rules.
        list.into_iter()
            .filter(|list| !list.contains(&rule))
            .for_each(|list| list.push(rule.clone()));
    };
    joined(rules).iter().for_each(|rule| add(rule.operation.to_string(), rule.table().into()));
    for (operation, list) in earlier {
        list.as_array().into_iter().flatten().for_each(|rule| add(operation.clone(), rule.clone()));
    }

    let mut text =
        String::from("# Written by tessera_tune. The first rule that matches wins.\nformat = 1\n");
    for (operation, list) in &all {
        writeln!(text, "\n{operation} = [")?;
        for rule in list.as_array().context("rules are kept in arrays")? {
            writeln!(text, "    {rule},")?;
        }
        writeln!(text, "]")?;
    }
    Ok(text)
}

/// Makes one rule of neighbours that say the same.
fn joined(rules: &[Rule]) -> Vec<Rule> {
    let continues = |a: &Rule, b: &Rule| {
        (a.operation, &a.ranks, &a.method) == (b.operation, &b.ranks, &b.method)
            && a.bytes.end().checked_add(1) == Some(*b.bytes.start())
    };
    let join = |run: &[Rule]| Rule {
        bytes: *run[0].bytes.start()..=*run[run.len() - 1].bytes.end(),
        ..run[0].clone()
    };
    rules.chunk_by(continues).map(join).collect()
}

impl Rule {
    fn table(&self) -> Table {
        let numbers = [
            ("min_ranks", Some(*self.ranks.start())),
            ("max_ranks", Some(*self.ranks.end())),
            ("min_bytes", Some(*self.bytes.start()).filter(|&least| least > 0)),
            ("max_bytes", Some(*self.bytes.end()).filter(|&most| most < u64::MAX)),
            ("segment", self.method.segment),
            ("fanout", self.method.fanout),
        ];
        let numbers =
            numbers.into_iter().filter_map(|(key, it)| Some((key, Value::from(it? as i64))));
        let algorithm = ("algorithm", Value::from(&*self.method.algorithm));
        numbers.chain([algorithm]).map(|(key, value)| (key.to_owned(), value)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_rules_are_joined_and_come_before_the_earlier_ones() {
        let rule = |bytes, algorithm| Rule {
            operation: Operation::Bcast,
            ranks: 3..=4,
            bytes,
            method: Method::plain(algorithm),
        };
        let rules = [rule(0..=9, "chain"), rule(10..=19, "chain"), rule(30..=u64::MAX, "chain")];
        let earlier = "format = 1\n[[bcast]]\nalgorithm = 6\n[[scan]]\nalgorithm = 'linear'";
        let text = file(&rules, &earlier.parse().unwrap()).unwrap();
        let expected = "format = 1
            bcast = [
                { min_ranks = 3, max_ranks = 4, max_bytes = 19, algorithm = 'chain' },
                { min_ranks = 3, max_ranks = 4, min_bytes = 30, algorithm = 'chain' },
                { algorithm = 6 },
            ]
            scan = [{ algorithm = 'linear' }]";
        assert_eq!(text.parse::<Table>(), expected.parse());
        assert_eq!(file(&rules, &text.parse().unwrap()).unwrap(), text);
    }
}
