//! Finds the principal components of the digits: the eigenvectors of their covariance.

mod digits;

use digits::PIXELS;
use vkarray::{Context, DType, Reduce, Result};

/// The largest eigenvalues, by NumPy's `eigvalsh`.
const VARIANCES: [f32; 4] = [179.0069, 163.7177, 141.7884, 101.1004];

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let pixels = digits::pixels(&gpu)?;
    let (_, vectors) = pixels.cov(Reduce::over(0).dtype(DType::F32))?.eigh()?;
    // The eigenvalues rise, so the last columns are the leading components.
    let components = vectors.flip(1)?.slice(1, ..VARIANCES.len() as isize)?;

    let scores = pixels.matmul(components)?;
    let total = pixels.cast(DType::F32).var(0)?.sum(0)?.item::<f32>()?;
    for (found, known) in scores.var(0)?.to_vec::<f32>()?.into_iter().zip(VARIANCES) {
        println!(
            "variance {found:.2}: {:.1}% of that of all {PIXELS} pixels",
            100.0 * found / total
        );
        assert!((found - known).abs() < 0.01);
    }
    // The scores are uncorrelated, so only the diagonal is left.
    let correlations = scores.cor(0)?.abs().sum(..)?.item::<f32>()?;
    assert!(correlations < VARIANCES.len() as f32 + 1e-3);
    Ok(())
}
