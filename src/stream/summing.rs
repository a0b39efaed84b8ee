//! The settings that partial statistics and partial covariances have in common.

use crate::array::{Expr, Reduce};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::kinds::{START, WEIGHTS};
use crate::ops::reduce::{DDOF, STATED_WEIGHTING, Weighting};

/// How elements enter the exact sums, and how results are derived from those. The first chunk fixes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Summing {
    /// The dtype of the elements, after any conversion.
    pub(super) dtype: DType,
    /// Whether chunks are converted to `dtype`, which the results then have too.
    pub(super) converts: bool,
    pub(super) weights: Option<DType>,
    /// `None` until the caller says what float weights stand for.
    pub(super) weighting: Option<Weighting>,
    pub(super) skip_nan: bool,
    pub(super) ddof: u32,
}

impl Summing {
    /// The settings that `reduce` asks for, with elements of `dtype` and weights of the dtype `weights`.
    pub(super) fn new(dtype: DType, weights: Option<DType>, reduce: &Reduce) -> Self {
        let weighting = Weighting::of(weights, STATED_WEIGHTING.among(&reduce.parameters));
        let (converts, ddof) = (reduce.dtype.is_some(), DDOF.among(&reduce.parameters));
        Self { dtype, converts, weights, weighting, skip_nan: reduce.skip_nan, ddof }
    }

    /// Records what the weights stand for, unless that contradicts what is known already.
    pub(super) fn with_weighting(self, stated: Option<Weighting>) -> Result<Self> {
        let stated = Weighting::of(self.weights, stated);
        Ok(Self { weighting: Weighting::joined(self.weighting, stated)?, ..self })
    }

    /// The settings of two merged partial results. An error calls the other one `what`.
    pub(super) fn merged(self, theirs: Self, what: &'static str) -> Result<Self> {
        Error::check_dtype(what, self.dtype, theirs.dtype)?;
        if self != (Self { weighting: self.weighting, ..theirs }) {
            return Err(options_differ());
        }
        self.with_weighting(theirs.weighting)
    }

    /// Whether a ledger ends with the sum of the squared weights, which frequency weights do not need.
    pub(super) fn squares_weights(self) -> bool {
        self.weighting != Some(Weighting::Frequency)
    }
}

pub(super) fn options_differ() -> Error {
    Error::invalid("merge", "the axes, the options or the weights' dtypes differ")
}

/// Refuses what a partial result cannot keep: ranges, and the derivative of a chunk or of weights.
pub(super) fn refuse_unkept(operation: &str, chunk: &Expr, reduce: &Reduce) -> Result<()> {
    if reduce.inputs.get(START).is_some() {
        return Err(Error::invalid(operation, "it takes no ranges"));
    }
    let mut sources = reduce.inputs.get(WEIGHTS).into_iter().chain([chunk]);
    sources.try_for_each(|source| source.refuse_watched(operation))
}
