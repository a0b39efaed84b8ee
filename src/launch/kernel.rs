//! Whole kernels, which bring their own `main` or take that of `<vkarray/for_each_index.glsl>`.

use super::builder::{is_aliased, words};
use super::tiling::{MAX_DISPATCHES, MAX_WORK};
use super::{Commands, Launcher, Operand};
use crate::device::{Binding, Command, Dispatch, PUSHED_PARAMS, Params};
use crate::error::{Error, Result};
use crate::link::{KernelSpec, Shader};
use smallvec::SmallVec;
use std::ops::Range;

/// The push constants of `for_each_index.glsl` are the first index, the count, this many offsets,
/// and then the caller's parameters.
const INDEXED_BUFFERS: usize = 8;
const INDEXED_HEADER: usize = 3 + INDEXED_BUFFERS;

/// What a kernel does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// It is declared `readonly`.
    Read,
    /// It may be written, and read.
    Write,
}

/// A whole compute shader, checked against what its author says of it.
///
/// It binds storage buffers from binding 0 of set 0 on, and takes its parameters as push constants.
/// A binding covers its operand, whose first element is at [`Operand::binding_offset`].
#[derive(Clone, Debug)]
pub struct Kernel {
    shader: &'static Shader,
    group: u32,
    buffers: Vec<Usage>,
    params: usize,
    indexed: bool,
    float64: bool,
    cost: u32,
}

impl Kernel {
    /// A kernel with its own `main`, that uses its `buffers` so and has `params` 32-bit words of
    /// push constants.
    ///
    /// # Errors
    /// [`Error::InvalidShader`] if the SPIR-V is malformed, declares anything else, or needs an
    /// optional feature other than f64.
    pub fn new(shader: &'static Shader, buffers: &[Usage], params: usize) -> Result<Self> {
        let declared = shader.declared()?;
        let usage = |&written: &bool| if written { Usage::Write } else { Usage::Read };
        let found: Vec<_> = declared.written.iter().map(usage).collect();
        if found != buffers {
            return Err(shader.invalid(format!("its buffers are {found:?}, not {buffers:?}")));
        }
        let words = declared.param_bytes.div_ceil(4) as usize;
        if words > PUSHED_PARAMS {
            return Err(shader
                .invalid(format!("its {words} words of parameters are above {PUSHED_PARAMS}")));
        }
        if words != params {
            return Err(shader.invalid(format!("it has {words} words of parameters, not {params}")));
        }
        let (group, indexed, float64) = (declared.group, declared.indexed, declared.float64);
        Ok(Self { shader, group, buffers: found, params, indexed, float64, cost: 100 })
    }

    /// A kernel that includes `<vkarray/for_each_index.glsl>`, and uses up to 8 `buffers` so.
    ///
    /// # Errors
    /// As for [`Self::new`].
    pub fn for_each_index(shader: &'static Shader, buffers: &[Usage]) -> Result<Self> {
        if !shader.declared()?.indexed || buffers.len() > INDEXED_BUFFERS {
            return Err(shader.invalid(
                "it must include <vkarray/for_each_index.glsl>, and bind at most 8 buffers",
            ));
        }
        Self::new(shader, buffers, PUSHED_PARAMS)
    }

    /// States the time of one invocation, where an addition is 1; the default is 100. It bounds the
    /// indices per dispatch and the dispatches per submission.
    #[must_use]
    pub fn costing(self, cost: u32) -> Self {
        Self { cost: cost.max(1), ..self }
    }

    /// The invocations of a workgroup.
    pub fn group_size(&self) -> u32 {
        self.group
    }

    pub(crate) fn usage(&self, binding: usize) -> Option<Usage> {
        self.buffers.get(binding).copied()
    }

    /// Whether it needs a device with f64.
    pub fn needs_float64(&self) -> bool {
        self.float64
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
            Ok(operand
                .bind(operand.layout.span(), device.binding_alignment(), usage == Usage::Write)?
                .0)
        };
        let bindings: SmallVec<[Binding; 3]> =
            operands.iter().zip(&kernel.buffers).map(bind).collect::<Result<_>>()?;
        let largest = bindings.iter().map(|binding| binding.size).max().unwrap_or(0);
        Error::check_limit(
            "a workgroup size",
            kernel.group.into(),
            device.max_group_size().into(),
        )?;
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

        let spec = KernelSpec {
            aliased: is_aliased(&bindings),
            ..KernelSpec::new(kernel.shader, "main", kernel.group)
        };
        let pipeline = self.pipeline(&spec, operands.len())?;
        if groups == 0 {
            return Ok(());
        }
        let work = (u64::from(groups) * u64::from(kernel.group))
            .saturating_mul(kernel.cost.into())
            .min(MAX_WORK);
        commands.push(Command::Dispatch(Dispatch {
            pipeline,
            bindings,
            params: Params::from_slice(params),
            groups,
            work,
            label: None,
        }));
        Ok(())
    }

    pub(crate) fn for_each_index(
        &self,
        kernel: &Kernel,
        indices: Range<u64>,
        operands: &[&Operand],
        params: &[u32],
        commands: &mut Commands,
    ) -> Result<()> {
        if !kernel.indexed
            || operands.len() > INDEXED_BUFFERS
            || INDEXED_HEADER + params.len() > PUSHED_PARAMS
        {
            return Err(kernel
                .shader
                .invalid("it must be a `for_each_index` kernel, with at most 21 parameters"));
        }
        let device = self.capabilities();
        let mut pushed = [0; PUSHED_PARAMS];
        pushed[INDEXED_HEADER..][..params.len()].copy_from_slice(params);
        for (offset, operand) in pushed[3..].iter_mut().zip(operands) {
            *offset = operand.binding_offset(device) as u32;
        }
        let most = (MAX_WORK / u64::from(kernel.cost))
            .clamp(1, u64::from(device.max_groups()) * u64::from(kernel.group));
        let dispatches = indices.end.saturating_sub(indices.start).div_ceil(most);
        Error::check_limit("a number of dispatches", dispatches.into(), MAX_DISPATCHES)?;
        for first in indices.clone().step_by(most as usize) {
            let count = most.min(indices.end - first) as u32;
            let [low, high] = words(first);
            pushed[..3].copy_from_slice(&[low, high, count]);
            self.kernel(kernel, operands, &pushed, count.div_ceil(kernel.group), commands)?;
        }
        Ok(())
    }
}
