//! Registered memory, and the puts, gets and atomics on it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use tessera_fabric::{Arithmetic, Atomic, Capabilities, Region, RemoteKey, Target};
use tessera_sdk::btl::{Key, Place, Registration, RegistrationHandle, Remote};
use tessera_sdk::osc::Update;
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{OperationKind, Permission, Primitive, ProcessId, Result, Span, SpanMut, error};

use crate::Ofi;
use crate::atomics::Targets;
use crate::transfer::{self, Operation};

tessera_sdk::parameter! {
    /// The smallest message that its receiver reads from the sender's memory.
    static GET_THRESHOLD: Size = 64 << 10, level 4;
}

tessera_sdk::metric! {
    /// Bytes that this process has written to others' memory.
    static BYTES_PUT: Counter;
    /// Bytes that this process has read from others' memory.
    static BYTES_GOT: Counter;
    /// Atomic operations that this process has started.
    static ATOMICS: Counter;
}

/// Memory of no bytes has no region.
struct Exposed(Option<Region>);

impl Registration for Exposed {
    fn key(&self) -> Key {
        let RemoteKey { key, base } = self.0.as_ref().map(Region::remote_key).unwrap_or_default();
        Key([key, base, 0, 0])
    }
}

/// Memory that also takes atomics.
struct Lasting {
    exposed: Exposed,
    targets: Targets,
}

impl Registration for Lasting {
    fn key(&self) -> Key {
        self.exposed.key()
    }
}

impl Drop for Lasting {
    fn drop(&mut self) {
        self.exposed.0.iter().for_each(|region| self.targets.remove(region));
    }
}

/// The buffers that peers may read now, by address and length. The sends of one share a region.
pub type Offers = Rc<RefCell<BTreeMap<(usize, usize), Weak<Offer>>>>;

pub struct Offer {
    exposed: Exposed,
    buffer: (usize, usize),
    offers: Offers,
}

impl Registration for Offer {
    fn key(&self) -> Key {
        self.exposed.key()
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        self.offers.borrow_mut().remove(&self.buffer);
    }
}

impl Remote for Ofi {
    fn register(&self, memory: Span<'_>) -> Result<RegistrationHandle> {
        let region =
            (!memory.is_empty()).then(|| self.network.borrow().endpoint().expose(keep(memory)));
        let region = region.transpose()?.inspect(|region| self.targets.add(region, keep(memory)));
        Ok(RegistrationHandle::new(Lasting {
            exposed: Exposed(region),
            targets: self.targets.clone(),
        }))
    }

    fn least_worthwhile(&self) -> usize {
        GET_THRESHOLD.get()
    }

    fn put(&self, data: Span<'_>, target: &Place, completer: Completer) {
        BYTES_PUT.add(data.len() as u64);
        self.start(target, Operation::Put(keep(data)), completer);
    }

    fn get(&self, data: SpanMut<'_>, source: &Place, completer: Completer) {
        BYTES_GOT.add(data.len() as u64);
        self.start(source, Operation::Get(keep(data)), completer);
    }

    fn can_accumulate(&self, operation: OperationKind, primitive: Primitive) -> bool {
        let has = |form| self.limit(form, Arithmetic::new(operation, primitive)).is_some();
        has(Atomic::Fetch) && (operation == OperationKind::NO_OP || has(Atomic::Update))
    }

    fn accumulate(
        &self,
        operation: OperationKind,
        primitive: Primitive,
        operand: Span<'_>,
        former: SpanMut<'_>,
        target: &Place,
        completer: Completer,
    ) {
        let form = if former.is_empty() { Atomic::Update } else { Atomic::Fetch };
        self.atomic(
            form,
            Update { operation, primitive },
            [operand, Span::EMPTY],
            former,
            target,
            completer,
        );
    }

    fn can_compare_and_swap(&self, primitive: Primitive) -> bool {
        self.limit(Atomic::Compare, Arithmetic::compare_and_swap(primitive)).is_some()
    }

    fn compare_and_swap(
        &self,
        primitive: Primitive,
        new: Span<'_>,
        expected: Span<'_>,
        former: SpanMut<'_>,
        target: &Place,
        completer: Completer,
    ) {
        let update = Update { operation: OperationKind::REPLACE, primitive };
        self.atomic(Atomic::Compare, update, [new, expected], former, target, completer);
    }

    fn reaches(&self, process: ProcessId) -> bool {
        !self.has_failed_trial.get()
            && matches!(self.network.borrow_mut().reach(process), Ok(Some(_)))
    }

    fn register_for_gets(&self, memory: Span<'_>) -> Result<RegistrationHandle> {
        let buffer = (memory.address().addr(), memory.len());
        if let Some(offer) = self.offers.borrow().get(&buffer).and_then(Weak::upgrade) {
            return Ok(RegistrationHandle::from_rc(offer));
        }
        let expose = || self.network.borrow().endpoint().expose_to_reads(keep(memory));
        let exposed = Exposed((!memory.is_empty()).then(expose).transpose()?);
        let offer = Rc::new(Offer { exposed, buffer, offers: self.offers.clone() });
        self.offers.borrow_mut().insert(buffer, Rc::downgrade(&offer));
        Ok(RegistrationHandle::from_rc(offer))
    }
}

impl Ofi {
    /// The most bytes of one atomic operation, if the provider has it.
    fn limit(&self, form: Atomic, arithmetic: Option<Arithmetic>) -> Option<usize> {
        let network = self.network.borrow();
        let arithmetic = arithmetic.filter(|_| network.provider().has(Capabilities::ATOMICS))?;
        let count = network.endpoint().atomic_limit(form, arithmetic)?;
        Some(count.saturating_mul(arithmetic.size).min(network.provider().max_size()))
    }

    fn atomic(
        &self,
        form: Atomic,
        update: Update,
        given: [Span<'_>; 2],
        former: SpanMut<'_>,
        target: &Place,
        completer: Completer,
    ) {
        if given[0].is_empty() && former.is_empty() {
            return completer.sent();
        }
        let arithmetic = match form {
            Atomic::Compare => Arithmetic::compare_and_swap(update.primitive),
            _ => Arithmetic::new(update.operation, update.primitive),
        };
        let form = self.network.borrow().endpoint().atomic_form(form);
        let Some((arithmetic, limit)) = arithmetic.zip(self.limit(form, arithmetic)) else {
            let error = error!(OP, "libfabric's provider lacks this atomic operation");
            return completer.failed(Envelope::EMPTY, error);
        };
        ATOMICS.increment();
        let (given, former) = (given.map(keep), keep(former));
        let operation = Operation::Atomic { form, update, arithmetic, limit, given, former };
        self.start(target, operation, completer);
    }

    fn start(&self, place: &Place, operation: Operation, completer: Completer) {
        let network = &mut *self.network.borrow_mut();
        let peer = match network.require(place.process) {
            Ok(peer) => peer,
            Err(error) => return completer.failed(Envelope::EMPTY, error),
        };
        let Key([key, base, ..]) = place.key;
        let address = base.wrapping_add(place.offset);
        let target = Target { process: peer.address(), key, address };
        transfer::start(network, peer, target, operation, completer);
    }
}

/// Keeps memory that a method of [`Remote`] was given.
#[allow(unsafe_code)]
fn keep<P: Permission>(span: Span<'_, P>) -> Span<'static, P> {
    // SAFETY: it is lent until its completer is used or its registration dropped, and libfabric has
    // let go of it by then.
    unsafe { span.detach() }
}
