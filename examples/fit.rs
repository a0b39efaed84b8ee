//! Fits a logistic classifier that tells the digit 3 from the others, by gradient descent.

use vkarray::autodiff::value_and_grad;
use vkarray::{Array, Context, DType, Expr, Result};

const IMAGES: usize = 1797;
const PIXELS: usize = 64;
/// The rest are held out.
const TRAINING_ROWS: isize = 1400;
const DIGIT: u8 = 3;
const STEPS: usize = 300;
const RATE: f64 = 0.5;

/// The data of a `.npy` file of u8 is its last bytes.
fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len() - count..]
}

fn logits(x: &Array, weights: &Array, bias: &Array) -> Result<Expr> {
    Ok((x * weights).sum(1)? + bias)
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let pixels =
        gpu.array(last(include_bytes!("../data/digits.npy"), IMAGES * PIXELS), [IMAGES, PIXELS])?;
    let wanted = gpu
        .array(last(include_bytes!("../data/digit_labels.npy"), IMAGES), [IMAGES])?
        .equal(DIGIT)
        .eval()?;

    // Some pixels are always blank, so their deviation is zero.
    let (mean, var) = pixels.slice(0, ..TRAINING_ROWS)?.cast(DType::F32).mean_var(0)?;
    let x = ((&pixels - mean) / var.sqrt().maximum(1.0)).eval()?;
    let (training, labels) = (x.slice(0, ..TRAINING_ROWS)?, wanted.slice(0, ..TRAINING_ROWS)?);

    let (weights, bias) = (gpu.zeros([PIXELS], DType::F32)?, gpu.zeros([], DType::F32)?);
    let mut last_loss = f32::INFINITY;
    for step in 0..=STEPS {
        let (loss, [d_weights, d_bias]) = value_and_grad([&weights, &bias], |[weights, bias]| {
            let z = logits(&training, &weights, &bias)?;
            (z.softplus() - &labels * z).mean(..)
        })?;
        weights.sub_in_place(d_weights * RATE)?;
        bias.sub_in_place(d_bias * RATE)?;
        if step % 50 == 0 {
            let loss = loss.item::<f32>()?;
            println!("step {step:3}: loss {loss:.4}");
            assert!(loss < last_loss);
            last_loss = loss;
        }
    }

    let (held_out, truth) = (x.slice(0, TRAINING_ROWS..)?, wanted.slice(0, TRAINING_ROWS..)?);
    let accuracy =
        logits(&held_out, &weights, &bias)?.greater(0).equal(&truth).mean(..)?.item::<f64>()?;
    let always_no = (!truth).mean(..)?.item::<f64>()?;
    println!(
        "held out: {:.1}% right; always saying no gets {:.1}%",
        100.0 * accuracy,
        100.0 * always_no
    );
    assert!(accuracy > 0.95 && accuracy > always_no);
    Ok(())
}
