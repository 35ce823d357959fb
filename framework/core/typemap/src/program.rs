//! Writes a type map as a loop program, and reads one that came from another process.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tessera_sdk::datatype::{Primitive, Program, Step};
use tessera_sdk::{Result, error, fail};

use crate::normalise;
use crate::shape::{Kind, Loop, Placed, Run, Shape};
use crate::typemap::{MAX_NESTING, Typemap};

/// A constructor adds one level of steps, plus loops that each at least double the size, of which
/// there is room for fewer than 64.
const MAX_DEPTH: u32 = MAX_NESTING + 64;

const USUAL_WORDS: usize = 32;

impl Typemap {
    /// The loop program, with the type of each value.
    pub fn typed_program(&self) -> Vec<i64> {
        write(self.data(), self.extent())
    }

    /// The loop program whose runs are all of bytes, which is the shortest.
    pub fn byte_program(&self) -> Result<Vec<i64>> {
        let Some(Placed { offset, shape }) = self.data() else {
            return Ok(self.typed_program());
        };
        Ok(write(
            Some(&Placed { offset: *offset, shape: normalise::untyped(shape)? }),
            self.extent(),
        ))
    }

    /// The type map with the data and extent of a program that may be malformed.
    pub fn from_program(words: &[i64]) -> Result<Self> {
        let program = Program::parse(words)?;
        let mut shapes = Vec::new();
        for step in program.steps() {
            let shape = read(step?, &shapes)?;
            if shape.depth() > MAX_DEPTH {
                fail!(TYPE, "a loop program is nested more than {MAX_DEPTH} deep");
            }
            shapes.push(shape);
        }
        let data = shapes.pop().map(|shape| Placed { offset: program.origin, shape });
        Self::from_data(data, 0, program.extent)
    }
}

fn write(data: Option<&Placed>, extent: i64) -> Vec<i64> {
    let mut writer = Writer { words: Vec::with_capacity(USUAL_WORDS), ..Writer::default() };
    writer.words.extend([data.map_or(0, |data| data.offset), extent]);
    if let Some(data) = data {
        writer.step(&data.shape);
    }
    writer.words
}

#[derive(Default)]
struct Writer {
    words: Vec<i64>,
    steps: i64,
    /// The steps of loops that may be met again.
    numbers: FxHashMap<*const Loop, i64>,
    /// Those of the first runs.
    runs: SmallVec<[((Primitive, i64), i64); 8]>,
}

impl Writer {
    /// Writes `shape` after its children, unless that has been done, and returns its number.
    fn step(&mut self, shape: &Shape) -> i64 {
        let shape = match *shape {
            Shape::Run(Run { primitive, count, .. }) => return self.run(primitive, count),
            Shape::Loop(ref shape) => shape,
        };
        if let Some(&number) = self.numbers.get(&Arc::as_ptr(shape)) {
            return number;
        }
        let lists: (Vec<i64>, Vec<i64>);
        let step = match shape.kind {
            Kind::Stride { ref child, count, stride } => {
                Step::Stride { child: self.step(child), count, stride }
            }
            Kind::Index { ref child, ref offsets } => {
                Step::Index { child: self.step(child), offsets }
            }
            Kind::Blocks { ref child, stride, ref offsets, ref counts } => {
                Step::Blocks { child: self.step(child), stride, offsets, counts }
            }
            Kind::Sequence { ref parts } => {
                lists = parts.iter().map(|part| (part.offset, self.step(&part.shape))).unzip();
                Step::Sequence { offsets: &lists.0, children: &lists.1 }
            }
        };
        if Arc::strong_count(shape) > 1 {
            self.numbers.insert(Arc::as_ptr(shape), self.steps);
        }
        self.add(step)
    }

    fn run(&mut self, primitive: Primitive, count: i64) -> i64 {
        if let Some(&(_, number)) = self.runs.iter().find(|(run, _)| *run == (primitive, count)) {
            return number;
        }
        if self.runs.len() < self.runs.inline_size() {
            self.runs.push(((primitive, count), self.steps));
        }
        self.add(Step::Run { primitive, count })
    }

    fn add(&mut self, step: Step<'_>) -> i64 {
        step.write(&mut self.words);
        self.steps += 1;
        self.steps - 1
    }
}

/// Checks a step, and builds it as a constructor would, so that it is in normal form.
fn read(step: Step<'_>, earlier: &[Shape]) -> Result<Shape> {
    let shape = |number: i64| {
        let shape = usize::try_from(number).ok().and_then(|number| earlier.get(number));
        shape
            .ok_or_else(|| error!(TYPE, "a loop program refers to step {number} before it has one"))
    };
    let is_scalar = |primitive: Primitive| primitive.size() > 0 && primitive.pair().is_none();
    match step {
        Step::Run { primitive, count: count @ 1.. } if is_scalar(primitive) => {
            Shape::run(primitive, count)
        }
        Step::Stride { child, count: count @ 1.., stride } => {
            normalise::stride(shape(child)?, count, stride)
        }
        Step::Index { child, offsets: offsets @ [0, ..] } => {
            normalise::index(shape(child)?, offsets.to_vec())
        }
        Step::Blocks { child, stride, offsets: offsets @ [0, ..], counts }
            if counts.iter().all(|&count| count > 0) =>
        {
            let blocks: Vec<_> = offsets.iter().copied().zip(counts.iter().copied()).collect();
            Ok(normalise::blocks(shape(child)?, stride, &blocks)?.shape)
        }
        Step::Sequence { offsets: offsets @ [0, ..], children } => {
            let part = |(&offset, &child)| Ok(Placed { offset, shape: shape(child)?.clone() });
            Ok(normalise::sequence(offsets.iter().zip(children).map(part).collect::<Result<_>>()?)?
                .shape)
        }
        _ => fail!(TYPE, "step {} of a loop program is empty or malformed", earlier.len()),
    }
}
