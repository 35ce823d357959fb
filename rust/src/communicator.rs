//! A group of ranks, and how to make others from it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use crate::error::{Result, c_string, check, ensure, error, output, string};
use crate::instance::{Instance, Model};
use crate::raw::*;
use crate::{Peer, job};

/// A group of ranks with messages and collectives of its own.
///
/// All its ranks must make the same collective calls in the same order. The calls that make a
/// communicator, a window or a file are collective too.
///
/// MPI forbids two threads to be in collectives on one communicator, so this is `Send` but not
/// `Sync`. Give a thread a [`duplicate`](Self::duplicate), or share [`Peer`]s with it. Where the
/// library lacks `MPI_THREAD_MULTIPLE`, as in a simulation, a second thread's call ends the job.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let own = world.duplicate()?;
/// let thread = std::thread::spawn(move || own.barrier());
/// world.barrier()?;
/// thread.join().unwrap()?;
/// # Ok(()) });
/// ```
pub struct Communicator {
    pub(crate) handle: Handle,
    not_sync: PhantomData<Cell<()>>,
}

/// What threads may share of a communicator.
pub(crate) struct Handle {
    pub raw: MPI_Comm,
    pub rank: usize,
    pub size: usize,
    pub instance: Arc<Instance>,
    is_owned: bool,
    send_buffer: OnceLock<Result<()>>,
}

impl Communicator {
    /// This process's place in it, from 0.
    #[inline]
    pub fn rank(&self) -> usize {
        self.handle.rank
    }

    /// The number of its ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.handle.size
    }

    /// One rank, to send to or receive from with tag 0.
    #[inline]
    pub fn peer(&self, rank: usize) -> Peer<'_> {
        Peer::new(&self.handle, Some(rank))
    }

    /// Whichever rank sends with tag 0. The [`Status`](crate::Status) says which it was.
    #[inline]
    pub fn any_peer(&self) -> Peer<'_> {
        Peer::new(&self.handle, None)
    }

    /// Makes a communicator of the same ranks, whose messages never mix with this one's.
    pub fn duplicate(&self) -> Result<Self> {
        // SAFETY: the call makes a communicator.
        unsafe { self.derive(|new| MPI_Comm_dup(self.as_raw(), new)) }
    }

    /// Makes a communicator of the ranks that give the same `color`. They are ordered by `key`,
    /// and then by their ranks here.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let pair = world.split(world.rank() / 2, 0)?;
    /// assert_eq!(pair.rank(), world.rank() % 2);
    /// # Ok(()) });
    /// ```
    pub fn split(&self, color: usize, key: usize) -> Result<Self> {
        let (color, key) = (integer("the color", color)?, integer("the key", key)?);
        // SAFETY: the call makes a communicator.
        unsafe { self.derive(|new| MPI_Comm_split(self.as_raw(), color, key, new)) }
    }

    /// Makes a communicator of the ranks that can share memory with this one.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let host = world.split_by_host()?;
    /// if host.rank() == 0 {
    ///     println!("{} has {} ranks", host.host_name()?, host.size());
    /// }
    /// # Ok(()) });
    /// ```
    pub fn split_by_host(&self) -> Result<Self> {
        let raw = self.as_raw();
        // SAFETY: the call makes a communicator.
        unsafe {
            self.derive(|new| MPI_Comm_split_type(raw, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, new))
        }
    }

    /// Makes a communicator of `ranks`, in that order. Only they need call it; any other gets
    /// `None`.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let last = world.subset(&[world.size() - 1])?;
    /// assert_eq!(last.is_some(), world.rank() == world.size() - 1);
    /// # Ok(()) });
    /// ```
    pub fn subset(&self, ranks: &[usize]) -> Result<Option<Self>> {
        let members = self.handle.ranks(ranks)?;
        let distinct = BTreeSet::from_iter(ranks);
        ensure!(distinct.len() == ranks.len(), Argument, "a subset names a rank twice");
        if !distinct.contains(&self.rank()) {
            return Ok(None);
        }
        let (all, len) = (self.group()?, members.len() as c_int);
        // SAFETY: the members are distinct ranks of the group, and this rank is among them.
        unsafe {
            let part = Group(output(|it| MPI_Group_incl(all.0, len, members.as_ptr(), it))?);
            self.derive(|new| MPI_Comm_create_group(self.as_raw(), part.0, 0, new)).map(Some)
        }
    }

    /// Names it in this rank's error messages, profiles and reports of deadlocks.
    pub fn set_name(&self, name: &str) -> Result<()> {
        let name = c_string(name)?;
        // SAFETY: the handle is alive, and the library copies the name.
        check(unsafe { MPI_Comm_set_name(self.as_raw(), name.as_ptr()) })
    }

    /// The name of the host that this rank runs on.
    pub fn host_name(&self) -> Result<String> {
        let mut name = [0_u8; MPI_MAX_PROCESSOR_NAME as usize + 1];
        // SAFETY: MPI is running, and there is room for the longest name.
        check(unsafe { MPI_Get_processor_name(name.as_mut_ptr().cast(), &mut 0) })?;
        Ok(string(&name))
    }

    /// Ends the whole job at once, with this exit status.
    pub fn abort(&self, status: u8) -> ! {
        job::let_output_leave();
        // SAFETY: the handle is alive.
        unsafe { MPI_Abort(self.as_raw(), status.into()) };
        std::process::exit(status.into())
    }
}

/// # Handles for C
///
/// ```
/// use tessera_mpi::Communicator;
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let raw = world.duplicate()?.into_raw();
/// // SAFETY: nothing else has the handle, and it is dropped before MPI ends.
/// let again = unsafe { Communicator::from_raw(raw) }?;
/// assert_eq!(again.as_raw(), raw);
/// # Ok(()) });
/// ```
impl Communicator {
    /// The handle, which stays this value's.
    #[inline]
    pub fn as_raw(&self) -> MPI_Comm {
        self.handle.raw
    }

