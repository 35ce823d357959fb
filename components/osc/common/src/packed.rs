//! Data that is read and written by position in its packed form.

use tessera_sdk::{Access, Result, Span};

/// Some elements of a datatype, wherever they lie. Callers stay within their packed size.
pub trait Packed {
    fn read(&self, position: usize, bytes: &mut [u8]) -> Result<()>;

    fn write(&self, position: usize, bytes: &[u8]) -> Result<()>;

    /// The data, if it is one run of this process's memory.
    fn span(&self) -> Option<Span<'_>> {
        None
    }
}

impl Packed for Access<'_> {
    fn read(&self, position: usize, bytes: &mut [u8]) -> Result<()> {
        match self {
            Self::Contiguous(span) => {
                let source = span.slice(position..position + bytes.len());
                Span::of_mut(bytes).copy_from(source);
            }
            Self::Gapped(convertor) => {
                convertor.seek(position);
                convertor.pack(bytes);
            }
        }
        Ok(())
    }

    fn write(&self, position: usize, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Contiguous(span) => span.slice(position..span.len()).write(bytes),
            Self::Gapped(convertor) => {
                convertor.seek(position);
                convertor.unpack(bytes);
            }
        }
        Ok(())
    }

    fn span(&self) -> Option<Span<'_>> {
        match self {
            Self::Contiguous(span) => Some(*span),
            Self::Gapped(_) => None,
        }
    }
}
