//! Maps and reductions, for algorithms to put on the encoder.

use crate::dispatch::Encoder;
use crate::error::{Error, Result};
use crate::launch::{Accumulator, Input, Operand, Reduction, ReductionPlan, Walk};
use crate::registry::{Call, Inputs, Options};

impl Encoder<'_> {
    /// Computes the call's input into its output, with the elementwise skeleton. This takes any
    /// layout, dtype and size.
    ///
    /// # Errors
    /// The call is not elementwise, or its kernel cannot be built.
    pub fn map(&mut self, call: &Call<'_>, walk: Walk) -> Result<()> {
        let (first, walk) = (self.commands.len(), call.variant.apply(walk));
        self.launcher.map(call.elements(), call.output(), walk, &mut self.commands)?;
        self.note_reads(first);
        self.note_filled(call.output());
        Ok(())
    }

    /// Computes any `input` into any `output`, broadcast to its shape and converted to its dtype.
    /// The dispatcher chooses how.
    ///
    /// # Errors
    /// The input does not broadcast to the output, or that cannot be written.
    pub fn map_into(&mut self, input: Input, output: &Operand) -> Result<()> {
        if output.buffer().is_none() {
            return Err(Error::NotWritable);
        }
        let input = input.broadcast_to(output.shape())?;
        let options = Options { dtype: Some(output.dtype), ..Options::default() };
        self.nested(|encoder| encoder.evaluate(input, &options, Some(output))).map(drop)
    }

    /// Computes `parts` into `output`, one after another along `axis`.
    ///
    /// # Errors
    /// Together they do not have the output's shape, or as for [`Self::map_into`].
    pub fn join(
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

    /// Reduces the call's inputs into its output, with a reduction skeleton. This takes any layout,
    /// dtype and size, honours the call's mask, and finds its own scratch.
    ///
    /// # Errors
    /// There is no room for that, or the kernel cannot be built.
    pub fn reduce(&mut self, call: &Call<'_>, accumulator: &Accumulator, walk: Walk) -> Result<()> {
        let (walk, options, output) = (call.variant.apply(walk), call.options(), call.output());
        match &call.inputs[..] {
            // The dispatcher has cut it, and has kept the output off it.
            only @ [_] => self.reduce_fitted(only, options, accumulator, walk, output),
            _ => {
                let (inputs, accumulator) = call.to_reduce(accumulator);
                self.reduce_into(&inputs, options, &accumulator, walk, output)
            }
        }
    }

    /// [`Self::reduce`] of any `inputs`, which have one shape, into any `output`. Of `options`, it
    /// takes the axes and `skip_nan`.
    ///
    /// # Errors
    /// The output does not have the reduced shape or cannot be written, or as for [`Self::reduce`].
    pub fn reduce_into(
        &mut self,
        inputs: &[Input],
        options: &Options,
        accumulator: &Accumulator,
        walk: Walk,
        output: &Operand,
    ) -> Result<()> {
        let mut inputs: Inputs = inputs.into();
        let rank = inputs.first().map_or(0, |input| input.shape().len());
        if let Some(axis) = options.axes.iter().find(|&axis| axis >= rank) {
            return Err(Error::AxisOutOfRange { axis: axis as isize, rank });
        }
        self.fit(&mut inputs, 1)?;
        if inputs.iter().flat_map(Input::operands).any(|operand| operand.may_overlap(output)) {
            return self.reduce_aside(&inputs, options, accumulator, walk, output);
        }
        self.reduce_fitted(&inputs, options, accumulator, walk, output)
    }

    fn reduce_fitted(
        &mut self,
        inputs: &[Input],
        options: &Options,
        accumulator: &Accumulator,
        walk: Walk,
        output: &Operand,
    ) -> Result<()> {
        // In a caller's view, the values of one output may be too far apart to share a binding.
        let stride = output.layout.strides().last().map_or(0, |stride| stride.unsigned_abs());
        let reach = (accumulator.result_count() as usize - 1) * stride * output.dtype.size();
        if stride > 1 && reach as u64 > self.device().max_binding_range() / 2 {
            return self.reduce_aside(inputs, options, accumulator, walk, output);
        }
        let (axes, skip_nan, per_output) =
            (options.axes, options.skip_nan, options.mirrored_input());
        let reduction = Reduction { inputs, axes, skip_nan, accumulator, output, per_output };
        let first = self.commands.len();
        ReductionPlan::new(reduction, walk, self.device())?
            .record(self.launcher, &mut self.commands)?;
        self.note_reads(first);
        self.note_filled(output);
        Ok(())
    }

    /// Reduces into a temporary, and copies that.
    fn reduce_aside(
        &mut self,
        inputs: &[Input],
        options: &Options,
        accumulator: &Accumulator,
        walk: Walk,
        output: &Operand,
    ) -> Result<()> {
        let dense = self.temporary(output.shape(), output.dtype)?;
        self.reduce_fitted(inputs, options, accumulator, walk, &dense)?;
        self.map_into(dense.into(), output)
    }
}
