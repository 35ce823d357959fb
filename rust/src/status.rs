//! What a receive tells of its message.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use crate::error::{Error, Result, check, error, output};
use crate::raw::*;

/// Where a message came from, and how long it is.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// world.peer(world.rank()).tag(7).send_from([1.5, 2.5]).start()?;
/// let mut room = [0.0; 10];
/// let status = world.any_peer().any_tag().receive_into(&mut room).run()?;
/// assert_eq!((status.source, status.tag, status.len), (world.rank(), 7, 2));
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's rank.
    pub source: usize,
    /// The message's tag.
    pub tag: u32,
    /// The number of its elements, or of its bytes if it is a serialised value.
    pub len: usize,
}

impl Status {
    /// Reads the status of a receive or probe, for elements of `size` bytes. MPI must be running.
    #[inline]
    pub(crate) fn read(raw: &MPI_Status, size: usize) -> Result<Self> {
        let (source, bytes) = (raw.MPI_SOURCE as usize, bytes(raw)?);
        if !bytes.is_multiple_of(size) {
            return Err(uneven(source, bytes, size));
        }
        Ok(Self { source, tag: raw.MPI_TAG as u32, len: bytes / size })
    }
}

/// Which of a status's private words begin its number of bytes, if the library keeps that as a
/// plain 64-bit integer. Reading it there saves a call, which is 2% of a short message's time.
static PLACE: LazyLock<Option<usize>> = LazyLock::new(|| {
    const ELEMENTS: MPI_Count = 0x12_3456_789a;
    let mut raw = MPI_Status::default();
    // SAFETY: MPI is running, and the call only writes to the status.
    check(unsafe { MPI_Status_set_elements_c(&mut raw, MPI_INT32_T, ELEMENTS) }).ok()?;
    (0..raw.internal.len()).find(|&place| integer_at(&raw, place) == Some(4 * ELEMENTS))
});

/// How many bytes were received, read or written.
#[inline]
pub(crate) fn bytes(raw: &MPI_Status) -> Result<usize> {
    // SAFETY: the library has filled in the status.
    let ask = || output(|bytes| unsafe { MPI_Get_count_c(raw, MPI_BYTE, bytes) });
    let bytes = PLACE.and_then(|place| integer_at(raw, place)).map_or_else(ask, Ok)?;
    Ok(bytes as usize)
}

#[inline]
fn integer_at(raw: &MPI_Status, place: usize) -> Option<MPI_Count> {
    let &[low, high] = raw.internal.get(place..)?.first_chunk()?;
    Some(MPI_Count::from(high) << 32 | MPI_Count::from(low as u32))
}

pub(crate) fn is_cancelled(raw: &MPI_Status) -> Result<bool> {
    // SAFETY: the library has filled in the status.
    output(|flag| unsafe { MPI_Test_cancelled(raw, flag) }).map(|flag| flag != 0)
}

#[cold]
fn uneven(source: usize, bytes: usize, size: usize) -> Error {
    error!(Type, "rank {source} sent {bytes} bytes, which do not make whole elements of {size}")
}
