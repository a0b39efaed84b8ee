//! Where algorithms put their work.

use super::recording::Unfilled;
use crate::device::{Capabilities, Command};
use crate::error::Result;
use crate::launch::{Accumulator, Commands, Input, Kernel, Launcher, Operand, ReductionPlan, Walk};
use crate::registry::{Call, Options, Registry};
use smallvec::SmallVec;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::Arc;

/// Gathers a call's dispatches, in order. They reach the device only if the whole call succeeds,
/// and barriers between them are placed for it.
pub struct Encoder<'a> {
    pub(super) registry: &'a Registry,
    pub(super) launcher: &'a Launcher,
    pub(super) commands: Commands,
    /// How many algorithms are recording, one inside another.
    pub(super) depth: u32,
    pub(super) unfilled: SmallVec<[Unfilled; 2]>,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(registry: &'a Registry, launcher: &'a Launcher) -> Self {
        Self { registry, launcher, commands: Commands::new(), depth: 0, unfilled: SmallVec::new() }
    }

    /// Computes the call's input into its output, with the elementwise skeleton. This takes any
    /// layout, dtype and size.
    ///
    /// # Errors
    /// The call is not elementwise, or its kernel cannot be built.
    pub fn map(&mut self, call: &Call<'_>, walk: Walk) -> Result<()> {
        self.launcher.map(
            call.input(),
            call.output(),
            call.variant.apply(walk),
            &mut self.commands,
        )?;
        self.note_filled(call.output());
        Ok(())
    }

    /// Reduces the call's input into its output, with a reduction skeleton. This takes any layout,
    /// dtype and size, and finds its own scratch.
    ///
    /// # Errors
    /// There is no room for that, or the kernel cannot be built.
    pub fn reduce(&mut self, call: &Call<'_>, accumulator: &Accumulator, walk: Walk) -> Result<()> {
        let plan = ReductionPlan::new(
            call.reduction(accumulator),
            call.variant.apply(walk),
            self.device(),
        )?;
        plan.record(self.launcher, &mut self.commands)?;
        self.note_filled(call.output());
        Ok(())
    }

    /// Runs `groups` workgroups of a whole kernel.
    ///
    /// # Errors
    /// The buffers or the parameters are not the kernel's, or a limit of the device is passed.
    pub fn dispatch(
        &mut self,
        kernel: &Kernel,
        buffers: &[&Operand],
        params: &[u32],
        groups: u32,
    ) -> Result<()> {
        let before = self.commands.len();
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
        let before = self.commands.len();
        self.launcher.for_each_index(kernel, indices, buffers, params, &mut self.commands)?;
        self.note_written(before);
        Ok(())
    }

    /// Calls an operation through the dispatcher, and returns its output. For an elementwise one,
    /// `input` already has the function applied, by [`Input::apply`].
    ///
    /// # Errors
    /// Those of the operation.
    pub fn call(
        &mut self,
        operation: &str,
        input: Input,
        options: &Options,
        output: Option<&Operand>,
    ) -> Result<Operand> {
        let entry = self.registry.entry(operation)?;
        self.run(entry, input, options, output)
    }

    pub(super) fn device(&self) -> &'a Capabilities {
        self.launcher.device().capabilities()
    }

    /// Hands what has been gathered to the device.
    pub(crate) fn commit(&mut self) -> Result<()> {
        self.launcher.device().enqueue(&std::mem::take(&mut self.commands))
    }

    /// Names the dispatches from `first` on for debuggers, unless an inner call has.
    pub(super) fn label(&mut self, first: usize, operation: &str, algorithm: &str) {
        if !self.launcher.device().takes_labels() {
            return;
        }
        let label = CString::new(format!("vkarray {operation}/{algorithm}")).unwrap_or_default();
        let label = Arc::<CStr>::from(label);
        for command in &mut self.commands[first..] {
            if let Command::Dispatch(dispatch) = command {
                dispatch.label.get_or_insert_with(|| label.clone());
            }
        }
    }
}
