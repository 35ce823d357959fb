//! Reads a part. It holds no open file, since all parts of a large job are read side by side.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;

use crate::{MARK, Recording};

const CHUNK: usize = 16 << 10;

pub struct Reader<R> {
    path: PathBuf,
    buffer: Vec<u8>,
    /// Where the buffer starts in the file.
    start: u64,
    used: usize,
    recording: PhantomData<R>,
}

impl<R: Recording> Reader<R> {
    /// Gives nothing if the rank died before it had written its header.
    pub fn open(path: &Path) -> Result<Option<(R::Header, Self)>> {
        let mut reader = Self {
            path: path.into(),
            buffer: Vec::new(),
            start: 0,
            used: 0,
            recording: PhantomData,
        };
        reader.read_more()?;
        if reader.buffer.iter().all(|&byte| byte == 0) {
            return Ok(None);
        }
        let Some(magic) = R::MAGICS.iter().find(|magic| reader.buffer.starts_with(magic)) else {
            bail!("{} is no part of a {}, or one of another version", path.display(), R::NAME);
        };
        reader.used = magic.len();
        Ok(reader.take()?.map(|header| (header, reader)))
    }

    #[expect(clippy::should_implement_trait, reason = "`?` reads better than a loop over results")]
    pub fn next(&mut self) -> Result<Option<R::Record>> {
        self.take()
    }

    /// Names the part in an error about its contents.
    pub fn damaged(&self) -> String {
        format!("{} is damaged near byte {}", self.path.display(), self.start + self.used as u64)
    }

    fn take<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        loop {
            match self.buffer[self.used..].split_first() {
                None => {}
                Some((0, _)) => return Ok(None),
                Some((&MARK, encoded)) => match postcard::take_from_bytes(encoded) {
                    Ok((value, rest)) => {
                        self.used = self.buffer.len() - rest.len();
                        return Ok(Some(value));
                    }
                    Err(postcard::Error::DeserializeUnexpectedEnd) => {}
                    Err(_) => bail!(self.damaged()),
                },
                Some(_) => bail!(self.damaged()),
            }
            if !self.read_more()? {
                return Ok(None);
            }
        }
    }

    /// Says whether there was more.
    fn read_more(&mut self) -> Result<bool> {
        self.buffer.drain(..self.used);
        (self.start, self.used) = (self.start + self.used as u64, 0);
        let (end, wanted) = (self.start + self.buffer.len() as u64, self.buffer.len().max(CHUNK));
        let read = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(end))?;
            self.buffer.reserve_exact(wanted);
            file.take(wanted as u64).read_to_end(&mut self.buffer)
        });
        Ok(read.with_context(|| format!("cannot read {}", self.path.display()))? > 0)
    }
}
