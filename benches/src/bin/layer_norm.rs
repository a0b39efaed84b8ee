//! A benchmark of differentiation: layer normalisation of 4096 × 4096, with and without its gradients.

use std::time::Instant;
use vkarray::autodiff::vjp;
use vkarray::{Array, Context, DType, Norm, Result};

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
    let value = || layer_norm([&x, &gain, &bias].map(Array::clone)).map(drop);
    let gradients = || vjp([&x, &gain, &bias], layer_norm)?.1.apply(&cotangent).map(drop);

    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..21 {
        for (times, work) in times.iter_mut().zip([&value as &dyn Fn() -> Result<()>, &gradients]) {
            let start = Instant::now();
            work().and_then(|()| gpu.sync())?;
            times.push(start.elapsed());
        }
    }
    let [value, both] = times.map(|mut times| *times.select_nth_unstable(10).1);
    println!(
        "value {value:.1?}, with three gradients {both:.1?}: {:.2} times",
        both.div_duration_f64(value)
    );
    Ok(())
}
