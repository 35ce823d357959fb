//! Applies an accumulate, a bounded piece at a time.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use tessera_sdk::osc::Update;
use tessera_sdk::{
    Access, AccessMut, Buffer, Datatype, HostHandle, OperationHandle, OperationKind, Result,
    Scratch, Span, SpanMut,
};

use crate::{Packed, Source};

/// How much is updated at a time: little enough to stay in the second cache.
const PIECE: usize = 64 << 10;

/// One operation on one machine type.
pub struct Updater {
    update: Update,
    operation: OperationHandle,
    element: &'static Datatype,
}

impl Updater {
    pub fn new(host: &HostHandle, update: Update) -> Result<Self> {
        Ok(Self {
            update,
            operation: host.predefined_operation(update.operation)?,
            element: host.primitive_type(update.primitive)?,
        })
    }

    pub fn update(&self) -> Update {
        self.update
    }

    /// Updates the bytes `range` of `target`, which hold whole elements. The operands and the
    /// results start at the start of that range.
    pub fn apply(
        &self,
        target: &dyn Packed,
        range: Range<usize>,
        operands: &Access<'_>,
        results: Option<&AccessMut<'_>>,
    ) -> Result<()> {
        let kind = self.update.operation;
        if let (Some(values), Access::Contiguous(operands), None) =
            (target.span(), operands, results)
            && ![OperationKind::REPLACE, OperationKind::NO_OP].contains(&kind)
            && self.element.layout.is_dense
        {
            return self.combine(*operands, values.slice(range));
        }
        let piece = PIECE - PIECE % self.element.layout.size;
        let (mut values_copy, mut operands_copy) = (Stage::default(), Stage::default());
        for done in (0..range.len()).step_by(piece) {
            let (position, len) = (range.start + done, piece.min(range.len() - done));
            let operands = match kind {
                OperationKind::NO_OP => Span::EMPTY,
                _ => operands_at(operands, done, len, &mut operands_copy)?,
            };
            if results.is_none() && kind == OperationKind::REPLACE {
                // SAFETY: MPI forbids operands that overlap their target.
                target.write(position, unsafe { operands.as_slice() })?;
                continue;
            }
            if self.delegate(target, position, operands, results, done) {
                continue;
            }
            let values = view(target, position, len, &mut values_copy)?;
            if let Some(results) = results {
                // SAFETY: MPI forbids results that overlap their target.
                results.write(done, unsafe { values.as_slice() })?;
            }
            if kind != OperationKind::NO_OP {
                self.combine(operands, values)?;
                if target.span().is_none() {
                    // SAFETY: they are a copy, which nothing else reaches.
                    target.write(position, unsafe { values.as_slice() })?;
                }
            }
        }
        Ok(())
    }

    /// Offers a piece of an update to the owner of the target, which saves fetching it. Its results
    /// follow those that are `done`.
    #[inline]
    fn delegate(
        &self,
        target: &dyn Packed,
        position: usize,
        operands: Span<'_>,
        results: Option<&AccessMut<'_>>,
        done: usize,
    ) -> bool {
        let results = match results {
            None => Span::EMPTY,
            Some(Access::Contiguous(results)) => results.slice(done..done + operands.len()),
            Some(Access::Gapped(_)) => return false,
        };
        !operands.is_empty()
            && self.element.layout.is_dense
            && target.delegate(position, self.update, operands, results)
    }

    /// Updates packed `values` by as many packed `operands`.
    pub fn combine(&self, operands: Span<'_>, values: SpanMut<'_>) -> Result<()> {
        let count = operands.len().min(values.len()) / self.element.layout.size;
        if self.element.layout.is_dense {
            // SAFETY: each span holds that many elements with no gaps.
            let (left, right) = unsafe {
                let element = self.element;
                (
                    Buffer::new(operands.address(), count, element),
                    Buffer::new(values.address(), count, element),
                )
            };
            return self.operation.reduce(&left, &right);
        }
        // SAFETY: no elements cover no bytes.
        let model = unsafe { Buffer::new(std::ptr::null_mut(), 0, self.element) };
        let (left, right) = (Scratch::like(&model, count)?, Scratch::like(&model, count)?);
        left.buffer().copy_from(&operands.into())?;
        right.buffer().copy_from(&values.read_only().into())?;
        self.operation.reduce(&left.buffer(), &right.buffer())?;
        Buffer::from(values).copy_from(&right.buffer())
    }
}

/// The updater of the last accumulate, which the next is likely to share.
#[derive(Default)]
pub struct LastUpdater(RefCell<Option<Rc<Updater>>>);

impl LastUpdater {
    #[inline]
    pub fn get(&self, host: &HostHandle, update: Update) -> Result<Rc<Updater>> {
        let mut last = self.0.borrow_mut();
        Ok(match &*last {
            Some(updater) if updater.update == update => updater.clone(),
            _ => last.insert(Rc::new(Updater::new(host, update)?)).clone(),
        })
    }
}

/// Room for a piece, which is taken when it is first needed. No later piece is longer.
#[derive(Default)]
struct Stage(Option<Scratch<'static>>);

impl Stage {
    fn read(&mut self, data: &dyn Source, position: usize, len: usize) -> Result<SpanMut<'_>> {
        let scratch = self.0.take().map_or_else(|| Scratch::bytes(len), Ok)?;
        let room =
            self.0.insert(scratch).buffer().contiguous().unwrap_or(Span::EMPTY).slice(0..len);
        // SAFETY: nothing else reaches the scratch.
        data.read(position, unsafe { room.as_mut_slice() }).map(|()| room)
    }
}

/// Some packed bytes of `data`: in place if they lie so, or else read into `copy`.
fn view<'a>(
    data: &'a dyn Packed,
    position: usize,
    len: usize,
    copy: &'a mut Stage,
) -> Result<SpanMut<'a>> {
    if let Some(span) = data.span() {
        return Ok(span.slice(position..position + len));
    }
    copy.read(data, position, len)
}

/// As [`view`], for data that is only read.
fn operands_at<'a>(
    data: &Access<'a>,
    position: usize,
    len: usize,
    copy: &'a mut Stage,
) -> Result<Span<'a>> {
    if let Access::Contiguous(span) = data {
        return Ok(span.slice(position..position + len));
    }
    copy.read(data, position, len).map(Span::read_only)
}
