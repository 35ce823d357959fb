//! Any launcher that speaks the PMI-1 wire protocol: Hydra, Slurm's `pmi2` plugin, Flux.

use std::fmt::Write;

use super::{Joined, Launcher, Membership, cores_of_parent};
use crate::channel::Channel;
use crate::pmi::{Line, MAPPING_KEY};
use crate::protocol::Message;
use crate::{Error, Layout, Result, memory_domain, stable_hash};

/// Ends a piece of a value that another piece follows.
const CONTINUED: char = '+';
/// Ends the last piece, which is thus never empty.
const COMPLETE: char = '.';
/// Servers read a whole command into 1,024 bytes, whatever they say that a value may hold.
const MAX_PIECE: usize = 700;

struct Pmi1 {
    channel: Channel,
    rank: u32,
    store: String,
    bytes_per_piece: usize,
}

/// Joins over a connection that we made, on which the launcher first says who we are.
pub fn join_by_id(channel: Channel, id: u32) -> Result<Joined> {
    ask(&channel, &format!("cmd=initack pmiid={id}"), "initack")?;
    let size = expect(&channel, "set")?.parse("size")?;
    let rank = expect(&channel, "set")?.parse("rank")?;
    let _debug = expect(&channel, "set")?;
    join(channel, rank, size)
}

pub fn join(channel: Channel, rank: u32, size: u32) -> Result<Joined> {
    if rank >= size {
        return Err(Error::BadVariable { name: "PMI_RANK", value: rank.to_string() });
    }
    let ask = |request, reply| ask(&channel, request, reply);
    check(ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init")?)?;
    let value_limit: usize = ask("cmd=get_maxes", "maxes")?.parse("vallen_max")?;
    let store: String = ask("cmd=get_my_kvsname", "my_kvsname")?.parse("kvsname")?;
    // Each is -1 when the launcher does not know it.
    let appnum = ask("cmd=get_appnum", "appnum")?.parse("appnum").ok();
    let universe_size = ask("cmd=get_universe_size", "universe_size")?.parse("size").ok();

    let job = stable_hash(store.as_bytes());
    let bytes_per_piece = value_limit.clamp(4, MAX_PIECE) / 2 - 1;
    let launcher = Pmi1 { channel, rank, store, bytes_per_piece };
    let layout = launcher.layout(size)?;
    let cores_on_host = cores_of_parent();
    Ok((
        Box::new(launcher),
        Membership {
            job,
            rank,
            appnum,
            universe_size,
            cores_on_host,
            layout,
            has_spare_hosts: false,
            parent_port: None,
        },
    ))
}

impl Pmi1 {
    fn layout(&self, size: u32) -> Result<Layout> {
        if let Some(layout) = self.get(MAPPING_KEY)?.and_then(|text| Layout::parse(&text, size)) {
            return Ok(layout);
        }
        // Launchers leave out a mapping that is too long for a value.
        self.put(&format!("host-{}", self.rank), &memory_domain().to_string())?;
        self.fence()?;
        let host = |rank| {
            let domain = self.get(&format!("host-{rank}"))?;
            domain.and_then(|domain| domain.parse().ok()).ok_or(Error::NoCard(rank))
        };
        Ok(Layout::from_hosts((0..size).map(host).collect::<Result<Vec<u64>>>()?))
    }

    fn put(&self, key: &str, value: &str) -> Result<()> {
        let request = format!("cmd=put kvsname={} key={key} value={value}", self.store);
        check(ask(&self.channel, &request, "put_result")?)
    }

    fn get(&self, key: &str) -> Result<Option<String>> {
        let request = format!("cmd=get kvsname={} key={key}", self.store);
        let reply = ask(&self.channel, &request, "get_result")?;
        Ok(reply.get("value").filter(|_| reply.succeeded()).map(String::from))
    }
}

impl Launcher for Pmi1 {
    fn publish(&self, mut card: &[u8]) -> Result<()> {
        for index in 0.. {
            let piece;
            (piece, card) = card.split_at(card.len().min(self.bytes_per_piece));
            let end = if card.is_empty() { COMPLETE } else { CONTINUED };
            self.put(&format!("card-{}-{index}", self.rank), &format!("{}{end}", to_hex(piece)))?;
            if end == COMPLETE {
                break;
            }
        }
        Ok(())
    }

    fn fence(&self) -> Result<()> {
        check(ask(&self.channel, "cmd=barrier_in", "barrier_out")?)
    }

    fn card(&self, rank: u32) -> Result<Option<Vec<u8>>> {
        let mut card = Vec::new();
        for index in 0.. {
            let Some(mut piece) = self.get(&format!("card-{rank}-{index}"))? else {
                return Ok(None);
            };
            let end = piece.pop();
            card.extend(from_hex(&piece).ok_or(Error::Protocol(piece))?);
            if end != Some(CONTINUED) {
                break;
            }
        }
        Ok(Some(card))
    }

    fn leave(&self) {
        // The process is exiting either way.
        let _ = ask(&self.channel, "cmd=finalize", "finalize_ack");
    }

    fn abort(&self, status: i32) {
        let _ = self.channel.send(format!("cmd=abort exitcode={status}\n").as_bytes());
    }
}

fn ask(channel: &Channel, request: &str, reply: &str) -> Result<Line> {
    channel.send(format!("{request}\n").as_bytes())?;
    expect(channel, reply)
}

fn expect(channel: &Channel, command: &str) -> Result<Line> {
    match channel.receive()? {
        Message::Pmi(line) if line.command() == command => Ok(line),
        other => Err(Error::Protocol(format!("{other:?} in place of `{command}`"))),
    }
}

fn check(reply: Line) -> Result<()> {
    if reply.succeeded() { Ok(()) } else { Err(Error::Protocol(reply.0)) }
}

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok())
        .collect()
}
