//! Chooses the kernels for this processor, and hands loops to them.

#![allow(unsafe_code)]

use std::array;
use std::ops::Range;

use tessera_datatype_loops::{Copier, Flow, Kind, Method, Node, Places, Visitor, one_by_one};
use tessera_sdk::Primitive;

use crate::kernels;
use crate::pattern::{Field, Pattern};

const CACHE_LINE: usize = 64;
/// A transposition works on this many columns at once. Their packed ends may all fall into one set
/// of the first cache, which has at least eight ways.
const COLUMNS: usize = 8;
/// The rows that it hands to a kernel in one call.
const ROWS: usize = 32;

/// A set of instructions that this processor is known to have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instructions(Set);

#[derive(Clone, Copy, Debug)]
enum Set {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Instructions {
    /// The widest that the processor has, among those whose vectors have at most `bits`.
    pub fn widest(bits: usize) -> Self {
        Self(match bits {
            #[cfg(target_arch = "x86_64")]
            512.. if is_x86_feature_detected!("avx512bw") => Set::Avx512,
            #[cfg(target_arch = "x86_64")]
            256.. if is_x86_feature_detected!("avx2") => Set::Avx2,
            _ => Set::Portable,
        })
    }
}

impl Method for Instructions {
    type Note = Pattern;

    fn visitor<const PACK: bool>(&self, copier: Copier<PACK>) -> impl Visitor<Pattern> {
        Specialised { copier, set: self.0 }
    }
}

struct Specialised<const PACK: bool> {
    copier: Copier<PACK>,
    set: Set,
}

impl<const PACK: bool> Visitor<Pattern> for Specialised<PACK> {
    #[inline(always)]
    fn run(&mut self, address: *mut u8, primitive: Primitive, range: Range<usize>) -> Flow {
        Visitor::<Pattern>::run(&mut self.copier, address, primitive, range)
    }

    fn copies(&mut self, node: &Node<Pattern>, places: impl Places) -> Flow {
        match (&node.note, &node.kind) {
            // With fewer elements than fields, the longer loop is the one inside each element.
            (Some(fields), _) if fields.len() <= places.count() => {
                let packed = self.copier.advance(node.size * places.count());
                // SAFETY: the copier vouches for the packed bytes and for the memory that it is
                // shown.
                unsafe { self.copy(fields, node.size, places, packed) };
            }
            (_, &Kind::Stride { ref child, count, stride })
                if matches!(child.kind, Kind::Run { .. }) && are_columns(places, stride) =>
            {
                self.transpose(places, count, stride, child.size);
            }
            _ => return one_by_one(self, node, places),
        }
        Flow::Continue(())
    }
}

/// Whether elements whose blocks are `stride` apart share cache lines, as a matrix's columns do.
fn are_columns(places: impl Places, stride: isize) -> bool {
    let are_close = places.stride().is_some_and(|spacing| spacing.unsigned_abs() < CACHE_LINE);
    are_close && stride.unsigned_abs() >= CACHE_LINE && places.count() >= COLUMNS / 2
}

impl<const PACK: bool> Specialised<PACK> {
    /// Copies a few columns at a time, row by row, so that each cache line is fetched once. A
    /// column has `rows` blocks of `len` bytes, `stride` apart.
    fn transpose(&mut self, columns: impl Places, rows: usize, stride: isize, len: usize) {
        let fields: [_; ROWS] =
            array::from_fn(|row| Field { offset: stride.wrapping_mul(row as isize), len });
        for first in (0..columns.count()).step_by(COLUMNS) {
            let columns = columns.slice(first..columns.count().min(first + COLUMNS));
            let packed = self.copier.advance(rows * len * columns.count());
            for row in (0..rows).step_by(ROWS) {
                let (fields, places) =
                    (&fields[..ROWS.min(rows - row)], columns.shifted(row as isize * stride));
                // SAFETY: these are some rows of the columns that the copier is shown, and their
                // packed bytes.
                unsafe { self.copy(fields, rows * len, places, packed.add(row * len)) };
            }
        }
    }

    /// # Safety
    /// As for [`kernels::elements`].
    #[inline(always)]
    unsafe fn copy(&self, fields: &[Field], size: usize, places: impl Places, packed: *mut u8) {
        // SAFETY: the processor has the set, and the caller vouches for the rest.
        unsafe {
            match self.set {
                Set::Portable => portable::<PACK>(fields, size, places, packed),
                // Elsewhere AVX-512 becomes scatters and gathers, which take up to twice as long.
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 if PACK && places.stride().is_some() => {
                    avx512::<PACK>(fields, size, places, packed)
                }
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 | Set::Avx512 => avx2::<PACK>(fields, size, places, packed),
            }
        }
    }
}

macro_rules! compiled_for {
    ($($(#[$attribute:meta])* $name:ident,)+) => {$(
        $(#[$attribute])*
        #[inline(never)]
        unsafe fn $name<const PACK: bool>(fields: &[Field], size: usize, places: impl Places, packed: *mut u8) {
            // SAFETY: the caller's promise is the kernel's requirement.
            unsafe { kernels::elements::<PACK>(fields, size, places, packed) }
        }
    )+};
}

compiled_for! {
    portable,
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    avx2,
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512bw")]
    avx512,
}
