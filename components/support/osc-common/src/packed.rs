//! Data that is read and written by position in its packed form.

use std::ops::Range;

use tessera_sdk::osc::Update;
use tessera_sdk::{Access, AccessMut, Permission, Result, Span, SpanMut};

/// How much of a copy between two gapped sides is packed at a time.
const PIECE: usize = 256 << 10;

/// Some elements of a datatype, wherever they lie. Callers stay within their packed size.
pub trait Source {
    fn read(&self, position: usize, bytes: &mut [u8]) -> Result<()>;
}

/// Packed data that can be written to as well.
pub trait Packed: Source {
    fn write(&self, position: usize, bytes: &[u8]) -> Result<()>;

    /// The data, if it is one run of this process's memory.
    fn span(&self) -> Option<SpanMut<'_>> {
        None
    }

    /// Has the owner of the data update as many bytes as there are `operands`, and says whether it did.
    /// The `results` are empty, or get the old values.
    fn delegate(
        &self,
        _position: usize,
        _update: Update,
        _operands: Span<'_>,
        _results: SpanMut<'_>,
    ) -> bool {
        false
    }

    /// Replaces the first integer by `new` if it equals `expected`, and gives its old value.
    fn compare_and_swap(
        &self,
        result: SpanMut<'_>,
        expected: Span<'_>,
        new: Span<'_>,
    ) -> Result<()> {
        let mut values = [[0; size_of::<u128>()]; 2];
        let [old, given] = values.each_mut().map(|value| &mut value[..result.len()]);
        self.read(0, old)?;
        expected.read(given);
        if old == given {
            new.read(given);
            self.write(0, given)?;
        }
        result.write(old);
        Ok(())
    }
}

/// Copies the first `len` packed bytes, through a bounded buffer.
pub fn copy_packed(from: &dyn Source, to: &dyn Packed, len: usize) -> Result<()> {
    let mut staging = vec![0; len.min(PIECE)];
    for position in (0..len).step_by(PIECE) {
        let piece = &mut staging[..PIECE.min(len - position)];
        from.read(position, piece)?;
        to.write(position, piece)?;
    }
    Ok(())
}

/// Visits the runs of memory that hold some packed bytes, in order. `visit` may use `data` too.
pub fn for_each_run<P: Permission>(
    data: &Access<'_, P>,
    mut bytes: Range<usize>,
    mut visit: impl FnMut(Span<'_, P>) -> Result<()>,
) -> Result<()> {
    let convertor = match data {
        Access::Contiguous(span) => return visit(span.slice(bytes)),
        Access::Gapped(convertor) => convertor,
    };
    let mut runs = [Span::EMPTY; 64];
    while !bytes.is_empty() {
        convertor.seek(bytes.start);
        let filled = convertor.spans(&mut runs, bytes.len());
        assert!(filled > 0, "bytes past the last element");
        for &run in &runs[..filled] {
            bytes.start += run.len();
            visit(run)?;
        }
    }
    Ok(())
}

impl<P: Permission> Source for Access<'_, P> {
    fn read(&self, position: usize, bytes: &mut [u8]) -> Result<()> {
        match self {
            Self::Contiguous(span) => {
                let source = span.slice(position..position + bytes.len());
                Span::of_mut(bytes).copy_from(source);
            }
            Self::Gapped(convertor) => {
                convertor.seek(position);
                convertor.pack(bytes);
                convertor.finish()?;
            }
        }
        Ok(())
    }
}

impl Packed for AccessMut<'_> {
    fn write(&self, position: usize, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Contiguous(span) => span.slice(position..span.len()).write(bytes),
            Self::Gapped(convertor) => {
                convertor.seek(position);
                convertor.unpack(bytes);
                convertor.finish()?;
            }
        }
        Ok(())
    }

    fn span(&self) -> Option<SpanMut<'_>> {
        match self {
            Self::Contiguous(span) => Some(*span),
            Self::Gapped(_) => None,
        }
    }
}
