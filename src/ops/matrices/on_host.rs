//! The arithmetic of the references: one matrix of f64 on the host.

use std::ops::{Index, IndexMut};

/// The sweeps after which rotations are given up, which is far more than any matrix takes.
const MAX_SWEEPS: usize = 100;

#[derive(Clone)]
pub(super) struct Matrix {
    pub(super) sides: [usize; 2],
    pub(super) entries: Vec<f64>,
}

impl Index<[usize; 2]> for Matrix {
    type Output = f64;

    fn index(&self, [row, column]: [usize; 2]) -> &f64 {
        &self.entries[row * self.sides[1] + column]
    }
}

impl IndexMut<[usize; 2]> for Matrix {
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut f64 {
        &mut self.entries[row * self.sides[1] + column]
    }
}

pub(super) fn length(entries: impl Iterator<Item = f64>) -> f64 {
    entries.fold(0.0, f64::hypot)
}

impl Matrix {
    pub(super) fn new(sides: [usize; 2], entry: impl Fn([usize; 2]) -> f64) -> Self {
        Self {
            sides,
            entries: (0..sides[0] * sides[1])
                .map(|at| entry([at / sides[1], at % sides[1]]))
                .collect(),
        }
    }

    pub(super) fn identity(side: usize) -> Self {
        Self::new([side; 2], |[row, column]| f64::from(row == column))
    }

    pub(super) fn transposed(&self) -> Self {
        Self::new([self.sides[1], self.sides[0]], |[row, column]| self[[column, row]])
    }

    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = f64> + '_ {
        (0..self.sides[1]).map(move |column| self[[row, column]])
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = f64> + '_ {
        (0..self.sides[0]).map(move |row| self[[row, column]])
    }

    /// The Frobenius norm.
    pub(super) fn norm(&self) -> f64 {
        length(self.entries.iter().copied())
    }

    /// The solution for the right `sides`, and the pivots, negated where rows were swapped. The solution is not finite if one of those is 0.
    pub(super) fn solve(&self, sides: &Self) -> (Self, Vec<f64>) {
        let ([side, others], mut pivots) = (sides.sides, Vec::new());
        let mut both = Self::new([side, side + others], |[row, column]| {
            if column < side { self[[row, column]] } else { sides[[row, column - side]] }
        });
        for k in 0..side {
            let best = (k..side)
                .max_by(|&a, &b| both[[a, k]].abs().total_cmp(&both[[b, k]].abs()))
                .unwrap_or(k);
            (0..side + others).for_each(|column| {
                both.entries.swap(k * (side + others) + column, best * (side + others) + column)
            });
            pivots.push(if best == k { both[[k, k]] } else { -both[[k, k]] });
            for row in (k + 1..side).filter(|_| pivots[k] != 0.0) {
                let factor = both[[row, k]] / both[[k, k]];
                (k..side + others)
                    .for_each(|column| both[[row, column]] -= factor * both[[k, column]]);
            }
        }
        for (row, column) in
            (0..side).rev().flat_map(|row| (side..side + others).map(move |column| (row, column)))
        {
            let known: f64 = (row + 1..side).map(|k| both[[row, k]] * both[[k, column]]).sum();
            both[[row, column]] = (both[[row, column]] - known) / both[[row, row]];
        }
        (Self::new(sides.sides, |[row, column]| both[[row, side + column]]), pivots)
    }

    /// The lower Cholesky factor of a positive definite matrix.
    pub(super) fn cholesky(&self) -> Self {
        let mut lower = Self::new(self.sides, |_| 0.0);
        for (row, column) in
            (0..self.sides[0]).flat_map(|row| (0..=row).map(move |column| (row, column)))
        {
            let rest = self[[row, column]]
                - (0..column).map(|k| lower[[row, k]] * lower[[column, k]]).sum::<f64>();
            lower[[row, column]] =
                if row == column { rest.sqrt() } else { rest / lower[[column, column]] };
        }
        lower
    }

    /// U, the singular values in falling order, and V, of a matrix with no more columns than rows. A column of U is 0 where its value is.
    pub(super) fn svd(&self) -> (Self, Vec<f64>, Self) {
        let side = self.sides[1];
        // Rows are contiguous, so the columns are turned as rows.
        let (mut turned, mut turns) = (self.transposed(), Self::identity(side));
        for _ in 0..MAX_SWEEPS {
            let mut is_done = true;
            for (p, q) in (0..side).flat_map(|p| (p + 1..side).map(move |q| (p, q))) {
                let dot = |a, b| turned.row(a).zip(turned.row(b)).map(|(x, y)| x * y).sum::<f64>();
                let (first, second, across) = (dot(p, p), dot(q, q), dot(p, q));
                if across.abs() > 4.0 * f64::EPSILON * (first * second).sqrt()
                    && first.min(second) > 1e-100
                {
                    let (sine, cosine) = (0.5 * (2.0 * across / (second - first)).atan()).sin_cos();
                    for matrix in [&mut turned, &mut turns] {
                        for at in 0..matrix.sides[1] {
                            let (x, y) = (matrix[[p, at]], matrix[[q, at]]);
                            (matrix[[p, at]], matrix[[q, at]]) =
                                (cosine * x - sine * y, sine * x + cosine * y);
                        }
                    }
                    is_done = false;
                }
            }
            if is_done {
                break;
            }
        }
        let mut order = Vec::from_iter((0..side).map(|at| (length(turned.row(at)), at)));
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        let left = Self::new(self.sides, |[row, column]| {
            turned[[order[column].1, row]] / order[column].0.max(f64::MIN_POSITIVE)
        });
        let right = Self::new([side; 2], |[row, column]| turns[[order[column].1, row]]);
        (left, order.iter().map(|own| own.0).collect(), right)
    }

    /// The eigenvalues of a symmetric matrix in rising order, and its eigenvectors as columns.
    pub(super) fn eigh(&self) -> (Vec<f64>, Self) {
        // The norm times the identity, less the matrix, has no negative eigenvalue. So its singular vectors are the eigenvectors.
        let shift = self.norm();
        let (_, values, vectors) = Self::new(self.sides, |[row, column]| {
            f64::from(row == column) * shift - self[[row, column]]
        })
        .svd();
        (values.into_iter().map(|value| shift - value).collect(), vectors)
    }
}
