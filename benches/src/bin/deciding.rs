//! Times work whose amount only the device knows, beside the same work with the amount fixed: uneven ranges, a loop that stops early, and a count.

#[path = "../../../examples/sparse_solver/mod.rs"]
mod sparse_solver;

use sparse_solver::{Solver, Sparse};
use vkarray::{Context, DType, Reduce, Result};
use vkarray_benches::median_times;

const TURNS: usize = 11;

fn report(what: &str, [decided, fixed]: [f64; 2]) {
    println!("{what}: {decided:.0} µs against {fixed:.0} µs, {:.2} times", decided / fixed);
}

fn ranges(gpu: &Context) -> Result<()> {
    let (x, range) = (
        gpu.random(1).uniform([1 << 24], DType::F32).eval()?,
        gpu.indices([(1 << 20) + 1]).cast(DType::I32),
    );
    let [skewed, even] = [range.greater(1000).cast(DType::I32) * (1 << 24), range * 16]
        .map(|offsets| offsets.eval());
    let sum = |offsets: &vkarray::Array| {
        x.sum(Reduce::over(0).within(offsets.slice(0, ..-1)?, offsets.slice(0, 1..)?)).map(drop)
    };
    let (skewed, even) = (skewed?, even?);
    report(
        "one range of 2^24 among 2^20, against even ones",
        median_times(gpu, TURNS, [&mut || sum(&skewed), &mut || sum(&even)])?,
    );
    Ok(())
}

fn solver(gpu: &Context) -> Result<()> {
    let (matrix, b) =
        (Sparse::diffusion(gpu, 1000)?, gpu.random(2).uniform([1_000_000], DType::F32).eval()?);
    let (fixed, mut all_rounds) = gpu.capture(|| {
        let solver = Solver::new(&b)?;
        (0..20).try_for_each(|_| solver.round(&matrix)).map(|()| solver)
    })?;
    all_rounds.replay()?;
    let reached = 1.5 * fixed.error.item::<f32>()?;
    let ((rounds, stopped), mut stopping) = gpu.capture(|| {
        let solver = Solver::new(&b)?;
        Ok((
            gpu.repeat_while(500, solver.error.greater(reached), || solver.round(&matrix))?,
            solver,
        ))
    })?;
    let times = median_times(gpu, TURNS, [&mut || stopping.replay(), &mut || all_rounds.replay()])?;
    assert_eq!(rounds.item::<i64>()?, 20);
    assert!((stopped.solution - fixed.solution).abs().max(0)?.item::<f32>()? < 1e-5);
    report("conjugate gradients that stop after 20 of 500 rounds, against 20 fixed ones", times);
    Ok(())
}

fn count(gpu: &Context) -> Result<()> {
    let (x, count) = (gpu.ones([1 << 24], DType::F32)?, gpu.array(&[300_000], [])?);
    let first = x.slice(0, ..300_000)?;
    let ((), mut counted) = gpu.capture(|| x.assign_first(&count, x.cos()))?;
    let ((), mut sliced) = gpu.capture(|| first.assign(first.cos()))?;
    report(
        "a map of a counted 300000 of 2^24, against a slice",
        median_times(gpu, TURNS, [&mut || counted.replay(), &mut || sliced.replay()])?,
    );
    Ok(())
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    [ranges, solver, count].into_iter().try_for_each(|run| run(&gpu))
}
