//! What stands in for a user's buffer during one operation.

use tessera_sdk::{Buffer, BufferMut, Datatype, Result, Scratch};

use super::convertor::Failure;
use super::datatype::{device_datatype, lies_on_device, plain_datatype};
use crate::datatype::byte_type;

/// What a buffer on a device becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A copy in the host's memory, with the same datatype.
    Typed,
    /// A copy of its packed bytes.
    Packed,
    /// The buffer itself, for a component that takes it. One with no gaps is described as bytes.
    Converted,
}

/// A buffer in the host's memory stands for itself.
pub struct Staged<'a> {
    given: BufferMut<'a>,
    device: Option<OnDevice<'a>>,
}

struct OnDevice<'a> {
    address: *mut u8,
    count: usize,
    datatype: Box<Datatype>,
    failure: Failure,
    copy: Option<Scratch<'a>>,
}

impl<'a> Staged<'a> {
    pub fn new(given: BufferMut<'a>, form: Form) -> Result<Self> {
        if !lies_on_device(&given)? {
            return Ok(Self { given, device: None });
        }
        let plain = plain_datatype(&given).unwrap_or(byte_type());
        // SAFETY: it is the same elements, and only describes them.
        let model = unsafe { Buffer::new(given.address(), given.count(), plain) };
        let copy = match form {
            Form::Typed => Some(Scratch::like(&model, model.count())?),
            Form::Packed => Some(Scratch::bytes(model.size())?),
            Form::Converted => None,
        };
        let (address, count, plain) = match model.contiguous() {
            Some(bytes) => (bytes.address(), bytes.len(), byte_type()),
            None => (model.address(), model.count(), plain),
        };
        let failure = Failure::default();
        let datatype = Box::new(device_datatype(plain, Some(failure.clone())));
        Ok(Self { given, device: Some(OnDevice { address, count, datatype, failure, copy }) })
    }

    /// What the operation works on. It stays in place when this moves.
    pub fn buffer(&self) -> BufferMut<'_> {
        match &self.device {
            Some(device) => device.copy.as_ref().map_or_else(|| device.buffer(), Scratch::buffer),
            None => self.given,
        }
    }

    /// Gives a copy the data of the user's buffer.
    pub fn fill(&self) -> Result<()> {
        match &self.device {
            Some(device @ OnDevice { copy: Some(copy), .. }) => {
                copy.buffer().copy_from(&device.buffer())
            }
            _ => Ok(()),
        }
    }

    /// Ends an operation that has written the first `len` bytes of data. A [`Form::Typed`] copy goes
    /// back in whole elements.
    pub fn finish(&self, len: usize) -> Result<()> {
        let Some(device) = &self.device else { return Ok(()) };
        if let Some(copy) = device.copy.as_ref().map(Scratch::buffer).filter(|_| len > 0) {
            let count = len.div_ceil(copy.element_size()).min(copy.count());
            device.buffer().copy_from(&copy.elements(0..count))?;
        }
        device.failure.lock().take().map_or(Ok(()), Err)
    }
}

impl OnDevice<'_> {
    fn buffer(&self) -> BufferMut<'_> {
        // SAFETY: these are the elements of the buffer that was given.
        unsafe { Buffer::new(self.address, self.count, &self.datatype) }
    }
}
