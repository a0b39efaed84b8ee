//! The methods of `Encoder` that run the elementwise skeleton for one result.

use crate::dispatch::Encoder;
use crate::error::Result;
use crate::launch::{Input, Operand, Walk};
use crate::registry::Call;

impl Encoder<'_> {
    /// Computes the call's input into its output, with the elementwise skeleton. This takes any
    /// layout, dtype and size.
    ///
    /// # Errors
    /// The call is not elementwise, or its kernel cannot be built.
    pub fn map(&mut self, call: &Call<'_>, walk: Walk) -> Result<()> {
        self.map_input(call.input(), call.output(), call.variant().apply(walk))
    }

    pub(super) fn map_input(&mut self, input: &Input, output: &Operand, walk: Walk) -> Result<()> {
        self.skeleton(&[output], |launcher, commands| launcher.map(input, output, walk, commands))
    }
}
