//! A bootstrap confidence interval, and π from a billion points. No random number is ever stored.

mod digits;

use digits::IMAGES;
use vkarray::{Context, DType, Random, Result};

const RESAMPLES: usize = 10_000;
const POINTS: usize = 1_000_000_000;

/// Of the mean ink in an image.
fn bootstrap(gpu: &Context, random: &mut Random) -> Result<()> {
    let ink = digits::pixels(gpu)?.cast(DType::F32).sum(1)?;
    let picks = random.integers(0..IMAGES, [RESAMPLES, IMAGES], DType::U32);
    let interval = ink.take(0, picks).mean(1)?.quantile([0.025, 0.975], 0)?.to_vec::<f32>()?;
    let (mean, error) =
        (ink.mean(0)?.item::<f32>()?, ink.std(0)?.item::<f32>()? / (IMAGES as f32).sqrt());
    println!(
        "mean ink {mean:.2}, and with 95% confidence from {:.2} to {:.2}",
        interval[0], interval[1]
    );

    // With so many images, the normal approximation holds too.
    for (found, expected) in interval.into_iter().zip([mean - 1.96 * error, mean + 1.96 * error]) {
        assert!((found - expected).abs() < 0.15 * error);
    }
    Ok(())
}

fn pi(random: &mut Random) -> Result<()> {
    let [x, y] = [(); 2].map(|()| random.uniform([POINTS], DType::F32));
    let inside = (x.square() + y.square()).less(1).count_nonzero(..)?.item::<i64>()?;
    let estimate = 4.0 * inside as f64 / POINTS as f64;
    println!("π is about {estimate:.5}");
    // Five standard errors.
    assert!((estimate - std::f64::consts::PI).abs() < 2.6e-4);
    Ok(())
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let mut random = gpu.random(2026);
    bootstrap(&gpu, &mut random)?;
    pi(&mut random)
}
