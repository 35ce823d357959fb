//! Short partitions, several to a message. Each is packed behind its index, so any order will do.
//!
//! A bundle leaves when it is full, when the last partition is ready, or in the next round of progress.

use tessera_sdk::{Buffer, Result};

/// Up to this size, copying a partition twice more costs less than a message.
const LONGEST_PARTITION: usize = 512;
const CAPACITY: usize = 8 << 10;

type Index = u32;

/// Both sides must come to the same answer.
pub fn takes(partition_size: usize) -> bool {
    partition_size <= LONGEST_PARTITION
}

/// The most bytes in a bundle of a send that has `count` partitions.
pub fn longest(count: usize, partition_size: usize) -> usize {
    CAPACITY.min(count * (size_of::<Index>() + partition_size))
}

#[derive(Default)]
pub struct Bundle {
    room: Vec<u8>,
    len: usize,
}

impl Bundle {
    /// Makes room in an empty one for as many of `count` partitions as it may take.
    pub fn reserve(&mut self, count: usize, partition_size: usize) {
        self.room.resize(self.room.len().max(longest(count, partition_size)), 0);
    }

    #[inline(always)]
    pub fn add(&mut self, index: usize, partition: &Buffer<'_>) -> Result<()> {
        let end = self.len + size_of::<Index>() + partition.size();
        let (head, data) = self.room[self.len..end].split_at_mut(size_of::<Index>());
        head.copy_from_slice(&(index as Index).to_ne_bytes());
        Buffer::of_mut(data).copy_from(partition).map(|()| self.len = end)
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn has_room_for(&self, partition_size: usize) -> bool {
        self.len + size_of::<Index>() + partition_size <= CAPACITY
    }

    pub fn bytes(&self) -> &[u8] {
        &self.room[..self.len]
    }

    /// Takes over the room of one that has left, unless it has its own.
    pub fn inherit(&mut self, sent: Self) {
        if self.room.is_empty() {
            self.room = sent.room;
        }
    }
}

/// The index and the data of each partition in a bundle that has arrived.
pub fn contents(bundle: &[u8], partition_size: usize) -> impl Iterator<Item = (usize, &[u8])> {
    let entries = bundle.chunks_exact(size_of::<Index>() + partition_size);
    let entries = entries.filter_map(|entry| entry.split_first_chunk());
    entries.map(|(index, data)| (Index::from_ne_bytes(*index) as usize, data))
}
