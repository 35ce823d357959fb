//! How an origin learns what a target has registered.
//!
//! The ranks of a small window swap their cards as it is made. In a large one an origin asks each target by
//! a message, at its first operation there.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_sdk::osc::FIRST_HOST_TAG;
use tessera_sdk::pml::ANY_SOURCE;
use tessera_sdk::{Buffer, CommunicatorHandle, HostHandle, Progress, ProgressHandle, Result, Task};

use crate::registrations::Extent;

/// Lower tags are for locks.
pub const QUESTION: i32 = FIRST_HOST_TAG - 2;
const ANSWER: i32 = FIRST_HOST_TAG - 1;

/// What a rank tells the others. Its extents are empty if it could not register them.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Card {
    pub control: Extent,
    pub part: Extent,
}

pub enum Cards {
    Listed(Vec<Card>),
    OnDemand { known: RefCell<BTreeMap<usize, Card>>, server: Rc<Server> },
}

/// Gives this rank's card to whoever asks.
pub struct Server {
    host: &'static HostHandle,
    communicator: CommunicatorHandle,
    own: Card,
}

impl Cards {
    pub fn on_demand(
        host: &'static HostHandle,
        communicator: &CommunicatorHandle,
        own: Card,
    ) -> Self {
        let server = Rc::new(Server { host, communicator: communicator.clone(), own });
        host.add_progress(ProgressHandle::from_rc(server.clone()));
        Self::OnDemand { known: RefCell::new([(communicator.rank(), own)].into()), server }
    }

    /// Waits for the card of `rank`, unless that is here.
    pub fn fetch(&self, rank: usize) -> Result<()> {
        match self {
            Self::OnDemand { known, server } if !known.borrow().contains_key(&rank) => {
                let (mut card, communicator) = ([Card::default()], &server.communicator);
                server.host.block_on(async {
                    communicator.send(Buffer::EMPTY, rank, QUESTION).await?;
                    communicator.receive(Buffer::of_mut(&mut card), rank, ANSWER).await
                })?;
                known.borrow_mut().insert(rank, card[0]);
            }
            _ => {}
        }
        Ok(())
    }

    /// # Panics
    /// Unless it has been [fetched](Self::fetch).
    pub fn get(&self, rank: usize) -> Card {
        match self {
            Self::Listed(cards) => cards[rank],
            Self::OnDemand { known, .. } => known.borrow()[&rank],
        }
    }
}

impl Drop for Cards {
    fn drop(&mut self) {
        if let Self::OnDemand { server, .. } = self {
            server.host.remove_progress(&ProgressHandle::from_rc(server.clone()));
        }
    }
}

impl Progress for Server {
    fn poll(&self) -> bool {
        let Some(question) = self.communicator.channel().claim(ANY_SOURCE, QUESTION) else {
            return false;
        };
        let (communicator, own) = (self.communicator.clone(), [self.own]);
        self.host.spawn(Task::new(async move {
            let asker = communicator.receive_claimed(Buffer::EMPTY, question).await;
            // It fails only for an asker that has died, or a window that has been revoked.
            if let Ok(asker) = asker {
                _ = communicator.send(Buffer::of(&own), asker.source as usize, ANSWER).await;
            }
            Ok(())
        }));
        true
    }
}
