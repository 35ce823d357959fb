//! Collective transfers in two phases.
//!
//! The file is cut into windows, which are dealt out in turn to some ranks, the aggregators. In
//! each round every aggregator serves one window: it collects the pieces that ranks have in it, and
//! makes one system call for each run of adjacent pieces. The gaps between runs are never touched,
//! so no lock is needed. Stretches of the file that no rank uses cost no round.

mod plan;
mod round;
mod window;

use tessera_sdk::io::{Direction, Stripe, Transfer};
use tessera_sdk::{Buffer, Result};

use crate::cursor::Cursor;
use crate::descriptor::Descriptor;
use crate::direct;
use crate::file::PosixFile;
use crate::hints::Policy;
use crate::memory::Memory;
use plan::{Plan, Way};
use round::Rounds;
pub use round::Workspace;

/// Beside a longer piece an exchange costs little, and ordered writes are quicker after one.
const MAX_EARLY_WRITE: u64 = 32 << 10;

tessera_sdk::metric! {
    /// Collective reads and writes that were aggregated.
    static AGGREGATED_TRANSFERS: Counter;
}

/// Collective. It fails on all ranks or on none.
pub async fn transfer(file: &PosixFile, transfer: Transfer<'_>) -> Result<usize> {
    let is_write = transfer.direction() == Direction::WRITE;
    // One piece gains nothing from aggregators. If all ranks have moved theirs, one exchange is enough.
    let goes_early = match transfer.stripes() {
        [] => true,
        [Stripe { count: 1, length, .. }] => !is_write || *length <= MAX_EARLY_WRITE,
        _ => false,
    } && file.hints.get().policy(transfer.direction()) != Policy::Always;
    let early = if goes_early { Some(direct::transfer(file, transfer).await) } else { None };
    // A rank whose pieces go back and forth moves them itself, but still serves the others.
    let goes_alone = goes_early || !ascend(transfer.stripes());
    let nothing = Transfer::new(transfer.direction(), Buffer::EMPTY, &[]);
    let shared = if goes_alone { nothing } else { transfer };
    let way = Way::agree(file, shared, matches!(early, Some(Ok(_)))).await;
    let needs_agreeing = !matches!(way, Ok(Way::Finished));
    file.is_with_aggregators.set(is_write && matches!(way, Ok(Way::Aggregated(_))));
    let rest = async {
        if let Way::Aggregated(plan) = way? {
            AGGREGATED_TRANSFERS.increment();
            let moved = Box::pin(aggregate(file, plan, shared)).await?;
            if !goes_alone {
                return Ok(moved);
            }
        }
        match early {
            Some(outcome) => outcome,
            None => direct::transfer(file, transfer).await,
        }
    };
    let outcome = rest.await;
    if needs_agreeing { file.agree(outcome).await } else { outcome }
}

fn ascend(stripes: &[Stripe]) -> bool {
    stripes.windows(2).all(|pair| pair[0].end() <= pair[1].offset)
}

async fn aggregate(file: &PosixFile, plan: Plan, transfer: Transfer<'_>) -> Result<usize> {
    let mut workspace = file.workspace.take();
    let mut prepare = || {
        if plan.is_aggregator(file.communicator.rank()) {
            workspace.reserve(plan.window as usize)?;
        }
        file.reconcile()?;
        let is_read = transfer.direction() == Direction::READ;
        let end_of_file = if is_read { file.call(Descriptor::size)? } else { u64::MAX };
        Ok((Memory::new(&transfer, plan.round_size() as usize)?, end_of_file))
    };
    let (memory, end_of_file) = file.agree(prepare()).await?;
    let rounds = Rounds {
        file,
        plan,
        direction: transfer.direction(),
        cursor: Cursor::new(transfer.stripes()),
        end_of_file,
        memory,
        workspace: &mut workspace,
    };
    let moved = rounds.run().await;
    file.workspace.set(workspace);
    if transfer.direction() == Direction::WRITE { file.reconcile().and(moved) } else { moved }
}
