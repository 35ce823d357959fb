//! A position among the stripes of a transfer.

use tessera_sdk::io::Stripe;

pub struct Cursor<'a> {
    stripes: &'a [Stripe],
    /// The bytes of the first stripe that have been taken.
    taken: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(stripes: &'a [Stripe]) -> Self {
        Self { stripes, taken: 0 }
    }

    /// Where in the file the next byte lies.
    pub fn offset(&self) -> Option<u64> {
        self.stripes.first().map(|stripe| stripe.offset_of(self.taken))
    }

    /// Takes the next `bytes`.
    pub fn take(&mut self, mut bytes: u64) -> Vec<Stripe> {
        self.take_while(|stripe, taken| {
            let share = bytes.min(stripe.size() - taken);
            bytes -= share;
            taken + share
        })
    }

    /// Takes what lies before `offset`, from stripes that ascend.
    pub fn take_before(&mut self, offset: u64) -> Vec<Stripe> {
        self.take_while(|stripe, taken| stripe.bytes_before(offset).max(taken))
    }

    /// `stop_in` says how far to go in a stripe, given how much of it has been taken.
    fn take_while(&mut self, mut stop_in: impl FnMut(&Stripe, u64) -> u64) -> Vec<Stripe> {
        let mut parts = Vec::new();
        while let Some((stripe, rest)) = self.stripes.split_first() {
            let stop = stop_in(stripe, self.taken);
            parts.extend(stripe.slice(self.taken..stop));
            if stop < stripe.size() {
                self.taken = stop;
                break;
            }
            (self.stripes, self.taken) = (rest, 0);
        }
        parts
    }
}

pub fn total_size(stripes: &[Stripe]) -> usize {
    stripes.iter().map(Stripe::size).sum::<u64>() as usize
}
