//! Buffers on a communicator, which may lie on a device.

use tessera_arguments::Address;
use tessera_sdk::pml::{ChannelHandle, Completion};
use tessera_sdk::{Buffer, BufferMut, Result};

use super::Communicator;
use crate::accelerator::{self, kinds, staging_channel};
use crate::{Datatype, Info, collective};

impl Communicator {
    /// A user's buffer, wherever it lies, and the channel that takes it.
    pub fn locate<'a>(
        &self,
        datatype: &'a Datatype,
        address: Address,
        count: i64,
    ) -> Result<(BufferMut<'a>, &ChannelHandle)> {
        let buffer = match self.may_use_devices() {
            true => datatype.buffer(address, count)?,
            false => datatype.unlocated_buffer(address, count)?,
        };
        Ok((buffer, self.channel_for(&buffer)))
    }

    /// The channel that takes a buffer from [`Datatype::buffer`].
    #[inline(always)]
    pub fn channel_for(&self, buffer: &Buffer<'_>) -> &ChannelHandle {
        if buffer.is_on_device() { self.take_device_buffers() } else { &self.channel }
    }

    /// Lets messages through its [handle](Self::to_handle) have buffers on a device too.
    #[cold]
    pub fn take_device_buffers(&self) -> &ChannelHandle {
        self.staging.get_or_init(|| staging_channel(self.worker, self.channel.clone()))
    }

    /// The channel that knows every operation.
    #[inline(always)]
    pub(crate) fn unguarded_channel(&self) -> &ChannelHandle {
        self.staging.get().unwrap_or(&self.channel)
    }

    /// Withdraws an unfinished send or receive, unless it has matched.
    pub fn cancel(&self, completion: &Completion) {
        self.unguarded_channel().cancel(completion);
    }

    /// Whether a buffer could lie on a device, as far as the program has said.
    #[inline(always)]
    pub fn may_use_devices(&self) -> bool {
        accelerator::is_any_open() && !self.is_host_only.get()
    }

    /// Takes the promise among `given` about the memory of its buffers.
    pub fn assert_memory_kinds(&self, given: &Info) {
        kinds::take_assertion(&self.hints, Some(given));
        self.is_host_only.set(kinds::are_all_on_host(&self.hints));
    }

    /// Whether a collective that reduces nothing may be given buffers that lie on a device.
    pub fn collectives_take_device_buffers(&self) -> Result<bool> {
        let mut components = collective::components(self.worker)?.iter();
        Ok(self.worker.pml_takes_device_buffers()
            && components.all(|component| component.module.takes_device_buffers()))
    }
}
