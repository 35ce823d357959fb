//! Gives back the call that made a datatype.

use tessera_arguments::constants::*;
use tessera_arguments::{DatatypeId, Twin};
use tessera_engine::datatype::Origin;
use tessera_engine::{Datatype, Shared};
use tessera_sdk::{Result, fail};
use tessera_typemap::{Constructor, Unit};

use crate::datatypes::arrays::{distribution_constant, order_constant};

/// Gives the numbers of integers, addresses, large counts and datatypes, then the combiner.
#[inline(always)]
pub fn type_get_envelope(datatype: &Datatype, twin: Twin) -> Result<(i64, i64, i64, i64, i32)> {
    let call = Call::<Tally, Tally>::of(datatype, twin)?;
    let [integers, addresses, large_counts, datatypes] = call.lengths();
    Ok((integers, addresses, large_counts, datatypes, call.combiner))
}

/// The integers, addresses, large counts and datatypes.
type Contents = (Vec<i32>, Vec<i64>, Vec<i64>, Vec<DatatypeId>);

pub fn type_get_contents(
    datatype: &Datatype,
    max_integers: i64,
    max_addresses: i64,
    max_large_counts: i64,
    max_datatypes: i64,
    twin: Twin,
) -> Result<Contents> {
    let call = Call::<Vec<_>, Vec<_>>::of(datatype, twin)?;
    if call.combiner == COMBINER_NAMED {
        fail!(TYPE, "a named predefined datatype has no contents");
    }
    let room = [max_integers, max_addresses, max_large_counts, max_datatypes];
    let names = ["max_integers", "max_addresses", "max_large_counts", "max_datatypes"];
    for ((name, room), needed) in names.into_iter().zip(room).zip(call.lengths()) {
        if room < needed {
            fail!(ARG, "{name} is {room}, but the datatype has {needed}");
        }
    }
    let datatypes = call.older.iter().map(|old| old.lend()).collect::<Result<_>>()?;
    Ok((call.integers, call.addresses, call.large_counts, datatypes))
}

/// Where the arguments of one type go.
trait Record<T>: Default {
    fn add(&mut self, values: impl ExactSizeIterator<Item = T>);
    fn len(&self) -> usize;
}

impl<T> Record<T> for Vec<T> {
    fn add(&mut self, values: impl ExactSizeIterator<Item = T>) {
        self.extend(values);
    }

    fn len(&self) -> usize {
        self.len()
    }
}

/// It only counts them.
#[derive(Default)]
struct Tally(usize);

impl<T> Record<T> for Tally {
    fn add(&mut self, values: impl ExactSizeIterator<Item = T>) {
        self.0 += values.len();
    }

    fn len(&self) -> usize {
        self.0
    }
}

/// A constructor's arguments, in the standard's order.
#[derive(Default)]
struct Call<'a, Ints, Longs> {
    combiner: i32,
    /// A large-count constructor keeps all its counts and displacements in `large_counts`.
    is_large: bool,
    integers: Ints,
    addresses: Longs,
    large_counts: Longs,
    older: &'a [Shared<Datatype>],
}

impl<'a, Ints: Record<i32>, Longs: Record<i64>> Call<'a, Ints, Longs> {
    #[inline(always)]
    fn of(datatype: &'a Datatype, asker: Twin) -> Result<Self> {
        Ok(match datatype.origin() {
            Origin::Named => Self { combiner: COMBINER_NAMED, ..Self::default() },
            Origin::Parameterised { combiner, parameters } => {
                let mut call = Self { combiner: *combiner, ..Self::default() };
                call.integers.add(parameters.iter().copied());
                call
            }
            Origin::Derived { twin: Twin::Large, .. } if asker == Twin::Int => {
                fail!(
                    TYPE,
                    "a datatype from a large-count constructor must be decoded by the large-count procedures"
                )
            }
            Origin::Derived { constructor, older, twin } => {
                let mut call = Self { is_large: *twin == Twin::Large, older, ..Self::default() };
                call.combiner = call.record(constructor);
                call
            }
        })
    }

