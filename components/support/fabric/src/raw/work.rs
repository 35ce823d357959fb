//! The operations that an endpoint performs, and the call that starts each.

use std::ffi::c_void;

use tessera_sdk::{Result, Writable, fail};

use super::memory::Local;
use super::{Address, Arithmetic, Atomic, Block, Endpoint, Memory, Region, sys};

/// One operation.
pub enum Work {
    /// Sends a message, with a tag or with none.
    Send {
        to: Address,
        tag: Option<u64>,
        data: Memory,
    },
    /// Receives a message with no tag.
    Receive {
        room: Block,
    },
    /// Receives a message whose tag agrees in all bits but those of `ignore`.
    Match {
        tag: u64,
        ignore: u64,
        room: Memory<Writable>,
    },
    /// The same for a message that has come already. It fails if there is none. No other receive
    /// that could match it may start meanwhile.
    Pull {
        tag: u64,
        ignore: u64,
        room: Block,
    },
    Read {
        from: Target,
        room: Memory<Writable>,
    },
    /// It finishes when the data is visible at the target, as an atomic does.
    Write {
        to: Target,
        data: Memory,
    },
    /// The block has the [parts](Atomic::parts) of its form.
    Atomic {
        at: Target,
        form: Atomic,
        arithmetic: Arithmetic,
        parts: Block,
    },
    /// In the endpoint's [group](super::Queue::join), as the next two are.
    Barrier,
    /// The block's length is a multiple of the group's size: libfabric's own algorithm would
    /// otherwise go past its end.
    Broadcast {
        root: usize,
        data: Block,
    },
    /// The block's first half is the operand, and its second gets the result.
    Allreduce {
        arithmetic: Arithmetic,
        halves: Block,
    },
}

/// A place in another process's [`Region`].
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub process: Address,
    pub key: u64,
    /// The region's base, plus an offset.
    pub address: u64,
}

impl Work {
    /// The memory that it owns, or an empty block.
    pub fn into_block(mut self) -> Block {
        self.block_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(super) fn block_mut(&mut self) -> Option<&mut Block> {
        match self {
            Self::Send { data: Memory::Owned(block), .. }
            | Self::Match { room: Memory::Owned(block), .. }
            | Self::Read { room: Memory::Owned(block), .. }
            | Self::Write { data: Memory::Owned(block), .. }
            | Self::Atomic { parts: block, .. }
            | Self::Receive { room: block }
            | Self::Pull { room: block, .. }
            | Self::Broadcast { data: block, .. }
            | Self::Allreduce { halves: block, .. } => Some(block),
            _ => None,
        }
    }

    pub(super) fn has_lent_memory(&self) -> bool {
        matches!(
            self,
            Self::Send { data: Memory::Lent(_), .. }
                | Self::Write { data: Memory::Lent(_), .. }
                | Self::Match { room: Memory::Lent(_), .. }
                | Self::Read { room: Memory::Lent(_), .. }
        )
    }
}

/// What an operation needs for as long as it is in flight, beside its work.
pub(super) struct Posting<'a> {
    pub context: *mut c_void,
    pub region: &'a mut Option<Region>,
}

const ANYONE: sys::fi_addr_t = Address::NONE.0;
const COMPLETION: u64 = sys::FI_COMPLETION as u64;
const DELIVERY: u64 = COMPLETION | sys::FI_DELIVERY_COMPLETE as u64;

impl Endpoint {
    /// Starts `work`, and returns libfabric's result.
    ///
    /// # Safety
    /// The context is an `fi_context2`. If the work starts, all of the posting and the work must be
    /// left alone until it has finished or the endpoint is closed.
    pub(super) unsafe fn post(&self, work: &mut Work, posting: Posting<'_>) -> Result<isize> {
        let (it, Posting { context, region }) = (self.endpoint.get(), posting);
        // SAFETY: each description covers valid memory, which the caller keeps so. Providers copy
        // the descriptions themselves, as `FI_ASYNC_IOV` was not offered.
        Ok(unsafe {
            match work {
                Work::Send { to, tag, data } => {
                    self.send(*to, *tag, self.local(data, false, region)?, context)
                }
                Work::Receive { room } => {
                    let Local { address, len, descriptor } = self.owned(room)?;
                    call!(it, msg => recv(it, address, len, descriptor, ANYONE, context))
                }
                Work::Match { tag, ignore, room } => {
                    self.receive(*tag, *ignore, self.local(room, true, region)?, 0, context)
                }
                Work::Pull { tag, ignore, room } => {
                    self.receive(*tag, *ignore, self.owned(room)?, sys::FI_PEEK.into(), context)
                }
                Work::Read { from, room } => {
                    let Local { address, len, descriptor } = self.local(room, true, region)?;
                    let Target { process: Address(peer), key, address: at } = *from;
                    call!(it, rma => read(it, address, len, descriptor, peer, at, key, context))
                }
                Work::Write { to, data } => {
                    self.write(*to, self.local(data, false, region)?, context)
                }
                Work::Atomic { at, form, arithmetic, parts } => {
                    self.atomic(*at, *form, *arithmetic, self.owned(parts)?, context)
                }
                collective => self.collective(collective, context)?,
            }
        })
    }

