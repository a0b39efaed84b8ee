//! Whole kernels, which bring their own `main`.

use super::{Commands, Launcher, Operand, table::is_aliased};
use crate::device::{Command, Dispatch, PUSHED_PARAMS, Params};
use crate::error::{Error, Result};
use crate::fusion::{Recipe, Shader};

/// What a kernel does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// It is declared `readonly`.
    Read,
    /// It may be written, and read.
    Write,
}

/// A compute shader with its own `main`, checked against what its author says of it.
///
/// It binds storage buffers from binding 0 of set 0 on, and takes its parameters as push constants.
/// Each buffer is bound from its start, so the kernel needs its operand's offset and strides.
#[derive(Clone, Debug)]
pub struct Kernel {
    shader: &'static Shader,
    group: u32,
    buffers: Vec<Usage>,
    params: usize,
}

impl Kernel {
    /// A kernel that uses its `buffers` so, and has `params` 32-bit words of push constants.
    ///
    /// # Errors
    /// [`Error::InvalidShader`] if the SPIR-V is malformed or declares anything else.
    pub fn new(shader: &'static Shader, buffers: &[Usage], params: usize) -> Result<Self> {
        let declared = shader.declared()?;
        let usage = |&written: &bool| if written { Usage::Write } else { Usage::Read };
        let found: Vec<_> = declared.written.iter().map(usage).collect();
        if found != buffers {
            return Err(shader.invalid(format!("its buffers are {found:?}, not {buffers:?}")));
        }
        let words = declared.param_bytes.div_ceil(4) as usize;
        if words != params || words > PUSHED_PARAMS {
            let cause = format!(
                "it has {words} words of parameters, not {params}; the limit is {PUSHED_PARAMS}"
            );
            return Err(shader.invalid(cause));
        }
        Ok(Self { shader, group: declared.group, buffers: found, params })
    }

    /// The invocations of a workgroup.
    pub fn group_size(&self) -> u32 {
        self.group
    }
}

impl Launcher {
    pub(crate) fn kernel(
        &self,
        kernel: &Kernel,
        operands: &[&Operand],
        params: &[u32],
        groups: u32,
        commands: &mut Commands,
    ) -> Result<()> {
        if (operands.len(), params.len()) != (kernel.buffers.len(), kernel.params) {
            let cause = format!(
                "it takes {} buffers and {} parameters",
                kernel.buffers.len(),
                kernel.params
            );
            return Err(kernel.shader.invalid(cause));
        }
        let device = self.capabilities();
        let bind = |(operand, &usage): (&&Operand, &Usage)| {
            Ok(operand.bind(0..operand.layout.span().end, 1, usage == Usage::Write)?.0)
        };
        let bindings: smallvec::SmallVec<_> =
            operands.iter().zip(&kernel.buffers).map(bind).collect::<Result<_>>()?;
        let largest =
            bindings.iter().map(|binding: &crate::device::Binding| binding.size).max().unwrap_or(0);
        let limits = [
            ("a workgroup size", kernel.group.into(), device.max_group_size().into()),
            ("a number of workgroups", groups.into(), device.max_groups().into()),
            ("a number of bindings", operands.len() as u64, device.max_bindings().into()),
            ("a binding's size in bytes", largest, device.max_binding_range()),
        ];
        if let Some((what, size, limit)) = limits.into_iter().find(|&(_, size, limit)| size > limit)
        {
            return Err(Error::TooLarge { what, size: size.into(), limit });
        }
        let recipe = Recipe {
            aliased: is_aliased(&bindings),
            ..Recipe::new(kernel.shader, "main", kernel.group)
        };
        let pipeline = self.pipeline(&recipe, operands.len())?;
        let params = Params::from_slice(params);
        commands.push(Command::Dispatch(Dispatch {
            pipeline,
            bindings,
            params,
            groups,
            work: largest,
        }));
        Ok(())
    }
}
