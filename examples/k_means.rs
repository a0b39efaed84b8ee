//! Clusters the digits by k-means. A step is captured once, and each replay goes on from the last.

mod digits;

use vkarray::{Context, DType, Reduce, Result};

const CLUSTERS: usize = 10;
const STEPS: usize = 20;

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let (pixels, digits) = (digits::pixels(&gpu)?, digits::labels(&gpu)?);
    let x = pixels.cast(DType::F32).eval()?;

    let centres = x.slice(0, ..CLUSTERS as isize)?.copy()?;
    let ((clusters, spread), mut step) = gpu.capture(|| {
        let distances = (x.unsqueeze(1)? - &centres).square().sum(2)?;
        let clusters = distances.argmin(1)?;
        let means = x.mean(Reduce::over(0).by(&clusters, CLUSTERS))?;
        // A cluster that has lost all its images stays where it is.
        centres.assign(means.is_nan().select(&centres, &means))?;
        Ok((clusters, distances.min(1)?.mean(..)?))
    })?;

    let mut last_spread = f32::INFINITY;
    for done in 1..=STEPS {
        step.replay()?;
        if done % 5 == 0 {
            let spread = spread.item::<f32>()?;
            println!("step {done:2}: mean squared distance {spread:.1}");
            assert!(spread <= last_spread);
            last_spread = spread;
        }
    }

    let table = (&clusters * 10 + &digits).bincount(CLUSTERS * 10)?.reshape([CLUSTERS, 10])?;
    let purity = table.max(1)?.sum(..)?.item::<i64>()? as f64 / pixels.shape()[0] as f64;
    println!(
        "digits in each cluster:\n{table}\n{:.1}% show their cluster's commonest digit",
        100.0 * purity
    );
    assert!(purity > 0.7);
    Ok(())
}
