//! Fits a softmax classifier of the ten digits, by gradient descent.

mod digits;

use digits::{DIGITS, PIXELS};
use vkarray::autodiff::value_and_grad;
use vkarray::{Array, Context, DType, Expr, Reduce, Result};

/// The rest are held out.
const TRAINING_ROWS: isize = 1400;
const STEPS: usize = 200;
const RATE: f64 = 1.0;

fn logits(x: &Array, weights: &Array, bias: &Array) -> Result<Expr> {
    Ok(x.matmul(weights)? + bias)
}

/// The mean of -log p, where p is the probability that the logits give to the right digit.
fn cross_entropy(logits: Expr, labels: &Array) -> Result<Array> {
    let shifted = &logits - logits.stop_gradient().max(Reduce::over(1).keepdims())?;
    let of_right = shifted.take_along_axis(1, labels.unsqueeze(1)?);
    (shifted.exp().sum(Reduce::over(1).keepdims())?.log() - of_right).mean(..)
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let (pixels, all_labels) = (digits::pixels(&gpu)?, digits::labels(&gpu)?);

    // Some pixels are always blank, so their deviation is zero.
    let (mean, var) = pixels.slice(0, ..TRAINING_ROWS)?.cast(DType::F32).mean_var(0)?;
    let x = ((&pixels - mean) / var.sqrt().maximum(1.0)).eval()?;
    let (training, labels) = (x.slice(0, ..TRAINING_ROWS)?, all_labels.slice(0, ..TRAINING_ROWS)?);

    let (weights, bias) =
        (gpu.zeros([PIXELS, DIGITS], DType::F32)?, gpu.zeros([DIGITS], DType::F32)?);
    let mut last_loss = f32::INFINITY;
    for step in 0..=STEPS {
        let (loss, [d_weights, d_bias]) = value_and_grad([&weights, &bias], |[weights, bias]| {
            cross_entropy(logits(&training, &weights, &bias)?, &labels)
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

    let (held_out, truth) = (x.slice(0, TRAINING_ROWS..)?, all_labels.slice(0, TRAINING_ROWS..)?);
    let accuracy =
        logits(&held_out, &weights, &bias)?.argmax(1)?.equal(&truth).mean(..)?.item::<f64>()?;
    println!("held out: {:.1}% right", 100.0 * accuracy);
    assert!(accuracy > 0.88);
    Ok(())
}
