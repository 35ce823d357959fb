//! Messages whose partitions are filled, and read, one by one.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, slice};

use crate::communicator::integer;
use crate::error::{Result, check, ensure, output};
use crate::instance::Instance;
use crate::peer::Mode;
use crate::plain::{Element, zeroed};
use crate::raw::*;
use crate::{Peer, Plain, job};

/// # Partitioned messages
///
/// A partitioned send matches one partitioned receive of the same total length, and the two then
/// make any number of rounds. Each part leaves when its thread has filled it.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let myself = world.peer(world.rank());
/// let mut sender = myself.partitioned_sender::<f32>(4, 1000)?;
/// let mut receiver = myself.partitioned_receiver::<f32>(2, 2000)?;
/// receiver.round(|arrivals| {
///     sender.round(|parts| {
///         std::thread::scope(|threads| {
///             for mut part in parts {
///                 threads.spawn(move || {
///                     part.fill(0.5);
///                     part.ready()
///                 });
///             }
///         });
///         Ok(())
///     })?;
///     if let Some(first) = arrivals.get(0)? {
///         assert_eq!(first, [0.5; 2000]);
///     }
///     Ok(())
/// })?;
/// assert_eq!(*receiver, [0.5; 4000]);
/// # Ok(()) });
/// ```
impl Peer<'_> {
    /// Prepares to send `parts` parts of `len` elements each, which start as zeros.
    pub fn partitioned_sender<T: Plain>(self, parts: usize, len: usize) -> Result<Sender<T>> {
        ensure!(matches!(self.mode, Mode::Standard), Argument, "partitions take no send mode");
        Partitioned::new(self, parts, len, true).map(Sender)
    }

    /// Prepares to receive `parts` parts of `len` elements each.
    pub fn partitioned_receiver<T: Plain>(self, parts: usize, len: usize) -> Result<Receiver<T>> {
        Partitioned::new(self, parts, len, false).map(Receiver)
    }
}

/// The sending end of a [partitioned message](Peer#partitioned-messages).
#[derive(Debug)]
pub struct Sender<T>(Partitioned<T>);

/// One part of a [`Sender`]'s message, to fill. It dereferences to its elements.
#[derive(Debug)]
pub struct Part<'a, T> {
    elements: &'a mut [T],
    index: usize,
    request: MPI_Request,
    is_ready: &'a AtomicBool,
}

/// The receiving end of a [partitioned message](Peer#partitioned-messages). Between rounds it
/// dereferences to the whole message.
#[derive(Debug)]
pub struct Receiver<T>(Partitioned<T>);

/// The parts of a [`Receiver`]'s message during a round. Threads may share it.
#[derive(Debug)]
pub struct Arrivals<'a, T>(&'a Partitioned<T>);

impl<T: Plain> Sender<T> {
    /// Sends the message once. Parts that `fill` has not made ready leave as they are when it
    /// returns, even if it fails. A panic in it ends the job.
    pub fn round<R>(&mut self, fill: impl FnOnce(Vec<Part<T>>) -> Result<R>) -> Result<R> {
        self.0.round(|message| {
            let request = message.request;
            let flags: Vec<_> = (0..message.parts).map(|_| AtomicBool::new(false)).collect();
            let parts = flags.iter().enumerate().map(|(index, is_ready)| {
                // SAFETY: the parts are disjoint, and the library reads none before it is ready.
                let elements =
                    unsafe { slice::from_raw_parts_mut(message.part(index), message.len) };
                Part { elements, index, request, is_ready }
            });
            let result = fill(parts.collect());
            let left = (0..message.parts).filter(|&index| !flags[index].load(Relaxed));
            // SAFETY: the round is under way, and nothing borrows the part any more.
            let send = |index| check(unsafe { MPI_Pready(index as c_int, request) });
            left.map(send).fold(result, |result, sent| result.and_then(|it| sent.map(|()| it)))
        })
    }
}

impl<T> Part<'_, T> {
    /// Its place among the parts.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Lets it leave.
    pub fn ready(self) -> Result<()> {
        self.is_ready.store(true, Relaxed);
        // SAFETY: the round is under way, and this value, the one way to the part, is used up.
        check(unsafe { MPI_Pready(self.index as c_int, self.request) })
    }
}

