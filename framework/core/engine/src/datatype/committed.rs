//! The part of a datatype that components hold, and that outlives its handle.

#![allow(unsafe_code)]

use std::sync::Arc;

use tessera_arguments::{DatatypeId, Id};
use tessera_sdk::datatype::{
    Committed, CommittedHandle, ConvertorHandle, Layout, PreparedHandle, Representation,
};
use tessera_sdk::{Buffer, Conversion, Permission, Primitive, Result, fail};
use tessera_typemap::Typemap;

use super::{Datatype, Family, Origin, selection};
use crate::{PerWorker, Shared, Worker};

pub(super) struct Content {
    pub typemap: Typemap,
    pub family: Family,
    primitive: Primitive,
    native: PerWorker<PreparedHandle>,
    external32: PerWorker<PreparedHandle>,
}

impl Content {
    pub fn new(typemap: Typemap, primitive: Primitive, family: Family) -> Self {
        Self { typemap, family, primitive, native: PerWorker::new(), external32: PerWorker::new() }
    }

    /// The content of a type whose data comes from `sources`.
    pub fn derived<'a>(typemap: Typemap, sources: impl Iterator<Item = &'a Self>) -> Self {
        let kinds = sources.map(|source| (source.primitive, source.family));
        let common = kinds
            .reduce(|all, next| if all == next { all } else { (Primitive::MIXED, Family::Other) });
        let (primitive, family) = common.unwrap_or((Primitive::MIXED, Family::Other));
        Self::new(typemap, primitive, family)
    }

    pub fn share(self: &Arc<Self>, id: DatatypeId) -> tessera_sdk::Datatype {
        self.share_through(CommittedHandle::from_arc(self.clone()), id)
    }

    /// The same for a type that is never freed, whose references components need not count.
    pub fn share_for_ever(self: &Arc<Self>, id: DatatypeId) -> tessera_sdk::Datatype {
        let content: &'static Arc<Self> = Box::leak(Box::new(self.clone()));
        self.share_through(CommittedHandle::from_static::<Self>(content), id)
    }

    fn share_through(&self, committed: CommittedHandle, id: DatatypeId) -> tessera_sdk::Datatype {
        let layout = Layout {
            size: self.typemap.size() as usize,
            extent: self.typemap.extent() as isize,
            true_lower_bound: self.typemap.true_lower_bound() as isize,
            true_extent: self.typemap.true_extent() as usize,
            primitive: self.primitive,
            handle: id.bits(),
            is_dense: self.typemap.is_dense(),
            ..Default::default()
        };
        tessera_sdk::Datatype { layout, committed }
    }

    #[inline]
    fn prepared(&self, representation: Representation) -> Result<&PreparedHandle> {
        let is_native = representation == Representation::NATIVE;
        let chosen = if is_native { &self.native } else { &self.external32 };
        let Some(worker) = Worker::current() else {
            fail!(INTERN, "a datatype is to be packed outside any worker");
        };
        chosen.get(worker).map_or_else(|| self.prepare(worker, chosen, representation), Ok)
    }

    #[cold]
    fn prepare<'a>(
        &self,
        worker: &'static Worker,
        chosen: &'a PerWorker<PreparedHandle>,
        representation: Representation,
    ) -> Result<&'a PreparedHandle> {
        let program = match representation {
            Representation::NATIVE => self.typemap.byte_program()?,
            _ => self.typemap.typed_program(),
        };
        chosen.get_or_try_init(worker, || selection::prepare(worker, &program, representation))
    }

    /// The inverse of `describe`, for bytes that may be damaged.
    fn described_by(description: &[u8]) -> Result<Self> {
        let (words, []) = description.as_chunks() else {
            fail!(
                TYPE,
                "a datatype's description has {} bytes, which are not whole words",
                description.len()
            );
        };
        let words: Vec<_> = words.iter().copied().map(i64::from_le_bytes).collect();
        let Some((&[primitive, lower_bound], program)) = words.split_first_chunk() else {
            fail!(TYPE, "a datatype's description is too short");
        };
        let typemap = Typemap::from_program(program)?;
        let typemap = typemap.resized(lower_bound, typemap.extent())?;
        Ok(Self::new(typemap, Primitive(primitive as i32), Family::Other))
    }
}

impl Committed for Content {
    unsafe fn convertor(&self, address: *mut u8, count: usize) -> Result<ConvertorHandle> {
        let prepared = self.prepared(Representation::NATIVE)?;
        // SAFETY: the caller vouches for the memory.
        Ok(unsafe { prepared.convertor(address, count) })
    }

    unsafe fn pack(&self, address: *mut u8, count: usize, packed: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        self.prepared(Representation::NATIVE).map(|it| unsafe { it.pack(address, count, packed) })
    }

    unsafe fn unpack(&self, address: *mut u8, count: usize, packed: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        self.prepared(Representation::NATIVE).map(|it| unsafe { it.unpack(address, count, packed) })
    }

    fn describe(&self) -> Vec<u8> {
        let head = [self.primitive.0.into(), self.typemap.lower_bound()];
        head.into_iter().chain(self.typemap.typed_program()).flat_map(i64::to_le_bytes).collect()
    }
}

/// Rebuilds a type that another process has described. It has no handle.
pub(crate) fn from_description(description: &[u8]) -> Result<tessera_sdk::Datatype> {
    Ok(Arc::new(Content::described_by(description)?).share(DatatypeId::NULL))
}

impl Datatype {
    /// A new handle to a type with the data and bounds of one whose own handle has ended.
    pub(crate) fn stand_in_for(freed: &tessera_sdk::Datatype) -> Result<DatatypeId> {
        let content = Content::described_by(&freed.describe())?;
        Self::register(Arc::new(content), Shared::new(Origin::Named))
    }

    /// The packed size of one element in external32.
    pub fn external32_size(&self) -> i64 {
        self.typemap().external32_size()
    }

    /// A convertor between external32 and `buffer`, which is one of this type's and must outlive
    /// it.
    pub fn external32_convertor<'a, P: Permission>(
        &self,
        buffer: &Buffer<'a, P>,
    ) -> Result<Conversion<'a, P>> {
        if !buffer
            .datatype()
            .is_some_and(|other| other.committed.is_same_object(&self.shared.committed))
        {
            fail!(INTERN, "a buffer is to be converted by a datatype that is not its own");
        }
        let prepared = self.content.prepared(Representation::EXTERNAL32)?;
        // SAFETY: this is the buffer's own memory.
        Ok(unsafe { Conversion::new(prepared.convertor(buffer.address(), buffer.count()), buffer) })
    }
}
