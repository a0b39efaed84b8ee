//! The methods for small matrices and for vectors.

use super::cross::CROSS;
use crate::extend::Options;
use crate::graph::Node;
use crate::{Array, Axes, Expr, Reduce, Result};

operation_methods! {
    /// The determinant of each matrix on the last two axes, which are at most 64 long. It is NaN for a matrix that is not finite.
    ///
    /// ```
    /// let a = vkarray::Context::new()?.array(&[1.0f32, 2.0, 4.0, 2.0], [2, 2])?;
    /// assert_eq!(a.det()?.item::<f32>()?, -6.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn det, det_into() |request| request;
    /// The inverse of each matrix. One that has a pivot of 0, or is not finite, gives NaN throughout.
    ///
    /// ```
    /// let a = vkarray::Context::new()?.array(&[2.0f32, 0.0, 1.0, 4.0], [2, 2])?;
    /// assert_eq!(a.inv()?.to_vec::<f32>()?, [0.5, 0.0, -0.125, 0.25]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn inv, inv_into() |request| request;
    /// The x for which each matrix times x is `b`. That is a vector only if it has one axis, and batches broadcast. NaN is given as by [`Self::inv`], and for
    /// a column of `b` that is not finite.
    ///
    /// ```
    /// # let gpu = vkarray::Context::new()?;
    /// let (a, b) = (gpu.array(&[2.0f32, 0.0, 1.0, 4.0], [2, 2])?, gpu.array(&[2.0f32, 9.0], [2])?);
    /// assert_eq!(a.solve(&b)?.to_vec::<f32>()?, [1.0, 2.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn solve, solve_into(b: impl Into<Expr>) |request| request.operand(b);
    /// The lower Cholesky factor of each symmetric matrix, of which only the lower triangle is read. One that is not positive definite gives NaN throughout.
    ///
    /// ```
    /// let a = vkarray::Context::new()?.array(&[4.0f32, 2.0, 2.0, 10.0], [2, 2])?;
    /// assert_eq!(a.cholesky()?.to_vec::<f32>()?, [2.0, 0.0, 1.0, 3.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn cholesky, cholesky_into() |request| request;
    /// The Euclidean length over some axes, which is right whenever it fits. Integers give f32.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[3.0f32, 4.0, 0.0, 1e30], [2, 2])?;
    /// assert_eq!(x.norm(-1)?.to_vec::<f32>()?, [5.0, 1e30]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn norm, norm_into(reduce: impl Into<Reduce>) |request| request.reduce(reduce);
    /// The elements over their [`Self::norm`] along `axes`. A zero vector stays zero.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[3.0f32, 4.0, 0.0, 0.0], [2, 2])?;
    /// assert_eq!(x.normalize(-1)?.to_vec::<f32>()?, [0.6, 0.8, 0.0, 0.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn normalize, normalize_into(axes: impl Into<Axes>) |request| request.reduce(axes.into());
}

/// What [`Array::svd`] gives. For a matrix of m × n, k is the lesser of the two, and the matrix is `u` times the diagonal matrix of `s` times `vh`.
#[derive(Clone, Debug)]
pub struct Svd {
    /// The left singular vectors, as the columns of m × k.
    pub u: Array,
    /// The k singular values, in falling order.
    pub s: Array,
    /// The right singular vectors, as the rows of k × n.
    pub vh: Array,
}

on_both! {{
    /// The eigenvalues of each symmetric matrix in rising order, and its eigenvectors as columns. Only the lower triangle is read. The entry of greatest
    /// magnitude in each vector is positive.
    ///
    /// ```
    /// let a = vkarray::Context::new()?.array(&[2.0f32, 1.0, 1.0, 2.0], [2, 2])?;
    /// let (values, vectors) = a.eigh()?;
    /// assert_eq!((values.to_vec::<f32>()?, vectors.shape()), (vec![1.0, 3.0], &[2, 2][..]));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// The matrices are not square or are larger than 64 × 64, or as for [`Expr::eval`].
    pub fn eigh(&self) -> Result<(Array, Array)> {
        let a = Expr::from(self);
        a.context()?.request("vkarray::eigh").operand(&a).run_pair()
    }

    /// [`Self::eigh`] into arrays that have exactly the results' shapes and dtype.
    ///
    /// # Errors
    /// Also if an output differs or cannot be written.
    pub fn eigh_into(&self, values: &Array, vectors: &Array) -> Result<()> {
        values.context().request("vkarray::eigh").operand(self).run_all_into(&[values, vectors])
    }

    /// The thin singular value decomposition of each matrix. The vectors are orthonormal for repeated values and for zeros too.
    ///
    /// ```
    /// let a = vkarray::Context::new()?.array(&[2.0f32, 0.0, 0.0, -5.0], [2, 2])?;
    /// let vkarray::Svd { u, s, vh } = a.svd()?;
    /// assert_eq!(s.to_vec::<f32>()?, [5.0, 2.0]);
    /// assert_eq!((u * s).matmul(&vh)?.to_vec::<f32>()?, a.to_vec::<f32>()?);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// There are no matrices or they are larger than 64 × 64, or as for [`Expr::eval`].
    pub fn svd(&self) -> Result<Svd> {
        let a = Expr::from(self);
        let mut results = a.context()?.request("vkarray::svd").operand(&a).run_all()?;
        Ok(Svd { vh: results.swap_remove(2), s: results.swap_remove(1), u: results.swap_remove(0) })
    }

    /// [`Self::svd`] into arrays that have exactly the results' shapes and dtype.
    ///
    /// # Errors
    /// Also if an output differs or cannot be written.
    pub fn svd_into(&self, outputs: &Svd) -> Result<()> {
        outputs.u.context().request("vkarray::svd").operand(self).run_all_into(&[&outputs.u, &outputs.s, &outputs.vh])
    }

    /// The cross product of the vectors on the last axis, which has 3 entries in both. The other axes broadcast.
    ///
    /// ```
    /// # let gpu = vkarray::Context::new()?;
    /// let (x, y) = (gpu.array(&[1, 0, 0], [3])?, gpu.array(&[0, 2, 0], [3])?);
    /// assert_eq!(x.cross(&y).to_vec::<i32>()?, [0, 0, 2]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn cross(&self, other: impl Into<Expr>) -> Expr {
        Expr::derived([Expr::from(self).stored_if_long(), other.into().stored_if_long()], |nodes| Node::formula(&CROSS, Options::default(), nodes))
    }
}}
