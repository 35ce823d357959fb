//! Wraps the user's functions in the closures that the core calls. Each runs
//! [outside the library](tessera_engine::outside_the_library).
#![allow(unsafe_code)]

mod attributes;
mod events;
mod files;
mod requests;

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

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
        tessera_engine::outside_the_library(|| {
            std::mem::transmute::<*mut u8, unsafe extern "C" fn($(invoke!(@infer $argument)),*) -> $returns>(
                Address::as_ptr($function),
            )($($argument),*)
        })
    };
    (@infer $argument:expr) => { _ };
}
use invoke;

/// A reduction whose count has the type of `Count`.
pub unsafe fn user_function<A: Abi, Count: Codec<Value = i64>>(
    function: Function,
) -> Result<UserFunction> {
    let pointer = function.required()?;
    Ok(Box::new(move |input: Address, inout: Address, count, datatype, extent| {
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
    Ok(Arc::new(move |bits, code| {
        let mut handle = H::encode(H::Value::new(bits));
        let mut code = ErrorCode::<A>::encode(code);
        // SAFETY: that is the function's type. Handlers written for other libraries may look at
        // two of the variable arguments, and take null to mean that there are none.
        unsafe {
            type Handler<T> = unsafe extern "C" fn(*mut T, *mut c_int, ...);
            let handler = std::mem::transmute::<*mut u8, Handler<H::Raw>>(pointer.as_ptr());
            let none = ptr::null::<u8>();
            tessera_engine::outside_the_library(|| handler(&mut handle, &mut code, none, none));
        }
        ErrorCode::<A>::decode(code)
    }))
}

impl Function {
    fn required(self) -> Result<Address> {
        require(self.pointer, self.name).map(|()| self.address())
    }

    fn address(self) -> Address {
        Address(self.pointer.cast())
    }

    /// The extra state, by value: a Fortran caller's variable may be gone when the callback runs.
    unsafe fn state<A: Abi>(self) -> Word {
        // SAFETY: Fortran passes an integer of that width.
        unsafe {
            match (A::IS_FORTRAN, self.width) {
                (false, _) => Word { pointer: Address(self.extra_state.cast()) },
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
    pointer: Address,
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
