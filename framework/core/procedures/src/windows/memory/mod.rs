//! The memory of a window, shared between its ranks wherever it can be.

mod allocated;
mod arena;
mod heap;
mod owned;

use std::rc::Rc;

pub use allocated::{alloc_mem, free_mem};
use bytemuck::{Pod, Zeroable};
use tessera_arguments::Address;
use tessera_engine::{Info, PerWorker, Shared, Worker};
use tessera_sdk::osc::{Flavor, Part};
use tessera_sdk::{
    CommunicatorHandle, HostHandle, Lease, OperationKind, Result, SegmentHandle, SpareSegments,
    error, fail,
};

use self::heap::{Block, check_available};
use self::owned::OwnedPages;
use crate::windows::hints;

/// A bound on the length of a segment's name, past which its memory is not shared.
const LONGEST_NAME: usize = 128;
/// The memory of a larger window is not kept for the next.
const LARGEST_SPARE: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Memory {
    /// Those of all ranks, or only this one's.
    pub parts: Vec<Part>,
    /// The rank of the first of them.
    first_rank: usize,
    _segments: Vec<SegmentHandle>,
    _own_pages: Option<OwnedPages<SegmentHandle>>,
    _block: Option<Block>,
    lease: Option<Lease>,
}

/// What one rank asks for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Demand {
    /// The user's own memory, if the window is over that.
    address: usize,
    size: usize,
    alignment: usize,
    allows_gaps: usize,
}

/// Where a rank's part turned out to be.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Place {
    address: usize,
    size: usize,
    /// In its segment, or [`PRIVATE`], or [`MISSING`].
    offset: usize,
}

const PRIVATE: usize = usize::MAX;
/// The rank could not get its memory.
const MISSING: usize = usize::MAX - 1;

impl Demand {
    pub fn new(base: Address, size: usize, info: Option<&Shared<Info>>) -> Self {
        let allows_gaps = info.and_then(|info| info.flag(hints::NONCONTIGUOUS)).unwrap_or(false);
        let (address, alignment) = (base.0.expose_provenance(), hints::alignment(info));
        Self { address, size, alignment, allows_gaps: allows_gaps.into() }
    }

    fn allocate(self) -> Result<Option<Block>> {
        (self.size > 0).then(|| Block::new(self.size, self.alignment)).transpose()
    }
}

impl Memory {
    /// All ranks call it together, and it fails on all or on none.
    pub async fn provide(
        worker: &'static Worker,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        demand: Demand,
    ) -> Result<Self> {
        let host = worker.host()?;
        let can_share = communicator.size() > 1 && communicator.shares_memory()?;
        match flavor {
            Flavor::SHARED if can_share => {
                Self::in_one_segment(worker, communicator, demand, flavor).await
            }
            Flavor::SHARED if communicator.size() > 1 => {
                fail!(RMA_SHARED, "the ranks of the communicator are not all on one host")
            }
            Flavor::ALLOCATE if can_share => {
                match Self::in_one_segment(worker, communicator, demand, flavor).await {
                    Err(_) => Self::on_the_heap(communicator, demand).await,
                    memory => memory,
                }
            }
            Flavor::ALLOCATE | Flavor::SHARED => Self::on_the_heap(communicator, demand).await,
            // After a death a window is freed without waiting for those who may still store to it.
            _ => {
                Self::of_the_user(
                    host,
                    communicator,
                    demand,
                    can_share && !host.tolerates_failures(),
                )
                .await
            }
        }
    }

    /// As [`provide`](Self::provide), for ranks that share no memory. Each knows only its own part.
    pub async fn provide_unlisted(
        host: &HostHandle,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        demand: Demand,
    ) -> Result<Self> {
        let block = match flavor {
            Flavor::ALLOCATE => communicator.agree(host, demand.allocate()).await?,
            _ => None,
        };
        let address = block.as_ref().map_or(demand.address, |it| it.address().expose_provenance());
        let mapped = std::ptr::with_exposed_provenance_mut(address);
        let parts = vec![Part { address, size: demand.size, mapped, ..Default::default() }];
        Ok(Self { parts, first_rank: communicator.rank(), _block: block, ..Self::default() })
    }

    /// Gathers the other ranks' parts after all. All ranks call it together.
    pub async fn list_all(&mut self, communicator: &CommunicatorHandle) -> Result<()> {
        let Part { address, size, .. } = self.part(communicator.rank());
        let places = communicator.allgather(&[Place { address, size, offset: PRIVATE }]).await?;
        (self.parts, self.first_rank) = (private_parts(communicator, &places), 0);
        Ok(())
    }

    /// One that is not known is empty.
    pub fn part(&self, rank: usize) -> Part {
        self.parts.get(rank.wrapping_sub(self.first_rank)).copied().unwrap_or_default()
    }

    /// Each with its rank.
    pub fn known_parts(&self) -> impl Iterator<Item = (usize, &Part)> {
        (self.first_rank..).zip(&self.parts)
    }

    /// Offers the memory to later windows, once no rank uses this one.
    pub fn give_back(&self) {
        self.lease.iter().for_each(Lease::give_back);
    }

