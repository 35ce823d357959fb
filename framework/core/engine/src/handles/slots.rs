//! The numbering of handles, and a place for each that never moves.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use once_cell::race::OnceBox;
use tessera_arguments::{Id, Kind};
use tessera_sdk::{Result, fail};

use crate::mutex::{BiasedMutex, Guard};

const INDEX_BITS: u32 = 20;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
const GENERATION_MASK: u32 = 0x1f << INDEX_BITS;
/// Lower indices are kept for predefined handles.
const FIRST_INDEX: u32 = 0x400;
/// A freed slot rests while this many others are used, so that its generation comes round slowly.
const RESTING_SLOTS: usize = 64;
const PAGE_LEN: usize = 256;
/// The slots that lie in the table itself: all that most programs use.
const NEAR_SLOTS: u32 = 2 * FIRST_INDEX;

/// An array of 2²⁰ elements that takes memory only for the pages in use.
pub(crate) struct Sparse<T>([OnceBox<[T; PAGE_LEN]>; (1 << INDEX_BITS) / PAGE_LEN]);

impl<T: Default> Sparse<T> {
    pub const fn new() -> Self {
        Self([const { OnceBox::new() }; _])
    }

    /// Only the low bits of `index` count.
    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<&T> {
        Some(&self.page(index).get()?[index as usize % PAGE_LEN])
    }

    pub fn get_or_add(&self, index: u32) -> &T {
        let page = || Box::new(std::array::from_fn(|_| T::default()));
        &self.page(index).get_or_init(page)[index as usize % PAGE_LEN]
    }

    #[inline(always)]
    fn page(&self, index: u32) -> &OnceBox<[T; PAGE_LEN]> {
        &self.0[(index & INDEX_MASK) as usize / PAGE_LEN]
    }
}

/// The handles of one kind, and an `S` for each.
#[repr(C)]
pub(super) struct Slots<S> {
    /// The near slots, in two arrays that are quicker to index than one of pairs.
    near_contents: [S; NEAR_SLOTS as usize],
    near_stamps: [AtomicU64; NEAR_SLOTS as usize],
    far: Sparse<Slot<S>>,
    /// Boxed, so that an empty table is all zeroes and takes no room in the library's file.
    numbers: OnceBox<BiasedMutex<Numbers>>,
}

struct Slot<S> {
    /// Its handle, or zero. So the handle zero names the first slot, which is always vacant.
    stamp: AtomicU64,
    content: S,
}

/// What a slot holds until it is first filled.
pub(super) trait Vacant {
    const VACANT: Self;
}

impl<S: Vacant> Default for Slot<S> {
    fn default() -> Self {
        Self { stamp: AtomicU64::new(0), content: S::VACANT }
    }
}

#[derive(Default)]
pub(super) struct Numbers {
    used: u32,
    free: VecDeque<u32>,
}

/// The stamp and the content of a slot.
type Parts<'a, S> = (&'a AtomicU64, &'a S);

impl<S> Slot<S> {
    #[inline(always)]
    fn parts(&self) -> Parts<'_, S> {
        (&self.stamp, &self.content)
    }
}

