//! Rules: which algorithm takes which calls.

mod file;

use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use rustc_hash::FxBuildHasher;
use tessera_coll_algorithms::Tuning;
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

use crate::catalogue::AUTOMATIC;

const BUILT_IN: &str = include_str!("../../rules.toml");

/// The user's rules and the built-in ones, for each kind of call.
pub struct Rules {
    users: Vec<Vec<Rule>>,
    built_in: Vec<Vec<Rule>>,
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
        let built_in = by_kind(file::parse(BUILT_IN, "the built-in rules")?);
        Ok(Self { users: by_kind(users.unwrap_or_default()), built_in, user_digest })
    }

    pub fn user_digest(&self) -> Option<u64> {
        self.user_digest
    }

    /// The algorithms of the rules that match a call, in order. One of the user's that says
    /// `automatic` skips the rest of the user's.
    pub fn matching(
        &self,
        kind: Kind,
        ranks: usize,
        bytes: usize,
    ) -> impl Iterator<Item = (i32, Tuning)> {
        let matches =
            move |rule: &&Rule| rule.ranks.contains(&ranks) && rule.bytes.contains(&bytes);
        let [users, built_in] = [&self.users, &self.built_in]
            .map(|rules| rules[kind.0 as usize].iter().filter(matches));
        let users = users.take_while(|rule| rule.algorithm != AUTOMATIC);
        users.chain(built_in).map(|rule| (rule.algorithm, rule.tuning))
    }
}

fn by_kind(rules: Vec<Rule>) -> Vec<Vec<Rule>> {
    let mut by_kind: Vec<_> = Kind::ALL.iter().map(|_| Vec::new()).collect();
    for rule in rules {
        by_kind[rule.kind.0 as usize].push(rule);
    }
    by_kind
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalogue::{Needs, OPERATIONS};

    #[test]
    fn an_automatic_rule_hands_its_calls_to_the_built_in_ones() -> Result<()> {
        let text =
            "format = 1\nbcast = [{ max_bytes = 8, algorithm = 'automatic' }, { algorithm = 2 }]";
        let plain = Rules::load("")?;
        let rules = Rules { users: by_kind(file::parse(text, "rules")?), ..Rules::load("")? };
        assert!(rules.matching(Kind::BCAST, 4, 8).eq(plain.matching(Kind::BCAST, 4, 8)));
        assert_eq!(rules.matching(Kind::BCAST, 4, 9).next(), Some((2, Tuning::DEFAULT)));
        Ok(())
    }

    #[test]
    fn the_last_built_in_rule_of_each_operation_takes_every_call() -> Result<()> {
        let rules = Rules::load("")?;
        for operation in OPERATIONS {
            let last = rules.built_in[operation.kind.0 as usize].last().expect(operation.name);
            assert_eq!([&last.ranks, &last.bytes], [&(0..=usize::MAX); 2], "{}", operation.name);
            assert_eq!((operation.needs)(last.algorithm), Needs::Nothing, "{}", operation.name);
        }
        Ok(())
    }
}
