//! Paje, with the names of types and containers that SimGrid's SMPI uses.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Write;
use std::rc::Rc;

use anyhow::Result;

use crate::merge::{COMPUTING, Change, Event, Extent, SLEEPING, for_each_event};
use crate::{HELPER_THREAD, Part, Reading};

pub fn write(parts: &[Part], last_readings: &[Reading], out: &mut impl Write) -> Result<()> {
    out.write_all(include_bytes!("preamble.paje"))?;
    let mut writer =
        Writer { out, containers: BTreeSet::new(), states: BTreeSet::new(), link_time: 0, end: 0 };
    for part in parts {
        writer.container(part.header.rank, 0, 0)?;
    }
    for_each_event(parts, last_readings, |event| writer.add(event))?;
    for container in &writer.containers {
        writeln!(writer.out, "5 {} MPI {container}", Seconds(writer.end))?;
    }
    Ok(())
}

struct Writer<'a, W> {
    out: &'a mut W,
    containers: BTreeSet<Container>,
    states: BTreeSet<Rc<str>>,
    link_time: u64,
    end: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Container {
    rank: u32,
    thread: u32,
}

impl<W: Write> Writer<'_, W> {
    fn add(&mut self, event: &Event) -> Result<()> {
        let container = self.container(event.rank, event.thread, event.time)?;
        let (out, time) = (&mut *self.out, Seconds(event.time));
        let rank = Container { rank: event.rank, thread: 0 };
        self.end = self.end.max(event.time);
        match &event.change {
            Change::Begin(name, extent) => {
                let text = quoted(name);
                if self.states.insert(name.clone()) {
                    writeln!(out, "3 MPI_STATE {text} \"{}\"", colour(name))?;
                }
                match extent {
                    None => writeln!(out, "6 {time} MPI_STATE {container} {text}"),
                    Some(Extent { bytes, communicator, .. }) => {
                        let communicator = quoted(communicator);
                        writeln!(
                            out,
                            "12 {time} MPI_STATE {container} {text} {bytes} {communicator}"
                        )
                    }
                }
            }
            Change::End => writeln!(out, "7 {time} MPI_STATE {container}"),
            Change::Category(name) if name.is_empty() => writeln!(out, "9 {time} CATEGORY {rank}"),
            Change::Category(name) => writeln!(out, "8 {time} CATEGORY {rank} {}", quoted(name)),
            Change::Departure { arrow, message } | Change::Arrival { arrow, message } => {
                // Links must be in order, and a send is recorded late if another thread came between.
                self.link_time = self.link_time.max(event.time);
                let (time, bytes, tag) = (Seconds(self.link_time), message.bytes, message.tag);
                match event.change {
                    Change::Departure { .. } => {
                        writeln!(out, "10 {time} MPI_LINK 0 PTP {container} {arrow} {bytes} {tag}")
                    }
                    _ => writeln!(out, "11 {time} MPI_LINK 0 PTP {container} {arrow}"),
                }
            }
        }?;
        Ok(())
    }

    fn container(&mut self, rank: u32, thread: u32, time: u64) -> Result<Container> {
        let container = Container { rank, thread };
        if self.containers.insert(container) {
            writeln!(self.out, "4 {} MPI 0 {container}", Seconds(time))?;
        }
        Ok(container)
    }
}

/// Paje has no escapes, so what would end a string or a line is spelt out.
fn quoted(name: &str) -> String {
    let spell = |character: char| match character {
        '"' => "\\x22".into(),
        _ if character.is_control() => character.escape_default().to_string(),
        _ => character.to_string(),
    };
    format!("\"{}\"", name.chars().map(spell).collect::<String>())
}

/// Red, green and blue.
fn colour(state: &str) -> &'static str {
    let has = |words: &[&str]| words.iter().any(|word| state.to_lowercase().contains(word));
    match state {
        COMPUTING => "0.67 0.71 0.75",
        SLEEPING => "0.9 0.9 0.9",
        _ if has(&["wait", "test", "probe", "polling"]) => "0.84 0.37 0",
        _ if has(&["send", "recv"]) => "0 0.45 0.7",
        _ if has(&["barrier", "bcast", "reduce", "scan", "gather", "scatter", "alltoall"]) => {
            "0.9 0.62 0"
        }
        _ => "0 0.62 0.45",
    }
}

impl fmt::Display for Container {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.thread {
            0 => write!(formatter, "rank-{}", self.rank),
            HELPER_THREAD => write!(formatter, "rank-{}.helper", self.rank),
            thread => write!(formatter, "rank-{}.{thread}", self.rank),
        }
    }
}

/// Shows nanoseconds as seconds.
struct Seconds(u64);

impl fmt::Display for Seconds {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{:09}", self.0 / 1_000_000_000, self.0 % 1_000_000_000)
    }
}
