//! One call of an MPI procedure, and its arguments.

use super::Procedure;
use crate::pml::Envelope;
use crate::{CommunicatorHandle, ProcessId, interface, plain};

/// A call that is going on.
#[plain]
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// What is called.
    pub procedure: &'static Procedure,
    /// What it is called with.
    pub arguments: &'a ArgumentsHandle,
    /// The calling thread. Threads are numbered from 0, in the order of their first calls.
    pub thread: usize,
    /// How many other calls this thread is inside.
    pub depth: usize,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

/// The arguments of a call, with the standard ABI's values whatever interface the program uses.
///
/// `parameter` is a position in [`Procedure::parameters`], and `element` is 0 unless that is an
/// array. Each method reads the program's memory when it is called, and gives `None` where there
/// is nothing to read: a null pointer, a bad handle, an array that is not significant in this
/// process, or an output that the call has not written.
///
/// - **Ownership.** It must not be used after the hook's method that was given it has returned.
/// - **Progress.** No method waits.
#[interface]
pub trait Arguments {
    /// The number of elements that can be read: 1 unless it is an array.
    fn length(&self, parameter: usize) -> Option<usize>;

    /// A number, constant, handle or address. An index counts from 0, in Fortran too.
    fn integer(&self, parameter: usize, element: usize) -> Option<i64>;

    /// The name of a constant, a predefined handle or `MPI_IN_PLACE`, or the one that the program
    /// gave to an object.
    fn name(&self, parameter: usize, element: usize) -> Option<String>;

    /// A string.
    fn text(&self, parameter: usize) -> Option<String>;

    /// A status. An output can be read even if the program ignores it.
    fn status(&self, parameter: usize, element: usize) -> Option<Status>;

    /// The bytes of data in one element of a datatype.
    fn datatype_size(&self, parameter: usize, element: usize) -> Option<usize>;

    /// A communicator or that of a window, to learn its members from. A hook must not communicate
    /// on it.
    fn communicator(&self, parameter: usize) -> Option<CommunicatorHandle>;

    /// The context id on which this process receives that communicator's messages.
    fn context(&self, parameter: usize) -> Option<u32>;

    /// Where a message to `rank` of that communicator goes.
    fn peer(&self, parameter: usize, rank: i64) -> Option<Peer>;

    /// The address in the program that the call returns to. It takes a few nanoseconds once that
    /// place has made a call before.
    #[since(1)]
    fn caller(&self) -> Option<usize> {
        None
    }

    /// Fills `room` with that address and those of the callers above it, and says how many there
    /// are. It takes microseconds.
    #[since(1)]
    fn callers(&self, _room: &mut [usize]) -> usize {
        0
    }

    /// A datatype as a [`Program`](crate::datatype::Program), with the machine type of each value.
    #[since(1)]
    fn datatype_program(&self, _parameter: usize, _element: usize) -> Option<Vec<i64>> {
        None
    }

    /// The member of a group that has this rank.
    #[since(1)]
    fn group_member(&self, _parameter: usize, _rank: usize) -> Option<ProcessId> {
        None
    }

    /// Where this process's part of a window starts.
    #[since(1)]
    fn window_base(&self, _parameter: usize) -> Option<usize> {
        None
    }

    /// Whether the program has passed `MPI_STATUS_IGNORE` or `MPI_STATUSES_IGNORE`.
    #[since(1)]
    fn ignores_status(&self) -> bool {
        false
    }

    /// Whether a buffer is a Fortran array section with gaps, whose data is not where its address
    /// and its datatype say.
    #[since(1)]
    fn has_gaps(&self, _parameter: usize) -> bool {
        false
    }

    /// Has a call that has not begun yet use the memory at `address` in the place of a buffer. It
    /// gives false if that cannot be done, as with `mpi_f08`.
    ///
    /// # Safety
    /// That memory must serve as the program's would, for as long as the operation may use it.
    #[since(1)]
    #[allow(unsafe_code)]
    unsafe fn redirect(&self, _parameter: usize, _address: *mut u8) -> bool {
        false
    }

    /// Whether the byte at `address` is in a device's memory, which a hook must not touch. A buffer that
    /// starts there has no [`integer`](Arguments::integer), but a datatype's addresses may lead there too.
    #[since(1)]
    fn is_on_device(&self, _address: usize) -> bool {
        false
    }
}

/// What a status says.
#[plain]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The message that was received or found.
    pub envelope: Envelope,
    /// Whether the operation was cancelled instead.
    pub was_cancelled: bool,
}

/// The receiving end of a message. With the sender and the tag, it tells which receives can match.
#[plain]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Peer {
    /// The receiver.
    pub process: ProcessId,
    /// Its context id for the communicator.
    pub context: u32,
}
