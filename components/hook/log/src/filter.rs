//! Which calls are printed.

use tessera_sdk::{Result, error};

/// Whether a list such as `0,4-7` has `rank` in it. The empty list has every rank.
pub fn has_rank(list: &str, rank: u32) -> Result<bool> {
    let mut is_listed = items(list).next().is_none();
    for item in items(list) {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = first.trim().parse().ok().zip(last.trim().parse().ok());
        let (first, last): (u32, u32) =
            range.filter(|(first, last)| first <= last).ok_or_else(|| {
                error!(
                    ARG,
                    "hook_log_ranks has {item:?}, which is no rank and no range such as 4-7"
                )
            })?;
        is_listed |= (first..=last).contains(&rank);
    }
    Ok(is_listed)
}

/// Whether a list such as `Send,Wait*` has a procedure in it. Case, `MPI_` and `_c` do not count.
pub fn has_function(list: &str, name: &str) -> bool {
    let plain = |name: &str| {
        let name = name.to_ascii_lowercase();
        name.trim_start_matches("mpi_").trim_end_matches("_c").to_owned()
    };
    let (name, excluded) = (plain(name), list.trim_start().strip_prefix('^'));
    let is_listed = items(excluded.unwrap_or(list)).any(|item| matches(&plain(item), &name));
    items(list).next().is_none() || is_listed != excluded.is_some()
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Whether `name` fits a pattern in which `*` stands for any characters.
fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = parts.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_listed_singly_or_in_ranges() -> Result<()> {
        let listed: Vec<_> =
            (0..9).filter(|&rank| matches!(has_rank("0, 4-6,", rank), Ok(true))).collect();
        assert_eq!(listed, [0, 4, 5, 6]);
        assert!(has_rank("", 3)?);
        for list in ["one", "0,7-4", "-1", "1-"] {
            assert!(has_rank(list, 0).is_err(), "{list}");
        }
        Ok(())
    }

    #[test]
    fn functions_are_listed_by_pattern() {
        let names = ["MPI_Send", "MPI_Send_c", "MPI_Isend", "MPI_Sendrecv", "MPI_Waitall"];
        let listed = |list| names.map(|name| u8::from(has_function(list, name)));
        assert_eq!(listed(""), [1, 1, 1, 1, 1]);
        assert_eq!(listed("MPI_SEND"), [1, 1, 0, 0, 0]);
        assert_eq!(listed("*send, wait*"), [1, 1, 1, 0, 1]);
        assert_eq!(listed("^s*d*"), [0, 0, 1, 0, 1]);
    }
}
