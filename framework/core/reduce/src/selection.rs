//! Which loop serves each operator and machine type.

use tessera_sdk::{OperationKind as Kind, Primitive};

use crate::foreign::{self, Arithmetic, LongDouble};
use crate::kernel::{Kernel, Loop};
use crate::location::{self, Padding};
use crate::operators::*;
use crate::vector;

macro_rules! vectorised {
    ($operator:ty, $type:ty) => {
        Some(vector::widest::<$operator, $type, { 64 / size_of::<$type>() }>())
    };
}

macro_rules! integer {
    ($kind:expr, $type:ty, $unsigned:ty) => {
        match $kind {
            Kind::SUM => vectorised!(Sum, $unsigned),
            Kind::PROD => vectorised!(Product, $unsigned),
            Kind::MIN => vectorised!(Minimum, $type),
            Kind::MAX => vectorised!(Maximum, $type),
            Kind::LAND => vectorised!(LogicalAnd, $unsigned),
            Kind::LOR => vectorised!(LogicalOr, $unsigned),
            Kind::LXOR => vectorised!(LogicalXor, $unsigned),
            Kind::BAND => vectorised!(BitwiseAnd, $unsigned),
            Kind::BOR => vectorised!(BitwiseOr, $unsigned),
            Kind::BXOR => vectorised!(BitwiseXor, $unsigned),
            _ => None,
        }
    };
}

macro_rules! float {
    ($kind:expr, $type:ty) => {
        match $kind {
            Kind::SUM => vectorised!(Sum, $type),
            Kind::PROD => vectorised!(Product, $type),
            Kind::MIN => vectorised!(Minimum, $type),
            Kind::MAX => vectorised!(Maximum, $type),
            _ => None,
        }
    };
}

pub(crate) fn select(kind: Kind, primitive: Primitive, padding: Padding) -> Option<Kernel> {
    match (primitive.complex_part(), kind) {
        (None, _) => Some(Kernel { run: scalar(kind, primitive, padding)?, values: 1 }),
        (Some(part), Kind::SUM) => Some(Kernel { run: scalar(kind, part, padding)?, values: 2 }),
        (Some(part), Kind::PROD) => Some(Kernel { run: in_c(part)?.complex_product?, values: 1 }),
        _ => None,
    }
}

fn scalar(kind: Kind, primitive: Primitive, padding: Padding) -> Option<Loop> {
    match primitive {
        Primitive::I8 => integer!(kind, i8, u8),
        Primitive::I16 => integer!(kind, i16, u16),
        Primitive::I32 => integer!(kind, i32, u32),
        Primitive::I64 => integer!(kind, i64, u64),
        Primitive::I128 => integer!(kind, i128, u128),
        Primitive::U8 | Primitive::BYTE | Primitive::BOOL => integer!(kind, u8, u8),
        Primitive::U16 => integer!(kind, u16, u16),
        Primitive::U32 => integer!(kind, u32, u32),
        Primitive::U64 => integer!(kind, u64, u64),
        Primitive::F32 => float!(kind, f32),
        Primitive::F64 => float!(kind, f64),
        Primitive::I16_I32 => location::select::<i16, i32>(kind, padding),
        Primitive::I32_I32 => location::select::<i32, i32>(kind, padding),
        Primitive::I64_I32 => location::select::<i64, i32>(kind, padding),
        Primitive::F32_I32 => location::select::<f32, i32>(kind, padding),
        Primitive::F64_I32 => location::select::<f64, i32>(kind, padding),
        Primitive::LONG_DOUBLE_I32 => location::select::<LongDouble, i32>(kind, padding),
        Primitive::F32_F32 => location::select::<f32, f32>(kind, padding),
        Primitive::F64_F64 => location::select::<f64, f64>(kind, padding),
        _ => match kind {
            Kind::SUM => in_c(primitive)?.sum,
            Kind::PROD => in_c(primitive)?.product,
            Kind::MIN => in_c(primitive)?.minimum,
            Kind::MAX => in_c(primitive)?.maximum,
            _ => None,
        },
    }
}

fn in_c(float: Primitive) -> Option<&'static Arithmetic> {
    Some(match float {
        Primitive::F16 => &foreign::HALF,
        Primitive::F32 => &foreign::SINGLE,
        Primitive::F64 => &foreign::DOUBLE,
        Primitive::F128 => &foreign::QUAD,
        Primitive::LONG_DOUBLE => &foreign::LONG_DOUBLE,
        _ => return None,
    })
}
