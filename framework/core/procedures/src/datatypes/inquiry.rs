//! Sizes, bounds, names and addresses.

use std::ops::Deref;

use tessera_arguments::Address;
use tessera_engine::{Datatype, Name, Shared};
use tessera_sdk::Result;

pub fn type_size(datatype: &Datatype) -> Result<i64> {
    Ok(datatype.size())
}

pub fn type_get_extent(datatype: &Datatype) -> Result<(i64, i64)> {
    Ok((datatype.typemap().lower_bound(), datatype.extent()))
}

pub fn type_get_true_extent(datatype: &Datatype) -> Result<(i64, i64)> {
    Ok((datatype.typemap().true_lower_bound(), datatype.typemap().true_extent()))
}

pub fn type_extent(datatype: &Datatype) -> Result<i64> {
    Ok(datatype.extent())
}

pub fn type_lb(datatype: &Datatype) -> Result<i64> {
    Ok(datatype.typemap().lower_bound())
}

pub fn type_ub(datatype: &Datatype) -> Result<i64> {
    Ok(datatype.typemap().lower_bound() + datatype.extent())
}

pub fn type_get_name(datatype: Option<&Shared<Datatype>>) -> Result<impl Deref<Target = str>> {
    static NULL: Name = Name::new("MPI_DATATYPE_NULL");
    Ok(datatype.map_or(&NULL, |datatype| &datatype.name).lock())
}

pub fn type_set_name(datatype: &Datatype, name: &str) -> Result<()> {
    datatype.name.set(name);
    Ok(())
}

pub fn get_address(location: Address) -> Result<i64> {
    Ok(location.0.expose_provenance() as i64)
}

pub fn aint_add(base: i64, displacement: i64) -> i64 {
    base.wrapping_add(displacement)
}

pub fn aint_diff(left: i64, right: i64) -> i64 {
    left.wrapping_sub(right)
}
