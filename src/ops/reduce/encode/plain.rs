//! Reductions without groups, for algorithms to put on the encoder.

use crate::dispatch::Encoder;
use crate::error::{Error, Result};
use crate::launch::{Accumulator, Input, Operand, Reduction, ReductionPlan, Walk};
use crate::ops::reduce::statistic::deviations;
use crate::registry::{Call, Inputs, Options};

impl Encoder<'_> {
    /// Reduces the call's inputs into its output, with a reduction skeleton. This takes any layout,
    /// dtype and size, honours the call's mask, and finds its own scratch.
    ///
    /// # Errors
    /// There is no room for that, or the kernel cannot be built.
    pub fn reduce(&mut self, call: &Call<'_>, accumulator: &Accumulator, walk: Walk) -> Result<()> {
        let ((mut inputs, accumulator), mut per_output) = (call.to_reduce(accumulator), None);
        if accumulator.takes_mean {
            let mean = inputs.remove(1);
            // Subtracting the mean would round, so a ledger gets it only when it is settled.
            if accumulator.has_ledger() {
                let stored = mean.as_operand().filter(|_| !mean.is_computed()).cloned();
                per_output = Some(stored.map_or_else(|| self.dense_copy(mean), Ok)?);
            } else {
                inputs[0] = deviations(&inputs[0], &mean)?;
            }
        }
        self.fit(&mut inputs, 1)?;
        let reduction = Reduction {
            per_output: per_output.as_ref(),
            ..reduction(&inputs, call.options(), &accumulator, call.output())
        };
        self.reduce_fitted(reduction, call.variant().apply(walk))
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
        self.reduce_fitted(reduction(&inputs, options, accumulator, output), walk)
    }

    /// Runs a reduction whose inputs one kernel can hold.
    fn reduce_fitted(&mut self, reduction: Reduction<'_>, walk: Walk) -> Result<()> {
        let (Reduction { inputs, accumulator, output, .. }, device) = (reduction, self.device());
        // In a caller's view, the values of one output may be too far apart to share a binding.
        let stride = output.layout.strides().last().map_or(0, |stride| stride.unsigned_abs());
        let reach = (accumulator.result_count() as usize - 1) * stride * output.dtype.size();
        let is_spread = stride > 1 && reach as u64 > device.max_binding_range() / 2;
        if is_spread
            || inputs.iter().flat_map(Input::operands).any(|operand| operand.may_overlap(output))
        {
            let dense = self.temporary(output.shape(), output.dtype)?;
            self.reduce_fitted(Reduction { output: &dense, ..reduction }, walk)?;
            return self.map_into(dense.into(), output);
        }
        self.skeleton(&[output], |launcher, commands| {
            ReductionPlan::new(reduction, walk, device)?.record(launcher, commands)
        })
    }
}

impl Call<'_> {
    /// All inputs but the keys, with `accumulator` made to take the mask.
    pub(in crate::ops) fn to_reduce(&self, accumulator: &Accumulator) -> (Inputs, Accumulator) {
        let inputs =
            self.inputs().iter().chain(self.weights()).chain(self.mask()).cloned().collect();
        (
            inputs,
            if self.mask().is_some() { accumulator.clone().masked() } else { accumulator.clone() },
        )
    }
}

pub(super) fn reduction<'a>(
    inputs: &'a [Input],
    options: &Options,
    accumulator: &'a Accumulator,
    output: &'a Operand,
) -> Reduction<'a> {
    Reduction {
        inputs,
        axes: options.axes,
        skip_nan: options.skip_nan,
        accumulator,
        output,
        per_output: None,
    }
}
