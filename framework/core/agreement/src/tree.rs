//! A k-nomial tree that closes over its dead. Each subtree is a range of members.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tree {
    pub size: u32,
    pub radix: u32,
}

impl Tree {
    /// A living member's parent and children. Its parent is its nearest living ancestor, or else the
    /// lowest living member, which is the root.
    pub fn neighbours(self, member: u32, dead: &BTreeSet<u32>) -> (Option<u32>, Vec<u32>) {
        let is_alive = |other: &u32| !dead.contains(other);
        let ancestors = std::iter::successors(self.above(member), |&it| self.above(it));
        let parent = ancestors.chain(0..member).find(is_alive);
        let mut children = Vec::new();
        self.add_nearest_living(member, dead, &mut children);
        if parent.is_none() && member > 0 {
            self.add_nearest_living(0, dead, &mut children);
            children.retain(|&child| child != member);
        }
        (parent, children)
    }

    fn add_nearest_living(self, top: u32, dead: &BTreeSet<u32>, found: &mut Vec<u32>) {
        for child in self.below(top) {
            match dead.contains(&child) {
                true => self.add_nearest_living(child, dead, found),
                false => found.push(child),
            }
        }
    }

    /// `member` without its lowest digit that is not zero.
    fn above(self, member: u32) -> Option<u32> {
        let rest = self.powers().map(|power| u64::from(member) % (power * u64::from(self.radix)));
        rest.into_iter().find(|&rest| rest > 0).map(|rest| member - rest as u32)
    }

    fn below(self, member: u32) -> impl Iterator<Item = u32> {
        let (member, radix) = (u64::from(member), u64::from(self.radix));
        let places = self.powers().take_while(move |power| member % (power * radix) == 0);
        let all = places.flat_map(move |power| (1..radix).map(move |digit| member + digit * power));
        all.take_while(move |&child| child < self.size.into()).map(|child| child as u32)
    }

    fn powers(self) -> impl Iterator<Item = u64> {
        let all = std::iter::successors(Some(1), move |power| Some(power * u64::from(self.radix)));
        all.take_while(move |&power| power < self.size.into())
    }
}
