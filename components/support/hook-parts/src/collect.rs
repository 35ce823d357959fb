//! Brings rank 0 the parts that it cannot see, as hosts need not share a file system.
//!
//! A rank whose disk fails warns and carries on, or the others would wait for it for ever.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use tessera_hook_calls::{receive_bytes, send_bytes};
use tessera_sdk::{CommunicatorHandle, Result};

use crate::{path, warn};

const CHUNK: u64 = 1 << 20;

/// `len` is that of this rank's part.
pub async fn collect(job: &CommunicatorHandle, folder: &Path, len: u64) -> Result<()> {
    let lens = job.allgather(&[len]).await?;
    let is_here =
        |rank: usize| path(folder, rank).metadata().is_ok_and(|it| it.len() == lens[rank]);
    if job.rank() != 0 {
        return match receive_bytes(job, 0).await?[..] {
            [1] => Ok(()),
            _ => hand_over(job, folder).await,
        };
    }
    for rank in 1..job.size() {
        let is_here = is_here(rank);
        send_bytes(job, &[is_here.into()], rank).await?;
        if !is_here {
            // The original may be in the same folder after all.
            take_over(job, &path(folder, rank).with_extension("copy"), rank).await?;
        }
    }
    Ok(())
}

async fn hand_over(job: &CommunicatorHandle, folder: &Path) -> Result<()> {
    let path = path(folder, job.rank());
    let mut file = File::open(&path);
    loop {
        let mut chunk = Vec::new();
        file = file.and_then(|file| (&file).take(CHUNK).read_to_end(&mut chunk).map(|_| file));
        if chunk.is_empty() {
            break;
        }
        send_bytes(job, &chunk, 0).await?;
    }
    send_bytes(job, &[], 0).await?;
    let is_stored = receive_bytes(job, 0).await? == [1];
    match file {
        Ok(_) if is_stored => _ = fs::remove_file(&path).and_then(|()| fs::remove_dir(folder)),
        Ok(_) => {}
        Err(cause) => warn(format_args!("cannot read {}: {cause}", path.display())),
    }
    Ok(())
}

async fn take_over(job: &CommunicatorHandle, path: &Path, rank: usize) -> Result<()> {
    let mut file: io::Result<File> = File::create(path);
    loop {
        let chunk = receive_bytes(job, rank).await?;
        if chunk.is_empty() {
            break;
        }
        file = file.and_then(|mut file| file.write_all(&chunk).map(|()| file));
    }
    if let Err(cause) = &file {
        warn(format_args!("cannot write {}: {cause}", path.display()));
        _ = fs::remove_file(path);
    }
    send_bytes(job, &[file.is_ok().into()], rank).await
}
