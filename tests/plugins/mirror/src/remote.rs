//! Other ranks' memory, which is this one's: each of them would do the same to it. Only the atomics of
//! locks are there.
#![allow(unsafe_code)]

use tessera_sdk::btl::{Key, Place, Registration, RegistrationHandle, Remote};
use tessera_sdk::pml::Completer;
use tessera_sdk::{OperationKind, Primitive, Result, Span, SpanMut};

pub struct OwnMemory;

struct Registered(usize);

impl Registration for Registered {
    fn key(&self) -> Key {
        Key([self.0 as u64, 0, 0, 0])
    }
}

impl Remote for OwnMemory {
    fn register(&self, memory: Span<'_>) -> Result<RegistrationHandle> {
        Ok(RegistrationHandle::new(Registered(memory.address().expose_provenance())))
    }

    fn least_worthwhile(&self) -> usize {
        usize::MAX
    }

    fn put(&self, data: Span<'_>, target: &Place, completer: Completer) {
        bytes_at(target, data.len()).copy_from(data);
        completer.sent();
    }

    fn get(&self, data: SpanMut<'_>, source: &Place, completer: Completer) {
        data.copy_from(bytes_at(source, data.len()));
        completer.sent();
    }

    fn can_accumulate(&self, operation: OperationKind, primitive: Primitive) -> bool {
        primitive == Primitive::U64 && matches!(operation, OperationKind::SUM | OperationKind::BAND)
    }

    fn accumulate(
        &self,
        operation: OperationKind,
        _: Primitive,
        operand: Span<'_>,
        former: SpanMut<'_>,
        target: &Place,
        completer: Completer,
    ) {
        update(target, former, |old| match operation {
            OperationKind::SUM => old.wrapping_add(word(operand)),
            _ => old & word(operand),
        });
        completer.sent();
    }

    fn can_compare_and_swap(&self, primitive: Primitive) -> bool {
        primitive == Primitive::U64
    }

    fn compare_and_swap(
        &self,
        _: Primitive,
        new: Span<'_>,
        expected: Span<'_>,
        former: SpanMut<'_>,
        target: &Place,
        completer: Completer,
    ) {
        update(target, former, |old| if old == word(expected) { word(new) } else { old });
        completer.sent();
    }
}

fn update(target: &Place, former: SpanMut<'_>, change: impl FnOnce(u64) -> u64) {
    let value = bytes_at(target, size_of::<u64>());
    former.copy_from(value.slice(0..former.len()));
    value.write(&change(word(*value)).to_ne_bytes());
}

fn word(bytes: Span<'_>) -> u64 {
    let mut word = [0; size_of::<u64>()];
    bytes.read(&mut word);
    u64::from_ne_bytes(word)
}

fn bytes_at(place: &Place, len: usize) -> SpanMut<'static> {
    let address = std::ptr::with_exposed_provenance_mut((place.key.0[0] + place.offset) as usize);
    // SAFETY: every key that comes back through the mirror is that of this process's own memory.
    unsafe { Span::new(address, len) }
}
