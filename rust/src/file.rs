//! A file that all ranks share.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{array, fmt};

use crate::buffer::Span;
use crate::error::{Result, c_string, check, ensure, error, output};
use crate::plain::Element;
use crate::raw::*;
use crate::{Communicator, Plain, job, status};

/// A file of elements of type `T`, as they lie in memory, that a communicator's ranks share.
///
/// Opening and closing are collective. So are the calls that end in `_all`, which let the library
/// join the ranks' pieces. A rank is sure to see another's writes only after a [`sync`](Self::sync).
///
/// ```
/// use tessera_mpi::File;
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// # let path = std::env::temp_dir().join(format!("ranks-{}", std::process::id()));
/// let file = File::<u64>::create(world, &path)?;
/// file.write_at_all(2 * world.rank() as u64, &[world.rank() as u64; 2])?;
/// file.close()?;
///
/// let file = File::<u64>::open(world, &path)?;
/// assert_eq!(file.len()?, 2 * world.size() as u64);
/// let mut first = [9; 2];
/// assert_eq!((file.read_at(0, &mut first)?, first), (2, [0, 0]));
/// # std::fs::remove_file(path).unwrap();
/// # Ok(()) });
/// ```
pub struct File<T> {
    raw: MPI_File,
    /// Its own, so that another thread may use the one that it came from.
    communicator: Communicator,
    elements: PhantomData<T>,
}

type Read =
    unsafe fn(MPI_File, MPI_Offset, *mut c_void, MPI_Count, MPI_Datatype, *mut MPI_Status) -> c_int;
type Write = unsafe fn(
    MPI_File,
    MPI_Offset,
    *const c_void,
    MPI_Count,
    MPI_Datatype,
    *mut MPI_Status,
) -> c_int;

impl<T: Plain> File<T> {
    /// Opens a file for reading.
    pub fn open(communicator: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        Self::open_as(communicator, path.as_ref(), MPI_MODE_RDONLY)
    }

    /// Makes a file, or empties one that exists, for reading and writing.
    pub fn create(communicator: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        let file = Self::open_to_update(communicator, path)?;
        file.set_len(0).map(|()| file)
    }

    /// Opens a file for reading and writing, and makes it if there is none.
    pub fn open_to_update(communicator: &Communicator, path: impl AsRef<Path>) -> Result<Self> {
        Self::open_as(communicator, path.as_ref(), MPI_MODE_RDWR | MPI_MODE_CREATE)
    }

    /// The number of whole elements in the file, whatever the view.
    #[allow(clippy::len_without_is_empty, reason = "as with `std::fs::Metadata`")]
    pub fn len(&self) -> Result<u64> {
        // SAFETY: the handle is alive.
        let bytes = output(|bytes| unsafe { MPI_File_get_size(self.raw, bytes) })?;
        Ok(bytes as u64 / Element::of::<T>().size as u64)
    }

    /// Cuts or extends the file to so many elements. It is collective.
    pub fn set_len(&self, len: u64) -> Result<()> {
        // SAFETY: the handle is alive.
        check(unsafe { MPI_File_set_size(self.raw, Self::bytes(len)?) })?;
        // Another rank may write as soon as it returns.
        self.communicator.barrier()
    }

    /// Reads from the element `index` on. Gives the number read, which is less at the file's end.
    pub fn read_at(&self, index: u64, room: &mut [T]) -> Result<usize> {
        self.read(MPI_File_read_at_c, index, room)
    }

    /// As [`read_at`](Self::read_at), on all ranks together.
    pub fn read_at_all(&self, index: u64, room: &mut [T]) -> Result<usize> {
        self.read(MPI_File_read_at_all_c, index, room)
    }

    /// Writes all of `data`, from the element `index` on.
    pub fn write_at(&self, index: u64, data: &[T]) -> Result<()> {
        self.write(MPI_File_write_at_c, index, data)
    }

    /// As [`write_at`](Self::write_at), on all ranks together.
    pub fn write_at_all(&self, index: u64, data: &[T]) -> Result<()> {
        self.write(MPI_File_write_at_all_c, index, data)
    }

