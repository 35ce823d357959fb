//! Messages between two ranks.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{fmt, ptr};

use crate::buffer::Span;
use crate::call::procedures;
use crate::communicator::Handle;
use crate::error::{Result, check, ensure, error};
use crate::plain::{Element, zeroed};
use crate::raw::*;
use crate::{Buffer, BufferMut, Call, Plain, Status, status};

/// The other end of a message: a rank of a communicator, and a tag.
///
/// Threads may share it. Messages from one rank with one tag arrive in the order in which they
/// were sent.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// if world.rank() == 0 {
///     for _ in 1..world.size() {
///         let (text, status) = world.any_peer().receive::<u8>()?;
///         println!("rank {} says {}", status.source, String::from_utf8_lossy(&text));
///     }
/// } else {
///     world.peer(0).send(b"hello")?;
/// }
/// # Ok(()) });
/// ```
#[derive(Clone, Copy)]
pub struct Peer<'a> {
    pub(crate) handle: &'a Handle,
    /// `None` is any, as for the tag.
    rank: Option<usize>,
    tag: Option<u32>,
    pub(crate) mode: Mode,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    Standard,
    Synchronous,
    Buffered,
    Ready,
}

impl<'a> Peer<'a> {
    /// Its rank, unless it stands for any.
    pub fn rank(self) -> Option<usize> {
        self.rank
    }

    /// The same rank with another tag. Every library allows tags up to 32,767.
    #[inline]
    #[must_use]
    pub fn tag(self, tag: u32) -> Self {
        Self { tag: Some(tag), ..self }
    }

    /// The same rank with whichever tag it sends, for receives.
    #[inline]
    #[must_use]
    pub fn any_tag(self) -> Self {
        Self { tag: None, ..self }
    }

    /// Makes sends complete only once their receive has begun.
    #[inline]
    #[must_use]
    pub fn synchronous(self) -> Self {
        Self { mode: Mode::Synchronous, ..self }
    }

    /// Makes sends complete at once, by copying into the library's memory. Dropping the
    /// communicator waits until they have left.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let myself = world.peer(world.rank());
    /// myself.buffered().send(&vec![0.5; 1_000_000])?;
    /// assert_eq!(myself.receive::<f64>()?.1.len, 1_000_000);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[must_use]
    pub fn buffered(self) -> Self {
        Self { mode: Mode::Buffered, ..self }
    }

    /// Lets sends assume that their receive has begun.
    ///
    /// # Safety
    ///
    /// Whenever such a send starts, its receive must have been started.
    #[inline]
    #[must_use]
    pub unsafe fn ready(self) -> Self {
        Self { mode: Mode::Ready, ..self }
    }

    /// Sends a slice. It may wait until the peer receives it.
    #[inline]
    pub fn send<T: Plain>(self, data: &[T]) -> Result<()> {
        self.send_from(data).run()
    }

    /// Receives a message of any length.
    pub fn receive<T: Plain>(self) -> Result<(Vec<T>, Status)> {
        let ((rank, tag), element) = (self.source()?, Element::of::<T>());
        let (mut message, mut raw) = (MPI_MESSAGE_NULL, MPI_Status::default());
        // SAFETY: the rank has been checked.
        check(unsafe { MPI_Mprobe(rank, tag, self.handle.raw, &mut message, &mut raw) })?;
        // A message of another type is received too, so that its sender does not wait for ever.
        let (bytes, status) = (status::bytes(&raw)?, Status::read(&raw, element.size));
        let mut data = zeroed::<T>(bytes.div_ceil(element.size))?;
        let (into, count) = (Span::of_mut(&mut data).address, element.count(data.len()));
        // SAFETY: the message is this call's, and the vector has that many units.
        check(unsafe { MPI_Mrecv_c(into, count, element.datatype, &mut message, &mut raw) })?;
        Ok((data, status?))
    }

