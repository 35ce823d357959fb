//! The extensions of MPICH and Open MPI that have a meaning here.

use std::rc::Rc;

use tessera_arguments::{RequestId, Status};
use tessera_engine::Communicator;
use tessera_engine::accelerator::is_supported;
use tessera_sdk::{Result, fail};

/// The kinds of memory of `MPIX_GPU_SUPPORT_CUDA`, `_ZE` and `_HIP`.
const GPU_TYPES: [&str; 3] = ["cuda", "level_zero", "rocm"];

pub fn query_cuda_support() -> i32 {
    is_supported(GPU_TYPES[0]).into()
}

pub fn query_ze_support() -> i32 {
    is_supported(GPU_TYPES[1]).into()
}

pub fn query_hip_support() -> i32 {
    is_supported(GPU_TYPES[2]).into()
}

pub fn gpu_query_support(gpu_type: i32) -> Result<bool> {
    let Some(kind) = GPU_TYPES.get(gpu_type as usize) else {
        fail!(ARG, "gpu_type is {gpu_type}, which is no MPIX_GPU_SUPPORT_ constant");
    };
    Ok(is_supported(kind))
}

/// No communicator of threads can be made.
pub fn comm_test_threadcomm(_comm: &Rc<Communicator>) -> Result<bool> {
    Ok(false)
}

/// A request that has failed is complete: waiting for it gives the error.
pub fn request_is_complete(request: RequestId) -> bool {
    let (mut is_complete, mut status) = (false, Status::BLANK);
    crate::request_get_status(request, &mut is_complete, &mut status).is_err() || is_complete
}
