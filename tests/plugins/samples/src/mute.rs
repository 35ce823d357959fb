//! A pml that opens but carries nothing, so that ranks can disagree on theirs.

use std::rc::Rc;

use tessera_sdk::pml::{ChannelHandle, Limits, PeersHandle, Pml, PmlHandle, Traffic, Unfinished};
use tessera_sdk::{ProcessId, Result, ThreadLevel, fail};

tessera_sdk::export_component! {
    /// Carries nothing.
    framework: pml, name: "mute", priority: 1, open: |_| Ok(PmlHandle::new(Mute)),
    max_thread_level: ThreadLevel::FUNNELED,
}

struct Mute;

impl Pml for Mute {
    fn limits(&self) -> Limits {
        Limits { max_context: u32::MAX, max_tag: i32::MAX, ..Default::default() }
    }

    fn add_processes(&self, _: u64, _: u32, _: u32) -> Result<()> {
        Ok(())
    }

    fn remove_processes(&self, _: &[ProcessId]) {}

    fn add_communicator(
        self: &Rc<Self>,
        _: u32,
        _: usize,
        _: PeersHandle,
    ) -> Result<ChannelHandle> {
        fail!(OTHER, "mute carries nothing")
    }

    fn progress(&self) -> bool {
        false
    }

    fn is_quiet(&self) -> bool {
        true
    }

    fn unfinished(&self, _: usize) -> Vec<Unfinished> {
        Vec::new()
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}
