//! The cards that have passed through an agent, with which it answers in the head's place.
//!
//! It sees every card that is published on its host or below it, and every answer on its way down.
//! Of the requests for a card that it lacks, only the first goes up.

use std::collections::HashMap;

use tessera_runtime::protocol::{Message, Request};

use crate::messages::{CardId, Event};
use crate::remote::Place;

#[derive(Default)]
pub struct Cards {
    jobs: HashMap<u32, Job>,
    wanted: HashMap<CardId, Vec<Asker>>,
    answers: Vec<Answer>,
}

/// It is forgotten when the last of its ranks here or below has exited.
#[derive(Default)]
struct Job {
    /// How many cards each of those has published.
    rounds: HashMap<u32, usize>,
    known: HashMap<CardId, Vec<u8>>,
    latest_round: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// A rank on this host.
    Rank(u32),
    Child(Place),
}

pub struct Answer {
    pub to: Asker,
    pub id: CardId,
    pub card: Option<Vec<u8>>,
}

impl Cards {
    /// Looks at an event of this host's, or one that has come through `child`. Says whether it
    /// must go up.
    pub fn see(&mut self, event: &Event, child: Option<Place>) -> bool {
        match *event {
            Event::Said { from, message: Message::Tessera(Request::Publish { ref card, .. }) } => {
                let job = self.jobs.entry(from.job).or_default();
                let round = *job.rounds.entry(from.rank).and_modify(|it| *it += 1).or_insert(1);
                if round > job.latest_round {
                    job.latest_round = round;
                    job.known.retain(|id, _| id.round + 1 >= round);
                }
                let id = CardId { job: from.job, round, rank: from.rank, supplement: 0 };
                job.known.insert(id, card.clone());
            }
            Event::Said { from, message: Message::Tessera(ref request) } => {
                let round = self.jobs.get(&from.job).and_then(|job| job.rounds.get(&from.rank));
                let round = round.copied().unwrap_or(0);
                let id = |rank, supplement| CardId { job: from.job, round, rank, supplement };
                let asker = child.map_or(Asker::Rank(from.rank), Asker::Child);
                match *request {
                    Request::Card { rank } => return self.ask(id(rank, 0), asker),
                    Request::Supplement { rank, number } => {
                        return self.ask(id(rank, number), asker);
                    }
                    Request::PublishSupplement { number, ref bytes }
                        if let Some(job) = self.jobs.get_mut(&from.job) =>
                    {
                        job.known.insert(id(from.rank, number), bytes.clone());
                    }
                    _ => {}
                }
            }
            Event::Exited { process, .. } if let Some(job) = self.jobs.get_mut(&process.job) => {
                job.rounds.remove(&process.rank);
                if job.rounds.is_empty() {
                    self.jobs.remove(&process.job);
                }
            }
            _ => {}
        }
        true
    }

    fn ask(&mut self, id: CardId, asker: Asker) -> bool {
        if let Some(card) = self.get(id) {
            self.answers.push(Answer { to: asker, id, card: Some(card.clone()) });
            return false;
        }
        let askers = self.wanted.entry(id).or_default();
        askers.push(asker);
        askers.len() == 1
    }

    pub fn get(&self, id: CardId) -> Option<&Vec<u8>> {
        self.jobs.get(&id.job)?.known.get(&id)
    }

    /// Takes an answer from above.
    pub fn learn(&mut self, id: CardId, card: Option<Vec<u8>>) {
        let askers = self.wanted.remove(&id).into_iter().flatten();
        self.answers.extend(askers.map(|to| Answer { to, id, card: card.clone() }));
        if let Some((job, card)) = self.jobs.get_mut(&id.job).zip(card) {
            job.known.insert(id, card);
        }
    }

    pub fn take_answers(&mut self) -> Vec<Answer> {
        std::mem::take(&mut self.answers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::ProcessId;

    #[test]
    fn only_the_first_request_for_an_unknown_card_goes_up() {
        let (mut cards, child) = (Cards::default(), Some(Place(5)));
        let say = |cards: &mut Cards, rank, request, child| {
            let (from, message) = (ProcessId { job: 0, rank }, Message::Tessera(request));
            cards.see(&Event::Said { from, message }, child)
        };
        let ask =
            |cards: &mut Cards, by, rank, child| say(cards, by, Request::Card { rank }, child);
        for (rank, child) in [(1, None), (2, child)] {
            let publish = Request::Publish { card: vec![rank as u8], will_fence: true };
            assert!(say(&mut cards, rank, publish, child));
        }
        assert!(!ask(&mut cards, 1, 2, None));
        assert!(ask(&mut cards, 1, 9, None) && !ask(&mut cards, 2, 9, child));
        cards.learn(CardId { job: 0, round: 1, rank: 9, supplement: 0 }, Some(vec![9]));
        assert!(!ask(&mut cards, 2, 9, child));
        let answers = cards.take_answers().into_iter().map(|it| (it.to, it.card.unwrap()[0]));
        let (own, below) = (Asker::Rank(1), Asker::Child(Place(5)));
        assert!(answers.eq([(own, 2), (own, 9), (below, 9), (below, 9)]));
    }
}
