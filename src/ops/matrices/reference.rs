//! What the host expects of a factorisation.
//!
//! A kernel gives the exact results of a matrix that is off by at most 16 n ε of its norm. Each tolerance here is what such a change can do to a result. So
//! it allows anything where the problem is ill-conditioned, and only the residuals can be checked there.

use super::on_host::{Matrix, length};
use super::operation::Factorisation::{self, Cholesky, Det, Eigh, Inv, Solve, Svd};
use super::operation::{real, split};
use crate::extend::{Call, Estimate};
use crate::ops::common::{each_index, position};
use crate::ops::reduce::{bounded, epsilon, exponent_of, least_normal};
use crate::{DType, Scalar};

/// The bound on a residual, in machine epsilons for each row.
const RESIDUAL: f64 = 16.0;
/// First-order bounds hold while a change moves a result by less than this share.
const SMALL_SHARE: f64 = 0.1;

/// A matrix that has been divided by a power of two, which brings it near 1.
struct Scaled {
    matrix: Matrix,
    exponent: i32,
    real: DType,
    /// The norm of the change that a kernel may make to the matrix, on the same scale.
    change: f64,
    /// How far from orthonormal a kernel's vectors may be.
    rounding: f64,
}

/// Every element of each result. `batch` is that of the results.
pub(super) fn expect(
    operation: Factorisation,
    call: &Call<'_>,
    batch: &[usize],
    inputs: &[Vec<Estimate>],
) -> Vec<Vec<Estimate>> {
    let mut results = vec![Vec::new(); call.outputs().len()];
    for index in each_index(batch) {
        let matrix = |input: usize| {
            let (own, sides) = match call.inputs()[input].shape() {
                &[length] => (&[][..], [length, 1]),
                shape => split(shape),
            };
            let entries = &inputs[input][position(&index, own) * sides[0] * sides[1]..];
            let is_symmetric = matches!(operation, Cholesky | Eigh);
            Matrix::new(sides, |[i, j]| {
                entries
                    [if is_symmetric { i.max(j) * sides[1] + i.min(j) } else { i * sides[1] + j }]
                .value()
                .cast(real(call))
                .to_f64()
            })
        };
        let a = Scaled::new(matrix(0), real(call));
        let each = match operation {
            _ if !a.is_finite() => call
                .outputs()
                .iter()
                .map(|own| {
                    vec![
                        Estimate::exact(f64::NAN);
                        own.layout().len() / batch.iter().product::<usize>()
                    ]
                })
                .collect(),
            Det => vec![vec![a.det()]],
            Inv => vec![a.solve(&Matrix::identity(a.matrix.sides[0]))],
            Solve => vec![a.solve(&matrix(1))],
            Cholesky => vec![a.cholesky()],
            Eigh => a.eigh(),
            Svd => a.svd(),
        };
        results.iter_mut().zip(each).for_each(|(all, own)| all.extend(own));
    }
    results
}

fn anything() -> Estimate {
    Estimate::within(0.0, f64::INFINITY)
}

impl Scaled {
    fn new(mut matrix: Matrix, real: DType) -> Self {
        // An even exponent has a root.
        let (exponent, side) =
            (exponent_of(&matrix.entries) & !1, matrix.sides[0].max(matrix.sides[1]) as f64);
        matrix.entries.iter_mut().for_each(|entry| *entry = libm::scalbn(*entry, -exponent));
        let rounding = RESIDUAL * side * epsilon(real);
        // A driver may flush subnormal entries.
        let change = rounding * matrix.norm() + libm::scalbn(side * least_normal(real), -exponent);
        Self { matrix, exponent, real, change, rounding }
    }

    fn is_finite(&self) -> bool {
        self.matrix.entries.iter().all(|entry| entry.is_finite())
    }

    /// Whether elimination is sure to meet a pivot of 0, however it rounds.
    fn has_zero_column(&self) -> bool {
        (0..self.matrix.sides[1]).any(|column| self.matrix.column(column).all(|entry| entry == 0.0))
    }

    /// `value` within `tolerance`, both times 2^`exponent`. Nothing is promised of a result that may not fit.
    fn estimate(&self, value: f64, tolerance: f64, exponent: i32) -> Estimate {
        let [value, tolerance] = [value, tolerance].map(|own| libm::scalbn(own, exponent));
        let fits =
            Scalar::Float(2.0 * (value.abs() + tolerance)).cast(self.real).to_f64().is_finite();
        if fits { bounded(value, tolerance + 2.0 * least_normal(self.real)) } else { anything() }
    }

    fn det(&self) -> Estimate {
        if self.has_zero_column() {
            return Estimate::exact(0.0);
        }
        let side = self.matrix.sides[0];
        let (inverse, pivots) = self.matrix.solve(&Matrix::identity(side));
        let value: f64 = pivots.iter().product();
        let rows =
            |more: f64| (0..side).map(|row| length(self.matrix.row(row)) + more).product::<f64>();
        let share = self.change * inverse.norm();
        let tolerance = if share < SMALL_SHARE {
            2.0 * share * value.abs()
        } else {
            rows(self.change) - rows(0.0)
        };
        // The product of many small pivots may vanish even here.
        self.estimate(value, tolerance + f64::MIN_POSITIVE, self.exponent * side as i32)
    }

