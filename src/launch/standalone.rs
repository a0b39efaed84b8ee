//! Launches a kernel that declares its own buffers. It is never split.

use super::builder::is_aliased;
use super::{Commands, Kernel, Launcher, Operand, Usage};
use crate::device::{Binding, Command, Dispatch, Groups, Params};
use crate::error::{Error, Result};
use crate::link::{KernelForm, KernelSpec};
use smallvec::SmallVec;

impl Launcher {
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

    pub(super) fn standalone_dispatch(
        &self,
        kernel: &Kernel,
        operands: &[&Operand],
        params: &[u32],
        groups: u32,
    ) -> Result<Dispatch> {
        if kernel.form == KernelForm::Linked {
            return Err(kernel.shader.invalid("it is a linked kernel, so run it with `launch`"));
        }
        if (operands.len(), params.len()) != (kernel.buffers.len(), kernel.params) {
            let cause = format!(
                "it takes {} buffers and {} parameters",
                kernel.buffers.len(),
                kernel.params
            );
            return Err(kernel.shader.invalid(cause));
        }
        if operands.iter().any(|operand| operand.is_image()) {
            return Err(kernel
                .shader
                .invalid("it binds buffers, and was given an image; take a `dense_copy` of that"));
        }
        let device = self.capabilities();
        let bind = |(operand, &usage): (&&Operand, &Usage)| {
            let (binding, _) = operand.bind(
                operand.layout.span(),
                device.binding_alignment(),
                usage == Usage::Write,
            )?;
            Ok(binding)
        };
        let bindings: SmallVec<[Binding; 3]> =
            operands.iter().zip(&kernel.buffers).map(bind).collect::<Result<_>>()?;
        let spec = KernelSpec { aliased: is_aliased(&bindings), ..kernel.spec_for(device)? };
        let largest = bindings.iter().map(|binding| binding.size).max().unwrap_or(0);
        Error::check_limit("a number of workgroups", groups.into(), device.max_groups().into())?;
        Error::check_limit(
            "a number of bindings",
            operands.len() as u128,
            device.max_bindings().into(),
        )?;
        Error::check_limit(
            "a binding's size in bytes",
            largest.into(),
            device.max_binding_range(),
        )?;

        let invocations = u64::from(groups) * u64::from(kernel.group);
        Ok(Dispatch {
            pipeline: self.pipeline(&spec, &bindings)?,
            bytes_moved: bindings.iter().map(|binding| binding.size).sum(),
            bindings,
            params: Params::from_slice(params),
            groups: Groups::Count(groups),
            work: invocations.saturating_mul(kernel.cost.into()).min(device.max_work()),
            label: None,
        })
    }
}
