//! Nonblocking operations: futures that cross a library boundary as state, poll and drop.
//!
//! There is no async runtime, and a future's [`Context`] wakes nothing. The host polls a task in each
//! round of progress, unless the task has asked for a [`Waker`](crate::Waker), as one that waits for
//! a message does.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use abi_stable::StableAbi;

use crate::Result;
use crate::ffi::{Ffi, RawOption, RawResult};

/// An operation in progress. It must not be polled again once it has finished.
///
/// ```
/// use std::cell::Cell;
///
/// let has_arrived = Cell::new(false);
/// let mut task = tessera_sdk::Task::new(async {
///     tessera_sdk::until(|| has_arrived.get()).await;
///     Ok(42_u32)
/// });
/// assert!(task.step().is_none());
/// has_arrived.set(true);
/// assert_eq!(task.step().unwrap().unwrap(), 42);
/// ```
#[must_use = "a task does nothing unless it is polled"]
pub struct Task<'a, T: Ffi = ()> {
    raw: RawTask<T::Raw>,
    borrows: PhantomData<&'a T>,
}

/// The C form of a [`Task`]. `poll` returns nothing until the task has finished.
#[repr(C)]
#[derive(StableAbi)]
#[sabi(phantom_type_param = T)]
pub struct RawTask<T> {
    state: *mut c_void,
    poll: unsafe extern "C" fn(*mut c_void) -> RawOption<RawResult<T>>,
    drop: unsafe extern "C" fn(*mut c_void),
}

impl<'a, T: Ffi> Task<'a, T> {
    /// Boxes a future, which is not polled yet.
    #[inline]
    pub fn new<F: Future<Output = Result<T>> + 'a>(future: F) -> Self {
        Self::made_by(|| future)
    }

    /// The same, for a large future, which is then made in its box and not copied there.
    #[inline]
    pub(crate) fn made_by<F: Future<Output = Result<T>> + 'a>(make: impl FnOnce() -> F) -> Self {
        unsafe extern "C" fn poll<T: Ffi, F: Future<Output = Result<T>>>(
            state: *mut c_void,
        ) -> RawOption<RawResult<T::Raw>> {
            // SAFETY: the state is a boxed `F` that never moves.
            poll_once(unsafe { Pin::new_unchecked(&mut *state.cast::<F>()) }).into_raw()
        }
        unsafe extern "C" fn drop<F>(state: *mut c_void) {
            // SAFETY: the state is a boxed `F`, and is not used again.
            std::mem::drop(unsafe { Box::from_raw(state.cast::<F>()) });
        }
        let raw = RawTask {
            state: Box::into_raw(Box::write(Box::new_uninit(), make())).cast(),
            poll: poll::<T, F>,
            drop: drop::<F>,
        };
        Self { raw, borrows: PhantomData }
    }

    /// A task that advances this one, and leaves it alive when it is dropped.
    ///
    /// # Safety
    /// No two of those are stepped at once.
    #[inline]
    pub unsafe fn lend(&self) -> Task<'_, T> {
        unsafe extern "C" fn keep(_: *mut c_void) {}
        let raw = RawTask { state: self.raw.state, poll: self.raw.poll, drop: keep };
        Task { raw, borrows: PhantomData }
    }

    /// Advances the task, and returns its result if it has finished.
    #[inline]
    pub fn step(&mut self) -> Option<Result<T>> {
        // SAFETY: the function and the state belong together.
        unsafe { Ffi::from_raw((self.raw.poll)(self.raw.state)) }
    }
}

impl<T: Ffi> Unpin for Task<'_, T> {}

impl<T: Ffi> Future for Task<'_, T> {
    type Output = Result<T>;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<T>> {
        self.get_mut().step().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for RawTask<T> {
    fn drop(&mut self) {
        // SAFETY: the function and the state belong together, and the state is not used again.
        unsafe { (self.drop)(self.state) }
    }
}

// SAFETY: only the lifetime is dropped.
unsafe impl<T: Ffi> Ffi for Task<'_, T> {
    type Raw = RawTask<T::Raw>;

    fn into_raw(self) -> Self::Raw {
        self.raw
    }

    unsafe fn from_raw(raw: Self::Raw) -> Self {
        Self { raw, borrows: PhantomData }
    }
}

/// Polls a future once.
#[inline(always)]
pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// Suspends a task until `condition` holds. Whoever makes it hold from another process must ring
/// this one's [`Doorbell`](crate::Doorbell).
#[inline]
pub fn until(mut condition: impl FnMut() -> bool) -> impl Future<Output = ()> {
    std::future::poll_fn(move |_| if condition() { Poll::Ready(()) } else { Poll::Pending })
}