impl<T: Plain> Receiver<T> {
    /// Receives the message once, and runs `meanwhile` as it arrives. A panic in that ends the job.
    pub fn round<R>(&mut self, meanwhile: impl FnOnce(&Arrivals<T>) -> Result<R>) -> Result<R> {
        self.0.round(|message| meanwhile(&Arrivals(message)))
    }
}

impl<T: Plain> Arrivals<'_, T> {
    /// A part's elements, if they have arrived.
    pub fn get(&self, index: usize) -> Result<Option<&[T]>> {
        let Partitioned { request, parts, len, .. } = *self.0;
        ensure!(index < parts, Argument, "there is no part {index} in a message of {parts}");
        // SAFETY: the round is under way, and the library leaves a part alone once it has arrived.
        unsafe {
            let has_arrived = output(|flag| MPI_Parrived(request, index as c_int, flag))? != 0;
            Ok(has_arrived.then(|| slice::from_raw_parts(self.0.part(index), len)))
        }
    }
}

struct Partitioned<T> {
    request: MPI_Request,
    /// It owns the memory, which is reached only through `start`.
    _memory: Vec<T>,
    start: *mut T,
    parts: usize,
    len: usize,
    _instance: Arc<Instance>,
}

// SAFETY: the pointer leads into its own vector.
unsafe impl<T: Send> Send for Partitioned<T> {}
// SAFETY: threads may ask after parts at the same time, and get only shared elements.
unsafe impl<T: Sync> Sync for Partitioned<T> {}

impl<T: Plain> Partitioned<T> {
    fn new(peer: Peer, parts: usize, len: usize, is_send: bool) -> Result<Self> {
        let ((rank, tag), element) = (peer.destination()?, Element::of::<T>());
        ensure!(parts > 0 && len > 0, Argument, "a partitioned message cannot be empty");
        let number = integer("the number of parts", parts)?;
        let mut memory = zeroed::<T>(parts.saturating_mul(len))?;
        let (start, count, datatype) = (memory.as_mut_ptr(), element.count(len), element.datatype);
        let (at, comm, hints) = (start.cast(), peer.handle.raw, MPI_INFO_NULL);
        // SAFETY: the memory has that many parts, and is kept with the request.
        let request = output(|new| unsafe {
            match is_send {
                true => MPI_Psend_init(at, number, count, datatype, rank, tag, comm, hints, new),
                false => MPI_Precv_init(at, number, count, datatype, rank, tag, comm, hints, new),
            }
        })?;
        let instance = Arc::clone(&peer.handle.instance);
        Ok(Self { request, _memory: memory, start, parts, len, _instance: instance })
    }

    /// The request is active only in here, so no guard can be forgotten.
    fn round<R>(&mut self, body: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let _guard = job::EndOnPanic;
        ensure!(self.request != MPI_REQUEST_NULL, Other, "an earlier round has failed");
        // SAFETY: the request is inactive, and the memory is not borrowed.
        check(unsafe { MPI_Start(&mut self.request) })?;
        let result = body(self);
        // SAFETY: the request is alive.
        let waited = check(unsafe { MPI_Wait(&mut self.request, MPI_STATUS_IGNORE) });
        result.and_then(|value| waited.map(|()| value))
    }

    fn part(&self, index: usize) -> *mut T {
        self.start.wrapping_add(index * self.len)
    }
}

impl<T> Drop for Partitioned<T> {
    fn drop(&mut self) {
        if self.request != MPI_REQUEST_NULL {
            // SAFETY: the request is inactive, and MPI is running.
            unsafe { MPI_Request_free(&mut self.request) };
        }
    }
}

impl<T> fmt::Debug for Partitioned<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} parts of {}", self.parts, self.len)
    }
}

impl<T> Deref for Receiver<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: no round is under way, since one borrows the receiver exclusively.
        unsafe { slice::from_raw_parts(self.0.start, self.0.parts * self.0.len) }
    }
}

impl<T> Deref for Part<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.elements
    }
}

impl<T> DerefMut for Part<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.elements
    }
}