    async fn in_one_segment(
        worker: &'static Worker,
        communicator: &CommunicatorHandle,
        demand: Demand,
        flavor: Flavor,
    ) -> Result<Self> {
        let (demands, page) =
            (communicator.allgather(&[demand]).await?, rustix::param::page_size());
        let abuts =
            flavor == Flavor::SHARED && demands.iter().any(|demand| demand.allows_gaps == 0);
        // A part on pages of its own lies near the core that first touches it.
        let padding =
            |demand: &Demand| if abuts { 0 } else { demand.alignment.saturating_sub(page) };
        let room = |demand: &Demand| {
            let size = demand.size as u128 + padding(demand) as u128;
            if abuts { size } else { size.next_multiple_of(page as u128) }
        };
        let len = check_available(demands.iter().map(room).sum())?;
        let (segment, lease) = common_segment(worker, communicator, len).await?;

        let start = demands[..communicator.rank()].iter().map(room).sum::<u128>() as usize;
        let mut address = segment.address().addr() + start;
        if padding(&demand) > 0 {
            address = address.next_multiple_of(demand.alignment);
        }
        let place =
            Place { address, size: demand.size, offset: address - segment.address().addr() };
        let places = communicator.allgather(&[place]).await?;
        let part = |place: &Place| place.mapped_at(segment.address().wrapping_add(place.offset));
        let parts = places.iter().map(part).collect();
        // The memory of a shared window is meant to be shared, and stays so with a child too.
        let own_pages = (flavor == Flavor::ALLOCATE)
            .then(|| OwnedPages::new(segment.clone(), place.offset..place.offset + place.size));
        Ok(Self {
            parts,
            _segments: vec![segment],
            _own_pages: own_pages,
            lease,
            ..Self::default()
        })
    }

    async fn on_the_heap(communicator: &CommunicatorHandle, demand: Demand) -> Result<Self> {
        let block = demand.allocate();
        let address =
            block.iter().flatten().next().map_or(0, |block| block.address().expose_provenance());
        let place = Place {
            address,
            size: demand.size,
            offset: if block.is_ok() { PRIVATE } else { MISSING },
        };
        let (places, block) = (communicator.allgather(&[place]).await?, block?);
        if let Some(rank) = places.iter().position(|place| place.offset == MISSING) {
            fail!(NO_MEM, "rank {rank} cannot allocate {} bytes", places[rank].size);
        }
        Ok(Self { parts: private_parts(communicator, &places), _block: block, ..Self::default() })
    }

    /// Parts that came from `MPI_Alloc_mem` are mapped by all ranks, unless one of them cannot.
    async fn of_the_user(
        host: &HostHandle,
        communicator: &CommunicatorHandle,
        demand: Demand,
        can_share: bool,
    ) -> Result<Self> {
        let own = arena::segment_around(demand.address, demand.size)
            .filter(|segment| can_share && demand.size > 0 && segment.name().len() <= LONGEST_NAME);
        let offset =
            own.as_ref().map_or(PRIVATE, |segment| demand.address - segment.address().addr());
        let places = communicator
            .allgather(&[Place { address: demand.address, size: demand.size, offset }])
            .await?;
        let mut memory = Self { parts: private_parts(communicator, &places), ..Self::default() };
        if places.iter().all(|place| place.offset == PRIVATE) {
            return Ok(memory);
        }

        let own_name = own.as_ref().map_or("", SegmentHandle::name);
        let names =
            communicator.allgather(format!("{own_name:\0<LONGEST_NAME$}").as_bytes()).await?;
        let open = |rank: usize| match &own {
            Some(own) if rank == communicator.rank() => Ok(own.clone()),
            _ => {
                let name = str::from_utf8(&names[rank * LONGEST_NAME..][..LONGEST_NAME]);
                let name = name.map_err(|_| error!(INTERN, "a segment's name is not text"))?;
                let Place { offset, size, .. } = places[rank];
                host.open_segment_part(name.trim_end_matches('\0'), offset, size)
            }
        };
        let sharers: Vec<_> =
            (0..places.len()).filter(|&rank| places[rank].offset != PRIVATE).collect();
        let segments = sharers.iter().copied().map(open).collect::<Result<Vec<_>>>();
        let mut all_opened = [u8::from(segments.is_ok())];
        communicator.allreduce(host, &mut all_opened, OperationKind::MIN).await?;
        if let (Ok(segments), [1]) = (segments, all_opened) {
            for (&rank, segment) in sharers.iter().zip(&segments) {
                let offset = if rank == communicator.rank() { offset } else { 0 };
                memory.parts[rank] = places[rank].mapped_at(segment.address().wrapping_add(offset));
            }
            memory._segments = segments;
        }
        Ok(memory)
    }
}

impl Place {
    fn mapped_at(&self, address: *mut u8) -> Part {
        let mapped = if self.size == 0 { std::ptr::null_mut() } else { address };
        Part {
            address: self.address,
            size: self.size,
            mapped,
            is_shared: true,
            ..Default::default()
        }
    }
}

async fn common_segment(
    worker: &'static Worker,
    communicator: &CommunicatorHandle,
    len: usize,
) -> Result<(SegmentHandle, Option<Lease>)> {
    static SPARES: PerWorker<Rc<SpareSegments>> = PerWorker::new();
    let host = worker.host()?;
    if len > LARGEST_SPARE {
        return Ok((communicator.common_segment(host, len).await?, None));
    }
    let share = len.div_ceil(communicator.size());
    let lease = SPARES.get_or_default(worker).lease(host, communicator, share, &mut 0).await?;
    Ok((lease.segment().clone(), Some(lease)))
}

fn private_parts(communicator: &CommunicatorHandle, places: &[Place]) -> Vec<Part> {
    let part = |(rank, place): (usize, &Place)| {
        let mapped = if rank == communicator.rank() { place.address } else { 0 };
        let mapped = std::ptr::with_exposed_provenance_mut(mapped);
        Part {
            address: place.address,
            size: place.size,
            mapped,
            is_shared: places.len() == 1,
            ..Default::default()
        }
    };
    places.iter().enumerate().map(part).collect()
}
