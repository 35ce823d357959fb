//! The memory that a rank has attached to a dynamic window.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::ops::Range;

use tessera_sdk::osc::Target;
use tessera_sdk::{Buffer, Result, Span, fail};

use crate::for_each_run;

/// A first address, and the one past the last.
pub type Region = [usize; 2];

/// Regions that do not overlap.
#[derive(Default)]
pub struct Regions {
    /// It joins the others when the next comes. Memory that is attached for one epoch never does.
    newest: Option<Region>,
    ends_by_start: BTreeMap<usize, usize>,
    /// How often memory of no size was attached at an address. It overlaps nothing, yet can be detached.
    empty: BTreeMap<usize, usize>,
    count: usize,
}

impl FromIterator<Region> for Regions {
    /// They must not overlap.
    fn from_iter<I: IntoIterator<Item = Region>>(regions: I) -> Self {
        let ends_by_start = BTreeMap::from_iter(regions.into_iter().map(<(_, _)>::from));
        Self { count: ends_by_start.len(), ends_by_start, ..Self::default() }
    }
}

impl Regions {
    pub fn count(&self) -> usize {
        self.count
    }

    /// The address and length of each.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        let empty = self.empty.iter().flat_map(|(&start, &times)| repeat_n((start, 0), times));
        let older = self.ends_by_start.iter().map(|(&start, &end)| [start, end]);
        older.chain(self.newest).map(|[start, end]| (start, end - start)).chain(empty)
    }

    /// Whether one that has some bytes starts there.
    pub fn has_one_at(&self, start: usize) -> bool {
        self.last_from(start).is_some_and(|[other, _]| other == start)
    }

    #[inline]
    pub fn attach(&mut self, start: usize, len: usize) -> Result<()> {
        let Some(end) = start.checked_add(len) else {
            fail!(RMA_ATTACH, "{len} bytes at {start:#x} go past the last address");
        };
        if len == 0 {
            *self.empty.entry(start).or_default() += 1;
        } else if let Some([other, _]) = self.last_from(end - 1).filter(|&[_, end]| end > start) {
            fail!(RMA_ATTACH, "{len} bytes at {start:#x} overlap those attached at {other:#x}");
        } else if let Some([start, end]) = self.newest.replace([start, end]) {
            self.ends_by_start.insert(start, end);
        }
        self.count += 1;
        Ok(())
    }

    #[inline]
    pub fn detach(&mut self, start: usize) -> Result<()> {
        if !self.empty.is_empty()
            && let Some(times) = self.empty.remove(&start)
        {
            self.empty.extend((times > 1).then(|| (start, times - 1)));
        } else if self.newest.take_if(|[newest, _]| *newest == start).is_none()
            && self.ends_by_start.remove(&start).is_none()
        {
            fail!(ARG, "no memory is attached at {start:#x}");
        }
        self.count -= 1;
        Ok(())
    }

    /// Refuses a buffer of the owner, `rank`, unless all its data is attached. It is not touched.
    pub fn check(&self, buffer: &Buffer<'_>, rank: usize) -> Result<()> {
        if let Some(datatype) = buffer.datatype() {
            let (offset, count) = (buffer.address().addr(), buffer.count());
            let reach = Target { rank, offset, count, datatype }.reach();
            match (usize::try_from(reach.start), usize::try_from(reach.end)) {
                (Ok(start), Ok(end)) if self.covers(start..end) => return Ok(()),
                (Ok(_), Ok(_)) => {}
                _ => fail!(RMA_RANGE, "the target on rank {rank} goes outside all addresses"),
            }
        }
        // A datatype may join several regions, with its gaps between them.
        for_each_run(&buffer.access()?, 0..buffer.size(), |run| self.check_run(&run, rank))
    }

    fn check_run(&self, run: &Span<'_>, rank: usize) -> Result<()> {
        let (start, len) = (run.address().addr(), run.len());
        if !start.checked_add(len).is_some_and(|end| self.covers(start..end)) {
            fail!(RMA_RANGE, "rank {rank} has not attached the {len} bytes at {start:#x}");
        }
        Ok(())
    }

    fn covers(&self, addresses: Range<usize>) -> bool {
        let mut covered = addresses.start;
        while covered < addresses.end {
            match self.last_from(covered) {
                Some([_, end]) if end > covered => covered = end,
                _ => return false,
            }
        }
        true
    }

    /// The last one that starts at `address` or before it.
    #[inline]
    fn last_from(&self, address: usize) -> Option<Region> {
        let newest = self.newest.filter(|&[start, _]| start <= address);
        if self.ends_by_start.is_empty() {
            return newest;
        }
        let older = self.ends_by_start.range(..=address).next_back();
        newest.max(older.map(|(&start, &end)| [start, end]))
    }
}

#[cfg(test)]
mod tests {
    use tessera_sdk::ErrorClass;

    use super::*;

    fn regions(attached: &[(usize, usize)]) -> Result<Regions> {
        let mut regions = Regions::default();
        attached.iter().try_for_each(|&(start, len)| regions.attach(start, len))?;
        Ok(regions)
    }

    #[test]
    fn an_access_may_cross_neighbours_but_no_gap() -> Result<()> {
        let regions = regions(&[(200, 50), (100, 100), (260, 10), (150, 0)])?;
        for inside in [100..101, 100..250, 199..201, 160..170, 260..270] {
            assert!(regions.covers(inside.clone()), "{inside:?}");
        }
        for outside in [99..101, 249..251, 240..265, 270..271, 0..1] {
            assert!(!regions.covers(outside.clone()), "{outside:?}");
        }
        Ok(())
    }

    #[test]
    fn overlaps_are_refused() {
        for second in [(100, 1), (199, 2), (50, 51), (0, 1000), (usize::MAX, 2)] {
            let class = regions(&[(100, 100), second]).err().map(|error| error.class());
            assert_eq!(class, Some(ErrorClass::RMA_ATTACH), "{second:?}");
        }
    }

    #[test]
    fn a_region_is_detached_once_and_by_its_start() -> Result<()> {
        let mut regions = regions(&[(100, 100), (0, 0)])?;
        assert!(regions.detach(150).is_err());
        regions.detach(100)?;
        regions.detach(0)?;
        assert!(!regions.covers(100..101));
        assert!(regions.detach(100).is_err() && regions.detach(0).is_err());
        Ok(())
    }
}
