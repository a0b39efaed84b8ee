//! `compress` and `nonzero`. The one input of `nonzero` is its own mask.

use super::first::{self, COUNT, HAS_COUNT};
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
        let definition = Definition::new(
            name,
            signature.optional_input(COUNT).counted(),
            move |inputs, options| results(name, inputs, options),
            references,
        );
        let (test_call, valid_values): (fn(&mut _), fn(&_, _) -> _) = match name {
            "compress" => (test_compress, |call, input| {
                (input == 2).then(|| first::likely_counts(test_extent(call)))
            }),
            _ => (test_nonzero, |call, input| {
                (input == 1).then(|| first::likely_counts(test_extent(call)))
            }),
        };
        registry.add_operation(Definition { test_call, valid_values, ..definition })?;
        registry.add_algorithm(name, first::algorithm().record(first::compress))?;
        let by_parts = moving("parts")
            .named_variants(KernelShape::both())
            .suitability(|call| {
                call.validate()
                    .require(call.named(COUNT).is_none(), HAS_COUNT)
                    .score(KernelShape::of(call).grade(call, Score::Good))
            })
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

fn results(operation: &str, mut inputs: &[Input], options: &Options) -> Results {
    let shape = inputs[0].shape();
    if let Some(position) = options.position(COUNT) {
        first::check_count(operation, &inputs[position], shape)?;
        inputs = &inputs[..position];
    }
    let Some(mask) = inputs.get(1) else {
        let len = shape.iter().product();
        let index = options.index_dtype(len)?;
        return Ok(vec![(vec![len], index), (vec![], index)]);
    };
    let extent = shape[axis(options)];
    Error::check_shape("the mask", &[extent], mask.shape())?;
    Ok(vec![(shape.to_vec(), inputs[0].dtype()), (vec![], options.index_dtype(extent)?)])
}

fn test_compress(call: &mut TestCall) {
    call.set_shape(1, [test_extent(call)]);
    test_mask(call, 1);
}

fn test_nonzero(call: &mut TestCall) {
    test_mask(call, 0);
}

/// Gives the mask at `position` its usual dtype in most calls, and makes the next input a count.
fn test_mask(call: &mut TestCall, position: usize) {
    if call.pick(0..3) > 0 {
        call.set_dtype(position, DType::Bool);
    }
    first::try_count(call, position + 1);
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let count = first::expected_count(call, inputs);
    let inputs = &inputs[..call.options().position(COUNT).unwrap_or(inputs.len())];
    let (mask, mask_shape) = (&inputs[inputs.len() - 1], call.inputs()[inputs.len() - 1].shape());
    let counted = count.saturating_mul(mask_shape.iter().skip(1).product()).min(mask.len());
    let kept: Vec<_> = (0..counted).filter(|&at| mask[at].value().to_bool()).collect();
    // Past the indices that count, a caller's output may keep its elements.
    let unused = |slot| {
        if slot < counted { Estimate::exact(0) } else { Estimate::within(0.0, f64::INFINITY) }
    };
    let mut values = Vec::from_iter((0..inputs[0].len()).map(unused));
    if inputs.len() == 1 {
        values.splice(..kept.len(), kept.iter().map(|&at| Estimate::exact(at as u64)));
    } else {
        let [_, extent, inner] = around(call.input().shape(), axis(call.options()));
        for (at, value) in values.iter_mut().enumerate() {
            let slot = at / inner % extent;
            *value = kept
                .get(slot)
                .map_or(unused(slot), |source| inputs[0][at + (source - slot) * inner]);
        }
    }
    vec![values, vec![Estimate::exact(kept.len() as u64)]]
}
