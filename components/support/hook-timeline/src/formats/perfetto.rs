//! Chrome's trace events in JSON, which Perfetto opens. A rank is a process.

use std::fmt::Arguments;
use std::io::Write;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use crate::Part;
use crate::merge::{Change, Event, Extent, for_each_event};
use crate::{HELPER_THREAD, Message, Reading};

/// The thread that stands for the track of a rank's categories.
const CATEGORIES: u32 = u32::MAX;

pub fn write(parts: &[Part], last_readings: &[Reading], out: &mut impl Write) -> Result<()> {
    let first = &parts[0].header;
    let about = json!({
        "version": 1, "program": first.program, "ranks": first.ranks, "virtual_time": first.is_virtual,
    });
    write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#)?;
    for (index, Part { header, .. }) in parts.iter().enumerate() {
        let (comma, pid) = (if index == 0 { "" } else { "," }, process_id(header.rank));
        let name = json!(format!("rank {} on {}", header.rank, header.host));
        write!(out, "{comma}\n{}", metadata("process_name", pid, pid, json!({ "name": name })))?;
    }
    let (threads, categorised) = Default::default();
    let mut tracks = Tracks { out, last_id: first.ranks.into(), threads, categorised };
    for_each_event(parts, last_readings, |event| tracks.add(event))?;
    Ok(writeln!(out, "\n]}}")?)
}

struct Tracks<'a, W> {
    out: &'a mut W,
    last_id: u64,
    /// The thread id for a rank's thread. No two in the trace may be alike.
    threads: FxHashMap<(u32, u32), u64>,
    /// The ranks that are in a category.
    categorised: FxHashSet<u32>,
}

impl<W: Write> Tracks<'_, W> {
    fn add(&mut self, event: &Event) -> Result<()> {
        let thread = event.thread;
        match &event.change {
            Change::Begin(name, None) => self.begin(event, thread, name),
            Change::Begin(name, Some(Extent { bytes, communicator, ranks })) => {
                let args =
                    json!({ "bytes": bytes, "communicator": &**communicator, "ranks": ranks });
                self.put(
                    event,
                    thread,
                    format_args!(r#""ph":"B","name":{},"args":{args}"#, json!(&**name)),
                )
            }
            Change::End => self.put(event, thread, format_args!(r#""ph":"E""#)),
            Change::Category(name) => {
                if self.categorised.remove(&event.rank) {
                    self.put(event, CATEGORIES, format_args!(r#""ph":"E""#))?;
                }
                if !name.is_empty() {
                    self.categorised.insert(event.rank);
                    self.begin(event, CATEGORIES, name)?;
                }
                Ok(())
            }
            &Change::Departure { arrow, message } => {
                self.arrow_end(event, arrow, message, ["sent", "to", r#""ph":"s""#])
            }
            &Change::Arrival { arrow, message } => {
                self.arrow_end(event, arrow, message, ["received", "from", r#""ph":"f","bp":"e""#])
            }
        }
    }

    /// Perfetto points an arrow at whichever of its two slices begins later, and a receive often
    /// begins before its send. So each end has a slice of its own, which takes no time.
    fn arrow_end(
        &mut self,
        event: &Event,
        arrow: u64,
        Message { peer, tag, bytes, .. }: Message,
        [name, peer_is, phase]: [&str; 3],
    ) -> Result<()> {
        let mut put = |fields: Arguments| self.put(event, event.thread, fields);
        put(format_args!(
            r#""ph":"B","name":"{name}","args":{{"{peer_is}":{peer},"tag":{tag},"bytes":{bytes}}}"#
        ))?;
        put(format_args!(r#"{phase},"cat":"mpi","name":"message","id":{arrow}"#))?;
        put(format_args!(r#""ph":"E""#))
    }

    fn begin(&mut self, event: &Event, thread: u32, name: &str) -> Result<()> {
        self.put(event, thread, format_args!(r#""ph":"B","name":{}"#, json!(name)))
    }

    fn put(&mut self, event: &Event, thread: u32, fields: Arguments) -> Result<()> {
        let (pid, tid) = (process_id(event.rank), self.thread_id(event.rank, thread)?);
        let (micros, nanos) = (event.time / 1000, event.time % 1000);
        Ok(write!(
            self.out,
            ",\n{{\"pid\":{pid},\"tid\":{tid},\"ts\":{micros}.{nanos:03},{fields}}}"
        )?)
    }

    fn thread_id(&mut self, rank: u32, thread: u32) -> Result<u64> {
        if let Some(&id) = self.threads.get(&(rank, thread)) {
            return Ok(id);
        }
        self.last_id += u64::from(thread != 0);
        let (id, name) = match thread {
            0 => (process_id(rank), "calls".into()),
            CATEGORIES => (self.last_id, "category".into()),
            HELPER_THREAD => (self.last_id, "helper".into()),
            _ => (self.last_id, format!("calls of thread {thread}")),
        };
        self.threads.insert((rank, thread), id);
        let name = metadata("thread_name", process_id(rank), id, json!({ "name": name }));
        write!(self.out, ",\n{name}")?;
        Ok(id)
    }
}

/// Perfetto takes process 0 for the kernel's idle task.
fn process_id(rank: u32) -> u64 {
    u64::from(rank) + 1
}

fn metadata(name: &str, pid: u64, tid: u64, args: serde_json::Value) -> serde_json::Value {
    json!({ "ph": "M", "name": name, "pid": pid, "tid": tid, "args": args })
}
