//! The ways in which a reduction combines two elements.
//!
//! An operation that does not suit the type, such as [`BitOr`] on floats, does not compile. On
//! arrays the predefined ones work position by position.
//!
//! A closure can combine any [`Plain`] type. It must be associative, and gets the value of the
//! lower ranks first. Another thread may call it, so it owns what it captures.
//!
//! ```
//! use tessera_mpi::op;
//! # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
//! let [ranks, rank_sum] = world.all_reduce([1, world.rank()], op::Sum)?;
//! assert_eq!(rank_sum, ranks * (ranks - 1) / 2);
//!
//! // The highest score, and who has it.
//! let better = |a: [usize; 2], b: [usize; 2]| a.max(b);
//! let [_, winner] = world.all_reduce([1000 - world.rank(), world.rank()], better)?;
//! assert_eq!(winner, 0);
//! assert_eq!(world.all_reduce([7, 7], op::Commutative(better))?, [7, 7]);
//! # Ok(()) });
//! ```

use crate::Plain;
use crate::raw::*;
use crate::reduction::Reduction;
use sealed::{Named, Reduces};

/// What can reduce elements of type `T`: a [`Predefined`] operation, a closure `Fn(T, T) -> T`,
/// or such a closure in [`Commutative`].
#[diagnostic::on_unimplemented(message = "`{Self}` cannot reduce elements of type `{T}`")]
pub trait Operation<T: Plain>: Reduces<T> {}

/// An operation that the library itself has for `T`. Windows take only these.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a predefined operation on `{T}`")]
pub trait Predefined<T: Plain>: Named<T> {}

/// The integers of up to 64 bits, the floats, and arrays of them.
pub trait Number: Plain + sealed::Number {}

/// The integers of up to 64 bits, and arrays of them.
pub trait Integer: Number {}

/// Promises that a closure gives the same for `(a, b)` as for `(b, a)`, which allows faster
/// algorithms.
#[derive(Clone, Copy, Debug)]
pub struct Commutative<F>(pub F);

/// Stores the new value. It is for [windows](crate::Epoch::fetch_and_update) only.
#[derive(Clone, Copy, Debug)]
pub struct Replace;

pub(crate) mod sealed {
    use super::{MPI_Op, Reduction};

    pub trait Number {}

    pub trait Named<T> {
        const HANDLE: MPI_Op;
    }

    pub trait Reduces<T> {
        fn into_reduction(self) -> Reduction;
    }
}

macro_rules! predefined {
    ($($(#[$doc:meta])* $name:ident($handle:ident) on $types:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl<T: $types> Operation<T> for $name {}
        impl<T: $types> Predefined<T> for $name {}

        impl<T: $types> Named<T> for $name {
            const HANDLE: MPI_Op = $handle;
        }

        impl<T: $types> Reduces<T> for $name {
            #[inline]
            fn into_reduction(self) -> Reduction {
                Reduction::Predefined($handle)
            }
        }
    )*};
}

predefined! {
    /// Adds numbers.
    Sum(MPI_SUM) on Number;
    /// Multiplies numbers.
    Product(MPI_PROD) on Number;
    /// Keeps the lesser number.
    Min(MPI_MIN) on Number;
    /// Keeps the greater number.
    Max(MPI_MAX) on Number;
    /// Keeps the bits that both integers have.
    BitAnd(MPI_BAND) on Integer;
    /// Keeps the bits that either integer has.
    BitOr(MPI_BOR) on Integer;
    /// Keeps the bits that just one of the integers has.
    BitXor(MPI_BXOR) on Integer;
}

impl<T: Number> Predefined<T> for Replace {}

impl<T: Number> Named<T> for Replace {
    const HANDLE: MPI_Op = MPI_REPLACE;
}

impl<T: Plain, F: Fn(T, T) -> T + Send + Sync + 'static> Operation<T> for F {}

impl<T: Plain, F: Fn(T, T) -> T + Send + Sync + 'static> Reduces<T> for F {
    fn into_reduction(self) -> Reduction {
        Reduction::closure(self, false)
    }
}

impl<T: Plain, F: Fn(T, T) -> T + Send + Sync + 'static> Operation<T> for Commutative<F> {}

impl<T: Plain, F: Fn(T, T) -> T + Send + Sync + 'static> Reduces<T> for Commutative<F> {
    fn into_reduction(self) -> Reduction {
        Reduction::closure(self.0, true)
    }
}

macro_rules! implement {
    ($trait:path: $($type:ty),*) => {
        $(impl $trait for $type {})*
        impl<T: $trait, const N: usize> $trait for [T; N] {}
    };
}

implement!(sealed::Number: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
implement!(Number: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
implement!(Integer: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
