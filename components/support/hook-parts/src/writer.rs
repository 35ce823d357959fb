//! Appends to a part through a mapping, so that a process that is killed loses nothing.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{Ordering, compiler_fence};

use memmap2::{MmapMut, MmapOptions};
use serde::Serialize;

use crate::{MARK, Recording};

/// Windows double from the one size to the other, since many ranks record little.
const FIRST_WINDOW: usize = 16 << 10;
const LAST_WINDOW: usize = 1 << 20;

pub struct Writer<R> {
    file: File,
    window: MmapMut,
    /// Where the window starts in the file.
    start: u64,
    used: usize,
    recording: PhantomData<R>,
}

impl<R: Recording> Writer<R> {
    pub fn create(path: &Path, header: &R::Header) -> io::Result<Self> {
        let file = File::create_new(path)?;
        let mut window = map(&file, 0, FIRST_WINDOW)?;
        let magic = R::MAGICS[0];
        window[..magic.len()].copy_from_slice(magic);
        let mut writer = Self { file, window, start: 0, used: magic.len(), recording: PhantomData };
        writer.put(header)?;
        Ok(writer)
    }

    #[inline]
    pub fn append(&mut self, record: &R::Record) -> io::Result<()> {
        self.put(record)
    }

    /// Gives the part's length.
    pub fn close(self) -> io::Result<u64> {
        let len = self.start + self.used as u64;
        drop(self.window);
        self.file.set_len(len).map(|()| len)
    }

    #[inline]
    fn put(&mut self, value: &impl Serialize) -> io::Result<()> {
        loop {
            if let Some((mark, room)) = self.window[self.used..].split_first_mut()
                && let Ok(encoded) = postcard::to_slice(value, room)
            {
                self.used += 1 + encoded.len();
                // The mark comes last, so that half a record is none.
                compiler_fence(Ordering::Release);
                *mark = MARK;
                return Ok(());
            }
            self.move_window()?;
        }
    }

    #[cold]
    fn move_window(&mut self) -> io::Result<()> {
        let (start, doubled) = (self.start + self.used as u64, 2 * self.window.len());
        let len = if self.used == 0 { doubled } else { doubled.min(LAST_WINDOW) };
        self.window = map(&self.file, start, len)?;
        (self.start, self.used) = (start, 0);
        Ok(())
    }
}

/// Gives a part `len` more bytes of zeros at `start`, and maps them.
pub fn map(file: &File, start: u64, len: usize) -> io::Result<MmapMut> {
    // On a full disk this fails, where a store to a hole would raise SIGBUS.
    file.write_all_at(&vec![0; len], start)?;
    // SAFETY: the file is this process's own, in a folder that is this job's.
    unsafe { MmapOptions::new().offset(start).len(len).map_mut(file) }
}
