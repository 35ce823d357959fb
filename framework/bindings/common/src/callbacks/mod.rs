//! Wraps the user's functions in the closures that the core calls.
#![allow(unsafe_code)]

mod attributes;
mod events;
mod files;
mod requests;

use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;

use tessera_arguments::constants::SUCCESS;
use tessera_arguments::{Address, CallbackResult, DatatypeId, ErrorCallback, Id, UserFunction};
use tessera_sdk::Result;

pub use self::attributes::{copy_attribute, delete_attribute};
pub use self::events::{event_callback, event_dropped_callback, event_free_callback};
pub use self::files::{convert_data, file_extent};
pub use self::requests::{cancel_request, free_request, query_request};
use crate::attributes::Width;
use crate::codec::{Codec, ErrorCode, Handle};
use crate::scalars::require;
use crate::{Abi, Pointer};

/// An argument that is a function, with the extra state that goes with it.
#[derive(Clone, Copy)]
pub struct Function {
    pub pointer: Pointer,
    pub name: &'static str,
    pub extra_state: Pointer,
    pub width: Width,
}

/// Calls a user's function with these arguments, whose types give the function's.
macro_rules! invoke {
    // A Fortran subroutine gives its error code through a last argument.
    ($function:expr, ($($argument:expr),*) -> ierror) => {{
        let mut ierror: c_int = 0;
        invoke!($function, ($($argument,)* &raw mut ierror) -> ());
        ierror
    }};
    ($function:expr, ($($argument:expr),*) -> $returns:ty) => {
        std::mem::transmute::<Pointer, unsafe extern "C" fn($(invoke!(@infer $argument)),*) -> $returns>(
            $function,
        )($($argument),*)
    };
    (@infer $argument:expr) => { _ };
}
use invoke;

/// A reduction whose count has the type of `Count`.
pub unsafe fn user_function<A: Abi, Count: Codec<Value = i64>>(
    function: Function,
) -> Result<UserFunction> {
    let pointer = function.required()?;
    Ok(Rc::new(move |input: Address, inout: Address, count, datatype, extent| {
        let mut done = 0;
        while done < count {
            let part = if Count::fits(count - done) { count - done } else { i32::MAX.into() };
            let (input, inout) = (input.offset(done * extent).0, inout.offset(done * extent).0);
            let mut len = Count::encode(part);
            let mut datatype = Handle::<A, DatatypeId>::encode(datatype);
            // SAFETY: that is the function's type in both languages.
            unsafe { invoke!(pointer, (input, inout, &raw mut len, &raw mut datatype) -> ()) };
            done += part;
        }
    }))
}

/// An error handler for the objects whose handles `H` converts.
pub unsafe fn error_callback<A: Abi, H: Codec<Value: Id>>(
    function: Function,
) -> Result<ErrorCallback> {
    let pointer = function.required()?;
    Ok(Rc::new(move |bits, code| {
        let mut handle = H::encode(H::Value::new(bits));
        let mut code = ErrorCode::<A>::encode(code);
        // SAFETY: that is the function's type. Handlers written for other libraries may look at
        // two of the variable arguments, and take null to mean that there are none.
        unsafe {
            type Handler<T> = unsafe extern "C" fn(*mut T, *mut c_int, ...);
            let handler = std::mem::transmute::<Pointer, Handler<H::Raw>>(pointer);
            handler(&mut handle, &mut code, ptr::null::<u8>(), ptr::null::<u8>());
        }
        ErrorCode::<A>::decode(code)
    }))
}

impl Function {
    fn required(self) -> Result<Pointer> {
        require(self.pointer, self.name).map(|()| self.pointer)
    }

    /// The extra state, by value: a Fortran caller's variable may be gone when the callback runs.
    unsafe fn state<A: Abi>(self) -> Word {
        // SAFETY: Fortran passes an integer of that width.
        unsafe {
            match (A::IS_FORTRAN, self.width) {
                (false, _) => Word { pointer: self.extra_state },
                (true, Width::Int) => Word::from_int(self.extra_state.cast::<i32>().read()),
                (true, Width::Aint) => Word { aint: self.extra_state.cast::<i64>().read() },
            }
        }
    }
}

/// Room for a C pointer or a Fortran integer of either width. All its bytes are always set.
#[derive(Clone, Copy)]
#[repr(C)]
union Word {
    pointer: Pointer,
    int: i32,
    aint: i64,
}

impl Word {
    const ZERO: Self = Self { aint: 0 };

    fn from_int(value: i32) -> Self {
        let mut word = Self::ZERO;
        word.int = value;
        word
    }

    fn as_mut_ptr(&mut self) -> Pointer {
        ptr::from_mut(self).cast()
    }
}

fn outcome<A: Abi>(code: c_int) -> CallbackResult {
    if code == SUCCESS { Ok(()) } else { Err(ErrorCode::<A>::decode(code)) }
}
