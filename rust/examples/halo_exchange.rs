//! Heat spreads round a ring of cells. Each rank updates its inner cells while its edges travel.

use std::f64::consts::TAU;

use tessera_mpi::{self as mpi, Communicator, op};

const CELLS: usize = 50;
const STEPS: i32 = 500;

fn smooth(left: f64, cell: f64, right: f64) -> f64 {
    (left + 2.0 * cell + right) / 4.0
}

#[mpi::main]
fn main(world: &Communicator) -> mpi::Result<()> {
    let ring = world.grid([world.size()], [true])?;
    let [Some(left), Some(right)] = ring.neighbors(0) else { unreachable!("a ring has no ends") };
    let angle = TAU / (CELLS * ring.size()) as f64;
    let wave = |cell| (angle * (ring.rank() * CELLS + cell) as f64).sin();
    let mut cells: Vec<f64> = (0..CELLS).map(wave).collect();
    let mut next = cells.clone();

    for _ in 0..STEPS {
        let (mut before, mut after) = ([0.0], [0.0]);
        mpi::scope(|scope| {
            scope.start(left.tag(0).receive_into(&mut before))?;
            scope.start(right.tag(1).receive_into(&mut after))?;
            scope.start(right.tag(0).send_from(&cells[CELLS - 1..]))?;
            scope.start(left.tag(1).send_from(&cells[..1]))?;
            for (new, old) in next[1..].iter_mut().zip(cells.windows(3)) {
                *new = smooth(old[0], old[1], old[2]);
            }
            Ok(())
        })?;
        next[0] = smooth(before[0], cells[0], cells[1]);
        next[CELLS - 1] = smooth(cells[CELLS - 2], cells[CELLS - 1], after[0]);
        std::mem::swap(&mut cells, &mut next);
    }

    // A sine wave keeps its shape, and shrinks by the same factor in each step.
    let height = ((1.0 + angle.cos()) / 2.0).powi(STEPS);
    let errors = (0..CELLS).map(|cell| (cells[cell] - height * wave(cell)).abs());
    if let Some(error) = ring.reduce(0, errors.fold(0.0, f64::max), op::Max)? {
        assert!(error < 1e-12);
        println!("after {STEPS} steps the wave's height is {height:.4}, as it should be");
    }
    Ok(())
}
