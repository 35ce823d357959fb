//! What the members of a communicator tell each other about it.
//!
//! Notices are ordinary messages on the context that every process has, so they need nothing of the
//! communicator, which may be revoked or freed.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tessera_agreement::Message;
use tessera_sdk::pml::ANY_SOURCE;
use tessera_sdk::{Buffer, ProcessId, Result, Task, error};

use super::ballot::Ballot;
use super::health::Fate;
use super::{Monitor, is_tolerant};
use crate::communicator::{Context, Members};
use crate::tags::NOTICE;
use crate::{Communicator, Errhandler, Group, Pool, Worker, library};

/// Room for all but those that list many members.
const USUAL_SIZE: usize = 128;

#[derive(Serialize, Deserialize)]
pub struct Notice {
    pub address: Address,
    /// The job and the rank.
    pub sender: (u64, u32),
    pub sender_context: u32,
    /// The numbers of the two in their council.
    pub from: u32,
    pub to: u32,
    pub body: Body,
}

/// How the receiver finds the communicator.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Address {
    pub context: u32,
    /// The context is that of its local group, which is all that a member of that group knows.
    pub is_local: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Body {
    Fate(Fate),
    /// The answer to that of a process that has freed the communicator, or never made it.
    Absent,
    Agreement {
        number: u64,
        message: Message<Ballot>,
    },
}

impl Notice {
    /// One that cannot be sent is for a process that is gone.
    pub fn send(&self, worker: &'static Worker, receiver: ProcessId) {
        let bytes = Vec::with_capacity(USUAL_SIZE);
        let bytes = postcard::to_extend(self, bytes).expect("plain data can be encoded");
        if receiver.job == self.sender.0
            && let Ok(bootstrap) = Communicator::bootstrap(worker)
            && bootstrap.channel.try_send(&Buffer::of(&bytes), receiver.rank as usize, NOTICE)
        {
            return;
        }
        let send = async move {
            let (comm, rank) = way_to(worker, receiver)?;
            comm.to_handle().send(Buffer::of(&bytes), rank, NOTICE).await
        };
        Pool::of(worker).send_unowned(async { send.await.or(Ok(())) });
    }

    /// Lets the sender pass a fate on to the next member instead.
    pub fn bounce(self, worker: &'static Worker) {
        let (Body::Fate(_), true, Ok(library)) = (self.body, is_tolerant(), library::get()) else {
            return;
        };
        let answer = Self {
            address: Address { context: self.sender_context, is_local: false },
            sender: (library.process.job, library.process.rank),
            sender_context: self.address.context,
            from: self.to,
            to: self.from,
            body: Body::Absent,
        };
        answer.send(worker, ProcessId { job: self.sender.0, rank: self.sender.1 });
    }
}

/// A communicator whose messages to a rank arrive on the bootstrap context of `process`.
fn way_to(worker: &'static Worker, process: ProcessId) -> Result<(Rc<Communicator>, usize)> {
    let own = library::get()?.process;
    if process.job == own.job {
        return Ok((Communicator::bootstrap(worker)?.clone(), process.rank as usize));
    }
    let members = Members::all_on(Group::new([own, process], None), &Context::BOOTSTRAP);
    let context = Context::allocate(worker, None)?;
    Ok((Communicator::intra(worker, context, members, Errhandler::fatal())?, 1))
}

/// Delivers those that have arrived, and says whether there were any.
pub fn receive_all(worker: &'static Worker, monitor: &'static Monitor) -> bool {
    let (Ok(bootstrap), mut has_any) = (Communicator::bootstrap(worker), false) else {
        return false;
    };
    while let Some(claimed) = bootstrap.channel.claim(ANY_SOURCE, NOTICE) {
        has_any = true;
        worker.spawn(Task::new(async move {
            let mut bytes = vec![0; claimed.envelope.size];
            bootstrap.to_handle().receive_claimed(Buffer::of_mut(&mut bytes), claimed).await?;
            let notice = postcard::from_bytes(&bytes);
            monitor.deliver(notice.map_err(|_| error!(INTERN, "a rank's notice is unreadable"))?);
            Ok(())
        }));
    }
    has_any
}
