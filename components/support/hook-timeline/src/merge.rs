//! The records of all ranks as one series of events, in order of time on rank 0's clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use crate::arrows::Arrows;
use crate::{Header, Message, Reading, Record};
use crate::{Part, Reader};

pub const COMPUTING: &str = "computing";
pub const SLEEPING: &str = "sleeping";

pub struct Event {
    /// Nanoseconds since the first rank began, or of virtual time.
    pub time: u64,
    pub rank: u32,
    pub thread: u32,
    pub change: Change,
}

pub enum Change {
    Begin(Rc<str>, Option<Extent>),
    End,
    /// The empty name stands for none.
    Category(String),
    /// Each of these two comes just once for an arrow's number, and only if the other does.
    Departure {
        arrow: u64,
        message: Message,
    },
    Arrival {
        arrow: u64,
        message: Message,
    },
}

/// How much a collective moves, and among whom.
pub struct Extent {
    pub bytes: u64,
    pub communicator: Rc<str>,
    pub ranks: u32,
}

/// Shows `visit` every event.
pub fn for_each_event(
    parts: &[Part],
    last_readings: &[Reading],
    mut visit: impl FnMut(&Event) -> Result<()>,
) -> Result<()> {
    // A reader of Paje refuses an arrow with one end, so those have to be known beforehand.
    let loose = merge(parts, last_readings, |_| Ok(()))?.into_loose();
    merge(parts, last_readings, |event| match event.change {
        Change::Departure { arrow, .. } | Change::Arrival { arrow, .. }
            if loose.contains(&arrow) =>
        {
            Ok(())
        }
        _ => visit(event),
    })?;
    Ok(())
}

fn merge(
    parts: &[Part],
    last_readings: &[Reading],
    mut visit: impl FnMut(&Event) -> Result<()>,
) -> Result<Arrows> {
    let starts = parts.iter().map(|Part { header, .. }| match header.is_virtual {
        true => 0.0,
        false => header.start + header.first_reading.offset,
    });
    let origin = starts.fold(f64::INFINITY, f64::min);
    let (mut tracks, mut queue, mut arrows) = (Vec::new(), BinaryHeap::new(), Arrows::default());
    for (index, part) in parts.iter().enumerate() {
        let clock = Clock::new(&part.header, last_readings, origin);
        tracks.push(Track::new(part, clock)?);
        queue.extend(tracks[index].advance()?.map(|time| Reverse((time, index))));
    }
    while let Some(Reverse((_, index))) = queue.pop() {
        let track = &mut tracks[index];
        let Some((mut event, overtaken)) = track.next.take() else { continue };
        match &mut event.change {
            Change::Departure { arrow, message } => *arrow = arrows.send(event.rank, *message),
            Change::Arrival { arrow, message } => {
                *arrow = arrows.receive(event.rank, *message, overtaken);
            }
            _ => {}
        }
        visit(&event)?;
        queue.extend(track.advance()?.map(|time| Reverse((time, index))));
    }
    Ok(arrows)
}

/// Turns a rank's times into the trace's.
struct Clock {
    first: Reading,
    /// How fast the offset grows.
    drift: f64,
    origin: f64,
}

impl Clock {
    fn new(header: &Header, last_readings: &[Reading], origin: f64) -> Self {
        let first = header.first_reading;
        let last = last_readings.get(header.rank as usize).filter(|last| last.time > first.time);
        let drift =
            last.map_or(0.0, |last| (last.offset - first.offset) / (last.time - first.time));
        Self { first, drift, origin }
    }

    fn nanoseconds(&self, time: f64) -> u64 {
        let offset = self.first.offset + self.drift * (time - self.first.time);
        ((time + offset - self.origin) * 1e9).round() as u64
    }
}

/// One rank's events.
struct Track {
    rank: u32,
    records: Reader,
    clock: Clock,
    names: Vec<Rc<str>>,
    thread: u32,
    /// The time of each thread's latest event.
    latest: FxHashMap<u32, u64>,
    /// The end of a stretch whose beginning is the current event.
    stretch_end: Option<f64>,
    /// With how many receives it has overtaken, if it is an arrival.
    next: Option<(Event, u32)>,
}

impl Track {
    fn new(part: &Part, clock: Clock) -> Result<Self> {
        Ok(Self {
            rank: part.header.rank,
            records: part.records()?,
            clock,
            names: Vec::new(),
            thread: 0,
            latest: FxHashMap::default(),
            stretch_end: None,
            next: None,
        })
    }

    /// Reads the next event, and gives its time.
    fn advance(&mut self) -> Result<Option<u64>> {
        let Some((time, change, overtaken)) = self.read()? else { return Ok(None) };
        let latest = self.latest.entry(self.thread).or_default();
        *latest = self.clock.nanoseconds(time).max(*latest);
        let event = Event { time: *latest, rank: self.rank, thread: self.thread, change };
        self.next = Some((event, overtaken));
        Ok(Some(*latest))
    }

    fn name(&self, number: u32) -> Result<Rc<str>> {
        self.names.get(number as usize).cloned().with_context(|| self.records.damaged())
    }

    fn read(&mut self) -> Result<Option<(f64, Change, u32)>> {
        if let Some(end) = self.stretch_end.take() {
            return Ok(Some((end, Change::End, 0)));
        }
        let mut extent = None;
        while let Some(record) = self.records.next()? {
            let mut stretch = |start, end, name: &str| {
                self.stretch_end = Some(end);
                (start, Change::Begin(name.into(), None), 0)
            };
            return Ok(Some(match record {
                Record::Name(name) => {
                    self.names.push(name.into());
                    continue;
                }
                Record::Thread(thread) => {
                    self.thread = thread;
                    continue;
                }
                Record::Extent { bytes, communicator, ranks } => {
                    extent = Some(Extent { bytes, communicator: self.name(communicator)?, ranks });
                    continue;
                }
                Record::Begin { time, name } => (time, Change::Begin(self.name(name)?, extent), 0),
                Record::End { time } => (time, Change::End, 0),
                Record::Computing { start, end, .. } => stretch(start, end, COMPUTING),
                Record::Sleeping { start, end } => stretch(start, end, SLEEPING),
                Record::Category { time, name } => (time, Change::Category(name), 0),
                Record::Sent { time, message, .. } => {
                    (time, Change::Departure { arrow: 0, message }, 0)
                }
                Record::Received { time, message, overtaken, .. } => {
                    (time, Change::Arrival { arrow: 0, message }, overtaken)
                }
                _ => continue,
            }));
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_off_and_drifts_is_brought_to_rank_zeros() {
        let first_reading = Reading { time: 1000.0, offset: -990.0 };
        let header = Header { first_reading, ..Header::default() };
        let clock = Clock::new(&header, &[Reading { time: 1100.0, offset: -990.001 }], 10.0);
        let times = [1000.0, 1050.0, 1100.0].map(|time| clock.nanoseconds(time));
        assert_eq!(times, [0, 49_999_500_000, 99_999_000_000]);
    }
}
