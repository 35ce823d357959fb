//! A status holds bytes; these procedures count them as elements or as primitive values.

use tessera_arguments::Status;
use tessera_arguments::constants::UNDEFINED;
use tessera_engine::Datatype;
use tessera_sdk::{Result, fail};

#[inline(always)]
pub fn get_count(status: &Status, datatype: &Datatype) -> Result<i64> {
    let (bytes, size) = (status.bytes, datatype.size() as u64);
    Ok(match bytes {
        0 => 0,
        _ if bytes.checked_rem(size) == Some(0) => (bytes / size) as i64,
        _ => UNDEFINED.into(),
    })
}

pub fn get_elements(status: &Status, datatype: &Datatype) -> Result<i64> {
    let elements =
        i64::try_from(status.bytes).ok().and_then(|bytes| datatype.typemap().elements_in(bytes));
    Ok(elements.unwrap_or(UNDEFINED.into()))
}

pub fn status_set_elements(status: &mut Status, datatype: &Datatype, count: i64) -> Result<()> {
    if count < 0 {
        fail!(COUNT, "count is {count}, but must not be negative");
    }
    let Some(bytes) = datatype.typemap().bytes_of(count) else {
        fail!(COUNT, "no message of this datatype has {count} elements");
    };
    status.bytes = bytes as u64;
    Ok(())
}
