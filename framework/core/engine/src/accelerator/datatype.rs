//! Which buffers lie on a device, and the datatypes that such buffers get.

use std::sync::Arc;

use tessera_sdk::datatype::{Committed, CommittedHandle, ConvertorHandle, Layout};
use tessera_sdk::osc::Target;
use tessera_sdk::{Buffer, Datatype, Result};

use super::components::locate;
use super::convertor::{DeviceConvertor, Failure, Runs};
use super::{FIRST_PAGE, is_any_open};
use crate::datatype::byte_type;

struct DeviceType {
    plain: Datatype,
    failure: Option<Failure>,
}

/// Whether any of a buffer's data may. This is the one place where that is decided.
pub(crate) fn lies_on_device(buffer: &Buffer<'_>) -> Result<bool> {
    if !is_any_open() || buffer.size() == 0 || buffer.is_on_device() {
        return Ok(buffer.is_on_device());
    }
    let (address, datatype) = (buffer.address().addr(), buffer.datatype().unwrap_or(byte_type()));
    let reach = Target { rank: 0, offset: address, count: buffer.count(), datatype }.reach();
    let is_there = |address: i128| Ok(locate(address as usize)?.is_some());
    if datatype.layout.is_dense {
        return is_there(reach.start);
    }
    // From `MPI_BOTTOM` each run may be another variable, so the convertor asks about each.
    Ok(address < FIRST_PAGE || is_there(reach.start)? || is_there(reach.end - 1)?)
}

/// The datatype to use for `buffer` in the place of its own, if it lies on a device.
pub(crate) fn device_datatype_for(buffer: &Buffer<'_>) -> Result<Option<Datatype>> {
    let make = || device_datatype(plain_datatype(buffer).unwrap_or(byte_type()), None);
    Ok(lies_on_device(buffer)?.then(make))
}

/// The same elements as `plain`, on a device. Its convertors leave their errors in `failure`.
pub(crate) fn device_datatype(plain: &Datatype, failure: Option<Failure>) -> Datatype {
    #[expect(clippy::arc_with_non_send_sync, reason = "a datatype's handle is counted atomically")]
    let content = Arc::new(DeviceType { plain: plain.clone(), failure });
    let on_device = std::ptr::from_ref(&content.plain).expose_provenance();
    let layout = Layout { is_dense: false, on_device, ..plain.layout };
    Datatype { layout, committed: CommittedHandle::from_arc(content) }
}

/// The datatype that the user gave a buffer, wherever that lies.
pub(super) fn plain_datatype<'a>(buffer: &Buffer<'a>) -> Option<&'a Datatype> {
    let own = buffer.datatype()?;
    let plain = std::ptr::with_exposed_provenance::<Datatype>(own.layout.on_device);
    // SAFETY: only `device_datatype` sets that field, to a value that the datatype keeps alive.
    Some(unsafe { plain.as_ref() }.unwrap_or(own))
}

impl Committed for DeviceType {
    unsafe fn convertor(&self, address: *mut u8, count: usize) -> Result<ConvertorHandle> {
        let Datatype { layout, committed } = &self.plain;
        // SAFETY: the caller vouches for the memory, and a convertor that lists spans touches none.
        unsafe {
            let runs = match layout.is_dense {
                true => Runs::One(address.wrapping_offset(layout.true_lower_bound)),
                false => Runs::Listed(committed.convertor(address, count)?),
            };
            let convertor = DeviceConvertor::new(runs, count * layout.size, self.failure.clone());
            Ok(ConvertorHandle::new(convertor))
        }
    }

    fn describe(&self) -> Vec<u8> {
        self.plain.describe()
    }
}
