//! An agreement that stays uniform when members die, after the early returning one of Herault and
//! others (SC15). It is a state machine, and sends nothing itself.
//!
//! Votes go up a [tree](Tree) of the living, and the root's decision comes down. A member that gets a
//! new parent votes again. One that has decided tells every neighbour that it ever gets, so a new root
//! hears of an earlier decision before it could make another. No member may be thought dead while it
//! lives, and each must hear of every death in the end.

mod tree;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
pub use tree::Tree;

/// What members vote with. The decision is a merger of ballots.
pub trait Ballot: Clone {
    /// The order makes no difference, and nor does merging one twice.
    fn merge(&mut self, other: Self);

    /// Hears of members whose ballots may be missing from it.
    fn note_dead(&mut self, dead: &BTreeSet<u32>);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message<B> {
    Vote(B),
    Decision(B),
}

/// One member's part in one agreement.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Agreement<B> {
    tree: Tree,
    own: u32,
    state: State<B>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum State<B> {
    /// `voters` may include this member.
    Open {
        merged: Option<B>,
        voters: Members,
        voted_to: Option<u32>,
    },
    Decided {
        decision: B,
        informed: Members,
    },
}

/// A few neighbours, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Members(Vec<u32>);

impl Members {
    /// Says whether it is new.
    fn insert(&mut self, member: u32) -> bool {
        self.0.binary_search(&member).inspect_err(|&place| self.0.insert(place, member)).is_err()
    }
}

impl<B: Ballot> Agreement<B> {
    pub fn new(tree: Tree, own: u32) -> Self {
        let state = State::Open { merged: None, voters: Members::default(), voted_to: None };
        Self { tree, own, state }
    }

    pub fn contribute(&mut self, ballot: B) {
        self.receive(self.own, Message::Vote(ballot), &BTreeSet::new());
    }

    /// The last words of the `dead` are ignored, since this member may have voted elsewhere by now.
    pub fn receive(&mut self, sender: u32, message: Message<B>, dead: &BTreeSet<u32>) {
        match (&mut self.state, message) {
            _ if dead.contains(&sender) => {}
            (State::Open { merged, voters, .. }, Message::Vote(ballot)) => {
                voters.insert(sender);
                match merged {
                    Some(merged) => merged.merge(ballot),
                    None => *merged = Some(ballot),
                }
            }
            (State::Open { .. }, Message::Decision(decision)) => {
                self.state = State::Decided { decision, informed: Members(vec![sender]) };
            }
            (State::Decided { informed, .. }, Message::Decision(_)) => _ = informed.insert(sender),
            (State::Decided { .. }, Message::Vote(_)) => {}
        }
    }

    /// Gives what to send to whom. Call it after each contribution, message and death, for as long as
    /// another member may be undecided.
    pub fn advance(&mut self, dead: &BTreeSet<u32>) -> Vec<(u32, Message<B>)> {
        let (parent, children) = self.tree.neighbours(self.own, dead);
        if let State::Open { merged: Some(merged), voters, voted_to } = &mut self.state
            && children
                .iter()
                .chain([&self.own])
                .all(|member| voters.0.binary_search(member).is_ok())
        {
            merged.note_dead(dead);
            let ballot = merged.clone();
            match parent {
                Some(parent) if voted_to.replace(parent) == Some(parent) => {}
                Some(parent) => return vec![(parent, Message::Vote(ballot))],
                None => {
                    self.state = State::Decided { decision: ballot, informed: Members::default() }
                }
            }
        }
        let State::Decided { decision, informed } = &mut self.state else { return Vec::new() };
        let neighbours = children.into_iter().rev().chain(parent);
        let uninformed = neighbours.filter(|&member| informed.insert(member));
        uninformed.map(|member| (member, Message::Decision(decision.clone()))).collect()
    }

    pub fn decision(&self) -> Option<&B> {
        match &self.state {
            State::Open { .. } => None,
            State::Decided { decision, .. } => Some(decision),
        }
    }
}
