//! Making, committing and freeing derived datatypes.

use tessera_arguments::{DatatypeId, Id, Twin};
use tessera_engine::{Datatype, Object, Older, Shared};
use tessera_sdk::Result;
use tessera_typemap::{Constructor, Unit};

pub fn type_contiguous(count: i64, old: &Shared<Datatype>, twin: Twin) -> Result<DatatypeId> {
    derive(Constructor::Contiguous { count }, old, twin)
}

pub fn type_vector(
    count: i64,
    length: i64,
    stride: i64,
    old: &Shared<Datatype>,
    twin: Twin,
) -> Result<DatatypeId> {
    derive(Constructor::Vector { count, length, stride, unit: Unit::Extents }, old, twin)
}

pub fn type_create_hvector(
    count: i64,
    length: i64,
    stride: i64,
    old: &Shared<Datatype>,
    twin: Twin,
) -> Result<DatatypeId> {
    derive(Constructor::Vector { count, length, stride, unit: Unit::Bytes }, old, twin)
}

pub fn type_indexed(
    lengths: &[i64],
    displacements: &[i64],
    old: &Shared<Datatype>,
    twin: Twin,
) -> Result<DatatypeId> {
    let (lengths, displacements) = (lengths.to_vec(), displacements.to_vec());
    derive(Constructor::Indexed { lengths, displacements, unit: Unit::Extents }, old, twin)
}

pub fn type_create_hindexed(
    lengths: &[i64],
    displacements: &[i64],
    old: &Shared<Datatype>,
    twin: Twin,
) -> Result<DatatypeId> {
    let (lengths, displacements) = (lengths.to_vec(), displacements.to_vec());
    derive(Constructor::Indexed { lengths, displacements, unit: Unit::Bytes }, old, twin)
}

pub fn type_create_indexed_block(
    length: i64,
    displacements: &[i64],
    old: &Shared<Datatype>,
    twin: Twin,
) -> Result<DatatypeId> {
    let displacements = displacements.to_vec();
    derive(Constructor::IndexedBlock { length, displacements, unit: Unit::Extents }, old, twin)
}

pub fn type_create_hindexed_block(
    length: i64,
    displacements: &[i64],
    old: &Shared<Datatype>,
    twin: Twin,
) -> Result<DatatypeId> {
    let displacements = displacements.to_vec();
    derive(Constructor::IndexedBlock { length, displacements, unit: Unit::Bytes }, old, twin)
}

pub fn type_create_struct(
    lengths: &[i64],
    displacements: &[i64],
    types: &[DatatypeId],
    twin: Twin,
) -> Result<DatatypeId> {
    let mut older = Older::with_capacity(types.len());
    for (index, &id) in types.iter().enumerate() {
        let old = Datatype::lookup(id);
        older.push(old.map_err(|error| error.context(format_args!("field {index}")))?);
    }
    let constructor =
        Constructor::Struct { lengths: lengths.to_vec(), displacements: displacements.to_vec() };
    Datatype::derive(constructor, older, twin)
}

pub fn type_create_resized(
    old: &Shared<Datatype>,
    lower_bound: i64,
    extent: i64,
    twin: Twin,
) -> Result<DatatypeId> {
    derive(Constructor::Resized { lower_bound, extent }, old, twin)
}

#[inline]
pub(crate) fn derive(
    constructor: Constructor,
    old: &Shared<Datatype>,
    twin: Twin,
) -> Result<DatatypeId> {
    let mut older = Older::new();
    older.push(old.clone());
    Datatype::derive(constructor, older, twin)
}

pub fn type_dup(old: &Shared<Datatype>) -> Result<DatatypeId> {
    let new = Datatype::lookup(derive(Constructor::Duplicate, old, Twin::Int)?)?;
    if old.is_committed() {
        new.commit();
    }
    if let Err(error) = old.attributes.copy_to(old.id(), &new.attributes) {
        // The first failure is the one to report, and the handle goes whatever the delete functions
        // say.
        let _ = new.attributes.clear(new.id());
        Datatype::table().remove(new.id());
        return Err(error);
    }
    Ok(new.id())
}

#[inline]
pub fn type_commit(datatype: &Datatype) -> Result<()> {
    datatype.commit();
    Ok(())
}

#[inline]
pub fn type_free(id: &mut DatatypeId) -> Result<()> {
    Datatype::free(*id)?;
    *id = DatatypeId::NULL;
    Ok(())
}
