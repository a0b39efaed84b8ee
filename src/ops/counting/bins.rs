//! The options of a histogram.

use super::histogram::{BIN_COUNT, GIVEN_EDGES, RANGE};
use crate::array::{Array, Context, Expr, Reduce, Request};
use crate::launch::Accuracy;
use crate::layout::Axes;

/// The bins and options of a [histogram](Array::histogram). For bins over the range of the finite elements, pass
/// their number alone.
#[derive(Clone, Debug)]
#[must_use]
pub struct Bins {
    count: usize,
    range: Option<[f64; 2]>,
    pub(crate) edges: Option<Array>,
    pub(crate) weights: Option<Expr>,
    pub(crate) reduce: Reduce,
}

impl Bins {
    /// This many bins, evenly spaced.
    pub fn even(count: usize) -> Self {
        Self { count, range: None, edges: None, weights: None, reduce: Reduce::all() }
    }

    /// The bins between neighbours in a vector of rising edges.
    pub fn between(edges: &Array) -> Self {
        Self { edges: Some(edges.clone()), ..Self::even(1) }
    }

    /// Spreads the bins from `low` to `high`.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some([low, high]), ..self }
    }

    /// Spreads the bins over a range that is on the device, as a vector of its two ends. If the ends are reversed or
    /// not finite, the edges are NaN and nothing is counted.
    pub fn range_from(self, ends: &Array) -> Self {
        Self { edges: Some(ends.clone()), ..self }
    }

    /// Counts along these axes only, so that there is a histogram for each channel. All share their edges.
    pub fn over(mut self, axes: impl Into<Axes>) -> Self {
        self.reduce.axes = axes.into();
        self
    }

    /// Gives each bin the sum of its elements' weights, which broadcast to the elements.
    pub fn weights(self, weights: impl Into<Expr>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }

    /// Asks for this level for the sums of weights, in place of the context's.
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self { reduce: self.reduce.accuracy(accuracy), ..self }
    }

    pub(crate) fn request<'a>(self, context: &'a Context, x: &Expr) -> Request<'a> {
        let request = context.request("vkarray::histogram").operand(x).reduce(self.reduce);
        let mut request = request.with(&BIN_COUNT, self.count);
        if let Some(range) = self.range {
            request = request.with(&RANGE, range);
        }
        if let Some(weights) = self.weights {
            request = request.weights(weights);
        }
        if let Some(edges) = self.edges { request.input(GIVEN_EDGES, edges) } else { request }
    }
}

impl From<usize> for Bins {
    fn from(count: usize) -> Self {
        Self::even(count)
    }
}
