//! The memory that operations read and write, and its registration.
//!
//! Registrations are cached by the provider, which also watches for memory that is unmapped. The
//! cache of verbs gives one key to all that lies in one of its entries. ofi_rxm refuses a key that
//! is in use, and then forgets its first user's atomics. So what lasts, or takes atomics, stays out
//! of that cache.

use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;
use std::rc::Rc;

use rustix::rand::{GetRandomFlags, getrandom};
use tessera_sdk::{Permission, ReadOnly, Result, Span, SpanMut, error};

use super::endpoint::Domain;
use super::object::Object;
use super::{Endpoint, sys};

/// The memory of an operation.
pub enum Memory<P: Permission = ReadOnly> {
    /// Someone else's, which stays valid until the operation has finished. That ends with
    /// [`NOT_REGISTERED`](super::Failure::NOT_REGISTERED) if the provider refuses it.
    Lent(Span<'static, P>),
    /// The operation's own, which comes back with its outcome.
    Owned(Block),
}

/// Bytes that can serve one operation after another, and are registered only once.
#[derive(Default)]
pub struct Block {
    region: Option<Region>,
    bytes: Box<[u8]>,
    len: usize,
}

/// Registered memory.
pub struct Region {
    region: Object<sys::fid_mr>,
    /// What others call its first byte.
    base: u64,
    takes_writes: bool,
    _domain: Rc<Domain>,
}

/// What another process needs to reach a [`Region`].
#[derive(Clone, Copy, Debug, Default)]
pub struct RemoteKey {
    pub key: u64,
    pub base: u64,
}

impl Block {
    /// Zeroed bytes.
    pub fn new(capacity: usize) -> Self {
        Self { region: None, bytes: vec![0; capacity].into(), len: capacity }
    }

    pub fn capacity(&self) -> usize {
        self.bytes.len()
    }

    /// Uses only the first `len` bytes from now on.
    ///
    /// # Panics
    /// If it has fewer.
    pub fn set_len(&mut self, len: usize) {
        assert!(len <= self.capacity(), "bytes outside the block");
        self.len = len;
    }
}

impl Deref for Block {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl DerefMut for Block {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}

impl Region {
    pub fn remote_key(&self) -> RemoteKey {
        // SAFETY: the region is open.
        RemoteKey { key: unsafe { (*self.region.get()).key }, base: self.base }
    }

    /// Whether other processes may write to it.
    pub fn takes_writes(&self) -> bool {
        self.takes_writes
    }

    fn descriptor(&self) -> *mut c_void {
        // SAFETY: the region is open.
        unsafe { (*self.region.get()).mem_desc }
    }
}

/// Memory as libfabric's calls take it.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub address: *mut c_void,
    pub len: usize,
    pub descriptor: *mut c_void,
}

const SOURCE: u32 = sys::FI_SEND | sys::FI_WRITE;
const SINK: u32 = sys::FI_RECV | sys::FI_READ;

impl Endpoint {
    /// Lets other processes read and write `memory`, or only read it if it cannot be written.
    pub fn expose(&self, memory: Span<'static>) -> Result<Region> {
        let register = |access| self.register(memory, access, self.domain.uncached);
        register(sys::FI_REMOTE_READ | sys::FI_REMOTE_WRITE)
            .or_else(|_| register(sys::FI_REMOTE_READ))
    }

    /// Lets other processes read `memory` for a short while. The provider may cache that.
    pub fn expose_to_reads(&self, memory: Span<'static>) -> Result<Region> {
        let register = |flags| self.register(memory, sys::FI_REMOTE_READ, flags);
        register(0).or_else(|error| match self.domain.uncached {
            0 => Err(error),
            uncached => register(uncached),
        })
    }

    /// Whether lent memory is pinned, which takes longer than a short copy, and may be refused.
    pub fn pins_memory(&self) -> bool {
        self.has_mode(sys::FI_MR_LOCAL | sys::FI_MR_ALLOCATED)
    }

