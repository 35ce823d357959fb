//! The bytes of a buffer.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use super::layout::{Layout, Runs, repeat};

/// So many elements at an address.
#[derive(Clone)]
pub struct Piece {
    pub address: u64,
    pub count: u64,
    pub layout: Rc<Layout>,
}

/// One or more pieces. Their runs of bytes are listed only when they are needed.
pub struct Region {
    /// From the lowest byte to the highest.
    pub hull: Range<u64>,
    pieces: Vec<Piece>,
    runs: OnceCell<Runs>,
    /// The same by address, if that is another order.
    sorted: OnceCell<Option<Runs>>,
}

impl Piece {
    /// Nothing if it has no bytes, or they can be no addresses.
    pub fn hull(&self) -> Option<Range<u64>> {
        let Layout { extent, hull, .. } = &*self.layout;
        let last = i64::try_from(self.count.checked_sub(1)?).ok()?.checked_mul(*extent)?;
        let at = |offset: i64, more: i64| {
            u64::try_from((self.address as i64).checked_add(offset)?.checked_add(more)?).ok()
        };
        Some(at(hull.start, last.min(0))?..at(hull.end, last.max(0))?).filter(|_| !hull.is_empty())
    }
}

impl Region {
    /// Nothing if they have no bytes.
    pub fn of(mut pieces: Vec<Piece>) -> Option<Self> {
        pieces.retain(|piece| piece.hull().is_some());
        let hull = pieces
            .iter()
            .filter_map(Piece::hull)
            .reduce(|all, it| all.start.min(it.start)..all.end.max(it.end))?;
        Some(Self { hull, pieces, runs: OnceCell::new(), sorted: OnceCell::new() })
    }

    /// In the order of their packing. There are none if they would be too many.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.listed().iter().map(|run| run.start as u64..run.end as u64)
    }

    pub fn size(&self) -> u64 {
        self.runs().fold(0, |size, run| size.saturating_add(run.end - run.start))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        if self.hull.start >= other.hull.end || other.hull.start >= self.hull.end {
            return false;
        }
        let (mut ours, mut theirs) = (self.by_address(), other.by_address());
        while let ([own, own_rest @ ..], [its, its_rest @ ..]) = (ours, theirs) {
            match () {
                () if own.end <= its.start => ours = own_rest,
                () if its.end <= own.start => theirs = its_rest,
                () => return true,
            }
        }
        false
    }

    pub fn overlaps_itself(&self) -> bool {
        self.by_address().windows(2).any(|pair| pair[0].end > pair[1].start)
    }

    fn listed(&self) -> &Runs {
        self.runs.get_or_init(|| {
            let mut runs = Runs::new();
            let listed = self.pieces.iter().try_for_each(|Piece { address, count, layout }| {
                repeat(&mut runs, &layout.runs, *address as i64, *count as i64, layout.extent)
            });
            listed.map_or_else(Runs::new, |()| runs)
        })
    }

    fn by_address(&self) -> &[Range<i64>] {
        let runs = self.listed();
        let sorted = self.sorted.get_or_init(|| {
            (!runs.is_sorted_by_key(|run| run.start)).then(|| {
                let mut sorted = runs.clone();
                sorted.sort_unstable_by_key(|run| run.start);
                sorted
            })
        });
        sorted.as_ref().unwrap_or(runs)
    }
}

#[cfg(test)]
mod tests {
    use tessera_sdk::datatype::{Primitive, Step};

    use super::*;

    /// A column of a matrix of integers, as a type whose extent is one of them.
    fn columns(address: u64, count: u64, stride: i64) -> Region {
        let mut program = vec![0, 4];
        Step::Run { primitive: Primitive::I32, count: 1 }.write(&mut program);
        Step::Stride { child: 0, count: 3, stride }.write(&mut program);
        Region::of(vec![Piece { address, count, layout: Layout::of(&program).unwrap().into() }])
            .unwrap()
    }

    #[test]
    fn columns_overlap_only_where_they_share_bytes() {
        let first_two = columns(1000, 2, 16);
        assert_eq!((first_two.hull.clone(), first_two.size()), (1000..1040, 24));
        assert!(
            !first_two.overlaps(&columns(1008, 2, 16)) && first_two.overlaps(&columns(1004, 1, 16))
        );
        assert!(first_two.overlaps(&columns(1064, 1, -16)));
        assert!(!columns(1000, 4, 16).overlaps_itself() && columns(1000, 5, 16).overlaps_itself());
    }
}