    /// Describes sending `data`.
    #[inline]
    pub fn send_from<B: Buffer>(self, data: B) -> Call<'a, B> {
        Call::reading(self, data, procedures::send)
    }

    /// Describes receiving into `room`. The message may be shorter, but a longer one is an error.
    #[inline]
    pub fn receive_into<B: BufferMut>(self, room: B) -> Call<'a, B, Status> {
        Call::writing(self, room, procedures::receive)
    }

    /// Sends to this peer while it receives from another of the same communicator, so that a ring
    /// of ranks does not deadlock. The send is in the standard mode, and any other is refused.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let (rank, size) = (world.rank(), world.size());
    /// let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    /// let mut got = [usize::MAX];
    /// world.peer(next).send_receive(&[rank], world.peer(previous), &mut got)?;
    /// assert_eq!(got, [previous]);
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn send_receive<S: Plain, R: Plain>(
        self,
        data: &[S],
        from: Peer,
        room: &mut [R],
    ) -> Result<Status> {
        ensure!(ptr::eq(self.handle, from.handle), Argument, "the peers' communicators differ");
        ensure!(matches!(self.mode, Mode::Standard), Argument, "send_receive takes no send mode");
        let ((to, send_tag), (source, receive_tag)) = (self.destination()?, from.source()?);
        let (sent, received) = (Element::of::<S>(), Element::of::<R>());
        let (data, room, mut raw) = (Span::of(data), Span::of_mut(room), MPI_Status::default());
        // SAFETY: the counts are those of the slices, and the ranks have been checked.
        check(unsafe {
            MPI_Sendrecv_c(
                data.address,
                sent.count(data.len),
                sent.datatype,
                to,
                send_tag,
                room.address,
                received.count(room.len),
                received.datatype,
                source,
                receive_tag,
                self.handle.raw,
                &mut raw,
            )
        })?;
        Status::read(&raw, received.size)
    }

    /// Waits for a message and describes it as elements of `T`, but does not receive it.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let myself = world.peer(world.rank());
    /// assert_eq!(myself.try_probe::<u32>()?, None);
    /// myself.send_from([1_u32, 2, 3]).start()?;
    /// assert_eq!(myself.probe::<u32>()?.len, 3);
    /// myself.receive::<u32>()?;
    /// # Ok(()) });
    /// ```
    pub fn probe<T: Plain>(self) -> Result<Status> {
        let ((rank, tag), mut raw) = (self.source()?, MPI_Status::default());
        // SAFETY: the rank has been checked.
        check(unsafe { MPI_Probe(rank, tag, self.handle.raw, &mut raw) })?;
        Status::read(&raw, Element::of::<T>().size)
    }

    /// As [`probe`](Self::probe), but gives `None` if no message has arrived.
    pub fn try_probe<T: Plain>(self) -> Result<Option<Status>> {
        let ((rank, tag), mut raw, mut is_found) = (self.source()?, MPI_Status::default(), 0);
        // SAFETY: the rank has been checked.
        check(unsafe { MPI_Iprobe(rank, tag, self.handle.raw, &mut is_found, &mut raw) })?;
        (is_found != 0).then(|| Status::read(&raw, Element::of::<T>().size)).transpose()
    }

    #[inline]
    pub(crate) fn new(handle: &'a Handle, rank: Option<usize>) -> Self {
        Self { handle, rank, tag: Some(0), mode: Mode::Standard }
    }

    /// The rank and tag of a send, checked.
    #[inline]
    pub(crate) fn destination(self) -> Result<(c_int, c_int)> {
        let is_definite = self.rank.is_some() && self.tag.is_some();
        ensure!(is_definite, Argument, "this call needs one rank and one tag, not any");
        self.source()
    }

    /// The rank and tag of a receive, checked.
    #[inline]
    pub(crate) fn source(self) -> Result<(c_int, c_int)> {
        let rank = self.rank.map_or(Ok(MPI_ANY_SOURCE), |rank| self.handle.rank(rank))?;
        let tag = |tag| c_int::try_from(tag).map_err(|_| error!(Argument, "the tag is too large"));
        Ok((rank, self.tag.map_or(Ok(MPI_ANY_TAG), tag)?))
    }
}

impl fmt::Debug for Peer<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Peer");
        fields.field("rank", &self.rank).field("tag", &self.tag).field("mode", &self.mode).finish()
    }
}
