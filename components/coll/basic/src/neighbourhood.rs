//! Collectives over the edges of a topology.

use tessera_sdk::coll::{Call, Kind, Neighbour};
use tessera_sdk::{Result, batch, error};

/// A block of up to this size leaves before the receives are posted, and travels meanwhile. A longer
/// one gains more from finding its receive posted.
const SENT_FIRST: usize = 1 << 10;

/// One message along each edge, all at once.
pub async fn exchange(call: &Call<'_>) -> Result<()> {
    let neighbours =
        call.neighbours.ok_or_else(|| error!(TOPOLOGY, "the call has no neighbours"))?;
    let (sources, mut destinations) = (neighbours.sources(), neighbours.destinations());
    let block_for = |destination: &Neighbour| match call.kind {
        Kind::NEIGHBOR_ALLGATHER => call.send.whole(),
        _ => call.send.block(destination.block),
    };
    let transfers = batch!(call.communicator, sources.len() + destinations.len(), call.tag);
    while let [next, rest @ ..] = destinations
        && let block = block_for(next)
        && block.size() <= SENT_FIRST
    {
        transfers.send(block, next.rank);
        destinations = rest;
    }
    for source in sources {
        transfers.receive(call.receive.block(source.block), source.rank);
    }
    for destination in destinations {
        transfers.send(block_for(destination), destination.rank);
    }
    transfers.finish().await
}
