//! Operations that reduce each row, and then map it with the results.

mod algorithms;
mod norm_slopes;
mod norms;
mod slopes;
mod softmax;
mod tuning;

pub use algorithms::add_row_map;
pub(crate) use slopes::Slope;

use crate::extend::{Call, Estimate, Input};
use crate::ops::common::{each_index, position};
use crate::{DType, Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    softmax::register(registry)?;
    norms::register(registry)?;
    slopes::register(registry)?;
    norm_slopes::register(registry)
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
            .map(|index| elements[position(&index, input.shape())].value().cast(real).to_f64())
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
