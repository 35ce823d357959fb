//! A read or write as the user gives it.
//!
//! An independent one of a single run of bytes goes straight to the component. Any other becomes an
//! [`Access`].

use std::rc::Rc;

use tessera_arguments::{Address, RequestId, Status};
use tessera_engine::{Datatype, Pool, Request, Shared};
use tessera_sdk::Result;
use tessera_sdk::io::Direction;
use tessera_sdk::pml::Envelope;

use crate::files::File;
use crate::files::access::{Access, MPI_FILE_BACKGROUND_SIZE, Place};

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub file: &'a Rc<File>,
    pub direction: Direction,
    pub place: Place,
    pub address: Address,
    pub count: i64,
    pub datatype: &'a Shared<Datatype>,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn read(
        file: &'a Rc<File>,
        place: Place,
        address: Address,
        count: i64,
        datatype: &'a Shared<Datatype>,
    ) -> Self {
        Self { file, direction: Direction::READ, place, address, count, datatype }
    }

    #[inline(always)]
    pub fn write(
        file: &'a Rc<File>,
        place: Place,
        address: Address,
        count: i64,
        datatype: &'a Shared<Datatype>,
    ) -> Self {
        Self { file, direction: Direction::WRITE, place, address, count, datatype }
    }

    /// As a blocking call.
    pub fn run(self, status: &mut Status) -> Result<()> {
        status.bytes = self.at_once(usize::MAX).unwrap_or_else(|| Access::new(self).run())? as u64;
        Ok(())
    }

    /// As a nonblocking call.
    pub fn start(self) -> Result<RequestId> {
        let pool = Pool::of(self.file.worker);
        match self.at_once(MPI_FILE_BACKGROUND_SIZE.get()) {
            Some(Ok(size)) => Request::done(pool, Envelope { size, ..Envelope::EMPTY }),
            Some(Err(error)) => Request::from_future(pool, self.file.clone(), async { Err(error) }),
            None => Access::new(self).start(),
        }
    }

    /// As the first half of a split collective.
    pub fn begin(self) -> Result<()> {
        Access::new(self).begin()
    }

    /// Gives the bytes moved, unless the call has `too_long` of them, a bad argument, or more to do.
    #[inline(always)]
    fn at_once(self, too_long: usize) -> Option<Result<usize>> {
        let Self { file, direction, .. } = self;
        let (position, moves_pointer) = match self.place {
            Place::At(offset) => (offset, false),
            Place::Own => (file.position.get(), true),
            _ => return None,
        };
        let bytes = self.datatype.plain_buffer(self.address, self.count)?.contiguous()?;
        if bytes.len() >= too_long || !file.mode.allows(direction) || file.mode.is_sequential() {
            return None;
        }
        let (offset, etypes) = file.view.borrow().piece(position, bytes.len())?;
        // Other threads come in during the system call.
        let step = if moves_pointer { etypes } else { 0 };
        file.position.update(|position| position + step);
        file.unfinished.update(|count| count + 1);
        let moved = file.backend.transfer_bytes(direction, offset, bytes).transpose();
        file.unfinished.update(|count| count - 1);
        if moved.is_none() {
            file.position.update(|position| position - step);
        }
        moved
    }
}
