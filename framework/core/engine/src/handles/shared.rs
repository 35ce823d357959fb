//! The tables of the objects that all workers share.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tessera_arguments::Id;
use tessera_sdk::Result;

use super::counted::Counted;
use super::slots::{Slots, Vacant, is_predefined};
use super::{Shared, bad_handle};

/// Something that users name by a handle, and that any thread may use at any time.
pub trait Object: Sized + Send + Sync + 'static {
    type Id: Id;

    fn table() -> &'static Table<Self>;

    /// Makes a predefined object, when its handle is first used.
    fn predefined(_id: Self::Id) -> Option<Self> {
        None
    }

    /// The object of a handle that the user has passed to this call.
    #[inline(always)]
    fn lookup(id: Self::Id) -> Result<Shared<Self>> {
        Self::table().get(id)
    }
}

/// The live objects of one kind.
pub struct Table<T>(Slots<AtomicPtr<Counted<T>>>);

impl<T> Vacant for AtomicPtr<T> {
    const VACANT: Self = Self::new(ptr::null_mut());
}

impl<T: Object> Table<T> {
    #[expect(clippy::new_without_default, reason = "tables are statics")]
    pub const fn new() -> Self {
        Self(Slots::new())
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: T::Id) -> Result<Shared<T>> {
        // SAFETY: MPI forbids freeing a handle while another thread passes it to a call.
        unsafe { self.peek(id) }.or_else(|| self.make_predefined(id)).ok_or_else(|| bad_handle(id))
    }

    /// A predefined object that has been used before.
    #[inline(always)]
    pub fn at_hand(&self, word: u64) -> Option<ManuallyDrop<Shared<T>>> {
        let (_, slot) = is_predefined(word).then(|| self.0.near(word))?;
        // SAFETY: a predefined object is permanent, so its references are not counted.
        unsafe { lend(slot) }
    }

    /// Whether a handle names an object that has been made.
    pub fn is_valid(&self, id: T::Id) -> bool {
        self.0.find(id).is_some_and(|slot| !slot.load(Relaxed).is_null())
    }

    /// The object of a handle that the user may be freeing just now.
    pub fn find(&self, id: T::Id) -> Option<Shared<T>> {
        let _numbers = self.0.lock();
        // SAFETY: nothing is removed without that lock.
        unsafe { self.peek(id) }
    }

    /// # Safety
    /// No other thread removes the handle meanwhile.
    #[inline(always)]
    unsafe fn peek(&self, id: T::Id) -> Option<Shared<T>> {
        // SAFETY: the caller vouches for it.
        unsafe { lend(self.0.find(id)?) }.map(|object| Shared::clone(&object))
    }

    /// The slot's own reference to one of the first objects.
    ///
    /// # Safety
    /// Nobody removes the handle while the result is in use.
    #[inline(always)]
    pub unsafe fn borrow(&self, word: u64) -> Option<ManuallyDrop<Shared<T>>> {
        // SAFETY: the caller vouches for it.
        unsafe { lend(self.0.find_near(word)?) }
    }

    #[cold]
    #[inline(never)]
    fn make_predefined(&self, id: T::Id) -> Option<Shared<T>> {
        let made = is_predefined(id.bits().into()).then(|| T::predefined(id)).flatten()?;
        let numbers = self.0.lock();
        if self.0.find(id).is_none() {
            self.fill(id, Shared::permanent(made));
        }
        drop(numbers);
        self.find(id)
    }

    /// Gives `object` a new handle.
    #[inline]
    pub fn insert(&self, object: Shared<T>) -> Result<T::Id> {
        self.insert_with(|_| object)
    }

    /// The same, for an object that knows its handle.
    #[inline]
    pub fn insert_with(&self, make: impl FnOnce(T::Id) -> Shared<T>) -> Result<T::Id> {
        let id = self.0.reserve(&mut self.0.lock())?;
        self.fill(id, make(id));
        Ok(id)
    }

    fn fill(&self, id: T::Id, object: Shared<T>) {
        self.0.fill(id, |slot| slot.store(Shared::into_raw(object), Release));
    }

    /// Ends a handle. Its object lives on while anything else holds it.
    #[inline]
    pub fn remove(&self, id: T::Id) -> Option<Shared<T>> {
        self.remove_if(id, |_| true)
    }

    /// The same, if `is_wanted` says so. That must not use this table.
    #[inline(always)]
    pub fn remove_if(&self, id: T::Id, is_wanted: impl FnOnce(&T) -> bool) -> Option<Shared<T>> {
        let mut numbers = self.0.lock();
        // SAFETY: nothing is removed without that lock.
        let holds_it = |slot: &_| unsafe { lend(slot) }.is_some_and(|it| is_wanted(&it));
        let slot = self.0.remove(id, &mut numbers, holds_it)?;
        let raw = ptr::NonNull::new(slot.load(Relaxed))?;
        slot.store(ptr::null_mut(), Relaxed);
        // SAFETY: this is the slot's own reference.
        Some(unsafe { Shared::from_raw(raw) })
    }

    /// The same for a handle that the user frees, which is not a predefined one.
    #[inline]
    pub fn free(&self, id: T::Id) -> Result<()> {
        self.remove(id).map(drop).ok_or_else(|| bad_handle(id))
    }
}

/// A slot's own reference to its object.
///
/// # Safety
/// The slot keeps the object while the result is in use.
#[inline(always)]
unsafe fn lend<T>(slot: &AtomicPtr<Counted<T>>) -> Option<ManuallyDrop<Shared<T>>> {
    let raw = ptr::NonNull::new(slot.load(Acquire))?;
    // SAFETY: the slot's reference is never dropped here.
    Some(ManuallyDrop::new(unsafe { Shared::from_raw(raw) }))
}
