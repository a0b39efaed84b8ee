//! `histogram`: how many elements lie in each bin, or the sum of their weights.

use super::counters;
use super::edges::{bins_of, edge_dtype};
use super::reference::{expect_bin, expect_edges};
use super::tuning::MAX_NARROW_HISTOGRAM;
use crate::extend::{Call, Estimate, Input, Options, Param, Parameter, Signature, TestCall};
use crate::kinds::WEIGHTS;
use crate::ops::common::class_with;
use crate::ops::definition::{Definition, Results};
use crate::{Error, Registry, Result};

/// The most bins. Twice as many still fit the kernels' signed words.
const MAX_BINS: u32 = 1 << 29;

pub(super) static BIN_COUNT: Param<usize> =
    Param::new(|| Parameter::integer("bins").within(1..=MAX_BINS).default(10).trying([1, 5, 300]));
pub(super) static RANGE: Param<Option<Vec<f64>>> = Param::new(|| {
    let trials = [[-2.0, 3.0], [0.1, 0.1], [-1e-3, 1e4 + 0.5]];
    Parameter::float("range").list().optional().trying(trials)
});
/// The optional input with all the edges, or with the two ends of their range.
pub(super) const GIVEN_EDGES: &str = "edges";

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let mut signature =
        Signature::new(["x"]).optional_input(WEIGHTS).optional_input(GIVEN_EDGES).over_axes(..);
    signature.notes.sums_weights = true;
    let signature = signature.parameter(&BIN_COUNT).parameter(&RANGE);
    let signature = signature.with_index_dtype().results(["counts", "edges"]);
    let general = Definition::new("histogram", signature, results, references);
    let class = |call: &Call<'_>| class_with(call, call.outputs()[1].layout().len());
    registry.add_operation(Definition { test_call, class, ..general })?;
    counters::register(registry, "histogram", bins_of, MAX_NARROW_HISTOGRAM)
}

fn bin_count(inputs: &[Input], options: &Options) -> Result<usize> {
    let edges = options.position(GIVEN_EDGES).map(|at| inputs[at].shape());
    let is_valid = |low: f64, high: f64| low <= high && low.is_finite() && high.is_finite();
    let cause = match (edges, RANGE.of(options).as_deref()) {
        (None, Some(&[low, high])) if is_valid(low, high) => return Ok(BIN_COUNT.of(options)),
        (None | Some([2]), None) => return Ok(BIN_COUNT.of(options)),
        (Some(&[edges]), None) if edges > 2 => return Ok(edges - 1),
        (None, Some(range)) => {
            format!("its range must be two finite numbers, the lesser first, and is {range:?}")
        }
        (Some(_), Some(_)) => "it takes a range or edges, and was given both".to_owned(),
        (Some(shape), None) => {
            format!("its edges must be a vector of two or more, and have shape {shape:?}")
        }
    };
    Err(Error::invalid("histogram", cause))
}
fn results(inputs: &[Input], options: &Options) -> Results {
    let (x, bins) = (&inputs[0], bin_count(inputs, options)?);
    let total = counters::total_dtype(inputs, options, options.axes.count(x.shape()))?;
    let shape = [options.axes.reduce(x.shape(), false), vec![bins]].concat();
    Ok(vec![(shape, total), (vec![bins + 1], edge_dtype(inputs, options, bins))])
}

fn test_call(call: &mut TestCall) {
    let mut shape = call.shape(0).to_vec();
    // Each line has all the bins.
    let mut lines = call.for_reference(100);
    for axis in (0..shape.len()).filter(|&axis| !call.options().axes.contains(axis)) {
        shape[axis] = shape[axis].min(lines);
        lines /= shape[axis].max(1);
    }
    call.set_shape(0, shape.clone());
    call.set_shape(1, shape);

    if call.input_count() > 2 {
        let edges = [2, 3, 40][call.pick(0..3)];
        call.set_shape(2, [edges]);
        call.set_sorted(2);
        call.unset_parameter("range");
    }
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let edges = expect_edges(call, inputs);
    let counts = counters::expect(call, inputs, |x| expect_bin(x, &edges));
    vec![counts, edges.into_iter().map(Estimate::exact).collect()]
}
