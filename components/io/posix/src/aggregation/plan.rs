//! Whether to aggregate a transfer, and which rank serves which part of the file.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use tessera_sdk::Result;
use tessera_sdk::io::{Direction, Stripe, Transfer};

use crate::file::PosixFile;
use crate::hints::Policy;
use crate::sieve;

/// A byte that an aggregator reads and sends on takes as long as this many from the page cache.
const COST_OF_AGGREGATING: u64 = 5;

tessera_sdk::parameter! {
    /// Interleaved pieces are aggregated if their mean size is below this.
    static SMALL_PIECE: Size = 32 << 10, level 5;
}

/// What is left to do in a collective transfer.
pub enum Way {
    /// Every rank has moved its data already.
    Finished,
    Alone,
    Aggregated(Plan),
}

#[derive(Clone, Copy)]
pub struct Plan {
    /// The lowest offset that any rank uses.
    pub start: u64,
    /// Windows are this long, and start at its multiples.
    pub window: u64,
    aggregators: u64,
    ranks: u64,
}

/// What a rank tells the others about its transfer. Only rank 0's hints count.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Summary {
    start: u64,
    end: u64,
    size: u64,
    pieces: u64,
    window: u32,
    aggregators: u32,
    policy: u32,
    /// Whether it reads from this host's page cache, and no rank is closer to the data than another.
    reads_locally: u16,
    has_finished: u16,
}

impl Way {
    /// Collective.
    pub async fn agree(
        file: &PosixFile,
        transfer: Transfer<'_>,
        has_finished: bool,
    ) -> Result<Self> {
        let own = Summary::new(file, transfer, has_finished);
        let summaries = file.communicator.allgather(&[own]).await?;
        if summaries.iter().all(|summary| summary.has_finished != 0) {
            return Ok(Self::Finished);
        }
        Ok(Plan::of(&summaries).map_or(Self::Alone, Self::Aggregated))
    }
}

impl Plan {
    /// `None` if each rank had better go alone.
    fn of(summaries: &[Summary]) -> Option<Self> {
        let Summary { window, aggregators, policy, .. } = summaries[0];
        let busy = || summaries.iter().filter(|summary| summary.size > 0);
        let start = busy().map(|summary| summary.start).min()?;
        let end = busy().map(|summary| summary.end).max()?;
        let total = |measure: fn(&Summary) -> u64| busy().map(measure).fold(0, u64::saturating_add);
        let (window, pieces) = (u64::from(window), total(|summary| summary.pieces));

        let interleave = total(|summary| summary.end - summary.start) > end - start;
        let are_small = total(|summary| summary.size) / pieces < SMALL_PIECE.get() as u64;
        let share_windows = pieces / 2 > (end - start) / window;
        let is_sieving_quicker = busy().all(|summary| summary.reads_locally != 0)
            && total(|summary| sieve::cost_of_gaps(summary.pieces, summary.end - summary.start))
                / COST_OF_AGGREGATING
                <= total(|summary| summary.size);
        let is_worthwhile = interleave && are_small && share_windows && !is_sieving_quicker;
        let aggregates = policy == Policy::Always as u32
            || policy == Policy::IfWorthwhile as u32 && is_worthwhile;

        // A short transfer needs no long window.
        let window = window.min((end - start).next_power_of_two());
        let (aggregators, ranks) = (aggregators.into(), summaries.len() as u64);
        aggregates.then_some(Self { start, window, aggregators, ranks })
    }

    /// The bytes of the file that one round covers.
    pub fn round_size(&self) -> u64 {
        self.window * self.aggregators
    }

    pub fn is_aggregator(&self, rank: usize) -> bool {
        (0..self.aggregators).any(|index| self.rank_of(index) == rank)
    }

    /// The windows of the round that begins with the one around `offset`, and who serves each.
    pub fn windows(self, offset: u64) -> impl Iterator<Item = (Range<u64>, usize)> {
        let first = offset / self.window;
        (first..first + self.aggregators).map(move |number| {
            let start = number * self.window;
            (start..start + self.window, self.rank_of(number % self.aggregators))
        })
    }

    /// Even spacing spreads the aggregators over the hosts.
    fn rank_of(&self, aggregator: u64) -> usize {
        (aggregator * self.ranks / self.aggregators) as usize
    }
}

impl Summary {
    fn new(file: &PosixFile, transfer: Transfer<'_>, has_finished: bool) -> Self {
        let (hints, stripes) = (file.hints.get(), transfer.stripes());
        // Aggregators would mix the data of ranks that overlap.
        let policy =
            if file.is_atomic.get() { Policy::Never } else { hints.policy(transfer.direction()) };
        let reads_locally = transfer.direction() == Direction::READ
            && !file.is_with_aggregators.get()
            && file.descriptor().is_ok_and(|it| it.is_local());
        Self {
            start: stripes.first().map_or(0, |stripe| stripe.offset),
            end: stripes.last().map_or(0, Stripe::end),
            size: transfer.buffer().size() as u64,
            pieces: stripes.iter().map(|stripe| stripe.count).sum(),
            window: hints.window as u32,
            aggregators: hints.aggregators as u32,
            policy: policy as u32,
            reads_locally: reads_locally.into(),
            has_finished: has_finished.into(),
        }
    }
}
