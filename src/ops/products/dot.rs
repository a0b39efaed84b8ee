//! `dot`.

use super::plan::Sizes;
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
    let sizes = |call: &Call<'_>| Sizes {
        batch: call.output().layout().len(),
        rows: 1,
        columns: 1,
        inner: call.options().axes.count(call.input().shape()),
    };
    sums::register(registry, "dot", terms, sizes, |_| Score::Good)
}

impl Operation for Dot {
    fn name(&self) -> &str {
        "dot"
    }

    fn signature(&self) -> Signature {
        Signature::new(["a", "b"]).broadcast().over_axes(-1).with_keepdims()
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        Ok(vec![(
            options.axes.reduce(inputs[0].shape(), options.keepdims),
            sums::result_dtype(self.name(), inputs)?,
        )])
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let of_line = |line: &Vec<usize>| {
            sum_of_products(
                call,
                [0, 1].map(|input| line.iter().map(|&at| inputs[input][at].value()).collect()),
            )
        };
        vec![call.options().axes.lines(call.input().shape()).iter().map(of_line).collect()]
    }
}
