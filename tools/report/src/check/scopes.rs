//! Finds out which of the ranks' communicators, windows and files are the same one.
//!
//! A communicator is known by its members and the context of the first of them. A later one may have both
//! again. That does no harm, since every member then goes on to it after the same number of calls.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tessera_hook_records::check::{Ranks, Scope, ScopeId};

use super::job::Job;

pub enum Definition {
    /// With the base and the unit of this rank's part, if it is a window.
    Whole(Scope, Option<(u64, u64)>),
    Within(ScopeId, String),
}

/// A scope as all its members have it.
#[derive(Clone)]
pub struct Shared {
    pub name: String,
    /// The second is empty unless it is an intercommunicator.
    pub groups: [Rc<Group>; 2],
    /// It is false if the two sides of an intercommunicator cannot be paired.
    pub is_known: bool,
}

pub struct Group {
    pub ranks: Vec<u32>,
    pub places: FxHashMap<u32, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity<'a> {
    Whole([&'a Ranks; 2], u32),
    /// Another scope, and how many were made within it before.
    Within(usize, u32),
}

impl Shared {
    pub fn members(&self) -> impl Iterator<Item = u32> {
        self.groups.iter().flat_map(|group| &group.ranks).copied()
    }

    pub fn size(&self) -> usize {
        self.groups.iter().map(|group| group.ranks.len()).sum()
    }

    /// The group that a member is in, and the one that it sends to.
    pub fn sides_of(&self, rank: u32) -> (&Group, &Group) {
        match &self.groups {
            [only, none] if none.ranks.is_empty() => (only, only),
            [own, other] if own.places.contains_key(&rank) => (own, other),
            [other, own] => (own, other),
        }
    }
}

/// Fills in the job's scopes, and each rank's.
pub fn unite(job: &mut Job, definitions: Vec<Vec<Definition>>) {
    let (contexts, unknown) = pair_sides(&definitions);
    let (mut indices, mut groups) = (FxHashMap::default(), FxHashMap::default());
    let mut group = |ranks: &Ranks| -> Rc<Group> {
        let make = || {
            Rc::new(Group {
                ranks: ranks.iter().collect(),
                places: ranks.iter().zip(0..).collect(),
            })
        };
        groups.entry(ranks.clone()).or_insert_with(make).clone()
    };
    for (rank, definitions) in job.ranks.iter_mut().zip(&definitions) {
        let mut made_within = FxHashMap::<usize, u32>::default();
        for definition in definitions {
            let (index, within, window) = match definition {
                Definition::Within(parent, name) => {
                    (rank.scopes[*parent as usize], Some(&**name), None)
                }
                Definition::Whole(scope, window) => {
                    let sides = sides(scope);
                    let context = contexts
                        .get(&(sides, scope.first_context))
                        .filter(|_| is_first_side(scope));
                    let index = *indices
                        .entry(Identity::Whole(sides, *context.unwrap_or(&scope.first_context)))
                        .or_insert_with(|| {
                            let (groups, is_known) =
                                (sides.map(&mut group), !unknown.contains(&sides));
                            job.scopes.push(Shared { name: scope.name.clone(), groups, is_known });
                            job.scopes.len() - 1
                        });
                    (index, window.map(|_| "a window"), *window)
                }
            };
            let index = within.map_or(index, |name| {
                let number = made_within.entry(index).and_modify(|made| *made += 1).or_default();
                *indices.entry(Identity::Within(index, *number)).or_insert_with(|| {
                    job.scopes.push(Shared { name: name.into(), ..job.scopes[index].clone() });
                    job.scopes.len() - 1
                })
            });
            rank.scopes.push(index);
            rank.windows.extend(window.map(|window| (index, window)));
        }
    }
    for scope in job.scopes.iter_mut().filter(|scope| scope.name.is_empty()) {
        scope.name = format!("a communicator of {} ranks", scope.size());
    }
}

type Sides<'a> = [&'a Ranks; 2];

/// Each side of an intercommunicator knows the context of the other's first rank. For the second side's,
/// this gives the first side's. It also gives the pairs of groups for which that is not certain.
fn pair_sides(
    definitions: &[Vec<Definition>],
) -> (FxHashMap<(Sides<'_>, u32), u32>, FxHashSet<Sides<'_>>) {
    let (mut contexts, mut unknown) = (FxHashMap::default(), FxHashSet::default());
    for (rank, definitions) in (0..).zip(definitions) {
        for definition in definitions {
            if let Definition::Whole(scope, _) = definition
                && scope.members.iter().next() == Some(rank)
                && scope.remote.iter().next().is_some_and(|other| other < rank)
                && *contexts.entry((sides(scope), scope.context)).or_insert(scope.first_context)
                    != scope.first_context
            {
                unknown.insert(sides(scope));
            }
        }
    }
    (contexts, unknown)
}

fn is_first_side(scope: &Scope) -> bool {
    scope.members.iter().next() < scope.remote.iter().next()
}

fn sides(scope: &Scope) -> Sides<'_> {
    let is_swapped = scope.remote.iter().next().is_some() && !is_first_side(scope);
    if is_swapped { [&scope.remote, &scope.members] } else { [&scope.members, &scope.remote] }
}
