//! The calls that are going on. Nearly always that is one at most.

/// The thread of each and what is known of it, in the order of their beginning.
pub struct Ongoing<T> {
    earlier: Vec<(usize, T)>,
    last: Option<(usize, T)>,
}

impl<T: Copy> Ongoing<T> {
    pub fn new() -> Self {
        Self { earlier: Vec::new(), last: None }
    }

    #[inline(always)]
    pub fn last(&self) -> Option<T> {
        self.last.map(|(_, call)| call)
    }

    #[inline(always)]
    pub fn begin(&mut self, thread: usize, call: T) {
        if let Some(earlier) = self.last.replace((thread, call)) {
            std::hint::cold_path();
            self.earlier.push(earlier);
        }
    }

    /// Ends a thread's innermost call.
    #[inline(always)]
    pub fn end(&mut self, thread: usize) -> Option<T> {
        let (last_thread, call) = self.last?;
        if last_thread != thread {
            return self.end_earlier(thread);
        }
        self.last = self.earlier.pop();
        Some(call)
    }

    #[cold]
    #[inline(never)]
    fn end_earlier(&mut self, thread: usize) -> Option<T> {
        let place = self.earlier.iter().rposition(|&(its_thread, _)| its_thread == thread)?;
        Some(self.earlier.remove(place).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_nest_within_a_thread_and_overlap_between_threads() {
        let mut ongoing = Ongoing::new();
        for (thread, now) in [(0, 1.0), (1, 2.0), (0, 3.0), (1, 4.0)] {
            ongoing.begin(thread, now);
        }
        let starts = [0, 2, 1, 0, 1].map(|thread| ongoing.end(thread));
        assert_eq!(starts, [Some(3.0), None, Some(4.0), Some(1.0), Some(2.0)]);
        assert_eq!(ongoing.last(), None);
    }
}
