//! Solves sparse systems by conjugate gradients. The device decides when to stop, so a whole solve is one replay with no wait inside.

mod sparse_solver;

use sparse_solver::{Solver, Sparse, diffusion_row};
use vkarray::{Context, DType, Result};

const SIDE: usize = 100;
const UNKNOWNS: usize = SIDE * SIDE;
const MOST_ROUNDS: usize = 200;
const TOLERANCE: f32 = 1e-4;

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let (matrix, b) = (Sparse::diffusion(&gpu, SIDE)?, gpu.zeros([UNKNOWNS], DType::F32)?);
    let ((solution, rounds), mut solve) = gpu.capture(|| {
        let solver = Solver::new(&b)?;
        let goes_on = solver.error.greater(TOLERANCE * TOLERANCE);
        let rounds = gpu.repeat_while(MOST_ROUNDS, goes_on, || solver.round(&matrix))?;
        Ok((solver.solution, rounds))
    })?;

    for heat in [0.0, 0.001, 1.0] {
        let right = Vec::from_iter((0..UNKNOWNS).map(|at| if at % 37 == 0 { heat } else { 0.0 }));
        b.write(&right)?;
        solve.replay()?;
        let (x, rounds) = (solution.to_vec::<f32>()?, rounds.item::<i64>()?);
        let product =
            |row| diffusion_row(SIDE, row).map(|(column, value)| value * x[column]).sum::<f32>();
        let residual =
            (0..UNKNOWNS).map(|row| (product(row) - right[row]).powi(2)).sum::<f32>().sqrt();
        println!("sources of {heat}: {rounds} rounds leave a residual of {residual:.1e}");
        assert!(residual < 1.1 * TOLERANCE && rounds < 30);
    }
    Ok(())
}
