//! How an order names the bytes of the owner that it is for.
#![allow(unsafe_code)]

use std::cell::RefCell;

use tessera_sdk::{Buffer, Conversion, Datatype, HostHandle, Result, SpanMut, Writable};

/// The longest description of a datatype in an order.
pub const LONGEST_DESCRIPTION: usize = 4096;
/// A halo exchange goes through a few types in turn.
const KNOWN_TYPES: usize = 8;

/// Some bytes, in the owner's addresses.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Runs(&'a [SpanMut<'a>]),
    /// For many runs, whose list would take longer to make and to read than their data.
    Elements(Selection, &'a [u8]),
}

/// Some packed bytes of the elements of a described datatype.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Selection {
    pub address: *mut u8,
    pub count: usize,
    pub position: usize,
    pub len: usize,
    /// About how many runs they are.
    pub runs: usize,
}

impl Place<'_> {
    pub fn runs(&self) -> usize {
        match self {
            Self::Runs(runs) => runs.len(),
            Self::Elements(selection, _) => selection.runs,
        }
    }
}

/// The datatypes of recent orders, the latest first.
#[derive(Default)]
pub struct KnownTypes(RefCell<Vec<(Box<[u8]>, Datatype)>>);

impl KnownTypes {
    /// Shows `visit` the elements of an order that this process has taken, from its first byte on.
    pub fn with_elements(
        &self,
        host: &HostHandle,
        selection: Selection,
        description: &[u8],
        visit: impl FnOnce(Conversion<'_, Writable>) -> Result<()>,
    ) -> Result<()> {
        let mut types = self.0.borrow_mut();
        if let Some(index) = types.iter().position(|(known, _)| **known == *description) {
            types[..=index].rotate_right(1);
        } else {
            types.truncate(KNOWN_TYPES - 1);
            types.insert(0, (description.into(), host.datatype_from(description)?));
        }
        // SAFETY: the origin has checked that the elements lie in this process's windows.
        let elements = unsafe { Buffer::new(selection.address, selection.count, &types[0].1) };
        let conversion = elements.conversion(host)?;
        conversion.seek(selection.position);
        visit(conversion)
    }
}
