//! Memory that other ranks read and write with no call by its owner.
//!
//! Every access holds one of MPI's locks, and a reference to the memory exists only under an
//! exclusive one. So no program can make a peer write to what Rust has borrowed.
#![allow(unsafe_code)]

mod epoch;

use std::{fmt, ptr};

use epoch::Access;
pub use epoch::{Epoch, Local};

use crate::error::{Result, check, ensure, error};
use crate::plain::Element;
use crate::raw::*;
use crate::{Communicator, Plain, job};

/// An array on each rank, which the others reach during an [`Epoch`].
///
/// Making one and dropping one are collective. It has one epoch at a time.
///
/// ```
/// use tessera_mpi::Window;
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let mut window = Window::<usize>::new(world, world.size())?;
/// let epoch = window.fence()?;
/// for rank in 0..world.size() {
///     epoch.put(rank, world.rank(), &[world.rank()])?;
/// }
/// epoch.close()?;
/// assert!(window.local()?.iter().copied().eq(0..world.size()));
/// # Ok(()) });
/// ```
pub struct Window<T> {
    raw: MPI_Win,
    /// Its own, so that another thread may use the one that it came from.
    communicator: Communicator,
    start: *mut T,
    len: usize,
    /// Each rank's first byte and number of bytes. The ranks' types may differ.
    extents: Vec<[usize; 2]>,
    /// It stays set if the epoch's guard is forgotten.
    access: Option<Access>,
}

// SAFETY: the memory is this value's, and any thread may make the calls.
unsafe impl<T: Send> Send for Window<T> {}

impl<T: Plain> Window<T> {
    /// Makes a window with `len` zeros on this rank. The ranks' lengths may differ.
    pub fn new(communicator: &Communicator, len: usize) -> Result<Self> {
        // MPI does not promise any alignment.
        let bytes = len.saturating_mul(Element::of::<T>().size);
        let padded = MPI_Aint::try_from(bytes.saturating_add(align_of::<T>()))
            .map_err(|_| error!(Other, "there is no memory for a window of {len} elements"))?;
        let communicator = communicator.duplicate()?;
        let (mut base, mut raw) = (ptr::null_mut::<u8>(), MPI_WIN_NULL);
        let (comm, into) = (communicator.as_raw(), (&raw mut base).cast());
        // SAFETY: the call writes a pointer and a handle.
        check(unsafe { MPI_Win_allocate(padded, 1, MPI_INFO_NULL, comm, into, &mut raw) })?;
        let offset = base.addr().wrapping_neg() % align_of::<T>();
        let (start, extents) =
            (base.wrapping_add(offset).cast(), vec![[0; 2]; communicator.size()]);
        let mut window = Self { raw, communicator, start, len, extents, access: None };
        // SAFETY: the handle is alive.
        check(unsafe { MPI_Win_set_errhandler(raw, MPI_ERRORS_RETURN) })?;

        let epoch = window.lock(window.communicator.rank())?;
        // SAFETY: the memory has room for them, and is locked.
        unsafe { start.write_bytes(0, len) };
        epoch.close()?;
        // No rank returns before every rank's memory is zeroed.
        window.communicator.all_gather_into([[offset, bytes]], &mut window.extents).run()?;
        Ok(window)
    }

    /// How many elements a rank has, or `None` if there is no such rank.
    pub fn len_at(&self, rank: usize) -> Option<usize> {
        self.extents.get(rank).map(|[_, bytes]| bytes / size_of::<T>())
    }

    /// Gives this rank's own elements, and keeps every other rank out meanwhile.
    pub fn local(&mut self) -> Result<Local<'_, T>> {
        self.lock(self.communicator.rank()).map(Local::new)
    }

    /// Opens an epoch on one rank's elements, with every other rank kept out.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let mut window = tessera_mpi::Window::<u32>::new(world, 2)?;
    /// let epoch = window.lock(0)?;
    /// let mut pair = [0; 2];
    /// epoch.get(0, 0, &mut pair)?;
    /// epoch.put(0, 0, &[pair[1], pair[0] + 1])?;
    /// epoch.close()?;
    /// # Ok(()) });
    /// ```
    pub fn lock(&mut self, rank: usize) -> Result<Epoch<'_, T>> {
        self.open(Access::One { rank, kind: MPI_LOCK_EXCLUSIVE })
    }

    /// Opens an epoch on one rank's elements, which other ranks may use at the same time.
    pub fn lock_shared(&mut self, rank: usize) -> Result<Epoch<'_, T>> {
        self.open(Access::One { rank, kind: MPI_LOCK_SHARED })
    }

    /// Opens an epoch on every rank's elements, which other ranks may use at the same time.
    pub fn lock_all(&mut self) -> Result<Epoch<'_, T>> {
        self.open(Access::All { is_collective: false })
    }

    /// Opens an epoch that all ranks enter and leave together. It sees all that any rank did
    /// before, and what it does is complete on every rank once it has closed.
    ///
    /// It is [`lock_all`](Self::lock_all) between two barriers, so that each call can finish with
    /// its buffer before it returns.
    pub fn fence(&mut self) -> Result<Epoch<'_, T>> {
        self.open(Access::All { is_collective: true })
    }

    /// The handle for C, which stays this value's. Its displacements are bytes, from a base that
    /// may lie before the first element.
    pub fn as_raw(&self) -> MPI_Win {
        self.raw
    }

    fn open(&mut self, access: Access) -> Result<Epoch<'_, T>> {
        ensure!(self.access.is_none(), Epoch, "the guard of the window's last epoch was forgotten");
        if let Access::All { is_collective: true } = access {
            self.communicator.barrier()?;
        }
        // SAFETY: the handle is alive, and has no epoch.
        check(unsafe {
            match access {
                Access::One { rank, kind } => {
                    MPI_Win_lock(kind, self.communicator.handle.rank(rank)?, 0, self.raw)
                }
                Access::All { .. } => MPI_Win_lock_all(0, self.raw),
            }
        })?;
        self.access = Some(access);
        Ok(Epoch::new(self))
    }
}

impl<T> Window<T> {
    fn close_epoch(&mut self) -> Result<()> {
        job::end_if_panicking();
        // SAFETY: this is the window's epoch.
        unsafe {
            match self.access.take() {
                None => Ok(()),
                Some(Access::One { rank, .. }) => check(MPI_Win_unlock(rank as i32, self.raw)),
                Some(Access::All { is_collective }) => {
                    check(MPI_Win_unlock_all(self.raw))?;
                    if is_collective { self.communicator.meet("closing a fence") } else { Ok(()) }
                }
            }
        }
    }
}

impl<T> Drop for Window<T> {
    fn drop(&mut self) {
        const ACTION: &str = "freeing a window";
        let met = self.close_epoch().and_then(|()| self.communicator.meet(ACTION));
        // SAFETY: the handle is this value's, and nothing borrows the memory.
        job::check_drop(ACTION, met.and_then(|()| check(unsafe { MPI_Win_free(&mut self.raw) })));
    }
}

impl<T> fmt::Debug for Window<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Window").field("access", &self.access).finish_non_exhaustive()
    }
}
