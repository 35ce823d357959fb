//! Every form of read: blocking, nonblocking and split, at each kind of place.

use std::rc::Rc;

use tessera_arguments::{Address, RequestId, Status};
use tessera_engine::{Datatype, Shared};
use tessera_sdk::Result;
use tessera_sdk::io::Direction;

use crate::files::File;
use crate::files::access::{Access, Place};
use crate::files::call::Call;

pub fn file_read_at(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::read(fh, Place::At(offset), buf, count, datatype).run(status)
}

pub fn file_iread_at(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::read(fh, Place::At(offset), buf, count, datatype).start()
}

pub fn file_read_at_all(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::read(fh, Place::AtAll(offset), buf, count, datatype).run(status)
}

pub fn file_iread_at_all(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::read(fh, Place::AtAll(offset), buf, count, datatype).start()
}

pub fn file_read_at_all_begin(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<()> {
    Call::read(fh, Place::AtAll(offset), buf, count, datatype).begin()
}

pub fn file_read_at_all_end(fh: &Rc<File>, _buf: Address, status: &mut Status) -> Result<()> {
    Access::end(fh, Direction::READ, Place::AtAll(0), status)
}

pub fn file_read(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::read(fh, Place::Own, buf, count, datatype).run(status)
}

pub fn file_iread(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::read(fh, Place::Own, buf, count, datatype).start()
}

pub fn file_read_all(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::read(fh, Place::OwnAll, buf, count, datatype).run(status)
}

pub fn file_iread_all(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::read(fh, Place::OwnAll, buf, count, datatype).start()
}

pub fn file_read_all_begin(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<()> {
    Call::read(fh, Place::OwnAll, buf, count, datatype).begin()
}

pub fn file_read_all_end(fh: &Rc<File>, _buf: Address, status: &mut Status) -> Result<()> {
    Access::end(fh, Direction::READ, Place::OwnAll, status)
}

pub fn file_read_shared(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::read(fh, Place::Shared, buf, count, datatype).run(status)
}

pub fn file_iread_shared(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::read(fh, Place::Shared, buf, count, datatype).start()
}

pub fn file_read_ordered(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::read(fh, Place::Ordered, buf, count, datatype).run(status)
}

pub fn file_read_ordered_begin(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<()> {
    Call::read(fh, Place::Ordered, buf, count, datatype).begin()
}

pub fn file_read_ordered_end(fh: &Rc<File>, _buf: Address, status: &mut Status) -> Result<()> {
    Access::end(fh, Direction::READ, Place::Ordered, status)
}
