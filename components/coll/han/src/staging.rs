//! Where a rank keeps blocks group by group, on their way between the levels.

use tessera_sdk::coll::{Blocks, BlocksMut};
use tessera_sdk::{BufferMut, Result, Scratch};

use crate::placement::Placement;

/// The blocks of all ranks, or at another leader those of its group, or else none.
pub struct Staging<'a> {
    placement: &'a Placement,
    group: usize,
    is_leader: bool,
    holds_all: bool,
    each: usize,
    users: Option<BlocksMut<'a>>,
    scratch: Scratch<'a>,
}

impl<'a> Staging<'a> {
    /// Makes room for blocks of `each` bytes, unless the user's blocks are in the right order.
    pub fn new(
        placement: &'a Placement,
        rank: usize,
        each: usize,
        holds_all: bool,
        users: Option<BlocksMut<'a>>,
    ) -> Result<Self> {
        let group = placement.group_of(rank);
        let is_leader = placement.leader(group) == rank;
        let count = match (holds_all, is_leader) {
            _ if users.is_some() && placement.is_in_rank_order() => 0,
            (true, _) => placement.size,
            (false, true) => placement.places(group).len(),
            (false, false) => 0,
        };
        let scratch = Scratch::bytes(each.saturating_mul(count))?;
        Ok(Self { placement, group, is_leader, holds_all, each, users, scratch })
    }

    pub fn is_users_buffer(&self) -> bool {
        self.users.is_some() && self.placement.is_in_rank_order()
    }

    pub fn blocks(&self) -> BlocksMut<'_> {
        let users = self.users.filter(|_| self.is_users_buffer());
        users.unwrap_or_else(|| Blocks::equal(self.scratch.buffer(), self.each))
    }

    /// The blocks of each group as one, if this rank holds them all.
    pub fn groups(&self) -> Vec<BufferMut<'_>> {
        let groups = (0..self.placement.group_count()).filter(|_| self.holds_all);
        groups.map(|group| self.blocks().range(self.placement.places(group))).collect()
    }

    /// The blocks of a leader's group as one.
    pub fn own_group(&self) -> BufferMut<'_> {
        let places = self.placement.places(self.group);
        self.blocks().range(if self.holds_all { places } else { 0..places.len() })
    }

    /// The blocks of this rank's group, if it is the leader.
    pub fn own_blocks(&self) -> BlocksMut<'_> {
        if !self.is_leader {
            return Blocks::NONE;
        }
        Blocks::equal(self.own_group(), self.blocks().block(0).count())
    }

    /// Each staged block with the user's that it stands for, where they differ.
    pub fn copies(&self) -> impl Iterator<Item = (BufferMut<'_>, BufferMut<'a>)> {
        let users = self.users.filter(|_| !self.is_users_buffer());
        users.into_iter().flat_map(move |users| {
            let groups = 0..self.placement.group_count();
            let ranks = groups.flat_map(|group| self.placement.ranks(group)).enumerate();
            ranks.map(move |(place, rank)| (self.blocks().block(place), users.block(rank)))
        })
    }
}
