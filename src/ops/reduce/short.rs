//! A reduction over a short axis, as steps of an expression.

use super::Statistic::{self, All, Any, Max, Mean, Min, Sum};
use crate::extend::functions::{
    ADD, AND, CLAMP, DIV, IS_FINITE, MAXIMUM, MINIMUM, MUL, OR, SELECT, SQUARE,
};
use crate::extend::{AxisSet, Function, Input, Operand, Typing};
use crate::launch::Joiner;
use crate::ops::elementwise::functions::SHADERS;
use crate::{Accuracy, DType, Result, Scalar};
use std::cmp::Ordering;

/// The most elements of an output, for a reduction that may become steps.
pub(in crate::ops) const MAX_SHORT: usize = 16;
/// The most nodes of all the elements' expressions together.
const MAX_NODES: usize = 512;

/// The lesser and the greater of two floats, as `min` and `max` give them.
static LEAST: Function =
    Function::new("least", 2, Typing::Order, &SHADERS, |x, _| extreme(x, Ordering::Less))
        .costing(2)
        .on_bits(true);
static GREATEST: Function =
    Function::new("greatest", 2, Typing::Order, &SHADERS, |x, _| extreme(x, Ordering::Greater))
        .costing(2)
        .on_bits(true);

fn extreme(x: &[Scalar], wanted: Ordering) -> Scalar {
    let (a, b) = (x[0].to_f64(), x[1].to_f64());
    if a.is_nan() || (!b.is_nan() && a.total_cmp(&b) == wanted) { x[0] } else { x[1] }
}

impl Statistic {
    /// Whether [`Self::as_steps`] meets `level` for elements of `dtype`.
    pub(in crate::ops) fn has_steps(self, dtype: DType, level: Accuracy) -> bool {
        match self {
            Any | All => true,
            // The bits of a NaN would differ.
            Min | Max => !dtype.is_float() || level < Accuracy::Exact,
            Sum => !dtype.is_float() || level == Accuracy::Fast,
            Mean => dtype.is_float() && level == Accuracy::Fast,
            _ => false,
        }
    }

    /// The statistic of `x` over its short `axes`, which the result lacks. It is `None` if that would be too long.
    pub(in crate::ops) fn as_steps(self, x: &Input, axes: AxisSet) -> Result<Option<Input>> {
        if axes.count(x.shape()) * x.program.nodes.len() > MAX_NODES {
            return Ok(None);
        }
        let mut terms = vec![x.clone()];
        for (dropped, axis) in axes.iter().enumerate() {
            let each = |term: Input| {
                (0..x.shape()[axis])
                    .map(move |at| term.clone().index((axis - dropped) as isize, at as isize))
            };
            terms = terms.into_iter().flat_map(each).collect::<Result<_>>()?;
        }
        let (function, dtype) = match self {
            Min => (if x.dtype().is_float() { &LEAST } else { &MINIMUM }, x.dtype().arithmetic()),
            Max => {
                (if x.dtype().is_float() { &GREATEST } else { &MAXIMUM }, x.dtype().arithmetic())
            }
            Any => (&OR, DType::Bool),
            All => (&AND, DType::Bool),
            _ => (&ADD, Sum.result_dtype(x.dtype().arithmetic())),
        };
        let mut steps = Steps { joiner: Joiner::new(&axes.reduce(x.shape(), false)), dtype };
        let terms = Vec::from_iter(terms.iter().map(|term| steps.element(term)));
        let mut result = steps.pairwise(function, &terms);
        if matches!(self, Sum | Mean) && dtype.is_float() && x.last_function() != Some(&SQUARE) {
            // A sum starts from 0, so it is never -0. Nor is a square.
            result = steps.with(&ADD, result, 0.0);
        }
        if self == Mean {
            result = steps.mean(result, &terms);
        }
        Ok(Some(steps.joiner.finish(&mut [result])))
    }
}

/// An expression under construction, whose steps compute in one dtype.
struct Steps {
    joiner: Joiner,
    dtype: DType,
}

impl Steps {
    fn element(&mut self, term: &Input) -> u32 {
        let node = self.joiner.copy_whole(term);
        self.joiner.stored_as(node, self.dtype)
    }

    fn number(&mut self, value: f64) -> u32 {
        self.joiner.read(Operand::number(Scalar::Float(value), self.dtype))
    }

    fn with(&mut self, function: &'static Function, node: u32, number: f64) -> u32 {
        let arguments = [node, self.number(number)];
        self.joiner.apply(function, &arguments, self.dtype)
    }

    fn pairwise(&mut self, function: &'static Function, terms: &[u32]) -> u32 {
        if let [only] = terms {
            return *only;
        }
        let (first, second) = terms.split_at(terms.len() / 2);
        let halves = [self.pairwise(function, first), self.pairwise(function, second)];
        self.joiner.apply(function, &halves, self.dtype)
    }

    /// The mean of `terms`, which have this `sum`. If that has overflowed, they are added again, scaled down.
    fn mean(&mut self, sum: u32, terms: &[u32]) -> u32 {
        let (dtype, room) = (self.dtype, MAX_SHORT as f64);
        let share = self.number(1.0 / room);
        let scaled = Vec::from_iter(
            terms.iter().map(|&term| self.joiner.apply(&MUL, &[term, share], dtype)),
        );
        let (scaled, is_plain) =
            (self.pairwise(&ADD, &scaled), self.joiner.apply(&IS_FINITE, &[sum], dtype));
        let total = self.joiner.apply(&SELECT, &[is_plain, sum, scaled], dtype);
        let mean = self.with(&DIV, total, terms.len() as f64);

        // Rounding alone must not take the mean of finite elements to infinity.
        let greatest = if dtype == DType::F64 { f64::MAX } else { f32::MAX.into() };
        let arguments =
            [self.with(&MUL, mean, room), self.number(-greatest), self.number(greatest)];
        let arguments = [
            self.joiner.apply(&IS_FINITE, &[mean], dtype),
            self.joiner.apply(&CLAMP, &arguments, dtype),
            mean,
        ];
        let large = self.joiner.apply(&SELECT, &arguments, dtype);
        self.joiner.apply(&SELECT, &[is_plain, mean, large], dtype)
    }
}
