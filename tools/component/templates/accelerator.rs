//! An accelerator component for a simulated device, whose memory the processor cannot touch.
//!
//! A real one calls its driver here. It gets that from the loader, and says
//! `tessera_sdk::needed_with_driver!("libNAME.so.1")`, so that other programs never load the plugin.
//!
//! The contract is in the documentation of `tessera_sdk::accelerator`: run `cargo doc --open`.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use tessera_sdk::accelerator::{
    Accelerator, AcceleratorHandle, Direction, LoaderHandle, Location, Memory, Rows,
};
use tessera_sdk::{Result, Task};

tessera_sdk::export_component! {
    /// Buffers on a simulated device.
    framework: accelerator, name: "NAME_OF_COMPONENT", priority: 90, open: open,
}

/// A byte of the device has the address of the host's byte that holds it, plus this.
const DEVICE: usize = 1 << 52;

fn open(_loader: &'static LoaderHandle) -> Result<AcceleratorHandle> {
    Ok(AcceleratorHandle::new(Component::default()))
}

#[derive(Default)]
struct Component {
    /// By their addresses on the device.
    allocations: Mutex<BTreeMap<usize, Vec<u8>>>,
}

// SAFETY: `copy` touches only the rows and the packed bytes, and has finished when it returns.
unsafe impl Accelerator for Component {
    fn memory_kind(&self) -> &str {
        "NAME_OF_COMPONENT"
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn locate(&self, address: usize) -> Result<Location> {
        let memory = if address / DEVICE == 1 { Memory::DEVICE } else { Memory::HOST };
        Ok(Location { memory, ..Default::default() })
    }

    unsafe fn copy(
        &self,
        direction: Direction,
        _location: &Location,
        rows: &[Rows],
        mut packed: *mut u8,
    ) -> Result<Task<'static>> {
        for rows in rows {
            for address in rows.addresses() {
                let row = (address - DEVICE) as *mut u8;
                let (from, to) =
                    if direction == Direction::TO_HOST { (row, packed) } else { (packed, row) };
                // SAFETY: the caller vouches for both.
                unsafe { std::ptr::copy_nonoverlapping(from, to, rows.len) };
                packed = packed.wrapping_add(rows.len);
            }
        }
        // A real task would ask the driver whether the copies have finished: see `tessera_sdk::until`.
        Ok(Task::new(async { Ok(()) }))
    }

    fn allocate(&self, _memory: Memory, len: usize) -> Result<usize> {
        let mut bytes = vec![0; len];
        let address = bytes.as_mut_ptr() as usize + DEVICE;
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner).insert(address, bytes);
        Ok(address)
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner).remove(&address);
        Ok(())
    }
}
