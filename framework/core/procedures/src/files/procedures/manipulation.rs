//! Opening, closing, sizing and synchronising files, and their hints.

use std::path::Path;
use std::rc::Rc;

use tessera_arguments::constants::MAX_INFO_VAL;
use tessera_arguments::{FileId, GroupId, Id, InfoId};
use tessera_engine::accelerator::kinds;
use tessera_engine::{Communicator, Info, Reporter, Shared, WorkerObject, WorkerRef, blame};
use tessera_sdk::io::{Direction, FileHandle};
use tessera_sdk::{Result, fail};

use super::default_recipient;
use crate::files::File;
use crate::files::components::{bytes_of, component_for, hints_in};

pub fn file_open(
    comm: &Rc<Communicator>,
    filename: &Path,
    amode: i32,
    info: Option<&Shared<Info>>,
) -> Result<FileId> {
    comm.require_intra()?;
    let (hints, errhandler) = (hints_in(info), default_recipient().errhandler());
    let file =
        Rc::new(comm.worker().block_on(File::open(comm, filename, amode, &hints, errhandler))?);
    kinds::take_assertion(&file.hints, info.map(|info| &**info));
    file.id.set(File::table().insert(file.worker, file.clone())?);
    Ok(file.id.get())
}

/// The file is closed even if its data cannot be stored.
pub fn file_close(fh: &mut FileId) -> Result<()> {
    let file = File::lookup(*fh)?;
    let closed = file.collectively(async { file.backend.close().await });
    File::table().remove(file.worker, std::mem::replace(fh, FileId::NULL));
    closed.inspect_err(|error| file.communicator.desert(error)).inspect_err(|_| blame(&**file))
}

pub fn file_delete(filename: &Path, info: Option<&Shared<Info>>) -> Result<()> {
    let first = WorkerRef::FIRST.enter();
    component_for(first.worker(), filename, &hints_in(info))?.delete(bytes_of(filename))
}

pub fn file_set_size(fh: &Rc<File>, size: i64) -> Result<()> {
    change_size(fh, size, FileHandle::resize)
}

pub fn file_preallocate(fh: &Rc<File>, size: i64) -> Result<()> {
    change_size(fh, size, FileHandle::preallocate)
}

fn change_size(file: &File, size: i64, change: fn(&FileHandle, u64) -> Result<()>) -> Result<()> {
    file.collectively(async {
        file.team.require_same("size", size).await?;
        if size < 0 {
            fail!(ARG, "size is {size}, but must not be negative");
        }
        file.require_direction(Direction::WRITE)?;
        file.require_random_access()?;
        let changed =
            if file.team.is_leader() { change(&file.backend, size as u64) } else { Ok(()) };
        file.team.agree(changed).await
    })
}

pub fn file_get_size(fh: &Rc<File>) -> Result<i64> {
    fh.backend.size().map(|size| size as i64)
}

pub fn file_get_group(fh: &Rc<File>) -> Result<GroupId> {
    fh.communicator.group().register()
}

pub fn file_get_amode(fh: &Rc<File>) -> Result<i32> {
    Ok(fh.mode.bits())
}

pub fn file_set_info(fh: &Rc<File>, info: Option<&Shared<Info>>) -> Result<()> {
    kinds::take_assertion(&fh.hints, info.map(|info| &**info));
    fh.backend.apply_hints(&hints_in(info));
    Ok(())
}

pub fn file_get_info(fh: &Rc<File>) -> Result<InfoId> {
    let info: Info = fh.backend.hints().iter().map(|hint| (hint.key(), hint.value())).collect();
    if let Some(name) = fh.name.to_str().filter(|name| name.len() < MAX_INFO_VAL as usize) {
        info.set("filename", name);
    }
    fh.hints.entries().iter().for_each(|(key, value)| info.set(key, value));
    kinds::report(&info, fh.communicator.group());
    info.register()
}

pub fn file_set_atomicity(fh: &Rc<File>, flag: bool) -> Result<()> {
    fh.collectively(async {
        fh.team.require_same("flag", flag.into()).await?;
        fh.backend.set_atomic(flag);
        fh.is_atomic.set(flag);
        Ok(())
    })
}

pub fn file_get_atomicity(fh: &Rc<File>) -> Result<bool> {
    Ok(fh.is_atomic.get())
}

pub fn file_sync(fh: &Rc<File>) -> Result<()> {
    fh.collectively(async {
        match fh.backend.sync_together() {
            Some(task) => task.await,
            None => fh.team.agree(fh.backend.sync()).await,
        }
    })
}
