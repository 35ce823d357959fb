//! Reads from a call's arguments what data it moves.

use tessera_hook_calls::{Collective, Data, Pattern, Role, Timing, Transfer};
use tessera_sdk::hook::{ArgumentsHandle, Peer};
use tessera_sdk::pml::ANY_SOURCE;

#[derive(Clone, Copy)]
pub enum Movement {
    Sent(Peer, u64),
    Fetched(Peer, u64),
    Collective(u64),
    /// What the matrix and the sizes leave out, or count at the other end.
    Unlisted(u64),
}

/// Where to look for one movement. Each `usize` is the position of a parameter.
pub enum Gauge {
    Send(Transfer),
    /// A receive that has ended.
    Status(usize),
    /// A receive that has not, and so counts with all the room that it has.
    Receive(Transfer),
    Collective(Collective),
    Access {
        data: Data,
        target: usize,
        window: usize,
        only_gets: bool,
    },
    Unlisted(Data),
}

impl Gauge {
    /// One for each movement of a procedure.
    pub fn all_of(role: Role) -> Vec<Self> {
        let ended = |timing| match timing {
            Timing::Blocking { status } => status.map(Self::Status),
            _ => None,
        };
        match role {
            Role::Message { send, receive, timing } => {
                let receive = receive.map(|it| ended(timing).unwrap_or(Self::Receive(it)));
                send.map(Self::Send).into_iter().chain(receive).collect()
            }
            Role::ReceiveClaimed { data, timing, .. } => {
                vec![ended(timing).unwrap_or(Self::Unlisted(data))]
            }
            Role::Collective(collective, _) if collective.pattern != Pattern::Barrier => {
                vec![Self::Collective(collective)]
            }
            Role::Access { data, target, window, only_gets } => {
                vec![Self::Access { data, target, window, only_gets }]
            }
            Role::File(data) => vec![Self::Unlisted(data)],
            _ => Vec::new(),
        }
    }

    /// The movement of a call that has succeeded, unless it is with `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn read(&self, arguments: &ArgumentsHandle) -> Option<Movement> {
        Some(match self {
            Self::Send(send) => Movement::Sent(send.peer(arguments)?, send.data.bytes(arguments)),
            Self::Status(status) => {
                Movement::Unlisted(arguments.status(*status, 0)?.envelope.size as u64)
            }
            Self::Receive(receive) => {
                let is_real = arguments.integer(receive.rank, 0)? >= ANY_SOURCE.into();
                Movement::Unlisted(is_real.then(|| receive.data.bytes(arguments))?)
            }
            Self::Collective(collective) => Movement::Collective(collective.bytes(arguments)),
            Self::Access { data, target, window, only_gets } => {
                let peer = arguments.peer(*window, arguments.integer(*target, 0)?)?;
                let bytes = data.bytes(arguments);
                if *only_gets {
                    Movement::Fetched(peer, bytes)
                } else {
                    Movement::Sent(peer, bytes)
                }
            }
            Self::Unlisted(data) => Movement::Unlisted(data.bytes(arguments)),
        })
    }
}
