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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_fill_in_turn() {
        let tree = Tree { fan_out: 3 };
        let parents = (1..=13).filter_map(|place| Some(tree.parent(Place(place))?.0));
        assert!(parents.eq([0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4]));
        assert!(tree.way_up(Place(13)).eq([13, 4, 1, 0].map(Place)));
    }
}
