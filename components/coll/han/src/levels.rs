//! The two levels, and each collective as steps on them.

use std::ops::Range;

use tessera_coll_algorithms::{Packed, Reduction, Team};
use tessera_sdk::coll::{Blocks, BlocksMut, Call, Kind, Root};
use tessera_sdk::{Buffer, BufferMut, CommunicatorHandle, Result};

use crate::pipeline::{Segments, both};
use crate::placement::Placement;
use crate::staging::Staging;

const LEADER: Root = Root(0);

pub struct Levels {
    /// The ranks of this group.
    within: CommunicatorHandle,
    /// The leaders, if this rank is one.
    between: Option<CommunicatorHandle>,
}

impl Levels {
    pub async fn new(call: &Call<'_>, placement: &Placement) -> Result<Self> {
        let (communicator, rank) = (call.communicator, call.communicator.rank());
        let fellows: Vec<_> = placement.ranks(placement.group_of(rank)).collect();
        let within = communicator.subset(&fellows, call.tag).await?;
        if within.rank() != LEADER.rank() {
            return Ok(Self { within, between: None });
        }
        let leaders: Vec<_> =
            (0..placement.group_count()).map(|group| placement.leader(group)).collect();
        Ok(Self { within, between: Some(communicator.subset(&leaders, call.tag).await?) })
    }
}

/// One rank's way through one call.
pub struct Steps<'a> {
    call: &'a Call<'a>,
    team: Team<'a>,
    placement: &'a Placement,
    within: &'a CommunicatorHandle,
    between: Option<&'a CommunicatorHandle>,
}

impl<'a> Steps<'a> {
    pub fn new(call: &'a Call<'a>, placement: &'a Placement, levels: &'a Levels) -> Self {
        let (within, between) = (&levels.within, levels.between.as_ref());
        Self { call, team: Team::new(call), placement, within, between }
    }

    pub fn outcome(&self, returned: Result<()>) -> Result<()> {
        self.team.outcome(returned)
    }

    pub async fn barrier(&self) -> Result<()> {
        self.perform(Call::barrier(self.within)).await;
        if let Some(between) = self.between {
            self.perform(Call::barrier(between)).await;
        }
        self.perform(Call::barrier(self.within)).await;
        Ok(())
    }

    pub async fn bcast(&self) -> Result<()> {
        let buffer = self.call.receive.whole();
        if Segments::count_for(buffer.size()) == 1 {
            self.bcast_first_level(buffer).await;
            self.bcast_second_level(buffer).await;
            return Ok(());
        }
        // Ranks may have different datatypes, which have no boundaries in common.
        let packed = Packed::new(buffer, self.is_root())?;
        let (bytes, segments) = (packed.bytes(), Segments::of(&packed.bytes()));
        for turn in 0..=segments.count {
            let first = async {
                if let Some(segment) = segments.at(turn, 0) {
                    self.bcast_first_level(bytes.elements(segment)).await;
                }
            };
            let second = async {
                if let Some(segment) = segments.at(turn, 1) {
                    self.bcast_second_level(bytes.elements(segment)).await;
                }
            };
            both(first, second).await;
        }
        if self.is_root() { Ok(()) } else { packed.unpack() }
    }

    pub async fn reduce(&self) -> Result<()> {
        let reduction = Reduction::of(self.call);
        let needs_room = self.between.is_some() && !self.is_root();
        let room = reduction.scratch(if needs_room { reduction.input.count() } else { 0 })?;
        let partial = if self.is_root() { reduction.output } else { room.buffer() };
        let segments = Segments::of(&reduction.input);
        for turn in 0..=segments.count {
            let between = async {
                let Some((between, segment)) = self.between.zip(segments.at(turn, 1)) else {
                    return;
                };
                let partial = partial.elements(segment);
                let input = (self.team.rank != self.root_leader()).then_some(partial.read_only());
                let output = if input.is_none() { partial } else { Buffer::EMPTY };
                let reduce =
                    Call::reduction(Kind::REDUCE, between, input, output, reduction.operation);
                self.perform(reduce.rooted(self.root_group())).await;
            };
            both(between, self.reduce_within(partial, segments.at(turn, 0))).await;
        }
        self.hand_over(self.root_leader(), self.call.root.rank(), partial).await;
        Ok(())
    }

    pub async fn allreduce(&self) -> Result<()> {
        let Reduction { input, output, operation } = Reduction::of(self.call);
        let segments = Segments::of(&input);
        for turn in 0..segments.count + 2 {
            let between = async {
                let Some((between, segment)) = self.between.zip(segments.at(turn, 1)) else {
                    return;
                };
                let values = output.elements(segment);
                self.perform(Call::reduction(Kind::ALLREDUCE, between, None, values, operation))
                    .await;
            };
            let within = async {
                self.reduce_within(output, segments.at(turn, 0)).await;
                if let Some(segment) = segments.at(turn, 2) {
                    self.perform(Call::bcast(self.within, output.elements(segment), LEADER)).await;
                }
            };
            both(between, within).await;
        }
        Ok(())
    }

    pub async fn gather(&self) -> Result<()> {
        let send = self.call.send.whole();
        let staging = self.staging(send.size(), self.handles_every_block(), self.call.receive)?;
        self.gather_within(&staging).await;
        if let Some(between) = self.between {
            let (groups, own) = (staging.groups(), Blocks::one(staging.own_group()));
            let mut gather =
                Call::new(Kind::GATHERV, between, own.read_only(), Blocks::listed(&groups));
            gather.is_in_place = !groups.is_empty();
            self.perform(gather.rooted(self.root_group())).await;
        }
        self.hand_over(self.root_leader(), self.call.root.rank(), staging.blocks().whole()).await;
        if self.is_root() {
            staging.copies().for_each(|(staged, block)| self.team.copy(staged, block));
        }
        Ok(())
    }

