//! What a rank counts for the profile. Times are ticks of its clock.

mod sheet;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
pub use sheet::{Entry, Sheet, Slot};

/// A program that makes up a name for each step must not fill the memory.
pub const MAX_NAMES: usize = 256;
pub const OTHER_CATEGORIES: &str = "(further categories)";

/// What an entry of a [`Sheet`] is about, which says what its counters are.
#[derive(Serialize, Deserialize)]
pub enum Label {
    /// The first, with a [`State`].
    Rank(Identity),
    /// With [`Times`]. The empty name stands for no category.
    Category(String),
    /// The calls that one place makes on one object, with a [`Tally`].
    Site { call: String, place: Vec<u8>, used_for: Use, object: Option<Object> },
    /// With a [`Flow`] to that rank, and one of what is fetched from it.
    Peer(u32),
    /// With [`Sizes`].
    Sizes,
    /// With the seconds for which the helper thread has worked, as an `f64`.
    Helper,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Identity {
    pub rank: usize,
    pub ranks: usize,
    pub host: String,
    pub program: String,
    /// The name of the page, beside the folder of sheets.
    pub output: String,
    pub is_virtual: bool,
    /// The seconds since 1970 at tick 0.
    pub origin: f64,
}

/// A communicator, a window or a file.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Object {
    Named(String),
    Made { call: String, place: Vec<u8> },
}

/// What time is spent on. [`Times`] has them in this order.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Use {
    Outside,
    Messages,
    Collectives,
    Windows,
    Files,
    OtherCalls,
}

/// Enough to book the time that a rank which has died could not.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct State {
    pub seconds_per_tick: f64,
    /// When the time that is not yet booked began.
    pub since: f64,
    /// 1 while time is counted.
    pub is_counting: u64,
    /// The slots of the category, and of the call that is going on or else 0.
    pub category: u64,
    pub site: u64,
}

/// For each [`Use`].
#[derive(Clone, Copy, Default, Pod, Zeroable, Serialize)]
#[repr(C)]
pub struct Times(pub [f64; 6]);

#[derive(Clone, Copy, Default, Pod, Zeroable, Serialize)]
#[repr(C)]
pub struct Tally {
    pub calls: u64,
    pub seconds: f64,
    /// The part of that in which nothing arrived or left.
    pub waiting: f64,
    pub longest: f64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Default, Pod, Zeroable, Serialize)]
#[repr(C)]
pub struct Flow {
    pub messages: u64,
    pub bytes: u64,
}

/// For each number of bits in a size, how many messages and how many collective calls had it.
pub type Sizes = [[u64; 2]; 64];

impl Times {
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, seconds)| *sum += seconds);
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn outside(&self) -> f64 {
        self.0[Use::Outside as usize]
    }
}

impl Tally {
    #[inline]
    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.seconds += other.seconds;
        self.waiting += other.waiting;
        if other.longest > self.longest {
            self.longest = other.longest;
        }
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Flow {
    #[inline]
    pub fn add(&mut self, other: Self) {
        self.messages += other.messages;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}
