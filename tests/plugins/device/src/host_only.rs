//! Components that know nothing of devices, and panic if they are given a buffer on one.

use std::rc::Rc;

use tessera_sdk::coll::{Call, Component, ComponentHandle, Kind, Module, ModuleHandle};
use tessera_sdk::pml::{ChannelHandle, Claimed, Loan, LoanMut, PmlHandle, SendMode, Wrapper};
use tessera_sdk::{Buffer, CommunicatorHandle, Result, Task};

use crate::is_on_device;

tessera_sdk::export_component! {
    /// Looks at each message's buffer.
    framework: pml, name: "host_only", priority: 90, open: |host| PmlHandle::wrapping(host, |_, _| HostOnly),
}

tessera_sdk::export_component! {
    /// Looks at each collective's buffers.
    framework: coll, name: "host_only", priority: 99, open: |_| Ok(ComponentHandle::new(HostOnly)),
}

struct HostOnly;

fn check(buffer: &Buffer<'_>) {
    assert!(buffer.size() == 0 || !buffer.is_on_device() && !is_on_device(buffer.address().addr()));
}

impl Wrapper for HostOnly {
    fn send(
        &self,
        below: &ChannelHandle,
        loan: Loan,
        destination: usize,
        tag: i32,
        mode: SendMode,
    ) {
        check(&loan.buffer());
        loan.send(below, destination, tag, mode);
    }

    fn receive(&self, below: &ChannelHandle, loan: LoanMut, source: i32, tag: i32) {
        check(&loan.buffer());
        loan.receive(below, source, tag);
    }

    fn receive_claimed(&self, below: &ChannelHandle, message: Claimed, loan: LoanMut) {
        check(&loan.buffer());
        loan.receive_claimed(below, message);
    }
}

impl Component for HostOnly {
    fn query(self: &Rc<Self>, _: &CommunicatorHandle) -> Result<ModuleHandle> {
        Ok(ModuleHandle::new(HostOnly))
    }
}

impl Module for HostOnly {
    fn supplies(&self, _: Kind) -> bool {
        true
    }

    fn is_forced(&self, _: Kind) -> bool {
        false
    }

    fn run(&self, call: &Call<'_>) -> Result<()> {
        checked(call).run()
    }

    fn start<'a>(self: &Rc<Self>, call: &Call<'a>) -> Task<'a> {
        checked(call).start()
    }
}

fn checked<'a>(call: &Call<'a>) -> Call<'a> {
    check(&call.send.whole());
    check(&call.receive.whole());
    *call
}
