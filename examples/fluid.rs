//! A particle fluid that collapses in a box. Each step sorts the particles by cell, so that the neighbours of one are nine ranges of that order.

use vkarray::{Array, Context, DType, Expr, Reduce, Result, SearchSide};

const PARTICLES: usize = 2000;
/// The side of the box. A cell's side is 1, which is also how far particles feel each other.
const BOX: i32 = 10;
/// The cells along each axis, with an empty one outside each wall.
const CELLS: i32 = BOX + 2;
const STEPS: usize = 60;
const TIME_STEP: f32 = 0.02;
const GRAVITY: [f32; 3] = [0.0, -10.0, 0.0];
const STIFFNESS: f32 = 20.0;
const DAMPING: f32 = 0.99;

fn cell_of(places: &Array) -> Expr {
    let along = |axis| Expr::from(places).index(1, axis).cast(DType::I32) + 1;
    (along(0) * CELLS + along(1)) * CELLS + along(2)
}

/// The start and the end of each particle's nine rows of three cells, given the particles' sorted `cells`.
fn neighbour_rows(cells: &Array) -> Result<[Array; 2]> {
    let gpu = cells.context();
    let starts = cells
        .searchsorted(gpu.arange(0, CELLS.pow(3) + 1, 1, DType::I32)?, SearchSide::Left)
        .eval()?;
    let row = gpu.indices([9]).cast(DType::I32);
    let middles = cells.unsqueeze(1)? + ((row.floor_div(3) - 1) * CELLS + row % 3 - 1) * CELLS;
    Ok([starts.take(0, &middles - 1).eval()?, starts.take(0, middles + 2).eval()?])
}

/// Moves the particles on by one step, and gives the places that it started from and the densities there.
fn step(places: &Array, speeds: &Array, gravity: &Array) -> Result<(Array, Array)> {
    let (cells, order) = cell_of(places).sort_by_key(places.context().indices([PARTICLES]), 0)?;
    let (x, v) = (places.take(0, &order).eval()?, speeds.take(0, &order).eval()?);
    let [starts, ends] = neighbour_rows(&cells)?;

    // These are all pairs, but only those in the ranges are ever computed.
    let apart = x.unsqueeze(1)? - x.unsqueeze(0)?;
    let closeness = (1 - apart.square().sum(2)?).relu();
    let density = closeness.pow(3).sum(Reduce::over(1).within(&starts, &ends))?.sum(1)?;
    let pressure = (density.unsqueeze(1)? + density.unsqueeze(0)?) * STIFFNESS;
    let pushes = (pressure * closeness.square()).unsqueeze(2) * apart;
    let force =
        pushes.sum(Reduce::over(1).within(starts.unsqueeze(2)?, ends.unsqueeze(2)?))?.sum(1)?;

    let free = &x + (v * DAMPING + (force + gravity) * TIME_STEP) * TIME_STEP;
    places.assign(free.clamp(0.0, BOX as f32 - 0.001))?;
    speeds.assign((places - &x) / TIME_STEP)?;
    Ok((x, density))
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let block = gpu.array(&[5.0f32, 9.0, 9.0], [3])?;
    let places = (gpu.random(1).uniform([PARTICLES, 3], DType::F32) * block).eval()?;
    let (speeds, gravity) = (gpu.zeros([PARTICLES, 3], DType::F32)?, gpu.array(&GRAVITY, [3])?);
    let before = places.mean(0)?.to_vec::<f32>()?;
    let ((x, density), mut frame) = gpu.capture(|| step(&places, &speeds, &gravity))?;
    (0..STEPS).try_for_each(|_| frame.replay())?;

    let after = places.mean(0)?.to_vec::<f32>()?;
    println!(
        "the centre of mass went from {before:.2?} to {after:.2?}, in {} dispatches a step",
        frame.explain().dispatches()
    );
    assert!(after[0] > before[0] + 1.0 && after[1] < before[1] - 0.5);

    // The host looks at every pair, so it would find a neighbour that the ranges had missed.
    let x = x.to_vec::<f32>()?;
    for (own, found) in x.chunks(3).zip(density.to_vec::<f32>()?) {
        let closeness =
            |other: &[f32]| 1.0 - own.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
        let expected: f32 = x.chunks(3).map(|other| closeness(other).max(0.0).powi(3)).sum();
        assert!((found - expected).abs() < 1e-4 * expected, "{found} is not {expected}");
    }
    Ok(())
}
