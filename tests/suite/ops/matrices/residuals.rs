//! The factors multiply back to their matrix, in f64 on the host, within the bounds that the manual states.

use super::by_each_algorithm;
use crate::support::{Gpu, floats, gpu, is_thorough, restricted, seed};
use fastrand::Rng;
use vkarray::{Array, DType};

/// A row-major matrix on the host.
#[derive(Clone, Debug)]
struct Matrix {
    columns: usize,
    entries: Vec<f64>,
}

impl Matrix {
    fn new([rows, columns]: [usize; 2], mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        Self {
            columns,
            entries: (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect(),
        }
    }

    /// The matrices of a batch with one axis. Vectors become diagonals.
    fn all(batch: &Array) -> Vec<Self> {
        let (columns, entries) = (batch.shape()[batch.rank() - 1], floats(batch));
        let matrix = |own: &[f64]| match batch.rank() {
            2 => Self::new([columns; 2], |i, j| if i == j { own[i] } else { 0.0 }),
            _ => Self { columns, entries: own.into() },
        };
        entries.chunks(batch.len() / batch.shape()[0]).map(matrix).collect()
    }

    fn identity(side: usize) -> Self {
        Self::new([side; 2], |i, j| f64::from(i == j))
    }

    fn rows(&self) -> usize {
        self.entries.len() / self.columns
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.columns + column]
    }

    fn transposed(&self) -> Self {
        Self::new([self.columns, self.rows()], |i, j| self.at(j, i))
    }

    fn times(&self, other: &Self) -> Self {
        Self::new([self.rows(), other.columns], |i, j| {
            (0..self.columns).map(|k| self.at(i, k) * other.at(k, j)).sum()
        })
    }

    fn norm(&self) -> f64 {
        self.entries.iter().map(|own| own * own).sum::<f64>().sqrt()
    }

    /// Checks that no entry is further from that of `other` than 16 n ε times `size`.
    #[track_caller]
    fn assert_near(&self, other: &Self, size: f64, of: &Array) {
        let epsilon = if of.dtype() == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        let bound = 16.0 * of.shape()[1].max(of.shape()[2]) as f64 * epsilon * size;
        for (a, b) in self.entries.iter().zip(&other.entries) {
            assert!(
                (a - b).abs() <= bound,
                "{a} is not within {bound} of {b}, for {:?}",
                of.shape()
            );
        }
    }

    #[track_caller]
    fn assert_orthonormal(&self, of: &Array) {
        self.transposed().times(self).assert_near(&Self::identity(self.columns), 1.0, of);
    }
}

pub(super) fn check_eigh(batch: &Array, results: &[Array]) {
    let [values, vectors] = [0, 1].map(|at| Matrix::all(&results[at]));
    for ((a, values), vectors) in Matrix::all(batch).iter().zip(values).zip(vectors) {
        vectors.times(&values).times(&vectors.transposed()).assert_near(a, a.norm(), batch);
        vectors.assert_orthonormal(batch);
        assert!((0..a.columns).map(|at| values.at(at, at)).is_sorted());
    }
}

pub(super) fn check_svd(batch: &Array, results: &[Array]) {
    let [u, s, vh] = [0, 1, 2].map(|at| Matrix::all(&results[at]));
    for (((a, u), s), vh) in Matrix::all(batch).iter().zip(u).zip(s).zip(vh) {
        u.times(&s).times(&vh).assert_near(a, a.norm(), batch);
        u.assert_orthonormal(batch);
        vh.transposed().assert_orthonormal(batch);
        assert!([0.0].into_iter().chain((0..s.columns).rev().map(|at| s.at(at, at))).is_sorted());
    }
}

