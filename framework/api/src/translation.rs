//! Generates the functions that translate another binary interface's constants and handles.

use std::collections::BTreeMap;

use crate::Constants;
use crate::entry::camel_case;
use crate::kind::{FAMILIES, HANDLES, Handle};

/// The families whose constants are bits, to be combined.
const FLAGS: [&str; 2] = ["amode", "assert"];

/// How many error codes a user may add, in an interface whose last code is above the standard's.
const USER_CODES: i64 = 1 << 24;

type Mapping = BTreeMap<i64, i64>;

/// The text expects `Family`, `Kind` and `INVALID_HANDLE` in scope.
pub fn generate(theirs: &Constants, ours: &Constants) -> String {
    [
        constant_function("decode_constant", theirs, ours),
        constant_function("encode_constant", ours, theirs),
        handle_function("decode_predefined", theirs, ours),
        handle_function("encode_predefined", ours, theirs),
        objects(theirs, ours),
        format!(
            "pub const DISPLACEMENT_CURRENT: i64 = {};\n",
            theirs.value("DISPLACEMENT_CURRENT").unwrap_or_default()
        ),
    ]
    .concat()
}

fn constant_function(name: &str, from: &Constants, to: &Constants) -> String {
    let arms = FAMILIES.map(|family| {
        let mapping = mapping(family, from, to);
        let translation = match family {
            _ if FLAGS.contains(&family) => translate_flags(&mapping),
            "error_code" => translate_error_code(mapping, from, to),
            _ => translate(&permutation(mapping), ""),
        };
        format!("Family::{} => {translation},\n", camel_case(family))
    });
    format!(
        "#[inline]\npub fn {name}(family: Family, value: i32) -> i32 {{\nmatch family {{\n{}}}\n}}\n",
        arms.concat()
    )
}

fn translate(permutation: &Mapping, more_arms: &str) -> String {
    let moved = permutation.iter().filter(|(from, to)| from != to);
    let arms: String = moved.map(|(from, to)| format!("{from} => {to}, ")).collect();
    format!("match value {{ {arms}{more_arms}_ => value }}")
}

fn translate_flags(mapping: &Mapping) -> String {
    let permutation = permutation(mapping.clone());
    let known: i64 = permutation.keys().sum();
    let bits = permutation
        .iter()
        .map(|(from, to)| format!(" | (if value & {from} != 0 {{ {to} }} else {{ 0 }})"));
    format!("value & !{known}{}", bits.collect::<String>())
}

/// The codes that users add must lie above `MPI_ERR_LASTCODE` on both sides.
fn translate_error_code(mut mapping: Mapping, from: &Constants, to: &Constants) -> String {
    let [from, to] = [from, to].map(|side| side.value("ERR_LASTCODE").unwrap_or_default());
    if (from - to).abs() < USER_CODES {
        return translate(&permutation(mapping), "");
    }
    mapping.remove(&from);
    let ranges = [(from, to), (to, from)]
        .map(|(from, to)| format!("{from}..{} => value - {from} + {to}, ", from + USER_CODES));
    translate(&permutation(mapping), &ranges.concat())
}

fn handle_function(name: &str, from: &Constants, to: &Constants) -> String {
    let arms = handles().map(|handle| {
        let pairs = mapping(handle.name, from, to).into_iter();
        let arms: String =
            pairs.map(|(from, to)| format!("{from:#x} => Some({to:#x}), ")).collect();
        format!("Kind::{} => match value {{ {arms}_ => None }},\n", handle.variant)
    });
    format!(
        "#[inline]\npub fn {name}(kind: Kind, value: u32) -> Option<u32> {{\nmatch kind {{\n{}_ => None,\n}}\n}}\n",
        arms.collect::<String>()
    )
}

/// Exports the objects whose addresses are handles, and lists them with their handles' bits.
fn objects(theirs: &Constants, ours: &Constants) -> String {
    let objects: BTreeMap<_, _> = theirs
        .iter()
        .filter_map(|constant| Some((constant.symbol.as_ref()?, ours.value(&constant.name)?)))
        .collect();
    if objects.is_empty() {
        return String::new();
    }
    let exports: String = objects.keys().map(|symbol| format!("{symbol}: 1;\n")).collect();
    let list: String = objects
        .iter()
        .map(|(symbol, bits)| format!("(&raw mut {symbol} as usize, {bits:#x}),\n"))
        .collect();
    format!(
        "tessera_bindings::export_data! {{\n{exports}}}\n\
         pub fn objects() -> [(usize, u32); {}] {{\n[{list}]\n}}\n",
        objects.len()
    )
}

fn handles() -> impl Iterator<Item = Handle> {
    HANDLES.into_iter().filter(|handle| !handle.is_tool())
}

/// The values of the constants that both interfaces have.
fn mapping(section: &str, from: &Constants, to: &Constants) -> Mapping {
    from.section(section).filter_map(|each| Some((each.value, to.value(&each.name)?))).collect()
}

/// Completes a one-to-one mapping, so that no other value lands on one of its results.
///
/// The end of each chain goes back to its start. The inverse mapping gets the inverse permutation.
fn permutation(mut mapping: Mapping) -> Mapping {
    let starts: Vec<_> =
        mapping.keys().copied().filter(|key| mapping.values().all(|value| value != key)).collect();
    for start in starts {
        let mut end = start;
        while let Some(&next) = mapping.get(&end) {
            end = next;
        }
        mapping.insert(end, start);
    }
    mapping
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_means_nothing_there_means_nothing_here() {
        // MPICH's MPI_PROC_NULL, MPI_ANY_SOURCE and MPI_ROOT.
        let ranks = permutation(Mapping::from([(-1, -3), (-2, -1), (-3, -4)]));
        assert_eq!(ranks, Mapping::from([(-1, -3), (-2, -1), (-3, -4), (-4, -2)]));
    }

    #[test]
    fn the_two_directions_undo_each_other() {
        let pairs = [(0, 0), (1, 1024), (2, 1), (7, 8), (8, 7), (5, 6)];
        let there = permutation(pairs.into());
        let back = permutation(pairs.map(|(from, to)| (to, from)).into());
        assert_eq!(back, there.into_iter().map(|(from, to)| (to, from)).collect());
    }
}
