//! A sparse matrix, and the rounds of conjugate gradients on it.

use vkarray::{Array, Context, Expr, Reduce, Result};

/// A matrix in compressed rows: row i has the entries from `offsets[i]` up to `offsets[i + 1]`.
pub(crate) struct Sparse {
    values: Array,
    columns: Array,
    offsets: Array,
}

/// The entries of a row, as columns and values, for one implicit step of diffusion on a square grid with this `side`.
pub(crate) fn diffusion_row(side: usize, row: usize) -> impl Iterator<Item = (usize, f32)> {
    let (y, x) = (row / side, row % side);
    let neighbours = [(y.wrapping_sub(1), x), (y, x.wrapping_sub(1)), (y, x + 1), (y + 1, x)];
    let inside = neighbours.into_iter().filter(move |&(y, x)| y < side && x < side);
    inside.map(move |(y, x)| (y * side + x, -1.0)).chain([(row, 5.0)])
}

impl Sparse {
    pub(crate) fn diffusion(gpu: &Context, side: usize) -> Result<Self> {
        let (mut values, mut columns, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
        for row in 0..side * side {
            for (column, value) in diffusion_row(side, row) {
                values.push(value);
                columns.push(column as u32);
            }
            offsets.push(values.len() as u32);
        }
        Ok(Self {
            values: gpu.array(&values, [values.len()])?,
            columns: gpu.array(&columns, [columns.len()])?,
            offsets: gpu.array(&offsets, [offsets.len()])?,
        })
    }

    fn times(&self, x: &Array) -> Result<Array> {
        let rows =
            Reduce::over(0).within(self.offsets.slice(0, ..-1)?, self.offsets.slice(0, 1..)?);
        (&self.values * x.take(0, &self.columns)).sum(rows)
    }
}

/// What one round hands to the next. A loop's body writes these in place.
pub(crate) struct Solver {
    pub(crate) solution: Array,
    /// The squared length of the residual.
    pub(crate) error: Array,
    residual: Array,
    direction: Array,
}

impl Solver {
    /// Starts from a solution of zeros, for the right side `b`.
    pub(crate) fn new(b: &Array) -> Result<Self> {
        let copy = || Expr::from(b).eval();
        let solution = b.context().zeros(b.shape(), b.dtype())?;
        Ok(Self { solution, error: b.dot(b, 0)?, residual: copy()?, direction: copy()? })
    }

    pub(crate) fn round(&self, matrix: &Sparse) -> Result<()> {
        let Self { solution, error, residual, direction } = self;
        let image = matrix.times(direction)?;
        let step = (error / direction.dot(&image, 0)?).eval()?;
        solution.add_in_place(&step * direction)?;
        residual.sub_in_place(&step * image)?;
        let next = residual.dot(residual, 0)?;
        direction.assign(residual + &next / error * direction)?;
        error.assign(next)
    }
}
