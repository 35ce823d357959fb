//! Finds one-sided accesses that conflict, with nothing to put them in order.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_hook_records::check::{Access, Amount, Epoch, Intervals, Kind, Piece, Region};
use tessera_sdk::Primitive;

use super::findings::Findings;
use super::job::{Call, Job};
use super::order::{Certainty, Knowledge, Order};
use super::signature;

/// An access is compared with at most so many earlier ones to its target.
const REMEMBERED: usize = 1 << 14;

/// The count of its origin when an access was complete.
pub type Settled = Rc<Cell<u64>>;

#[derive(Default)]
pub struct Accesses {
    targets: FxHashMap<u32, History>,
    /// By origin and window; then by target, and whether they fetch and so are complete when that is done.
    unsettled: FxHashMap<(u32, usize), FxHashMap<(u32, bool), Settled>>,
    windows: FxHashMap<usize, Window>,
}

/// What a rank may learn through a window, as when it polls a flag or waits for a lock.
#[derive(Default)]
struct Window {
    written: Knowledge,
    released: Knowledge,
    released_exclusively: Knowledge,
}

#[derive(Default)]
struct History {
    touches: BTreeMap<u64, Touch>,
    intervals: Intervals,
    next: u64,
}

/// An access to a rank's memory.
struct Touch {
    call: Call,
    /// Its window and its epoch, unless it is by a buffer of the rank's own.
    through: Option<(usize, Epoch)>,
    data: Amount,
    region: Region,
    is_write: bool,
    /// If it is atomic, the type of its values, if they have one.
    atomic: Option<Option<Primitive>>,
    /// By a flush, and by its request.
    settled: [Option<Settled>; 2],
}

fn unsettled() -> Settled {
    Rc::new(Cell::new(u64::MAX))
}

impl Accesses {
    /// Gives what its request settles, if anything.
    pub fn access(
        &mut self,
        job: &Job,
        order: &mut Order,
        findings: &mut Findings<'_>,
        origin: u32,
        access: &Access,
    ) -> Option<Settled> {
        let &Access { site, target, data, given, fetched, epoch, .. } = access;
        let (call, window, datatype) =
            ((origin, site), job.scope_of(origin, access.scope), job.datatype(origin, data));
        let typed = |amount: Amount| (job.datatype(origin, amount), amount.count);
        let mut transfers =
            given.map(|it| (it, data)).into_iter().chain(fetched.map(|it| (data, it)));
        if let Some((kind, text)) =
            transfers.find_map(|(from, to)| signature::compare(typed(from), typed(to), false))
        {
            findings.add(kind, &[call], format!("The data of a one-sided call is {text}."));
        }
        let batch = self
            .unsettled
            .entry((origin, window))
            .or_default()
            .entry((target, fetched.is_some()))
            .or_insert_with(unsettled)
            .clone();
        let own = (access.has_request && fetched.is_some()).then(unsettled);
        let address = job.rank(target).windows.get(&window).and_then(|(base, unit)| {
            base.checked_add(unit.checked_mul(access.displacement.try_into().ok()?)?)
        });
        if let Some(region) = address.and_then(|address| region(job, origin, address, data)) {
            let (through, atomic, settled) = (
                Some((window, epoch)),
                access.is_atomic.then_some(datatype.basic),
                [Some(batch), own.clone()],
            );
            self.add(
                order,
                findings,
                target,
                Touch { call, through, data, region, is_write: given.is_some(), atomic, settled },
            );
        }
        if given.is_some() && epoch != Epoch::Active {
            // The target may be watching its memory with plain loads.
            let moment = order.mark(origin);
            order.learn(target, &moment);
            self.windows.entry(window).or_default().written.add(&moment);
        }
        own
    }

    pub fn access_locally(
        &mut self,
        job: &Job,
        order: &Order,
        findings: &mut Findings<'_>,
        call: Call,
        address: u64,
        data: Amount,
        is_write: bool,
    ) {
        if let Some(region) = region(job, call.0, address, data) {
            let settled = [Some(Rc::new(Cell::new(order.now(call.0).count))), None];
            self.add(
                order,
                findings,
                call.0,
                Touch { call, through: None, data, region, is_write, atomic: None, settled },
            );
        }
    }

    pub fn flush(
        &mut self,
        order: &Order,
        origin: u32,
        window: usize,
        target: Option<u32>,
        is_local: bool,
    ) {
        let Some(batches) = self.unsettled.get_mut(&(origin, window)) else { return };
        let settle = |batch: Settled| batch.set(order.now(origin).count);
        match target {
            Some(target) => [true, is_local]
                .iter()
                .filter_map(|&fetches| batches.remove(&(target, fetches)))
                .for_each(settle),
            None => batches
                .extract_if(|&(_, fetches), _| fetches || !is_local)
                .for_each(|(_, batch)| settle(batch)),
        }
    }

