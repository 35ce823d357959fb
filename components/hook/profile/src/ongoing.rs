//! The calls that are going on. Nearly always that is one at most.

/// The thread and the start of each, in the order of their beginning.
#[derive(Default)]
pub struct Ongoing {
    earlier: Vec<(usize, f64)>,
    last: Option<(usize, f64)>,
}

impl Ongoing {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    #[inline(always)]
    pub fn begin(&mut self, thread: usize, now: f64) {
        if let Some(earlier) = self.last.replace((thread, now)) {
            std::hint::cold_path();
            self.earlier.push(earlier);
        }
    }

    /// Ends a thread's innermost call, and gives its start.
    #[inline(always)]
    pub fn end(&mut self, thread: usize) -> Option<f64> {
        let (last_thread, start) = self.last?;
        if last_thread != thread {
            return self.end_earlier(thread);
        }
        self.last = self.earlier.pop();
        Some(start)
    }

    #[cold]
    #[inline(never)]
    fn end_earlier(&mut self, thread: usize) -> Option<f64> {
        let place = self.earlier.iter().rposition(|&(its_thread, _)| its_thread == thread)?;
        Some(self.earlier.remove(place).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_nest_within_a_thread_and_overlap_between_threads() {
        let mut ongoing = Ongoing::default();
        for (thread, now) in [(0, 1.0), (1, 2.0), (0, 3.0), (1, 4.0)] {
            ongoing.begin(thread, now);
        }
        let starts = [0, 2, 1, 0, 1].map(|thread| ongoing.end(thread));
        assert_eq!(starts, [Some(3.0), None, Some(4.0), Some(1.0), Some(2.0)]);
        assert!(ongoing.is_empty());
    }
}
