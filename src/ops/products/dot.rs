//! `dot`: the sum of products along some axes.

use super::reference::sum_of_products;
use super::sums::{self, Terms};
use crate::extend::{Call, Encoder, Estimate, Input, Options, Score, Signature};
use crate::ops::definition::{Definition, Results};

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["a", "b"]).broadcast().over_axes(-1).with_keepdims();
    registry.add_operation(Definition::new("dot", signature, results, references))?;
    let terms = |call: &Call<'_>, _: &mut Encoder<'_>| Ok(vec![Terms::of_dot(call)]);
    let multiplications = |call: &Call<'_>| call.input().shape().iter().product();
    sums::register(registry, "dot", terms, multiplications, |_| Score::Good)
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let shape = options.axes.reduce(inputs[0].shape(), options.keepdims);
    Ok(vec![(shape, sums::result_dtype("dot", inputs)?)])
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let of_line = |line: &Vec<usize>| {
        let factor = |input: usize| line.iter().map(|&at| inputs[input][at].value()).collect();
        sum_of_products(call, [factor(0), factor(1)])
    };
    vec![call.options().axes.lines(call.input().shape()).iter().map(of_line).collect()]
}
