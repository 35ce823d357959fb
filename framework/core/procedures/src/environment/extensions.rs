//! The extensions of MPICH and Open MPI that have a meaning here.

use std::rc::Rc;

use tessera_arguments::{RequestId, Status};
use tessera_engine::Communicator;
use tessera_sdk::{Result, fail};

/// `MPIX_GPU_SUPPORT_CUDA` to `MPIX_GPU_SUPPORT_HIP`.
const GPU_TYPES: std::ops::RangeInclusive<i32> = 0..=2;

/// Every buffer must be in the host's memory.
pub fn query_cuda_support() -> i32 {
    0
}

pub fn gpu_query_support(gpu_type: i32) -> Result<bool> {
    if !GPU_TYPES.contains(&gpu_type) {
        fail!(ARG, "gpu_type is {gpu_type}, which is no MPIX_GPU_SUPPORT_ constant");
    }
    Ok(query_cuda_support() != 0)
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
