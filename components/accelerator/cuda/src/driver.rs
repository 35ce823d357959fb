//! The driver, with its errors and its contexts.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use parking_lot::Mutex;
use tessera_sdk::accelerator::{Location, Memory};
use tessera_sdk::tracing::warn;
use tessera_sdk::{Error, ErrorClass, Result, error};

use crate::api::*;

/// Calls a function of the driver, and gives an error its name. An optional one may be missing.
macro_rules! call {
    ($driver:expr, $function:ident($($argument:expr),*)) => {
        $driver.check(stringify!($function), ($driver.api.$function)($($argument),*))
    };
    ($driver:expr, $function:ident?($($argument:expr),*)) => {
        $driver.check(
            stringify!($function),
            $driver.api.$function.map_or(CUDA_ERROR_NOT_SUPPORTED, |it| it($($argument),*)),
        )
    };
}
pub(crate) use call;

pub struct Driver {
    pub api: Api,
    /// By device. Each is retained until the process exits.
    primary_contexts: Mutex<BTreeMap<i32, usize>>,
}

/// Keeps a context current on this thread, and then gives the thread back the one that it had, if any.
pub struct Current<'a> {
    driver: &'a Driver,
    pub context: CUcontext,
    before: CUcontext,
}

impl Driver {
    pub fn open(file: &OsStr) -> Result<Self> {
        // SAFETY: the program has loaded this library, or has asked for what it does.
        let library = unsafe { Library::open(Some(file), RTLD_NOW | RTLD_LOCAL) };
        let library = ManuallyDrop::new(library.map_err(|cause| error!(OTHER, "{cause}"))?);
        // SAFETY: it is the driver, and is never closed.
        let api = unsafe { Api::of(&library) }.map_err(|function| {
            static WARNING: std::sync::Once = std::sync::Once::new();
            let error = error!(OTHER, "{} has no {function}", file.display());
            WARNING.call_once(|| warn!("{error}, so no buffer may be on a GPU"));
            error
        })?;
        Ok(Self { api, primary_contexts: Mutex::default() })
    }

    pub fn check(&self, function: &str, result: CUresult) -> Result<()> {
        if result == CUDA_SUCCESS { Ok(()) } else { Err(self.error(function, result)) }
    }

    #[cold]
    fn error(&self, function: &str, result: CUresult) -> Error {
        let mut name = ptr::null();
        // SAFETY: the driver gives a constant string, if anything.
        let name = unsafe {
            self.api.cuGetErrorName.inspect(|get| _ = get(result, &raw mut name));
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy())
        };
        let name = name.unwrap_or_else(|| format!("CUDA's error {result}").into());
        let is_short = result == CUDA_ERROR_OUT_OF_MEMORY;
        let class = if is_short { ErrorClass::NO_MEM } else { ErrorClass::OTHER };
        Error::new(class, format_args!("{function} failed with {name}"))
    }

    pub fn device_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the only pointer is to that variable.
        unsafe {
            call!(self, cuInit(0))?;
            call!(self, cuDeviceGetCount(&raw mut count))?;
        }
        Ok(count.max(0) as usize)
    }

    /// It needs no current context.
    pub fn locate(&self, address: usize) -> Result<Location> {
        let (mut context, mut device): (CUcontext, i32) = (ptr::null_mut(), 0);
        let (mut memory_type, mut is_managed): (CUmemorytype, c_uint) = (0, 0);
        let mut attributes = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_CONTEXT,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        ];
        let mut values: [*mut c_void; _] = [
            (&raw mut memory_type).cast(),
            (&raw mut is_managed).cast(),
            (&raw mut context).cast(),
            (&raw mut device).cast(),
        ];
        let (count, address) = (attributes.len() as c_uint, address as CUdeviceptr);
        // SAFETY: each value has room for its attribute.
        let result = unsafe {
            (self.api.cuPointerGetAttributes)(
                count,
                attributes.as_mut_ptr(),
                values.as_mut_ptr(),
                address,
            )
        };
        // A driver that does not run has allocated nothing, and the others are its ways to deny an address.
        if let CUDA_ERROR_NOT_INITIALIZED
        | CUDA_ERROR_DEINITIALIZED
        | CUDA_ERROR_STUB_LIBRARY
        | CUDA_ERROR_NO_DEVICE
        | CUDA_ERROR_INVALID_VALUE
        | CUDA_ERROR_INVALID_CONTEXT = result
        {
            return Ok(Location::default());
        }
        self.check("cuPointerGetAttributes", result)?;
        let memory = match (memory_type, is_managed) {
            (_, 1..) => Memory::MANAGED,
            (CU_MEMORYTYPE_DEVICE | CU_MEMORYTYPE_UNIFIED, _) => Memory::DEVICE,
            _ => return Ok(Location::default()),
        };
        Ok(Location { memory, device, context: context as usize, ..Default::default() })
    }

    /// Enters the context of some memory. That of a pool or of a mapping has only a device.
    pub fn enter_at(&self, location: &Location) -> Result<Current<'_>> {
        self.enter(match location.context {
            0 => self.primary_context(location.device.max(0))?,
            context => context as CUcontext,
        })
    }

    /// Stays in the thread's context, or enters that of the first device.
    pub fn enter_any(&self) -> Result<Current<'_>> {
        self.enter_at(&Location { context: self.current()? as usize, ..Default::default() })
    }

    pub fn enter(&self, context: CUcontext) -> Result<Current<'_>> {
        let before = self.current()?;
        if before != context {
            // SAFETY: the context came from the driver.
            unsafe { call!(self, cuCtxSetCurrent(context)) }?;
        }
        Ok(Current { driver: self, context, before })
    }

    fn current(&self) -> Result<CUcontext> {
        let mut context = ptr::null_mut();
        // SAFETY: the only pointer is to that variable.
        unsafe { call!(self, cuCtxGetCurrent(&raw mut context)) }.map(|()| context)
    }

    fn primary_context(&self, ordinal: i32) -> Result<CUcontext> {
        let mut contexts = self.primary_contexts.lock();
        if let Some(&context) = contexts.get(&ordinal) {
            return Ok(context as CUcontext);
        }
        let (mut device, mut context) = (0, ptr::null_mut());
        // SAFETY: the only pointers are to those variables.
        unsafe {
            call!(self, cuDeviceGet(&raw mut device, ordinal))?;
            call!(self, cuDevicePrimaryCtxRetain(&raw mut context, device))?;
        }
        contexts.insert(ordinal, context as usize);
        Ok(context)
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        if self.before != self.context {
            // SAFETY: the thread has had that context. With none, this takes off the one that was set.
            unsafe { (self.driver.api.cuCtxSetCurrent)(self.before) };
        }
    }
}