    /// Takes the file as an array of shape `whole` whose last axis varies fastest, and shows this
    /// rank only the block of shape `part` at `start`. Indices then count within that block. It
    /// is collective.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// # let path = std::env::temp_dir().join(format!("columns-{}", std::process::id()));
    /// // Each rank has one column of a table of three rows.
    /// let mut file = tessera_mpi::File::<f32>::create(world, &path)?;
    /// file.set_view([3, world.size()], [0, world.rank()], [3, 1])?;
    /// file.write_at_all(0, &[1.0, 2.0, 3.0])?;
    /// file.sync()?;
    /// assert_eq!(file.len()?, 3 * world.size() as u64);
    /// # std::fs::remove_file(path).unwrap();
    /// # Ok(()) });
    /// ```
    pub fn set_view<const N: usize>(
        &mut self,
        whole: [usize; N],
        start: [usize; N],
        part: [usize; N],
    ) -> Result<()> {
        const { assert!(N > 0, "a view needs an axis") };
        let is_inside = |axis: usize| start[axis].saturating_add(part[axis]) <= whole[axis];
        let fits = (0..N).all(is_inside) && !whole.contains(&0);
        ensure!(fits, Argument, "a block of {part:?} at {start:?} is not inside {whole:?}");
        Self::bytes(whole.iter().fold(1_u64, |cells, &len| cells.saturating_mul(len as u64)))?;
        let size = |axis| if axis == N - 1 { size_of::<T>() } else { 1 };
        let in_bytes = |lens: [usize; N]| -> [MPI_Count; N] {
            array::from_fn(|axis| (lens[axis] * size(axis)) as MPI_Count)
        };
        let [sizes, starts, parts] = [whole, start, part].map(in_bytes);
        let (sizes, starts, parts) = (sizes.as_ptr(), starts.as_ptr(), parts.as_ptr());
        // SAFETY: the lists have an entry for each axis, and the view keeps its own datatype.
        unsafe {
            let mut block = output(|new| match part.contains(&0) {
                true => MPI_Type_contiguous(0, MPI_BYTE, new),
                false => MPI_Type_create_subarray_c(
                    N as c_int,
                    sizes,
                    parts,
                    starts,
                    MPI_ORDER_C,
                    MPI_BYTE,
                    new,
                ),
            })?;
            let viewed = check(MPI_Type_commit(&mut block)).and_then(|()| {
                check(MPI_File_set_view(
                    self.raw,
                    0,
                    MPI_BYTE,
                    block,
                    c"native".as_ptr(),
                    MPI_INFO_NULL,
                ))
            });
            MPI_Type_free(&mut block);
            viewed
        }
    }

    /// Returns when all ranks' earlier writes are on the device, and visible here. It is collective.
    pub fn sync(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        let sync = || check(unsafe { MPI_File_sync(self.raw) });
        sync().and_then(|()| self.communicator.barrier()).and_then(|()| sync())
    }

    /// Closes the file. Dropping it does too, but then a failure ends the job.
    pub fn close(mut self) -> Result<()> {
        self.release()
    }

    /// The handle for C, which stays this value's. Its offsets are bytes.
    pub fn as_raw(&self) -> MPI_File {
        self.raw
    }

    fn open_as(communicator: &Communicator, path: &Path, mode: c_int) -> Result<Self> {
        let (name, communicator) =
            (c_string(path.as_os_str().as_bytes())?, communicator.duplicate()?);
        // SAFETY: the handle is alive, and the library copies the name.
        let raw = output(|new| unsafe {
            MPI_File_open(communicator.as_raw(), name.as_ptr(), mode, MPI_INFO_NULL, new)
        })?;
        Ok(Self { raw, communicator, elements: PhantomData })
    }

    fn read(&self, read: Read, index: u64, room: &mut [T]) -> Result<usize> {
        let (at, room, element) = (Self::bytes(index)?, Span::of_mut(room), Element::of::<T>());
        let count = element.count(room.len);
        // SAFETY: the count is the slice's.
        let done =
            output(|it| unsafe { read(self.raw, at, room.address, count, T::DATATYPE, it) })?;
        Ok(status::bytes(&done)? / element.size)
    }

    fn write(&self, write: Write, index: u64, data: &[T]) -> Result<()> {
        let (at, from) = (Self::bytes(index)?, Span::of(data).address);
        let count = Element::of::<T>().count(data.len());
        // SAFETY: the count is the slice's.
        let done = output(|it| unsafe { write(self.raw, at, from, count, T::DATATYPE, it) })?;
        let (written, given) = (status::bytes(&done)?, size_of_val(data));
        ensure!(written == given, Io, "only {written} of {given} bytes were written");
        Ok(())
    }

    fn bytes(elements: u64) -> Result<MPI_Offset> {
        let bytes = elements.saturating_mul(size_of::<T>() as u64);
        bytes.try_into().map_err(|_| error!(Argument, "no file can have {elements} elements"))
    }
}

impl<T> File<T> {
    fn release(&mut self) -> Result<()> {
        job::end_if_panicking();
        let mut raw = std::mem::replace(&mut self.raw, MPI_FILE_NULL);
        if raw == MPI_FILE_NULL {
            return Ok(());
        }
        let met = self.communicator.meet("closing a file");
        // SAFETY: the handle is this value's, and is closed once.
        met.and(check(unsafe { MPI_File_close(&mut raw) }))
    }
}

impl<T> Drop for File<T> {
    fn drop(&mut self) {
        job::check_drop("closing a file", self.release());
    }
}

impl<T> fmt::Debug for File<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("File").finish_non_exhaustive()
    }
}