    unsafe fn send(
        &self,
        Address(addr): Address,
        tag: Option<u64>,
        mut data: Local,
        context: *mut c_void,
    ) -> isize {
        // Unlike `fi_inject`, the flag leaves a completion, which shows when it is safe to exit.
        let is_small = self.inject_size.is_some_and(|most| data.len <= most);
        let inject = if is_small { sys::FI_INJECT.into() } else { 0 };
        let (it, flags, vector) = (self.endpoint.get(), COMPLETION | inject, data.vector());
        let (msg_iov, desc, iov_count) = (&raw const vector, &raw mut data.descriptor, 1);
        let Some(tag) = tag else {
            let message = sys::fi_msg { msg_iov, desc, iov_count, addr, context, data: 0 };
            // SAFETY: as for `post`.
            return unsafe { call!(it, msg => sendmsg(it, &raw const message, flags)) };
        };
        let message =
            sys::fi_msg_tagged { msg_iov, desc, iov_count, addr, tag, ignore: 0, context, data: 0 };
        // SAFETY: as for `post`.
        unsafe { call!(it, tagged => sendmsg(it, &raw const message, flags)) }
    }

    unsafe fn receive(
        &self,
        tag: u64,
        ignore: u64,
        mut room: Local,
        flags: u64,
        context: *mut c_void,
    ) -> isize {
        let (it, vector) = (self.endpoint.get(), room.vector());
        let message = sys::fi_msg_tagged {
            msg_iov: &raw const vector,
            desc: &raw mut room.descriptor,
            iov_count: 1,
            addr: ANYONE,
            tag,
            ignore,
            context,
            data: 0,
        };
        // SAFETY: as for `post`.
        unsafe { call!(it, tagged => recvmsg(it, &raw const message, COMPLETION | flags)) }
    }

    unsafe fn write(&self, to: Target, mut data: Local, context: *mut c_void) -> isize {
        let (it, vector) = (self.endpoint.get(), data.vector());
        let place = sys::fi_rma_iov { addr: to.address, len: data.len, key: to.key };
        let message = sys::fi_msg_rma {
            msg_iov: &raw const vector,
            desc: &raw mut data.descriptor,
            iov_count: 1,
            addr: to.process.0,
            rma_iov: &raw const place,
            rma_iov_count: 1,
            context,
            data: 0,
        };
        // SAFETY: as for `post`.
        unsafe { call!(it, rma => writemsg(it, &raw const message, DELIVERY)) }
    }

    unsafe fn atomic(
        &self,
        at: Target,
        form: Atomic,
        Arithmetic { operation: op, datatype, size }: Arithmetic,
        mut parts: Local,
        context: *mut c_void,
    ) -> isize {
        let (it, len) = (self.endpoint.get(), parts.len / form.parts());
        let (count, desc) = (len / size, &raw mut parts.descriptor);
        let part =
            |index| sys::fi_ioc { addr: parts.address.wrapping_byte_add(index * len), count };
        let [operands, comparands, mut results] = [0, 1, form.parts() - 1].map(part);
        let place = sys::fi_rma_ioc { addr: at.address, count, key: at.key };
        let message = sys::fi_msg_atomic {
            msg_iov: &raw const operands,
            desc,
            iov_count: 1,
            addr: at.process.0,
            rma_iov: &raw const place,
            rma_iov_count: 1,
            datatype,
            op,
            context,
            data: 0,
        };
        let (message, comparands, results) =
            (&raw const message, &raw const comparands, &raw mut results);
        // SAFETY: as for `post`.
        unsafe {
            match form {
                Atomic::Update => call!(it, atomic => writemsg(it, message, DELIVERY)),
                Atomic::Fetch => {
                    call!(it, atomic => readwritemsg(it, message, results, desc, 1, COMPLETION))
                }
                Atomic::Compare => call!(it, atomic => compwritemsg(
                    it, message, comparands, desc, 1, results, desc, 1, COMPLETION,
                )),
            }
        }
    }

    unsafe fn collective(&self, work: &mut Work, context: *mut c_void) -> Result<isize> {
        let Some((all, group)) = self.group.as_ref().and_then(|it| Some((it.address()?, it)))
        else {
            fail!(INTERN, "a collective has no group");
        };
        let it = self.endpoint.get();
        // SAFETY: as for `post`.
        Ok(unsafe {
            match work {
                Work::Barrier => call!(it, collective => barrier(it, all, context)),
                Work::Broadcast { root, data } if data.len() % group.size == 0 => {
                    let Local { address, len, descriptor } = self.owned(data)?;
                    let (root, bytes) = (*root as u64, sys::fi_datatype_FI_UINT8);
                    call!(it, collective => broadcast(
                        it, address, len, descriptor, all, root, bytes, 0, context,
                    ))
                }
                Work::Allreduce {
                    arithmetic: Arithmetic { operation, datatype, size },
                    halves,
                } => {
                    let Local { address, len, descriptor } = self.owned(halves)?;
                    let (count, result) = (len / 2 / *size, address.byte_add(len / 2));
                    call!(it, collective => allreduce(
                        it, address, count, descriptor, result, descriptor, all, *datatype,
                        *operation, 0, context,
                    ))
                }
                _ => fail!(INTERN, "a broadcast does not divide among its group"),
            }
        })
    }
}

impl Local {
    fn vector(&self) -> libc::iovec {
        libc::iovec { iov_base: self.address, iov_len: self.len }
    }
}
