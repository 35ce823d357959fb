//! Follows operations from their start to their completion, and requests to their end.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tessera_hook_records::check::{
    Completion, Kind, Message, Mode, OperationId, Outcome, Record, SiteId,
};
use tessera_sdk::hook::Status;

use crate::buffers::{Buffers, WatchId};
use crate::log::Log;
use crate::work::{Usage, Work};

/// `MPI_REQUEST_NULL` in the standard ABI.
pub const REQUEST_NULL: i64 = 0x180;

#[derive(Default)]
pub struct Requests(pub FxHashMap<i64, Request>);

/// What a call has asked for. A blocking call has one too, without a handle.
#[derive(Default)]
pub struct Request {
    pub work: Work,
    pub is_persistent: bool,
    pub active: Option<Active>,
}

pub struct Active {
    /// The number of the first of the work's operations. The others follow it.
    pub first_operation: OperationId,
    pub watches: Range<WatchId>,
    pub was_cancel_tried: bool,
}

/// How a request has come to be complete.
#[derive(Clone, Copy)]
pub struct Ending {
    pub site: SiteId,
    pub completion: Completion,
    /// There is none after most errors.
    pub status: Option<Status>,
}

impl Request {
    /// It is for just before the library starts the operations.
    pub fn start(&mut self, log: &mut Log, buffers: &mut Buffers, outlasts_call: bool) {
        let work = &self.work;
        buffers.check(log, work);
        let is_one_sided = self.is_one_sided();
        for buffer in work.buffers.iter().filter(|buffer| !buffer.is_written() || is_one_sided) {
            buffers.note_local_access(log, work.site, buffer);
        }
        let watches = if outlasts_call { buffers.watch(work) } else { 0..0 };
        let first_operation =
            work.records.iter().map(|record| log.start(record)).reduce(u64::min).unwrap_or(0);
        self.active = Some(Active { first_operation, watches, was_cancel_tried: false });
    }

    pub fn complete(
        &mut self,
        log: &mut Log,
        buffers: &mut Buffers,
        Ending { site, completion, status }: Ending,
    ) {
        let Some(Active { first_operation, watches, .. }) = self.active.take() else { return };
        let was_cancelled = status.is_some_and(|status| status.was_cancelled);
        let received = status.map(|status| if was_cancelled { 0 } else { status.envelope.size });
        watches.for_each(|id| buffers.release(log, id, site, received));
        for (operation, record) in (first_operation..).zip(&self.work.records) {
            let outcome = match record {
                Record::Send(_) | Record::Receive(_) if was_cancelled => Some(Outcome::Withdrawn),
                Record::Receive(Message { peer: None, .. } | Message { tag: None, .. }) => {
                    self.matched(status)
                }
                _ => None,
            };
            outcome.into_iter().for_each(|outcome| log.put(&Record::Outcome(operation, outcome)));
            log.put_now(&Record::Complete { operation, site, completion });
        }
        for buffer in self.work.buffers.iter().filter(|it| it.is_written() && !self.is_one_sided())
        {
            if buffer.usage != Usage::Received || received == Some(buffer.region().size() as usize)
            {
                buffers.note_local_access(log, self.work.site, buffer);
            }
        }
    }

    fn matched(&self, status: Option<Status>) -> Option<Outcome> {
        let envelope = status?.envelope;
        Some(Outcome::Matched {
            source: self.work.scope.as_ref()?.peer(envelope.source.into())?,
            tag: envelope.tag,
        })
    }

    /// The library has refused to start the operations.
    pub fn withdraw(&mut self, log: &mut Log, buffers: &mut Buffers) {
        if let Some(active) = self.active.take() {
            active.watches.clone().for_each(|id| buffers.release(log, id, self.work.site, Some(0)));
            self.operations(&active)
                .for_each(|it| log.put(&Record::Outcome(it, Outcome::Withdrawn)));
        }
    }

    /// The program has freed it, at the place that `site` gives.
    pub fn free(
        mut self,
        log: &mut Log,
        buffers: &mut Buffers,
        site: impl FnOnce(&mut Log) -> SiteId,
    ) {
        // The next flush completes a one-sided operation all the same.
        let Some(active) = self.active.take().filter(|_| !self.is_one_sided()) else { return };
        let site = site(log);
        active.watches.clone().for_each(|id| buffers.abandon(id));
        for operation in self.operations(&active) {
            log.put_now(&match active.was_cancel_tried {
                true => Record::Outcome(operation, Outcome::Unknown),
                false => Record::Freed(operation, site),
            });
        }
        if !active.was_cancel_tried && self.work.buffers.iter().any(|buffer| buffer.is_written()) {
            let text = "A request is freed while it is active, so nothing tells when its data has arrived.";
            log.find(Kind::FreedRequest, &[self.work.site, site], text);
        }
    }

    fn operations(&self, active: &Active) -> Range<OperationId> {
        active.first_operation..active.first_operation + self.work.records.len() as u64
    }

    fn is_one_sided(&self) -> bool {
        matches!(self.work.records[..], [Record::Access(_)])
    }

    pub fn receives(&self) -> bool {
        matches!(self.work.records[..], [Record::Receive(Message { mode: Mode::Standard, .. }), ..])
    }
}

impl Requests {
    pub fn report_remaining(&self, log: &mut Log) {
        for Request { work, active, .. } in self.0.values() {
            match active {
                Some(_) => {
                    log.find(Kind::LostRequest, &[work.site], "A request is never completed.")
                }
                None => log.find(Kind::Leak, &[work.site], "A request is never freed."),
            }
        }
        for request in self.0.values() {
            let cancelled = request.active.iter().filter(|active| active.was_cancel_tried);
            let operations = cancelled.flat_map(|active| request.operations(active));
            operations.for_each(|it| log.put(&Record::Outcome(it, Outcome::Unknown)));
        }
    }
}