    pub fn lock(
        &mut self,
        order: &mut Order,
        rank: u32,
        window: usize,
        is_exclusive: bool,
        is_released: bool,
    ) {
        let window = self.windows.entry(window).or_default();
        if !is_released {
            return order.learn_all(
                rank,
                if is_exclusive { &window.released } else { &window.released_exclusively },
            );
        }
        let moment = order.mark(rank);
        window.released.add(&moment);
        if is_exclusive {
            window.released_exclusively.add(&moment);
        }
    }

    pub fn fetched(&mut self, order: &mut Order, rank: u32, window: usize) {
        order.learn_all(rank, &self.windows.entry(window).or_default().written);
    }

    /// Forgets the oldest accesses, as far as every rank is about to know that they are complete.
    pub fn forget(&mut self, common: &Knowledge) {
        self.targets.retain(|_, history| {
            while let Some((&oldest, touch)) = history.touches.first_key_value()
                && common.follows(touch.call.0, touch.end())
            {
                history.remove(oldest);
            }
            !history.touches.is_empty()
        });
    }

    fn add(&mut self, order: &Order, findings: &mut Findings<'_>, target: u32, new: Touch) {
        let (history, mut replaced) = (self.targets.entry(target).or_default(), None);
        for number in history.intervals.overlapping(&new.region.hull) {
            let old = &history.touches[&number];
            if old.races_with(&new, order) {
                let verb = |touch: &Touch| if touch.is_write { "writes" } else { "reads" };
                let how = if old.atomic.and(new.atomic).is_some() {
                    ", as values of another type or alignment"
                } else {
                    ""
                };
                let text = format!(
                    "The second call {} memory of rank {target} that the first {}{how}, and nothing puts them in order.",
                    verb(&new),
                    verb(old)
                );
                findings.add(Kind::AccessRace, &[old.call, new.call], text);
            }
            replaced = replaced.or(old.is_like(&new).then_some(number));
        }
        let oldest =
            history.touches.keys().next().copied().filter(|_| history.touches.len() >= REMEMBERED);
        replaced.or(oldest).into_iter().for_each(|number| history.remove(number));
        history.intervals.insert(&new.region.hull, history.next);
        history.touches.insert(history.next, new);
        history.next += 1;
    }
}

fn region(job: &Job, rank: u32, address: u64, data: Amount) -> Option<Region> {
    Region::of(vec![Piece {
        address,
        count: data.count,
        layout: job.datatype(rank, data).layout.clone()?,
    }])
}

impl History {
    fn remove(&mut self, number: u64) {
        if let Some(touch) = self.touches.remove(&number) {
            self.intervals.remove(&touch.region.hull, number);
        }
    }
}

impl Touch {
    fn end(&self) -> u64 {
        self.settled.iter().flatten().map(|count| count.get()).min().unwrap_or(u64::MAX)
    }

    fn races_with(&self, later: &Self, order: &Order) -> bool {
        let (origin, has_same_origin) = (self.call.0, self.call.0 == later.call.0);
        if !(self.is_write || later.is_write) || order.now(later.call.0).follows(origin, self.end())
        {
            return false;
        }
        if let Some((own, other)) = self.atomic.zip(later.atomic) {
            let is_aligned = |basic: Primitive| {
                self.region
                    .hull
                    .start
                    .abs_diff(later.region.hull.start)
                    .is_multiple_of(basic.size() as u64)
            };
            // The accumulates of one origin keep their order.
            if has_same_origin
                || own.zip(other).is_none_or(|(own, other)| own == other && is_aligned(own))
            {
                return false;
            }
        }
        let locks =
            [self.through, later.through].map(|it| it.filter(|&(_, epoch)| epoch != Epoch::Active));
        let is_excluded = matches!(locks, [Some((window, own)), Some((other_window, other))]
            if window == other_window && [own, other].contains(&Epoch::ExclusiveLock));
        let needed = if locks == [None, None] { Certainty::OfEpochs } else { Certainty::Full };
        (has_same_origin || !is_excluded && order.certainty >= needed)
            && self.region.overlaps(&later.region)
    }

    /// Whether whatever races with this one also does with a later one.
    fn is_like(&self, later: &Self) -> bool {
        let key = |it: &Self| {
            (
                it.call.0,
                it.through,
                it.data.count,
                it.data.datatype,
                it.region.hull.clone(),
                it.is_write,
                it.atomic,
            )
        };
        key(self) == key(later)
    }
}
