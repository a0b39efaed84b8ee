//! Sorts, searches and quantiles, as methods of both [`Array`] and [`Expr`].

use super::search::{SIDE, positions_in};
use super::top_k::{K, SMALLEST};
use super::{Quantile, SearchSide, Sort, TopK};
use crate::array::{Array, Context, Expr, Reduce, Request, typed};
use crate::error::{Error, Result};
use crate::ops::indexing::{Unique, as_count};

on_both! {
    /// Sorts. Each takes an axis or a [`Sort`], and is stable. NaNs are equal and above infinity, and -0 equals +0.
    {
        /// The elements in order, with their bits unchanged.
        ///
        /// ```
        /// let x = vkarray::Context::new()?.array(&[3, 1, 2, 9, 8, 7], [2, 3])?;
        /// assert_eq!(x.sort(-1)?.to_vec::<i32>()?, [1, 2, 3, 7, 8, 9]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// A bad axis or option, or as for [`Expr::eval`].
        pub fn sort(&self, sort: impl Into<Sort>) -> Result<Array> {
            let x = Expr::from(self);
            x.context()?.request("vkarray::sort").operand(&x).sort(sort).run()
        }

        /// [`Self::sort`] into `output`, which has exactly this shape and dtype.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn sort_into(&self, sort: impl Into<Sort>, output: &Array) -> Result<()> {
            output.context().request("vkarray::sort").operand(self).sort(sort).run_into(output)
        }

        /// The position that each element of [`Self::sort`] comes from, as i64.
        ///
        /// ```
        /// # use vkarray::{Context, Sort};
        /// let x = Context::new()?.array(&[5, 8, 5, 8, 1], [5])?;
        /// assert_eq!(x.argsort(Sort::along(0).descending())?.to_vec::<i64>()?, [1, 3, 0, 2, 4]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`Self::sort`].
        pub fn argsort(&self, sort: impl Into<Sort>) -> Result<Array> {
            let x = Expr::from(self);
            x.context()?.request("vkarray::argsort").operand(&x).sort(sort).run()
        }

        /// [`Self::argsort`] into `positions`, which has this shape, and is i64 or u32.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn argsort_into(&self, sort: impl Into<Sort>, positions: &Array) -> Result<()> {
            positions.context().request("vkarray::argsort").operand(self).sort(sort).run_into(positions)
        }

        /// The keys in order, and `values`, of the same shape and any dtype, moved as the keys are.
        ///
        /// ```
        /// let gpu = vkarray::Context::new()?;
        /// let (depths, ids) = (gpu.array(&[2.5f32, 0.5, 1.5], [3])?, gpu.array(&[7u32, 8, 9], [3])?);
        /// let (_, nearest_first) = depths.sort_by_key(&ids, 0)?;
        /// assert_eq!(nearest_first.to_vec::<u32>()?, [8, 9, 7]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// The shapes differ, or as for [`Self::sort`].
        pub fn sort_by_key(&self, values: impl Into<Expr>, sort: impl Into<Sort>) -> Result<(Array, Array)> {
            let keys = Expr::from(self);
            keys.context()?.request("vkarray::sort_by_key").operand(&keys).operand(values).sort(sort).run_pair()
        }

        /// [`Self::sort_by_key`] into two arrays of exactly the results' shape and dtypes.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn sort_by_key_into(&self, values: impl Into<Expr>, sort: impl Into<Sort>, sorted_keys: &Array, sorted_values: &Array) -> Result<()> {
            let request = sorted_keys.context().request("vkarray::sort_by_key");
            request.operand(self).operand(values).sort(sort).run_all_into(&[sorted_keys, sorted_values])
        }

        /// The `k` greatest elements along an axis, from the greatest on, and their positions as i64. They are the
        /// first of a descending sort, but a long axis is read once and is not sorted.
        ///
        /// ```
        /// let x = vkarray::Context::new()?.array(&[4, 9, 1, 7], [4])?;
        /// let (values, positions) = x.top_k(2, 0)?;
        /// assert_eq!((values.to_vec::<i32>()?, positions.to_vec::<i64>()?), (vec![9, 7], vec![1, 3]));
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// The axis has fewer than `k` elements, or as for [`Self::sort`].
        pub fn top_k(&self, k: usize, along: impl Into<TopK>) -> Result<(Array, Array)> {
            let x = Expr::from(self);
            top_k(x.context()?, &x, k, along.into()).run_pair()
        }

        /// [`Self::top_k`] into arrays of exactly the results' shape. `positions` is i64 or u32.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn top_k_into(&self, k: usize, along: impl Into<TopK>, values: &Array, positions: &Array) -> Result<()> {
            top_k(values.context(), &self.into(), k, along.into()).run_all_into(&[values, positions])
        }
    }
}

impl Array {
    /// Puts the elements in order.
    ///
    /// # Errors
    /// As for [`Self::sort_into`].
    pub fn sort_in_place(&self, sort: impl Into<Sort>) -> Result<()> {
        Expr::current(self).sort_into(sort, self)
    }

