//! Atomics as frames that the target's btl serves, in place of those of ofi_rxm.
//!
//! That layer sends them as messages too. But it frees a request's buffer when the reply comes, even if
//! the send has yet to complete. The late completion then frees the buffer again, and operations are lost.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_fabric::{Atomic, Frame, Network, Region, Request, Target};
use tessera_osc_common::Updater;
use tessera_sdk::osc::Update;
use tessera_sdk::{Access, HostHandle, OperationKind, Primitive, Span};

use crate::transfer::Piece;

/// The bytes of a request beside its values.
pub const OVERHEAD: usize = Frame::OVERHEAD + size_of::<Order>();

/// The start of a request. Its operands follow, and then any expected values.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Order {
    key: u64,
    address: u64,
    len: u32,
    form: u32,
    operation: i32,
    primitive: i32,
}

/// The memory that others may reach, by its key.
#[derive(Clone, Default)]
pub struct Targets(Rc<RefCell<BTreeMap<u64, Exposure>>>);

#[derive(Clone, Copy)]
struct Exposure {
    memory: Span<'static>,
    /// What others call its first byte.
    base: u64,
    takes_writes: bool,
}

/// The request for some `bytes` of an operation. Either of the spans that are `given` may be empty.
pub fn request(
    network: &mut Network<Piece>,
    (form, Update { operation, primitive }): (Atomic, Update),
    given: [Span<'_>; 2],
    Target { key, address, .. }: Target,
    bytes: Range<usize>,
) -> Frame {
    let (len, form) = (bytes.len() as u32, form as u32);
    let order = Order { key, address, len, form, operation: operation.0, primitive: primitive.0 };
    let given = given.into_iter().filter(|values| !values.is_empty());
    let mut frame = network.frame(size_of::<Order>() + given.clone().count() * bytes.len());
    let (start, rest) = frame.payload_mut().split_at_mut(size_of::<Order>());
    start.copy_from_slice(bytemuck::bytes_of(&order));
    for (values, room) in given.zip(rest.chunks_mut(bytes.len())) {
        values.slice(bytes.clone()).read(room);
    }
    frame
}

impl Targets {
    /// The memory must stay valid until it is [removed](Self::remove).
    pub fn add(&self, region: &Region, memory: Span<'static>) {
        let (key, takes_writes) = (region.remote_key(), region.takes_writes());
        self.0.borrow_mut().insert(key.key, Exposure { memory, base: key.base, takes_writes });
    }

    pub fn remove(&self, region: &Region) {
        self.0.borrow_mut().remove(&region.remote_key().key);
    }

    pub fn serve(&self, host: &HostHandle, network: &mut Network<Piece>, request: Request) {
        let answer = self.perform(host, network, request.frame.payload());
        network.reply(request, answer);
    }

    /// Gives the former values, if they are wanted. It refuses what does not fit the memory.
    fn perform(
        &self,
        host: &HostHandle,
        network: &mut Network<Piece>,
        request: &[u8],
    ) -> Option<Frame> {
        let (order, given) = request.split_at_checked(size_of::<Order>())?;
        let order: Order = bytemuck::pod_read_unaligned(order);
        let (operation, len) = (OperationKind(order.operation), order.len as usize);
        let (compares, only_reads) =
            (order.form == Atomic::Compare as u32, operation == OperationKind::NO_OP);
        let Exposure { memory, base, takes_writes } = *self.0.borrow().get(&order.key)?;
        let start = usize::try_from(order.address.checked_sub(base)?).ok()?;
        let fits = start.checked_add(len)? <= memory.len()
            && len <= network.block_size() - OVERHEAD
            && given.len() == len * (usize::from(!only_reads) + usize::from(compares));
        if !fits || !(takes_writes || only_reads) {
            return None;
        }
        let values = memory.slice(start..start + len);
        let mut former = network.frame(if order.form == Atomic::Update as u32 { 0 } else { len });
        values.read(former.payload_mut());
        if only_reads {
            return Some(former);
        }
        #[allow(unsafe_code)]
        // SAFETY: it was registered for other processes to write to.
        let (values, (operands, expected)) =
            (unsafe { values.assume_writable() }, given.split_at(len));
        if !compares {
            let update = Update { operation, primitive: Primitive(order.primitive) };
            let (values, operands) =
                (Access::Contiguous(values), Access::Contiguous(Span::of(operands)));
            Updater::new(host, update)
                .and_then(|it| it.apply(&values, 0..len, &operands, None))
                .ok()?;
        } else if former.payload() == expected {
            values.write(operands);
        }
        Some(former)
    }
}
