//! A user's buffer that outlasts the call which gave it.
#![allow(unsafe_code)]

use tessera_sdk::{Buffer, Datatype, Span};

/// It keeps the datatype alive, as the user may free that at once. The user keeps the memory.
pub struct Held {
    address: *mut u8,
    count: usize,
    datatype: Option<Datatype>,
}

impl Held {
    /// The result must be dropped before the operation counts as complete at the origin.
    pub fn new(buffer: &Buffer<'_>) -> Self {
        Self {
            address: buffer.address(),
            count: buffer.count(),
            datatype: buffer.datatype().cloned(),
        }
    }

    pub fn buffer(&self) -> Buffer<'_> {
        // SAFETY: the parts came from a buffer, whose memory is valid until the operation
        // completes.
        unsafe {
            match &self.datatype {
                Some(datatype) => Buffer::new(self.address, self.count, datatype),
                None => Span::new(self.address, self.count).into(),
            }
        }
    }
}
