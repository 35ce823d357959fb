//! This rank's part of the trace. A full disk ends the recording, but not the job.

use std::fmt::Display;
use std::io::Write;

use tessera_hook_timeline::{Record, part};

pub struct Spool {
    writer: part::Writer,
    has_failed: bool,
    names: u32,
}

impl Spool {
    pub fn new(writer: part::Writer) -> Self {
        Self { writer, has_failed: false, names: 0 }
    }

    pub fn put(&mut self, record: Record) {
        if !self.has_failed
            && let Err(cause) = self.writer.append(&record)
        {
            self.has_failed = true;
            warn(format_args!("this rank's trace ends here: {cause}"));
        }
    }

    /// Gives a name its number.
    pub fn define(&mut self, name: &str) -> u32 {
        self.put(Record::Name(name.into()));
        self.names += 1;
        self.names - 1
    }

    /// Gives the part's length, or 0 if that is not known.
    pub fn close(self) -> u64 {
        self.writer.close().unwrap_or(0)
    }
}

pub fn warn(message: impl Display) {
    _ = std::io::stderr().write_all(format!("tessera: warning: {message}\n").as_bytes());
}
