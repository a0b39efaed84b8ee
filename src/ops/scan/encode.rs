//! Scans and compactions, for algorithms to put on the encoder.

use super::{EXCLUSIVE, REVERSE};
use crate::dispatch::Encoder;
use crate::error::{Error, Result};
use crate::launch::{Accumulator, Input, Operand, Scan, ScanPlan, Walk};
use crate::registry::{Call, Inputs};

/// A skeleton's bindings beside those of its inputs: its scratch and its output.
const OTHER_BINDINGS: usize = 2;

impl Encoder<'_> {
    /// Scans the call's inputs along its one axis, into its output. It honours `skip_nan`, and the flags
    /// `exclusive` and `reverse` if the operation has them. This takes any layout, dtype and size.
    ///
    /// The walk goes [along](crate::extend::Direction::Along) each line, or with any other direction takes
    /// neighbouring lines side by side. A line of more [steps](Walk::steps) than its team takes is scanned in parts.
    ///
    /// # Errors
    /// The accumulator's shader does not include `<vkarray/scans.glsl>`, the output does not have the
    /// inputs' shape, or there is no room for scratch.
    pub fn scan(&mut self, call: &Call<'_>, accumulator: &Accumulator, walk: Walk) -> Result<()> {
        let (options, output, mut inputs) = (call.options(), call.output(), call.inputs.clone());
        if options.axes.iter().count() != 1 {
            return Err(Error::invalid(call.operation(), "a scan takes one axis"));
        }
        if output.layout.is_empty() {
            return Ok(());
        }
        if accumulator.fills_a_kernel(self.device()) {
            for input in inputs.iter_mut().filter(|input| input.work() > 0) {
                *input = self.dense_copy(input.clone())?.into();
            }
        }
        self.fit(&mut inputs, OTHER_BINDINGS)?;

        let scan = Scan {
            inputs: &inputs,
            axes: options.axes,
            exclusive: EXCLUSIVE.of(options),
            reverse: REVERSE.of(options),
            skip_nan: options.skip_nan,
            accumulator,
            output: Some(output),
        };
        let plan = ScanPlan::new(scan, call.variant().apply(walk), self.device())?;
        self.skeleton(&[output], |launcher, commands| plan.record(launcher, commands))
    }

    /// Stores the `values` at which `mask` is not zero, in row-major order, at the start of `output`, and
    /// zeros after them. `count` gets their number. Within one binding, that takes three dispatches.
    ///
    /// # Errors
    /// The two inputs differ in shape; `output` is not a vector with as many elements, or `count` one of
    /// rank 0; or one of those overlaps an input.
    pub fn compact(
        &mut self,
        values: Input,
        mask: Input,
        output: &Operand,
        count: &Operand,
        walk: Walk,
    ) -> Result<()> {
        let mut inputs: Inputs = [mask, values].into_iter().collect();
        let len: usize = inputs[0].shape().iter().product();
        for (what, operand, expected) in
            [("the output", output, vec![len]), ("the count", count, vec![])]
        {
            Error::check_shape(what, &expected, operand.shape())?;
            let is_read =
                inputs.iter().flat_map(Input::operands).any(|input| input.may_overlap(operand));
            if operand.buffer().is_none() || operand.layout.has_repeats() || is_read {
                return Err(Error::NotWritable);
            }
        }
        if len == 0 {
            return self.map_into(Operand::number(0, count.dtype).into(), count);
        }
        self.fit(&mut inputs, OTHER_BINDINGS)?;
        self.skeleton(&[output, count], |launcher, commands| {
            launcher.compact(&inputs, (output, count), walk, commands)
        })
    }
}
