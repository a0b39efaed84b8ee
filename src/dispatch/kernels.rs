//! How an algorithm runs a linked kernel, or one whose size only the device knows.

use super::Encoder;
use crate::error::Result;
use crate::launch::{Kernel, Launch, Operand};

impl Encoder<'_> {
    /// Runs a [linked kernel](Kernel::linked) on every line of `launch`. This takes any layout and
    /// dtype, and any number of lines. Parts of expressions that it cannot bind are stored first.
    ///
    /// # Errors
    /// The kernel is not a linked one, or [needs](Kernel::needs) what the device lacks. The shapes do
    /// not go together, or an output is broadcast. There are more arrays than the device can bind, or
    /// a line that may not be [cut](Launch::pieces) spans more than a binding.
    pub fn launch(&mut self, kernel: &Kernel, mut launch: Launch) -> Result<()> {
        let others = launch.other_bindings();
        self.fit(&mut launch.inputs, others)?;
        let first = self.commands.len();
        self.launcher.launch(kernel, &launch, &mut self.commands)?;
        self.note_reads(first);
        launch.filled_outputs().for_each(|output| self.note_filled(output));
        self.note_uses(first);
        Ok(())
    }

    /// Like [`Self::dispatch`], but the device reads the number of workgroups from `groups` when the
    /// kernel runs. That is a u32 array of one to three counts, along x, y and z, and those left out
    /// count as 1. Each is lowered to [`max_groups`](crate::Capabilities::max_groups) if it is above
    /// that, and along y and z to at most 65535.
    ///
    /// A count may be zero, so a new output is zeroed first.
    ///
    /// # Errors
    /// As for [`Self::dispatch`], or `groups` is not such an array.
    pub fn dispatch_indirect(
        &mut self,
        kernel: &Kernel,
        buffers: &[&Operand],
        params: &[u32],
        groups: &Operand,
    ) -> Result<()> {
        let first = self.commands.len();
        self.launcher.indirect_kernel(kernel, buffers, params, groups, &mut self.commands)?;
        self.note_uses(first);
        Ok(())
    }
}
