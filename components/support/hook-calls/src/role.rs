//! What a procedure does with data and requests, told by the names of its parameters.
//!
//! Each `usize` here is the position of a parameter.

use tessera_sdk::hook::{ArgumentsHandle, Peer, Procedure};

use crate::Collective;

#[derive(Clone, Copy)]
pub enum Role {
    /// Sends a message, receives one, or both.
    Message {
        send: Option<Transfer>,
        receive: Option<Transfer>,
        timing: Timing,
    },
    /// Looks for a message, and claims it if it has a `message` to give.
    Probe {
        comm: usize,
        status: usize,
        flag: Option<usize>,
        message: Option<usize>,
    },
    /// Receives a message that a probe has claimed.
    ReceiveClaimed {
        data: Data,
        message: usize,
        timing: Timing,
    },
    Collective(Collective, Timing),
    /// Accesses a window. Data flows to the target unless it `only_gets`.
    Access {
        data: Data,
        target: usize,
        window: usize,
        only_gets: bool,
    },
    /// Reads or writes a file.
    File(Data),
    Start {
        requests: usize,
    },
    Complete(Completion),
    Free {
        request: usize,
    },
    /// Asks whether something has happened, and completes no request.
    Poll {
        flag: usize,
    },
    Other,
}

/// When an operation takes place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// It has a status if it receives.
    Blocking {
        status: Option<usize>,
    },
    Nonblocking {
        request: usize,
    },
    Persistent {
        request: usize,
    },
}

/// One message.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub data: Data,
    pub rank: usize,
    pub tag: usize,
    pub comm: usize,
}

/// A buffer's size. The count and the datatype may each be an array, with an element for each peer.
#[derive(Clone, Copy)]
pub struct Data {
    count: Option<usize>,
    datatype: usize,
    partitions: Option<usize>,
    pub has_counts: bool,
    pub has_datatypes: bool,
}

/// A wait or a test.
#[derive(Clone, Copy)]
pub struct Completion {
    pub requests: usize,
    pub statuses: usize,
    /// Those of the requests that it completes, unless it completes all.
    indices: Option<usize>,
    flag: Option<usize>,
    finding: Option<usize>,
}

impl Role {
    pub fn of(procedure: &Procedure) -> Self {
        Self::recognise(procedure).unwrap_or(Self::Other)
    }

    /// Whether it returns at once if it finds nothing.
    pub fn is_poll(&self) -> bool {
        self.finding().is_some()
    }

    /// Whether a poll that has ended has found something, or that there is nothing to wait for.
    pub fn has_found(&self, arguments: &ArgumentsHandle) -> bool {
        self.finding().is_none_or(|finding| arguments.integer(finding, 0) != Some(0))
    }

    /// The flag or count that is 0 after a poll in vain.
    fn finding(&self) -> Option<usize> {
        match *self {
            Self::Probe { flag, .. } => flag,
            Self::Complete(completion) => completion.finding,
            Self::Poll { flag } => Some(flag),
            _ => None,
        }
    }

    fn recognise(procedure: &Procedure) -> Option<Self> {
        let name = procedure.name().trim_start_matches("MPI_").trim_end_matches("_c");
        let at = |names: &[&str]| first_of(procedure, names);
        let requests = || at(&["request", "array_of_requests"]);
        let timing = match at(&["request"]) {
            Some(request) if name.ends_with("_init") => Timing::Persistent { request },
            Some(request) => Timing::Nonblocking { request },
            None => Timing::Blocking { status: at(&["status"]) },
        };
        let transfer = |rank: &str, count: &str, datatype: &str, tag: &str| {
            let data = Data::find(procedure, &[count, "count"], &[datatype, "datatype"])?;
            Some(Transfer {
                data,
                rank: at(&[rank])?,
                tag: at(&[tag, "tag"])?,
                comm: at(&["comm"])?,
            })
        };
        let send = transfer("dest", "sendcount", "sendtype", "sendtag");
        let receive = transfer("source", "recvcount", "recvtype", "recvtag");
        let data = || Data::find(procedure, &["count"], &["datatype"]);

        Some(match name {
            _ if send.is_some() || receive.is_some() => Self::Message { send, receive, timing },
            _ if let Some(collective) = Collective::of(procedure, name) => {
                Self::Collective(collective, timing)
            }
            _ if let Some(target) = at(&["target_rank"]) => Self::Access {
                data: Data::find(procedure, &["target_count"], &["target_datatype", "datatype"])?,
                target,
                window: at(&["win"])?,
                only_gets: matches!(name, "Get" | "Rget"),
            },
            _ if at(&["fh"]).and(at(&["count"])).is_some() => Self::File(data()?),
            "Probe" | "Iprobe" | "Mprobe" | "Improbe" => Self::Probe {
                comm: at(&["comm"])?,
                status: at(&["status"])?,
                flag: at(&["flag"]),
                message: at(&["message"]),
            },
            "Mrecv" | "Imrecv" => {
                Self::ReceiveClaimed { data: data()?, message: at(&["message"])?, timing }
            }
            "Start" | "Startall" => Self::Start { requests: requests()? },
            "Request_free" => Self::Free { request: requests()? },
            _ if name.starts_with("Wait") || name.starts_with("Test") => {
                Self::Complete(Completion::of(procedure)?)
            }
            _ if name.starts_with("Request_get_status")
                || matches!(name, "Parrived" | "Win_test") =>
            {
                Self::Poll { flag: at(&["flag", "outcount"])? }
            }
            _ => return None,
        })
    }
}

