//! Vector clocks: how far each rank knows the others to have come.
//!
//! Where the records leave a doubt, a rank is taken to know more. That may hide a race, but invents none.

use std::rc::Rc;

use super::job::Job;

pub struct Order {
    clocks: Vec<Moment>,
    pub certainty: Certainty,
}

/// Whether two events that the clocks do not order could really have come either way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    None,
    /// Only for what fences and exposure epochs order.
    OfEpochs,
    Full,
}

/// What a rank knows at one point. Most points differ only in the rank's own count.
#[derive(Clone)]
pub struct Moment {
    pub rank: u32,
    pub count: u64,
    /// It is empty if no check needs it.
    others: Rc<[u64]>,
}

/// All that some moments know between them.
#[derive(Default)]
pub struct Knowledge(Vec<u64>);

impl Order {
    pub fn new(job: &Job, is_needed: bool) -> Self {
        let others: Rc<[u64]> = vec![0; if is_needed { job.ranks.len() } else { 0 }].into();
        let clocks = (0..job.ranks.len() as u32).map(|rank| Moment {
            rank,
            count: 1,
            others: others.clone(),
        });
        let certainty = match () {
            () if job.ranks.iter().any(|rank| rank.part.is_none()) => Certainty::None,
            () if job.has_hidden_order => Certainty::OfEpochs,
            () => Certainty::Full,
        };
        Self { clocks: clocks.collect(), certainty }
    }

    pub fn doubt(&mut self, at_most: Certainty) {
        self.certainty = self.certainty.min(at_most);
    }

    pub fn now(&self, rank: u32) -> &Moment {
        &self.clocks[rank as usize]
    }

    /// A moment that others may learn of. What the rank does next is no part of it.
    pub fn mark(&mut self, rank: u32) -> Moment {
        let clock = &mut self.clocks[rank as usize];
        let moment = clock.clone();
        clock.count += 1;
        moment
    }

    pub fn learn(&mut self, rank: u32, moment: &Moment) {
        self.raise(rank, moment.counts());
    }

    pub fn learn_all(&mut self, rank: u32, knowledge: &Knowledge) {
        self.raise(rank, knowledge.0.iter().copied());
    }

    fn raise(&mut self, rank: u32, counts: impl Iterator<Item = u64>) {
        let own = &mut self.clocks[rank as usize].others;
        for (other, count) in counts.enumerate() {
            if count > own[other] {
                Rc::make_mut(own)[other] = count;
            }
        }
    }
}

impl Moment {
    /// Whether it comes after the point at which `rank` had this count.
    pub fn follows(&self, rank: u32, count: u64) -> bool {
        count
            <= if rank == self.rank {
                self.count
            } else {
                self.others.get(rank as usize).copied().unwrap_or(0)
            }
    }

    fn counts(&self) -> impl Iterator<Item = u64> {
        (0..)
            .zip(&*self.others)
            .map(|(rank, &count)| if rank == self.rank { self.count } else { count })
    }
}

impl Knowledge {
    pub fn add(&mut self, moment: &Moment) {
        self.0.resize(moment.others.len(), 0);
        self.0
            .iter_mut()
            .zip(moment.counts())
            .for_each(|(known, count)| *known = count.max(*known));
    }

    pub fn follows(&self, rank: u32, count: u64) -> bool {
        self.0.get(rank as usize).is_some_and(|&known| count <= known)
    }
}
