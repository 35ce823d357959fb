use tessera_bindings::RawStatus;
use tessera_bindings::prelude::Status;

#[repr(C)]
pub struct MpichStatus {
    bytes_low: u32,
    /// The rest of the size, above a bit that says whether the operation was cancelled.
    bytes_high_and_cancelled: u32,
    source: i32,
    tag: i32,
    error: i32,
}

impl RawStatus for MpichStatus {
    #[inline(always)]
    fn get(&self) -> Status {
        let Self { bytes_low, bytes_high_and_cancelled: high, source, tag, error } = *self;
        let bytes = u64::from(high >> 1) << 32 | u64::from(bytes_low);
        Status { source, tag, error: Some(error), cancelled: high & 1 != 0, bytes }
    }

    #[inline(always)]
    fn set(&mut self, status: Status) {
        (self.source, self.tag, self.bytes_low) = (status.source, status.tag, status.bytes as u32);
        self.bytes_high_and_cancelled =
            ((status.bytes >> 32) as u32) << 1 | u32::from(status.cancelled);
        if let Some(error) = status.error {
            self.error = error;
        }
    }
}
