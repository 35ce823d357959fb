//! The channel for messages whose buffers may lie on a device. It lies above the pml's.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_sdk::pml::{
    Channel, ChannelHandle, Claimed, Completer, Completion, Envelope, SendMode,
};
use tessera_sdk::{Buffer, BufferMut, Result, Task};

use super::{Form, Staged};
use crate::Worker;
use crate::datatype::demands_every_byte;

/// A shorter message is copied before it is sent, so that it is not sent at all if that fails.
const LONG_SEND: usize = 64 << 10;

struct StagingChannel {
    worker: &'static Worker,
    below: ChannelHandle,
    /// The pml's operation for each unfinished one, by the address of the latter's completion.
    unfinished: Rc<RefCell<FxHashMap<*const Completion, Rc<Completion>>>>,
}

pub(crate) fn staging_channel(worker: &'static Worker, below: ChannelHandle) -> ChannelHandle {
    ChannelHandle::new(StagingChannel { worker, below, unfinished: Rc::default() })
}

impl Worker {
    /// Whether its pml may be given buffers that lie on a device.
    pub fn pml_takes_device_buffers(&self) -> bool {
        // Their convertors compute no digest.
        !demands_every_byte(self) && self.pml().is_ok_and(|pml| pml.takes_device_buffers())
    }
}

impl StagingChannel {
    fn inner(&self, completion: &Completion) -> Option<Rc<Completion>> {
        self.unfinished.borrow().get(&std::ptr::from_ref(completion)).cloned()
    }

    /// Has `begin` start the pml's operation at once, which keeps the order of messages.
    fn start(
        &self,
        buffer: &BufferMut<'_>,
        is_send: bool,
        completer: Completer,
        begin: impl FnOnce(&BufferMut<'_>, Completer),
    ) {
        if !buffer.is_on_device() {
            return begin(buffer, completer);
        }
        let is_copied =
            is_send && buffer.size() <= LONG_SEND || !self.worker.pml_takes_device_buffers();
        let form = if is_copied { Form::Packed } else { Form::Converted };
        // SAFETY: it is lent until the completer is used, which is the last thing that the task does.
        let staged = Staged::new(*unsafe { buffer.detach() }, form);
        let staged =
            match staged.and_then(|it| if is_send { it.fill().and(Ok(it)) } else { Ok(it) }) {
                Ok(staged) => staged,
                Err(error) => return completer.failed(Envelope::EMPTY, error),
            };
        let (worker, unfinished) = (self.worker, self.unfinished.clone());
        let inner = Rc::new(Completion::new());
        // SAFETY: a worker never drops a task before its end, and this one outlasts the operation.
        begin(&staged.buffer(), unsafe { inner.begin() });
        unfinished.borrow_mut().insert(completer.address(), inner.clone());
        worker.spawn(Task::new(async move {
            inner.finished(|| worker.waker()).await;
            unfinished.borrow_mut().remove(&completer.address());
            let envelope = inner.envelope();
            let copied = staged.finish(if is_send { 0 } else { envelope.size });
            drop(staged);
            match copied.and(inner.take_result()) {
                Err(error) => completer.failed(envelope, error),
                Ok(()) if inner.was_cancelled() => completer.cancelled(),
                Ok(()) if is_send => completer.sent(),
                Ok(()) => completer.received(envelope),
            }
            Ok(())
        }));
    }
}

impl Channel for StagingChannel {
    fn send(&self, buffer: &Buffer<'_>, to: usize, tag: i32, mode: SendMode, completer: Completer) {
        // SAFETY: a send writes nothing back, and its buffer lasts until its completer is used.
        unsafe {
            self.start(&buffer.assume_writable(), true, completer, |buffer, completer| {
                self.below.send(buffer, to, tag, mode, completer)
            })
        }
    }

    fn receive(&self, buffer: &BufferMut<'_>, source: i32, tag: i32, completer: Completer) {
        // SAFETY: the buffer lasts until its completer is used.
        self.start(buffer, false, completer, |buffer, completer| unsafe {
            self.below.receive(buffer, source, tag, completer)
        })
    }

    fn send_blocking(
        &self,
        buffer: &Buffer<'_>,
        to: usize,
        tag: i32,
        mode: SendMode,
    ) -> Result<()> {
        self.worker.host()?.send_and_wait(self, buffer, to, tag, mode)
    }

    fn receive_blocking(
        &self,
        buffer: &BufferMut<'_>,
        source: i32,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        self.worker.host()?.receive_and_wait(self, buffer, source, tag, envelope)
    }

    fn probe(&self, source: i32, tag: i32) -> Option<Envelope> {
        self.below.probe(source, tag)
    }

    fn claim(&self, source: i32, tag: i32) -> Option<Claimed> {
        self.below.claim(source, tag)
    }

    fn receive_claimed(&self, message: Claimed, buffer: &BufferMut<'_>, completer: Completer) {
        // SAFETY: the buffer lasts until its completer is used.
        self.start(buffer, false, completer, |buffer, completer| unsafe {
            self.below.receive_claimed(message, buffer, completer)
        })
    }

    fn awaits_any_source(&self, completion: &Completion) -> bool {
        let inner = self.inner(completion);
        self.below.awaits_any_source(inner.as_deref().unwrap_or(completion))
    }

    fn cancel(&self, completion: &Completion) {
        match self.inner(completion) {
            Some(inner) if inner.is_done() => {}
            Some(inner) => self.below.cancel(&inner),
            None => self.below.cancel(completion),
        }
    }
}
