//! The constants among the integers of `MPI_Type_get_contents`.

use tessera_arguments::constants::{COMBINER_DARRAY, COMBINER_SUBARRAY};

use crate::{Abi, Family};

/// Encodes the order, distributions and their arguments, which end the list in both twins.
pub fn encode<A: Abi>(integers: &mut [i32], combiner: i32) {
    let dimensions = match (combiner, integers.get(2)) {
        (COMBINER_SUBARRAY, _) => 0,
        (COMBINER_DARRAY, Some(&dimensions)) => dimensions as usize,
        _ => return,
    };
    let mut from_the_end = integers.iter_mut().rev();
    let fields = [
        (1, Some(Family::Order)),
        (dimensions, None),
        (dimensions, Some(Family::Darg)),
        (dimensions, Some(Family::Distribution)),
    ];
    for (len, family) in fields {
        for integer in from_the_end.by_ref().take(len) {
            *integer = family.map_or(*integer, |family| A::encode_constant(family, *integer));
        }
    }
}