/// Random matrices: plain, tiny, huge, with rows of very different sizes, nearly singular, and last those of half rank and of rank one.
fn awkward(rng: &mut Rng, sides @ [rows, columns]: [usize; 2]) -> Vec<Matrix> {
    let mut random = |sides| Matrix::new(sides, |_, _| rng.f64() - 0.5);
    let (plain, noise) = (random(sides), random(sides));
    let [half, one] = [rows.min(columns).div_ceil(2), 1]
        .map(|rank| random([rows, rank]).times(&random([rank, columns])));
    let scaled = |exponent: &dyn Fn(usize) -> i32| {
        Matrix::new(sides, |i, j| plain.at(i, j) * 2f64.powi(exponent(i)))
    };
    let nearly = Matrix::new(sides, |i, j| half.at(i, j) + 1e-3 * noise.at(i, j));
    vec![
        scaled(&|_| 0),
        scaled(&|_| -50),
        scaled(&|_| 50),
        scaled(&|row| row as i32 % 4 * 6),
        nearly,
        half,
        one,
    ]
}

fn upload(gpu: &Gpu, matrices: &[Matrix], dtype: DType) -> Array {
    let entries = Vec::from_iter(matrices.iter().flat_map(|own| own.entries.iter().copied()));
    gpu.array(&entries, [matrices.len(), matrices[0].rows(), matrices[0].columns])
        .unwrap()
        .cast(dtype)
        .eval()
        .unwrap()
}

pub(crate) fn check_all(gpu: &Gpu, side: usize, dtype: DType) {
    let mut rng = Rng::with_seed(seed(("matrices", side)));
    let square = awkward(&mut rng, [side; 2]);
    let regular = upload(gpu, &square[..5], dtype);
    let right = upload(gpu, &awkward(&mut rng, [side, 2])[..1], dtype);
    for (operation, operands, expected) in [
        ("inv", &[&regular][..], Matrix::identity(side)),
        ("solve", &[&regular, &right], Matrix::all(&right).remove(0)),
    ] {
        for results in by_each_algorithm(operation, operands) {
            for (a, x) in Matrix::all(&regular).iter().zip(Matrix::all(&results[0])) {
                a.times(&x).assert_near(&expected, a.norm() * x.norm(), &regular);
            }
        }
    }
    let definite = |own: &Matrix| {
        let (gram, ridge) = (own.times(&own.transposed()), 1e-4 * own.norm().powi(2));
        Matrix::new([side; 2], |i, j| gram.at(i, j) + if i == j { ridge } else { 0.0 })
    };
    let definite = upload(gpu, &Vec::from_iter(square.iter().map(definite)), dtype);
    for results in by_each_algorithm("cholesky", &[&definite]) {
        for (a, lower) in Matrix::all(&definite).iter().zip(Matrix::all(&results[0])) {
            lower.times(&lower.transposed()).assert_near(a, a.norm(), &definite);
        }
    }
    let symmetric =
        square.iter().map(|own| Matrix::new([side; 2], |i, j| own.at(i, j) + own.at(j, i)));
    let symmetric = upload(gpu, &Vec::from_iter(symmetric), dtype);
    by_each_algorithm("eigh", &[&symmetric])
        .iter()
        .for_each(|results| check_eigh(&symmetric, results));
    for sides in [[side; 2], [side, side.div_ceil(2)], [side.div_ceil(2), side]] {
        let a = upload(gpu, &awkward(&mut rng, sides), dtype);
        by_each_algorithm("svd", &[&a]).iter().for_each(|results| check_svd(&a, results));
    }
}

#[test]
fn in_registers() {
    let gpu = gpu();
    let sides: &[usize] = if is_thorough() { &[1, 2, 3, 4] } else { &[4] };
    sides.iter().for_each(|&side| check_all(&gpu, side, DType::F32));
}

#[test]
fn up_to_the_limit() {
    let gpu = gpu();
    [7, 64].into_iter().for_each(|side| check_all(&gpu, side, DType::F32));
}

#[test]
fn in_f64_and_with_small_bindings() {
    check_all(&gpu(), 3, DType::F64);
    if is_thorough() {
        check_all(
            &restricted(|own| own.max_binding_range(1 << 17).max_bindings(4)),
            64,
            DType::F64,
        );
    }
}
