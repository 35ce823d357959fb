//! The shape of the tree of agents. It is filled level by level, so it can grow at any time.

use serde::{Deserialize, Serialize};

/// The head's is 0, and agents are numbered as they are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(pub u32);

impl Place {
    pub const HEAD: Self = Self(0);
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tree {
    /// The most children of one process.
    pub fan_out: u32,
}

impl Tree {
    pub fn parent(self, place: Place) -> Option<Place> {
        Some(Place(place.0.checked_sub(1)? / self.fan_out))
    }

    /// `place`, its parent, and so on up to the head.
    pub fn way_up(self, place: Place) -> impl Iterator<Item = Place> {
        std::iter::successors(Some(place), move |&place| self.parent(place))
    }

    /// The child of `own` through which `place` is reached, if it lies below.
    pub fn child_towards(self, own: Place, place: Place) -> Option<Place> {
        self.way_up(place).find(|&step| self.parent(step) == Some(own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_fill_in_turn() {
        let tree = Tree { fan_out: 3 };
        let parents = (1..=13).filter_map(|place| Some(tree.parent(Place(place))?.0));
        assert!(parents.eq([0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4]));
        let towards = |own| tree.child_towards(Place(own), Place(13)).map(|child| child.0);
        assert_eq!([0, 1, 2, 4, 13].map(towards), [Some(1), Some(4), None, Some(13), None]);
    }
}
