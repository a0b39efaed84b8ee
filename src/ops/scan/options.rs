//! The options of a scan.

use crate::array::{Reduce, Request};
use crate::dtype::DType;
use crate::launch::Accuracy;
use crate::registry::{Param, Parameter, Signature};

pub(in crate::ops) static EXCLUSIVE: Param<bool> = Param::new(|| Parameter::flag("exclusive"));
pub(in crate::ops) static REVERSE: Param<bool> = Param::new(|| Parameter::flag("reverse"));

impl Signature {
    /// Makes it the signature of a scan. That takes one axis, by default the last, and the flags `exclusive` and
    /// `reverse`. A dtype that the call asks for converts the first input, as it does for a reduction.
    pub fn scanning(self) -> Self {
        Self {
            converts_elements: true,
            ..self.parameter(&EXCLUSIVE).parameter(&REVERSE).along_axis(-1)
        }
    }
}

/// The axis and options of a scan. Where the axis is all that is needed, pass it alone.
///
/// ```
/// # use vkarray::{Accuracy, Context, Scan};
/// # fn main() -> vkarray::Result<()> {
/// let x = Context::new()?.array(&[1.0f32, 2.0, 4.0], [3])?;
/// let later = x.cumsum(Scan::along(0).exclusive().reverse().accuracy(Accuracy::Exact))?;
/// assert_eq!(later.to_vec::<f32>()?, [6.0, 4.0, 0.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    reduce: Reduce,
    exclusive: bool,
    reverse: bool,
}

impl Scan {
    /// Along this axis.
    pub fn along(axis: isize) -> Self {
        Self { reduce: Reduce::over(axis), exclusive: false, reverse: false }
    }

    /// Leaves each element out of its own result. The first result is that of no elements: 0, 1, or for
    /// an extreme, the far end of the dtype.
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, ..self }
    }

    /// Starts from the end of the axis.
    pub fn reverse(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Leaves NaNs out.
    pub fn skip_nan(self) -> Self {
        Self { reduce: self.reduce.skip_nan(), ..self }
    }

    /// Converts each element to `dtype` first, and gives a result of that dtype.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { reduce: self.reduce.dtype(dtype), ..self }
    }

    /// Asks for this level, in place of the context's.
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self { reduce: self.reduce.accuracy(accuracy), ..self }
    }
}

impl From<isize> for Scan {
    fn from(axis: isize) -> Self {
        Self::along(axis)
    }
}

impl Request<'_> {
    /// Sets the axis and the options of a scan.
    pub fn scan(self, scan: impl Into<Scan>) -> Self {
        let Scan { reduce, exclusive, reverse } = scan.into();
        let flags = [(&EXCLUSIVE, exclusive), (&REVERSE, reverse)]
            .into_iter()
            .filter(|&(_, is_set)| is_set);
        flags.fold(self.reduce(reduce), |request, (flag, is_set)| request.with(flag, is_set))
    }
}
