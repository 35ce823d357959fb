//! Handles: from 32 bits to an object, or to an error.
//!
//! A predefined handle is its own index. Any other is laid out as below, so one comparison checks
//! both kind and generation. The top bits keep it apart from every ABI's predefined handles.
//!
//! ```text
//! 1 1 0 | kind: 4 | generation: 5 | index: 20      most objects
//! 1 1 1 | generation: 5 | index: 24                requests
//! ```

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use tessera_arguments::{Id, Kind};
use tessera_sdk::{Error, Result, fail};

use crate::Global;

const INDEX_BITS: u32 = 20;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
const GENERATION_MASK: u32 = 0x1f << INDEX_BITS;
/// Lower indices are kept for predefined handles.
const FIRST_INDEX: usize = 0x400;
/// A freed slot rests while this many others are used, so that its generation comes round slowly.
const RESTING_SLOTS: usize = 64;

/// Something that users name by a handle.
pub trait Object: Sized + 'static {
    type Id: Id;

    fn table() -> &'static Table<Self>;

    /// Makes a predefined object, when its handle is first used.
    fn predefined(_id: Self::Id) -> Option<Rc<Self>> {
        None
    }

    #[inline(always)]
    fn lookup(id: Self::Id) -> Result<Rc<Self>> {
        Self::table().get(id)
    }
}

/// The live objects of one kind.
pub struct Table<T>(Global<RefCell<Slots<T>>>);

struct Slots<T> {
    slots: Vec<Slot<T>>,
    free: VecDeque<u32>,
    /// The first slots again, at a fixed address and with no handle to compare.
    predefined: [Option<Rc<T>>; FIRST_INDEX],
}

struct Slot<T> {
    handle: u32,
    object: Option<Rc<T>>,
}

impl<T: Object> Table<T> {
    #[expect(clippy::new_without_default, reason = "tables are statics")]
    pub const fn new() -> Self {
        let slots = Vec::new();
        let free = VecDeque::new();
        let predefined = [const { None }; _];
        Self(Global::new(RefCell::new(Slots { slots, free, predefined })))
    }

    #[inline(always)]
    pub fn get(&self, id: T::Id) -> Result<Rc<T>> {
        match self.find(id) {
            Some(object) => Ok(object),
            None => self.get_predefined(id),
        }
    }

    #[inline(always)]
    pub fn find(&self, id: T::Id) -> Option<Rc<T>> {
        let table = self.0.borrow();
        table.slots.get(index_of(id.bits())).filter(|slot| slot.handle == id.bits())?.object.clone()
    }