    pub async fn scatter(&self) -> Result<()> {
        let receive = self.call.receive.whole();
        // SAFETY: a scatter writes only to staging that is not the user's buffer. Where it names the
        // user's block as its result, it is in place.
        #[allow(unsafe_code)]
        let send = unsafe { self.call.send.assume_writable() };
        let staging = self.staging(receive.size(), self.handles_every_block(), send)?;
        if self.is_root() {
            staging.copies().for_each(|(staged, block)| self.team.copy(block, staged));
        }
        self.hand_over(self.call.root.rank(), self.root_leader(), staging.blocks().whole()).await;
        if let Some(between) = self.between {
            let (groups, own) = (staging.groups(), Blocks::one(staging.own_group()));
            let mut scatter =
                Call::new(Kind::SCATTERV, between, Blocks::listed(&groups).read_only(), own);
            scatter.is_in_place = !groups.is_empty();
            self.perform(scatter.rooted(self.root_group())).await;
        }
        let own = Blocks::one(receive);
        self.perform(
            Call::new(Kind::SCATTER, self.within, staging.own_blocks().read_only(), own)
                .rooted(LEADER),
        )
        .await;
        Ok(())
    }

    pub async fn allgather(&self) -> Result<()> {
        let staging = self.staging(self.call.send.whole().size(), true, self.call.receive)?;
        self.gather_within(&staging).await;
        if let Some(between) = self.between {
            let (groups, own) = (staging.groups(), Blocks::one(staging.own_group()));
            let mut allgather =
                Call::new(Kind::ALLGATHERV, between, own.read_only(), Blocks::listed(&groups));
            allgather.is_in_place = true;
            self.perform(allgather).await;
        }
        self.perform(Call::bcast(self.within, staging.blocks().whole(), LEADER)).await;
        staging.copies().for_each(|(staged, block)| self.team.copy(staged, block));
        Ok(())
    }

    /// The level on which the data comes to this rank. The root's group need not wait for the others,
    /// but its leader may first need the data.
    async fn bcast_first_level(&self, buffer: BufferMut<'_>) {
        if self.bcast_starts_within() {
            let root = Root(self.placement.rank_within(self.call.root.rank()) as i32);
            self.perform(Call::bcast(self.within, buffer, root)).await;
        } else {
            self.bcast_between(buffer).await;
        }
    }

    async fn bcast_second_level(&self, buffer: BufferMut<'_>) {
        if self.bcast_starts_within() {
            self.bcast_between(buffer).await;
        } else {
            self.perform(Call::bcast(self.within, buffer, LEADER)).await;
        }
    }

    async fn bcast_between(&self, buffer: BufferMut<'_>) {
        if let Some(between) = self.between {
            self.perform(Call::bcast(between, buffer, self.root_group())).await;
        }
    }

    fn bcast_starts_within(&self) -> bool {
        self.placement.group_of(self.team.rank) == self.root_group().rank()
            && self.call.root.rank() != self.root_leader()
    }

    /// Only a leader needs room in `output`.
    async fn reduce_within(&self, output: BufferMut<'_>, segment: Option<Range<usize>>) {
        let (Reduction { input, operation, .. }, Some(segment)) =
            (Reduction::of(self.call), segment)
        else {
            return;
        };
        let input = input.elements(segment.clone());
        let (input, output) = match self.between {
            Some(_) => ((!self.call.is_in_place).then_some(input), output.elements(segment)),
            None => (Some(input), Buffer::EMPTY),
        };
        self.perform(
            Call::reduction(Kind::REDUCE, self.within, input, output, operation).rooted(LEADER),
        )
        .await;
    }

    async fn gather_within(&self, staging: &Staging<'_>) {
        let mut gather = Call::new(Kind::GATHER, self.within, self.call.send, staging.own_blocks());
        gather.is_in_place =
            self.call.is_in_place && self.between.is_some() && staging.is_users_buffer();
        self.perform(gather.rooted(LEADER)).await;
    }

    /// Sends between a root and its leader, unless they are one rank.
    async fn hand_over(&self, from: usize, to: usize, buffer: BufferMut<'_>) {
        match (self.team.rank == from, self.team.rank == to) {
            (true, false) => self.team.send(buffer, to).await,
            (false, true) => self.team.receive(buffer, from).await,
            _ => {}
        }
    }

    async fn perform(&self, step: Call<'_>) {
        self.team.note(async { step.in_order()?.start().await }.await);
    }

    fn is_root(&self) -> bool {
        self.team.rank == self.call.root.rank()
    }

    /// The root's group, as a rank among the leaders.
    fn root_group(&self) -> Root {
        Root(self.placement.group_of(self.call.root.rank()) as i32)
    }

    fn root_leader(&self) -> usize {
        self.placement.leader(self.root_group().rank())
    }

    fn handles_every_block(&self) -> bool {
        self.is_root() || self.team.rank == self.root_leader()
    }

    /// `users` are the user's blocks of all ranks, where this rank has them.
    fn staging(&self, each: usize, holds_all: bool, users: BlocksMut<'a>) -> Result<Staging<'a>> {
        let has_users = self.call.kind == Kind::ALLGATHER || self.is_root();
        Staging::new(self.placement, self.team.rank, each, holds_all, has_users.then_some(users))
    }
}
