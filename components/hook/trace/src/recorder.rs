//! Records what each thread is doing: a call, computing, sleeping or polling.
//!
//! A loop may test millions of times. So a test or probe is held back until it ends, and those that
//! find nothing run together into one spell of polling.

use tessera_hook_calls::{Collective, PerProcedure, Role};
use tessera_hook_timeline::{HELPER_THREAD, Record};
use tessera_sdk::hook::{Activity, ActivityKind, ArgumentsHandle, Call, Procedure};
use tessera_sdk::{ErrorClass, HostHandle};

use crate::messages::{Messages, Moment};
use crate::spool::Spool;
use crate::usage::Usage;

/// More seconds than this between two polls are work of their own.
const LONGEST_PAUSE: f64 = 10e-6;

pub struct Recorder {
    host: &'static HostHandle,
    entries: PerProcedure<Entry>,
    timeline: Timeline,
    messages: Messages,
}

struct Entry {
    name: u32,
    role: Role,
    is_poll: bool,
    /// Reading the clock is a part of computing.
    is_clock: bool,
    is_buffered: bool,
}

struct Timeline {
    spool: Spool,
    /// Flops in a second. In virtual time there is none, as the simulator tells what happens.
    host_speed: Option<f64>,
    polling: u32,
    helping: u32,
    threads: Vec<Thread>,
    current: usize,
    has_category: bool,
}

#[derive(Default)]
struct Thread {
    calls: Vec<Begun>,
    /// Since when it has been between calls, as far as that is not recorded yet.
    outside_since: Option<f64>,
    is_polling: bool,
    /// The name of a poll that is going on, and not recorded yet.
    held_back: Option<u32>,
    usage: Usage,
}

struct Begun {
    start: f64,
    /// The handles that the call may overwrite.
    handles: Vec<i64>,
}

impl Recorder {
    pub fn new(host: &'static HostHandle, mut spool: Spool, host_speed: Option<f64>) -> Self {
        let [polling, helping] = ["polling", "helping"].map(|name| spool.define(name));
        let threads = vec![Thread::default()];
        let timeline = Timeline {
            spool,
            host_speed,
            polling,
            helping,
            threads,
            current: 0,
            has_category: false,
        };
        Self { host, entries: PerProcedure::default(), timeline, messages: Messages::new(host) }
    }

    pub fn enter(&mut self, call: &Call<'_>) {
        let timeline = &mut self.timeline;
        let entry =
            self.entries.get(call.procedure, || Entry::of(call.procedure, &mut timeline.spool));
        if entry.is_clock {
            return;
        }
        let now = self.host.now();
        timeline.switch_to(call.thread);
        timeline.release_held_back();
        let is_held_back = entry.is_poll && timeline.thread().calls.is_empty();
        if !(is_held_back && timeline.goes_on_polling(now)) {
            timeline.come_inside(now);
        }
        if let Role::Collective(collective, _) = &entry.role {
            timeline.describe(collective, call.arguments);
        }
        match is_held_back {
            true => timeline.thread().held_back = Some(entry.name),
            false => timeline.spool.put(Record::Begin { time: now, name: entry.name }),
        }
        let handles = self.messages.enter(&entry.role, call.arguments);
        timeline.thread().calls.push(Begun { start: now, handles });
    }

    pub fn exit(&mut self, call: &Call<'_>, error: Option<ErrorClass>) {
        let timeline = &mut self.timeline;
        let entry =
            self.entries.get(call.procedure, || Entry::of(call.procedure, &mut timeline.spool));
        if entry.is_clock {
            return;
        }
        let now = self.host.now();
        timeline.switch_to(call.thread);
        let thread = timeline.thread();
        let is_in_vain =
            thread.held_back.is_some() && error.is_none() && !entry.role.has_found(call.arguments);
        if !is_in_vain {
            timeline.release_held_back();
        }
        let Some(Begun { start, handles }) = timeline.thread().calls.pop() else { return };
        if is_in_vain {
            timeline.poll_from(start);
        } else {
            // A message that was too long is gone all the same.
            if matches!(error, None | Some(ErrorClass::TRUNCATE | ErrorClass::IN_STATUS)) {
                let (name, is_buffered, spool) =
                    (entry.name, entry.is_buffered, &mut timeline.spool);
                let arguments = call.arguments;
                let moment = Moment { arguments, name, is_buffered, start, end: now, spool };
                self.messages.exit(&entry.role, &handles, moment);
            }
            timeline.spool.put(Record::End { time: now });
        }
        self.messages.recycle(handles);
        timeline.go_outside(now);
    }

