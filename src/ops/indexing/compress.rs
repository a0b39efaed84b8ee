//! `compress` and `nonzero`. The one input of `nonzero` is its own mask.

use super::take::test_extent;
use crate::DType::{self, U32, U64};
use crate::extend::functions::{ADD, SUB};
use crate::extend::{
    Call, Encoder, Estimate, Indexing, Input, KernelShape, Operand, Options, Score, Signature,
    TestCall,
};
use crate::launch::compact_digest;
use crate::ops::common::{around, axis, moving, number, of};
use crate::ops::definition::{Definition, Results};
use crate::ops::scan::long_line;
use crate::{Error, Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let compress = Signature::new(["x", "mask"]).along_axis(0).results(["values"]);
    let nonzero = Signature::new(["x"]).results(["positions"]);
    for (name, signature) in [("compress", compress), ("nonzero", nonzero)] {
        let definition = Definition::new(name, signature.counted(), results, references);
        registry.add_operation(Definition { test_call, ..definition })?;
        let by_parts = moving("parts")
            .named_variants(KernelShape::both())
            .suitability(|call| Ok(KernelShape::of(call).grade(call, Score::Good)))
            .digest(compact_digest());
        registry.add_algorithm(name, by_parts.record(compact))?;
    }
    Ok(())
}

fn compact(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, output, count) = (call.input().clone(), call.output(), &call.outputs()[1]);
    let mask = call.inputs().get(1).unwrap_or(&x).clone();
    let positions = Input::from(Operand::counting(mask.shape())?);
    let len = mask.shape().iter().product();
    let walk = long_line(KernelShape::of(call), len);
    let is_nonzero = call.inputs().len() == 1;
    if is_nonzero || x.shape().len() == 1 {
        return encoder.compact(if is_nonzero { positions } else { x }, mask, output, count, walk);
    }
    // The positions count from 1, so that the zeros after them come to be out of range.
    let kept = encoder.temporary([len], if u32::try_from(len).is_ok() { U32 } else { U64 })?;
    encoder.compact(of(&ADD, [&positions, &number(1, U64)])?, mask, &kept, count, walk)?;
    let indices = of(&SUB, [&Input::from(kept).cast(U64), &number(1, U64)])?;
    let slices = (Indexing::Slices, axis(call.options()));
    encoder.map_into(x.take(indices, slices, Some(0.into()), call.device())?, output)
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let shape = inputs[0].shape();
    let Some(mask) = inputs.get(1) else {
        let len = shape.iter().product();
        let index = options.index_dtype(len)?;
        return Ok(vec![(vec![len], index), (vec![], index)]);
    };
    let extent = shape[axis(options)];
    Error::check_shape("the mask", &[extent], mask.shape())?;
    Ok(vec![(shape.to_vec(), inputs[0].dtype()), (vec![], options.index_dtype(extent)?)])
}

fn test_call(call: &mut TestCall) {
    call.set_shape(1, [test_extent(call)]);
    if call.pick(0..3) > 0 {
        call.set_dtype(call.input_count() - 1, DType::Bool);
    }
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let mask = &inputs[inputs.len() - 1];
    let kept: Vec<_> = (0..mask.len()).filter(|&at| mask[at].value().to_bool()).collect();
    let mut values = vec![Estimate::exact(0); inputs[0].len()];
    if inputs.len() == 1 {
        values.splice(..kept.len(), kept.iter().map(|&at| Estimate::exact(at as u64)));
    } else {
        let [_, extent, inner] = around(call.input().shape(), axis(call.options()));
        for (at, value) in values.iter_mut().enumerate() {
            let slot = at / inner % extent;
            if let Some(source) = kept.get(slot) {
                *value = inputs[0][at + (source - slot) * inner];
            }
        }
    }
    vec![values, vec![Estimate::exact(kept.len() as u64)]]
}
