//! What is computed.

use super::{Call, Options};
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::Input;
use crate::program::{Estimate, Function};

/// How an operation's result depends on its input, and so how a call may be fused and split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// One function of each element. It can be split anywhere.
    Function(&'static Function),
    /// Any expression of each element. It can be split anywhere.
    Map,
    /// One argument, reduced over the call's axes. It can be split along the kept axes, and along
    /// the reduced ones by merging states.
    Reduction,
    /// Anything else. It gets its operands stored and not broadcast, and its algorithms do their own
    /// splitting. Host numbers arrive as bool, i64, u64 or f64.
    Whole {
        /// The number of operands.
        arity: usize,
    },
}

impl Kind {
    pub(crate) fn is_elementwise(self) -> bool {
        matches!(self, Self::Function(_) | Self::Map)
    }
}

/// Says what is computed; its [`Algorithm`](super::Algorithm)s say how.
pub trait Operation: Send + Sync + 'static {
    /// The name that it is called by.
    fn name(&self) -> &str;

    /// How its result depends on its input.
    fn kind(&self) -> Kind;

    /// Whether a caller may give it a mean. See [`Options::centre`] and [`Options::mean`].
    fn takes_mean(&self) -> bool {
        false
    }

    /// The shape and the dtype of the result. They must not depend on the device.
    ///
    /// # Errors
    /// Whatever makes the call meaningless.
    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)>;

    /// What the host expects for one output, from the elements of the input that go into it, in
    /// row-major order. A separate [`Options::mean`] comes last. There is more than one value only if the result has an extra last axis.
    /// A [`Kind::Whole`] gets all its operands' elements, one operand after another, and gives all
    /// of its result.
    ///
    /// This is for checking algorithms, and never gives a caller a result.
    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate>;
}
