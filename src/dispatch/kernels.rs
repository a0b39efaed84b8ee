//! How an algorithm runs a kernel of its own.

use super::Encoder;
use crate::error::{Error, Result};
use crate::launch::{Kernel, Launch, Operand};
use std::ops::Range;

impl Encoder<'_> {
    /// Runs a [linked kernel](Kernel::linked) on every line of `launch`. This takes any layout and
    /// dtype, and any number of lines. Parts of expressions that it cannot bind are stored first.
    ///
    /// # Errors
    /// The kernel is not a linked one, or [needs](Kernel::needs) what the device lacks. The shapes do
    /// not go together, or an output is broadcast. There are more arrays than the device can bind, or
    /// a line that may not be [cut](Launch::pieces) spans more than a binding.
    pub fn launch(&mut self, kernel: &Kernel, mut launch: Launch) -> Result<()> {
        launch
            .filled_outputs()
            .filter(|output| output.buffer().is_none())
            .for_each(|output| self.note_filled(output));
        launch.take_in_epilogues()?;
        let others = launch.other_bindings();
        self.fit(&mut launch.inputs, others)?;
        if let Some(edges) = &mut self.edges {
            edges.extend(kernel.edges().into_iter().chain(launch.longest_piece(kernel)));
        }
        let first = self.commands.len();
        self.launcher.launch(kernel, &launch, &mut self.commands)?;
        self.note_reads(first);
        launch.filled_outputs().for_each(|output| self.note_filled(output));
        self.note_uses(first);
        Ok(())
    }

    /// Runs `groups` workgroups of a standalone kernel.
    ///
    /// # Errors
    /// The buffers or the parameters are not the kernel's, or a limit of the device is passed. A buffer of floats, doubles or ints
    /// takes only that dtype, or scratch; one of `uint`, or of several types, takes any.
    pub fn dispatch(
        &mut self,
        kernel: &Kernel,
        buffers: &[&Operand],
        params: &[u32],
        groups: u32,
    ) -> Result<()> {
        let before = self.admit_standalone(kernel, buffers)?;
        self.launcher.kernel(kernel, buffers, params, groups, &mut self.commands)?;
        self.note_written(before);
        Ok(())
    }

    /// Runs the body of a [`Kernel::for_each_index`] once for each index, in no particular order and
    /// in dispatches of bounded length. `params` are its `vka_params`.
    ///
    /// # Errors
    /// As for [`Self::dispatch`].
    pub fn for_each_index(
        &mut self,
        kernel: &Kernel,
        indices: Range<u64>,
        buffers: &[&Operand],
        params: &[u32],
    ) -> Result<()> {
        let before = self.admit_standalone(kernel, buffers)?;
        self.launcher.for_each_index(kernel, indices, buffers, params, &mut self.commands)?;
        self.note_written(before);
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
        let first = self.admit_standalone(kernel, buffers)?;
        self.launcher.indirect_kernel(kernel, buffers, params, groups, &mut self.commands)?;
        self.note_uses(first);
        Ok(())
    }

    /// Checks the dtypes of a standalone kernel's `buffers`, and returns the position that its first command will have.
    fn admit_standalone(&mut self, kernel: &Kernel, buffers: &[&Operand]) -> Result<usize> {
        for (operand, declared) in buffers.iter().zip(&kernel.declared.buffers) {
            let is_untyped =
                operand.buffer().is_some_and(|buffer| self.untyped.contains(&buffer.id()));
            if let Some(dtype) = declared.dtype.filter(|_| !is_untyped) {
                Error::check_dtype(declared.label, dtype, operand.dtype)?;
            }
        }
        if let Some(edges) = &mut self.edges {
            edges.extend(kernel.edges());
        }
        Ok(self.commands.len())
    }
}
