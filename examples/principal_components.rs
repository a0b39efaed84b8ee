//! Finds the principal components of the digits: the eigenvectors of their covariance, one at a time.

mod digits;

use digits::PIXELS;
use vkarray::{Array, Context, DType, Reduce, Result};

/// The largest eigenvalues, by NumPy's `eigvalsh`.
const VARIANCES: [f32; 4] = [179.0069, 163.7177, 141.7884, 101.1004];
/// Each doubles the power of the matrix, so that the largest eigenvalue comes to dwarf the next.
const SQUARINGS: usize = 9;

fn leading_eigenvector(matrix: &Array) -> Result<Array> {
    let mut power = matrix.clone();
    for _ in 0..SQUARINGS {
        let scaled = &power / power.abs().max(..)?;
        power = scaled.matmul(&scaled)?;
    }
    // Every row is now a multiple of it.
    let longest = power.take(0, power.dot(&power, 1)?.argmax(0)?);
    (&longest / longest.dot(&longest, 0)?.sqrt()).eval()
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let pixels = digits::pixels(&gpu)?;
    let mut rest = pixels.cov(Reduce::over(0).dtype(DType::F32))?;
    let mut components = Vec::new();
    for _ in VARIANCES {
        let component = leading_eigenvector(&rest)?;
        let variance = rest.matmul(&component)?.dot(&component, 0)?;
        rest = (rest - component.unsqueeze(1)? * &component * variance).eval()?;
        components.push(component);
    }

    let scores = pixels.matmul(gpu.stack(1, &components)?)?;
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
