//! Copies between runs of bytes, wherever each lies, and packed bytes of the host.

use tessera_sdk::accelerator::{Direction, Rows};
use tessera_sdk::{Result, Span, SpanMut, Task};

use super::FIRST_PAGE;
use super::components::{Place, locate};

tessera_sdk::metric! {
    /// The bytes that have been copied between a device and the host.
    static MPI_STAGED_BYTES: Counter;
}

/// A short copy takes microseconds, and a yield beside a busy program loses a whole time slice.
const POLLS_BEFORE_YIELDING: usize = 200;

/// Copies that are under way. Dropping them waits, so none outlives the memory that it uses.
#[derive(Default)]
pub(super) struct Copies(Vec<Task<'static>>);

/// Copies between `runs`, in order, and `packed`, which has as many bytes.
///
/// # Safety
/// The runs are the user's memory, and may be written to if the copy goes to the device.
pub unsafe fn copy_runs<'a>(
    direction: Direction,
    runs: impl Iterator<Item = Span<'a>>,
    packed: SpanMut<'_>,
) -> Result<()> {
    let mut copies = Copies::default();
    // SAFETY: the copies end in this function.
    unsafe { copies.start(direction, runs, packed, |_| {}) }.and(copies.wait())
}

impl Copies {
    /// As [`copy_runs`]. `prepare` is told of each place before a copy with it.
    ///
    /// # Safety
    /// The memory on both sides must also stay until these copies have been waited for.
    pub unsafe fn start<'a>(
        &mut self,
        direction: Direction,
        runs: impl Iterator<Item = Span<'a>>,
        packed: SpanMut<'_>,
        mut prepare: impl FnMut(&Place),
    ) -> Result<()> {
        let mut submit = |place: Option<Place>, rows: &mut Vec<Rows>, end: usize| -> Result<()> {
            let Some(place) = place.filter(|_| !rows.is_empty()) else { return Ok(()) };
            let size: usize = rows.iter().map(Rows::size).sum();
            let share = packed.slice(end - size..end).address();
            prepare(&place);
            // SAFETY: the caller vouches for the memory.
            self.0
                .push(unsafe { place.accelerator.copy(direction, &place.location, rows, share) }?);
            MPI_STAGED_BYTES.add(size as u64);
            rows.clear();
            Ok(())
        };
        let (mut rows, mut page, mut place, mut position) = (Vec::new(), None, None, 0);
        for run in runs {
            // With absolute addresses, a datatype may join the memory of several devices and the host.
            let address = run.address().addr();
            if page.replace(address / FIRST_PAGE) != Some(address / FIRST_PAGE) {
                let found = locate(address)?;
                if found != place {
                    submit(std::mem::replace(&mut place, found), &mut rows, position)?;
                }
            }
            let share = packed.slice(position..position + run.len());
            match (place, direction) {
                (Some(_), _) => add_row(&mut rows, address, run.len()),
                (None, Direction::TO_HOST) => share.copy_from(run),
                // SAFETY: the caller vouches for it.
                (None, _) => unsafe { run.assume_writable() }.copy_from(share),
            }
            position += run.len();
        }
        submit(place, &mut rows, position)
    }

    /// It runs no progress, since a convertor must not, and a copy needs no other process.
    pub fn wait(&mut self) -> Result<()> {
        let mut polls = 0;
        let finish = |mut task: Task<'static>| loop {
            match task.step() {
                Some(outcome) => break outcome,
                None if polls < POLLS_BEFORE_YIELDING => polls += 1,
                None => std::thread::yield_now(),
            }
        };
        self.0.drain(..).map(finish).fold(Ok(()), Result::and)
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        _ = self.wait();
    }
}

fn add_row(all: &mut Vec<Rows>, address: usize, len: usize) {
    if let Some(last) = all.last_mut().filter(|last| last.len == len) {
        let distance = address.saturating_sub(last.address + (last.count - 1) * last.stride);
        if distance >= len && (last.count == 1 || distance == last.stride) {
            (last.stride, last.count) = (distance, last.count + 1);
            return;
        }
    }
    all.push(Rows { address, len, stride: len, count: 1 });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_joined_only_while_they_are_alike_and_ascend_evenly() {
        let runs = [(100, 8), (120, 8), (140, 8), (170, 8), (160, 8), (164, 8), (200, 4)];
        let mut rows = Vec::new();
        runs.iter().for_each(|&(address, len)| add_row(&mut rows, address, len));
        assert_eq!(rows.iter().map(|rows| rows.count).collect::<Vec<_>>(), [3, 1, 1, 1, 1]);
        let spread = rows.iter().flat_map(|rows| rows.addresses().map(|at| (at, rows.len)));
        assert_eq!(spread.collect::<Vec<_>>(), runs);
    }
}
