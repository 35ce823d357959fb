//! Committing a datatype, and checking the buffers that users describe with it.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use tessera_arguments::Address;
use tessera_arguments::constants::BYTE;
use tessera_sdk::{Buffer, BufferMut, Error, Result, Span, SpanMut, error};

use super::Datatype;
use super::predefined::permanent;
use crate::accelerator::{FIRST_PAGE, device_datatype, is_plain, lies_on_device};

impl Datatype {
    /// Lets the type be used in communication. Its component is chosen when it first has data to
    /// move.
    pub fn commit(&self) {
        let largest = i64::MAX.unsigned_abs();
        let by_size = largest / self.size().unsigned_abs().max(1);
        let by_extent = largest / self.extent().unsigned_abs().max(1) + 1;
        self.count_limit.store(by_size.min(by_extent) + 1, Relaxed);
    }

    #[inline]
    pub fn is_committed(&self) -> bool {
        self.count_limit.load(Relaxed) > 0
    }

    /// The type as components see it.
    #[inline]
    pub fn committed(&self) -> Result<&tessera_sdk::Datatype> {
        self.checked_count(0).map(|_| &self.shared)
    }

    /// Checks that the type is committed, and that `count` elements of it could exist.
    #[inline(always)]
    pub fn checked_count(&self, count: i64) -> Result<usize> {
        if count as u64 >= self.count_limit.load(Relaxed) {
            return Err(self.bad_count(count));
        }
        Ok(count as usize)
    }

    /// The buffer that a user gave as an address and a count. It may lie
    /// [on a device](Buffer::is_on_device).
    #[inline(always)]
    pub fn buffer(&self, address: Address, count: i64) -> Result<BufferMut<'_>> {
        let count = self.checked_count(count)?;
        let datatype = if is_plain(address) { &self.shared } else { self.located(address, count)? };
        // SAFETY: as in `unlocated_buffer`.
        Ok(unsafe { Buffer::new(address.0, count, datatype) })
    }

    /// The same, if it takes no call to see that it is valid and in the host's memory.
    #[inline(always)]
    pub fn plain_buffer(&self, address: Address, count: i64) -> Option<BufferMut<'_>> {
        let is_plain = (count as u64) < self.count_limit.load(Relaxed) && is_plain(address);
        // SAFETY: as in `unlocated_buffer`.
        is_plain.then(|| unsafe { Buffer::new(address.0, count as usize, &self.shared) })
    }

    /// What a buffer of this type has for its datatype.
    #[cold]
    #[inline(never)]
    fn located(&self, address: Address, count: usize) -> Result<&tessera_sdk::Datatype> {
        if !lies_on_device(&*self.unlocated_buffer(address, count as i64)?)? {
            return Ok(&self.shared);
        }
        Ok(self.on_device.get_or_init(|| Box::new(device_datatype(&self.shared, None))))
    }

    /// A buffer that must be [staged](crate::accelerator::Staged) before it is used, unless it is
    /// known to be in the host's memory.
    #[inline(always)]
    pub fn unlocated_buffer(&self, address: Address, count: i64) -> Result<BufferMut<'_>> {
        let count = self.checked_count(count)?;
        if address.0.addr() < FIRST_PAGE {
            std::hint::cold_path();
            if !self.allows_low_address(address, count) {
                return Err(bad_address(address, count));
            }
        }
        // SAFETY: MPI makes the user vouch for the memory, and the count limit keeps its size in
        // range.
        Ok(unsafe { Buffer::new(address.0, count, &self.shared) })
    }

    #[cold]
    fn bad_count(&self, count: i64) -> Error {
        match count {
            ..0 => error!(COUNT, "count is {count}, but must not be negative"),
            _ if !self.is_committed() => error!(TYPE, "the datatype has not been committed"),
            _ => error!(COUNT, "{count} elements of {} take more than 2^63 bytes", self.label()),
        }
    }

    /// A null address is `MPI_BOTTOM` if the type holds absolute addresses, and harmless with no
    /// data.
    #[inline(always)]
    fn allows_low_address(&self, address: Address, count: usize) -> bool {
        let first_byte = address.0.wrapping_offset(self.shared.layout.true_lower_bound);
        count == 0
            || self.shared.layout.size == 0
            || !address.is_in_place() && first_byte.addr() >= FIRST_PAGE
    }
}

/// `len` bytes, which are not zero, from `start` on in a user's buffer of bytes.
#[inline(always)]
pub fn bytes_at<'a>(address: Address, start: usize, len: usize) -> Result<BufferMut<'a>> {
    let located = || located_bytes(address, start..start + len);
    plain_bytes_at(address, start, len).map_or_else(located, |bytes| Ok(bytes.into()))
}

/// The same, if it takes no call to see that they are in the host's memory.
#[inline(always)]
pub fn plain_bytes_at<'a>(address: Address, start: usize, len: usize) -> Option<SpanMut<'a>> {
    // SAFETY: MPI makes the user vouch for the memory.
    is_plain(address).then(|| unsafe { Span::new(address.0.wrapping_add(start), len) })
}

#[cold]
#[inline(never)]
fn located_bytes<'a>(address: Address, bytes: Range<usize>) -> Result<BufferMut<'a>> {
    Ok(permanent(BYTE).buffer(address, bytes.end as i64)?.elements(bytes))
}

#[cold]
#[inline(never)]
fn bad_address(address: Address, count: usize) -> Error {
    if address.is_in_place() {
        error!(BUFFER, "MPI_IN_PLACE is not allowed for this buffer")
    } else {
        error!(BUFFER, "the buffer is a null pointer, but count is {count}")
    }
}
