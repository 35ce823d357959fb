//! Sets up a board: rank 0 makes a segment, and all ranks map it or none keeps it.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tessera_sdk::coll::{Call, Kind, Root};
use tessera_sdk::tracing::info;
use tessera_sdk::{
    Buffer, BufferMut, HostHandle, OperationKind, Primitive, Result, SegmentHandle, fail,
};

use crate::board::{Board, CACHE_LINE, Geometry};
use crate::tree::Tree;

/// With many ranks the regions grow, so that each pair of ranks can exchange this much in a round.
const SMALLEST_CELL: usize = 1 << 10;
/// Past this they grow only so as to leave a line to each pair, or the segment would be gigabytes.
const LARGE_REGION: usize = 256 << 10;

tessera_sdk::parameter! {
    /// The most that a rank writes to shared memory at a time. Longer data goes in pieces, which
    /// stay in cache.
    // Long allreduces are slower with half of this, and with twice as much.
    static PIECE_SIZE: Size = 128 << 10, level 5, range 4 << 10..=64 << 20;
    /// How many communicators of a process may have shared memory at once. Linux limits mappings.
    // Linux allows a process 65,530 mappings.
    static MAX_COMMUNICATORS: Integer = 1024, level 5, range 0..=1 << 20;
}

tessera_sdk::metric! {
    /// Communicators that have mapped shared memory for their collectives.
    static MAPPED_COMMUNICATORS: Level;
}

/// Collective, as phases of `call`.
pub async fn map(host: &'static HostHandle, call: &Call<'_>) -> Result<Option<Box<Board>>> {
    let communicator = call.communicator;
    let bcast =
        async |buffer: BufferMut<'_>| call.phase(Call::bcast(communicator, buffer, Root(0))).await;

    let is_crowded = host.is_crowded();
    let ranks = communicator.size();
    let for_cells = (ranks * SMALLEST_CELL).min(LARGE_REGION).max(ranks * CACHE_LINE);
    let region = PIECE_SIZE.get().max(for_cells).next_multiple_of(rustix::param::page_size());
    let len = Geometry { region, is_crowded }.segment_size(communicator.size());
    let created = (communicator.rank() == 0).then(|| host.create_segment(len));
    let mut name = Vec::from(created.iter().flatten().next().map_or("", SegmentHandle::name));

    let mut header = [region, is_crowded.into(), name.len()];
    bcast(Buffer::of_mut(&mut header)).await?;
    name.resize(header[2], 0);
    bcast(Buffer::of_mut(&mut name)).await?;
    let geometry = Geometry { region: header[0], is_crowded: header[1] != 0 };

    // Rank 0 opens the segment too, and so can let go of the handle that holds a descriptor.
    let board = match &created {
        Some(Err(error)) => Err(error.clone()),
        _ => open(host, call, &String::from_utf8_lossy(&name), geometry),
    };
    let board =
        board.inspect_err(|cause| info!("a communicator gets no shared memory: {cause}")).ok();
    let all_have_it = on_all_ranks(host, call, board.is_some()).await?;
    Ok(board.filter(|_| all_have_it))
}

fn open(
    host: &'static HostHandle,
    call: &Call<'_>,
    name: &str,
    geometry: Geometry,
) -> Result<Box<Board>> {
    let (communicator, permit) = (call.communicator, Permit::new()?);
    let peers = (0..communicator.size()).filter(|&rank| rank != communicator.rank());
    let doorbells =
        peers.map(|rank| host.doorbell(communicator.process(rank))).collect::<Result<_>>()?;
    let segment = host.open_segment_part(name, 0, geometry.segment_size(communicator.size()))?;
    let (rank, tree) = (communicator.rank(), Tree::of(communicator)?);
    Ok(Box::new(Board::new(host, segment, permit, geometry, rank, doorbells, tree)))
}

async fn on_all_ranks(host: &HostHandle, call: &Call<'_>, holds: bool) -> Result<bool> {
    let (mut flag, minimum) = (u8::from(holds), host.predefined_operation(OperationKind::MIN)?);
    // SAFETY: the flag is one such element, and outlives the reduction.
    let buffer = unsafe { Buffer::new(&raw mut flag, 1, host.primitive_type(Primitive::U8)?) };
    call.phase(Call::reduction(Kind::ALLREDUCE, call.communicator, None, buffer, &minimum)).await?;
    Ok(flag != 0)
}

/// One of the mappings that this process may have.
pub struct Permit(());

static PERMITS: AtomicUsize = AtomicUsize::new(0);

impl Permit {
    fn new() -> Result<Self> {
        if PERMITS.load(Relaxed) >= MAX_COMMUNICATORS.get() as usize {
            fail!(NO_MEM, "coll_sm_max_communicators others have it");
        }
        MAPPED_COMMUNICATORS.set(PERMITS.fetch_add(1, Relaxed) as u64 + 1);
        Ok(Self(()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        MAPPED_COMMUNICATORS.set(PERMITS.fetch_sub(1, Relaxed) as u64 - 1);
    }
}
