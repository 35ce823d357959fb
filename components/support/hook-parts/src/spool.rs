//! This rank's part. A full disk ends the recording, but not the job.

use std::fmt::Display;
use std::fs;
use std::io::Write;
use std::path::Path;

use tessera_sdk::{Result, error};

use crate::writer::Writer;
use crate::{Recording, path};

pub struct Spool<R> {
    writer: Writer<R>,
    has_failed: bool,
}

impl<R: Recording> Spool<R> {
    pub fn create(folder: &Path, header: &R::Header) -> Result<Self> {
        let path = path(folder, R::place(header).0 as usize);
        let writer = fs::create_dir_all(folder).and_then(|()| Writer::create(&path, header));
        let failed =
            |cause| error!(IO, "cannot record a {} in {}: {cause}", R::NAME, folder.display());
        Ok(Self { writer: writer.map_err(failed)?, has_failed: false })
    }

    #[inline]
    pub fn put(&mut self, record: &R::Record) {
        if !self.has_failed
            && let Err(cause) = self.writer.append(record)
        {
            self.has_failed = true;
            warn(format_args!("this rank's {} ends here: {cause}", R::NAME));
        }
    }

    /// Gives the part's length, or 0 if that is not known.
    pub fn close(self) -> u64 {
        self.writer.close().unwrap_or(0)
    }
}

pub fn warn(message: impl Display) {
    _ = std::io::stderr().write_all(format!("tessera: warning: {message}\n").as_bytes());
}