#[inline(always)]
fn if_named_by<S>(slot: Parts<'_, S>, word: u64) -> Option<Parts<'_, S>> {
    (slot.0.load(Acquire) == word).then_some(slot)
}

impl<S: Vacant> Slots<S> {
    pub const fn new() -> Self {
        Self {
            near_stamps: [const { AtomicU64::new(0) }; _],
            near_contents: [const { S::VACANT }; _],
            far: Sparse::new(),
            numbers: OnceBox::new(),
        }
    }

    /// The slot at a low index, whichever handle it has now.
    #[inline(always)]
    pub fn near(&self, index: u64) -> Parts<'_, S> {
        let index = (index % u64::from(NEAR_SLOTS)) as usize;
        (&self.near_stamps[index], &self.near_contents[index])
    }

    /// The content for a handle with a low index. All the bits of the user's word count.
    #[inline(always)]
    pub fn find_near(&self, word: u64) -> Option<&S> {
        if_named_by(self.near(word), word).map(|(_, content)| content)
    }

    #[inline(always)]
    fn at_index(&self, index: u32) -> Option<Parts<'_, S>> {
        if index & INDEX_MASK < NEAR_SLOTS {
            return Some(self.near(index.into()));
        }
        self.far.get(index).map(Slot::parts)
    }

    #[inline(always)]
    pub fn find(&self, id: impl Id) -> Option<&S> {
        self.named_by(id).map(|(_, content)| content)
    }

    #[inline(always)]
    fn named_by(&self, id: impl Id) -> Option<Parts<'_, S>> {
        let word = id.bits().into();
        if let Some(near) = if_named_by(self.near(word), word) {
            return Some(near);
        }
        std::hint::cold_path();
        if_named_by(self.far.get(id.bits())?.parts(), word)
    }

    /// Keeps other threads from adding or removing a handle.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, Numbers> {
        self.numbers.get_or_init(Box::default).lock()
    }

    /// Makes a handle that is invalid until it is filled.
    #[inline]
    pub fn reserve<I: Id>(&self, numbers: &mut Numbers) -> Result<I> {
        let Numbers { used, free } = numbers;
        let is_full = FIRST_INDEX + *used > INDEX_MASK;
        if (is_full || free.len() > RESTING_SLOTS)
            && let Some(handle) = free.pop_front()
        {
            return Ok(I::new(handle));
        }
        if is_full {
            fail!(NO_MEM, "all {used} {} handles are in use", I::KIND.noun());
        }
        *used += 1;
        Ok(I::new(kind_bits(I::KIND) | (FIRST_INDEX + *used - 1)))
    }

    /// Makes a reserved or predefined handle valid, once `store` has set its slot.
    #[inline]
    pub fn fill(&self, id: impl Id, store: impl FnOnce(&S)) {
        let add = || self.far.get_or_add(id.bits()).parts();
        let (stamp, content) = self.at_index(id.bits()).unwrap_or_else(add);
        store(content);
        stamp.store(id.bits().into(), Release);
    }

    /// Ends a handle whose content `is_wanted`. Its slot is not used again while `numbers` is locked.
    #[inline(always)]
    pub fn remove(
        &self,
        id: impl Id,
        numbers: &mut Numbers,
        is_wanted: impl FnOnce(&S) -> bool,
    ) -> Option<&S> {
        let (stamp, content) = self.named_by(id).filter(|(_, content)| is_wanted(content))?;
        let handle = id.bits();
        stamp.store(0, Release);
        if !is_predefined(handle.into()) {
            let generation = handle.wrapping_add(1 << INDEX_BITS) & GENERATION_MASK;
            numbers.free.push_back(handle & !GENERATION_MASK | generation);
        }
        Some(content)
    }

    /// Every valid handle.
    pub fn handles<I: Id>(&self) -> Vec<I> {
        let slots = (0..FIRST_INDEX + self.lock().used).filter_map(|index| self.at_index(index));
        let handles = slots.map(|(stamp, _)| stamp.load(Acquire)).filter(|&stamp| stamp != 0);
        handles.map(|handle| I::new(handle as u32)).collect()
    }
}

#[inline(always)]
pub(crate) fn is_predefined(word: u64) -> bool {
    word < FIRST_INDEX.into()
}

fn kind_bits(kind: Kind) -> u32 {
    let code = kind as u32 - u32::from(kind as u32 > Kind::Request as u32);
    0b110 << 29 | code << 25
}

#[cfg(test)]
mod tests {
    use tessera_arguments::{GroupId, InfoId};

    use super::*;

    impl Vacant for () {
        const VACANT: Self = ();
    }

    fn insert(slots: &Slots<()>) -> InfoId {
        let id = slots.reserve(&mut slots.lock()).unwrap();
        assert!(slots.find(id).is_none(), "a reserved handle is invalid until it is filled");
        slots.fill(id, |()| {});
        id
    }

    #[test]
    fn a_freed_handle_stays_invalid_while_its_slot_is_reused() {
        let slots = Slots::new();
        let stale = insert(&slots);
        slots.remove(stale, &mut slots.lock(), |()| true);
        for _ in 1..1000 {
            let fresh = insert(&slots);
            assert_eq!(slots.handles::<InfoId>(), [fresh]);
            assert!(slots.find(fresh).is_some() && slots.find(stale).is_none());
            slots.remove(fresh, &mut slots.lock(), |()| true);
        }
        assert!((slots.lock().used as usize) < 2 * RESTING_SLOTS);
    }

    #[test]
    fn a_handle_of_another_kind_is_refused() {
        let slots = Slots::new();
        let foreign = kind_bits(GroupId::KIND) | insert(&slots).0 & INDEX_MASK;
        assert!(slots.find(InfoId(foreign)).is_none());
    }
}
