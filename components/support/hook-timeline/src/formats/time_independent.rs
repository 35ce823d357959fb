//! SimGrid's time-independent format: an index, and for each rank a file of actions.
//!
//! Sizes are in bytes, which is what a replay assumes when no datatype follows. Every action is in
//! the job's world, and a receive names the source and tag that it turned out to have.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use bytemuck::Zeroable;
use tessera_hook_calls::Pattern;

use crate::Part;
use crate::{Message, Record};

/// Gives a warning if calls had to be left out.
pub fn write(parts: &[Part], output: &Path, index: &mut impl Write) -> Result<Option<String>> {
    let mut folder = output.as_os_str().to_owned();
    folder.push("_files");
    fs::create_dir_all(&folder)?;
    let mut left_out = BTreeSet::new();
    for part in parts {
        let path = Path::new(&folder).join(format!("rank-{}.txt", part.header.rank));
        let mut actions = BufWriter::new(File::create(&path)?);
        write_actions(part, &mut actions, &mut left_out)?;
        actions.flush()?;
        index.write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    }
    let names = Vec::from_iter(left_out).join(", ");
    Ok((!names.is_empty()).then(|| {
        format!(
            "it leaves out calls of {names}: the time-independent format has only messages within \
             the job and blocking collectives of all its ranks"
        )
    }))
}

fn write_actions(part: &Part, out: &mut impl Write, left_out: &mut BTreeSet<String>) -> Result<()> {
    let (rank, outcomes) = (part.header.rank, Outcomes::of(part)?);
    let (mut records, mut names, mut postings, mut flops) = (part.records()?, Vec::new(), 0, 0.0);
    let mut put = |flops: &mut f64, action: &str| {
        if *flops >= 1.0 {
            writeln!(out, "{rank} compute {:.0}", std::mem::take(flops))?;
        }
        writeln!(out, "{rank} {action}")
    };
    // SimGrid takes a receive of no bytes for one of unknown size, and blocks to find it.
    let incoming = |Message { peer, tag, bytes, .. }| format!("{peer} {tag} {}", bytes.max(1));
    put(&mut flops, "init")?;
    while let Some(record) = records.next()? {
        let action = match record {
            Record::Name(name) => {
                names.push(name);
                continue;
            }
            Record::Undescribed { name } => {
                left_out
                    .insert(names.get(name as usize).with_context(|| records.damaged())?.clone());
                continue;
            }
            Record::Computing { flops: more, .. } => {
                flops += more;
                continue;
            }
            Record::Sleeping { start, end } => format!("sleep {:.9}", end - start),
            Record::Sent { message: Message { peer, tag, bytes, .. }, is_blocking, .. } => {
                format!("{} {peer} {tag} {bytes}", if is_blocking { "send" } else { "isend" })
            }
            Record::SendCompleted(Message { peer, tag, .. }) => format!("wait {rank} {peer} {tag}"),
            Record::Posted => {
                postings += 1;
                let Some(message) = outcomes.get(postings - 1)? else { continue };
                format!("irecv {}", incoming(message))
            }
            Record::Received { message, posting: None, .. } => {
                format!("recv {}", incoming(message))
            }
            Record::Received { message: Message { peer, tag, .. }, .. } => {
                format!("wait {peer} {rank} {tag}")
            }
            Record::Collective { pattern, root, bytes, blocks } => match blocks {
                None => regular(pattern, root, bytes, part.header.ranks),
                Some((sent, received)) => irregular(pattern, root, bytes, &sent, &received),
            },
            _ => continue,
        };
        put(&mut flops, &action)?;
    }
    Ok(put(&mut flops, "finalize")?)
}

/// The 0 in a reduction is the flops that it takes.
fn regular(pattern: Pattern, root: u32, bytes: u64, ranks: u32) -> String {
    let block = bytes / u64::from(ranks);
    match pattern {
        Pattern::Barrier => "barrier".into(),
        Pattern::Bcast => format!("bcast {bytes} {root}"),
        Pattern::Reduce => format!("reduce {bytes} 0 {root}"),
        Pattern::Allreduce => format!("allreduce {bytes} 0"),
        Pattern::Scan => format!("scan {bytes} 0"),
        Pattern::Exscan => format!("exscan {bytes} 0"),
        Pattern::Gather => format!("gather {bytes} {bytes} {root}"),
        Pattern::Allgather => format!("allgather {bytes} {bytes}"),
        Pattern::Scatter => format!("scatter {bytes} {bytes} {root}"),
        Pattern::Alltoall => format!("alltoall {block} {block}"),
        Pattern::ReduceScatter => format!("reducescatter {} 0", list(&vec![block; ranks as usize])),
    }
}

fn irregular(pattern: Pattern, root: u32, bytes: u64, sent: &[u64], received: &[u64]) -> String {
    let received_bytes = received.iter().copied().fold(0, u64::saturating_add);
    let (sent, received) = (list(sent), list(received));
    match pattern {
        Pattern::Gather => format!("gatherv {bytes} {received} {root}"),
        Pattern::Allgather => format!("allgatherv {bytes} {received}"),
        Pattern::Scatter => format!("scatterv {sent} {bytes} {root}"),
        Pattern::Alltoall => format!("alltoallv {bytes} {sent} {received_bytes} {received}"),
        _ => format!("reducescatter {received} 0"),
    }
}

fn list(sizes: &[u64]) -> String {
    sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(" ")
}

/// What each posted receive got in the end. It is on disk, since a run may post any number.
struct Outcomes(File);

#[derive(Clone, Copy, bytemuck::Pod, Zeroable)]
#[repr(C, packed)]
struct Outcome {
    has_completed: u8,
    message: Message,
}

impl Outcomes {
    fn of(part: &Part) -> Result<Self> {
        let path = part.path.with_file_name("outcomes");
        let file =
            File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
        fs::remove_file(path)?;
        let mut records = part.records()?;
        while let Some(record) = records.next()? {
            if let Record::Received { message, posting: Some(posting), .. } = record {
                let outcome = Outcome { has_completed: 1, message };
                file.write_all_at(bytemuck::bytes_of(&outcome), Self::offset(posting))?;
            }
        }
        Ok(Self(file))
    }

    fn get(&self, posting: u64) -> Result<Option<Message>> {
        let mut outcome = Outcome::zeroed();
        self.0.read_at(bytemuck::bytes_of_mut(&mut outcome), Self::offset(posting))?;
        Ok((outcome.has_completed == 1).then_some(outcome.message))
    }

    fn offset(posting: u64) -> u64 {
        posting.saturating_mul(size_of::<Outcome>() as u64)
    }
}
