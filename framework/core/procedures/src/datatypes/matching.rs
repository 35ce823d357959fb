//! Finds predefined datatypes by their properties.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tessera_arguments::DatatypeId;
use tessera_arguments::constants::*;
use tessera_engine::{Datatype, Object};
use tessera_sdk::{Result, fail};

/// A kind of `REAL`, with the decimal precision and range that Fortran reports for it.
struct RealKind {
    precision: i32,
    range: i32,
    real: DatatypeId,
    complex: DatatypeId,
}

/// The kinds of gfortran, in the order in which `SELECTED_REAL_KIND` tries them.
const REAL_KINDS: &[RealKind] = &[
    RealKind { precision: 6, range: 37, real: REAL4, complex: COMPLEX8 },
    RealKind { precision: 15, range: 307, real: REAL8, complex: COMPLEX16 },
    #[cfg(target_arch = "x86_64")]
    RealKind { precision: 18, range: 4931, real: LONG_DOUBLE, complex: C_LONG_DOUBLE_COMPLEX },
    RealKind { precision: 33, range: 4931, real: REAL16, complex: COMPLEX32 },
];

/// Each kind of `INTEGER`, after its decimal range.
const INTEGER_KINDS: [(i32, DatatypeId); 5] =
    [(2, INTEGER1), (4, INTEGER2), (9, INTEGER4), (18, INTEGER8), (38, INTEGER16)];

pub fn type_create_f90_real(precision: i32, range: i32) -> Result<DatatypeId> {
    parameterised(real_kind(precision, range)?.real, COMBINER_F90_REAL, &[precision, range])
}

pub fn type_create_f90_complex(precision: i32, range: i32) -> Result<DatatypeId> {
    parameterised(real_kind(precision, range)?.complex, COMBINER_F90_COMPLEX, &[precision, range])
}

pub fn type_create_f90_integer(range: i32) -> Result<DatatypeId> {
    let Some(&(_, like)) = INTEGER_KINDS.iter().find(|kind| range != UNDEFINED && range <= kind.0)
    else {
        fail!(ARG, "no kind of INTEGER has a range of {range}");
    };
    parameterised(like, COMBINER_F90_INTEGER, &[range])
}

/// `MPI_UNDEFINED` is negative, and so asks for nothing.
fn real_kind(precision: i32, range: i32) -> Result<&'static RealKind> {
    if precision == UNDEFINED && range == UNDEFINED {
        fail!(ARG, "the precision and the range are both MPI_UNDEFINED");
    }
    let Some(kind) =
        REAL_KINDS.iter().find(|kind| precision <= kind.precision && range <= kind.range)
    else {
        fail!(ARG, "no kind of REAL has a precision of {precision} and a range of {range}");
    };
    Ok(kind)
}

/// These types cannot be freed, so equal requests get one handle.
fn parameterised(like: DatatypeId, combiner: i32, parameters: &[i32]) -> Result<DatatypeId> {
    type Request = (i32, Vec<i32>);
    static MADE: Mutex<BTreeMap<Request, DatatypeId>> = Mutex::new(BTreeMap::new());

    let (request, mut made) = ((combiner, parameters.to_vec()), MADE.lock());
    if let Some(&id) = made.get(&request) {
        return Ok(id);
    }
    let id = Datatype::parameterised(&*Datatype::lookup(like)?, combiner, parameters.to_vec())?;
    made.insert(request, id);
    Ok(id)
}

pub fn type_match_size(class: i32, size: i32) -> Result<DatatypeId> {
    let candidates: &[DatatypeId] = match class {
        TYPECLASS_INTEGER => &[INTEGER1, INTEGER2, INTEGER4, INTEGER8, INTEGER16],
        TYPECLASS_REAL => &[REAL2, REAL4, REAL8, REAL16],
        TYPECLASS_COMPLEX => &[COMPLEX4, COMPLEX8, COMPLEX16, COMPLEX32],
        _ => {
            fail!(ARG, "typeclass is {class}, but must be MPI_TYPECLASS_INTEGER, _REAL or _COMPLEX")
        }
    };
    for &id in candidates {
        if Datatype::lookup(id)?.size() == size.into() {
            return Ok(id);
        }
    }
    fail!(ARG, "no datatype of that class has a size of {size}");
}

/// Gives the null handle if no predefined pair has these types.
pub fn type_get_value_index(value: &Datatype, index: &Datatype) -> Result<DatatypeId> {
    Ok(match (value.id(), index.id()) {
        (SHORT, INT) => SHORT_INT,
        (INT, INT) => TWO_INT,
        (LONG, INT) => LONG_INT,
        (FLOAT, INT) => FLOAT_INT,
        (DOUBLE, INT) => DOUBLE_INT,
        (LONG_DOUBLE, INT) => LONG_DOUBLE_INT,
        (INTEGER, INTEGER) => TWO_INTEGER,
        (REAL, REAL) => TWO_REAL,
        (DOUBLE_PRECISION, DOUBLE_PRECISION) => TWO_DOUBLE_PRECISION,
        _ => DATATYPE_NULL,
    })
}
