//! Searching and distinct values, as methods of both [`Array`] and [`Expr`].

use crate::array::{Array, Expr, typed};
use crate::error::{Error, Result};
use crate::ops::indexing::{Unique, as_count};
use crate::ops::order::search::SIDE;
use crate::ops::order::{SearchSide, positions_in};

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
        let sorted = sorted
            .as_operand()
            .ok_or_else(|| Error::invalid("searchsorted", "the vector is not stored"))?;
        positions_in(sorted, values, side, device)
    }))
}
