//! What the members of a communicator vote with. The decision is the merger of their ballots.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// The sets are of a council's members, and the pairs have a value for each of its sides.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ballot {
    pub flags: [i32; 2],
    pub is_revoked: bool,
    /// Every voter has finished the agreements before this one.
    pub oldest_open: u64,
    details: Option<Box<Details>>,
}

/// All of this is empty in an agreement on a flag, until somebody dies.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Details {
    pub gone: BTreeSet<u32>,
    /// The deaths that every voter has acknowledged.
    pub acknowledged: BTreeSet<u32>,
    /// For a shrink: the contexts within and across that a side prefers, and those of the members that
    /// could not have them.
    pub usual_contexts: [Option<[u32; 2]>; 2],
    pub other_contexts: BTreeMap<u32, [u32; 2]>,
}

static NO_DETAILS: Details = Details {
    gone: BTreeSet::new(),
    acknowledged: BTreeSet::new(),
    usual_contexts: [None; 2],
    other_contexts: BTreeMap::new(),
};

impl Ballot {
    pub fn new(is_revoked: bool, oldest_open: u64) -> Self {
        Self { flags: [!0; 2], is_revoked, oldest_open, details: None }
    }

    pub fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or(&NO_DETAILS)
    }

    pub fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }
}

impl tessera_agreement::Ballot for Ballot {
    fn merge(&mut self, other: Self) {
        self.flags = [0, 1].map(|side| self.flags[side] & other.flags[side]);
        self.is_revoked |= other.is_revoked;
        self.oldest_open = self.oldest_open.min(other.oldest_open);
        if self.details.is_some() || other.details.is_some() {
            self.details_mut().merge(other.details());
        }
    }

    fn note_dead(&mut self, dead: &BTreeSet<u32>) {
        if !dead.is_empty() {
            self.details_mut().gone.extend(dead);
        }
    }
}

impl Details {
    fn merge(&mut self, other: &Self) {
        self.gone.extend(&other.gone);
        self.acknowledged.retain(|member| other.acknowledged.contains(member));
        self.usual_contexts = [0, 1].map(|it| self.usual_contexts[it].or(other.usual_contexts[it]));
        self.other_contexts.extend(&other.other_contexts);
    }
}
