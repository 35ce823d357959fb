//! Reads and writes whose buffer may lie on a device.

use tessera_engine::accelerator::{Form, Staged};
use tessera_sdk::io::{FileHandle, Transfer};
use tessera_sdk::{Buffer, Result, Task};

/// One of the two ways in which a component performs a transfer.
type Perform = for<'a> fn(&FileHandle, Transfer<'a>) -> Task<'a, usize>;

/// Has `backend` perform a transfer, with a buffer that it takes.
#[inline]
pub(super) async fn transfer(
    backend: &FileHandle,
    given: Transfer<'_>,
    perform: Perform,
) -> Result<usize> {
    match given.buffer().is_on_device() {
        true => Box::pin(staged_transfer(backend, given, perform)).await,
        false => perform(backend, given).await,
    }
}

async fn staged_transfer(
    backend: &FileHandle,
    given: Transfer<'_>,
    perform: Perform,
) -> Result<usize> {
    let (direction, is_read) = (given.direction(), given.room().is_some());
    let form = if backend.takes_device_buffers() { Form::Converted } else { Form::Packed };
    #[expect(unsafe_code)]
    // SAFETY: only a read writes to it, and that has given it as room.
    let staged = Staged::new(unsafe { given.buffer().assume_writable() }, form);
    match staged.and_then(|it| if is_read { Ok(it) } else { it.fill().and(Ok(it)) }) {
        Ok(staged) => {
            let transfer = Transfer::new(direction, staged.buffer(), given.stripes());
            let moved = perform(backend, transfer).await;
            let written = if is_read { *moved.as_ref().unwrap_or(&0) } else { 0 };
            staged.finish(written).and(moved)
        }
        // The other ranks of a collective must not wait for this one.
        Err(error) => {
            _ = perform(backend, Transfer::new(direction, Buffer::EMPTY, &[])).await;
            Err(error)
        }
    }
}