    #[inline(always)]
    fn lengths(&self) -> [i64; 4] {
        [self.integers.len(), self.addresses.len(), self.large_counts.len(), self.older.len()]
            .map(|len| len as i64)
    }

    /// Returns the combiner.
    #[inline(always)]
    fn record(&mut self, constructor: &Constructor) -> i32 {
        let by_unit =
            |unit, in_extents, in_bytes| if unit == Unit::Extents { in_extents } else { in_bytes };
        match *constructor {
            Constructor::Duplicate => COMBINER_DUP,
            Constructor::Contiguous { count } => {
                self.counts([count]);
                COMBINER_CONTIGUOUS
            }
            Constructor::Vector { count, length, stride, unit } => {
                self.counts([count, length]).distances(&[stride], unit);
                by_unit(unit, COMBINER_VECTOR, COMBINER_HVECTOR)
            }
            Constructor::Indexed { ref lengths, ref displacements, unit } => {
                self.counts([lengths.len() as i64])
                    .counts(lengths.iter().copied())
                    .distances(displacements, unit);
                by_unit(unit, COMBINER_INDEXED, COMBINER_HINDEXED)
            }
            Constructor::IndexedBlock { length, ref displacements, unit } => {
                self.counts([displacements.len() as i64, length]).distances(displacements, unit);
                by_unit(unit, COMBINER_INDEXED_BLOCK, COMBINER_HINDEXED_BLOCK)
            }
            Constructor::Struct { ref lengths, ref displacements } => {
                self.counts([lengths.len() as i64])
                    .counts(lengths.iter().copied())
                    .distances(displacements, Unit::Bytes);
                COMBINER_STRUCT
            }
            Constructor::Subarray { ref dimensions, order } => {
                self.integers([dimensions.len() as i64])
                    .counts(dimensions.iter().map(|dimension| dimension.size))
                    .counts(dimensions.iter().map(|dimension| dimension.subsize))
                    .counts(dimensions.iter().map(|dimension| dimension.start))
                    .integers([order_constant(order).into()]);
                COMBINER_SUBARRAY
            }
            Constructor::Darray { size, rank, ref dimensions, order } => {
                self.integers([size, rank, dimensions.len() as i64])
                    .counts(dimensions.iter().map(|dimension| dimension.size))
                    .integers(
                        dimensions
                            .iter()
                            .map(|dimension| distribution_constant(dimension.distribution).into()),
                    )
                    .integers(
                        dimensions.iter().map(|dimension| {
                            dimension.block.unwrap_or(DISTRIBUTE_DFLT_DARG.into())
                        }),
                    )
                    .integers(dimensions.iter().map(|dimension| dimension.processes))
                    .integers([order_constant(order).into()]);
                COMBINER_DARRAY
            }
            Constructor::Resized { lower_bound, extent } => {
                self.distances(&[lower_bound, extent], Unit::Bytes);
                COMBINER_RESIZED
            }
        }
    }

    /// Each value came from an `int`.
    #[inline(always)]
    fn integers(
        &mut self,
        values: impl IntoIterator<Item = i64, IntoIter: ExactSizeIterator>,
    ) -> &mut Self {
        self.integers.add(values.into_iter().map(|value| value as i32));
        self
    }

    #[inline(always)]
    fn counts(
        &mut self,
        values: impl IntoIterator<Item = i64, IntoIter: ExactSizeIterator>,
    ) -> &mut Self {
        if !self.is_large {
            return self.integers(values);
        }
        self.large_counts.add(values.into_iter());
        self
    }

    #[inline(always)]
    fn distances(&mut self, values: &[i64], unit: Unit) {
        if unit == Unit::Bytes && !self.is_large {
            self.addresses.add(values.iter().copied());
        } else {
            self.counts(values.iter().copied());
        }
    }
}
