//! Copies between a list of runs and their packed form, a piece at a time.

use tessera_sdk::{Span, SpanMut};

/// What is left of the runs.
pub struct Cursor<'a> {
    current: SpanMut<'a>,
    later: std::slice::Iter<'a, SpanMut<'a>>,
}

impl<'a> Cursor<'a> {
    pub fn new(runs: &'a [SpanMut<'a>]) -> Self {
        Self { current: Span::EMPTY, later: runs.iter() }
    }

    /// Fills `packed` from the next bytes.
    pub fn pack(&mut self, packed: SpanMut<'_>) {
        self.pair_with(packed, |run, piece| piece.copy_short_from(run));
    }

    /// Fills the next bytes from `packed`.
    pub fn unpack(&mut self, packed: SpanMut<'_>) {
        self.pair_with(packed, |run, piece| run.copy_short_from(piece));
    }

    /// Shows `visit` the next runs, each with as much of `packed`.
    pub fn pair_with(
        &mut self,
        mut packed: SpanMut<'_>,
        mut visit: impl FnMut(SpanMut<'_>, SpanMut<'_>),
    ) {
        while !packed.is_empty() {
            if self.current.is_empty() {
                self.current = *self.later.next().expect("the runs are as long as their data");
            }
            let len = self.current.len().min(packed.len());
            visit(self.current.slice(0..len), packed.slice(0..len));
            self.current = self.current.slice(len..self.current.len());
            packed = packed.slice(len..packed.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_may_end_anywhere_in_the_runs() {
        let mut bytes = *b"abcdefghi";
        let whole = Span::of_mut(&mut bytes);
        let runs = [0..3, 3..3, 3..4, 4..9].map(|run| whole.slice(run));
        for cut in 0..=9 {
            let (mut cursor, mut packed) = (Cursor::new(&runs), [0; 9]);
            cursor.pack(Span::of_mut(&mut packed[..cut]));
            cursor.pack(Span::of_mut(&mut packed[cut..]));
            assert_eq!(&packed, b"abcdefghi");
        }
    }
}
