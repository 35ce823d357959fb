//! Chooses the kernels for this processor, and hands loops to them.

#![allow(unsafe_code)]

use std::ops::Range;

use tessera_datatype_loops::{Copier, Flow, Method, Node, Places, Visitor, one_by_one};
use tessera_sdk::Primitive;

use crate::kernels;
use crate::pattern::{Field, Pattern};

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
        // With fewer elements than fields, the longer loop is the one inside each element.
        let Some(fields) = node.note.as_ref().filter(|fields| fields.len() <= places.count())
        else {
            return one_by_one(self, node, places);
        };
        let packed = self.copier.advance(node.size * places.count());
        // SAFETY: the processor has the set. The copier vouches for the packed bytes and for the
        // memory that it is shown, of which the fields are a list.
        unsafe {
            match self.set {
                Set::Portable => portable::<PACK>(fields, node.size, places, packed),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => avx2::<PACK>(fields, node.size, places, packed),
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 => avx512::<PACK>(fields, node.size, places, packed),
            }
        }
        Flow::Continue(())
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
