//! Operations whose origin has buffers on a device.
//!
//! Each goes through the host's memory a piece at a time, and is complete at the origin when its call
//! returns. So the component never meets such a buffer.

use tessera_engine::accelerator::{Form, Staged, piece_size};
use tessera_engine::datatype::{byte_type, primitive_type};
use tessera_sdk::osc::{Accumulate, Target};
use tessera_sdk::{Buffer, BufferMut, Datatype, Result, Scratch, Span};

use crate::windows::Window;

impl Window {
    /// Starts a put that has been checked.
    pub(crate) fn put(&self, origin: &Buffer<'_>, target: &Target<'_>) -> Result<()> {
        if !origin.is_on_device() {
            return self.module.put(origin, target);
        }
        let (sides, unit) = ((origin, &Buffer::EMPTY), Some(byte_type()));
        self.in_pieces(sides, target, origin.size(), unit, |origin, _, target| {
            self.module.put(&origin, &target)
        })
    }

    /// Starts a get that has been checked.
    pub(crate) fn get(&self, origin: &BufferMut<'_>, target: &Target<'_>) -> Result<()> {
        if !origin.is_on_device() {
            return self.module.get(origin, target);
        }
        let (sides, unit) = ((&*Buffer::EMPTY, origin), Some(byte_type()));
        self.in_pieces(sides, target, target.size(), unit, |_, origin, target| {
            self.module.get(&origin, &target)
        })
    }

    /// Starts an accumulate that has been checked.
    pub(crate) fn accumulate(&self, whole: &Accumulate<'_>) -> Result<()> {
        let Accumulate { update, operands, results, target } = whole;
        if !operands.is_on_device() && !results.is_on_device() {
            return self.module.accumulate(whole);
        }
        let unit = Some(primitive_type(update.primitive)?).filter(|unit| unit.layout.is_dense);
        self.in_pieces(
            (operands, results),
            target,
            whole.size(),
            unit,
            |operands, results, target| {
                self.module.accumulate(&Accumulate { update: *update, operands, results, target })
            },
        )
    }

    /// The same for a compare-and-swap, each of whose buffers is one integer.
    #[cold]
    #[inline(never)]
    pub(crate) fn compare_and_swap(
        &self,
        rank: usize,
        offset: usize,
        buffers: [BufferMut<'_>; 3],
    ) -> Result<()> {
        let [result, expected, new] = buffers.map(|buffer| Staged::new(buffer, Form::Packed));
        let (result, expected, new) = (result?, expected?, new?);
        expected.fill().and(new.fill())?;
        let [old, expected, new] =
            [&result, &expected, &new].map(|it| it.buffer().contiguous().unwrap_or(Span::EMPTY));
        self.module.compare_and_swap(rank, offset, old, *expected, *new)?;
        self.module.flush_local(rank)?;
        result.finish(old.len())
    }

    /// Has `start` work on each piece of the first `size` bytes of `target`, with packed copies of
    /// those of the two sides that are not empty. A target with no gaps is cut at any `unit`.
    #[cold]
    fn in_pieces(
        &self,
        (outgoing, incoming): (&Buffer<'_>, &BufferMut<'_>),
        target: &Target<'_>,
        size: usize,
        unit: Option<&Datatype>,
        start: impl Fn(Buffer<'_>, BufferMut<'_>, Target<'_>) -> Result<()>,
    ) -> Result<()> {
        let (host, layout) = (self.worker().host()?, &target.datatype.layout);
        let target = match unit.filter(|_| layout.is_dense) {
            Some(datatype) => Target {
                offset: target.offset.wrapping_add_signed(layout.true_lower_bound),
                datatype,
                ..*target
            },
            None => *target,
        };
        let (element, extent) = (target.datatype.layout.size, target.datatype.layout.extent);
        let step = (piece_size() / element).max(1) * element;
        let room = |side: usize| Scratch::bytes(if side > 0 { step.min(size) } else { 0 });
        let rooms = [room(outgoing.size())?, room(incoming.size())?];
        let (from, to) = (outgoing.conversion(host)?, incoming.conversion(host)?);
        let outcome = (0..size).step_by(step).try_for_each(|done| {
            let len = step.min(size - done);
            let [out, back] = rooms.each_ref().map(|room| {
                let bytes = room.buffer().contiguous().unwrap_or(Span::EMPTY);
                bytes.slice(0..len.min(bytes.len()))
            });
            from.pack_into(out);
            from.finish()?;
            let offset = target.offset.wrapping_add_signed((done / element) as isize * extent);
            let piece = Target { offset, count: len.div_ceil(element), ..target };
            // The rooms must not go while the component may use them.
            let started = start(out.read_only().into(), back.into(), piece);
            started.and(self.module.flush_local(target.rank))?;
            to.unpack_from(back);
            Ok(())
        });
        to.finish().and(outcome)
    }
}
