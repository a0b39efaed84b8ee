//! The programs as a user would write them, with built-in calls. The shaders in `glsl` have the same sizes and constants.

use super::Program;
use vkarray::{Array, Context, DType, Expr, Interpolation, Padding, Reduce, Result};

pub(crate) const PROGRAMS: [Program; 6] = [
    Program {
        name: "n-body",
        inputs: |gpu| {
            Ok(vec![uniform(gpu, 1, &[2048, 3]).eval()?, uniform(gpu, 2, &[2048]).eval()?])
        },
        ours: n_body,
    },
    Program { name: "cloth", inputs: rumpled_sheet, ours: cloth },
    Program {
        name: "advection",
        inputs: |gpu| {
            Ok(vec![
                uniform(gpu, 5, &[1024, 1024]).eval()?,
                (uniform(gpu, 6, &[1024, 1024, 2]) * 6 - 3).eval()?,
            ])
        },
        ours: advection,
    },
    Program { name: "bloom", inputs: image_and_taps, ours: bloom },
    Program {
        name: "polar",
        inputs: |gpu| {
            Ok(vec![(uniform(gpu, 8, &[1 << 18, 3, 3]) * 0.5 + gpu.eye(3, DType::F32)?).eval()?])
        },
        ours: polar,
    },
    Program { name: "sph", inputs: sorted_points, ours: sph },
];

/// The cells along each side of the grid of `sph`, and the points in them all.
const CELLS: usize = 12;
const POINTS: usize = 8 * CELLS * CELLS * CELLS;

fn uniform(gpu: &Context, seed: u64, shape: &[usize]) -> Expr {
    gpu.random(seed).uniform(shape, DType::F32)
}

fn length_squared(vectors: &Expr) -> Result<Array> {
    vectors.square().sum(Reduce::over(-1).keepdims())
}

fn n_body(inputs: &[Array]) -> Result<Vec<Array>> {
    let (positions, masses) = (&inputs[0], inputs[1].unsqueeze(-1)?);
    let apart = positions.unsqueeze(0)? - positions.unsqueeze(1)?;
    let nearness = (length_squared(&apart)? + 0.01).approx_rsqrt();
    Ok(vec![(apart * (&nearness * &nearness * nearness * masses)).sum(1)?])
}

fn rumpled_sheet(gpu: &Context) -> Result<Vec<Array>> {
    let index = gpu.indices([512, 512]).cast(DType::I32);
    let flat = gpu.stack(-1, [index.floor_div(512), &index % 512, index.minimum(0)])?;
    Ok(vec![
        (flat.cast(DType::F32) + uniform(gpu, 3, &[512, 512, 3]) * 0.2).eval()?,
        uniform(gpu, 4, &[512, 512, 3]).eval()?,
    ])
}

/// Each point has a spring to each of its eight neighbours. Beyond the border, the nearest point stands in.
fn cloth(inputs: &[Array]) -> Result<Vec<Array>> {
    let (positions, velocities) = (&inputs[0], &inputs[1]);
    let mut force = Expr::from(0.0);
    for by in (0..9).filter(|&at| at != 4).map(|at| [at / 3 - 1, at % 3 - 1]) {
        let spring = positions.shift(by, Padding::Edge) - positions;
        let rest = if by.contains(&0) { 1.0 } else { std::f64::consts::SQRT_2 };
        force = force + &spring * (1 - rest * (length_squared(&spring)? + 1e-6).approx_rsqrt());
    }
    let faster = velocities + force * 0.5;
    Ok(positions.context().eval_all([positions + &faster * 0.01, faster])?.into())
}

/// A velocity has its x first, and a coordinate its row.
fn advection(inputs: &[Array]) -> Result<Vec<Array>> {
    let (dye, velocities) = (&inputs[0], inputs[1].flip(-1)?);
    let sources = dye.context().coordinates(dye.shape(), DType::F32) - velocities;
    Ok(vec![dye.sample(sources, Interpolation::Linear, Padding::Edge).eval()?])
}

fn image_and_taps(gpu: &Context) -> Result<Vec<Array>> {
    let taps = [1.0f32, 8.0, 28.0, 56.0, 70.0, 56.0, 28.0, 8.0, 1.0].map(|tap| tap / 256.0);
    Ok(vec![(uniform(gpu, 7, &[768, 768, 4]) * 2).eval()?, gpu.array(&taps, [9])?])
}

fn bloom(inputs: &[Array]) -> Result<Vec<Array>> {
    let (image, taps) = (&inputs[0], &inputs[1]);
    let bright = (image - 1).relu().resize([384, 384], Interpolation::Area)?;
    let glow = bright.filter(taps, Padding::Edge)?.filter(taps.unsqueeze(0)?, Padding::Edge)?;
    Ok(vec![(image + glow.resize([768, 768], Interpolation::Nearest)?).eval()?])
}

fn polar(inputs: &[Array]) -> Result<Vec<Array>> {
    let mut matrices = inputs[0].clone();
    for _ in 0..8 {
        matrices = ((&matrices + matrices.inv()?.swap_axes(-1, -2)?) * 0.5).eval()?;
    }
    Ok(vec![matrices])
}

/// Points in the order of their cells, and the first point of each cell and the end of the last. The grid has an
/// empty cell on each side, so that every point has 27 around it.
fn sorted_points(gpu: &Context) -> Result<Vec<Array>> {
    let (mut rng, side) = (fastrand::Rng::with_seed(9), CELLS + 2);
    let mut points = Vec::from_iter(
        (0..POINTS).map(|_| [(); 3].map(|()| 1.0 + rng.f32() * (CELLS as f32 - 0.001))),
    );
    let cell = |point: &[f32; 3]| point.iter().fold(0, |cell, &own| cell * side + own as usize);
    points.sort_by_key(cell);
    let starts = Vec::from_iter(
        (0..=side.pow(3)).map(|own| points.partition_point(|point| cell(point) < own) as i32),
    );
    Ok(vec![gpu.array(points.as_flattened(), [POINTS, 3])?, gpu.array(&starts, [starts.len()])?])
}

/// The three cells of a row follow each other, so each point has nine ranges of others.
fn sph(inputs: &[Array]) -> Result<Vec<Array>> {
    let (points, starts, side) = (&inputs[0], &inputs[1], CELLS as i32 + 2);
    let rows = Vec::from_iter((0..9).map(|at| ((at / 3 - 1) * side + at % 3 - 1) * side));
    let whole = |axis| Expr::from(points).index(1, axis).cast(DType::I32);
    let middles = ((whole(0) * side + whole(1)) * side + whole(2)).unsqueeze(1)
        + points.context().array(&rows, [9])?;
    let near = Reduce::over(1).within(starts.take(0, &middles - 1), starts.take(0, &middles + 2));
    let closeness = (1 - (points.unsqueeze(0)? - points.unsqueeze(1)?).square().sum(-1)?).relu();
    Ok(vec![(&closeness * &closeness * closeness).sum(near)?.sum(1)?])
}
