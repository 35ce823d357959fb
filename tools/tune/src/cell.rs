//! What is timed: one operation at one size.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

/// No rank's buffer is larger, however many ranks there are.
const MAX_BUFFER: u64 = 16 << 20;

/// A collective has the name that rules give it. A far message goes to another host, if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Operation {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
    Pingpong,
    Stream,
    FarPingpong,
    FarStream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub operation: Operation,
    /// As rules count them: one rank's block, or the whole input of a reduction.
    pub bytes: u64,
}

impl Cell {
    /// The size of the larger of its buffers.
    pub fn buffer(self, ranks: u64) -> u64 {
        use Operation::*;
        match self.operation {
            Gather | Scatter | Allgather | Allgatherv | Alltoall | Alltoallv => self.bytes * ranks,
            _ => self.bytes,
        }
    }

    pub fn is_feasible(self, ranks: u64) -> bool {
        let least = match self.operation {
            Operation::Barrier => 0,
            Operation::ReduceScatter => ranks,
            _ => 1,
        };
        self.bytes >= least * size_of::<f32>() as u64 && self.buffer(ranks) <= MAX_BUFFER
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.operation, self.bytes)
    }
}

impl FromStr for Cell {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (operation, bytes) = text.split_once(':').ok_or("expected OPERATION:BYTES")?;
        let bytes = bytes.parse::<u32>().map_err(|error| error.to_string())?.into();
        Ok(Self { operation: Operation::from_str(operation, false)?, bytes })
    }
}

/// A size as parameters and rules are written.
pub fn size_text(bytes: u64) -> String {
    match bytes.trailing_zeros() {
        20..64 => format!("{}m", bytes >> 20),
        10..20 => format!("{}k", bytes >> 10),
        _ => bytes.to_string(),
    }
}
