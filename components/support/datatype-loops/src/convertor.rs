//! The SDK's interfaces, on top of a plan and a way to copy.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use tessera_sdk::datatype::{Convertor, ConvertorHandle, Prepared, PreparedHandle, Representation};
use tessera_sdk::{Result, Span};

use crate::plan::Plan;
use crate::spans::Lister;
use crate::transfer::{Converter, Copier};
use crate::walk::Visitor;

/// A way to move data, which is all that one component has of its own.
pub trait Method: 'static {
    /// What it keeps on each node of a plan.
    type Note;

    /// Builds on `copier`, and touches only the bytes that it is shown.
    fn visitor<const PACK: bool>(&self, copier: Copier<PACK>) -> impl Visitor<Self::Note>;
}

/// Prepares any program, with one `memcpy` or one conversion for each run.
pub fn prepare_plainly(
    program: &[i64],
    representation: Representation,
) -> Result<Option<PreparedHandle>> {
    let plan = Plan::compile(program, representation, |_| ())?;
    Ok(match representation {
        Representation::NATIVE => Some(prepare(plan, Copying)),
        Representation::EXTERNAL32 => Some(prepare(plan, Converting)),
        _ => None,
    })
}

struct Copying;

impl Method for Copying {
    type Note = ();

    fn visitor<const PACK: bool>(&self, copier: Copier<PACK>) -> impl Visitor<()> {
        copier
    }
}

struct Converting;

impl Method for Converting {
    type Note = ();

    fn visitor<const PACK: bool>(&self, copier: Copier<PACK>) -> impl Visitor<()> {
        Converter(copier)
    }
}

/// Makes convertors that run `plan` by `method`.
pub fn prepare<M: Method>(plan: Plan<M::Note>, method: M) -> PreparedHandle {
    PreparedHandle::new(Planned { plan, method })
}

struct Planned<M: Method> {
    plan: Plan<M::Note>,
    method: M,
}

impl<M: Method> Prepared for Planned<M> {
    unsafe fn convertor(self: &Rc<Self>, address: *mut u8, count: usize) -> ConvertorHandle {
        let size = count * self.plan.size();
        ConvertorHandle::new(Cursor {
            planned: self.clone(),
            address,
            count,
            size,
            position: Cell::new(0),
        })
    }

    unsafe fn pack(self: &Rc<Self>, address: *mut u8, count: usize, packed: &mut [u8]) {
        let range = 0..packed.len().min(count * self.plan.size());
        // SAFETY: the bytes are a mutable slice's, and the caller vouches for the elements.
        unsafe { self.transfer::<true>(address, count, range, packed.as_mut_ptr()) }
    }

    unsafe fn unpack(self: &Rc<Self>, address: *mut u8, count: usize, packed: &[u8]) {
        let range = 0..packed.len().min(count * self.plan.size());
        // SAFETY: the bytes are a slice's, and are only read. The caller vouches for the elements.
        unsafe { self.transfer::<false>(address, count, range, packed.as_ptr().cast_mut()) }
    }
}

impl<M: Method> Planned<M> {
    /// Moves `range` of the packed form of `count` elements at `address`.
    ///
    /// # Safety
    /// The elements are valid, and `packed` is as long as the range. The destination is writable.
    #[inline(always)]
    unsafe fn transfer<const PACK: bool>(
        &self,
        address: *mut u8,
        count: usize,
        range: Range<usize>,
        packed: *mut u8,
    ) {
        // SAFETY: the walk covers just those bytes.
        let mut visitor = self.method.visitor(unsafe { Copier::<PACK>::new(packed) });
        self.plan.walk(address, count, range, &mut visitor);
    }
}

struct Cursor<M: Method> {
    planned: Rc<Planned<M>>,
    address: *mut u8,
    count: usize,
    size: usize,
    position: Cell<usize>,
}

impl<M: Method> Cursor<M> {
    fn ahead(&self, limit: usize) -> Range<usize> {
        let start = self.position.get();
        start..start + limit.min(self.size - start)
    }

    /// # Safety
    /// There are `len` bytes at `packed`, which are writable if `PACK`.
    unsafe fn transfer<const PACK: bool>(&self, packed: *mut u8, len: usize) -> usize {
        let range = self.ahead(len);
        // SAFETY: that is `len` bytes at most, of memory for which the convertor's maker vouches.
        unsafe { self.planned.transfer::<PACK>(self.address, self.count, range.clone(), packed) };
        self.position.set(range.end);
        range.len()
    }
}

// SAFETY: a walk stays within the buffer's data, and writes to it only when it unpacks.
unsafe impl<M: Method> Convertor for Cursor<M> {
    fn seek(&self, position: usize) {
        self.position.set(position.min(self.size));
    }

    fn pack(&self, packed: &mut [u8]) -> usize {
        // SAFETY: the bytes are a mutable slice's.
        unsafe { self.transfer::<true>(packed.as_mut_ptr(), packed.len()) }
    }

    fn unpack(&self, packed: &[u8]) -> usize {
        // SAFETY: the bytes are a slice's, and are only read.
        unsafe { self.transfer::<false>(packed.as_ptr().cast_mut(), packed.len()) }
    }

    fn spans(&self, spans: &mut [Span<'static>], limit: usize) -> usize {
        let (plan, mut lister) = (&self.planned.plan, Lister::new(spans));
        if plan.representation == Representation::NATIVE {
            plan.walk(self.address, self.count, self.ahead(limit), &mut lister);
        }
        self.position.set(self.position.get() + lister.bytes);
        lister.filled
    }
}
