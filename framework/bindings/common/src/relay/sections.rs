//! Closes the gaps in an array section, as `mpi_f08`'s own entry points do.

use tessera_arguments::{Id, RequestId};
use tessera_engine::library;
use tessera_sdk::Result;

use super::arguments::Arguments;
use super::{Form, Usage};
use crate::codec::{Codec, Handle, Narrow, Wide};
use crate::fortran::{Section, Staged};
use crate::{CAbi, Fortran, Pointer, scalars};

impl<A: CAbi> Arguments<'_, A> {
    /// The address that stands for the section at `position`, before an argument of the form `next`.
    pub(super) unsafe fn section(
        &mut self,
        usage: Usage,
        position: usize,
        next: Option<&Form>,
    ) -> Result<Pointer> {
        // SAFETY: the argument is a descriptor, and the usage says what the others are.
        unsafe {
            let section = Section::new(self.given[position], "buffer")?;
            match usage {
                Usage::Untouched => Ok(section.start()),
                Usage::Contiguous => section.require_contiguous(),
                Usage::Described if matches!(next, Some(Form::Wide)) => {
                    self.describe::<Wide>(&section, position)
                }
                Usage::Described => self.describe::<Narrow>(&section, position),
                Usage::Staged { is_written } => {
                    let copy = section.stage(is_written)?;
                    let start = copy.start();
                    self.after_call(|| finish(copy));
                    Ok(start)
                }
                Usage::StagedUntilDone { is_written } => {
                    let (copy, request) =
                        (section.stage(is_written)?, self.given[self.given.len() - 1]);
                    let start = copy.start();
                    self.after_call(move || {
                        let request =
                            scalars::read_or::<Handle<Fortran<A>, RequestId>>(request, Id::NULL);
                        // There is no request if the call failed, or if the tool waited for it.
                        match request.is_null() {
                            true => finish(copy),
                            false => _ = copy.finish_with(&Ok(request)),
                        }
                    });
                    Ok(start)
                }
            }
        }
    }

    /// Replaces the count and the datatype that follow the section.
    unsafe fn describe<Count: Codec<Value = i64>>(
        &mut self,
        section: &Section,
        position: usize,
    ) -> Result<Pointer> {
        // SAFETY: the caller's arguments are those.
        let (count, datatype) = unsafe {
            (scalars::dereference::<Count>(self.given[position + 1]), self.int(position + 2)?)
        };
        let described = section.describe::<Fortran<A>, Count>(count, datatype)?;
        let (start, count, datatype) = described.arguments;
        self.given[position + 1] = self.lend(vec![count], |_| ());
        self.given[position + 2] = self.lend(vec![datatype], |_| drop(described));
        Ok(start)
    }
}

/// The tool has returned the call's code already, so an error is fatal.
fn finish(copy: Staged) {
    if let Err(error) = copy.finish() {
        library::abort(error.class().0, &error.to_string());
    }
}
