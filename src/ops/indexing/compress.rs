//! `compress` and `nonzero`.

use crate::DType::{self, U32, U64};
use crate::extend::functions::{ADD, SUB};
use crate::extend::{
    Call, Encoder, Estimate, Indexing, Input, Operand, Operation, Options, Score, Signature,
    TestCall,
};
use crate::launch::KernelShape;
use crate::launch::compact_digest;
use crate::ops::common::{around, axis, moving, number};
use crate::ops::scan::long_line;
use crate::{Error, Registry, Result};

#[derive(Clone, Copy, PartialEq)]
enum Compaction {
    Compress,
    Nonzero,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for compaction in [Compaction::Compress, Compaction::Nonzero] {
        registry.add_operation(compaction)?;
        let by_parts = moving("parts")
            .named_variants(KernelShape::both())
            .suitability(|call| Ok(KernelShape::of(call).grade(call, Score::Good)))
            .digest(compact_digest())
            .record(move |call, encoder| compaction.record(call, encoder));
        registry.add_algorithm(compaction.name(), by_parts)?;
    }
    Ok(())
}

impl Compaction {
    fn record(self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let (x, output, count) = (call.input().clone(), call.output(), &call.outputs()[1]);
        let mask = call.inputs().get(1).unwrap_or(&x).clone();
        let (positions, len) =
            (Input::from(Operand::counting(mask.shape())?), mask.shape().iter().product());
        let walk = long_line(KernelShape::of(call), len);
        if self == Self::Nonzero || x.shape().len() == 1 {
            return encoder.compact(
                if self == Self::Nonzero { positions } else { x },
                mask,
                output,
                count,
                walk,
            );
        }
        // The positions count from 1, so that the zeros after them come to be out of range.
        let kept = encoder.temporary([len], if u32::try_from(len).is_ok() { U32 } else { U64 })?;
        encoder.compact(
            Input::combined(&ADD, [positions, number(1, U64)])?,
            mask,
            &kept,
            count,
            walk,
        )?;
        let indices = Input::combined(&SUB, [Input::from(kept).cast(U64), number(1, U64)])?;
        let slices = x.take(
            indices,
            (Indexing::Slices, axis(call.options())),
            Some(0.into()),
            call.device(),
        )?;
        encoder.map_into(slices, output)
    }
}

impl Operation for Compaction {
    fn name(&self) -> &str {
        if *self == Self::Compress { "compress" } else { "nonzero" }
    }

    fn signature(&self) -> Signature {
        match self {
            Self::Compress => {
                Signature::new(["x", "mask"]).along_axis(0).results(["values"]).counted()
            }
            Self::Nonzero => Signature::new(["x"]).results(["positions"]).counted(),
        }
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let shape = inputs[0].shape();
        let Some(mask) = inputs.get(1) else {
            let len = shape.iter().product();
            let index = options.index_dtype(len)?;
            return Ok(vec![(vec![len], index), (vec![], index)]);
        };
        let extent = shape[axis(options)];
        if mask.shape() != [extent] {
            return Err(Error::ShapeMismatch {
                what: "the mask",
                expected: vec![extent],
                actual: mask.shape().to_vec(),
            });
        }
        Ok(vec![(shape.to_vec(), inputs[0].dtype()), (vec![], options.index_dtype(extent)?)])
    }

    fn test_call(&self, call: &mut TestCall) {
        let extent = call.shape(0).get(axis(call.options())).copied().unwrap_or(0);
        call.set_shape(1, [extent]);
        if call.pick(0..3) > 0 {
            call.set_dtype(call.input_count() - 1, DType::Bool);
        }
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let mask = &inputs[inputs.len() - 1];
        let kept: Vec<_> = (0..mask.len()).filter(|&at| mask[at].value().to_bool()).collect();
        let mut values = vec![Estimate::exact(0); inputs[0].len()];
        if *self == Self::Nonzero {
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
}
