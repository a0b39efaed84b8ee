//! Kernels that bring their own `main`, or take that of `<vkarray/for_each_index.glsl>`.

use super::for_each_index::MAX_INDEXED_BUFFERS;
use crate::device::{Capabilities, Feature, PUSHED_PARAMS};
use crate::error::{Error, Result};
use crate::link::{Constant, KernelForm, KernelSpec, Needs, Shader};

/// The cost of an invocation of a standalone kernel, unless its author states one.
const INVOCATION_COST: u32 = 100;
/// The cost of an element of a linked kernel, unless its author states one.
const ELEMENT_COST: u32 = 10;

/// What a kernel does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// The buffer is declared `readonly`.
    Read,
    /// The kernel may write the buffer, and read it.
    Write,
}

/// A compute shader with a `main`, checked against what its author says of it.
///
/// A standalone kernel binds storage buffers from binding 0 of set 0 on, and takes its parameters as
/// push constants. A binding covers its operand, whose first element is at
/// [`Operand::binding_offset`](super::Operand::binding_offset). A [linked](Self::linked) kernel leaves
/// all that to the library.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(super) shader: &'static Shader,
    pub(super) form: KernelForm,
    pub(super) group: u32,
    pub(super) buffers: Vec<Usage>,
    /// The 32-bit words of its push constants.
    pub(super) params: usize,
    pub(super) cost: u32,
    constants: Vec<Constant>,
    needs: Needs,
}

impl Kernel {
    /// A standalone kernel. `buffers` says how it uses each binding, and `params` is the number of
    /// 32-bit words in its push constants.
    ///
    /// # Errors
    /// [`Error::InvalidShader`] if the SPIR-V is malformed, declares anything else, or needs a
    /// capability that is not a [`Feature`].
    pub fn new(shader: &'static Shader, buffers: &[Usage], params: usize) -> Result<Self> {
        let kernel = Self::as_declared(shader)?;
        let (found, words) = (&kernel.buffers, kernel.params);
        let cause = if kernel.form == KernelForm::Linked {
            "it includes <vkarray/lines.glsl>, so make it with `Kernel::linked`".to_owned()
        } else if found != buffers {
            format!("its buffers are {found:?}, not {buffers:?}")
        } else if words > PUSHED_PARAMS {
            format!("its {words} words of parameters are above {PUSHED_PARAMS}")
        } else if words != params {
            format!("it has {words} words of parameters, not {params}")
        } else {
            return Ok(kernel);
        };
        Err(shader.invalid(cause))
    }

    /// A kernel that includes `<vkarray/for_each_index.glsl>`. `buffers` says how it uses each of
    /// its bindings, of which there are up to 8.
    ///
    /// # Errors
    /// As for [`Self::new`].
    pub fn for_each_index(shader: &'static Shader, buffers: &[Usage]) -> Result<Self> {
        let form = shader.declared()?.form;
        if form != KernelForm::ForEachIndex || buffers.len() > MAX_INDEXED_BUFFERS {
            let cause = "it must include <vkarray/for_each_index.glsl>, and bind at most 8 buffers";
            return Err(shader.invalid(cause));
        }
        Self::new(shader, buffers, PUSHED_PARAMS)
    }

    /// A kernel that includes `<vkarray/lines.glsl>`, and reads and writes through that alone. Run it
    /// with [`Encoder::launch`](crate::extend::Encoder::launch).
    ///
    /// # Errors
    /// [`Error::InvalidShader`] if it lacks that include, declares a buffer or push constants, or
    /// fails as for [`Self::new`].
    pub fn linked(shader: &'static Shader) -> Result<Self> {
        let kernel = Self::as_declared(shader)?;
        if kernel.form != KernelForm::Linked || !kernel.buffers.is_empty() || kernel.params > 0 {
            let cause =
                "it must include <vkarray/lines.glsl>, and declare no buffer or push constant";
            return Err(shader.invalid(cause));
        }
        Ok(kernel.costing(ELEMENT_COST))
    }

    /// The kernel with the interface that its SPIR-V declares, not yet compared with what its
    /// author says.
    fn as_declared(shader: &'static Shader) -> Result<Self> {
        let declared = shader.declared()?;
        let usage = |&written: &bool| if written { Usage::Write } else { Usage::Read };
        Ok(Self {
            shader,
            form: declared.form,
            group: declared.group,
            buffers: declared.written.iter().map(usage).collect(),
            params: declared.param_bytes.div_ceil(4) as usize,
            cost: INVOCATION_COST,
            constants: Vec::new(),
            needs: shader.needs(&[])?,
        })
    }

    /// Sets a specialization constant, by its GLSL name. A `float` takes its bits. Each setting
    /// builds a pipeline of its own.
    ///
    /// # Errors
    /// [`Error::InvalidShader`] if the shader has no such constant of 32 bits.
    pub fn constant(mut self, name: &'static str, value: impl Into<u32>) -> Result<Self> {
        let known = self.shader.constant_names()?;
        if !known.contains(&name) {
            let cause = format!("it has no constant `{name}`; its constants are {known:?}");
            return Err(self.shader.invalid(cause));
        }
        self.constants.retain(|&(earlier, _)| earlier != name);
        self.constants.push((name, value.into()));
        self.needs = self.shader.needs(&self.constants)?;
        Ok(self)
    }

    /// States the time of one invocation, where an addition is 1; the default is 100. For a linked
    /// kernel it is the time of one element, and the default is 10. It bounds the work per dispatch
    /// and the dispatches per submission.
    #[must_use]
    pub fn costing(self, cost: u32) -> Self {
        Self { cost: cost.max(1), ..self }
    }

    /// The invocations of a workgroup.
    pub(crate) fn group_size(&self) -> u32 {
        self.group
    }

    /// What the kernel needs of a device, with its constants as they are set.
    pub fn needs(&self) -> Needs {
        self.needs
    }

    /// Whether the kernel computes in f64, which a device without `shaderFloat64` does in software.
    pub(crate) fn needs_float64(&self) -> bool {
        self.needs.includes(Feature::Float64)
    }

    /// How the kernel uses this binding, if it has it.
    pub(crate) fn usage(&self, binding: usize) -> Option<Usage> {
        self.buffers.get(binding).copied()
    }

    /// The spec of the kernel's code, with no operands yet. It is an error if `device` cannot run
    /// it.
    pub(super) fn spec_for(&self, device: &Capabilities) -> Result<KernelSpec> {
        Error::check_limit("a workgroup size", self.group.into(), device.max_group_size().into())?;
        self.needs.require(self.shader, device)?;
        let mut spec = KernelSpec::new(self.shader, "main", self.group);
        spec.constants.extend_from_slice(&self.constants);
        Ok(spec)
    }
}
