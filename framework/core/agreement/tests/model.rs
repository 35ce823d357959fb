//! Checks the agreement in every state that 4 members can reach with up to 2 deaths.
//!
//! Messages arrive in any order, those of the dead may be lost, and each member hears of each death
//! at any later time.

use std::collections::{BTreeSet, HashSet};

use tessera_agreement::{Agreement, Ballot, Message, Tree};

/// A bit for each member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Tally {
    voted: u8,
    dead: u8,
}

impl Ballot for Tally {
    fn merge(&mut self, other: Self) {
        *self = Self { voted: self.voted | other.voted, dead: self.dead | other.dead };
    }

    fn note_dead(&mut self, dead: &BTreeSet<u32>) {
        dead.iter().for_each(|member| self.dead |= 1 << member);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Member {
    agreement: Agreement<Tally>,
    has_voted: bool,
    known_dead: BTreeSet<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    /// `None` once dead.
    members: Vec<Option<Member>>,
    /// The receiver, the sender, whether it is a decision, and the ballot.
    in_flight: BTreeSet<(u32, u32, bool, Tally)>,
}

impl World {
    fn living(&self) -> impl Iterator<Item = (u32, &Member)> {
        (0..).zip(&self.members).filter_map(|(index, member)| Some((index, member.as_ref()?)))
    }

    fn dead(&self) -> Vec<u32> {
        (0..).zip(&self.members).filter(|(_, it)| it.is_none()).map(|(index, _)| index).collect()
    }

    fn after(&self, index: u32, event: impl FnOnce(&mut Member)) -> Self {
        let mut next = self.clone();
        let member = next.members[index as usize].as_mut().expect("only the living act");
        event(member);
        for (to, message) in member.agreement.advance(&member.known_dead) {
            let is_decision = matches!(message, Message::Decision(_));
            let (Message::Vote(tally) | Message::Decision(tally)) = message;
            if self.members[to as usize].is_some() {
                next.in_flight.insert((to, index, is_decision, tally));
            }
        }
        next
    }

    /// The steps that must happen in the end, and those that only may.
    fn successors(&self, most_deaths: usize) -> (Vec<Self>, Vec<Self>) {
        let (mut due, mut possible, dead) = (Vec::new(), Vec::new(), self.dead());
        for (index, member) in self.living() {
            if !member.has_voted {
                due.push(self.after(index, |member| {
                    member.has_voted = true;
                    member.agreement.contribute(Tally { voted: 1 << index, dead: 0 });
                }));
            }
            for &other in dead.iter().filter(|other| !member.known_dead.contains(other)) {
                due.push(self.after(index, |member| _ = member.known_dead.insert(other)));
            }
            if dead.len() < most_deaths {
                let mut next = self.clone();
                next.members[index as usize] = None;
                next.in_flight.retain(|message| message.0 != index);
                possible.push(next);
            }
        }
        for flying @ &(to, from, is_decision, tally) in &self.in_flight {
            let message = if is_decision { Message::Decision(tally) } else { Message::Vote(tally) };
            let mut next = self.after(to, |it| it.agreement.receive(from, message, &it.known_dead));
            next.in_flight.remove(flying);
            if dead.contains(&from) { possible.push(next) } else { due.push(next) }
        }
        (due, possible)
    }

    fn check(&self, is_final: bool) {
        let decisions: BTreeSet<_> =
            self.living().filter_map(|(_, member)| member.agreement.decision()).collect();
        assert!(decisions.len() <= 1, "the living disagree in {self:#?}");
        let dead = self.dead().iter().fold(0, |bits, member| bits | 1 << member);
        for decision in decisions {
            let all = (1 << self.members.len()) - 1;
            assert_eq!(decision.voted | decision.dead, all, "a vote is missing in {self:#?}");
            assert_eq!(decision.dead & !dead, 0, "one of the living counts as dead in {self:#?}");
        }
        let has_decided = |(_, member): (_, &Member)| member.agreement.decision().is_some();
        assert!(
            !is_final || self.living().all(has_decided),
            "a member waits for ever in {self:#?}"
        );
    }
}

fn explore(tree: Tree, most_deaths: usize) -> usize {
    let member = |own| Member {
        agreement: Agreement::new(tree, own),
        has_voted: false,
        known_dead: BTreeSet::new(),
    };
    let members = (0..tree.size).map(member).map(Some).collect();
    let mut unexplored = vec![World { members, in_flight: BTreeSet::new() }];
    let mut seen = HashSet::new();
    while let Some(world) = unexplored.pop() {
        let (due, possible) = world.successors(most_deaths);
        world.check(due.is_empty());
        unexplored.extend(due.into_iter().chain(possible).filter(|next| seen.insert(next.clone())));
    }
    seen.len()
}

#[test]
fn four_members_agree_whichever_two_die_whenever() {
    for radix in [2, 8] {
        let states = explore(Tree { size: 4, radix }, 2);
        println!("{states} states with radix {radix}");
        assert!(states > 1000);
    }
}

#[test]
fn the_tree_joins_the_living_in_logarithmic_depth() {
    let tree = Tree { size: 600, radix: 8 };
    for dead in [BTreeSet::new(), [0, 1, 8, 64, 512].into(), (0..600).step_by(4).collect()] {
        let mut level = vec![(0..).find(|member| !dead.contains(member)).unwrap()];
        let mut reached = 0;
        for _ in 0..=4 {
            reached += level.len();
            let children = |&member: &u32| {
                let (_, children) = tree.neighbours(member, &dead);
                assert!(children.iter().all(|&it| tree.neighbours(it, &dead).0 == Some(member)));
                children
            };
            level = level.iter().flat_map(children).collect();
        }
        assert_eq!(reached + dead.len(), 600);
    }
}
