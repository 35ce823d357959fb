//! Says what each rank is doing, with like ranks grouped so that a large job fits on a screen.

use std::collections::{BTreeMap, BTreeSet};

use tessera_runtime::stack::Stack;
use tessera_runtime::wait::{Communicator, LastCollective, OperationKind, Tag, Wait};

use super::Head;
use super::job::{Job, Rank, Stage};
use crate::helper;
use crate::options::CpuList;

/// A job of up to this many ranks is shown rank by rank.
const UNGROUPED: usize = 4;
const MAX_GROUPS: usize = 8;
/// The most ranks that a line names one by one.
const MAX_NAMED: usize = 8;

/// What ranks must have in common to be shown together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness<'a> {
    state: String,
    stack: &'a Stack,
    operations: BTreeSet<(OperationKind, Tag, &'a str)>,
    alone: Option<usize>,
}

impl Head {
    /// Indented lines, each with a line break before it.
    pub(super) fn picture(&self) -> String {
        let mut lines = Vec::new();
        for (number, job) in &self.jobs {
            lines.extend((*number > 0).then(|| format!("in spawned job {number}:")));
            lines.extend(groups(job));
            lines.extend(cycle(job));
            lines.extend(mismatches(job));
        }
        lines.iter().flat_map(|line| ["\n  ", line]).collect()
    }
}

fn groups(job: &Job) -> Vec<String> {
    let mut groups: BTreeMap<Likeness<'_>, Vec<usize>> = BTreeMap::new();
    for (index, rank) in job.ranks.iter().enumerate() {
        let wait = rank.activity().map(|(_, wait)| wait);
        let operations = wait.into_iter().flat_map(|wait| &wait.operations);
        let likeness = Likeness {
            state: state(rank),
            stack: wait.map_or(&rank.sample, |wait| &wait.callers),
            operations: operations
                .filter(|it| it.tag != Tag::Internal)
                .map(|it| (it.kind, it.tag, it.communicator.as_str()))
                .collect(),
            alone: (job.ranks.len() <= UNGROUPED).then_some(index),
        };
        groups.entry(likeness).or_default().push(index);
    }
    // The odd ones out are the likely culprits.
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, ranks)| (ranks.len(), ranks[0]));

    let stacks: Vec<_> = groups.iter().take(MAX_GROUPS).map(|(it, _)| it.stack).collect();
    let mut lines = Vec::new();
    for ((Likeness { state, .. }, ranks), mut frames) in groups.iter().zip(helper::resolve(&stacks))
    {
        let wait = job.ranks[ranks[0]].activity().map(|(_, wait)| wait);
        let place = wait.and(frames.first()).and_then(|frame| frame.split_once(" at "));
        let called = place.map_or_else(String::new, |(_, place)| format!(", called at {place}"));
        lines.push(format!("{}: {state}{called}", name_ranks(ranks)));
        let whose =
            if ranks.len() > 1 { format!("rank {}, for one: ", ranks[0]) } else { String::new() };
        lines.extend(
            wait.into_iter().flat_map(Wait::details).map(|line| format!("    {whose}{line}")),
        );
        if wait.is_none() || frames.len() > 1 {
            lines.append(&mut frames);
        }
    }
    let others: usize = groups.iter().skip(MAX_GROUPS).map(|(_, ranks)| ranks.len()).sum();
    lines.extend((others > 0).then(|| format!("and {others} more ranks")));
    lines
}

fn state(rank: &Rank) -> String {
    match (rank.activity(), rank.stage) {
        (Some((verb, wait)), _) => format!("{verb} in {}", wait.headline()),
        (None, _) if rank.has_died => "dead".into(),
        (None, _) if rank.is_in_fence => "waiting for the others to initialise MPI".into(),
        (None, Stage::Started) => "running, and has not initialised MPI".into(),
        (None, Stage::Initialised) => "running".into(),
        (None, Stage::Finalised) => "running, after finalising MPI".into(),
        (None, Stage::Exited) => "exited".into(),
    }
}

/// "rank 3", or "ranks 0-2,4-999".
pub(super) fn name_ranks(ranks: &[usize]) -> String {
    let list = CpuList(ranks.to_vec()).to_string();
    match list.match_indices(',').nth(MAX_NAMED) {
        _ if ranks.len() == 1 => format!("rank {list}"),
        None => format!("ranks {list}"),
        Some((cut, _)) => format!("ranks {},... ({} in all)", &list[..cut], ranks.len()),
    }
}

