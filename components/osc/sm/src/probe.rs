//! Finds out whether the ranks of a window may use cross-memory attach on each other.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_cross_memory::{Token, copy};
use tessera_sdk::{CommunicatorHandle, HostHandle, OperationKind, ProcessId, Result, Span};

use crate::cross_memory::{Direction, Process, foreign};
use crate::mailbox::{OwnMailbox, Service};

tessera_sdk::parameter! {
    /// Whether to reach memory that is not shared by cross-memory attach. If not, such windows go
    /// to another component.
    static CROSS_MEMORY: Flag = true, level 4;
}

/// A bound on the length of the name of a mailbox's segment.
const LONGEST_NAME: usize = 256;

#[derive(Default)]
pub struct Probe {
    own: OnceCell<Own>,
    /// Every process that has been tried, and how it was reached if it was.
    verdicts: RefCell<BTreeMap<ProcessId, Option<Process>>>,
}

/// What others read from this process.
struct Own {
    token: Option<Token>,
    mailbox: Option<Rc<OwnMailbox>>,
}

/// What a rank tells the others about itself.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Invitation {
    process: usize,
    token: usize,
    token_address: usize,
    mailbox_name_address: usize,
    mailbox_name_len: usize,
}

impl Probe {
    /// The process of each other rank, if every rank can reach every other.
    pub async fn reach_all(
        &self,
        host: &'static HostHandle,
        communicator: &CommunicatorHandle,
    ) -> Result<Option<Vec<Option<Process>>>> {
        let own = self.own.get_or_init(|| Own::new(host));
        self.verdicts.borrow_mut().retain(|&process, _| !host.has_departed(process));
        let owners = self.owners(communicator, |_, _| None);
        if all_agree(host, communicator, owners.is_some()).await? {
            return Ok(owners);
        }
        let invitations = communicator.allgather(&[own.invitation()]).await?;
        let reach = |rank: usize, process| Some(own.reach(host, process, &invitations[rank]));
        let owners = self.owners(communicator, reach);
        Ok(if all_agree(host, communicator, owners.is_some()).await? { owners } else { None })
    }

    /// The same as far as this rank can tell. `try_new` may give the verdict on a process that has none.
    fn owners(
        &self,
        communicator: &CommunicatorHandle,
        try_new: impl Fn(usize, ProcessId) -> Option<Option<Process>>,
    ) -> Option<Vec<Option<Process>>> {
        let verdicts = &mut *self.verdicts.borrow_mut();
        let owner = |rank| {
            if rank == communicator.rank() {
                return Some(None);
            }
            let process = communicator.process(rank);
            let verdict = match verdicts.entry(process) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(try_new(rank, process)?),
            };
            Some(Some(Process { rank: rank as u32, ..verdict.clone()? }))
        };
        (0..communicator.size()).map(owner).collect()
    }

    /// Serves this process's mailbox, if it has one, for as long as the result lives.
    pub fn start_service(&self) -> Option<Service> {
        Some(self.own.get()?.mailbox.as_ref()?.start_service())
    }
}

async fn all_agree(
    host: &HostHandle,
    communicator: &CommunicatorHandle,
    holds: bool,
) -> Result<bool> {
    let mut least = [u8::from(holds)];
    communicator.allreduce(host, &mut least, OperationKind::MIN).await?;
    Ok(least == [1])
}

impl Own {
    fn new(host: &'static HostHandle) -> Self {
        Self { token: CROSS_MEMORY.get().then(Token::own), mailbox: OwnMailbox::create(host).ok() }
    }

    fn invitation(&self) -> Invitation {
        let mailbox_name = self.mailbox.as_ref().map_or("", |mailbox| mailbox.segment.name());
        let token = self.token.unwrap_or(Token { process: 0, value: 0, address: 0 });
        Invitation {
            process: token.process,
            token: token.value,
            token_address: token.address,
            mailbox_name_address: mailbox_name.as_ptr().expose_provenance(),
            mailbox_name_len: mailbox_name.len(),
        }
    }

    fn reach(
        &self,
        host: &'static HostHandle,
        process: ProcessId,
        invitation: &Invitation,
    ) -> Option<Process> {
        let Invitation { token: value, token_address: address, .. } = *invitation;
        let id = self
            .token
            .and_then(|_| Token { process: invitation.process, value, address }.verify())?;
        let open_mailbox = || {
            let mut name = vec![0; invitation.mailbox_name_len.min(LONGEST_NAME)];
            let theirs = foreign(invitation.mailbox_name_address, name.len());
            copy(id, Direction::Read, &[Span::of_mut(&mut name)], &[theirs]).ok()?;
            self.mailbox.as_ref()?.open_peer(process, str::from_utf8(&name).ok()?).ok()
        };
        Some(Process { host, id, rank: process.rank, mailbox: open_mailbox() })
    }
}
