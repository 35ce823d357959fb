//! Very long blocking reductions. Where any rank's buffer is on a device, all ranks reduce a segment at a
//! time, so that no copy in the host's memory is longer than that.

use std::rc::Rc;

use tessera_arguments::Address;
use tessera_arguments::constants::{INT, LOR};
use tessera_engine::accelerator::{Form, Staged};
use tessera_engine::{Communicator, Datatype, Object, Op};
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

use crate::collectives::collective::Collective;
use crate::collectives::side::Side;

/// Beside a reduction of more than this, one of an integer takes no time.
const LONGEST_WHOLE: usize = 32 << 20;
const SHORTEST_SEGMENT: usize = 8 << 20;
/// An algorithm may cut a segment into a block for each rank.
const SHORTEST_BLOCK: usize = 64 << 10;

impl Collective {
    /// All ranks of an intracommunicator come to the same answer.
    #[inline(always)]
    pub(super) fn is_very_long_reduction(&self) -> bool {
        matches!(self.kind, Kind::REDUCE | Kind::ALLREDUCE | Kind::SCAN | Kind::EXSCAN)
            && self.send.blocks().whole().size() > LONGEST_WHOLE
    }

    /// Whether any rank has a buffer on a device. It is collective.
    pub(super) fn is_on_any_device(&self, comm: &Rc<Communicator>) -> Result<bool> {
        let is_on_device = |side: &Side| {
            let staged = Staged::new(side.blocks().whole(), Form::Converted);
            staged.is_ok_and(|staged| staged.buffer().is_on_device())
        };
        let is_here =
            comm.may_use_devices() && (is_on_device(&self.send) || is_on_device(&self.receive));
        let mut flag = i32::from(is_here);
        let side = Side::one(Address((&raw mut flag).cast()), 1, &Datatype::lookup(INT)?)?;
        let vote = Self::in_place(Kind::ALLREDUCE, side.clone(), side, comm)?;
        vote.reducing(&Op::lookup(LOR)?).run_as_it_is(comm)?;
        Ok(flag != 0)
    }

    pub(super) fn segments(&self, comm: &Communicator) -> impl Iterator<Item = Self> {
        let whole = self.send.blocks().whole();
        let bytes = SHORTEST_SEGMENT.max(SHORTEST_BLOCK * comm.size());
        let (count, step) = (whole.count(), (bytes / whole.element_size()).max(1));
        (0..count).step_by(step).map(move |start| {
            let part = |side: &Side| match side.size() {
                0 => Side::NONE,
                _ => side.part(start..count.min(start + step)),
            };
            let (send, receive) = (part(&self.send), part(&self.receive));
            Self { send, receive, op: self.op.clone(), edges: None, ..*self }
        })
    }
}
