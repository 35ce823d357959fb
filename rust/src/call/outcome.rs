//! What a call gives besides its buffers.

use crate::Status;
use crate::error::{Result, error};

/// What a [`Call`](crate::Call) tells when it is done: a [`Status`] if it is a receive, and
/// otherwise `()`.
pub trait Outcome: Sealed {
    /// What a request with the buffers `B` hands back: `(B, Status)` for a receive, and otherwise
    /// just `B`.
    type With<B>;

    #[doc(hidden)]
    fn with<B>(self, buffers: B) -> Self::With<B>;
}

pub trait Sealed: Sized + 'static {
    const IS_RECEIVE: bool;

    fn new(status: Option<Status>) -> Result<Self>;
}

impl Outcome for () {
    type With<B> = B;

    fn with<B>(self, buffers: B) -> B {
        buffers
    }
}

impl Sealed for () {
    const IS_RECEIVE: bool = false;

    #[inline]
    fn new(_: Option<Status>) -> Result<()> {
        Ok(())
    }
}

impl Outcome for Status {
    type With<B> = (B, Self);

    fn with<B>(self, buffers: B) -> (B, Self) {
        (buffers, self)
    }
}

impl Sealed for Status {
    const IS_RECEIVE: bool = true;

    #[inline]
    fn new(status: Option<Self>) -> Result<Self> {
        status.ok_or_else(|| error!(Other, "the receive was cancelled as its scope failed"))
    }
}