impl Transfer {
    /// The process at the other end, unless that is a wildcard or `MPI_PROC_NULL`.
    #[inline]
    pub fn peer(&self, arguments: &ArgumentsHandle) -> Option<Peer> {
        arguments.peer(self.comm, arguments.integer(self.rank, 0)?)
    }
}

impl Data {
    /// Takes the first of each list of names that the procedure has.
    pub fn find(procedure: &Procedure, counts: &[&str], datatypes: &[&str]) -> Option<Self> {
        let (count, datatype) = (first_of(procedure, counts), first_of(procedure, datatypes)?);
        let is_array = |position: usize| procedure.parameters()[position].is_array;
        Some(Self {
            count,
            datatype,
            partitions: procedure.position("partitions"),
            has_counts: count.is_some_and(is_array),
            has_datatypes: is_array(datatype),
        })
    }

    /// The bytes in it, or 0 if the arguments are bad or not significant.
    #[inline(always)]
    pub fn bytes(&self, arguments: &ArgumentsHandle) -> u64 {
        self.bytes_for(arguments, 0)
    }

    /// The bytes in the block for one peer.
    #[inline(always)]
    pub(crate) fn bytes_for(&self, arguments: &ArgumentsHandle, peer: usize) -> u64 {
        let element = |is_array| if is_array { peer } else { 0 };
        let size = arguments.datatype_size(self.datatype, element(self.has_datatypes));
        let mut bytes = size.unwrap_or(0) as u64;
        if let Some(count) = self.count {
            bytes = times(bytes, arguments.integer(count, element(self.has_counts)));
        }
        if let Some(partitions) = self.partitions {
            bytes = times(bytes, arguments.integer(partitions, 0));
        }
        bytes
    }

    /// The elements in the block for one peer, unless the arguments are bad.
    pub fn count_for(&self, arguments: &ArgumentsHandle, peer: usize) -> Option<u64> {
        let read = |parameter: Option<usize>, element| {
            parameter.map_or(Some(1), |it| u64::try_from(arguments.integer(it, element)?).ok())
        };
        read(self.count, if self.has_counts { peer } else { 0 })?
            .checked_mul(read(self.partitions, 0)?)
    }

    /// The parameter and the element that hold the datatype of that block.
    pub fn datatype_for(&self, peer: usize) -> (usize, usize) {
        (self.datatype, if self.has_datatypes { peer } else { 0 })
    }

    /// How many blocks it has counts for.
    pub(crate) fn block_count(&self, arguments: &ArgumentsHandle) -> Option<usize> {
        arguments.length(self.count.filter(|_| self.has_counts)?)
    }
}

impl Completion {
    /// That of any wait or test, and of `MPI_Request_get_status` and its kin.
    pub fn of(procedure: &Procedure) -> Option<Self> {
        let at = |names: &[&str]| first_of(procedure, names);
        Some(Self {
            requests: at(&["request", "array_of_requests"])?,
            statuses: at(&["status", "array_of_statuses"])?,
            indices: at(&["index", "array_of_indices"]),
            flag: at(&["flag"]),
            finding: at(&["flag", "outcount"])
                .filter(|_| !procedure.name().starts_with("MPI_Wait")),
        })
    }

    /// Whether it returns only when all its requests are complete.
    pub fn waits_for_all(&self) -> bool {
        self.finding.is_none() && self.indices.is_none()
    }

    /// For each request that the call has completed, its place among `count` and its status's.
    pub fn completed<'a>(
        &self,
        arguments: &'a ArgumentsHandle,
        count: usize,
    ) -> impl Iterator<Item = (usize, usize)> + 'a {
        let (indices, is_set) = (self.indices, |flag| arguments.integer(flag, 0) == Some(1));
        let completed = match indices {
            _ if !self.flag.is_none_or(is_set) => 0,
            Some(indices) => arguments.length(indices).unwrap_or(0),
            None => count,
        };
        (0..completed).filter_map(move |status| {
            let Some(indices) = indices else { return Some((status, status)) };
            let request = usize::try_from(arguments.integer(indices, status)?).ok()?;
            (request < count).then_some((request, status))
        })
    }
}

#[inline(always)]
fn times(bytes: u64, count: Option<i64>) -> u64 {
    bytes.saturating_mul(count.unwrap_or(0).max(0) as u64)
}

fn first_of(procedure: &Procedure, names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| procedure.position(name))
}
