//! A softmax that cannot overflow, with no temporary the size of its input.

use vkarray::{Array, Context, Reduce, Result};

fn softmax(logits: &Array, axis: isize) -> Result<Array> {
    let along = || Reduce::over(axis).keepdims();
    // With the largest subtracted, every power is at most 1.
    let powers = (logits - logits.max(along())?).exp();
    (&powers / powers.sum(along())?).eval()
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let logits =
        gpu.array(&[1.0, 2.0, 3.0, 1001.0, 1002.0, 1003.0, 0.0, f32::NEG_INFINITY, 0.0], [3, 3])?;
    let probabilities = softmax(&logits, -1)?;
    println!("{probabilities:.4}");

    let expected = [0.090_030_57, 0.244_728_47, 0.665_240_96];
    let expected = [expected, expected, [0.5, 0.0, 0.5]].concat();
    let actual = probabilities.to_vec::<f32>()?;
    assert!(actual.iter().zip(expected).all(|(&a, e): (_, f64)| (f64::from(a) - e).abs() < 1e-6));
    Ok(())
}
