//! Tessera's own `mpirun`.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Joined, Launcher, Membership};
use crate::channel::Channel;
use crate::protocol::{
    Departure, Greeting, Message, NameRequest, Reply, Request, SpawnedProgram, Status, encode,
};
use crate::stack::Stack;
use crate::{Error, Result, process};

pub struct Mpirun {
    channel: Channel,
    fenced: OnceLock<Fenced>,
    replies: Mutex<Replies>,
    has_read: Condvar,
    /// Keeps each reply that comes at once for the thread that asked.
    asking: Mutex<()>,
    /// The same for spawns, which take long.
    spawning: Mutex<()>,
    is_tolerant: bool,
    on_departures: OnceLock<fn(&[Departure])>,
}

struct Fenced {
    cards: BTreeMap<u32, Vec<u8>>,
    has_every_rank: bool,
}

/// Of the threads that wait for replies, one reads for all.
#[derive(Default)]
struct Replies {
    unclaimed: Vec<Reply>,
    has_reader: bool,
}

pub fn join(channel: Channel, greeting: Greeting) -> Joined {
    let membership = Membership {
        job: greeting.job,
        rank: greeting.rank,
        appnum: Some(greeting.appnum),
        universe_size: Some(greeting.universe_size),
        cores_on_host: greeting.cores_on_host,
        has_spare_hosts: greeting.hosts > greeting.layout.hosts(),
        layout: greeting.layout,
        parent_port: greeting.parent_port,
    };
    (Box::new(Mpirun { is_tolerant: greeting.is_tolerant, ..Mpirun::new(channel) }), membership)
}

impl Mpirun {
    pub fn new(channel: Channel) -> Self {
        let (fenced, replies, has_read, asking, spawning, on_departures) = Default::default();
        Self {
            channel,
            fenced,
            replies,
            has_read,
            asking,
            spawning,
            is_tolerant: false,
            on_departures,
        }
    }

    pub fn is_tolerant(&self) -> bool {
        self.is_tolerant
    }

    /// Has `observer` hear of departures at once, and before any later reply is returned.
    pub fn watch_for_departures(&'static self, observer: fn(&[Departure])) -> Result<()> {
        self.on_departures.get_or_init(|| observer);
        let thread = std::thread::Builder::new().name("tessera-deaths".into());
        process::stay_loaded();
        let listener = process::with_signals_blocked(|| thread.spawn(|| self.receive(|_| false)));
        listener.map(drop).map_err(|cause| Error::system("start a thread", cause))
    }

    pub fn spawn(&self, programs: Vec<SpawnedProgram>, parent_port: &str) -> Result<u32> {
        let _turn = lock(&self.spawning);
        let request = Request::Spawn { programs, parent_port: parent_port.into() };
        match self.await_reply(&request, |reply| matches!(reply, Reply::Spawned(_)))? {
            Reply::Spawned(outcome) => outcome.map_err(Error::Refused),
            _ => Err(wrong_reply()),
        }
    }

    pub fn fenced_without_some(&self) -> bool {
        self.fenced.get().is_some_and(|fenced| !fenced.has_every_rank)
    }

    pub fn part(&self) -> Result<()> {
        self.await_reply(&Request::Part, |reply| *reply == Reply::Parted).map(drop)
    }

    pub fn publish_supplement(&self, number: u32, bytes: Vec<u8>) -> Result<()> {
        self.tell(&Request::PublishSupplement { number, bytes })
    }

    pub fn supplement(&self, rank: u32, number: u32) -> Result<Option<Vec<u8>>> {
        let is_its = |reply: &Reply| matches!(*reply, Reply::Supplement { rank: of, number: it, .. } if (of, it) == (rank, number));
        match self.await_reply(&Request::Supplement { rank, number }, is_its)? {
            Reply::Supplement { bytes, .. } => Ok(bytes),
            _ => Err(wrong_reply()),
        }
    }

    pub fn is_running(&self, job: u32) -> Result<bool> {
        match self.ask(&Request::IsRunning { job })? {
            Reply::IsRunning(is_running) => Ok(is_running),
            _ => Err(wrong_reply()),
        }
    }

    pub fn has_ended(&self, id: u64) -> Result<bool> {
        match self.ask(&Request::HasEnded { id })? {
            Reply::HasEnded(has_ended) => Ok(has_ended),
            _ => Err(wrong_reply()),
        }
    }

    pub fn name(&self, request: NameRequest) -> Result<Option<String>> {
        match self.ask(&Request::Name(request))? {
            Reply::Port(port) => Ok(port),
            _ => Err(wrong_reply()),
        }
    }

    pub fn set_status(&self, status: Status) -> Result<()> {
        self.tell(&Request::Status(status))
    }

