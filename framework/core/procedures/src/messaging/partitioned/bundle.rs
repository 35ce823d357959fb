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
pub struct Bundle(Vec<u8>);

impl Bundle {
    /// Makes room in an empty one, which then need not grow.
    pub fn reserve(&mut self, count: usize, partition_size: usize) {
        self.0.reserve_exact(longest(count, partition_size));
    }

    #[inline]
    pub fn add(&mut self, index: usize, partition: &Buffer<'_>) -> Result<()> {
        let start = self.0.len();
        self.0.extend_from_slice(&(index as Index).to_ne_bytes());
        if let Some(bytes) = partition.contiguous() {
            bytes.append_to(&mut self.0);
            return Ok(());
        }
        self.0.resize(self.0.len() + partition.size(), 0);
        let packed = Buffer::of_mut(&mut self.0[start + size_of::<Index>()..]).copy_from(partition);
        packed.inspect_err(|_| self.0.truncate(start))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_room_for(&self, partition_size: usize) -> bool {
        self.0.len() + size_of::<Index>() + partition_size <= CAPACITY
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// The index and the data of each partition in a bundle that has arrived.
pub fn contents(bundle: &[u8], partition_size: usize) -> impl Iterator<Item = (usize, &[u8])> {
    let entries = bundle.chunks_exact(size_of::<Index>() + partition_size);
    let entries = entries.filter_map(|entry| entry.split_first_chunk());
    entries.map(|(index, data)| (Index::from_ne_bytes(*index) as usize, data))
}
