//! A read or write of any form, once it is checked.

use std::rc::Rc;

use tessera_arguments::{Address, RequestId, Status};
use tessera_engine::{Datatype, Pool, Reporter, Request, Shared, on_the_helper, on_users_threads};
use tessera_sdk::io::{Direction, FileHandle, Stripe, Transfer};
use tessera_sdk::pml::Envelope;
use tessera_sdk::{Buffer, Result, Task, error, fail};

use crate::files::call::Call;
use crate::files::representation::Representation;
use crate::files::tiling::too_far;
use crate::files::view::View;
use crate::files::{File, staging};
use crate::messaging::wait;

tessera_sdk::parameter! {
    /// A nonblocking file access of this size or more is left to the helper thread.
    // Handing one over takes about 20 µs, as long as the page cache takes for half of this.
    pub(super) static MPI_FILE_BACKGROUND_SIZE: Size = 512 << 10, level 5;
}

/// Where an access starts, and whether it is collective. Offsets count etypes.
#[derive(Clone, Copy)]
pub enum Place {
    At(i64),
    AtAll(i64),
    Own,
    OwnAll,
    Shared,
    /// At the shared pointer, in the order of the ranks.
    Ordered,
}

/// A read or write that has been checked, and has moved its file pointer unless it is ordered.
pub struct Access {
    file: Rc<File>,
    direction: Direction,
    place: Place,
    data: Result<Data>,
}

/// A split collective that has begun.
#[derive(Clone, Copy)]
pub struct SplitCollective {
    direction: Direction,
    place: Place,
    request: RequestId,
}

struct Data {
    view: Rc<View>,
    address: Address,
    count: i64,
    datatype: Shared<Datatype>,
    /// The data as it is in the file, if that differs.
    converted: Option<Vec<u8>>,
    etypes: i64,
    stripes: Vec<Stripe>,
}

impl Access {
    pub fn new(Call { file, direction, place, address, count, datatype }: Call<'_>) -> Self {
        let data = Data::new(file, direction, (address, count, datatype));
        let data = data.and_then(|data| data.placed(file, place));
        Self { file: file.clone(), direction, place, data }
    }

    /// As a blocking call, which gives the bytes moved.
    pub fn run(self) -> Result<usize> {
        self.file.worker.block_on(self.perform(false))
    }

    /// As a nonblocking call.
    pub fn start(self) -> Result<RequestId> {
        if let Some(error) = self.data.as_ref().err().cloned() {
            self.file
                .worker
                .spawn(Task::new(async { self.perform(false).await.map(drop).or(Ok(())) }));
            return Err(error);
        }
        let data = self.data.as_ref().ok();
        let calls_user =
            data.is_some_and(|data| matches!(data.view.representation, Representation::User(_)));
        let is_long = data.is_some_and(|data| data.size() >= MPI_FILE_BACKGROUND_SIZE.get());
        let (worker, owner) = (self.file.worker, self.file.clone());
        let access = on_users_threads(calls_user, Box::pin(self.perform(is_long && !calls_user)));
        Request::from_future_with_status(Pool::of(worker), owner, async {
            Ok(Envelope { size: access.await?, ..Envelope::EMPTY })
        })
    }

    /// As the first half of a split collective.
    pub fn begin(mut self) -> Result<()> {
        let (file, direction, place) = (self.file.clone(), self.direction, self.place);
        if file.split_collective.get().is_some() {
            if let (Place::OwnAll, Ok(data)) = (place, &self.data) {
                file.position.update(|position| position - data.etypes);
            }
            self.data =
                Err(error!(IO, "another split collective on {} has not ended", file.describe()));
        }
        if self.data.is_err() {
            return self.run().map(drop);
        }
        file.split_collective.set(Some(SplitCollective {
            direction,
            place,
            request: self.start()?,
        }));
        Ok(())
    }

    /// The second half. The offset in `place` does not matter.
    pub fn end(file: &File, direction: Direction, place: Place, status: &mut Status) -> Result<()> {
        let form = |direction, place| (direction, std::mem::discriminant::<Place>(&place));
        let begun = file.split_collective.get();
        let Some(mut begun) =
            begun.filter(|begun| form(begun.direction, begun.place) == form(direction, place))
        else {
            fail!(IO, "no such split collective has begun on {}", file.describe());
        };
        file.split_collective.set(None);
        let mut ended = Status::BLANK;
        wait(&mut begun.request, &mut ended).map(|()| status.bytes = ended.bytes)
    }

