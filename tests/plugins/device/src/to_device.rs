//! A hook that gives each call its buffers' addresses on the device.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use tessera_sdk::hook::{Call, Direction, Hook, HookHandle, ParameterKind};
use tessera_sdk::{CommunicatorHandle, ErrorClass, Result};

use crate::DEVICE;

tessera_sdk::export_component! {
    /// Moves buffers to the device.
    framework: hook, name: "to_device", priority: 90, open: |_| Ok(HookHandle::new(ToDevice::default())),
}

tessera_sdk::choices! {
    enum Moved { All = 0 => "all", Inputs = 1 => "inputs", Outputs = 2 => "outputs", Some = 3 => "some" }
}

tessera_sdk::parameter! {
    /// Which buffers it moves. A window's memory counts as an output.
    static BUFFERS: Choice<Moved> = Moved::All, level 1;
}

/// Below this lie only such sentinels as `MPI_IN_PLACE`.
const FIRST_PAGE: usize = 4096;

#[derive(Default)]
struct ToDevice {
    rank: Cell<usize>,
    buffers_seen: Cell<usize>,
}

impl ToDevice {
    fn moves(&self, procedure: &str, direction: Direction) -> bool {
        // A dynamic window's displacements are addresses, so these must all agree.
        let is_lasting = ["MPI_Win_", "MPI_Get_address"].iter().any(|it| procedure.starts_with(it));
        let is_no_data = ["MPI_T_", "MPI_Free_mem", "MPI_Buffer_", "MPI_Comm_", "MPI_Session_"];
        self.buffers_seen.update(|seen| seen + 1);
        let draw = BuildHasherDefault::<DefaultHasher>::default()
            .hash_one((self.rank.get(), self.buffers_seen.get()));
        match BUFFERS.get() {
            _ if is_no_data.iter().any(|it| procedure.starts_with(it)) => false,
            Moved::All => true,
            Moved::Inputs => direction == Direction::IN && !is_lasting,
            Moved::Outputs => direction != Direction::IN || is_lasting,
            Moved::Some if is_lasting => self.rank.get() % 2 == 1,
            Moved::Some => draw % 2 == 1,
        }
    }
}

impl Hook for ToDevice {
    fn start(&self, job: &CommunicatorHandle) -> Result<()> {
        self.rank.set(job.rank());
        Ok(())
    }

    fn enter(&self, call: &Call<'_>) {
        for (index, parameter) in call.procedure.parameters().iter().enumerate() {
            if parameter.kind == ParameterKind::BUFFER
                && let Some(address @ FIRST_PAGE..DEVICE) =
                    call.arguments.integer(index, 0).map(|it| it as usize)
                && self.moves(call.procedure.name(), parameter.direction)
            {
                // SAFETY: the accelerator takes that address back to the program's own.
                unsafe { call.arguments.redirect(index, (address + DEVICE) as *mut u8) };
            }
        }
    }

    fn exit(&self, _call: &Call<'_>, _error: Option<ErrorClass>) {}
}
