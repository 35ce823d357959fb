//! Groups.

use tessera_arguments::constants::{GROUP_EMPTY, GROUP_NULL, IDENT, PROC_NULL, SIMILAR, UNEQUAL};
use tessera_arguments::{GroupId, List};
use tessera_engine::{Group, Object, Shared};
use tessera_sdk::{ProcessId, Result, fail};

use crate::communicators::{check_rank, rank_or_undefined};

#[inline]
pub fn group_size(group: &Group) -> Result<i32> {
    Ok(group.size() as i32)
}

#[inline]
pub fn group_rank(group: &Group) -> Result<i32> {
    Ok(rank_or_undefined(group.rank()))
}

#[inline(always)]
pub fn group_translate_ranks(
    from: &Group,
    ranks: &[i32],
    to: &Group,
) -> Result<impl Iterator<Item = i32>> {
    for &rank in ranks.iter().filter(|&&rank| rank != PROC_NULL) {
        check_rank("a rank to translate", rank, from.size())?;
    }
    Ok(ranks.iter().map(|&rank| match rank {
        PROC_NULL => PROC_NULL,
        _ => rank_or_undefined(to.rank_of(from.process(rank as usize))),
    }))
}

#[inline]
pub fn group_compare(first: &Group, second: &Group) -> Result<i32> {
    let is_within_second = || first.processes().all(|process| second.contains(process));
    Ok(match first.has_order_of(second) {
        true => IDENT,
        false if first.size() == second.size() && is_within_second() => SIMILAR,
        false => UNEQUAL,
    })
}

pub fn group_union(first: &Shared<Group>, second: &Group) -> Result<GroupId> {
    let mut added = second.processes().filter(|&process| !first.contains(process)).peekable();
    if added.peek().is_none() && (first.session().is_some() || second.session().is_none()) {
        return first.register();
    }
    combine(first, second, first.processes().chain(added))
}

pub fn group_intersection(first: &Group, second: &Group) -> Result<GroupId> {
    combine(first, second, first.processes().filter(|&process| second.contains(process)))
}

pub fn group_difference(first: &Group, second: &Group) -> Result<GroupId> {
    combine(first, second, first.processes().filter(|&process| !second.contains(process)))
}

fn combine(
    first: &Group,
    second: &Group,
    processes: impl Iterator<Item = ProcessId>,
) -> Result<GroupId> {
    Group::new(processes, first.session().or(second.session()).cloned()).register()
}

#[inline]
pub fn group_incl(group: &Group, ranks: &[i32]) -> Result<GroupId> {
    group.select(distinct(group, ranks.iter().copied())?).register()
}

pub fn group_excl(group: &Group, ranks: &[i32]) -> Result<GroupId> {
    without(group, distinct(group, ranks.iter().copied())?)
}

pub fn group_range_incl(group: &Group, ranges: &[[i32; 3]]) -> Result<GroupId> {
    group.select(ranks_in(group, ranges)?).register()
}

pub fn group_range_excl(group: &Group, ranges: &[[i32; 3]]) -> Result<GroupId> {
    without(group, ranks_in(group, ranges)?)
}

fn without(group: &Group, mut ranks: List<usize>) -> Result<GroupId> {
    ranks.sort_unstable();
    group.select((0..group.size()).filter(|rank| ranks.binary_search(rank).is_err())).register()
}

fn ranks_in(group: &Group, ranges: &[[i32; 3]]) -> Result<List<usize>> {
    let steps =
        |&[first, last, stride]: &[i32; 3]| (i64::from(last) - i64::from(first), i64::from(stride));
    for range @ [first, last, stride] in ranges {
        if *stride == 0 || steps(range).0 * i64::from(*stride) < 0 {
            fail!(ARG, "a range cannot go from {first} to {last} in steps of {stride}");
        }
    }
    let expand = |range: &[i32; 3]| {
        let (first, (distance, stride)) = (i64::from(range[0]), steps(range));
        (0..=distance / stride).map(move |step| (first + step * stride) as i32)
    };
    distinct(group, ranges.iter().flat_map(expand))
}

#[inline]
fn distinct(group: &Group, ranks: impl Iterator<Item = i32>) -> Result<List<usize>> {
    let mut checked = List::new();
    // A longer list repeats a rank.
    for rank in ranks.take(group.size() + 1) {
        checked.push(check_rank("a given rank", rank, group.size())?);
    }
    if !checked.is_sorted_by(|rank, next| rank < next) {
        refuse_repeats(&checked)?;
    }
    Ok(checked)
}

#[inline(never)]
fn refuse_repeats(ranks: &[usize]) -> Result<()> {
    let mut sorted = List::from(ranks);
    sorted.sort_unstable();
    match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => fail!(RANK, "rank {} is given twice", pair[0]),
        None => Ok(()),
    }
}

#[inline]
pub fn group_free(handle: &mut GroupId) -> Result<()> {
    // Constructors return MPI_GROUP_EMPTY, so it may be freed too.
    if *handle != GROUP_EMPTY {
        Group::table().free(*handle)?;
    }
    *handle = GROUP_NULL;
    Ok(())
}
