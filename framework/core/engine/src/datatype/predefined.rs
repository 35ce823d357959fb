//! The named datatypes. Each is made when it is first used.

use std::ffi::c_char;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use tessera_arguments::{DatatypeId, constants};
use tessera_sdk::{Primitive, Result, fail};
use tessera_typemap::Typemap;

use super::{Content, Datatype, Origin};
use crate::{Object, Shared};

/// The groups by which the standard says which reductions a type allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Integer,
    Floating,
    Complex,
    Logical,
    Byte,
    Pair,
    /// Text, packed data, or a mixture.
    Other,
}

struct Named {
    id: DatatypeId,
    name: &'static str,
    primitive: Primitive,
    family: Family,
}

macro_rules! named {
    ($($family:ident { $($name:ident: $primitive:ident),+ $(,)? })+) => {
        &[$($(Named {
            id: constants::$name,
            name: stringify!($name),
            primitive: Primitive::$primitive,
            family: Family::$family,
        },)+)+]
    };
}

/// The first entry with a given machine type is the one that stands for it.
const NAMED: &[Named] = named! {
    Byte { BYTE: BYTE }
    Integer {
        INT8_T: I8, INT16_T: I16, INT32_T: I32, INT64_T: I64,
        UINT8_T: U8, UINT16_T: U16, UINT32_T: U32, UINT64_T: U64,
        SIGNED_CHAR: I8, SHORT: I16, INT: I32, LONG: LONG, LONG_LONG_INT: I64,
        UNSIGNED_CHAR: U8, UNSIGNED_SHORT: U16, UNSIGNED: U32, UNSIGNED_LONG: UNSIGNED_LONG, UNSIGNED_LONG_LONG: U64,
        AINT: I64, COUNT: I64, OFFSET: I64,
        INTEGER: I32, INTEGER1: I8, INTEGER2: I16, INTEGER4: I32, INTEGER8: I64, INTEGER16: I128,
        // The standard allows no arithmetic on it, but programs rely on other libraries' leave.
        CHAR: I8,
    }
    Floating {
        FLOAT: F32, DOUBLE: F64, LONG_DOUBLE: LONG_DOUBLE,
        REAL: F32, DOUBLE_PRECISION: F64, REAL2: F16, REAL4: F32, REAL8: F64, REAL16: F128,
        SHORT_FLOAT: F16,
    }
    Complex {
        C_COMPLEX: COMPLEX_F32, C_DOUBLE_COMPLEX: COMPLEX_F64, C_LONG_DOUBLE_COMPLEX: COMPLEX_LONG_DOUBLE,
        CXX_FLOAT_COMPLEX: COMPLEX_F32, CXX_DOUBLE_COMPLEX: COMPLEX_F64, CXX_LONG_DOUBLE_COMPLEX: COMPLEX_LONG_DOUBLE,
        COMPLEX: COMPLEX_F32, DOUBLE_COMPLEX: COMPLEX_F64,
        COMPLEX4: COMPLEX_F16, COMPLEX8: COMPLEX_F32, COMPLEX16: COMPLEX_F64, COMPLEX32: COMPLEX_F128,
        C_SHORT_FLOAT_COMPLEX: COMPLEX_F16,
    }
    Logical {
        C_BOOL: BOOL, CXX_BOOL: BOOL,
        LOGICAL: I32, LOGICAL1: I8, LOGICAL2: I16, LOGICAL4: I32, LOGICAL8: I64, LOGICAL16: I128,
    }
    Pair {
        SHORT_INT: I16_I32, TWO_INT: I32_I32, LONG_INT: I64_I32,
        FLOAT_INT: F32_I32, DOUBLE_INT: F64_I32, LONG_DOUBLE_INT: LONG_DOUBLE_I32,
        TWO_INTEGER: I32_I32, TWO_REAL: F32_F32, TWO_DOUBLE_PRECISION: F64_F64,
    }
    Other { WCHAR: WIDE_CHAR, CHARACTER: BYTE, PACKED: BYTE, LB: MIXED, UB: MIXED }
};

pub(super) fn make(id: DatatypeId) -> Option<Datatype> {
    let named = NAMED.iter().find(|named| named.id == id)?;
    let primitive =
        if id == constants::CHAR && c_char::MIN == 0 { Primitive::U8 } else { named.primitive };
    let typemap = match id {
        constants::LB => Typemap::LOWER_BOUND,
        constants::UB => Typemap::UPPER_BOUND,
        _ => Typemap::primitive(primitive).ok()?,
    };
    let content = Arc::new(Content::new(typemap, primitive.machine_type(), named.family));
    let datatype = Datatype::new(content.share_for_ever(id), content, Shared::new(Origin::Named));
    datatype.name.set(&format!("MPI_{}", named.name.replace("TWO_", "2")));
    Some(datatype)
}

/// The predefined datatype of one machine type.
pub fn primitive_type(primitive: Primitive) -> Result<&'static tessera_sdk::Datatype> {
    static HANDLES: LazyLock<FxHashMap<Primitive, DatatypeId>> =
        LazyLock::new(|| NAMED.iter().rev().map(|named| (named.primitive, named.id)).collect());
    let Some(&id) = HANDLES.get(&primitive).filter(|_| primitive != Primitive::MIXED) else {
        fail!(TYPE, "no predefined datatype has the machine type {primitive:?}");
    };
    Ok(&permanent(id).shared)
}

/// `MPI_BYTE`.
pub fn byte_type() -> &'static tessera_sdk::Datatype {
    &permanent(constants::BYTE).shared
}

pub(super) fn permanent(id: DatatypeId) -> &'static Datatype {
    let datatype = Datatype::lookup(id).ok().and_then(|datatype| Shared::as_static(&datatype));
    datatype.expect("a named type is permanent")
}
