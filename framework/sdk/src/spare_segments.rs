//! The shared memory of freed objects. Making and mapping a segment takes most of the set-up of a window
//! or a file, and some programs make one in every step.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use crate::{CommunicatorHandle, HostHandle, OperationKind, Result, SegmentHandle};

const MOST_KEPT: usize = 8;

/// A few segments that no rank uses any more, newest first, each with the hash of its processes.
#[derive(Default)]
pub struct SpareSegments(RefCell<VecDeque<(u64, SegmentHandle)>>);

/// A segment that the ranks of a communicator have mapped.
pub struct Lease {
    segment: SegmentHandle,
    members: u64,
    spares: Rc<SpareSegments>,
}

impl SpareSegments {
    /// As [`common_segment`](CommunicatorHandle::common_segment), with `share` zeroed bytes for each rank.
    /// It also sets `least` to its minimum over the ranks, which saves the caller an exchange.
    pub async fn lease(
        self: &Rc<Self>,
        host: &HostHandle,
        communicator: &CommunicatorHandle,
        share: usize,
        least: &mut u64,
    ) -> Result<Lease> {
        let (rank, size) = (communicator.rank(), communicator.size());
        let members = hash((0..size).map(|rank| communicator.process(rank)));
        let spare = self.take(members).filter(|spare| spare.size() >= size * share);
        if let Some(spare) = &spare {
            // SAFETY: this rank's share lies within it, and no rank reads that before the reduction.
            #[allow(unsafe_code)]
            unsafe {
                spare.address().add(rank * share).write_bytes(0, share)
            };
        }
        let name = spare.as_ref().map_or(0, |spare| hash(spare.name().bytes()) | 1);
        let mut minima = [*least, name, !name];
        communicator.allreduce(host, &mut minima, OperationKind::MIN).await?;
        *least = minima[0];
        let segment = match spare.filter(|_| minima[1] == !minima[2]) {
            Some(spare) => spare,
            None => communicator.common_segment(host, size * share).await?,
        };
        Ok(Lease { segment, members, spares: self.clone() })
    }

    fn take(&self, members: u64) -> Option<SegmentHandle> {
        let mut spares = self.0.borrow_mut();
        let place = spares.iter().position(|spare| spare.0 == members)?;
        spares.remove(place).map(|(_, segment)| segment)
    }
}

impl Lease {
    /// Where the segment starts, on a page.
    pub fn address(&self) -> *mut u8 {
        self.segment.address()
    }

    /// The segment, which may be longer than was asked for.
    pub fn segment(&self) -> &SegmentHandle {
        &self.segment
    }

    /// Offers the segment to later leases. Call it once, when no rank uses it any more.
    pub fn give_back(&self) {
        let mut spares = self.spares.0.borrow_mut();
        spares.push_front((self.members, self.segment.clone()));
        spares.truncate(MOST_KEPT);
    }
}

fn hash(values: impl Iterator<Item: Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    values.for_each(|value| value.hash(&mut hasher));
    hasher.finish()
}
