//! Brings together the calls that make up one collective, and compares them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tessera_hook_records::check::{Amount, Blocks, Collective, Kind};
use tessera_sdk::OperationKind;

use super::findings::Findings;
use super::job::{Call, Job};
use super::order::{Knowledge, Moment};
use super::signature;

#[derive(Default)]
pub struct Collectives {
    /// By scope and number, those that some member has yet to call.
    open: BTreeMap<(usize, u64), Rc<RefCell<Instance>>>,
    /// By scope and rank, how many it has called.
    called: FxHashMap<(usize, u32), u64>,
    /// The scopes whose members are out of step, so that later calls cannot be paired.
    pub broken: FxHashSet<usize>,
}

#[derive(Default)]
pub struct Instance {
    pub scope: usize,
    pub calls: BTreeMap<u32, Collective>,
    /// A member that has given a root and an operation, if any has.
    model: Option<u32>,
    pub knowledge: Knowledge,
    pub is_full: bool,
}

impl Collectives {
    /// Gives nothing if its scope is broken.
    pub fn enter(
        &mut self,
        job: &Job,
        findings: &mut Findings<'_>,
        start: &Moment,
        call: Collective,
    ) -> Option<Rc<RefCell<Instance>>> {
        let (rank, scope) = (start.rank, job.scope_of(start.rank, call.scope));
        if self.broken.contains(&scope) || !job.scopes[scope].is_known {
            return None;
        }
        let key = (
            scope,
            *self.called.entry((scope, rank)).and_modify(|called| *called += 1).or_default(),
        );
        let shared = self
            .open
            .entry(key)
            .or_insert_with(|| RefCell::new(Instance { scope, ..Instance::default() }).into())
            .clone();
        let mut instance = shared.borrow_mut();
        let model = instance.model.map(|model| (model, &instance.calls[&model]));
        if let Some((other, theirs)) = model
            && let Some((text, is_out_of_step)) = difference(job, [(other, theirs), (rank, &call)])
        {
            let text = format!("On {}, {text}.", job.scopes[scope].name);
            let mut calls = [(other, theirs.site), (rank, call.site)];
            calls.sort_unstable();
            findings.add(Kind::CollectiveMismatch, &calls, text);
            if is_out_of_step {
                self.broken.insert(scope);
                return None;
            }
        }
        if model.is_none_or(|(_, theirs)| theirs.root.is_none() && call.root.is_some()) {
            instance.model = Some(rank);
        }
        instance.knowledge.add(start);
        instance.calls.insert(rank, call);
        instance.is_full = instance.calls.len() == job.scopes[scope].size();
        if instance.is_full {
            self.open.remove(&key);
        }
        drop(instance);
        Some(shared)
    }

    /// For the end of a replay.
    pub fn report_unfinished(&mut self, job: &Job, findings: &mut Findings<'_>) {
        for instance in self.open.values().map(|instance| instance.borrow()) {
            if !self.broken.insert(instance.scope) {
                continue;
            }
            instance.compare_data(job, findings);
            let scope = &job.scopes[instance.scope];
            let missing = scope
                .members()
                .find(|rank| !instance.calls.contains_key(rank) && job.rank(*rank).has_ended);
            if let Some((missing, (&rank, call))) = missing.zip(instance.calls.first_key_value()) {
                let text = format!(
                    "On {}, rank {missing} never makes a collective call that rank {rank} makes.",
                    scope.name
                );
                findings.add(Kind::CollectiveMismatch, &[(rank, call.site)], text);
            }
        }
    }
}

/// How two calls differ, and whether their ranks are then out of step.
fn difference(job: &Job, mut both: [(u32, &Collective); 2]) -> Option<(String, bool)> {
    both.sort_by_key(|&(rank, _)| rank);
    let [(rank, ours), (other, theirs)] = both;
    let [name, other_name] =
        both.map(|(rank, call)| job.site((rank, call.site)).call.trim_end_matches("_c"));
    if name != other_name {
        return Some((
            format!(
                "the ranks are in different collectives: rank {rank} calls {name} where rank {other} calls {other_name}"
            ),
            true,
        ));
    }
    fn unequal<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> Option<(T, T)> {
        ours.zip(theirs).filter(|(ours, theirs)| ours != theirs)
    }
    let reduction = |number| match OperationKind(number) {
        OperationKind::USER => "an operation of the program's".into(),
        kind => format!("MPI_{kind:?}"),
    };
    let (own, others) = match (
        unequal(ours.root, theirs.root),
        unequal(ours.reduction, theirs.reduction),
    ) {
        (Some((ours, theirs)), _) => {
            (format!("rank {ours} for its root"), format!("rank {theirs}"))
        }
        (_, Some((ours, theirs))) => (reduction(ours), reduction(theirs)),
        _ if name == "MPI_Win_fence" && ours.flags != theirs.flags => {
            return Some((
                format!(
                    "rank {rank} and rank {other} differ in MPI_MODE_NOPRECEDE or MPI_MODE_NOSUCCEED"
                ),
                false,
            ));
        }
        _ => unequal(ours.flags, theirs.flags)
            .map(|(ours, theirs)| (format!("the mode {ours}"), theirs.to_string()))?,
    };
    Some((format!("rank {rank} calls {name} with {own}, and rank {other} with {others}"), false))
}

impl Instance {
    /// Compares what each member sends with what its peers receive. Equal blocks are compared with those of
    /// one peer only, which is compared with all.
    pub fn compare_data(&self, job: &Job, findings: &mut Findings<'_>) {
        let scope = &job.scopes[self.scope];
        for is_sending in [true, false] {
            let has_blocks = |&peer: &&u32| {
                self.calls
                    .get(peer)
                    .is_some_and(|it| !matches!(blocks(it, !is_sending), Blocks::None))
            };
            let mut models = FxHashMap::default();
            for (&rank, call) in &self.calls {
                let peers = &scope.sides_of(rank).1.ranks;
                let peers = match blocks(call, is_sending) {
                    Blocks::None => &[][..],
                    Blocks::Each(_) => models
                        .entry(peers.as_ptr())
                        .or_insert_with(|| peers.iter().find(has_blocks))
                        .map_or(&[][..], std::slice::from_ref),
                    Blocks::ByPeer(_) => peers,
                };
                let mut pairs =
                    peers.iter().map(|&peer| if is_sending { (rank, peer) } else { (peer, rank) });
                if let Some((kind, calls, text)) =
                    pairs.find_map(|(from, to)| self.compare_block(job, from, to))
                {
                    return findings.add(kind, &calls, text);
                }
            }
        }
    }

    fn compare_block(&self, job: &Job, from: u32, to: u32) -> Option<(Kind, [Call; 2], String)> {
        let (scope, sender, receiver) =
            (&job.scopes[self.scope], self.calls.get(&from)?, self.calls.get(&to)?);
        let block = |rank, blocks: &Blocks, peer| {
            let amount: Amount = match blocks {
                Blocks::None => return None,
                Blocks::Each(each) => *each,
                Blocks::ByPeer(all) => *all.get(*scope.sides_of(peer).0.places.get(&peer)?)?,
            };
            Some((job.datatype(rank, amount), amount.count))
        };
        let (kind, text) = signature::compare(
            block(from, &sender.sent, to)?,
            block(to, &receiver.received, from)?,
            true,
        )?;
        let text = format!(
            "In a collective on {}, the data from rank {from} to rank {to} is {text}.",
            scope.name
        );
        Some((kind, [(from, sender.site), (to, receiver.site)], text))
    }
}

fn blocks(call: &Collective, is_sending: bool) -> &Blocks {
    if is_sending { &call.sent } else { &call.received }
}
