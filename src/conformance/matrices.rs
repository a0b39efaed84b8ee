//! Makes up the matrices that factorisations find hard.

use crate::dtype::DType;
use fastrand::Rng;

/// The elements of a batch of `shape`, in row-major order. Each matrix is of a kind of its own.
pub(super) fn batch(rng: &mut Rng, shape: &[usize], dtype: DType) -> Vec<f64> {
    let Some((batch, &sides)) = shape.split_last_chunk() else { return Vec::new() };
    (0..batch.iter().product()).flat_map(|_: usize| matrix(rng, sides, dtype)).collect()
}

fn matrix(rng: &mut Rng, [rows, columns]: [usize; 2], dtype: DType) -> Vec<f64> {
    let (side, kind, rank) =
        (rows.max(columns), rng.u8(..9), rng.usize(..=rows.min(columns)).min(3));
    let reach = match dtype {
        DType::F16 => 8,
        DType::F64 => 1000,
        _ => 115,
    };
    let scale = if rng.bool() { 1.0 } else { 2f64.powi(rng.i32(-reach..=reach)) };
    // Products of small integers are exact, so their rank is.
    let factors = Vec::from_iter((0..2 * side * rank).map(|_| f64::from(rng.i8(-3..=3))));
    let low_rank = |i: usize, j: usize| {
        (0..rank).map(|k| factors[i * rank + k] * factors[j * rank + k]).sum::<f64>()
    };
    let grades = Vec::from_iter((0..side).map(|_| 2f64.powi(rng.i32(-reach / 16..=0))));
    let stray = rng.usize(..(rows * columns).max(1));
    let entry = |at: usize| {
        let (i, j, noise) = (at / columns, at % columns, 2.0 * rng.f64() - 1.0);
        let diagonal = f64::from(i == j);
        match kind {
            0 => noise,
            1 | 2 => noise + diagonal * 2.0 * side as f64,
            3 => (noise + diagonal * 2.0 * side as f64) * grades[i] * grades[j],
            4 => low_rank(i, j),
            5 => low_rank(i, j) + noise * 1e-4,
            // All eigenvalues but a few are equal.
            6 => low_rank(i, j) + diagonal,
            7 => f64::from((i + 1) % rows == j % rows) * noise.signum() + noise / 8.0,
            _ if at == stray => [f64::NAN, f64::INFINITY][at % 2],
            _ => diagonal,
        }
    };
    (0..rows * columns).map(entry).map(|own| own * scale).collect()
}