    pub fn fail_at_exit(&self) -> Result<()> {
        self.tell(&Request::FailAtExit)
    }

    pub fn socket(&self) -> RawFd {
        self.channel.as_fd().as_raw_fd()
    }

    pub fn hang_up(&self) {
        self.channel.hang_up();
    }

    fn tell(&self, request: &Request) -> Result<()> {
        self.channel.send(&encode(request))
    }

    /// For a request that is answered at once.
    fn ask(&self, request: &Request) -> Result<Reply> {
        let _turn = lock(&self.asking);
        self.await_reply(request, |reply| {
            matches!(reply, Reply::IsRunning(_) | Reply::HasEnded(_) | Reply::Port(_))
        })
    }

    /// Other threads may ask, and get their replies, meanwhile.
    fn await_reply(&self, request: &Request, is_its: impl Fn(&Reply) -> bool) -> Result<Reply> {
        self.tell(request)?;
        self.receive(is_its)
    }

    fn receive(&self, is_its: impl Fn(&Reply) -> bool) -> Result<Reply> {
        let mut replies = lock(&self.replies);
        loop {
            if let Some(position) = replies.unclaimed.iter().position(&is_its) {
                return Ok(replies.unclaimed.remove(position));
            }
            if std::mem::replace(&mut replies.has_reader, true) {
                replies = self.has_read.wait(replies).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            drop(replies);
            let message = self.channel.receive();
            replies = lock(&self.replies);
            replies.has_reader = false;
            self.has_read.notify_all();
            match message? {
                Message::Tessera(Reply::Departed(departures)) => {
                    self.on_departures.get().inspect(|observer| observer(&departures));
                }
                Message::Tessera(reply) => replies.unclaimed.push(reply),
                Message::Pmi(line) => return Err(Error::Protocol(line.0)),
            }
        }
    }
}

impl Launcher for Mpirun {
    fn publish(&self, card: &[u8], will_fence: bool) -> Result<()> {
        self.tell(&Request::Publish { card: card.to_vec(), will_fence })
    }

    fn fence(&self) -> Result<()> {
        let reply = self.await_reply(&Request::Fence, |it| matches!(it, Reply::Fenced { .. }))?;
        let Reply::Fenced { cards, has_every_rank } = reply else { return Err(wrong_reply()) };
        self.fenced.get_or_init(|| Fenced { cards: cards.into_iter().collect(), has_every_rank });
        Ok(())
    }

    fn card(&self, rank: u32) -> Result<Option<Vec<u8>>> {
        if let Some(card) = self.fenced.get().and_then(|fenced| fenced.cards.get(&rank)) {
            return Ok(Some(card.clone()));
        }
        let is_its = |reply: &Reply| matches!(reply, Reply::Card { rank: of, .. } if *of == rank);
        match self.await_reply(&Request::Card { rank }, is_its)? {
            Reply::Card { card, .. } => Ok(card),
            _ => Err(wrong_reply()),
        }
    }

    fn set_active(&self, active: bool) {
        // Without its launcher the process is about to be killed anyway.
        let _ = self.tell(&Request::Active(active));
    }

    fn as_mpirun(&self) -> Option<&Mpirun> {
        Some(self)
    }

    fn report(&self, status: i32, message: &str, stack: &Stack) -> bool {
        self.tell(&Request::Abort { status, message: message.into(), stack: stack.clone() }).is_ok()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn wrong_reply() -> Error {
    Error::Protocol("a reply to another request".into())
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_request_that_waits_holds_up_no_other() {
        let (ours, mut launcher) = UnixStream::pair().unwrap();
        launcher.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        let mpirun = Mpirun::new(Channel::new(ours.into()));
        let mpirun = &mpirun;
        let expect = |mut launcher: &UnixStream, request: Request| {
            let mut bytes = vec![0; encode(&request).len()];
            launcher.read_exact(&mut bytes).unwrap();
            assert_eq!(bytes, encode(&request));
        };
        // A failure closes the launcher's end, and so ends the threads.
        std::thread::scope(move |scope| {
            let slow = scope.spawn(|| mpirun.card(1));
            expect(&launcher, Request::Card { rank: 1 });
            let quick = scope.spawn(|| mpirun.has_ended(7));
            expect(&launcher, Request::HasEnded { id: 7 });
            launcher.write_all(&encode(&Reply::HasEnded(true))).unwrap();
            assert!(quick.join().unwrap().unwrap());
            launcher.write_all(&encode(&Reply::Card { rank: 1, card: Some(vec![5]) })).unwrap();
            assert_eq!(slow.join().unwrap().unwrap(), Some(vec![5]));
        });
    }
}