    fn solve(&self, sides: &Matrix) -> Vec<Estimate> {
        let ([side, others], mut estimates) = (sides.sides, vec![anything(); sides.entries.len()]);
        let inverse = self.matrix.solve(&Matrix::identity(side)).0;
        let (is_stable, is_singular) =
            (self.change * inverse.norm() < SMALL_SHARE, self.has_zero_column());
        for column in 0..others {
            let own = Self::new(Matrix::new([side, 1], |[row, _]| sides[[row, column]]), self.real);
            let solution = self.matrix.solve(&own.matrix).0;
            let (residual, exponent) =
                (self.change * solution.norm() + own.change, own.exponent - self.exponent);
            // One entry that overflows spoils those that are computed from it.
            let fits = self
                .estimate(4.0 * side as f64 * solution.norm(), 0.0, exponent.max(own.exponent))
                .tolerance()
                .is_finite();
            for row in 0..side {
                if is_singular || !own.is_finite() {
                    estimates[row * others + column] = Estimate::exact(f64::NAN);
                } else if is_stable && fits {
                    // A kernel does not scale a large matrix down, so the entries of its solution may vanish on the way.
                    let vanished = libm::scalbn(
                        side as f64 * least_normal(self.real) * self.matrix.norm(),
                        -exponent,
                    );
                    estimates[row * others + column] = self.estimate(
                        solution[[row, 0]],
                        2.0 * (residual + vanished) * length(inverse.row(row)),
                        exponent,
                    );
                }
            }
        }
        estimates
    }

    fn cholesky(&self) -> Vec<Estimate> {
        let (least, lower) =
            (self.matrix.eigh().0.first().copied().unwrap_or(1.0), self.matrix.cholesky());
        let tolerance = 2.0 * self.change / least * lower.norm();
        let entry = |at: usize| match lower.entries[at] {
            _ if least < -self.change || self.matrix[[0, 0]] <= 0.0 => Estimate::exact(f64::NAN),
            _ if self.change >= SMALL_SHARE * least => anything(),
            _ if at / lower.sides[0] < at % lower.sides[0] => Estimate::exact(0.0),
            value => self.estimate(value, tolerance, self.exponent / 2),
        };
        (0..lower.entries.len()).map(entry).collect()
    }

    fn values(&self, values: &[f64]) -> Vec<Estimate> {
        values.iter().map(|&value| self.estimate(value, self.change, self.exponent)).collect()
    }

    /// The estimates of `vectors`, whose columns belong to `values`. Each takes the sign that makes the greatest entry of that column of `signing` positive.
    /// With `beside_zero`, a vector is also unsure if its value is near 0.
    fn vectors(
        &self,
        vectors: &Matrix,
        signing: &Matrix,
        values: &[f64],
        beside_zero: bool,
    ) -> Vec<Vec<Estimate>> {
        let column = |column: usize| {
            let others = values
                .iter()
                .enumerate()
                .filter(|&(at, _)| at != column)
                .map(|(_, &other)| other)
                .chain(beside_zero.then_some(0.0));
            let tolerance = 4.0 * self.change
                / others.map(|other| (other - values[column]).abs()).fold(f64::INFINITY, f64::min)
                + self.rounding;
            let [above, below] = [1.0, -1.0]
                .map(|sign| signing.column(column).map(|entry| sign * entry).fold(0.0, f64::max));
            let entry = |entry: f64| match tolerance < SMALL_SHARE {
                true if (above - below).abs() > 2.0 * tolerance => {
                    bounded(entry * (above - below).signum(), tolerance)
                }
                true => bounded(0.0, entry.abs() + tolerance),
                false => bounded(0.0, 1.0 + self.rounding),
            };
            vectors.column(column).map(entry).collect()
        };
        (0..values.len()).map(column).collect()
    }

    fn eigh(&self) -> Vec<Vec<Estimate>> {
        let (values, vectors) = self.matrix.eigh();
        vec![self.values(&values), by_rows(&self.vectors(&vectors, &vectors, &values, false))]
    }

    fn svd(&self) -> Vec<Vec<Estimate>> {
        let is_wide = self.matrix.sides[0] < self.matrix.sides[1];
        let (left, values, right) =
            if is_wide { self.matrix.transposed().svd() } else { self.matrix.svd() };
        let (left, right) = (
            self.vectors(&left, &right, &values, true),
            self.vectors(&right, &right, &values, false),
        );
        let (u, v) = if is_wide { (right, left) } else { (left, right) };
        vec![by_rows(&u), self.values(&values), v.concat()]
    }
}

/// The entries of a matrix that is given by its `columns`, in row-major order.
fn by_rows(columns: &[Vec<Estimate>]) -> Vec<Estimate> {
    (0..columns.first().map_or(0, Vec::len))
        .flat_map(|row| columns.iter().map(move |column| column[row]))
        .collect()
}
