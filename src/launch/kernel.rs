//! Kernels that bring their own `main`, or take that of `<vkarray/for_each_index.glsl>`.

use super::Variant;
use super::for_each_index::MAX_INDEXED_BUFFERS;
use crate::device::{Capabilities, Feature, PUSHED_PARAMS};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::Padding;
use crate::link::{
    Constant, Declared, KernelForm, KernelSpec, Needs, Role, Shader, Sizes, StepSpec,
};
use crate::link::{linked_digest, slot_shaders};
use crate::short_sort::sort_short;
use std::sync::Arc;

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
    pub(crate) shader: Shader,
    pub(crate) declared: Arc<Declared>,
    pub(crate) sizes: Sizes,
    pub(super) cost: u32,
    /// The constants that differ from their defaults, sorted by name, so that equal kernels share their pipelines.
    constants: Vec<Constant>,
    /// The borders that have been set, by the names of their slots. A later one overrides an earlier.
    borders: Vec<(&'static str, Padding)>,
    needs: Needs,
    /// What `vka_steps` runs, in a built-in kernel that is a chain of steps.
    pub(crate) steps: Vec<StepSpec>,
    /// Whether the invocations of a workgroup pass values to each other through a slot.
    pub(crate) is_coherent: bool,
}

impl Kernel {
    /// A standalone kernel. `buffers` says how it uses each binding, and `params` is the number of
    /// 32-bit words in its push constants.
    ///
    /// # Errors
    /// [`Error::InvalidShader`](crate::Error::InvalidShader) if the SPIR-V is malformed, declares anything else, or needs a
    /// capability that is not a [`Feature`].
    pub fn new(shader: &Shader, buffers: &[Usage], params: usize) -> Result<Self> {
        let kernel = Self::as_declared(shader)?;
        let found: Vec<_> = (0..).map_while(|binding| kernel.usage(binding)).collect();
        let words = kernel.param_words();
        let cause = if kernel.declared.form.is_linked() {
            "it is over lines or a grid, so make it with `Kernel::linked`".to_owned()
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
    pub fn for_each_index(shader: &Shader, buffers: &[Usage]) -> Result<Self> {
        let form = shader.declared()?.form;
        if form != KernelForm::ForEachIndex || buffers.len() > MAX_INDEXED_BUFFERS {
            let cause = "it must include <vkarray/for_each_index.glsl>, and bind at most 8 buffers";
            return Err(shader.invalid(cause));
        }
        Self::new(shader, buffers, PUSHED_PARAMS)
    }

    /// A kernel that includes `<vkarray/grid_2d.glsl>`, `<vkarray/named_lines.glsl>` or their like, and reads and writes through
    /// that alone. Run it with [`Context::launch`](crate::Context::launch), or in an algorithm.
    ///
    /// # Errors
    /// [`Error::InvalidShader`](crate::Error::InvalidShader) if it lacks such an include, declares a buffer or push constants, or
    /// fails as for [`Self::new`].
    pub fn linked(shader: &Shader) -> Result<Self> {
        let kernel = Self::as_declared(shader)?;
        let Declared { form, buffers, param_bytes, .. } = &*kernel.declared;
        if !form.is_linked() || !buffers.is_empty() || *param_bytes > 0 {
            let cause = "it must include <vkarray/lines.glsl>, <vkarray/named_lines.glsl> or a grid's include, and declare no buffer or push constant";
            return Err(shader.invalid(cause));
        }
        Ok(kernel.costing(ELEMENT_COST))
    }

    /// The kernel with the interface that its SPIR-V declares, not yet compared with what its
    /// author says.
    fn as_declared(shader: &Shader) -> Result<Self> {
        let (declared, (constants, borders, needs)) = (shader.declared()?, Default::default());
        let (shader, sizes) = (shader.clone(), declared.sizes.clone());
        Self {
            shader,
            declared,
            sizes,
            cost: INVOCATION_COST,
            constants,
            borders,
            needs,
            steps: Vec::new(),
            is_coherent: false,
        }
        .surveyed()
    }

    /// Sets a specialization constant, by its GLSL name. An extent of the workgroup that is declared with `local_size_x_id`
    /// is `local_size_x`, unless a named constant has that id. Each setting builds a pipeline of its own.
    ///
    /// # Errors
    /// [`Error::InvalidShader`](crate::Error::InvalidShader) if the shader has no such constant of 32 bits, if its type
    /// cannot hold `value`, or if the workgroup or an array would be empty.
    #[inline(never)]
    pub fn constant(mut self, name: &str, value: impl Into<Scalar>) -> Result<Self> {
        self.set_constant(name, value.into())?;
        self.surveyed()
    }

    /// This kernel, with each of the variant's values as the [constant](Self::constant) of its name.
    ///
    /// # Errors
    /// As for [`Self::constant`].
    pub fn varied(&self, variant: &Variant) -> Result<Self> {
        if variant.is_plain() { Ok(self.clone()) } else { self.with_values(variant)?.surveyed() }
    }

    /// Checks the names and the types of a variant's values. Unlike [`Self::varied`], it links nothing.
    pub(crate) fn check_variant(&self, variant: &Variant) -> Result<()> {
        self.with_values(variant).map(drop)
    }

    fn with_values(&self, variant: &Variant) -> Result<Self> {
        let mut kernel = self.clone();
        variant.values().try_for_each(|(name, value)| kernel.set_constant(name, value.into()))?;
        Ok(kernel)
    }

    fn set_constant(&mut self, name: &str, value: Scalar) -> Result<()> {
        let known = &self.declared.constants;
        let Some(constant) = known.iter().find(|constant| constant.name == name) else {
            let known: Vec<_> = known.iter().map(|constant| constant.name).collect();
            return Err(self
                .shader
                .invalid(format!("it has no constant `{name}`; its constants are {known:?}")));
        };
        // An integer for a float is refused too, since it might be meant as the float's bits.
        let is_same_kind = matches!(value, Scalar::Float(_)) == constant.dtype.is_float();
        if !is_same_kind || value.fit(constant.dtype).is_err() {
            let (dtype, kind) = (
                constant.dtype,
                if matches!(value, Scalar::Float(_)) { "float" } else { "integer" },
            );
            return Err(self.shader.invalid(format!(
                "its constant `{name}` is {dtype}, and was given the {kind} {value}"
            )));
        }
        let bits = value.to_bits(constant.dtype) as u32;
        self.constants.retain(|&(earlier, _)| earlier != name);
        self.constants.extend((bits != constant.default).then_some((constant.name, bits)));
        sort_short(&mut self.constants, |&constant| constant);
        Ok(())
    }

    /// Works out the sizes and the needs, for the constants as they are now.
    fn surveyed(mut self) -> Result<Self> {
        if self.declared.has_specialized_sizes {
            self.sizes = self.shader.sizes(&self.declared, &self.constants)?;
        }
        self.needs = self.shader.needs(&self.constants)?;
        self.needs.group = self.sizes.group;
        Ok(self)
    }

    /// Sets what a kernel over a grid reads outside the slot of this name. The default is [`Padding::Edge`]. Each mode builds a
    /// pipeline of its own, and a new constant builds none.
    ///
    /// # Errors
    /// [`Error::InvalidShader`](crate::Error::InvalidShader) if the kernel is not over a grid, or reads no such slot; or the
    /// slot's type cannot hold the constant.
    pub fn border(mut self, slot: &str, border: impl Into<Padding>) -> Result<Self> {
        let readable = self.declared.names.slots.iter().filter(|slot| slot.role != Role::Output);
        if !matches!(self.declared.form, KernelForm::Grid(_)) {
            return Err(self.shader.invalid("it is not over a grid, so it has no borders"));
        }
        let Some(found) = readable.clone().find(|own| own.name == slot) else {
            let known: Vec<_> = readable.map(|slot| slot.name).collect();
            return Err(self
                .shader
                .invalid(format!("it reads no slot `{slot}`; it reads {known:?}")));
        };
        let border = match border.into() {
            Padding::Constant(value) => Padding::Constant(value.fit(found.dtype)?),
            mode => mode,
        };
        self.borders.push((found.name, border));
        Ok(self)
    }

    /// The border of the slot of this name.
    pub(crate) fn border_of(&self, slot: &str) -> Padding {
        let set = self.borders.iter().rfind(|(name, _)| *name == slot);
        set.map_or(Padding::Edge, |&(_, border)| border)
    }

    /// A hash of the code that the kernel runs, with its constants and borders, for [`Algorithm::digest`](crate::extend::Algorithm::digest).
    pub fn digest(&self) -> u64 {
        let modes = self.borders.iter().map(|&(name, border)| (name, border.number()));
        let mut settings = crc32fast::Hasher::new();
        for (name, value) in self.constants.iter().copied().chain(modes) {
            settings.update(name.as_bytes());
            settings.update(&value.to_le_bytes());
        }
        linked_digest(slot_shaders().into_iter().chain([&self.shader]))
            ^ u64::from(settings.finalize())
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
        self.sizes.group.iter().product()
    }

    /// The axes that a linked kernel works along, unless a launch over lines names more.
    pub(crate) fn axis_count(&self) -> usize {
        if let KernelForm::Grid(rank) = self.declared.form { rank } else { 1 }
    }

    /// The 32-bit words of a standalone kernel's push constants.
    pub(super) fn param_words(&self) -> usize {
        self.declared.param_bytes.div_ceil(4) as usize
    }

    /// The lengths at which the kernel's work changes, as far as its code shows: those of its workgroup, of the tile that this
    /// covers, and of its arrays, and the values of its constants. The conformance kit tries both sides of each.
    pub(crate) fn edges(&self) -> Vec<usize> {
        let Sizes { group, covers, .. } = self.sizes;
        let tile = (0..3).map(|axis| group[axis].saturating_mul(covers[axis]));
        let integers =
            self.declared.constants.iter().filter(|constant| constant.dtype != DType::F32);
        let values = integers.map(|constant| {
            let set = self.constants.iter().find(|(name, _)| *name == constant.name);
            set.map_or(constant.default, |&(_, value)| value)
        });
        let arrays = self.shader.array_lengths(&self.constants).unwrap_or_default();
        group
            .into_iter()
            .chain(tile)
            .chain(values)
            .chain(arrays)
            .map(|size| size as usize)
            .collect()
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
        let buffer = self.declared.buffers.get(binding)?;
        Some(if buffer.is_written { Usage::Write } else { Usage::Read })
    }

    /// The spec of the kernel's code, with no operands yet. It is an error if `device` cannot run
    /// it.
    pub(super) fn spec_for(&self, device: &Capabilities) -> Result<KernelSpec> {
        self.needs.require(&self.shader, device)?;
        let mut spec =
            KernelSpec { group: self.sizes.group, ..KernelSpec::new(&self.shader, "main", 1) };
        spec.constants.extend_from_slice(&self.constants);
        (spec.steps, spec.is_coherent) = (self.steps.clone(), self.is_coherent);
        Ok(spec)
    }
}
