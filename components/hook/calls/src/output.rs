//! Bringing a job's results to one rank.

use tessera_sdk::{Buffer, CommunicatorHandle, Result};

const TAG: i32 = 0;

/// Sends bytes to a rank that does not know how many there are.
pub async fn send_bytes(job: &CommunicatorHandle, bytes: &[u8], destination: usize) -> Result<()> {
    job.send(Buffer::of(&[bytes.len() as u64]), destination, TAG).await?;
    job.send(Buffer::of(bytes), destination, TAG).await
}

pub async fn receive_bytes(job: &CommunicatorHandle, source: usize) -> Result<Vec<u8>> {
    let mut len = [0_u64];
    job.receive(Buffer::of_mut(&mut len), source, TAG).await?;
    let mut bytes = vec![0; len[0] as usize];
    job.receive(Buffer::of_mut(&mut bytes), source, TAG).await?;
    Ok(bytes)
}
