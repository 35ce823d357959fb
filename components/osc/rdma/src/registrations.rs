//! What each rank has registered: its part of the window, and the words that guard it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use tessera_sdk::btl::{Key, Place, RegistrationHandle};
use tessera_sdk::osc::{Part, Target};
use tessera_sdk::tracing::info;
use tessera_sdk::{BufferMut, CommunicatorHandle, OperationKind, Result, Span};

use crate::cards::{Card, Cards};
use crate::fabric::{Fabric, Spot};

pub struct Registrations {
    communicator: CommunicatorHandle,
    cards: Cards,
    // Fields drop in this order: the registrations before the memory.
    _registrations: Vec<RegistrationHandle>,
    pub control: Box<Control>,
}

/// The words of a rank that origins use.
#[derive(Default)]
#[repr(C)]
pub struct Control {
    epoch_lock: Cell<u64>,
    update_lock: Cell<u64>,
    /// It changes only under the update lock.
    pub listing: Cell<Listing>,
}

/// Where the owner of a dynamic window lists what it has attached.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Listing {
    /// The number of changes so far.
    pub version: usize,
    pub list: Extent,
}

/// Registered memory.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Extent {
    pub address: usize,
    pub len: usize,
    key: [u64; 4],
}

impl Registrations {
    /// All ranks call it together. It gives `None` on all if any cannot register its memory.
    pub async fn new(
        fabric: &Fabric,
        communicator: &CommunicatorHandle,
        own: &Part,
        is_listed: bool,
    ) -> Result<Option<Self>> {
        let (control, mut registrations) = (Box::<Control>::default(), Vec::new());
        let mut register = |address: *const u8, len| -> Result<Extent> {
            // SAFETY: the host keeps the part valid, and the registrations its words, all of them
            // cells.
            let memory = unsafe { Span::new(address.cast_mut(), len) };
            let (extent, registration) = Extent::register(fabric, memory)?;
            registrations.extend(registration);
            Ok(extent)
        };
        let card = register(own.mapped, own.size).and_then(|part| {
            Ok(Card {
                part,
                control: register((&raw const *control).cast(), size_of::<Control>())?,
            })
        });
        let card = card.inspect_err(|error| info!("cannot register a window: {error}"));
        let cards = if is_listed {
            let cards = communicator.allgather(&[card.unwrap_or_default()]).await?;
            cards.iter().all(|card| card.control.len > 0).then_some(Cards::Listed(cards))
        } else {
            let mut are_all_registered = [u8::from(card.is_ok())];
            communicator
                .allreduce(fabric.host, &mut are_all_registered, OperationKind::MIN)
                .await?;
            let card = card.ok().filter(|_| are_all_registered == [1]);
            card.map(|card| Cards::on_demand(fabric.host, communicator, card))
        };
        let communicator = communicator.clone();
        Ok(cards.map(|cards| Self { communicator, cards, _registrations: registrations, control }))
    }

    pub fn own_rank(&self) -> usize {
        self.communicator.rank()
    }

    /// Comes before anything else that names `rank`. It may wait for that.
    pub fn meet(&self, rank: usize) -> Result<()> {
        self.cards.fetch(rank)
    }

    pub fn part(&self, rank: usize) -> Extent {
        self.cards.get(rank).part
    }

    /// Some bytes of a part, at their addresses in its owner's process.
    pub fn bytes(&self, rank: usize, offset: usize, len: usize) -> BufferMut<'static> {
        // SAFETY: this process touches only its own part, after the range has been checked.
        unsafe { Span::new(self.base(rank).wrapping_add(offset), len) }.into()
    }

    /// Some elements of a part, at their addresses in its owner's process.
    pub fn elements<'a>(&self, target: &Target<'a>) -> BufferMut<'a> {
        // SAFETY: as above.
        unsafe { target.at(self.base(target.rank)) }
    }

    /// The start of something that `rank` has registered.
    pub fn start_of(&self, rank: usize, extent: &Extent) -> Spot {
        let process = self.communicator.process(rank);
        let place = Place { process, key: Key(extent.key), offset: 0 };
        Spot { rank, address: extent.address, place }
    }

    /// The lock of `MPI_Win_lock`.
    pub fn epoch_lock(&self, rank: usize) -> Spot {
        self.in_control(rank, offset_of!(Control, epoch_lock))
    }

    /// The lock for updates that the btl cannot make atomically.
    pub fn update_lock(&self, rank: usize) -> Spot {
        self.in_control(rank, offset_of!(Control, update_lock))
    }

    pub fn listing(&self, rank: usize) -> Spot {
        self.in_control(rank, offset_of!(Control, listing))
    }

    fn in_control(&self, rank: usize, offset: usize) -> Spot {
        self.start_of(rank, &self.cards.get(rank).control).plus(offset)
    }

    fn base(&self, rank: usize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.part(rank).address)
    }
}

impl Extent {
    /// Memory of no size needs no registration.
    pub fn register(
        fabric: &Fabric,
        memory: Span<'_>,
    ) -> Result<(Self, Option<RegistrationHandle>)> {
        let registration = (!memory.is_empty()).then(|| fabric.register(memory)).transpose()?;
        let Key(key) = registration.as_ref().map(RegistrationHandle::key).unwrap_or_default();
        let address = memory.address().expose_provenance();
        Ok((Self { address, len: memory.len(), key }, registration))
    }
}
