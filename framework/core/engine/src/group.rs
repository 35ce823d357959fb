//! Ordered sets of processes.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use tessera_arguments::GroupId;
use tessera_arguments::constants::GROUP_EMPTY;
use tessera_sdk::{HostPattern, ProcessId, Result};

use crate::runs::Runs;
use crate::{Object, Platform, Session, Shared, Table, hierarchy, library};

/// With more runs than this, a process is looked up in a table.
const MOST_RUNS_SEARCHED: usize = 16;

const NEXT_RANK: Member = Member { job: [0; 2], rank: 1 };

pub struct Group {
    /// Each stretch of evenly spaced ranks of one job takes constant memory.
    members: Runs<Member>,
    size: usize,
    /// The first member, if the others are the next ranks of its job, as in the world.
    first_of_range: Option<ProcessId>,
    ranks: OnceLock<FxHashMap<ProcessId, usize>>,
    host_pattern: OnceLock<HostPattern>,
    rank: Option<usize>,
    session: Option<Shared<Session>>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Member {
    job: [u32; 2],
    rank: u32,
}

impl Object for Group {
    type Id = GroupId;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Group> = Table::new();
        &TABLE
    }

    fn predefined(id: GroupId) -> Option<Self> {
        (id == GROUP_EMPTY).then(|| Self::of(Runs::from_iter([]), None))
    }
}

impl Group {
    /// Makes a group of distinct processes. One of the world model has no session.
    pub fn new(
        processes: impl IntoIterator<Item = ProcessId>,
        session: Option<Shared<Session>>,
    ) -> Shared<Self> {
        Self::with_members(processes.into_iter().map(Member::from).collect(), session)
    }

    /// Makes the group of `count` consecutive ranks of a job.
    pub fn range(first: ProcessId, count: usize, session: Option<Shared<Session>>) -> Shared<Self> {
        Self::with_members(Runs::progression(first.into(), NEXT_RANK, count), session)
    }

    /// The group of this process's whole job.
    pub fn world(session: Option<Shared<Session>>) -> Result<Shared<Self>> {
        // Most communicators share it, so its references are not counted.
        static OF_WORLD_MODEL: OnceLock<Shared<Group>> = OnceLock::new();
        let library = library::get()?;
        let first = ProcessId { rank: 0, ..library.process };
        let members = Runs::progression(first.into(), NEXT_RANK, library.job.size() as usize);
        Ok(match session {
            Some(_) => Self::with_members(members, session),
            None => {
                OF_WORLD_MODEL.get_or_init(|| Shared::permanent(Self::of(members, None))).clone()
            }
        })
    }

    #[inline]
    fn with_members(members: Runs<Member>, session: Option<Shared<Session>>) -> Shared<Self> {
        Shared::new(Self::of(members, session))
    }

    #[inline]
    fn of(members: Runs<Member>, session: Option<Shared<Session>>) -> Self {
        let (size, ranks, host_pattern) = (members.len(), OnceLock::new(), OnceLock::new());
        let first_of_range = members.first_of_progression(NEXT_RANK).map(ProcessId::from);
        let rank = library::get().ok().and_then(|library| members.position(library.process.into()));
        Self { members, size, first_of_range, ranks, host_pattern, rank, session }
    }

