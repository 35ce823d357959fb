//! What a rank records. Times are seconds by its own clock.
//!
//! A change to these types needs a new version in [`Trace`]. Earlier ones stay readable as long as
//! records are only added, at the end.

use serde::{Deserialize, Serialize};
use tessera_hook_calls::Pattern;
use tessera_hook_parts::Recording;

/// The number that stands for the library's helper in a [`Record::Thread`].
pub const HELPER_THREAD: u32 = u32::MAX - 1;

pub struct Trace;

impl Recording for Trace {
    const NAME: &str = "trace";
    const MAGICS: &[&[u8]] = &[b"Tessera trace part 2\n", b"Tessera trace part 1\n"];
    type Header = Header;
    type Record = Record;

    fn place(header: &Header) -> (u32, u32) {
        (header.rank, header.ranks)
    }
}

/// What comes before a rank's records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub rank: u32,
    pub ranks: u32,
    pub host: String,
    pub program: String,
    pub format: Format,
    /// The trace's name, in the folder above the parts.
    pub output: String,
    /// When the rank began to record.
    pub start: f64,
    pub is_virtual: bool,
    pub first_reading: Reading,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    #[default]
    Perfetto,
    Paje,
    TimeIndependent,
}

/// A comparison of a rank's clock with rank 0's.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    bytemuck::Pod,
    bytemuck::Zeroable,
)]
#[repr(C)]
pub struct Reading {
    pub time: f64,
    /// What has to be added to that to get rank 0's time.
    pub offset: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    /// Gives a name the next number, from 0.
    Name(String),
    /// What follows is this thread's. It is thread 0 at first.
    Thread(u32),
    /// A call or a spell of polling begins.
    Begin {
        time: f64,
        name: u32,
    },
    End {
        time: f64,
    },
    Computing {
        start: f64,
        end: f64,
        flops: f64,
    },
    Sleeping {
        start: f64,
        end: f64,
    },
    /// The empty name stands for none.
    Category {
        time: f64,
        name: String,
    },

    /// A send starts. If it is not blocking, `SendCompleted` may follow.
    Sent {
        time: f64,
        message: Message,
        is_blocking: bool,
    },
    SendCompleted(Message),
    /// A receive starts that will complete in a later call. They are numbered from 0.
    Posted,
    Received {
        time: f64,
        message: Message,
        /// Its number, if it was posted.
        posting: Option<u64>,
        /// How many earlier receives for just such a message have yet to complete.
        overtaken: u32,
    },
    /// A blocking collective of the whole job.
    Collective {
        pattern: Pattern,
        root: u32,
        /// The size of this rank's block.
        bytes: u64,
        /// If blocks differ in size, those that it sends and those that it receives, by rank.
        blocks: Option<(Vec<u64>, Vec<u64>)>,
    },
    /// The call of this name has moved data in a way that no record describes.
    Undescribed {
        name: u32,
    },
    /// The call that begins next is a collective.
    Extent {
        bytes: u64,
        /// The number of its name.
        communicator: u32,
        ranks: u32,
    },
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable,
)]
#[repr(C, packed)]
pub struct Message {
    pub bytes: u64,
    /// The rank in the job of the other end.
    pub peer: u32,
    /// The receiver's context id.
    pub context: u32,
    pub tag: i32,
}
