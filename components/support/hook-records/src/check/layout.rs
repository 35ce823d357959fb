//! Which bytes a datatype covers.

use std::ops::Range;

use tessera_sdk::datatype::{Program, Step};

/// Memory in more runs than this is not checked.
const MAX_RUNS: usize = 1 << 20;

/// Runs of bytes in the order of their packing. Adjacent ones are joined.
pub(super) type Runs = Vec<Range<i64>>;

pub struct Layout {
    pub extent: i64,
    /// Those of one element.
    pub(super) runs: Runs,
    /// From its lowest byte to its highest.
    pub(super) hull: Range<i64>,
}

impl Layout {
    /// There is none for a program that is damaged, or has too many runs.
    pub fn of(program: &[i64]) -> Option<Self> {
        let program = Program::parse(program).ok()?;
        let mut steps: Vec<Runs> = Vec::new();
        for step in program.steps() {
            let mut runs = Runs::new();
            let mut add = |child: i64, offset, count, stride| {
                repeat(&mut runs, steps.get(child as usize)?, offset, count, stride)
            };
            match step.ok()? {
                Step::Run { primitive, count } => {
                    runs.push(0..count.checked_mul(primitive.size() as i64)?)
                }
                Step::Stride { child, count, stride } => add(child, 0, count, stride)?,
                Step::Index { child, offsets } => {
                    offsets.iter().try_for_each(|&offset| add(child, offset, 1, 0))?
                }
                Step::Blocks { child, stride, offsets, counts } => offsets
                    .iter()
                    .zip(counts)
                    .try_for_each(|(&offset, &count)| add(child, offset, count, stride))?,
                Step::Sequence { offsets, children } => offsets
                    .iter()
                    .zip(children)
                    .try_for_each(|(&offset, &child)| add(child, offset, 1, 0))?,
            }
            steps.push(runs);
        }
        let mut runs = Runs::new();
        repeat(&mut runs, &steps.pop().unwrap_or_default(), program.origin, 1, 0)?;
        let hull =
            runs.iter().cloned().reduce(|all, run| all.start.min(run.start)..all.end.max(run.end));
        Some(Self { extent: program.extent, runs, hull: hull.unwrap_or(0..0) })
    }
}

/// Appends `count` copies of some runs, `stride` apart from `offset` on.
pub(super) fn repeat(
    all: &mut Runs,
    runs: &[Range<i64>],
    offset: i64,
    count: i64,
    stride: i64,
) -> Option<()> {
    let mut push = |start: i64, len: i64| {
        let end = start.checked_add(len)?;
        match all.last_mut() {
            _ if len == 0 => {}
            Some(last) if last.end == start => last.end = end,
            _ => all.push(start..end),
        }
        (all.len() <= MAX_RUNS).then_some(())
    };
    match runs {
        [] => Some(()),
        [run] if run.end - run.start == stride => {
            push(offset.checked_add(run.start)?, count.checked_mul(stride)?)
        }
        _ => (0..count).try_for_each(|index| {
            let offset = offset.checked_add(index.checked_mul(stride)?)?;
            runs.iter()
                .try_for_each(|run| push(offset.checked_add(run.start)?, run.end - run.start))
        }),
    }
}
