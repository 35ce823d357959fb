//! Collectives whose buffers may lie on a device.
#![allow(unsafe_code)]

use tessera_engine::Communicator;
use tessera_engine::accelerator::{Form, Staged, piece_size};
use tessera_sdk::Result;
use tessera_sdk::coll::{Kind, Root};

use crate::collectives::collective::Collective;
use crate::collectives::side::Side;

/// One run of a collective, on stand-ins for its buffers.
pub(super) struct Staging {
    /// It points into the stand-ins, and holds the datatypes that they refer to.
    collective: Collective,
    inputs: Vec<Staged<'static>>,
    outputs: Vec<Staged<'static>>,
    /// Whether the outputs began with the user's data, so that what is not written stays as it was.
    are_outputs_filled: bool,
}

impl Staging {
    pub fn new(given: &Collective, comm: &Communicator) -> Result<Self> {
        let (kind, rank, form) = (given.kind, comm.rank(), form_for(given, comm)?);
        let stage = |side: &Side| {
            let mut stand_ins = Vec::new();
            let side = side.map(|buffer| {
                // SAFETY: its memory does not move with it, and the side is dropped first.
                unsafe {
                    let staged = stand_ins.push_mut(Staged::new(buffer, form)?);
                    Ok(*staged.buffer().detach())
                }
            });
            side.map(|side| (side, stand_ins))
        };
        let is_root = match comm.is_inter() {
            true => given.root == Root::THIS_PROCESS,
            false => given.root.rank() == rank,
        };
        // Where the sides overlap, one is staged and the other is a part of it.
        let ((send, inputs), (receive, outputs)) = match (kind, given.is_in_place) {
            (Kind::BCAST, _) if is_root => {
                stage(&given.send).map(|all| (all.0.clone(), all)).map(as_input)?
            }
            (Kind::SCATTER | Kind::SCATTERV, true) => {
                stage(&given.send).map(|all| (all.0.block(rank), all)).map(as_input)?
            }
            (Kind::GATHER | Kind::GATHERV | Kind::ALLGATHER | Kind::ALLGATHERV, true) => {
                stage(&given.receive).map(|all| ((all.0.block(rank), Vec::new()), all))?
            }
            (Kind::REDUCE_SCATTER, true) => {
                let (all, stand_ins) = stage(&given.send)?;
                let own = all.part(0..given.receive.blocks().whole().count());
                ((all, Vec::new()), (own, stand_ins))
            }
            (Kind::BCAST, _) | (_, true) => {
                stage(&given.receive).map(|all| ((all.0.clone(), Vec::new()), all))?
            }
            _ => (stage(&given.send)?, stage(&given.receive)?),
        };
        let may_leave_some = !given.receive.blocks().is_equal()
            || given.edges.is_some()
            || kind == Kind::SCATTERV
            || kind == Kind::EXSCAN && rank == 0;
        let are_outputs_filled = given.is_in_place || may_leave_some;
        let filled = inputs.iter().chain(outputs.iter().filter(|_| are_outputs_filled));
        { filled }.try_for_each(Staged::fill)?;
        let (op, edges) = (given.op.clone(), given.edges.clone());
        let collective = Collective { send, receive, op, edges, ..*given };
        Ok(Self { collective, inputs, outputs, are_outputs_filled })
    }

    pub fn collective(&self) -> &Collective {
        &self.collective
    }

    pub fn finish(&self, outcome: Result<()>) -> Result<()> {
        let written = match (self.collective.kind, outcome.is_ok() || self.are_outputs_filled) {
            (_, false) => 0,
            (Kind::REDUCE_SCATTER, _) => self.collective.receive.size(),
            _ => usize::MAX,
        };
        let inputs = self.inputs.iter().map(|input| input.finish(0));
        let outputs = self.outputs.iter().map(|output| output.finish(written));
        inputs.chain(outputs).fold(Ok(()), Result::and).and(outcome)
    }
}

type StagedSide = (Side, Vec<Staged<'static>>);

/// Both sides of a call that only reads `all`, of which `part` is its receive side.
fn as_input((part, all): (Side, StagedSide)) -> (StagedSide, StagedSide) {
    (all, (part, Vec::new()))
}

fn form_for(given: &Collective, comm: &Communicator) -> Result<Form> {
    // Components choose a reduction's algorithm by its datatype, which must look the same on all ranks.
    if given.op.is_some() {
        return Ok(Form::Typed);
    }
    let is_long = given.send.size().max(given.receive.size()) > piece_size();
    Ok(if is_long && comm.collectives_take_device_buffers()? {
        Form::Converted
    } else {
        Form::Packed
    })
}
