//! The choice of an algorithm for one call.

use std::cell::Cell;
use std::rc::Rc;

use tessera_coll_algorithms::{Team, Tuning};
use tessera_sdk::coll::{Call, Kind};
use tessera_sdk::{Buffer, HostHandle, Result, error};

use crate::catalogue::{Needs, Operation};
use crate::rules::Rules;
use crate::{RULES_FILE, forced};

pub struct Module {
    host: &'static HostHandle,
    rules: Rc<Rules>,
    /// The digest of the user's rules, until it has been compared with another rank's.
    unchecked_digest: Cell<Option<u64>>,
}

impl Module {
    pub fn new(host: &'static HostHandle, rules: Rc<Rules>) -> Self {
        Self { host, unchecked_digest: Cell::new(rules.user_digest()), rules }
    }

    /// The number of the algorithm for a call, and the team that is to perform it.
    pub async fn prepare<'a>(
        &self,
        operation: &Operation,
        call: &Call<'a>,
    ) -> Result<(i32, Team<'a>)> {
        let mut team = Team::new(call);
        if call.is_ordered
            && let Some(digest) = self.unchecked_digest.take()
        {
            Box::pin(self.compare_rules(&team, digest)).await;
        }
        let algorithm;
        (algorithm, team.tuning) = self.choose(operation, call, &team)?;
        Ok((algorithm, team))
    }

    fn choose(
        &self,
        operation: &Operation,
        call: &Call<'_>,
        team: &Team<'_>,
    ) -> Result<(i32, Tuning)> {
        let forced = operation.forced_algorithm().map(|it| (it, forced::tuning(call.kind, it)));
        let ruled = self.rules.matching(call.kind, team.size, agreed_bytes(call, team));
        let can_run = |algorithm| match (operation.needs)(algorithm) {
            Needs::Nothing => true,
            Needs::Commutativity => call.operation().is_commutative(),
            Needs::TwoRanks => team.size == 2,
            Needs::EvenRanks => team.size.is_multiple_of(2),
            Needs::PowerOfTwoRanks => team.size.is_power_of_two(),
        };
        let chosen = forced.into_iter().chain(ruled).find(|&(algorithm, _)| can_run(algorithm));
        chosen.ok_or_else(|| error!(INTERN, "no rule of coll/tuned takes this {}", call.kind))
    }

    /// One path may name different files on different hosts.
    async fn compare_rules(&self, team: &Team<'_>, digest: u64) {
        let (own, mut theirs, previous) = ([digest], [digest], team.before(1));
        team.exchange(Buffer::of(&own), team.after(1), Buffer::of_mut(&mut theirs), previous).await;
        if theirs != own {
            self.host.abort(format_args!(
                "ranks {previous} and {} of a communicator read different rules from {}",
                team.rank,
                RULES_FILE.get()
            ));
        }
    }
}

/// The size that rules go by, which every rank finds the same.
fn agreed_bytes(call: &Call<'_>, team: &Team<'_>) -> usize {
    match call.kind {
        Kind::SCATTER => call.receive.whole().size(),
        Kind::ALLTOALL => call.receive.block(0).size(),
        Kind::ALLGATHERV => {
            (0..team.size).map(|rank| call.receive.block(rank).size() / team.size).sum()
        }
        Kind::ALLTOALLV => 0,
        _ => call.send.whole().size(),
    }
}
