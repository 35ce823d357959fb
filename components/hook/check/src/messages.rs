//! Describes sends, receives and probes.

use rustc_hash::FxHashMap;
use tessera_hook_calls::{Data, Transfer};
use tessera_hook_records::check::{Completion, Message, Mode, OperationId, Outcome, Record};
use tessera_sdk::hook::{Call, Procedure};
use tessera_sdk::pml::{ANY_SOURCE, ANY_TAG};

use crate::log::Log;
use crate::work::{Usage, Work};

/// Partitioned operations match only each other, so their tags are counted down from this one.
const FIRST_PARTITIONED_TAG: i32 = -16;

/// A procedure that sends, receives or does both. Each `usize` is the position of a parameter.
#[derive(Clone, Copy)]
pub struct Exchange {
    send: Option<(Transfer, Option<usize>)>,
    receive: Option<(Transfer, Option<usize>)>,
    mode: Mode,
    pub is_partitioned: bool,
}

/// The operations of the messages that probes have claimed, by their handles.
#[derive(Default)]
pub struct Claims(FxHashMap<i64, OperationId>);

impl Exchange {
    pub fn of(procedure: &Procedure, send: Option<Transfer>, receive: Option<Transfer>) -> Self {
        let name = procedure.name().to_ascii_lowercase();
        let modes =
            [("bsend", Mode::Buffered), ("ssend", Mode::Synchronous), ("rsend", Mode::Ready)];
        let mode = modes
            .into_iter()
            .find(|(word, _)| name.contains(word))
            .map_or(Mode::Standard, |it| it.1);
        let buffer = |name| procedure.position(name).or(procedure.position("buf"));
        Self {
            send: send.map(|send| (send, buffer("sendbuf"))),
            receive: receive.map(|receive| (receive, buffer("recvbuf"))),
            mode,
            is_partitioned: procedure.position("partitions").is_some(),
        }
    }

    /// The receive comes first, as whoever gets the message may count on it.
    pub fn describe(&self, log: &mut Log, call: &Call<'_>) -> Work {
        let mut work = Work::at(log.site(call));
        self.receive.and_then(|receive| self.add(log, call, &mut work, receive, false));
        self.send.and_then(|send| self.add(log, call, &mut work, send, true));
        work
    }

    fn add(
        &self,
        log: &mut Log,
        call: &Call<'_>,
        work: &mut Work,
        (transfer, buffer): (Transfer, Option<usize>),
        is_send: bool,
    ) -> Option<()> {
        let arguments = call.arguments;
        let (rank, tag) =
            (arguments.integer(transfer.rank, 0)?, arguments.integer(transfer.tag, 0)? as i32);
        let is_any_source = !is_send && rank == ANY_SOURCE.into();
        if rank < 0 && !is_any_source || tag < 0 && (is_send || tag != ANY_TAG) {
            return None;
        }
        let elements = log.elements(arguments, &transfer.data, 0)?;
        // `MPI_Sendrecv_replace` has one buffer for both.
        if !self.is_partitioned && work.buffers.iter().all(|other| Some(other.parameter) != buffer)
        {
            work.uses(
                arguments,
                buffer,
                if is_send { Usage::Read } else { Usage::Received },
                &elements,
            );
        }
        let scope = log.scope(arguments, transfer.comm)?;
        let peer = if is_any_source { None } else { Some(scope.peer(rank)?) };
        let tag = (tag >= 0).then(|| {
            if self.is_partitioned { FIRST_PARTITIONED_TAG.saturating_sub(tag) } else { tag }
        });
        let (context, mode) = match is_send {
            true => (transfer.peer(arguments)?.context, self.mode),
            false => (scope.context, Mode::Standard),
        };
        let message = Message {
            site: work.site,
            scope: scope.id,
            context,
            peer,
            tag,
            mode,
            data: Some(elements.amount),
        };
        work.records.push(if is_send { Record::Send(message) } else { Record::Receive(message) });
        work.scope = Some(scope);
        Some(())
    }
}

impl Claims {
    /// Records a probe that has ended, if it has found a message.
    pub fn probed(
        &mut self,
        log: &mut Log,
        call: &Call<'_>,
        comm: usize,
        status: usize,
        message: Option<usize>,
    ) -> Option<()> {
        let (arguments, given) =
            (call.arguments, |name| call.arguments.integer(call.procedure.position(name)?, 0));
        let envelope = arguments.status(status, 0)?.envelope;
        let scope = log.scope(arguments, comm)?;
        let (source, tag, site) =
            (scope.peer(envelope.source.into())?, envelope.tag, log.site(call));
        let operation = log.start(&Record::Receive(Message {
            site,
            scope: scope.id,
            context: scope.context,
            peer: (given("source")? >= 0).then_some(source),
            tag: (given("tag")? >= 0).then_some(tag),
            mode: if message.is_some() { Mode::Claim } else { Mode::Peek },
            data: None,
        }));
        if given("source")? < 0 || given("tag")? < 0 {
            log.put(&Record::Outcome(operation, Outcome::Matched { source, tag }));
        }
        let completion = Completion {
            was_awaited: given("flag").is_none(),
            ignores_status: arguments.ignores_status(),
        };
        log.put(&Record::Complete { operation, site, completion });
        self.0.insert(arguments.integer(message?, 0)?, operation);
        Some(())
    }

    /// Describes the receive of a message that was claimed.
    pub fn receive(&mut self, log: &mut Log, call: &Call<'_>, data: &Data, message: usize) -> Work {
        let (arguments, mut work) = (call.arguments, Work::at(log.site(call)));
        let operation = arguments.integer(message, 0).and_then(|handle| self.0.remove(&handle));
        if let Some((operation, elements)) = operation.zip(log.elements(arguments, data, 0)) {
            log.put(&Record::Unpack { operation, site: work.site, data: elements.amount });
            work.uses(arguments, call.procedure.position("buf"), Usage::Received, &elements);
        }
        work
    }
}
