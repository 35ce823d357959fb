//! Does what one rank's actions say.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use tessera_mpi::{Communicator, Peer, Request, Status};

use super::action::{Action, Mode, Route};
use super::collective;
use super::shortcuts::{Folded, Shortcuts};

pub struct Player<'a> {
    world: &'a Communicator,
    shortcuts: Shortcuts,
    computes: bool,
    /// Oldest first.
    transfers: VecDeque<(Route, Transfer)>,
}

enum Transfer {
    Send(Request<Folded<u8>>),
    Receive(Request<Folded<u8>, Status>),
    Done,
}

impl<'a> Player<'a> {
    pub fn new(world: &'a Communicator, shortcuts: Shortcuts, computes: bool) -> Self {
        Self { world, shortcuts, computes, transfers: VecDeque::new() }
    }

    pub fn play(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Nothing => {}
            Action::Compute { flops } => self.compute(flops),
            Action::Sleep { seconds } => std::thread::sleep(Duration::try_from_secs_f64(seconds)?),
            Action::Send { route, bytes, mode } => {
                let transfer = self.send(route, bytes, mode)?;
                if matches!(mode, Mode::Nonblocking | Mode::NonblockingSynchronous) {
                    self.transfers.push_back((route, transfer));
                }
            }
            Action::Receive { route, bytes, is_blocking } => {
                let transfer = self.receive(route, bytes)?;
                if is_blocking {
                    transfer.wait()?
                } else {
                    self.transfers.push_back((route, transfer))
                }
            }
            Action::Exchange { send, sent, receive, room } => {
                let incoming = self.receive(receive, Some(room))?;
                self.send(send, sent, Mode::Nonblocking)?.wait()?;
                incoming.wait()?;
            }
            // A test may have finished it earlier here than in the traced run.
            Action::Wait(route) => self.finish(self.find(route))?,
            Action::Test(route) => {
                let done = self.find(route).filter(|&index| self.transfers[index].1.is_done());
                self.finish(done)?;
            }
            Action::WaitAll => self.transfers.drain(..).try_for_each(|(_, it)| it.wait())?,
            Action::Collective { collective, flops } => {
                collective::perform(self.world, &mut self.shortcuts, collective)?;
                self.compute(flops);
            }
        }
        Ok(())
    }

    fn send(&mut self, route: Route, bytes: usize, mode: Mode) -> Result<Transfer> {
        if route.is_null() {
            return Ok(Transfer::Done);
        }
        let (peer, (data, _)) =
            (self.peer(route.destination, route.tag), self.shortcuts.buffers(bytes, 0)?);
        Ok(match mode {
            Mode::Blocking => peer.send_from(data).run().map(|()| Transfer::Done)?,
            Mode::Synchronous => {
                peer.synchronous().send_from(data).run().map(|()| Transfer::Done)?
            }
            Mode::Nonblocking => Transfer::Send(peer.send_from(data).start()?),
            Mode::NonblockingSynchronous => {
                Transfer::Send(peer.synchronous().send_from(data).start()?)
            }
        })
    }

    fn receive(&mut self, route: Route, bytes: Option<usize>) -> Result<Transfer> {
        if route.is_null() {
            return Ok(Transfer::Done);
        }
        let peer = self.peer(route.source, route.tag);
        let bytes = bytes.map_or_else(|| peer.probe::<u8>().map(|status| status.len), Ok)?;
        Ok(Transfer::Receive(peer.receive_into(self.shortcuts.buffers(0, bytes)?.1).start()?))
    }

    /// A negative rank or tag stands for any.
    fn peer(&self, rank: i32, tag: i32) -> Peer<'a> {
        let peer = rank.try_into().map_or(self.world.any_peer(), |rank| self.world.peer(rank));
        tag.try_into().map_or(peer.any_tag(), |tag| peer.tag(tag))
    }

    fn compute(&self, flops: f64) {
        if self.computes {
            self.shortcuts.compute(flops);
        }
    }

    /// The oldest transfer on that route, or else the oldest receive that could have taken it.
    fn find(&self, route: Route) -> Option<usize> {
        let routes = || self.transfers.iter().map(|(route, _)| *route);
        routes()
            .position(|other| other == route)
            .or_else(|| routes().position(|it| it.accepts(route)))
    }

    fn finish(&mut self, index: Option<usize>) -> Result<()> {
        index.and_then(|index| self.transfers.remove(index)).map_or(Ok(()), |(_, it)| it.wait())
    }
}

impl Transfer {
    fn wait(self) -> Result<()> {
        match self {
            Self::Send(request) => _ = request.wait()?,
            Self::Receive(request) => _ = request.wait()?,
            Self::Done => {}
        }
        Ok(())
    }

    fn is_done(&mut self) -> bool {
        match self {
            Self::Send(request) => request.is_done(),
            Self::Receive(request) => request.is_done(),
            Self::Done => true,
        }
    }
}
