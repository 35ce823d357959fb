//! Rules: which algorithm takes which calls.

mod file;

use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use rustc_hash::FxBuildHasher;
use tessera_coll_algorithms::Tuning;
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

const BUILT_IN: &str = include_str!("../../rules.toml");

/// The user's rules and then the built-in ones, for each kind of call.
pub struct Rules {
    by_kind: Vec<Vec<Rule>>,
    user_digest: Option<u64>,
}

#[derive(Debug, PartialEq, Hash)]
struct Rule {
    kind: Kind,
    ranks: RangeInclusive<usize>,
    bytes: RangeInclusive<usize>,
    algorithm: i32,
    tuning: Tuning,
}

impl Rules {
    /// Reads the user's rules from `path`, unless that is empty.
    pub fn load(path: &str) -> Result<Self> {
        let users = (!path.is_empty()).then(|| file::read(path)).transpose()?;
        let user_digest = users.as_ref().map(|rules| FxBuildHasher.hash_one(rules));
        let mut by_kind: Vec<_> = Kind::ALL.iter().map(|_| Vec::new()).collect();
        for rule in users.into_iter().flatten().chain(file::parse(BUILT_IN, "the built-in rules")?)
        {
            by_kind[rule.kind.0 as usize].push(rule);
        }
        Ok(Self { by_kind, user_digest })
    }

    pub fn user_digest(&self) -> Option<u64> {
        self.user_digest
    }

    /// The algorithms of the rules that match a call, in order.
    pub fn matching(
        &self,
        kind: Kind,
        ranks: usize,
        bytes: usize,
    ) -> impl Iterator<Item = (i32, Tuning)> {
        let rules = self.by_kind[kind.0 as usize].iter();
        let matching =
            rules.filter(move |rule| rule.ranks.contains(&ranks) && rule.bytes.contains(&bytes));
        matching.map(|rule| (rule.algorithm, rule.tuning))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalogue::{Needs, OPERATIONS};

    #[test]
    fn the_last_built_in_rule_of_each_operation_takes_every_call() -> Result<()> {
        let rules = Rules::load("")?;
        for operation in OPERATIONS {
            let last = rules.by_kind[operation.kind.0 as usize].last().expect(operation.name);
            assert_eq!([&last.ranks, &last.bytes], [&(0..=usize::MAX); 2], "{}", operation.name);
            assert_eq!((operation.needs)(last.algorithm), Needs::Nothing, "{}", operation.name);
        }
        Ok(())
    }
}
