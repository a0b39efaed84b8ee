//! A softmax with a temperature: one kernel, which cannot overflow.

use vkarray::{Context, Result};

const TEMPERATURE: f64 = 0.5;

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let logits =
        gpu.array(&[0.5, 1.0, 1.5, 500.5, 501.0, 501.5, 0.0, f32::NEG_INFINITY, 0.0], [3, 3])?;
    let probabilities = (&logits / TEMPERATURE).softmax(-1)?;
    println!("{probabilities:.4}");

    let expected = [0.090_030_57, 0.244_728_47, 0.665_240_96];
    let expected = [expected, expected, [0.5, 0.0, 0.5]].concat();
    let actual = probabilities.to_vec::<f32>()?;
    assert!(actual.iter().zip(expected).all(|(&a, e): (_, f64)| (f64::from(a) - e).abs() < 1e-6));
    Ok(())
}
