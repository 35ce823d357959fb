//! The hints that this component follows.

use tessera_sdk::io::{Direction, Hint};
use tessera_sdk::tracing::warn;

const MAX_WINDOW: u64 = 1 << 30;

tessera_sdk::parameter! {
    /// The bytes that an aggregator reads or writes at a time, unless the hint cb_buffer_size says.
    /// Parallel file systems prefer more.
    static CB_BUFFER_SIZE: Size = 1 << 20, level 4, range 1..=MAX_WINDOW as usize;
    /// How many ranks aggregate for each host, unless the hint cb_nodes says.
    static AGGREGATORS_PER_HOST: Integer = 8, level 4, range 1..=1 << 20;
}

#[derive(Clone, Copy)]
pub struct Hints {
    pub reads: Policy,
    pub writes: Policy,
    /// The bytes that an aggregator handles in one round.
    pub window: u64,
    pub aggregators: u64,
    /// Those of a new file, before the umask.
    pub permissions: u32,
    ranks: u64,
    /// Only rank 0's hints count.
    is_heeded: bool,
}

/// When collective transfers are aggregated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Never,
    IfWorthwhile,
    Always,
}

impl Hints {
    pub fn new(rank: usize, ranks: usize, hosts: usize) -> Self {
        Self {
            reads: Policy::IfWorthwhile,
            writes: Policy::IfWorthwhile,
            window: CB_BUFFER_SIZE.get() as u64,
            aggregators: ranks.min(hosts * AGGREGATORS_PER_HOST.get() as usize) as u64,
            permissions: 0o666,
            ranks: ranks as u64,
            is_heeded: rank == 0,
        }
    }

    pub fn with(mut self, hints: &[Hint]) -> Self {
        // The hint for both directions goes first, so that those for one direction refine it.
        let (general, others): (Vec<_>, Vec<_>) =
            hints.iter().partition(|hint| hint.key() == "collective_buffering");
        for hint in general.into_iter().chain(others) {
            if self.apply(hint.key(), hint.value().trim()).is_none() && self.is_heeded {
                warn!("ignoring the hint {}, which cannot be \"{}\"", hint.key(), hint.value());
            }
        }
        self
    }

    fn apply(&mut self, key: &str, value: &str) -> Option<()> {
        let positive = || value.parse().ok().filter(|&number: &u64| number > 0);
        match key {
            "cb_buffer_size" => self.window = positive()?.min(MAX_WINDOW),
            "cb_nodes" => self.aggregators = positive()?.min(self.ranks),
            "collective_buffering" => {
                let policy = if value.parse().ok()? { Policy::IfWorthwhile } else { Policy::Never };
                (self.reads, self.writes) = (policy, policy);
            }
            "romio_cb_read" => self.reads = Policy::parse(value)?,
            "romio_cb_write" => self.writes = Policy::parse(value)?,
            "file_perm" => {
                self.permissions =
                    u32::from_str_radix(value, 8).ok().filter(|&bits| bits <= 0o7777)?
            }
            _ => {}
        }
        Some(())
    }

    pub fn policy(&self, direction: Direction) -> Policy {
        if direction == Direction::READ { self.reads } else { self.writes }
    }

    pub fn list(&self) -> Vec<Hint> {
        vec![
            Hint::new("cb_buffer_size", self.window),
            Hint::new("cb_nodes", self.aggregators),
            Hint::new("collective_buffering", [self.reads, self.writes] != [Policy::Never; 2]),
            Hint::new("romio_cb_read", self.reads.name()),
            Hint::new("romio_cb_write", self.writes.name()),
        ]
    }
}

impl Policy {
    fn parse(text: &str) -> Option<Self> {
        let mut all = [Self::Never, Self::IfWorthwhile, Self::Always].into_iter();
        all.find(|policy| policy.name().eq_ignore_ascii_case(text))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Never => "disable",
            Self::IfWorthwhile => "automatic",
            Self::Always => "enable",
        }
    }
}
