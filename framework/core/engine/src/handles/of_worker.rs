//! The tables of the objects that belong to one worker each.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::rc::Rc;

use tessera_arguments::Id;
use tessera_sdk::Result;

use super::bad_handle;
use super::slots::{Slots, Vacant};
use crate::worker::{AtomicWorker, Entered, Worker, WorkerRef};

/// Something that users name by a handle, and that only a thread inside its worker may use.
pub trait WorkerObject: Sized + 'static {
    type Id: Id;

    fn table() -> &'static WorkerTable<Self>;

    /// Enters the worker of an object. This thread must not be inside another.
    #[inline(always)]
    fn lookup(id: Self::Id) -> Result<Held<Self>> {
        Self::table().enter(id)
    }
}

impl Worker {
    /// Runs `work` on an object that may belong to another worker, inside that one.
    pub fn visit_object<T: WorkerObject, R: Send>(
        &self,
        id: T::Id,
        work: impl FnOnce(&Rc<T>) -> R + Send,
    ) -> Result<R> {
        let bits = id.bits();
        let visit = |worker| T::table().find(worker, Id::new(bits)).map(|object| work(&object));
        self.visit(T::table().worker_of(id)?, visit).ok_or_else(|| bad_handle(id))
    }
}

/// An object, for as long as this thread stays inside its worker.
pub struct Held<T> {
    object: ManuallyDrop<Rc<T>>,
    _entered: Entered,
}

impl<T> Drop for Held<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // Dropping it in place would keep the whole value in memory.
        // SAFETY: it is not used again.
        drop(unsafe { ManuallyDrop::take(&mut self.object) });
    }
}

impl<T> Deref for Held<T> {
    type Target = Rc<T>;

    #[inline(always)]
    fn deref(&self) -> &Rc<T> {
        &self.object
    }
}

/// The live objects of one kind.
pub struct WorkerTable<T>(Slots<Owned<T>>);

struct Owned<T> {
    worker: AtomicWorker,
    object: UnsafeCell<Option<Rc<T>>>,
}

// SAFETY: an object is touched only inside the worker that is noted beside it.
unsafe impl<T> Sync for WorkerTable<T> {}

impl<T> Owned<T> {
    /// The slot's own reference to its object.
    ///
    /// # Safety
    /// No other thread ends the handle while the result is in use.
    #[inline(always)]
    unsafe fn lend(&self) -> Option<ManuallyDrop<Rc<T>>> {
        // SAFETY: the caller vouches for it.
        unsafe { self.object.get().read() }.map(ManuallyDrop::new)
    }
}

impl<T> Held<T> {
    #[inline(always)]
    fn new(object: &Rc<T>, entered: Entered) -> Self {
        // SAFETY: each reference takes memory, so the count cannot overflow.
        unsafe { std::hint::assert_unchecked(Rc::strong_count(object) != usize::MAX) };
        Self { object: ManuallyDrop::new(object.clone()), _entered: entered }
    }
}

impl<T> Vacant for Owned<T> {
    const VACANT: Self = Self { worker: AtomicWorker::new(), object: UnsafeCell::new(None) };
}

impl<T: WorkerObject> WorkerTable<T> {
    #[expect(clippy::new_without_default, reason = "tables are statics")]
    pub const fn new() -> Self {
        Self(Slots::new())
    }

    #[inline(always)]
    fn enter(&self, id: T::Id) -> Result<Held<T>> {
        let hold = |owned: &Owned<T>| {
            let entered = owned.worker.get()?.enter();
            // SAFETY: MPI forbids passing a handle that another thread is freeing.
            Some(Held::new(&*unsafe { owned.lend() }?, entered))
        };
        self.0.find(id).and_then(hold).ok_or_else(|| bad_handle(id))
    }

    /// The same for one of the first objects, if this thread is its worker's favourite.
    #[inline(always)]
    pub fn enter_at_once(&self, word: u64) -> Option<Held<T>> {
        let owned = self.0.find_near(word)?;
        // SAFETY: MPI forbids passing a handle that another thread is freeing. A slot that has an object
        // has a worker.
        let (object, worker) = unsafe { (owned.lend()?, owned.worker.get_unchecked()) };
        Some(Held::new(&object, worker.enter_if_favoured()?))
    }

    /// An object, from outside its worker.
    ///
    /// # Safety
    /// Nobody ends the handle while the result is in use, and only what any thread may read is read.
    #[inline(always)]
    pub(crate) unsafe fn glance(&self, id: T::Id) -> Option<&T> {
        // SAFETY: the caller vouches for it.
        unsafe { (*self.0.find(id)?.object.get()).as_deref() }
    }

    /// The same for one of the first objects.
    ///
    /// # Safety
    /// As for [`glance`](Self::glance).
    #[inline(always)]
    pub(crate) unsafe fn glance_at_once(&self, word: u64) -> Option<&T> {
        // SAFETY: the caller vouches for it.
        unsafe { (*self.0.find_near(word)?.object.get()).as_deref() }
    }

    /// The object of a handle, if that belongs to `worker`.
    #[inline]
    pub fn find(&self, worker: &Worker, id: T::Id) -> Option<Rc<T>> {
        let slot = self.slot_of(worker, id)?;
        // SAFETY: it is this worker's. No reference to the cell's content outlives a method.
        unsafe { (*slot.object.get()).clone() }
    }

    /// The worker that a valid handle belongs to.
    pub fn worker_of(&self, id: T::Id) -> Result<WorkerRef> {
        self.0.find(id).and_then(|owned| owned.worker.get()).ok_or_else(|| bad_handle(id))
    }

    /// Makes a handle that is invalid until it is filled.
    pub fn reserve(&self) -> Result<T::Id> {
        self.0.reserve(&mut self.0.lock())
    }

    /// Makes a reserved or predefined handle name an object of `worker`.
    pub fn fill(&self, worker: &Worker, id: T::Id, object: Rc<T>) {
        assert!(self.0.find(id).is_none(), "a handle names one object");
        self.0.fill(id, |slot| {
            slot.worker.set(worker.reference());
            // SAFETY: nobody reads a slot whose handle is not valid.
            unsafe { *slot.object.get() = Some(object) };
        });
    }

    /// Gives an object of `worker` a new handle.
    pub fn insert(&self, worker: &Worker, object: Rc<T>) -> Result<T::Id> {
        self.reserve().inspect(|&id| self.fill(worker, id, object))
    }

    /// Ends a handle of `worker`. Its object lives on while anything else holds it.
    pub fn remove(&self, worker: &Worker, id: T::Id) -> Option<Rc<T>> {
        self.slot_of(worker, id)?;
        let mut numbers = self.0.lock();
        let slot = self.0.remove(id, &mut numbers, |_| true)?;
        // SAFETY: it is this worker's, and no other can take the slot while the numbers are locked.
        unsafe { (*slot.object.get()).take() }
    }

    /// Every object of `worker` that has a handle.
    pub fn objects(&self, worker: &Worker) -> Vec<Rc<T>> {
        self.0.handles().into_iter().filter_map(|id| self.find(worker, id)).collect()
    }

    /// Only a thread inside a worker ends its handles, so this stays true while it is inside.
    #[inline]
    fn slot_of(&self, worker: &Worker, id: T::Id) -> Option<&Owned<T>> {
        let owner = self.0.find(id)?.worker.get()?;
        // Another worker may have given the slot to this one since the first look.
        self.0.find(id).filter(|_| owner == worker.reference())
    }
}
