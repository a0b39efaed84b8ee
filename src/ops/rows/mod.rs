//! Operations that reduce each row, and then map it with the results.

mod algorithms;
mod encode;
mod methods;
mod norm_slopes;
mod norms;
mod options;
mod rules;
mod slopes;
mod softmax;
mod tuning;

pub use algorithms::add_row_map;
pub(super) use norms::normalising;
pub use options::Norm;
pub(crate) use slopes::Slope;

use crate::extend::{Call, Estimate, Input};
use crate::ops::common::{each_index, position};
use crate::{DType, Registry, Result, Scalar};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    softmax::register(registry)?;
    norms::register(registry)?;
    slopes::register(registry)?;
    norm_slopes::register(registry)?;
    rules::register(registry)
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
    let (x, input) = (&mut inputs[0], call.input());
    for row in
        call.options().axes.lines(input.shape()).into_iter().filter(|_| !input.dtype().is_float())
    {
        let top = row.iter().map(|&at| x[at].value().to_integer()).max().unwrap_or(0);
        for at in row {
            x[at] = Estimate::exact(Scalar::Integer(x[at].value().to_integer() - top));
        }
    }
    inputs
}

/// For the references: `of_row` gets a row of each input, broadcast to the first and converted to `real`.
fn by_rows(
    call: &Call<'_>,
    inputs: &[Vec<Estimate>],
    real: DType,
    of_row: impl Fn(&[Vec<f64>]) -> Vec<(f64, f64)>,
) -> Vec<Vec<Estimate>> {
    let (shape, mut results) = (call.input().shape(), inputs[0].clone());
    let broadcast = |(elements, input): (&Vec<Estimate>, &Input)| {
        each_index(shape)
            .map(|index| match elements[position(&index, input.shape())].value() {
                Scalar::Integer(whole) => whole as f64,
                other => other.cast(real).to_f64(),
            })
            .collect()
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

fn estimate(value: f64, tolerance: f64, real: DType) -> Estimate {
    // Below this, a driver may flush a value.
    let least = libm::scalbn(4.0, real.float_format().1);
    if value.is_finite() {
        Estimate::within(value, tolerance + least)
    } else {
        Estimate::exact(value)
    }
}
