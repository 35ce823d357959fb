//! The channel of an impaired communicator, which refuses what that has given up.
//!
//! An algorithm whose receive has failed may go on to send what it never got. So from the first
//! failure on, nothing of a joint operation leaves this process.

use std::rc::{Rc, Weak};

use tessera_sdk::pml::{ChannelHandle, Claimed, Envelope, Loan, LoanMut, SendMode, Wrapper};
use tessera_sdk::{Buffer, Permission};

use crate::Communicator;

struct Guard(Weak<Communicator>);

impl Communicator {
    /// The channel for operations whose start has not been checked.
    #[inline(always)]
    pub fn guarded_channel(&self) -> &ChannelHandle {
        self.health.guarded_channel.get().unwrap_or_else(|| self.unguarded_channel())
    }

    /// The same for a user's buffer, which may lie on a device.
    #[inline(always)]
    pub fn guarded_channel_for(&self, buffer: &Buffer<'_>) -> &ChannelHandle {
        self.health.guarded_channel.get().unwrap_or_else(|| self.channel_for(buffer))
    }

    /// Whether a member has died or it has been revoked.
    #[inline(always)]
    pub fn is_impaired(&self) -> bool {
        self.health.guarded_channel.get().is_some()
    }

    pub(super) fn impair(self: &Rc<Self>) {
        let host = self.worker.host().expect("a worker that has a communicator has a host");
        let guard = || self.take_device_buffers().clone().wrapped(host, Guard(Rc::downgrade(self)));
        self.health.guarded_channel.get_or_init(guard);
    }
}

impl Guard {
    fn admit<P: Permission>(&self, loan: Loan<P>, tag: i32, start: impl FnOnce(Loan<P>)) {
        match self.0.upgrade().and_then(|comm| comm.refusal(tag)) {
            Some(error) => loan.into_completer().failed(Envelope::EMPTY, error),
            None => start(loan),
        }
    }
}

impl Wrapper for Guard {
    fn send(
        &self,
        below: &ChannelHandle,
        loan: Loan,
        destination: usize,
        tag: i32,
        mode: SendMode,
    ) {
        self.admit(loan, tag, |loan| loan.send(below, destination, tag, mode));
    }

    fn receive(&self, below: &ChannelHandle, loan: LoanMut, source: i32, tag: i32) {
        self.admit(loan, tag, |loan| loan.receive(below, source, tag));
    }

    fn receive_claimed(&self, below: &ChannelHandle, message: Claimed, loan: LoanMut) {
        self.admit(loan, message.envelope.tag, |loan| loan.receive_claimed(below, message));
    }
}