    /// Gives the bytes moved, as they count in memory.
    async fn perform(self, is_in_background: bool) -> Result<usize> {
        let Self { file, direction, place, mut data } = self;
        if matches!(place, Place::At(_) | Place::Own | Place::Shared) {
            let mut data = data?;
            file.unfinished.update(|count| count + 1);
            let transfer = async {
                staging::transfer(&file.backend, data.transfer(direction)?, FileHandle::transfer)
                    .await
            };
            if is_in_background {
                on_the_helper(file.worker).await;
            }
            let moved = transfer.await;
            file.unfinished.update(|count| count - 1);
            return data.finish(direction, moved?);
        }
        // A rank with a bad argument takes part with no data, so that the others do not hang.
        let _turn = file.team.turn().await;
        if let Place::Ordered = place {
            let position =
                claim_in_order(&file, data.as_ref().map_or(0, |data| data.etypes)).await?;
            data = data.and_then(|data| data.at(position));
        }
        if is_in_background {
            on_the_helper(file.worker).await;
        }
        let own = data.as_mut().ok().and_then(|data| data.transfer(direction).ok());
        let nothing = Transfer::new(direction, Buffer::EMPTY, &[]);
        let moved =
            staging::transfer(&file.backend, own.unwrap_or(nothing), FileHandle::transfer_together)
                .await;
        data?.finish(direction, moved?)
    }
}

/// Moves the shared pointer past the etypes of all ranks, and gives the position of this rank's.
async fn claim_in_order(file: &File, etypes: i64) -> Result<i64> {
    let communicator = &file.team.communicator;
    let all = communicator.allgather(&[etypes]).await?;
    let sum = |etypes: &[i64]| etypes.iter().copied().fold(0, i64::saturating_add);
    let mut start = [0];
    if file.team.is_leader() {
        start[0] = file.backend.advance_shared_pointer(sum(&all)).await?;
    }
    communicator.bcast(Buffer::of_mut(&mut start), 0).await?;
    Ok(start[0].saturating_add(sum(&all[..communicator.rank()])))
}

impl Data {
    fn new(
        file: &File,
        direction: Direction,
        (address, count, datatype): (Address, i64, &Shared<Datatype>),
    ) -> Result<Self> {
        let (view, mut buffer) = (file.view(), datatype.buffer(address, count)?);
        file.require_direction(direction)?;
        if view.is_empty() && buffer.size() > 0 {
            if direction == Direction::WRITE {
                fail!(IO, "the view of {} has no room for data", file.describe());
            }
            buffer = buffer.elements(0..0);
        }
        let element_size = view.representation.converted_size(datatype, direction)?;
        let mut converted =
            element_size.map(|size| zeroed(size.saturating_mul(buffer.count()))).transpose()?;
        let etypes = view.etypes_in(converted.as_ref().map_or(buffer.size(), Vec::len))?;
        if let Some(converted) = converted.as_mut().filter(|_| direction == Direction::WRITE) {
            view.representation.convert(direction, datatype, &buffer, buffer.size(), converted)?;
        }
        let (count, datatype) = (buffer.count() as i64, datatype.clone());
        Ok(Self { view, address, count, datatype, converted, etypes, stripes: Vec::new() })
    }

    /// A file pointer moves at once, and by the amount that was asked for.
    #[inline(always)]
    fn placed(self, file: &File, place: Place) -> Result<Self> {
        match place {
            Place::At(offset) | Place::AtAll(offset) => {
                file.require_random_access()?;
                self.at(offset)
            }
            Place::Own | Place::OwnAll => {
                file.require_random_access()?;
                let end = file.position.get().checked_add(self.etypes).ok_or_else(too_far)?;
                self.at(file.position.get()).inspect(|_| file.position.set(end))
            }
            Place::Shared => {
                let position =
                    file.worker.block_on(file.backend.advance_shared_pointer(self.etypes))?;
                self.at(position)
            }
            Place::Ordered => Ok(self),
        }
    }

    fn size(&self) -> usize {
        (self.count * self.datatype.size()) as usize
    }

    #[inline(always)]
    fn at(self, position: i64) -> Result<Self> {
        Ok(Self { stripes: self.view.stripes(position, self.etypes)?, ..self })
    }

    #[inline(always)]
    fn transfer(&mut self, direction: Direction) -> Result<Transfer<'_>> {
        let buffer = match &mut self.converted {
            Some(converted) => Buffer::of_mut(converted),
            None => self.datatype.buffer(self.address, self.count)?,
        };
        Ok(Transfer::new(direction, buffer, &self.stripes))
    }

    /// Takes the bytes that have been moved in the file, and gives their number in memory.
    #[inline(always)]
    fn finish(self, direction: Direction, moved: usize) -> Result<usize> {
        let Some(mut converted) = self.converted.filter(|_| moved > 0) else { return Ok(moved) };
        let buffer = self.datatype.buffer(self.address, self.count)?;
        let size = match moved == converted.len() {
            true => buffer.size(),
            false => self.view.representation.size_in_memory(&self.datatype, moved)?,
        };
        if direction == Direction::READ {
            self.view.representation.convert(
                direction,
                &self.datatype,
                &buffer,
                size,
                &mut converted[..moved],
            )?;
        }
        Ok(size)
    }
}

fn zeroed(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| error!(NO_MEM, "no memory to convert {len} bytes"))?;
    bytes.resize(len, 0);
    Ok(bytes)
}
