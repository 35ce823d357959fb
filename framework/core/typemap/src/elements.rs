//! Converts between bytes and primitive values at the start of a message.

use crate::shape::{Kind, Shape};
use crate::typemap::Typemap;

impl Typemap {
    /// How many primitive values the first `bytes` of a message of this type hold, or `None` if
    /// they end inside one.
    pub fn elements_in(&self, bytes: i64) -> Option<i64> {
        self.convert(bytes, Shape::size, Shape::elements)
    }

    /// How many bytes the first `elements` primitive values of a message of this type take, or
    /// `None` if no message has that many.
    pub fn bytes_of(&self, elements: i64) -> Option<i64> {
        self.convert(elements, Shape::elements, Shape::size)
    }

    fn convert(&self, mut amount: i64, from: Measure, to: Measure) -> Option<i64> {
        let Some(data) = self.data() else {
            return (amount == 0).then_some(0);
        };
        let mut shape = &data.shape;
        let mut converted = 0_i64;
        loop {
            converted = converted.checked_add((amount / from(shape)).checked_mul(to(shape))?)?;
            amount %= from(shape);
            if amount == 0 {
                return Some(converted);
            }
            let Some(kind) = shape.kind() else {
                let (each_from, each_to) =
                    (from(shape) / shape.elements(), to(shape) / shape.elements());
                let whole = (amount % each_from == 0).then_some(amount / each_from)?;
                return converted.checked_add(whole * each_to);
            };
            shape = match kind {
                Kind::Stride { child, .. }
                | Kind::Index { child, .. }
                | Kind::Blocks { child, .. } => child,
                Kind::Sequence { parts } => {
                    let mut parts = parts.iter().map(|part| &part.shape);
                    let mut part = parts.next()?;
                    while amount >= from(part) {
                        amount -= from(part);
                        converted = converted.checked_add(to(part))?;
                        part = parts.next()?;
                    }
                    part
                }
            };
        }
    }
}

type Measure = fn(&Shape) -> i64;
