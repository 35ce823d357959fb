//! The memory that a rank exposes. Every place from the wire is checked here before it is used.
#![allow(unsafe_code)]

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use tessera_osc_common::Regions;
use tessera_sdk::osc::{Part, Target};
use tessera_sdk::{Buffer, BufferMut, Datatype, HostHandle, Result, Span, SpanMut, fail};

use crate::protocol::Place;

pub struct Memory {
    host: &'static HostHandle,
    rank: usize,
    base: *mut u8,
    /// A window that is not dynamic has one, for good.
    regions: RefCell<Regions>,
}

impl Memory {
    pub fn new(host: &'static HostHandle, rank: usize, part: &Part, is_dynamic: bool) -> Self {
        let whole = [part.mapped.addr(), part.mapped.addr().saturating_add(part.size)];
        let regions = Regions::from_iter((!is_dynamic).then_some(whole));
        Self { host, rank, base: part.mapped, regions: RefCell::new(regions) }
    }

    pub fn attach(&self, memory: SpanMut<'_>) -> Result<()> {
        self.regions.borrow_mut().attach(memory.address().expose_provenance(), memory.len())
    }

    pub fn detach(&self, address: usize) -> Result<()> {
        self.regions.borrow_mut().detach(address)
    }

    /// The elements that `place` lies in, and which of their packed bytes it is. If they are on a
    /// device, their datatype is kept in `on_device`.
    pub fn find<'a>(
        &self,
        place: Place,
        datatype: Option<&'a Datatype>,
        on_device: &'a OnceCell<Datatype>,
    ) -> Result<(BufferMut<'a>, Range<usize>)> {
        let (elements, position) = match (place, datatype) {
            (Place::Bytes { offset, len }, _) => {
                // SAFETY: it is returned only if all its bytes are exposed.
                (unsafe { Span::new(self.base.wrapping_add(offset), len) }.into(), 0)
            }
            (Place::Typed { offset, count, position, len }, Some(datatype))
                if (count.checked_mul(datatype.layout.size).zip(position.checked_add(len)))
                    .is_some_and(|(size, end)| end <= size) =>
            {
                let target = Target { rank: self.rank, offset, count, datatype };
                // SAFETY: as above.
                (unsafe { target.at(self.base) }, position)
            }
            _ => {
                fail!(INTERN, "rank {} got an operation that does not fit its datatype", self.rank)
            }
        };
        self.regions.borrow().check(&elements, self.rank)?;
        let elements = self.host.device_datatype(&elements)?.map_or(elements, |datatype| {
            let datatype = on_device.get_or_init(|| datatype);
            // SAFETY: they are the same elements, with the datatype that the host has given for them.
            unsafe { Buffer::new(elements.address(), elements.count(), datatype) }
        });
        Ok((elements, position..position + place.len()))
    }
}
