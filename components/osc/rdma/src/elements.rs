//! The target of an operation, as runs of registered memory.

use std::ops::Range;
use std::rc::Rc;

use tessera_osc_common::{Packed, Source, copy_packed, for_each_run};
use tessera_sdk::{Access, Buffer, BufferMut, Result, Span, SpanMut, fail};

use crate::directory::List;
use crate::fabric::Spot;
use crate::network::Network;

/// A gapped get reads the gaps too where they add at most this much for each run: a network moves
/// that in less time than it takes to start an operation.
const LONGEST_MEAN_GAP: usize = 1024;
/// The most that such a get reads at a time.
const LONGEST_SWEEP: usize = 256 << 10;

/// Elements of some rank, which have been checked against what it has registered.
pub struct Elements<'a> {
    pub network: &'a Network,
    pub rank: usize,
    /// In the owner's addresses, so it only ever lists runs.
    layout: Access<'a>,
    /// What the owner has attached, if the window is dynamic.
    attached: Option<Rc<List>>,
}

/// Bytes that are adjacent at the target.
pub struct Run {
    /// Which of the packed bytes that were asked for they are.
    pub bytes: Range<usize>,
    pub spot: Spot,
}

impl<'a> Elements<'a> {
    pub fn new(
        network: &'a Network,
        rank: usize,
        buffer: &Buffer<'a>,
        attached: Option<Rc<List>>,
    ) -> Result<Self> {
        Ok(Self { network, rank, layout: buffer.access()?, attached })
    }

    /// Starts to copy `origin` to the start of the elements.
    pub fn put(&self, origin: &Buffer<'_>) -> Result<()> {
        match origin.access()? {
            Access::Contiguous(data) => self.start_put(0, data),
            gapped => copy_packed(&gapped, self, origin.size()),
        }
    }

    /// Starts to copy their first `len` bytes to `origin`.
    pub fn get(&self, origin: &BufferMut<'_>, len: usize) -> Result<()> {
        match origin.access()? {
            Access::Contiguous(data) => self.start_get(0, data.slice(0..len)),
            gapped => copy_packed(self, &gapped, len),
        }
    }

    /// Visits the runs of some packed bytes. None is cut within a value of `unit` bytes.
    pub fn for_each_run(
        &self,
        bytes: Range<usize>,
        unit: usize,
        mut visit: impl FnMut(Run) -> Result<()>,
    ) -> Result<()> {
        let (registrations, rank, mut done) = (&self.network.registrations, self.rank, 0);
        let whole = [registrations.part(rank)];
        let extents = self.attached.as_ref().map_or(&whole[..], |list| &list.extents);
        for_each_run(&self.layout, bytes, |run| {
            let (mut address, end) = (run.address().addr(), run.address().addr() + run.len());
            // Regions that were attached side by side have a key each.
            while address < end {
                let extent = &extents[extents.partition_point(|each| each.address <= address) - 1];
                let len = end.min(extent.address + extent.len) - address;
                if !len.is_multiple_of(unit) {
                    fail!(RMA_RANGE, "a value lies in two regions that rank {rank} has attached");
                }
                let spot = registrations.start_of(rank, extent).plus(address - extent.address);
                visit(Run { bytes: done..done + len, spot })?;
                (address, done) = (address + len, done + len);
            }
            Ok(())
        })
    }

    fn start_put(&self, position: usize, data: Span<'_>) -> Result<()> {
        self.for_each_run(position..position + data.len(), 1, |run| {
            self.network.fabric.put(data.slice(run.bytes), &run.spot);
            Ok(())
        })
    }

    fn start_get(&self, position: usize, data: SpanMut<'_>) -> Result<()> {
        let mut neighbours: Vec<Run> = Vec::new();
        self.for_each_run(position..position + data.len(), 1, |run| {
            if !is_close(&neighbours, &run) {
                self.sweep(&neighbours, data)?;
                neighbours.clear();
            }
            neighbours.push(run);
            Ok(())
        })?;
        self.sweep(&neighbours, data)
    }

    /// Gets runs that rise through one registration, with one operation.
    fn sweep(&self, runs: &[Run], data: SpanMut<'_>) -> Result<()> {
        let fabric = &self.network.fabric;
        match runs {
            [] => {}
            [only] => fabric.get(data.slice(only.bytes.clone()), &only.spot),
            [first, .., last] => {
                let mut all = vec![0; last.end() - first.spot.address];
                fabric.get(Span::of_mut(&mut all), &first.spot);
                fabric.complete(Some(self.rank))?;
                for run in runs {
                    let within = &all[run.spot.address - first.spot.address..][..run.bytes.len()];
                    data.slice(run.bytes.clone()).write(within);
                }
            }
        }
        Ok(())
    }
}

/// Each call is complete when it returns.
impl Source for Elements<'_> {
    fn read(&self, position: usize, bytes: &mut [u8]) -> Result<()> {
        self.network.fabric.perform(self.rank, || self.start_get(position, Span::of_mut(bytes)))
    }
}

impl Packed for Elements<'_> {
    fn write(&self, position: usize, bytes: &[u8]) -> Result<()> {
        self.network.fabric.perform(self.rank, || self.start_put(position, Span::of(bytes)))
    }
}

impl Run {
    pub fn end(&self) -> usize {
        self.spot.address + self.bytes.len()
    }
}

/// Whether `next` is best read along with `runs`.
fn is_close(runs: &[Run], next: &Run) -> bool {
    let (Some(first), Some(last)) = (runs.first(), runs.last()) else { return true };
    if next.spot.place.key != first.spot.place.key || next.spot.address < last.end() {
        return false;
    }
    let (swept, wanted) = (next.end() - first.spot.address, next.bytes.end - first.bytes.start);
    swept <= LONGEST_SWEEP && swept - wanted <= runs.len() * LONGEST_MEAN_GAP
}
