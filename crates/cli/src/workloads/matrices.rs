//! The workloads of tiny matrices, and of a sparse one.

use super::Floor;
use super::general::{CUMSUM, General};
use vkarray::{Array, DType, Expr, Reduce, Result};

/// The right factors are the left ones in reverse order.
pub(super) const PRODUCTS: General = General {
    operation: "matmul",
    takes_axis: false,
    second: Some(|x| Expr::from(x).flip(0).eval()),
    complete: |request, x, reversed| request.operand(x).operand(reversed),
    on_host: |x, _, side| {
        let pairs = x.chunks(side * side).zip(x.rchunks(side * side));
        let entry = move |a: &[f32], b: &[f32], at: usize| {
            (0..side)
                .map(|k| f64::from(a[at / side * side + k]) * f64::from(b[k * side + at % side]))
                .sum()
        };
        pairs.flat_map(|(a, b)| (0..side * side).map(move |at| entry(a, b, at))).collect()
    },
    ..CUMSUM
};

/// Each matrix has its side added to its diagonal, so that none is nearly singular.
pub(super) const INVERSES: General = General {
    operation: "inv",
    second: Some(|x| (x + x.context().eye(x.shape()[1], DType::F32)? * x.shape()[1] as f32).eval()),
    complete: |request, _, matrices| request.operand(matrices),
    least_scale: 0.1,
    on_host: |x, _, side| x.chunks(side * side).flat_map(|own| inverse(own, side)).collect(),
    ..PRODUCTS
};

/// The matrices are 3 × 3, and their singular values are checked.
pub(super) const SVD: General = General {
    operation: "svd",
    second: None,
    complete: |request, x, _| request.operand(x),
    checked: 1,
    least_scale: 1.0,
    on_host: |x, _, _| x.chunks(9).flat_map(singular_values).collect(),
    ..PRODUCTS
};

/// The most entries of a row of the sparse matrix. Rows have half as many on average.
const LONGEST_ROW: usize = 32;
/// How far from the diagonal an entry may lie.
const BAND: usize = 64;

/// The input has the entries of a square matrix, and its first ones are also the vector that this multiplies. The second operand has each entry's
/// column, and then the offsets of the rows.
pub(super) const SPARSE: General = General {
    operation: "sum",
    floor: Some(Floor::Read),
    second: Some(upload_pattern),
    complete: |request, x, pattern| {
        let (entries, pattern) = (x.len() as isize, Expr::from(pattern));
        let vector = Expr::from(x).slice(0, ..2 * entries / LONGEST_ROW as isize);
        let rows =
            Reduce::over(0).within(pattern.slice(0, entries..-1), pattern.slice(0, entries + 1..));
        request.operand(x * vector.take(0, pattern.slice(0, ..entries))).reduce(rows)
    },
    on_host: |x, _, _| {
        let [columns, offsets] = pattern(x.len());
        let term =
            |at: i32| f64::from(x[at as usize]) * f64::from(x[columns[at as usize] as usize]);
        offsets.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect()
    },
    ..PRODUCTS
};

/// The column of each of the `entries`, and the offset of each row and of the end.
fn pattern(entries: usize) -> [Vec<i32>; 2] {
    let (mut rng, rows) = (fastrand::Rng::with_seed(2), 2 * entries / LONGEST_ROW);
    let halves = Vec::from_iter((0..rows / 2).map(|_| rng.usize(..=LONGEST_ROW)));
    let (mut columns, mut offsets) = (Vec::new(), vec![0]);
    for (row, length) in
        halves.iter().copied().chain(halves.iter().map(|length| LONGEST_ROW - length)).enumerate()
    {
        columns.extend(
            (0..length)
                .map(|_| rng.usize(row.saturating_sub(BAND)..rows.min(row + BAND + 1)) as i32),
        );
        offsets.push(columns.len() as i32);
    }
    [columns, offsets]
}

fn upload_pattern(x: &Array) -> Result<Array> {
    let both = pattern(x.len()).concat();
    x.context().array(&both, [both.len()])
}

/// The inverse of `matrix` with its `side` added to its diagonal. That needs no pivoting.
fn inverse(matrix: &[f32], side: usize) -> Vec<f64> {
    let mut own =
        Vec::from_iter((0..side * side).map(|at| {
            f64::from(matrix[at] + if at % (side + 1) == 0 { side as f32 } else { 0.0 })
        }));
    for k in 0..side {
        let pivot = std::mem::replace(&mut own[k * side + k], 1.0);
        own[k * side..][..side].iter_mut().for_each(|entry| *entry /= pivot);
        for row in (0..side).filter(|&row| row != k) {
            let factor = std::mem::replace(&mut own[row * side + k], 0.0);
            (0..side)
                .for_each(|column| own[row * side + column] -= factor * own[k * side + column]);
        }
    }
    own
}

/// The singular values of a matrix of 3 × 3, as the roots of the eigenvalues of its Gram matrix. A cubic gives those.
fn singular_values(matrix: &[f32]) -> [f64; 3] {
    let gram = |i: usize, j: usize| {
        (0..3).map(|k| f64::from(matrix[3 * k + i]) * f64::from(matrix[3 * k + j])).sum::<f64>()
    };
    let mean = (0..3).map(|i| gram(i, i)).sum::<f64>() / 3.0;
    let centred = |i: usize, j: usize| gram(i % 3, j % 3) - if i % 3 == j % 3 { mean } else { 0.0 };
    let spread = ((0..9).map(|at| centred(at / 3, at).powi(2)).sum::<f64>() / 6.0).sqrt();
    let det: f64 = (0..3)
        .map(|j| {
            centred(0, j)
                * (centred(1, j + 1) * centred(2, j + 2) - centred(1, j + 2) * centred(2, j + 1))
        })
        .sum();
    let angle = (det / (2.0 * spread.powi(3))).clamp(-1.0, 1.0).acos() / 3.0;
    [0.0, 2.0, 1.0].map(|third| {
        (mean + 2.0 * spread * (angle + third * std::f64::consts::TAU / 3.0).cos()).max(0.0).sqrt()
    })
}