/// Follows each rank to the first one that it waits for, until that leads in a circle.
fn cycle(job: &Job) -> Option<String> {
    let awaited =
        |rank: usize| Some(job.ranks.get(rank)?.wait.as_ref()?.awaited().next()? as usize);
    // For each rank, the start of the walk that reached it.
    let mut reached_from = BTreeMap::new();
    let on_cycle = (0..job.ranks.len()).find_map(|start| {
        let mut rank = start;
        while !reached_from.contains_key(&rank) {
            reached_from.insert(rank, start);
            rank = awaited(rank)?;
        }
        (reached_from[&rank] == start).then_some(rank)
    })?;
    let members = std::iter::successors(Some(on_cycle), |&rank| {
        awaited(rank).filter(|&next| next != on_cycle)
    });
    let mut names: Vec<String> = members.map(|rank| format!("rank {rank}")).collect();
    if names.len() > MAX_NAMED {
        let rest = format!("{} more", names.len() - MAX_NAMED);
        names.splice(MAX_NAMED.., [rest]);
    }
    Some(format!("cycle: {} -> rank {on_cycle}", names.join(" -> ")))
}

/// Collective calls that do not belong together, and waits for ranks that are done with MPI.
fn mismatches(job: &Job) -> Vec<String> {
    let waits = || {
        job.ranks
            .iter()
            .enumerate()
            .filter_map(|(rank, state)| Some((rank, state.wait.as_deref()?)))
    };
    let mut first_in: BTreeMap<&Communicator, (usize, &Wait)> = BTreeMap::new();
    let collectives = waits().find_map(|(rank, wait)| {
        let collective = wait.collective.as_ref()?;
        let (other, others) = *first_in.entry(&collective.communicator).or_insert((rank, wait));
        let difference = if wait.call != others.call {
            "are in different collectives"
        } else {
            "name different roots"
        };
        (wait.headline() != others.headline()).then(|| {
            format!("rank {other} and rank {rank} {difference} on {}", collective.communicator.name)
        })
    });

    // A rank may have left its collective already, as the root of a broadcast can.
    let mut first_at: BTreeMap<(&Communicator, u32), (usize, &str)> = BTreeMap::new();
    let mut latest =
        waits().flat_map(|(rank, wait)| wait.last_collectives.iter().map(move |it| (rank, it)));
    let collectives = collectives.or_else(|| {
        latest.find_map(|(rank, LastCollective { communicator, turn, kind })| {
            let (other, others) = *first_at.entry((communicator, *turn)).or_insert((rank, kind));
            let name = &communicator.name;
            (kind != others).then(|| {
                format!("rank {other} and rank {rank} are in different collectives on {name}: {others} and {kind}")
            })
        })
    });

    let has_finalised = |rank: &Rank| match &rank.wait {
        Some(wait) => wait.call == "MPI_Finalize",
        None => matches!(rank.stage, Stage::Finalised | Stage::Exited),
    };
    let finalised =
        waits().filter(|(rank, _)| !has_finalised(&job.ranks[*rank])).find_map(|(rank, wait)| {
            let is_done = |&peer: &u32| job.ranks.get(peer as usize).is_some_and(has_finalised);
            let peer = wait.awaited().find(is_done)?;
            Some(format!("rank {rank} waits for rank {peer}, which has called MPI_Finalize"))
        });
    collectives.into_iter().chain(finalised).collect()
}

#[cfg(test)]
mod tests {
    use tessera_runtime::wait::{Operation, Peer};

    use super::*;

    #[test]
    fn a_thousand_ranks_in_a_ring_take_three_lines() {
        let mut job = Job::new(Vec::new(), &[0; 1000], 1000, None);
        for (rank, state) in (0..).zip(&mut job.ranks) {
            let next = (rank + 1) % 1000;
            let receive = Operation {
                kind: OperationKind::Receive,
                communicator: "MPI_COMM_WORLD".into(),
                peer: Some(Peer { rank: next, world_rank: Some(next) }),
                tag: Tag::User(5),
                size: 4,
            };
            state.wait = Some(Box::new(Wait {
                call: "MPI_Recv".into(),
                operations: vec![receive],
                ..Wait::default()
            }));
        }
        assert_eq!(
            groups(&job),
            [
                "ranks 0-999: waiting in MPI_Recv",
                "    rank 0, for one: receiving from rank 1 with tag 5 on MPI_COMM_WORLD"
            ]
        );
        assert!(cycle(&job).unwrap().ends_with("rank 6 -> rank 7 -> 992 more -> rank 0"));

        job.ranks[500].wait = None;
        assert_eq!(cycle(&job), None);
        assert!(groups(&job)[1].starts_with("ranks 0-499,501-999: "));
    }
}
