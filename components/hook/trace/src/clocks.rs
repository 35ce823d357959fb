//! Compares each host's clock with rank 0's.

use rustc_hash::FxHashMap;
use tessera_hook_timeline::Reading;
use tessera_sdk::{Buffer, CommunicatorHandle, HostHandle, Result};

/// The quickest of these round trips counts, and half its time bounds the error.
const ROUND_TRIPS: usize = 16;
const TAG: i32 = 1;

/// A reading for each rank.
pub async fn compare(host: &HostHandle, job: &CommunicatorHandle) -> Result<Vec<Reading>> {
    let mut readings = vec![Reading::default(); job.size()];
    if host.has_virtual_time() {
        return Ok(readings);
    }
    let mut first_ranks = FxHashMap::default();
    for rank in 0..job.size() {
        let first_on_host = *first_ranks.entry(job.host_of(rank)?).or_insert(rank);
        match job.rank() {
            _ if rank == 0 || rank != first_on_host => readings[rank] = readings[first_on_host],
            0 => readings[rank] = ask(host, job, rank).await?,
            own if own == rank => answer(host, job).await?,
            _ => {}
        }
    }
    if first_ranks.len() > 1 {
        job.bcast(Buffer::of_mut(&mut readings), 0).await?;
    }
    Ok(readings)
}

async fn ask(host: &HostHandle, job: &CommunicatorHandle, rank: usize) -> Result<Reading> {
    let (mut quickest, mut reading) = (f64::INFINITY, Reading::default());
    for _ in 0..ROUND_TRIPS {
        let (before, mut theirs) = (host.now(), [0.0]);
        job.exchange(Buffer::of(&[before]), rank, Buffer::of_mut(&mut theirs), rank, TAG).await?;
        let round_trip = host.now() - before;
        if round_trip < quickest {
            quickest = round_trip;
            reading = Reading { time: theirs[0], offset: before + round_trip / 2.0 - theirs[0] };
        }
    }
    Ok(reading)
}

async fn answer(host: &HostHandle, job: &CommunicatorHandle) -> Result<()> {
    for _ in 0..ROUND_TRIPS {
        job.receive(Buffer::of_mut(&mut [0.0]), 0, TAG).await?;
        job.send(Buffer::of(&[host.now()]), 0, TAG).await?;
    }
    Ok(())
}
