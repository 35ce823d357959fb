//! Whether two versions of an interface can work together, by the text form of their layouts.

use std::collections::BTreeMap;

/// The first fact on which the layouts conflict. They may differ only in types and constants that
/// one lacks, and in fields that lie in the other's spare room.
pub fn conflict(ours: &str, theirs: &str) -> Option<String> {
    if ours == theirs {
        return None;
    }
    let (ours, theirs) = (Facts::parse(ours), Facts::parse(theirs));
    let name = ours.first_unknown_to(&theirs).or_else(|| theirs.first_unknown_to(&ours))?;
    Some(format!("{name} is {} there, but {} here", theirs.show(name), ours.show(name)))
}

struct Facts<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Facts<'a> {
    fn parse(text: &'a str) -> Self {
        Self(text.lines().filter_map(|line| line.split_once(' ')).collect())
    }

    fn first_unknown_to(&self, other: &Self) -> Option<&'a str> {
        self.0.iter().find(|(name, value)| !other.admits(name, value)).map(|(name, _)| *name)
    }

    fn admits(&self, name: &str, value: &str) -> bool {
        match (self.0.get(name), name.split_once('.')) {
            (_, Some((_, "spare"))) => true,
            (Some(own), _) => *own == value,
            (None, Some((owner, _))) if self.0.contains_key(owner) => {
                let spare = self.0.get(format!("{owner}.spare").as_str()).copied().and_then(offset);
                spare.is_some_and(|spare| offset(value) >= Some(spare))
            }
            (None, _) => true,
        }
    }

    fn show(&self, name: &str) -> String {
        self.0.get(name).map_or("missing".to_owned(), |value| format!("'{value}'"))
    }
}

fn offset(value: &str) -> Option<usize> {
    value.split(' ').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::conflict;

    const OLD: &str = "merit 24\nmerit.reach 0 i32\nmerit.spare 8\nspan 8\nspan.len 0 u32\n\
        table vtable\ntable.poll 0 fn() -> bool\ntable.spare 8\nreach::HOST 1\n";

    #[test]
    fn additions_agree_both_ways() {
        let new = OLD
            .replace("merit.spare 8", "merit.cost 8 money\nmerit.spare 16\nmoney u64")
            .replace("table.spare 8", "table.arm 8 fn() -> void\ntable.spare 16\nreach::FAR 2");
        assert_eq!((conflict(OLD, &new), conflict(&new, OLD)), (None, None));
    }

    #[test]
    fn any_other_change_is_named() {
        for (from, to, name) in [
            ("merit 24", "merit 32", "merit is '32' there, but '24' here"),
            ("reach 0 i32", "reach 0 i64", "merit.reach"),
            ("merit.spare", "merit.in_padding 4 u32\nmerit.spare", "merit.in_padding"),
            ("span.len 0 u32", "span.len 0 u32\nspan.flags 4 u32", "span.flags"),
            ("table.poll 0", "table.arm 0 fn() -> void\ntable.poll 8", "table.poll"),
            ("table.poll 0 fn() -> bool\n", "", "table.poll is missing there"),
            ("HOST 1", "HOST 2", "reach::HOST"),
        ] {
            let found = conflict(OLD, &OLD.replace(from, to));
            assert!(found.as_ref().is_some_and(|it| it.starts_with(name)), "{to}: {found:?}");
        }
    }
}