    /// Whether every block must be registered.
    pub(super) fn registers_blocks(&self) -> bool {
        self.has_mode(sys::FI_MR_LOCAL)
    }

    /// A block that no operation will have to register.
    pub fn registered_block(&self, capacity: usize) -> Result<Block> {
        let mut block = Block::new(capacity);
        self.owned(&mut block).map(|_| block)
    }

    /// Whether a message can go straight to `room`. A provider may find out too late to say.
    pub fn can_receive_into(&self, room: SpanMut<'_>) -> bool {
        !(self.pins_memory() && self.domain.needs_registered_receives)
            || self.register(room.read_only(), SOURCE | SINK, 0).is_ok()
    }

    /// Describes the memory of an operation. If it is lent, and the provider wants it registered,
    /// the registration goes to `region`.
    pub(super) fn local(
        &self,
        memory: &mut Memory<impl Permission>,
        is_written: bool,
        region: &mut Option<Region>,
    ) -> Result<Local> {
        let span = match memory {
            Memory::Lent(span) => span.read_only(),
            Memory::Owned(block) => return self.owned(block),
        };
        if self.has_mode(sys::FI_MR_LOCAL) && !span.is_empty() {
            let access = if is_written { SOURCE | SINK } else { SOURCE };
            *region = Some(self.register(span, access, 0)?);
        }
        let descriptor = region.as_ref().map_or(null_mut(), Region::descriptor);
        Ok(Local { address: span.address().cast(), len: span.len(), descriptor })
    }

    pub(super) fn owned(&self, block: &mut Block) -> Result<Local> {
        if self.registers_blocks() && block.region.is_none() && block.capacity() != 0 {
            let memory = Span::of_mut(&mut block.bytes).read_only();
            block.region = Some(self.register(memory, SOURCE | SINK, self.domain.uncached)?);
        }
        let descriptor = block.region.as_ref().map_or(null_mut(), Region::descriptor);
        Ok(Local { address: block.bytes.as_mut_ptr().cast(), len: block.len, descriptor })
    }

    fn register(&self, memory: Span<'_>, access: u32, flags: u64) -> Result<Region> {
        let key = if self.has_mode(sys::FI_MR_PROV_KEY) { 0 } else { self.unguessable_key()? };
        let (domain, address, len) = (&self.domain.domain, memory.address(), memory.len());
        // SAFETY: it opens an object from an open domain, and touches no memory yet.
        let region = unsafe {
            Object::open("fi_mr_reg", |it| {
                let (start, access) = (address.cast(), access.into());
                call!(domain.get(), mr => reg(
                    domain.fid(), start, len, access, 0, key, flags, it, null_mut(),
                ))
            })
        };
        let region = region.map_err(|error| {
            error.context(format_args!("cannot register {len} bytes (see `ulimit -l`)"))
        })?;
        if self.has_mode(sys::FI_MR_ENDPOINT) {
            region.bind(&self.endpoint, 0)?;
            region.enable()?;
        }
        let base = if self.has_mode(sys::FI_MR_VIRT_ADDR) { address.addr() as u64 } else { 0 };
        let takes_writes = access & sys::FI_REMOTE_WRITE != 0;
        Ok(Region { region, base, takes_writes, _domain: self.domain.clone() })
    }

    fn unguessable_key(&self) -> Result<u64> {
        Ok(random()? >> (64 - 8 * self.domain.key_size.clamp(1, 8)))
    }

    fn has_mode(&self, mode: u32) -> bool {
        self.domain.memory_modes & mode != 0
    }
}

pub fn random() -> Result<u64> {
    let mut bytes = [0; 8];
    getrandom(&mut bytes, GetRandomFlags::empty())
        .map_err(|cause| error!(OTHER, "cannot make a secret: {cause}"))?;
    Ok(u64::from_ne_bytes(bytes))
}