    /// Makes the group of some distinct ranks of this one.
    pub fn select(&self, ranks: impl IntoIterator<Item = usize>) -> Shared<Self> {
        Self::new(ranks.into_iter().map(|rank| self.process(rank)), self.session.clone())
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// This process's rank, if it is a member.
    #[inline]
    pub fn rank(&self) -> Option<usize> {
        self.rank
    }

    pub fn session(&self) -> Option<&Shared<Session>> {
        self.session.as_ref()
    }

    #[inline]
    pub fn process(&self, rank: usize) -> ProcessId {
        #[inline(never)]
        fn look_up(members: &Runs<Member>, rank: usize) -> ProcessId {
            members.get(rank).into()
        }
        match self.first_of_range {
            Some(first) => ProcessId { rank: first.rank + rank as u32, ..first },
            None => look_up(&self.members, rank),
        }
    }

    pub fn processes(&self) -> impl ExactSizeIterator<Item = ProcessId> + Clone {
        (0..self.size()).map(|rank| self.process(rank))
    }

    #[inline]
    pub fn rank_of(&self, process: ProcessId) -> Option<usize> {
        let Some(first) = self.first_of_range else { return self.search_for(process) };
        let rank = process.rank.wrapping_sub(first.rank) as usize;
        (process.job == first.job && rank < self.size).then_some(rank)
    }

    #[inline(never)]
    fn search_for(&self, process: ProcessId) -> Option<usize> {
        if self.members.run_count() <= MOST_RUNS_SEARCHED {
            return self.members.position(process.into());
        }
        self.ranks.get_or_init(|| self.processes().zip(0..).collect()).get(&process).copied()
    }

    /// Whether both have the same members in the same order.
    #[inline]
    pub fn has_order_of(&self, other: &Self) -> bool {
        match (self.first_of_range, other.first_of_range) {
            _ if self.size != other.size => false,
            (Some(first), Some(other)) => first == other,
            _ => {
                std::ptr::eq(self, other)
                    || self.members.iter().map(ProcessId::from).eq(other.processes())
            }
        }
    }

    #[inline]
    pub fn contains(&self, process: ProcessId) -> bool {
        self.rank_of(process).is_some()
    }

    /// Whether every member belongs to `job`.
    pub fn is_within(&self, job: u64) -> bool {
        self.members.samples().all(|member| ProcessId::from(member).job == job)
    }

    /// For a group of this process's job that is not empty. It is worked out only once.
    pub(crate) fn host_pattern(&self, platform: &dyn Platform) -> Result<HostPattern> {
        if let Some(&pattern) = self.host_pattern.get() {
            return Ok(pattern);
        }
        let host_of = |rank| platform.host_of(self.process(rank).rank);
        let pattern = hierarchy::host_pattern(self.size(), host_of)?;
        Ok(*self.host_pattern.get_or_init(|| pattern))
    }
}

impl Shared<Group> {
    /// Gives it another handle, for the user to free.
    #[inline]
    pub fn register(&self) -> Result<GroupId> {
        if self.size() == 0 { Ok(GROUP_EMPTY) } else { Group::table().insert(self.clone()) }
    }
}

impl From<ProcessId> for Member {
    fn from(ProcessId { job, rank }: ProcessId) -> Self {
        Self { job: bytemuck::cast(job), rank }
    }
}

impl From<Member> for ProcessId {
    fn from(Member { job, rank }: Member) -> Self {
        Self { job: bytemuck::cast(job), rank }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_finds_exactly_its_members() {
        let shuffled: Vec<u32> = (0..100).map(|rank| rank * rank % 211).collect();
        for ranks in [&[][..], &[4], &[9, 6, 3], &[2, 4, 6], &[5, 0, 3], &shuffled] {
            let group = Group::new(ranks.iter().map(|&rank| ProcessId { job: 7, rank }), None);
            for rank in 0..220 {
                let expected = ranks.iter().position(|&member| member == rank);
                assert_eq!(group.rank_of(ProcessId { job: 7, rank }), expected, "in {ranks:?}");
                assert_eq!(group.rank_of(ProcessId { job: 8, rank }), None);
            }
        }
    }

    #[test]
    fn members_may_be_of_several_jobs() {
        let processes = [(7, 3), (u64::MAX, 3), (7, 1)].map(|(job, rank)| ProcessId { job, rank });
        let group = Group::new(processes, None);
        assert!(group.processes().eq(processes) && !group.is_within(7));
        assert_eq!(processes.map(|process| group.rank_of(process)), [0, 1, 2].map(Some));
    }
}
