//! `concat` and `stack`.

use crate::dispatch::Encoder;
use crate::extend::{Call, Class, Estimate, Input, Operation, Options, Signature, TestCall};
use crate::launch::Operand;
use crate::ops::common::{around, axis, moving, resized};
use crate::{DType, Error, Registry, Result};

#[derive(Clone, Copy, PartialEq)]
enum Join {
    Concat,
    Stack,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for join in [Join::Concat, Join::Stack] {
        let by_parts = moving("by-parts").record(move |call, encoder| {
            let axis = axis(call.options());
            encoder.join(join.parts(call.inputs(), axis)?, axis, call.output())
        });
        registry.add_operation(join)?;
        registry.add_algorithm(join.name(), by_parts)?;
    }
    Ok(())
}

impl Join {
    /// The inputs, each with the axis that they are joined along.
    fn parts(self, inputs: &[Input], axis: usize) -> Result<Vec<Input>> {
        let part = |input: Input| {
            if self == Self::Stack { input.unsqueeze(axis as isize) } else { Ok(input) }
        };
        inputs.iter().cloned().map(part).collect()
    }
}

impl Operation for Join {
    fn name(&self) -> &str {
        if *self == Self::Concat { "concat" } else { "stack" }
    }

    fn signature(&self) -> Signature {
        let signature = Signature::new(["arrays"]).variadic();
        if *self == Self::Concat { signature.along_axis(0) } else { signature.along_new_axis(0) }
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (first, axis) = (inputs[0].shape(), axis(options));
        let (mut extent, mut dtype) = (0usize, inputs[0].dtype());
        for input in inputs {
            let shape = input.shape();
            let own = if *self == Self::Concat { shape.get(axis).copied() } else { None };
            if shape != own.map_or_else(|| first.to_vec(), |own| resized(first, axis, own)) {
                let cause = format!("shapes {first:?} and {shape:?} do not join along axis {axis}");
                return Err(Error::invalid(self.name(), cause));
            }
            extent = extent.saturating_add(own.unwrap_or(1));
            dtype = dtype.promote(input.dtype()).ok_or_else(|| Error::UnsupportedDType {
                operation: self.name().to_owned(),
                dtype: input.dtype(),
                cause: format!("no dtype holds both it and {dtype}; `cast` one"),
            })?;
        }
        Ok(vec![(resized(self.parts(&inputs[..1], axis)?[0].shape(), axis, extent), dtype)])
    }

    fn test_call(&self, call: &mut TestCall) {
        let (shape, axis) = (call.shape(0).to_vec(), axis(call.options()));
        for input in (1..call.input_count()).filter(|_| *self == Self::Concat && axis < shape.len())
        {
            let extent = call.pick(0..shape[axis] + 2);
            call.set_shape(input, resized(&shape, axis, extent));
        }
    }

    /// Its maps have classes of their own.
    fn class(&self, _: &Call<'_>) -> Option<Class> {
        None
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let [outer, ..] = around(call.output().shape(), axis(call.options()));
        let mut result = Vec::new();
        for row in (0..outer).take(call.output().layout().len()) {
            for input in inputs {
                result.extend(&input[row * (input.len() / outer)..][..input.len() / outer]);
            }
        }
        vec![result]
    }
}

impl Encoder<'_> {
    /// Computes `parts` into `output`, one after another along `axis`.
    pub(in crate::ops) fn join(
        &mut self,
        parts: impl IntoIterator<Item = Input>,
        axis: usize,
        output: &Operand,
    ) -> Result<()> {
        let mut rest = output.slice(axis as isize, ..)?;
        for part in parts {
            let extent = part.shape().get(axis).map_or(0, |&extent| extent as isize);
            self.map_into(part, &rest.slice(axis as isize, ..extent)?)?;
            rest = rest.slice(axis as isize, extent..)?;
        }
        if rest.shape()[axis] > 0 {
            return Err(Error::invalid("join", "the parts do not fill the output"));
        }
        self.note_filled(output);
        Ok(())
    }
}
