//! Lets the library call a closure as an operation.
//!
//! MPI passes an operation no pointer of ours, but it passes the datatype. So each reduction gets
//! a datatype of its own, by which its closure is found.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use crate::error::{Result, check, output};
use crate::raw::*;
use crate::{Plain, job, lock};

static CLOSURES: Mutex<BTreeMap<MPI_Datatype, Arc<dyn Combine>>> = Mutex::new(BTreeMap::new());

pub enum Reduction {
    Predefined(MPI_Op),
    Closure { combine: Arc<dyn Combine>, commutes: bool },
}

pub trait Combine: Send + Sync {
    /// # Safety
    ///
    /// Each pointer leads to `len` elements, which need not be aligned.
    unsafe fn combine(&self, earlier: *const c_void, later: *mut c_void, len: usize);
}

struct Typed<T, F>(F, std::marker::PhantomData<T>);

impl<T: Plain, F: Fn(T, T) -> T + Send + Sync> Combine for Typed<T, F> {
    unsafe fn combine(&self, earlier: *const c_void, later: *mut c_void, len: usize) {
        for index in 0..len {
            // SAFETY: both have this element, and any bytes are valid for it.
            unsafe {
                let (from, to) = (earlier.cast::<T>().add(index), later.cast::<T>().add(index));
                to.write_unaligned(self.0(from.read_unaligned(), to.read_unaligned()));
            }
        }
    }
}

impl Reduction {
    pub(crate) fn closure<T: Plain>(
        closure: impl Fn(T, T) -> T + Send + Sync + 'static,
        commutes: bool,
    ) -> Self {
        Self::Closure { combine: Arc::new(Typed(closure, std::marker::PhantomData)), commutes }
    }
}

/// A closure that the library can call. It must be dropped before MPI ends.
pub(crate) struct Registered {
    pub op: MPI_Op,
    /// One whole element, so that no algorithm cuts one in two.
    pub datatype: MPI_Datatype,
}

impl Registered {
    pub fn new(combine: Arc<dyn Combine>, commutes: bool, size: usize) -> Result<Self> {
        // SAFETY: these calls only make handles, and `apply` has the prototype of an operation.
        unsafe {
            let datatype = output(|it| MPI_Type_contiguous_c(size as MPI_Count, MPI_BYTE, it))?;
            let mut registered = Self { op: MPI_OP_NULL, datatype };
            check(MPI_Type_commit(&mut registered.datatype))?;
            check(MPI_Op_create_c(Some(apply), commutes.into(), &mut registered.op))?;
            lock(&CLOSURES).insert(registered.datatype, combine);
            Ok(registered)
        }
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        // The entry goes first, since another thread may get the same handle once it is free.
        let _closure = lock(&CLOSURES).remove(&self.datatype);
        // SAFETY: the handles are this value's, and their reduction is over.
        unsafe {
            if self.op != MPI_OP_NULL {
                MPI_Op_free(&mut self.op);
            }
            MPI_Type_free(&mut self.datatype);
        }
    }
}

unsafe extern "C" fn apply(
    earlier: *mut c_void,
    later: *mut c_void,
    len: *mut MPI_Count,
    datatype: *mut MPI_Datatype,
) {
    let _guard = job::EndOnPanic;
    // SAFETY: the library passes the reduction's datatype, and that many elements of it.
    unsafe {
        let closure = lock(&CLOSURES).get(&*datatype).cloned();
        closure.expect("MPI passes an operation its datatype").combine(
            earlier,
            later,
            *len as usize,
        );
    }
}