    /// Gives up the handle, for C to free. If this was all that kept a [`Session`](crate::Session)
    /// alive, the handle ends with it.
    pub fn into_raw(mut self) -> MPI_Comm {
        self.handle.is_owned = false;
        self.as_raw()
    }

    /// Takes over an intracommunicator, makes it return its errors, and frees it when dropped.
    ///
    /// # Safety
    ///
    /// As for [`borrow_raw`](Self::borrow_raw), and nothing else may free the handle.
    pub unsafe fn from_raw(raw: MPI_Comm) -> Result<Self> {
        // SAFETY: the caller has the same duties.
        let mut communicator = unsafe { Self::borrow_raw(raw) }?;
        communicator.handle.is_owned = ![MPI_COMM_WORLD, MPI_COMM_SELF].contains(&raw);
        // SAFETY: the handle is alive.
        check(unsafe { MPI_Comm_set_errhandler(raw, MPI_ERRORS_RETURN) }).map(|()| communicator)
    }

    /// Uses an intracommunicator that stays C's, and keeps its error handler.
    ///
    /// # Safety
    ///
    /// The handle must be alive for as long as the result is, and MPI for as long as anything
    /// that is made from it. Nothing else may be in a collective on it at the same time. Below
    /// `MPI_THREAD_MULTIPLE`, keep to the threads that the level allows, and await no request.
    pub unsafe fn borrow_raw(raw: MPI_Comm) -> Result<Self> {
        loader::load()?;
        ensure!(raw != MPI_COMM_NULL, Argument, "the handle is MPI_COMM_NULL");
        // SAFETY: the caller keeps the handle and MPI alive.
        unsafe {
            let is_inter = output(|flag| MPI_Comm_test_inter(raw, flag))? != 0;
            ensure!(!is_inter, Unsupported, "this is an intercommunicator; merge it first");
            Self::new(raw, Instance::new(Model::Foreign), false)
        }
    }
}

impl Communicator {
    /// # Safety
    ///
    /// `raw` is an intracommunicator of `instance`, which no other value stands for.
    pub(crate) unsafe fn new(
        raw: MPI_Comm,
        instance: Arc<Instance>,
        is_owned: bool,
    ) -> Result<Self> {
        let mut handle =
            Handle { raw, rank: 0, size: 0, instance, is_owned, send_buffer: OnceLock::new() };
        // SAFETY: the handle is alive.
        unsafe {
            if is_owned {
                check(MPI_Comm_set_errhandler(raw, MPI_ERRORS_RETURN))?;
            }
            handle.rank = output(|rank| MPI_Comm_rank(raw, rank))? as usize;
            handle.size = output(|size| MPI_Comm_size(raw, size))? as usize;
        }
        Ok(Self { handle, not_sync: PhantomData })
    }

    /// # Safety
    ///
    /// If `make` succeeds, it has written a new intracommunicator that comes from this one.
    pub(crate) unsafe fn derive(&self, make: impl FnOnce(&mut MPI_Comm) -> c_int) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { Self::new(output(make)?, Arc::clone(&self.handle.instance), true) }
    }

    /// A barrier for a destructor.
    pub(crate) fn meet(&self, action: &str) -> Result<()> {
        let mut barrier = self.barrier_call().start()?;
        job::explain_delay(action, || barrier.is_done());
        barrier.wait()
    }

    pub(crate) fn group(&self) -> Result<Group> {
        // SAFETY: the handle is alive.
        output(|group| unsafe { MPI_Comm_group(self.as_raw(), group) }).map(Group)
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Communicator");
        fields.field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}

impl Handle {
    /// Checks a rank, since a library may have been built to check nothing.
    #[inline]
    pub fn rank(&self, rank: usize) -> Result<c_int> {
        #[cold]
        fn refusal(rank: usize, size: usize) -> crate::Error {
            error!(Argument, "there is no rank {rank} in a communicator of {size}")
        }
        if rank < self.size { Ok(rank as c_int) } else { Err(refusal(rank, self.size)) }
    }

    pub fn ranks(&self, ranks: &[usize]) -> Result<Vec<c_int>> {
        ranks.iter().map(|&rank| self.rank(rank)).collect()
    }

    pub fn allow_buffered_sends(&self) -> Result<()> {
        // SAFETY: the handle is alive, and the memory is the library's.
        let attach = || unsafe { MPI_Comm_attach_buffer(self.raw, MPI_BUFFER_AUTOMATIC, 0) };
        self.send_buffer.get_or_init(|| check(attach())).clone()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        job::end_if_panicking();
        let (mut address, mut size) = (MPI_BOTTOM, 0);
        // SAFETY: the handle is alive. Requests on it go on after it is freed.
        unsafe {
            if let Some(Ok(())) = self.send_buffer.get() {
                MPI_Comm_detach_buffer(self.raw, (&raw mut address).cast(), &mut size);
            }
            if self.is_owned {
                MPI_Comm_free(&mut self.raw);
            }
        }
    }
}

/// A group that lives no longer than the call that needs it.
pub(crate) struct Group(pub MPI_Group);

impl Drop for Group {
    fn drop(&mut self) {
        if self.0 != MPI_GROUP_EMPTY {
            // SAFETY: the handle is this value's.
            unsafe { MPI_Group_free(&mut self.0) };
        }
    }
}

pub(crate) fn integer(what: &str, value: usize) -> Result<c_int> {
    c_int::try_from(value).map_err(|_| error!(Argument, "{what} is {value}, above {}", c_int::MAX))
}
