//! The array sections that `mpi_f08` passes as buffers.

use std::cell::Cell;
use std::slice;

use tessera_arguments::RequestId;
use tessera_engine::{Cursor, StandIn, accelerator};
use tessera_sdk::accelerator::Direction;
use tessera_sdk::{Result, Span, fail};

use crate::Pointer;

/// gfortran's array descriptor, since version 8. `rank` dimensions follow it.
#[repr(C)]
struct Descriptor {
    start: Pointer,
    offset: isize,
    element_len: usize,
    version: i32,
    rank: u8,
    element_type: u8,
    attribute: i16,
    /// The bytes in one step of a stride.
    span: isize,
}

#[repr(C)]
struct Dimension {
    stride: isize,
    lower_bound: isize,
    upper_bound: isize,
}

/// Where the elements of a buffer lie.
pub struct Section {
    start: Pointer,
    pub(super) name: &'static str,
    /// The offset of each run of adjacent elements, in order. Empty if the buffer is contiguous.
    pub(super) runs: Vec<isize>,
    pub(super) run_len: usize,
}

impl Section {
    pub unsafe fn new(descriptor: Pointer, name: &'static str) -> Result<Self> {
        let descriptor = descriptor.cast::<Descriptor>();
        // SAFETY: the module's interface makes the compiler pass a descriptor.
        let (descriptor, dimensions) = unsafe {
            (
                &*descriptor,
                slice::from_raw_parts(descriptor.add(1).cast(), (*descriptor).rank.into()),
            )
        };
        // Intel's compilers use the same symbols for MPICH's interface, and keep flags in this word.
        if descriptor.version != 0 && descriptor.element_type == 0 {
            fail!(BUFFER, "argument {name} is not an array of gfortran's, as mpi_f08 requires");
        }
        let (run_len, runs) = runs(descriptor, dimensions);
        Ok(Self { start: descriptor.start, name, runs, run_len })
    }

    /// The address of the first element of the array that `descriptor` describes.
    pub(crate) unsafe fn start_of(descriptor: Pointer) -> Pointer {
        // SAFETY: the module's interface makes the compiler pass a descriptor.
        unsafe { (*descriptor.cast::<Descriptor>()).start }
    }

    /// The address of the first element.
    pub fn start(&self) -> Pointer {
        self.start
    }

    pub fn require_contiguous(&self) -> Result<Pointer> {
        if !self.runs.is_empty() {
            fail!(
                BUFFER,
                "argument {} is an array section with gaps, but this call needs a contiguous one",
                self.name
            );
        }
        Ok(self.start)
    }

    /// Closes the gaps in a copy. If that `is_written`, it goes back to the section at the end.
    pub fn stage(self, is_written: bool) -> Result<Staged> {
        let len = (self.runs.len() * self.run_len).div_ceil(size_of::<u128>());
        let is_on_device = len > 0 && accelerator::is_on_device(self.start.addr())?;
        let staged =
            Staged { section: self, copy: vec![Cell::new(0); len], is_written, is_on_device };
        staged.copy_in().map(|()| staged)
    }
}

/// A section in contiguous memory.
pub struct Staged {
    section: Section,
    /// Aligned for any element. Empty if the section has no gaps.
    copy: Vec<Cell<u128>>,
    is_written: bool,
    is_on_device: bool,
}

impl Staged {
    pub fn start(&self) -> Pointer {
        if self.copy.is_empty() { self.section.start } else { self.copy.as_ptr().cast_mut().cast() }
    }

    /// Ends a call that is done with the buffer.
    pub fn finish(self) -> Result<()> {
        self.copy_back()
    }

    /// Ends a call whose request goes on using the buffer.
    pub fn finish_with(self, request: &Result<RequestId>) -> Result<()> {
        if let (Ok(request), false) = (request, self.copy.is_empty()) {
            Cursor::new().lookup(*request)?.keep(self);
        }
        Ok(())
    }

    fn copy_by_device(&self, direction: Direction) -> Result<()> {
        let Section { runs, run_len, .. } = &self.section;
        // SAFETY: the runs are the user's, and the copy has room for every run.
        unsafe {
            let copy = Span::new(self.start().cast(), runs.len() * run_len);
            let runs = self.places().map(|(run, _)| Span::new(run, *run_len));
            accelerator::copy_runs(direction, runs, copy)
        }
    }

    /// Each run, with its place in the copy.
    fn places(&self) -> impl Iterator<Item = (*mut u8, *mut u8)> {
        let (section, copy) = (self.section.start.cast::<u8>(), self.start().cast::<u8>());
        self.section.runs.iter().enumerate().map(move |(index, &offset)| {
            (section.wrapping_offset(offset), copy.wrapping_add(index * self.section.run_len))
        })
    }
}

impl StandIn for Staged {
    fn copy_in(&self) -> Result<()> {
        if self.is_on_device {
            return self.copy_by_device(Direction::TO_HOST);
        }
        for (run, place) in self.places() {
            // SAFETY: the run is the user's, and the copy has room for every run.
            unsafe { place.copy_from_nonoverlapping(run, self.section.run_len) };
        }
        Ok(())
    }

    fn copy_back(&self) -> Result<()> {
        if self.is_on_device && self.is_written {
            return self.copy_by_device(Direction::TO_DEVICE);
        }
        for (run, place) in self.places().filter(|_| self.is_written) {
            // SAFETY: as when the copy was made.
            unsafe { run.copy_from_nonoverlapping(place, self.section.run_len) };
        }
        Ok(())
    }
}

fn runs(descriptor: &Descriptor, dimensions: &[Dimension]) -> (usize, Vec<isize>) {
    let extent = |dimension: &Dimension| dimension.upper_bound - dimension.lower_bound + 1;
    let mut run_len = descriptor.element_len as isize;
    // An array of assumed size has a negative extent. It has no gaps, nor has an empty one.
    if run_len == 0 || dimensions.iter().any(|dimension| extent(dimension) <= 0) {
        return (0, Vec::new());
    }
    let span = descriptor.span.max(run_len);
    let mut runs = Vec::new();
    for dimension in dimensions.iter().filter(|dimension| extent(dimension) > 1) {
        let stride = dimension.stride * span;
        if runs.is_empty() && stride == run_len {
            run_len *= extent(dimension);
            continue;
        }
        let inner = if runs.is_empty() { vec![0] } else { runs };
        runs = (0..extent(dimension))
            .flat_map(|index| inner.iter().map(move |offset| offset + index * stride))
            .collect();
    }
    (run_len as usize, runs)
}
