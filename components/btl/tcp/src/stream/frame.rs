//! What precedes a payload on the wire, and the buffer that holds both.

use tessera_sdk::btl::Header;

/// Large enough to make system calls cheap, and small enough to be read back from the cache.
pub const MAX_PAYLOAD: usize = 256 << 10;
pub const PREFIX_LEN: usize = 32;
const NO_LANDING: u32 = u32::MAX;

/// Four little-endian words: the header's two, the length with the landing, and the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub header: Header,
    pub len: usize,
    pub target: Option<Target>,
}

/// Where in the receiver's memory a payload belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub landing: u32,
    pub offset: usize,
}

impl Prefix {
    pub fn new(header: Header, len: usize) -> Self {
        Self { header, len, target: None }
    }

    pub fn to_bytes(self) -> [u8; PREFIX_LEN] {
        let Target { landing, offset } =
            self.target.unwrap_or(Target { landing: NO_LANDING, offset: 0 });
        let len_and_landing = self.len as u64 | u64::from(landing) << 32;
        let words = [self.header.0, self.header.1, len_and_landing, offset as u64];
        let mut bytes = [0; PREFIX_LEN];
        bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        bytes
    }

    /// The prefix that `bytes` begin with, if they hold all of it.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let words: &[_; 4] = bytes.as_chunks().0.first_chunk()?;
        let [first, second, len_and_landing, offset] = words.map(u64::from_le_bytes);
        let target = Target { landing: (len_and_landing >> 32) as u32, offset: offset as usize };
        Some(Self {
            header: Header(first, second),
            len: len_and_landing as u32 as usize,
            target: (target.landing != NO_LANDING).then_some(target),
        })
    }
}

/// A buffer that only grows, and the range of it that is in use.
#[derive(Default)]
pub struct Window {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Window {
    pub fn used(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Whether bytes have been taken from the front since it last made room.
    pub fn is_begun(&self) -> bool {
        self.start > 0
    }

    /// Moves what is in use to the front, and returns the room behind it, up to `total` bytes in
    /// all.
    pub fn room(&mut self, total: usize) -> &mut [u8] {
        if self.is_begun() {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.bytes.len() < total {
            self.bytes.resize(total, 0);
        }
        &mut self.bytes[self.end..total]
    }

    /// Puts `len` bytes of the room in use.
    pub fn grow(&mut self, len: usize) {
        self.end += len;
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.room(self.used().len() + bytes.len()).copy_from_slice(bytes);
        self.grow(bytes.len());
    }

    /// Takes bytes from the front. They stay in place until it next makes room.
    pub fn take(&mut self, len: usize) -> &mut [u8] {
        self.start += len;
        &mut self.bytes[self.start - len..self.start]
    }
}
