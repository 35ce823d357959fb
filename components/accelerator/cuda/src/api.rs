//! All that is used of the CUDA driver's interface, under the names of `cuda.h`.
//!
//! A test writes these declarations as C, and compiles them against that header.
#![allow(unsafe_code, non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_int, c_uint, c_ulonglong, c_void};

use libloading::os::unix::Library;

pub type CUdevice = c_int;
pub type CUdeviceptr = c_ulonglong;
pub type CUcontext = *mut c_void;
pub type CUstream = *mut c_void;
pub type CUarray = *mut c_void;
pub type CUresult = c_uint;
pub type CUmemorytype = c_uint;
pub type CUpointer_attribute = c_uint;

macro_rules! constants {
    ($($name:ident = $value:literal,)*) => {
        $(pub const $name: c_uint = $value;)*

        #[cfg(test)]
        pub const CONSTANTS: &[(&str, c_uint)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_DEINITIALIZED = 4,
    CUDA_ERROR_STUB_LIBRARY = 34,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_NOT_SUPPORTED = 801,
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_MEMORYTYPE_HOST = 1,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_MEMORYTYPE_UNIFIED = 4,
    CU_STREAM_DEFAULT = 0,
    CU_MEMHOSTREGISTER_PORTABLE = 1,
    CU_MEM_ATTACH_GLOBAL = 1,
}

macro_rules! copy_2d {
    ($($field:ident: $type:ty,)*) => {
        #[repr(C)]
        pub struct CUDA_MEMCPY2D {
            $(pub $field: $type,)*
        }

        /// Each field's name, type and offset.
        #[cfg(test)]
        pub const COPY_2D_FIELDS: &[(&str, &str, usize)] =
            &[$((stringify!($field), stringify!($type), std::mem::offset_of!(CUDA_MEMCPY2D, $field))),*];
    };
}

copy_2d! {
    srcXInBytes: usize,
    srcY: usize,
    srcMemoryType: CUmemorytype,
    srcHost: *const c_void,
    srcDevice: CUdeviceptr,
    srcArray: CUarray,
    srcPitch: usize,
    dstXInBytes: usize,
    dstY: usize,
    dstMemoryType: CUmemorytype,
    dstHost: *mut c_void,
    dstDevice: CUdeviceptr,
    dstArray: CUarray,
    dstPitch: usize,
    WidthInBytes: usize,
    Height: usize,
}

/// Each is named by its symbol, which has the version that `cuda.h` adds to its plain name.
macro_rules! functions {
    (
        required { $($required:ident($($required_type:ty),*);)* }
        optional { $($optional:ident($($optional_type:ty),*);)* }
    ) => {
        pub struct Api {
            $(pub $required: unsafe extern "C" fn($($required_type),*) -> CUresult,)*
            $(pub $optional: Option<unsafe extern "C" fn($($optional_type),*) -> CUresult>,)*
        }

        impl Api {
            /// The error is the name of a function that it lacks.
            ///
            /// # Safety
            /// The library is the driver, and stays loaded.
            pub unsafe fn of(driver: &Library) -> Result<Self, &'static str> {
                // SAFETY: the driver's symbols have these types.
                unsafe {
                    Ok(Self {
                        $($required: symbol(driver, stringify!($required)).ok_or(stringify!($required))?,)*
                        $($optional: symbol(driver, stringify!($optional)),)*
                    })
                }
            }
        }

        /// Each symbol, with the types of its parameters.
        #[cfg(test)]
        pub const FUNCTIONS: &[(&str, &[&str])] = &[
            $((stringify!($required), &[$(stringify!($required_type)),*]),)*
            $((stringify!($optional), &[$(stringify!($optional_type)),*]),)*
        ];
    };
}

functions! {
    required {
        cuInit(c_uint);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGet(*mut CUdevice, c_int);
        cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
        cuCtxGetCurrent(*mut CUcontext);
        cuCtxSetCurrent(CUcontext);
        cuPointerGetAttributes(c_uint, *mut CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
        cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream);
        cuStreamCreate(*mut CUstream, c_uint);
        cuStreamSynchronize(CUstream);
    }
    optional {
        cuGetErrorName(CUresult, *mut *const c_char);
        cuCtxGetId(CUcontext, *mut c_ulonglong);
        cuStreamQuery(CUstream);
        cuStreamDestroy_v2(CUstream);
        cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
        cuMemGetAddressRange_v2(*mut CUdeviceptr, *mut usize, CUdeviceptr);
        cuMemHostRegister_v2(*mut c_void, usize, c_uint);
        cuMemAlloc_v2(*mut CUdeviceptr, usize);
        cuMemAllocManaged(*mut CUdeviceptr, usize, c_uint);
        cuMemFree_v2(CUdeviceptr);
    }
}

/// # Safety
/// The symbol has the type `F`, if there is one.
unsafe fn symbol<F: Copy>(driver: &Library, name: &str) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    unsafe { driver.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
}
