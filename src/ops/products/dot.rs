//! `dot`: the sum of products along some axes.

use super::reference::sum_of_products;
use super::sums::{self, Terms};
use crate::extend::{Call, Estimate, Input, Operation, Options, Score, Signature};

use crate::{DType, Registry, Result};

struct Dot;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(Dot)?;
    let terms = |call: &Call<'_>| {
        let factors = [0, 1].map(|input| call.inputs()[input].clone());
        Ok(vec![Terms { factors, axes: call.options().axes, output: call.output().clone() }])
    };
    let multiplications = |call: &Call<'_>| call.input().shape().iter().product();
    sums::register(registry, "dot", terms, multiplications, |_| Score::Good)
}

impl Operation for Dot {
    fn name(&self) -> &str {
        "dot"
    }

    fn signature(&self) -> Signature {
        Signature::new(["a", "b"]).broadcast().over_axes(-1).with_keepdims()
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let shape = options.axes.reduce(inputs[0].shape(), options.keepdims);
        Ok(vec![(shape, sums::result_dtype(self.name(), inputs)?)])
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let of_line = |line: &Vec<usize>| {
            let factor = |input: usize| line.iter().map(|&at| inputs[input][at].value()).collect();
            sum_of_products(call, [factor(0), factor(1)])
        };
        vec![call.options().axes.lines(call.input().shape()).iter().map(of_line).collect()]
    }
}
