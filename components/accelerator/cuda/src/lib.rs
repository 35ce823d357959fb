//! Buffers in the memory of NVIDIA's GPUs.
//!
//! It uses the driver's interface, which it finds as it runs, so building needs no CUDA. It works in the
//! context of each buffer, and so on any thread and with any number of devices.
#![allow(unsafe_code)]

mod api;
mod driver;
#[cfg(test)]
mod header;
mod stream;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use tessera_sdk::accelerator::{
    Accelerator, AcceleratorHandle, Direction, LoaderHandle, Location, Memory, Rows,
};
use tessera_sdk::{Result, SpanMut, Task};

use crate::api::*;
use crate::driver::{Driver, call};
use crate::stream::Stream;

const SONAME: &str = "libcuda.so.1";

tessera_sdk::export_component! {
    /// Buffers in the memory of NVIDIA's GPUs.
    framework: accelerator, name: "cuda", priority: 50, open: open,
}

tessera_sdk::needed_with_driver!(SONAME);

fn open(loader: &'static LoaderHandle) -> Result<AcceleratorHandle> {
    let driver = Driver::open(OsStr::from_bytes(&loader.driver(SONAME)?))?;
    Ok(AcceleratorHandle::new(Cuda(Box::leak(Box::new(driver)))))
}

struct Cuda(&'static Driver);

// SAFETY: a stream copies only what it is given, and waits for that when it is dropped.
unsafe impl Accelerator for Cuda {
    fn memory_kind(&self) -> &str {
        "cuda"
    }

    fn device_count(&self) -> Result<usize> {
        self.0.device_count()
    }

    fn locate(&self, address: usize) -> Result<Location> {
        self.0.locate(address)
    }

    unsafe fn copy(
        &self,
        direction: Direction,
        location: &Location,
        rows: &[Rows],
        mut packed: *mut u8,
    ) -> Result<Task<'static>> {
        let current = self.0.enter_at(location)?;
        let stream = Stream::take(self.0, &current)?;
        for rows in rows {
            // SAFETY: the caller vouches for the memory.
            unsafe { stream.copy(direction, rows, packed) }?;
            packed = packed.wrapping_add(rows.size());
        }
        Ok(Task::new(stream.finish()))
    }

    unsafe fn pin(&self, pages: SpanMut<'_>, near: &Location) -> Result<()> {
        let (_current, start) = (self.0.enter_at(near)?, pages.address().cast());
        // SAFETY: the caller keeps them mapped.
        unsafe {
            call!(self.0, cuMemHostRegister_v2?(start, pages.len(), CU_MEMHOSTREGISTER_PORTABLE))
        }
    }

    fn allocate(&self, memory: Memory, len: usize) -> Result<usize> {
        let (_current, mut address) = (self.0.enter_any()?, 0);
        // SAFETY: the only pointer is to that variable.
        unsafe {
            match memory {
                Memory::MANAGED => {
                    call!(self.0, cuMemAllocManaged?(&raw mut address, len, CU_MEM_ATTACH_GLOBAL))?
                }
                _ => call!(self.0, cuMemAlloc_v2?(&raw mut address, len))?,
            }
        }
        Ok(address as usize)
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        let _current = self.0.enter_at(&self.0.locate(address)?)?;
        // SAFETY: the caller vouches for it.
        unsafe { call!(self.0, cuMemFree_v2?(address as CUdeviceptr)) }
    }
}
