//! How each kind of value crosses between the user's types and the core's.

use std::marker::PhantomData;

use tessera_arguments::constants::{DISPLACEMENT_CURRENT, UNDEFINED};
use tessera_arguments::{Address, FileId, Id};

use crate::abi::RawHandle;
use crate::{Abi, Pointer, Sentinel};

/// Converts one kind of value.
pub trait Codec: 'static {
    /// The user's type.
    type Raw: Copy;
    /// The core's type.
    type Value: Copy;

    fn decode(raw: Self::Raw) -> Self::Value;
    fn encode(value: Self::Value) -> Self::Raw;

    /// Whether `encode` keeps all of the value.
    #[inline(always)]
    fn fits(_value: Self::Value) -> bool {
        true
    }
}

pub type Raw<C> = <C as Codec>::Raw;

macro_rules! codec {
    (
        $(#[$doc:meta])* $name:ident $(<$abi:ident>)?:
        |$raw:ident: $raw_type:ty| $decode:expr, |$value:ident: $value_type:ty| $encode:expr
    ) => {
        $(#[$doc])*
        pub struct $name$(<$abi>(PhantomData<$abi>))?;

        impl$(<$abi: Abi>)? Codec for $name$(<$abi>)? {
            type Raw = $raw_type;
            type Value = $value_type;

            #[inline(always)]
            fn decode($raw: $raw_type) -> $value_type {
                $decode
            }

            #[inline(always)]
            fn encode($value: $value_type) -> $raw_type {
                $encode
            }
        }
    };
}

codec!(Int: |raw: i32| raw, |value: i32| value);
codec!(Wide: |raw: i64| raw, |value: i64| value);
codec!(Logical: |raw: i32| raw != 0, |value: bool| value.into());
codec!(Range: |raw: [i32; 3]| raw, |value: [i32; 3]| value);

codec! {
    /// A size in an `int`, which is `MPI_UNDEFINED` if it does not fit.
    Total: |raw: i32| raw.into(), |value: i64| value.try_into().unwrap_or(UNDEFINED)
}

codec! {
    /// An address in a default integer, as MPI-1's Fortran has it. Differences still come out
    /// right.
    Truncated: |raw: i32| raw.into(), |value: i64| value as i32
}

codec! {
    /// A position in an array of requests, which Fortran counts from one.
    Index<A>:
    |raw: i32| if A::IS_FORTRAN && raw > 0 { raw - 1 } else { raw },
    |value: i32| if A::IS_FORTRAN && value >= 0 { value + 1 } else { value }
}

codec! {
    ViewOffset<A>:
    |raw: i64| swap(raw, A::DISPLACEMENT_CURRENT, DISPLACEMENT_CURRENT),
    |value: i64| swap(value, A::DISPLACEMENT_CURRENT, DISPLACEMENT_CURRENT)
}

codec! {
    /// The data of a message.
    Buffer<A>:
    |raw: Pointer| decode_address::<A>(raw, Sentinel::InPlace, Address::IN_PLACE),
    |value: Address| value.0.cast()
}

codec! {
    /// A place of which only the address matters.
    Location<A>:
    |raw: Pointer| decode_address::<A>(raw, Sentinel::Bottom, Address::BOTTOM),
    |value: Address| value.0.cast()
}

codec! {
    /// Memory that the user lends to MPI, or MPI to the user.
    Storage<A>:
    |raw: Pointer| decode_address::<A>(raw, Sentinel::BufferAutomatic, Address::AUTOMATIC),
    |value: Address| match value {
        Address::AUTOMATIC => A::sentinel(Sentinel::BufferAutomatic),
        _ => value.0.cast(),
    }
}

macro_rules! families {
    ($($family:ident)*) => {
        /// A set of constants that one kind of parameter takes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Family {
            $($family,)*
        }

        $(codec! {
            $family<A>:
            |raw: i32| A::decode_constant(Family::$family, raw),
            |value: i32| A::encode_constant(Family::$family, value)
        })*
    };
}

families! {
    Rank Tag ErrorCode Keyval Amode Assert ThreadLevel Order Distribution Darg Combiner Typeclass
    Comparison Topology SplitType LockType Flavor Model Whence CbSafety SourceOrder Verbosity Bind
    Scope PvarClass Version
}

/// A count that is an `int` to the user.
pub struct Narrow;

impl Codec for Narrow {
    type Raw = i32;
    type Value = i64;

    #[inline(always)]
    fn decode(raw: i32) -> i64 {
        raw.into()
    }

    #[inline(always)]
    fn encode(value: i64) -> i32 {
        value as i32
    }

    #[inline(always)]
    fn fits(value: i64) -> bool {
        i32::try_from(value).is_ok()
    }
}

/// The handle `I`, whose machine type in the interface `A` is `R`.
pub struct Handle<A: Abi, I, R = <A as Abi>::Handle>(PhantomData<(A, I, R)>);
pub type FileHandle<A> = Handle<A, FileId, <A as Abi>::File>;
pub type ToolHandle<A, I> = Handle<A, I, usize>;

impl<A: Abi, I: Id, R: RawHandle> Handle<A, I, R> {
    #[inline(always)]
    pub fn decode_to_word(raw: R) -> u64 {
        A::decode_handle_to_word(I::KIND, raw.widen())
    }
}

impl<A: Abi, I: Id, R: RawHandle + 'static> Codec for Handle<A, I, R> {
    type Raw = R;
    type Value = I;

    #[inline(always)]
    fn decode(raw: R) -> I {
        I::new(A::decode_handle(I::KIND, raw.widen()))
    }

    #[inline(always)]
    fn encode(id: I) -> R {
        R::narrow(A::encode_handle(I::KIND, id.bits()))
    }
}

#[inline(always)]
fn decode_address<A: Abi>(raw: Pointer, sentinel: Sentinel, meaning: Address) -> Address {
    let is_canonical = A::sentinel(sentinel).addr() == meaning.0.addr()
        && A::sentinel(Sentinel::Bottom).addr() == Address::BOTTOM.0.addr();
    if is_canonical {
        Address(raw.cast())
    } else if A::is(raw, sentinel) {
        meaning
    } else if A::is(raw, Sentinel::Bottom) {
        Address::BOTTOM
    } else {
        Address(raw.cast())
    }
}

#[inline(always)]
fn swap(value: i64, a: i64, b: i64) -> i64 {
    match value {
        _ if value == a => b,
        _ if value == b => a,
        _ => value,
    }
}
