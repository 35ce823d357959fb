//! A constructor for each kind of call. The result has no tag yet: [`Call::in_order`],
//! [`Call::tagged`] or [`Call::phase`] gives it one.

use abi_stable::std_types::RSlice;

use super::{Blocks, BlocksMut, Call, Kind, Root};
use crate::{Buffer, BufferMut, CommunicatorHandle, OperationHandle};

impl<'a> Call<'a> {
    /// A call of any kind, with no root, operation or neighbours.
    #[inline(always)]
    pub fn new(
        kind: Kind,
        communicator: &'a CommunicatorHandle,
        send: Blocks<'a>,
        receive: BlocksMut<'a>,
    ) -> Self {
        Self {
            communicator,
            send,
            receive,
            operation: None,
            neighbours: None,
            below: RSlice::from_slice(&[]),
            kind,
            root: Root::NONE,
            tag: 0,
            is_in_place: false,
            is_ordered: false,
            form: super::Form::BLOCKING,
            spare: crate::Spare::NONE,
        }
    }

    /// A barrier.
    #[inline(always)]
    pub fn barrier(communicator: &'a CommunicatorHandle) -> Self {
        Self::new(Kind::BARRIER, communicator, Blocks::NONE, Blocks::NONE)
    }

    /// A broadcast.
    #[inline(always)]
    pub fn bcast(communicator: &'a CommunicatorHandle, buffer: BufferMut<'a>, root: Root) -> Self {
        Self::new(Kind::BCAST, communicator, Blocks::one(buffer.read_only()), Blocks::one(buffer))
            .rooted(root)
    }

    /// A reduce, allreduce, scan or exscan. It is in place if there is no `send`.
    #[inline(always)]
    pub fn reduction(
        kind: Kind,
        communicator: &'a CommunicatorHandle,
        send: Option<Buffer<'a>>,
        receive: BufferMut<'a>,
        operation: &'a OperationHandle,
    ) -> Self {
        let sides = (Blocks::one(send.unwrap_or(receive.read_only())), Blocks::one(receive));
        let call = Self::new(kind, communicator, sides.0, sides.1);
        Self { operation: Some(operation), is_in_place: send.is_none(), ..call }
    }

    /// The same call with a root.
    #[inline(always)]
    pub fn rooted(self, root: Root) -> Self {
        Self { root, ..self }
    }
}
