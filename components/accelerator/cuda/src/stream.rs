//! Copies on a stream. Each task has one to itself, so the stream's end is the task's.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use parking_lot::Mutex;
use tessera_sdk::accelerator::{Direction, Rows};
use tessera_sdk::{Result, until};

use crate::api::*;
use crate::driver::{Current, Driver, call};

/// The most idle streams that are kept. The oldest may belong to contexts that have gone.
const MOST_IDLE: usize = 256;

/// Each with the id of its context. A handle would not do, since a reset device keeps its own.
static IDLE: Mutex<Vec<(u64, usize)>> = Mutex::new(Vec::new());

/// Dropping it waits for its copies.
pub struct Stream {
    driver: &'static Driver,
    context: CUcontext,
    /// Drivers before CUDA 12 have none, and get a new stream for each task.
    context_id: Option<u64>,
    handle: CUstream,
    is_idle: bool,
}

impl Stream {
    /// Its copies come after the work in the legacy default stream, as those of `cudaMemcpy` do.
    pub fn take(driver: &'static Driver, current: &Current<'_>) -> Result<Self> {
        let (context, mut id, mut handle) = (current.context, 0, ptr::null_mut());
        // SAFETY: the only pointers are to those variables.
        unsafe {
            let has_id =
                driver.api.cuCtxGetId.is_some_and(|get| get(context, &raw mut id) == CUDA_SUCCESS);
            let context_id = has_id.then_some(id);
            match context_id.and_then(take_idle) {
                Some(idle) => handle = idle,
                None => call!(driver, cuStreamCreate(&raw mut handle, CU_STREAM_DEFAULT))?,
            }
            Ok(Self { driver, context, context_id, handle, is_idle: false })
        }
    }

    /// Starts a copy. The stream's context is current.
    ///
    /// # Safety
    /// The memory stays valid until the stream has finished or is dropped.
    pub unsafe fn copy(&self, direction: Direction, rows: &Rows, packed: *mut u8) -> Result<()> {
        // The driver has a limit on strides, and refuses rows in several allocations.
        if let (Some(copy_2d), 2..) = (self.driver.api.cuMemcpy2DAsync_v2, rows.count)
            // SAFETY: the caller vouches for the memory.
            && unsafe { copy_2d(&in_two_dimensions(direction, rows, packed), self.handle) } == CUDA_SUCCESS
        {
            return Ok(());
        }
        rows.addresses().enumerate().try_for_each(|(index, row)| {
            let host = packed as usize + index * rows.len;
            // SAFETY: as above.
            unsafe { self.copy_run(direction, row as CUdeviceptr, host as CUdeviceptr, rows.len) }
        })
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn copy_run(
        &self,
        direction: Direction,
        mut device: CUdeviceptr,
        mut host: CUdeviceptr,
        mut left: usize,
    ) -> Result<()> {
        let mut len = left;
        while left > 0 {
            let (to, from) =
                if direction == Direction::TO_HOST { (host, device) } else { (device, host) };
            // SAFETY: the caller vouches for the memory.
            let result = unsafe { (self.driver.api.cuMemcpyAsync)(to, from, len, self.handle) };
            // Allocations that lie side by side look like one run, and take a copy each.
            if result == CUDA_ERROR_INVALID_VALUE
                && let Some(room) = self.rest_of_allocation(device).filter(|&room| room < len)
            {
                len = room;
                continue;
            }
            self.driver.check("cuMemcpyAsync", result)?;
            (device, host, left) = (device + len as u64, host + len as u64, left - len);
            len = left;
        }
        Ok(())
    }

    fn rest_of_allocation(&self, address: CUdeviceptr) -> Option<usize> {
        let (mut base, mut size) = (0, 0);
        // SAFETY: the only pointers are to those variables.
        unsafe {
            call!(self.driver, cuMemGetAddressRange_v2?(&raw mut base, &raw mut size, address))
        }
        .ok()?;
        size.checked_sub(address.checked_sub(base)? as usize).filter(|&rest| rest > 0)
    }

    pub async fn finish(mut self) -> Result<()> {
        let query = |query: unsafe extern "C" fn(CUstream) -> CUresult| {
            // SAFETY: the stream is this one's own.
            self.driver.enter(self.context).map(|_current| unsafe { query(self.handle) })
        };
        let mut state = Ok(CUDA_ERROR_NOT_READY);
        if let Some(function) = self.driver.api.cuStreamQuery {
            until(|| {
                state = query(function);
                !matches!(state, Ok(CUDA_ERROR_NOT_READY))
            })
            .await;
        }
        match state? {
            CUDA_ERROR_NOT_READY | CUDA_ERROR_NOT_SUPPORTED => self
                .driver
                .check("cuStreamSynchronize", query(self.driver.api.cuStreamSynchronize)?)?,
            result => self.driver.check("cuStreamQuery", result)?,
        }
        self.is_idle = true;
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(id) = self.context_id.filter(|_| self.is_idle) {
            let mut idle = IDLE.lock();
            if idle.len() == MOST_IDLE {
                // It is not destroyed, since that may have happened along with its context.
                idle.remove(0);
            }
            return idle.push((id, self.handle as usize));
        }
        let (_current, api) = (self.driver.enter(self.context), &self.driver.api);
        // SAFETY: the stream is this one's own, and is not used again.
        unsafe {
            if !self.is_idle {
                (api.cuStreamSynchronize)(self.handle);
            }
            api.cuStreamDestroy_v2.inspect(|destroy| _ = destroy(self.handle));
        }
    }
}

fn take_idle(context_id: u64) -> Option<CUstream> {
    let mut idle = IDLE.lock();
    let position = idle.iter().rposition(|&(id, _)| id == context_id)?;
    Some(idle.remove(position).1 as CUstream)
}

fn in_two_dimensions(direction: Direction, rows: &Rows, packed: *mut u8) -> CUDA_MEMCPY2D {
    let device = (CU_MEMORYTYPE_UNIFIED, ptr::null_mut(), rows.address as CUdeviceptr, rows.stride);
    let host = (CU_MEMORYTYPE_HOST, packed.cast::<c_void>(), 0, rows.len);
    let (to, from) = if direction == Direction::TO_HOST { (host, device) } else { (device, host) };
    CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: from.0,
        srcHost: from.1,
        srcDevice: from.2,
        srcArray: ptr::null_mut(),
        srcPitch: from.3,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: to.0,
        dstHost: to.1,
        dstDevice: to.2,
        dstArray: ptr::null_mut(),
        dstPitch: to.3,
        WidthInBytes: rows.len,
        Height: rows.count,
    }
}
