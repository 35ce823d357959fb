//! The shared file pointer: a word of shared memory, or else a number that rank 0 keeps.
#![allow(unsafe_code)]

use std::rc::Rc;
use std::sync::atomic::{AtomicI64, Ordering};

use tessera_sdk::pml::ANY_SOURCE;
use tessera_sdk::{
    Buffer, CommunicatorHandle, HostHandle, Lease, Result, SpareSegments, Task, Turnstile,
};

use crate::file::tags::{POINTER_REPLY, POINTER_REQUEST};

const KEEPER: usize = 0;

tessera_sdk::parameter! {
    /// Whether ranks on one host keep the shared file pointer in shared memory. If not, they ask
    /// rank 0 for it, as ranks on several hosts do.
    static POINTER_IN_MEMORY: Flag = true, level 7;
}

pub enum SharedPointer {
    InMemory(Lease),
    /// A rank asks one question at a time, so that no thread takes the answer to another's.
    Kept(Turnstile),
}

impl SharedPointer {
    /// Collective.
    pub async fn new(
        host: &HostHandle,
        spares: &Rc<SpareSegments>,
        communicator: &CommunicatorHandle,
    ) -> Result<Self> {
        if POINTER_IN_MEMORY.get() && communicator.shares_memory()? {
            return spares
                .lease(host, communicator, size_of::<i64>(), &mut 0)
                .await
                .map(Self::InMemory);
        }
        if communicator.rank() == KEEPER {
            host.spawn(Task::new(keep(communicator.clone())));
        }
        Ok(Self::Kept(Turnstile::default()))
    }

    pub async fn advance(
        &self,
        host: &HostHandle,
        communicator: &CommunicatorHandle,
        amount: i64,
    ) -> Result<i64> {
        match self {
            Self::InMemory(segment) => {
                // SAFETY: the segment starts with an aligned word that is only used atomically.
                let pointer = unsafe { AtomicI64::from_ptr(segment.address().cast()) };
                Ok(pointer.fetch_add(amount, Ordering::AcqRel))
            }
            Self::Kept(questions) => {
                let _turn = questions.turn(host).await;
                let mut before = [0];
                communicator.send(Buffer::of(&[amount]), KEEPER, POINTER_REQUEST).await?;
                communicator.receive(Buffer::of_mut(&mut before), KEEPER, POINTER_REPLY).await?;
                Ok(before[0])
            }
        }
    }

    /// Called as the file is closed. Unless that `has_gone_well`, some rank may still use the pointer.
    pub async fn stop(&self, communicator: &CommunicatorHandle, has_gone_well: bool) -> Result<()> {
        match self {
            Self::InMemory(segment) if has_gone_well => segment.give_back(),
            Self::Kept(_) if communicator.rank() == KEEPER => {
                communicator.send(Buffer::EMPTY, KEEPER, POINTER_REQUEST).await?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Answers requests until an empty one comes.
async fn keep(communicator: CommunicatorHandle) -> Result<()> {
    let mut pointer = 0_i64;
    loop {
        let mut amount = [0];
        let buffer = Buffer::of_mut(&mut amount);
        let request = communicator.receive_matching(buffer, ANY_SOURCE, POINTER_REQUEST).await?;
        if request.size == 0 {
            return Ok(());
        }
        communicator.send(Buffer::of(&[pointer]), request.source as usize, POINTER_REPLY).await?;
        pointer = pointer.wrapping_add(amount[0]);
    }
}
