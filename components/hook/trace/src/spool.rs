//! This rank's part of the trace, and the names in it.

use rustc_hash::FxHashMap;
use tessera_hook_parts as parts;
use tessera_hook_timeline::{Record, Trace};

pub struct Spool {
    part: parts::Spool<Trace>,
    names: FxHashMap<String, u32>,
}

impl Spool {
    pub fn new(part: parts::Spool<Trace>) -> Self {
        Self { part, names: FxHashMap::default() }
    }

    pub fn put(&mut self, record: Record) {
        self.part.put(&record);
    }

    /// Gives a name its number.
    pub fn define(&mut self, name: &str) -> u32 {
        self.names.get(name).copied().unwrap_or_else(|| {
            let number = self.names.len() as u32;
            self.put(Record::Name(name.into()));
            self.names.insert(name.into(), number);
            number
        })
    }

    /// Gives the part's length, or 0 if that is not known.
    pub fn close(self) -> u64 {
        self.part.close()
    }
}
