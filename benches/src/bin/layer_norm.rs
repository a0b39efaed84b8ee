//! A benchmark of differentiation: layer normalisation of 4096 × 4096, with and without its gradients.

use vkarray::autodiff::vjp;
use vkarray::{Array, Context, DType, Norm, Result};
use vkarray_benches::median_times;

const SIDE: usize = 4096;

fn layer_norm([x, gain, bias]: [Array; 3]) -> Result<Array> {
    x.standardize(Norm::over(1).eps(1e-5).scale(gain).shift(bias))
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let pattern = |shape: &[usize], period: u64| {
        ((gpu.indices(shape) % period).cast(DType::F32) / period).eval()
    };
    let (x, cotangent) = (pattern(&[SIDE, SIDE], 1009)?, pattern(&[SIDE, SIDE], 211)?);
    let (gain, bias) = (pattern(&[SIDE], 13)?, pattern(&[SIDE], 7)?);
    let mut value = || layer_norm([&x, &gain, &bias].map(Array::clone)).map(drop);
    let mut gradients = || vjp([&x, &gain, &bias], layer_norm)?.1.apply(&cotangent).map(drop);

    let [value, both] = median_times(&gpu, 21, [&mut value, &mut gradients])?;
    println!("value {value:.0} µs, with three gradients {both:.0} µs: {:.2} times", both / value);
    Ok(())
}
