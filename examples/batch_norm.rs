//! Batch normalisation of an NCHW array: one pass for the statistics, and one to apply them.

use vkarray::{Array, Context, Norm, Reduce, Result};

const EPSILON: f64 = 1e-5;

/// `scale` and `shift` have the shape [channels, 1, 1].
fn batch_norm(x: &Array, scale: &Array, shift: &Array) -> Result<Array> {
    x.standardize(Norm::over([0, 2, 3]).eps(EPSILON).scale(scale).shift(shift))
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let shape = [8, 3, 32, 32];
    let pixels: Vec<f32> =
        (0..shape.iter().product()).map(|i: usize| 1000.0 + (i * i % 251) as f32).collect();
    let (scale, shift) = ([1.0f32, 2.0, 3.0], [0.0f32, 10.0, -5.0]);
    let y = batch_norm(
        &gpu.array(&pixels, shape)?,
        &gpu.array(&scale, [3, 1, 1])?,
        &gpu.array(&shift, [3, 1, 1])?,
    )?;

    let per_channel = || Reduce::over([0, 2, 3]).ddof(0);
    let (mean, std) = (y.mean(per_channel())?, y.std(per_channel())?);
    println!("mean per channel: {mean:.3}\nstd per channel:  {std:.3}");
    for (actual, expected) in [(mean, shift), (std, scale)] {
        assert!(actual.to_vec::<f32>()?.iter().zip(expected).all(|(a, e)| (a - e).abs() < 1e-4));
    }
    Ok(())
}
