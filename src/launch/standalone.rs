//! Launches a kernel that declares its own buffers. It is never split.

use super::launcher::Bindings;
use super::{Commands, Kernel, Launcher, Operand};
use crate::device::{Command, Dispatch, Groups, Params};
use crate::error::{Error, Result};

impl Launcher {
    /// Appends the dispatch of a standalone `kernel`. With no workgroups, the call is checked and
    /// nothing is appended.
    pub(crate) fn kernel(
        &self,
        kernel: &Kernel,
        operands: &[&Operand],
        params: &[u32],
        groups: u32,
        commands: &mut Commands,
    ) -> Result<()> {
        let dispatch = self.standalone_dispatch(kernel, operands, params, groups)?;
        if groups > 0 {
            commands.push(Command::Dispatch(dispatch));
        }
        Ok(())
    }

    /// Checks `operands` and `params` against what `kernel` declares, and binds the operands whole.
    pub(super) fn standalone_dispatch(
        &self,
        kernel: &Kernel,
        operands: &[&Operand],
        params: &[u32],
        groups: u32,
    ) -> Result<Dispatch> {
        if kernel.declared.form.is_linked() {
            return Err(kernel.shader.invalid("it is a linked kernel, so run it with `launch`"));
        }
        let (buffers, words) = (kernel.declared.buffers.len(), kernel.param_words());
        if (operands.len(), params.len()) != (buffers, words) {
            let cause = format!("it takes {buffers} buffers and {words} parameters");
            return Err(kernel.shader.invalid(cause));
        }
        if operands.iter().any(|operand| operand.is_image()) {
            let cause = "it binds buffers, and was given an image; take a `dense_copy` of that";
            return Err(kernel.shader.invalid(cause));
        }
        let (device, mut bindings) = (self.capabilities(), Bindings::new());
        for (operand, buffer) in operands.iter().zip(&kernel.declared.buffers) {
            let (span, is_written) = (operand.layout.span(), buffer.is_written);
            bindings.push(operand.bind(span, device.binding_alignment(), is_written)?.0);
        }
        let mut spec = kernel.spec_for(device)?;
        let sizes = bindings.iter().map(|binding| binding.size);
        let (largest, bytes_moved) = (sizes.clone().max().unwrap_or(0), sizes.sum());
        Error::check_limit("a number of workgroups", groups.into(), device.max_groups().into())?;
        Error::check_limit(
            "a binding's size in bytes",
            largest.into(),
            device.max_binding_range(),
        )?;
        let dispatch = self.dispatch(&mut spec, bindings, Params::from_slice(params))?;
        let invocations = u64::from(groups) * u64::from(kernel.group_size());
        let work = invocations.saturating_mul(kernel.cost.into()).min(device.max_work());
        Ok(Dispatch { groups: Groups::along_x(groups), work, bytes_moved, ..dispatch })
    }
}
