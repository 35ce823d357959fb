//! The accelerator component.

use std::sync::Once;

use tessera_sdk::accelerator::{Accelerator, AcceleratorHandle, Direction, Location, Memory, Rows};
use tessera_sdk::{Result, Task, until};

use crate::{DEVICE, is_on_device};

tessera_sdk::export_component! {
    /// Memory that faults when the processor touches it.
    framework: accelerator, name: "faulting", priority: 90, open: |_| Ok(AcceleratorHandle::new(Faulting)),
}

struct Faulting;

// SAFETY: the task touches only the rows and the packed bytes.
unsafe impl Accelerator for Faulting {
    fn memory_kind(&self) -> &str {
        "faulting"
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn locate(&self, address: usize) -> Result<Location> {
        let memory = if is_on_device(address) { Memory::DEVICE } else { Memory::HOST };
        Ok(Location { memory, ..Default::default() })
    }

    /// It copies as late as it may, so that a missing wait shows.
    unsafe fn copy(
        &self,
        direction: Direction,
        _location: &Location,
        rows: &[Rows],
        mut packed: *mut u8,
    ) -> Result<Task<'static>> {
        static FIRST: Once = Once::new();
        FIRST.call_once(|| println!("the device is in use"));
        let (rows, mut was_polled) = (rows.to_vec(), false);
        Ok(Task::new(async move {
            until(|| std::mem::replace(&mut was_polled, true)).await;
            for (address, len) in rows.iter().flat_map(|it| it.addresses().map(|at| (at, it.len))) {
                assert!(is_on_device(address) && !is_on_device(packed.addr()));
                let row = (address - DEVICE) as *mut u8;
                let (from, to) =
                    if direction == Direction::TO_HOST { (row, packed) } else { (packed, row) };
                // SAFETY: the caller vouches for both until the task has finished.
                unsafe { std::ptr::copy_nonoverlapping(from, to, len) };
                packed = packed.wrapping_add(len);
            }
            Ok(())
        }))
    }
}
