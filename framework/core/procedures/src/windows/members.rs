//! What a window knows of each of its ranks.
//!
//! A window lists them all, unless it is large and spans hosts. Then it has a record only for the ranks
//! that have been used.

use std::cell::OnceCell;
use std::ops::Index;

use tessera_engine::Runs;
use tessera_sdk::osc::{Flavor, WindowHandle};

use crate::windows::direct::DirectPart;
use crate::windows::epoch::Permit;
use crate::windows::memory::Memory;

/// The size of a part whose bounds only the component checks.
const UNKNOWN_SIZE: usize = isize::MAX as usize;
const BRANCHES: usize = 4;

/// One rank of the window, as a target.
pub(crate) struct Member {
    /// Its displacement unit.
    pub unit: usize,
    /// The offsets below this are inside its part.
    pub size: usize,
    pub permit: Permit,
    pub direct: Option<DirectPart>,
}

pub(crate) struct Members {
    /// All of them, or none.
    listed: Box<[Member]>,
    used: Branch,
    units: Runs<usize>,
    len: usize,
    pub are_all_direct: bool,
}

/// A tree in which the digits of a rank lead to it. It only grows, so members never move.
#[derive(Default)]
struct Branch(OnceCell<Box<(usize, Member, [Branch; BRANCHES])>>);

impl Members {
    pub fn new(memory: &Memory, units: Runs<usize>, flavor: Flavor, module: &WindowHandle) -> Self {
        let known = memory.known_parts().map(|(rank, part)| {
            let size = if flavor == Flavor::DYNAMIC { UNKNOWN_SIZE } else { part.size };
            let (unit, direct) = (units.get(rank), DirectPart::of(module, rank, part));
            (rank, Member { unit, size, permit: Permit::default(), direct })
        });
        let (used, len) = (Branch::default(), units.len());
        let listed: Box<[Member]> = if memory.parts.len() == len {
            known.map(|(_, member)| member).collect()
        } else {
            known.for_each(|(rank, member)| _ = used.find_or_add(rank, rank, || member));
            Box::default()
        };
        let are_all_direct = listed.iter().filter(|it| it.direct.is_some()).count() == len;
        Self { listed, used, units, len, are_all_direct }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// For a quick path. It misses the members of a window that does not list them.
    #[inline(always)]
    pub fn get(&self, rank: usize) -> Option<&Member> {
        self.listed.get(rank)
    }

    /// Those that have a record, in the order of their ranks.
    pub fn known(&self) -> Vec<(usize, &Member)> {
        let (mut known, mut branches) =
            (Vec::from_iter(self.listed.iter().enumerate()), vec![&self.used]);
        while let Some(branch) = branches.pop() {
            if let Some((rank, member, lower)) = branch.0.get().map(Box::as_ref) {
                known.push((*rank, member));
                branches.extend(lower);
            }
        }
        known.sort_by_key(|&(rank, _)| rank);
        known
    }

    #[cold]
    #[inline(never)]
    fn unlisted(&self, rank: usize) -> &Member {
        self.used.find_or_add(rank, rank, || {
            let unit = self.units.get(rank);
            Member { unit, size: UNKNOWN_SIZE, permit: Permit::default(), direct: None }
        })
    }
}

impl Index<usize> for Members {
    type Output = Member;

    #[inline(always)]
    fn index(&self, rank: usize) -> &Member {
        self.get(rank).unwrap_or_else(|| self.unlisted(rank))
    }
}

impl Branch {
    /// `digits` are those of `rank` that the way here has not used.
    fn find_or_add(&self, rank: usize, digits: usize, new: impl FnOnce() -> Member) -> &Member {
        match self.0.get().map(Box::as_ref) {
            Some((found, member, _)) if *found == rank => member,
            Some((.., lower)) => lower[digits % BRANCHES].find_or_add(rank, digits / BRANCHES, new),
            None => &self.0.get_or_init(|| Box::new((rank, new(), Default::default()))).1,
        }
    }
}