    /// The object, with no reference counted for it.
    ///
    /// # Safety
    /// Its handle must not be removed while the result is in use.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub unsafe fn find_uncounted(&self, id: T::Id) -> Option<ManuallyDrop<Rc<T>>> {
        // SAFETY: no method calls out while it changes the table, so none is doing so now.
        let (table, handle) = (unsafe { &*self.0.as_ptr() }, id.bits());
        // SAFETY: the copy is never dropped, and the caller vouches that the original outlives it.
        let copy = |object: &Rc<T>| ManuallyDrop::new(unsafe { std::ptr::read(object) });
        if let Some(object) = table.predefined.get(handle as usize) {
            return Some(copy(object.as_ref()?));
        }
        let slot = table.slots.get(index_of(handle)).filter(|slot| slot.handle == handle)?;
        Some(copy(slot.object.as_ref()?))
    }

    #[cold]
    #[inline(never)]
    fn get_predefined(&self, id: T::Id) -> Result<Rc<T>> {
        let is_predefined = (id.bits() as usize) < FIRST_INDEX;
        let object =
            is_predefined.then(|| T::predefined(id)).flatten().ok_or_else(|| bad_handle(id))?;
        self.fill(id, object.clone());
        Ok(object)
    }

    /// Gives `object` a new handle.
    pub fn insert(&self, object: Rc<T>) -> Result<T::Id> {
        let id = self.reserve()?;
        self.fill(id, object);
        Ok(id)
    }

    /// Makes a handle that is invalid until it is filled.
    pub fn reserve(&self) -> Result<T::Id> {
        let Slots { slots, free, .. } = &mut *self.0.borrow_mut();
        let index = slots.len().max(FIRST_INDEX);
        let is_full = index > INDEX_MASK as usize;
        if (is_full || free.len() > RESTING_SLOTS)
            && let Some(handle) = free.pop_front()
        {
            slots[index_of(handle)].handle = handle;
            return Ok(T::Id::new(handle));
        }
        if is_full {
            fail!(NO_MEM, "all {} {} handles are in use", index - FIRST_INDEX, T::Id::KIND.noun());
        }
        let handle = kind_bits(T::Id::KIND) | index as u32;
        slots.resize_with(index + 1, Slot::empty);
        slots[index].handle = handle;
        Ok(T::Id::new(handle))
    }

    /// Makes a reserved or predefined handle name `object`.
    pub fn fill(&self, id: T::Id, object: Rc<T>) {
        let Slots { slots, predefined, .. } = &mut *self.0.borrow_mut();
        let index = index_of(id.bits());
        if let Some(place) = predefined.get_mut(index) {
            *place = Some(object.clone());
        }
        if slots.len() <= index {
            slots.resize_with(index + 1, Slot::empty);
        }
        slots[index] = Slot { handle: id.bits(), object: Some(object) };
    }

    /// Ends a handle. Its object lives on while anything else holds it.
    pub fn remove(&self, id: T::Id) -> Option<Rc<T>> {
        let (Slots { slots, free, predefined }, handle) = (&mut *self.0.borrow_mut(), id.bits());
        let slot = slots.get_mut(index_of(handle)).filter(|slot| slot.handle == handle)?;
        if let Some(place) = predefined.get_mut(index_of(handle)) {
            *place = None;
        } else {
            free.push_back(
                handle & !GENERATION_MASK | handle.wrapping_add(1 << INDEX_BITS) & GENERATION_MASK,
            );
        }
        std::mem::replace(slot, Slot::empty()).object
    }

    /// Every object that has a handle.
    pub fn objects(&self) -> Vec<Rc<T>> {
        self.0.borrow().slots.iter().filter_map(|slot| slot.object.clone()).collect()
    }
}

impl<T> Slot<T> {
    fn empty() -> Self {
        Self { handle: 0, object: None }
    }
}

#[inline(always)]
fn index_of(handle: u32) -> usize {
    (handle & INDEX_MASK) as usize
}

fn kind_bits(kind: Kind) -> u32 {
    let code = kind as u32 - u32::from(kind as u32 > Kind::Request as u32);
    0b110 << 29 | code << 25
}

/// The error for a handle that names nothing.
#[cold]
pub fn bad_handle<I: Id>(id: I) -> Error {
    let (noun, class) = (I::KIND.noun(), I::KIND.error_class());
    if id.is_null() {
        Error::new(class, format_args!("the {noun} is the null handle"))
    } else {
        Error::new(class, format_args!("{:#x} is no {noun}, or one that has been freed", id.bits()))
    }
}

#[cfg(test)]
mod tests {
    use tessera_arguments::{GroupId, InfoId};
    use tessera_sdk::ErrorClass;

    use super::*;

    #[derive(Debug)]
    struct Thing(usize);

    impl Object for Thing {
        type Id = InfoId;

        fn table() -> &'static Table<Self> {
            unreachable!("each test has a table of its own")
        }
    }

    #[test]
    fn a_freed_handle_stays_invalid_while_its_slot_is_reused() {
        let table = Table::<Thing>::new();
        let stale = table.insert(Rc::new(Thing(0))).unwrap();
        table.remove(stale);
        for round in 1..1000 {
            let fresh = table.insert(Rc::new(Thing(round))).unwrap();
            assert_eq!(table.get(fresh).unwrap().0, round);
            assert_eq!(table.get(stale).unwrap_err().class(), ErrorClass::INFO);
            table.remove(fresh);
        }
        assert!(table.0.borrow().slots.len() < FIRST_INDEX + 2 * RESTING_SLOTS);
    }

    #[test]
    fn a_handle_of_another_kind_is_refused() {
        let table = Table::<Thing>::new();
        let own = table.insert(Rc::new(Thing(0))).unwrap();
        let foreign = kind_bits(GroupId::KIND) | own.0 & INDEX_MASK;
        assert!(table.get(InfoId(foreign)).is_err());
    }

    #[test]
    fn a_reserved_handle_is_invalid_until_it_is_filled() {
        let table = Table::<Thing>::new();
        let id = table.reserve().unwrap();
        assert!(table.get(id).is_err());
        table.fill(id, Rc::new(Thing(7)));
        assert_eq!(table.get(id).unwrap().0, 7);
    }
}
