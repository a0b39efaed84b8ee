//! The options of sorts and of quantiles.

use super::method::{METHOD, QuantileMethod};
use super::quantile::Q;
use super::sort::{BITS, DESCENDING, NAN_LAST};
use crate::array::{Array, Context, Expr, Reduce, Request};
use crate::registry::Value;

/// The axis and options of a sort. Where the axis is all that is needed, pass it alone.
///
/// ```
/// # use vkarray::{Context, Sort};
/// let gpu = Context::new()?;
/// let (x, count) = (gpu.array(&[1, 3, 2, 9], [4])?, gpu.array(&[3u32], [])?);
/// x.sort_in_place(Sort::along(0).descending().count(&count))?;
/// assert_eq!(x.to_vec::<i32>()?, [3, 2, 1, 9]);
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sort {
    axis: isize,
    descending: bool,
    nan_last: bool,
    bits: Option<u32>,
    count: Option<Array>,
}

impl Sort {
    /// Sorts in rising order along this axis.
    pub fn along(axis: isize) -> Self {
        Self { axis, descending: false, nan_last: false, bits: None, count: None }
    }

    /// Puts the greatest first. Equal elements still keep their order.
    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    /// Puts NaNs last in a descending sort too.
    pub fn nan_last(self) -> Self {
        Self { nan_last: true, ..self }
    }

    /// Orders integer keys by this many of their low bits alone, as an unsigned number. Every 8 bits fewer save a pass.
    pub fn bits(self, bits: u32) -> Self {
        Self { bits: Some(bits), ..self }
    }

    /// Sorts only as many leading elements of a vector as `count`, an integer on the device, says when the sort
    /// runs. The rest stay as they are. A count beyond the vector is taken as its length.
    pub fn count(self, count: &Array) -> Self {
        Self { count: Some(count.clone()), ..self }
    }
}

impl From<isize> for Sort {
    fn from(axis: isize) -> Self {
        Self::along(axis)
    }
}

/// The axis and options of [`top_k`](Array::top_k). Where the axis is all that is needed, pass it alone.
#[derive(Clone, Debug)]
#[must_use]
pub struct TopK {
    pub(crate) reduce: Reduce,
    pub(crate) smallest: bool,
}

impl TopK {
    /// Takes the greatest elements along this axis.
    pub fn along(axis: isize) -> Self {
        Self { reduce: Reduce::over(axis), smallest: false }
    }

    /// Takes the least elements instead, from the least on.
    pub fn smallest(self) -> Self {
        Self { smallest: true, ..self }
    }

    /// Leaves NaNs out. If fewer than k elements remain, the rest are NaN, at position -1.
    pub fn skip_nan(self) -> Self {
        Self { reduce: self.reduce.skip_nan(), ..self }
    }
}

impl From<isize> for TopK {
    fn from(axis: isize) -> Self {
        Self::along(axis)
    }
}

/// Which [quantiles](Array::quantile) to take, and how. For the usual method, pass a number from 0 to 1 alone, or
/// a list of them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Quantile {
    pub(crate) q: Value,
    pub(crate) method: QuantileMethod,
}

impl Quantile {
    /// The quantile at a number from 0 to 1, or at each of a list.
    pub fn at(q: impl Into<Self>) -> Self {
        q.into()
    }

    /// Estimates by this method, in place of [`QuantileMethod::Linear`].
    pub fn method(self, method: QuantileMethod) -> Self {
        Self { method, ..self }
    }

    /// Starts the call that takes these quantiles of `x`.
    pub(crate) fn request<'a>(self, context: &'a Context, x: &Expr) -> Request<'a> {
        context.request("vkarray::quantile").operand(x).with(&Q, self.q).with(&METHOD, self.method)
    }
}

impl From<f64> for Quantile {
    fn from(q: f64) -> Self {
        Self { q: q.into(), method: QuantileMethod::Linear }
    }
}

impl From<&[f64]> for Quantile {
    fn from(qs: &[f64]) -> Self {
        Self { q: qs.to_vec().into(), method: QuantileMethod::Linear }
    }
}

impl<const N: usize> From<[f64; N]> for Quantile {
    fn from(qs: [f64; N]) -> Self {
        qs[..].into()
    }
}

impl Request<'_> {
    /// Sets the axis and the options of a sort, after its operands.
    pub fn sort(self, sort: impl Into<Sort>) -> Self {
        let Sort { axis, descending, nan_last, bits, count } = sort.into();
        let request = self.axis(axis).with(&DESCENDING, descending).with(&NAN_LAST, nan_last);
        let request = bits.into_iter().fold(request, |request, bits| request.with(&BITS, bits));
        count.into_iter().fold(request, Self::operand)
    }
}
