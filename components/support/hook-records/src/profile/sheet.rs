//! Counters that lie in a mapped file, so that a process that is killed loses none.
//!
//! A sheet is made of blocks, and starts with [`MAGIC`]. Each entry is a word with two lengths, a label
//! and its counters. A word of 0 ends a block's entries.

use std::fs::File;
use std::marker::PhantomData;
use std::sync::atomic::{Ordering, compiler_fence};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use memmap2::MmapMut;

use super::Label;

const MAGIC: &[u8; 24] = b"Tessera profile sheet 1\n";
const WORD: usize = size_of::<u64>();
const BLOCK: usize = 16 << 10;

pub struct Sheet {
    /// Once it fails, further blocks are ordinary memory.
    file: Option<File>,
    blocks: Vec<Block>,
    used: usize,
}

enum Block {
    Mapped(MmapMut),
    Owned(Vec<u64>),
}

/// Where counters are in their sheet.
#[derive(Clone, Copy)]
pub struct Slot<T>(pub u64, PhantomData<T>);

pub struct Entry<'a> {
    pub label: Label,
    pub slot: u64,
    counters: &'a [u8],
}

impl Sheet {
    pub fn new(file: Option<File>) -> Self {
        let mut sheet = Self { file, blocks: Vec::new(), used: 0 };
        sheet.grow();
        sheet.blocks[0].bytes()[..MAGIC.len()].copy_from_slice(MAGIC);
        Self { used: MAGIC.len(), ..sheet }
    }

    /// Adds counters that are 0. A label must leave room for them in a block.
    pub fn add<T: Pod>(&mut self, label: &Label) -> Slot<T> {
        let label = postcard::to_allocvec(label).expect("every label has a known length");
        let len = WORD + label.len().next_multiple_of(WORD) + size_of::<T>();
        if self.used + len > BLOCK {
            self.grow();
        }
        let block = self.blocks.len() - 1;
        let (head, rest) = self.blocks[block].bytes()[self.used..].split_at_mut(WORD);
        rest[..label.len()].copy_from_slice(&label);
        // The lengths come last, so that half an entry is none.
        compiler_fence(Ordering::Release);
        head.copy_from_slice(bytemuck::bytes_of(&[label.len() as u32, size_of::<T>() as u32]));
        self.used += len;
        Slot((block * BLOCK + self.used - size_of::<T>()) as u64, PhantomData)
    }

    #[inline(always)]
    pub fn at<T: Pod>(&mut self, Slot(place, _): Slot<T>) -> &mut T {
        let (block, start) = (place as usize / BLOCK, place as usize % BLOCK);
        bytemuck::from_bytes_mut(&mut self.blocks[block].bytes()[start..start + size_of::<T>()])
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.blocks.iter_mut().map(|block| &*block.bytes()).collect::<Vec<_>>().concat()
    }

    /// The entries in the bytes of a sheet. A rank that has died at once may have left none.
    pub fn read(bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
        let is_blank = bytes.iter().all(|&byte| byte == 0);
        ensure!(
            is_blank || bytes.starts_with(MAGIC),
            "it is no part of a profile, or one of another version"
        );
        let mut entries = Vec::new();
        for (number, block) in bytes.chunks(BLOCK).enumerate() {
            let mut start = if number == 0 { MAGIC.len() } else { 0 };
            while let Some(head) = block.get(start..start + WORD).filter(|head| *head != [0; WORD])
            {
                let [label_len, len] =
                    bytemuck::pod_read_unaligned::<[u32; 2]>(head).map(|it| it as usize);
                let place = start + WORD + label_len.next_multiple_of(WORD);
                let counters = block.get(place..place + len).context("it is damaged")?;
                let label = postcard::from_bytes(&block[start + WORD..place])
                    .ok()
                    .context("it is damaged")?;
                entries.push(Entry { label, slot: (number * BLOCK + place) as u64, counters });
                start = place + len;
            }
        }
        Ok(entries)
    }

    fn grow(&mut self) {
        let start = (self.blocks.len() * BLOCK) as u64;
        let mapped =
            self.file.as_ref().and_then(|file| tessera_hook_parts::map(file, start, BLOCK).ok());
        self.file.take_if(|_| mapped.is_none());
        self.blocks.push(mapped.map_or_else(|| Block::Owned(vec![0; BLOCK / WORD]), Block::Mapped));
        self.used = 0;
    }
}

impl Block {
    #[inline(always)]
    fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Mapped(mapping) => mapping,
            Self::Owned(words) => bytemuck::cast_slice_mut(words),
        }
    }
}

impl Entry<'_> {
    pub fn counters<T: Pod>(&self) -> Result<T> {
        bytemuck::try_pod_read_unaligned(self.counters).ok().context("it is damaged")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_come_back_from_many_blocks() -> Result<()> {
        let mut sheet = Sheet::new(None);
        let slots: Vec<Slot<u64>> = (0..3000).map(|peer| sheet.add(&Label::Peer(peer))).collect();
        slots.iter().for_each(|&slot| *sheet.at(slot) = slot.0);
        let bytes = sheet.into_bytes();
        let entries = Sheet::read(&bytes)?;
        assert!(entries.len() == 3000 && bytes.len() > 2 * BLOCK);
        for (number, entry) in (0..).zip(entries) {
            assert!(matches!(entry.label, Label::Peer(peer) if peer == number));
            assert_eq!(entry.counters::<u64>()?, entry.slot);
        }
        assert!(Sheet::read(b"Tessera profile sheet 2\n").is_err());
        Ok(())
    }
}