    /// Puts these keys in order, and moves `values` with them.
    ///
    /// # Errors
    /// As for [`Self::sort_by_key_into`].
    pub fn sort_by_key_in_place(&self, values: &Self, sort: impl Into<Sort>) -> Result<()> {
        Expr::current(self).sort_by_key_into(Expr::current(values), sort, self, values)
    }
}

fn top_k<'a>(context: &'a Context, x: &Expr, k: usize, along: TopK) -> Request<'a> {
    let request = context.request("vkarray::top_k").operand(x).reduce(along.reduce);
    request.with(&K, k).with(&SMALLEST, along.smallest)
}

on_both! {
    /// Searching, and distinct values. The order is that of [`Self::sort`].
    {
        /// Where each of `values` would go in this sorted vector, as i64. Any two dtypes compare exactly. It fuses,
        /// as a function does. If the vector is not sorted, a position is still from 0 to its length.
        ///
        /// ```
        /// # use vkarray::{Context, SearchSide};
        /// let gpu = Context::new()?;
        /// let (edges, x) = (gpu.array(&[0, 10, 20], [3])?, gpu.array(&[-1.5f32, 10.0, 25.0], [3])?);
        /// assert_eq!(edges.searchsorted(&x, SearchSide::Right).eval()?.to_vec::<i64>()?, [0, 2, 3]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        pub fn searchsorted(&self, values: impl Into<Expr>, side: SearchSide) -> Expr {
            search(&self.into(), &values.into(), side).unwrap_or_else(Expr::failed)
        }

        /// [`Self::searchsorted`] into `positions`, which has the shape of `values`, and is i64 or u32.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn searchsorted_into(&self, values: impl Into<Expr>, side: SearchSide, positions: &Array) -> Result<()> {
            let request = positions.context().request("vkarray::searchsorted");
            request.operand(self).operand(values).with(&SIDE, side).run_into(positions)
        }

        /// The distinct values among all elements. Of those that are equal, the first stands for the rest.
        ///
        /// ```
        /// let (values, counts) = vkarray::Context::new()?.array(&[3, 1, 3, 3], [4])?.unique()?.cut()?;
        /// assert_eq!((values.to_vec::<i32>()?, counts.to_vec::<i64>()?), (vec![1, 3], vec![1, 3]));
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`Expr::eval`].
        pub fn unique(&self) -> Result<Unique> {
            let x = Expr::from(self);
            Unique::of(&x.context()?.request("vkarray::unique").operand(&x))
        }

        /// [`Self::unique`] into two vectors with as many elements as this, and `count`, which has one. The last two
        /// are both i64, or both u32.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn unique_into(&self, values: &Array, counts: &Array, count: &Array) -> Result<()> {
            values.context().request("vkarray::unique").operand(self).run_all_into(&[values, counts, &as_count(count)?])
        }
    }
}

fn search(sorted: &Expr, values: &Expr, side: SearchSide) -> Result<Expr> {
    let number = values.as_number();
    let (sorted, values) = (sorted.meeting(values.dtype()?), values.meeting(sorted.dtype()?));
    let sorted = sorted.stop_gradient().stored()?;
    let values = match number {
        Some(number) => Expr::operand(sorted.context(), typed(number)?),
        None => values.stop_gradient(),
    };
    Ok(Expr::by_recipe([sorted.into(), values], move |[sorted, values], device| {
        let unstored = || Error::invalid("searchsorted", "the vector is not stored");
        positions_in(sorted.as_operand().ok_or_else(unstored)?, values, side, device)
    }))
}

operation_methods! {
    /// The middle element, or halfway between the two. It takes axes or a [`Reduce`], and has the dtype of a mean. It
    /// is NaN if there is no element, or a NaN that is not skipped.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[7, 1, 4, 2], [4])?;
    /// assert_eq!(x.median(..)?.item::<f64>()?, 3.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn median, median_into(reduce: impl Into<Reduce>) |request| request.reduce(reduce);
}

on_both! {
    /// Quantiles. Each takes axes or a [`Reduce`], and has the dtype of a mean. It is NaN if there is no element, or
    /// a NaN that is not skipped.
    {
        /// The value that has a share `q` of the elements below it. A list of q adds a first axis.
        ///
        /// ```
        /// # use vkarray::{Context, QuantileMethod, Quantile};
        /// let x = Context::new()?.array(&[40.0f32, 10.0, 30.0, 20.0], [4])?;
        /// assert_eq!(x.quantile([0.25, 0.75], ..)?.to_vec::<f32>()?, [17.5, 32.5]);
        /// assert_eq!(x.quantile(Quantile::at(0.25).method(QuantileMethod::Higher), ..)?.item::<f32>()?, 20.0);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// A q is outside 0 to 1, or as for [`Self::median`].
        pub fn quantile(&self, q: impl Into<Quantile>, reduce: impl Into<Reduce>) -> Result<Array> {
            let x = Expr::from(self);
            q.into().request(x.context()?, &x).reduce(reduce).run()
        }

        /// [`Self::quantile`] into `output`, which has exactly the result's shape and dtype.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn quantile_into(&self, q: impl Into<Quantile>, reduce: impl Into<Reduce>, output: &Array) -> Result<()> {
            q.into().request(output.context(), &self.into()).reduce(reduce).run_into(output)
        }
    }
}
