//! The elements of a datatype in another process, as packed bytes.

use std::cell::OnceCell;

use tessera_osc_common::{Packed, Source, copy_packed};
use tessera_sdk::osc::Update;
use tessera_sdk::{Access, AccessMut, BufferMut, Result, Span, SpanMut};

use crate::cross_memory::{Direction, MOST_RUNS, Process, to_write};
use crate::mailbox::{self, LONGEST_DESCRIPTION, Place, Selection};

/// Past this many runs, the owner is given their datatype and not their list.
const MOST_LISTED: usize = 16;
/// The most bytes in one call, which is within the kernel's `MAX_RW_COUNT`.
const MOST_BYTES: usize = 1 << 30;

pub struct Remote<'a> {
    owner: &'a Process,
    /// In the owner's addresses, so the layout only ever lists runs.
    elements: &'a BufferMut<'a>,
    layout: AccessMut<'a>,
    description: OnceCell<Vec<u8>>,
}

impl<'a> Remote<'a> {
    pub fn new(owner: &'a Process, elements: &'a BufferMut<'a>) -> Result<Self> {
        Ok(Self { owner, elements, layout: elements.access()?, description: OnceCell::new() })
    }

    /// Copies the first `len` packed bytes from or to those of `local`.
    pub fn transfer(&self, direction: Direction, local: &BufferMut<'_>, len: usize) -> Result<()> {
        let local = local.access()?;
        if let Some(span) = local.span() {
            return self.copy(direction, 0, span.slice(0..len));
        }
        match direction {
            Direction::Read => copy_packed(self, &local, len),
            Direction::Write => copy_packed(&local, self, len),
        }
    }

    fn copy(&self, direction: Direction, position: usize, local: SpanMut<'_>) -> Result<()> {
        let is_one_run = matches!(self.layout, Access::Contiguous(_));
        let longest = if is_one_run { MOST_BYTES } else { mailbox::CAPACITY };
        (0..local.len()).step_by(longest).try_for_each(|done| {
            let local = local.slice(done..local.len().min(done + longest));
            self.copy_piece(direction, position + done, local)
        })
    }

    fn copy_piece(&self, direction: Direction, position: usize, local: SpanMut<'_>) -> Result<()> {
        let (owner, mut few) = (self.owner, [Span::EMPTY; MOST_LISTED]);
        let place = self.place(position, local.len(), &mut few);
        match (place, &owner.mailbox) {
            (Some(Place::Runs(runs)), _) => return owner.copy(direction, &[local], runs),
            (Some(place), Some(it)) if it.order(direction, &[local], place, local.len()) => {
                return Ok(());
            }
            _ => {}
        }
        // An owner that has just ignored an order is not asked again.
        let copy = if place.is_some() { Process::copy_unaided } else { Process::copy };
        let (mut room, mut done) = (vec![Span::EMPTY; MOST_RUNS.min(local.len())], 0);
        while done < local.len() {
            let (runs, len) = self.runs(position + done, local.len() - done, &mut room);
            copy(owner, direction, &[local.slice(done..done + len)], runs)?;
            done += len;
        }
        Ok(())
    }

    /// Names `len` packed bytes in brief, unless they are many runs of a datatype that is not brief.
    fn place<'r>(
        &'r self,
        position: usize,
        len: usize,
        room: &'r mut [SpanMut<'a>],
    ) -> Option<Place<'r>> {
        let (runs, listed) = self.runs(position, len, room);
        if listed == len {
            return Some(Place::Runs(runs));
        }
        let datatype = self.elements.datatype().filter(|_| self.owner.mailbox.is_some())?;
        let description = self.description.get_or_init(|| datatype.describe());
        let (address, count) = (self.elements.address(), self.elements.count());
        let selection =
            Selection { address, count, position, len, runs: len * runs.len() / listed };
        (description.len() <= LONGEST_DESCRIPTION)
            .then_some(Place::Elements(selection, description))
    }

    /// Lists the runs of as many of `len` packed bytes as there is `room` for, and gives their size.
    fn runs<'r>(
        &self,
        position: usize,
        len: usize,
        room: &'r mut [SpanMut<'a>],
    ) -> (&'r [SpanMut<'a>], usize) {
        let filled = match &self.layout {
            Access::Contiguous(span) => {
                room[0] = span.slice(position..position + len);
                1
            }
            Access::Gapped(convertor) => {
                convertor.seek(position);
                convertor.spans(room, len)
            }
        };
        assert!(filled > 0, "a copy past the last element");
        (&room[..filled], room[..filled].iter().map(Span::len).sum())
    }
}

impl Source for Remote<'_> {
    fn read(&self, position: usize, bytes: &mut [u8]) -> Result<()> {
        self.copy(Direction::Read, position, Span::of_mut(bytes))
    }
}

impl Packed for Remote<'_> {
    fn write(&self, position: usize, bytes: &[u8]) -> Result<()> {
        self.copy(Direction::Write, position, to_write(Span::of(bytes)))
    }

    fn delegate(
        &self,
        position: usize,
        update: Update,
        operands: Span<'_>,
        results: SpanMut<'_>,
    ) -> bool {
        let (Some(mailbox), len) = (&self.owner.mailbox, operands.len()) else { return false };
        let order = |place: Place<'_>| mailbox.order_update(update, operands, results, place);
        if let Some(place) = self.place(position, len, &mut [Span::EMPTY; MOST_LISTED]) {
            return order(place);
        }
        let mut room = vec![Span::EMPTY; MOST_RUNS.min(len)];
        let (runs, listed) = self.runs(position, len, &mut room);
        listed == len && order(Place::Runs(runs))
    }
}