    pub fn set_category(&mut self, name: &str) {
        let (timeline, time) = (&mut self.timeline, self.host.now());
        // Another thread's usage cannot be read from this one.
        if timeline.threads.len() == 1 && timeline.thread().calls.is_empty() {
            timeline.come_inside(time);
            timeline.go_outside(time);
        }
        timeline.has_category = !name.is_empty();
        timeline.spool.put(Record::Category { time, name: name.into() });
    }

    pub fn note_activity(&mut self, &Activity { kind, start, end, flops, .. }: &Activity) {
        let record = match kind {
            ActivityKind::COMPUTING if self.timeline.goes_on_polling(end) => return,
            ActivityKind::COMPUTING => Record::Computing { start, end, flops },
            ActivityKind::SLEEPING => Record::Sleeping { start, end },
            ActivityKind::HELPED => return self.timeline.note_help(start, end),
            _ => return,
        };
        self.timeline.stop_polling(start);
        self.timeline.spool.put(record);
    }

    pub fn finish(mut self) -> Spool {
        if self.timeline.has_category {
            self.set_category("");
        }
        let (mut timeline, time) = (self.timeline, self.host.now());
        timeline.come_inside(time);
        for _ in 0..timeline.thread().calls.len() {
            timeline.spool.put(Record::End { time });
        }
        timeline.spool
    }
}

impl Entry {
    #[cold]
    fn of(procedure: &Procedure, spool: &mut Spool) -> Self {
        let (name, role) = (procedure.name(), Role::of(procedure));
        Self {
            name: spool.define(name),
            role,
            is_poll: role.is_poll(),
            is_clock: matches!(name, "MPI_Wtime" | "MPI_Wtick"),
            is_buffered: name.to_ascii_lowercase().contains("bsend"),
        }
    }
}

impl Timeline {
    #[inline]
    fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current]
    }

    #[inline]
    fn switch_to(&mut self, thread: usize) {
        if thread != self.current {
            self.threads.resize_with(self.threads.len().max(thread + 1), Thread::default);
            self.current = thread;
            self.spool.put(Record::Thread(thread as u32));
        }
    }

    fn note_help(&mut self, start: f64, end: f64) {
        self.spool.put(Record::Thread(HELPER_THREAD));
        self.spool.put(Record::Begin { time: start, name: self.helping });
        self.spool.put(Record::End { time: end });
        self.spool.put(Record::Thread(self.current as u32));
    }

    fn describe(&mut self, collective: &Collective, arguments: &ArgumentsHandle) {
        let comm = collective.comm;
        let Some((members, context)) = arguments.communicator(comm).zip(arguments.context(comm))
        else {
            return;
        };
        let name =
            arguments.name(comm, 0).unwrap_or_else(|| format!("unnamed communicator {context}"));
        let (bytes, communicator) = (collective.bytes(arguments), self.spool.define(&name));
        let ranks = (members.size() + members.remote_size().unwrap_or(0)) as u32;
        self.spool.put(Record::Extent { bytes, communicator, ranks });
    }

    /// Records the poll that is going on as a call after all.
    #[inline]
    fn release_held_back(&mut self) {
        let thread = self.thread();
        if let (Some(name), Some(&Begun { start, .. })) =
            (thread.held_back.take(), thread.calls.last())
        {
            self.come_inside(start);
            self.spool.put(Record::Begin { time: start, name });
        }
    }

    fn goes_on_polling(&mut self, now: f64) -> bool {
        let thread = self.thread();
        thread.is_polling && thread.outside_since.is_some_and(|since| now - since < LONGEST_PAUSE)
    }

    fn poll_from(&mut self, time: f64) {
        self.thread().held_back = None;
        if !std::mem::replace(&mut self.thread().is_polling, true) {
            self.spool.put(Record::Begin { time, name: self.polling });
        }
    }

    #[inline]
    fn stop_polling(&mut self, time: f64) {
        if std::mem::take(&mut self.thread().is_polling) {
            self.spool.put(Record::End { time });
        }
    }

    #[inline]
    fn go_outside(&mut self, now: f64) {
        let (is_real, thread) = (self.host_speed.is_some(), self.thread());
        if thread.calls.is_empty() {
            thread.outside_since = Some(now);
            if is_real {
                thread.usage.begin(now);
            }
        }
    }

    /// Records what the thread has done since its last call.
    #[inline]
    fn come_inside(&mut self, now: f64) {
        let Some(start) = self.thread().outside_since.take() else { return };
        self.stop_polling(start);
        let Some(host_speed) = self.host_speed else { return };
        // The order of the two is not known.
        let end = now - self.thread().usage.seconds_asleep(start, now);
        if end > start {
            self.spool.put(Record::Computing { start, end, flops: (end - start) * host_speed });
        }
        if end < now {
            self.spool.put(Record::Sleeping { start: end, end: now });
        }
    }
}
