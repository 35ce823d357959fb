//! Long data goes in segments, so that a leader works on both levels at once.

use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::task::Poll;

use tessera_sdk::Buffer;

tessera_sdk::parameter! {
    /// The least that a bcast, reduce or allreduce moves through the levels at a time. With 0 it
    /// moves all at once.
    static SEGMENT_SIZE: Size = 512 << 10, level 5;
}

/// Each segment pays the latency of both levels, and more would hide little more of either.
const MOST_SEGMENTS: usize = 8;

/// A buffer's elements, in stretches of about equal length.
#[derive(Clone, Copy)]
pub struct Segments {
    elements: usize,
    pub count: usize,
}

impl Segments {
    pub fn of(buffer: &Buffer<'_>) -> Self {
        let elements = buffer.count();
        Self { elements, count: Self::count_for(buffer.size()).min(elements).max(1) }
    }

    pub fn count_for(bytes: usize) -> usize {
        bytes.checked_div(SEGMENT_SIZE.get()).unwrap_or(0).clamp(1, MOST_SEGMENTS)
    }

    /// The segment that a stage works on in one `turn`, if it is `lag` turns behind the first.
    pub fn at(self, turn: usize, lag: usize) -> Option<Range<usize>> {
        let index = turn.checked_sub(lag).filter(|&index| index < self.count)?;
        let start = |index: usize| {
            self.elements / self.count * index + index.min(self.elements % self.count)
        };
        Some(start(index)..start(index + 1))
    }
}

/// Runs two futures side by side.
pub async fn both(first: impl Future<Output = ()>, second: impl Future<Output = ()>) {
    let (first, second) = (pin!(first), pin!(second));
    let (mut first, mut second) = (Some(first), Some(second));
    poll_fn(|context| {
        first.take_if(|it| it.as_mut().poll(context).is_ready());
        second.take_if(|it| it.as_mut().poll(context).is_ready());
        if first.is_none() && second.is_none() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}
