//! Operations that reduce each row, and then map it with the results.

mod algorithms;
mod methods;
mod norm_slopes;
mod norms;
pub(super) mod rules;
mod slopes;
mod softmax;
mod tuning;

pub use algorithms::add_row_map;
pub use methods::Norm;
pub(super) use norms::normalising;
pub(crate) use slopes::Slope;

use crate::extend::{Call, Estimate, Input};
use crate::ops::common::{each_index, position};
use crate::ops::reduce::{bounded, least_normal};
use crate::{DType, Registry, Result, Scalar};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    softmax::register(registry)?;
    norms::register(registry)?;
    slopes::register(registry)?;
    norm_slopes::register(registry)
}

/// Whether the elements are integers that `real` may not hold.
fn rounds_integers(call: &Call<'_>, real: DType) -> bool {
    let dtype = call.input().dtype();
    !dtype.is_float() && dtype.size() >= real.size()
}

/// For the references of operations that no offset changes: the inputs, with each integer of the first measured
/// from the greatest of its row, so that rounding it loses nothing that matters.
fn from_the_top(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let mut inputs = inputs.to_vec();
    if call.input().dtype().is_float() {
        return inputs;
    }
    let x = &mut inputs[0];
    for row in call.options().axes.lines(call.input().shape()) {
        let top = row.iter().map(|&at| x[at].value().to_integer()).max().unwrap_or(0);
        for at in row {
            x[at] = Estimate::exact(Scalar::Integer(x[at].value().to_integer() - top));
        }
    }
    inputs
}

/// Builds a reference row by row. `of_row` gets a row of each input, broadcast to the first and
/// converted to `real`, and gives each result with its tolerance.
fn by_rows(
    call: &Call<'_>,
    inputs: &[Vec<Estimate>],
    real: DType,
    of_row: impl Fn(&[Vec<f64>]) -> Vec<(f64, f64)>,
) -> Vec<Vec<Estimate>> {
    let (shape, mut results) = (call.input().shape(), inputs[0].clone());
    let to_real = |element: Estimate| match element.value() {
        Scalar::Integer(whole) => whole as f64,
        other => other.cast(real).to_f64(),
    };
    let broadcast = |(elements, input): (&Vec<Estimate>, &Input)| {
        each_index(shape).map(|index| to_real(elements[position(&index, input.shape())])).collect()
    };
    let inputs: Vec<Vec<_>> = inputs.iter().zip(call.inputs()).map(broadcast).collect();
    for row in call.options().axes.lines(shape) {
        let rows: Vec<_> =
            inputs.iter().map(|elements| row.iter().map(|&at| elements[at]).collect()).collect();
        for (&at, (value, tolerance)) in row.iter().zip(of_row(&rows)) {
            results[at] = estimate(value, tolerance, real);
        }
    }
    vec![results]
}

/// `value` within `tolerance`, which is widened because a driver may flush a tiny term to zero.
fn estimate(value: f64, tolerance: f64, real: DType) -> Estimate {
    bounded(value, tolerance + 4.0 * least_normal(real))
}
