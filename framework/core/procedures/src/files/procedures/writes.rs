//! Every form of write: blocking, nonblocking and split, at each kind of place.

use std::rc::Rc;

use tessera_arguments::{Address, RequestId, Status};
use tessera_engine::{Datatype, Shared};
use tessera_sdk::Result;
use tessera_sdk::io::Direction;

use crate::files::File;
use crate::files::access::{Access, Place};
use crate::files::call::Call;

pub fn file_write_at(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::write(fh, Place::At(offset), buf, count, datatype).run(status)
}

pub fn file_iwrite_at(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::write(fh, Place::At(offset), buf, count, datatype).start()
}

pub fn file_write_at_all(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::write(fh, Place::AtAll(offset), buf, count, datatype).run(status)
}

pub fn file_iwrite_at_all(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::write(fh, Place::AtAll(offset), buf, count, datatype).start()
}

pub fn file_write_at_all_begin(
    fh: &Rc<File>,
    offset: i64,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<()> {
    Call::write(fh, Place::AtAll(offset), buf, count, datatype).begin()
}

pub fn file_write_at_all_end(fh: &Rc<File>, _buf: Address, status: &mut Status) -> Result<()> {
    Access::end(fh, Direction::WRITE, Place::AtAll(0), status)
}

pub fn file_write(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::write(fh, Place::Own, buf, count, datatype).run(status)
}

pub fn file_iwrite(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::write(fh, Place::Own, buf, count, datatype).start()
}

pub fn file_write_all(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::write(fh, Place::OwnAll, buf, count, datatype).run(status)
}

pub fn file_iwrite_all(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::write(fh, Place::OwnAll, buf, count, datatype).start()
}

pub fn file_write_all_begin(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<()> {
    Call::write(fh, Place::OwnAll, buf, count, datatype).begin()
}

pub fn file_write_all_end(fh: &Rc<File>, _buf: Address, status: &mut Status) -> Result<()> {
    Access::end(fh, Direction::WRITE, Place::OwnAll, status)
}

pub fn file_write_shared(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::write(fh, Place::Shared, buf, count, datatype).run(status)
}

pub fn file_iwrite_shared(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<RequestId> {
    Call::write(fh, Place::Shared, buf, count, datatype).start()
}

pub fn file_write_ordered(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    status: &mut Status,
) -> Result<()> {
    Call::write(fh, Place::Ordered, buf, count, datatype).run(status)
}

pub fn file_write_ordered_begin(
    fh: &Rc<File>,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
) -> Result<()> {
    Call::write(fh, Place::Ordered, buf, count, datatype).begin()
}

pub fn file_write_ordered_end(fh: &Rc<File>, _buf: Address, status: &mut Status) -> Result<()> {
    Access::end(fh, Direction::WRITE, Place::Ordered, status)
}
