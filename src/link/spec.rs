//! Everything that decides a kernel's code, and so the key of its pipeline. Numbers, extents and
//! strides are not part of it: they are parameters.

use super::glue::{CASTS, GlueWriter};
use super::linker::{Linked, Linker};
use super::operands::{self, Operands, Reading};
use super::{
    Dialect, Shader, SlotSpec, StepSpec, Tree, WeakShader, built_in, slots, soft_float64, steps,
    swiftshader, trees,
};
use crate::device::Feature;
use crate::error::Result;
use rspirv::spirv::Decoration;
use smallvec::SmallVec;

static PARAMS: Shader = built_in!("operand/params");
static WIDE_PRODUCT: Shader = built_in!("operand/wide_product");

/// A hash of `shaders`, and of those that every skeleton is linked with.
pub(crate) fn linked_digest<'a>(shaders: impl IntoIterator<Item = &'a Shader>) -> u64 {
    let shared =
        [&PARAMS, &WIDE_PRODUCT, &CASTS, &trees::SUBGROUPS].into_iter().chain(operands::shaders());
    let digests = shared.map(Shader::digest).chain(shaders.into_iter().map(Shader::digest));
    digests.fold(0, |all: u64, digest| all.rotate_left(7) ^ digest)
}

/// The GLSL name of a specialization constant, and the value to give it.
pub(crate) type Constant = (&'static str, u32);

/// What a reduction's kernel does with the states in scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum States {
    /// No scratch is bound.
    Unbound,
    /// The kernel merges states that earlier dispatches have left.
    Read,
    /// The kernel leaves its states there, through `vka_keep`.
    Written,
    /// The skeleton reads and writes scratch by itself, as a scan does, and as a kernel on ledgers does.
    Updated,
}

/// A kernel, described so that it can be linked. Its buffers are bound in the order: states,
/// operands, slots, spilled parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelSpec {
    pub(crate) shader: WeakShader,
    /// The function of `shader` that each invocation runs.
    pub(crate) entry: &'static str,
    /// The invocations of a workgroup along x, y and z.
    pub(crate) group: [u32; 3],
    pub(crate) constants: SmallVec<[Constant; 20]>,
    /// How a team merges its states, or `None` if the skeleton needs no tree.
    pub(crate) tree: Option<Tree>,
    pub(crate) states: States,
    /// The operands of a skeleton. A linked kernel has none here.
    pub(crate) operands: Operands,
    /// The slots of a linked kernel. A skeleton has none.
    pub(crate) slots: Vec<SlotSpec>,
    /// The steps of a linked kernel that is a chain of them.
    pub(crate) steps: Vec<StepSpec>,
    /// Whether an invocation reads from a buffer what another of its workgroup has written.
    pub(crate) is_coherent: bool,
    /// Whether the parameters are too many for push constants, and lie in uniform memory.
    pub(crate) spills_params: bool,
    /// Whether memory that is written is also reached through another variable. Unless that is declared, a driver may move a load past a store to the
    /// same memory, and NVIDIA's does.
    pub(crate) aliased: bool,
}

impl KernelSpec {
    /// A kernel with no operands yet, and `group` invocations along x.
    pub(crate) fn new(shader: &Shader, entry: &'static str, group: u32) -> Self {
        Self {
            shader: shader.downgrade(),
            entry,
            group: [group, 1, 1],
            constants: SmallVec::new(),
            tree: None,
            states: States::Unbound,
            operands: Operands::default(),
            slots: Vec::new(),
            steps: Vec::new(),
            is_coherent: false,
            spills_params: false,
            aliased: false,
        }
    }

    /// The invocations in a workgroup.
    pub(crate) fn invocations(&self) -> u32 {
        self.group.iter().product()
    }

    /// Links the kernel for a device. A placeholder is always defined before the code that calls it
    /// is imported.
    pub(crate) fn link(&self, dialect: Dialect) -> Result<Linked> {
        let mut linker = Linker::new(dialect);
        if dialect.quirks.slow_wide_products {
            let unit = linker.open(&WIDE_PRODUCT, &[], 0)?;
            linker.forward("vka_mul32", unit, "product_by_halves")?;
        }
        let first_operand = u32::from(self.states != States::Unbound);
        let buffers = first_operand + self.all_operands().map(Operands::buffers).sum::<u32>();
        if buffers > 0 {
            let params = linker.open(&PARAMS, &[], buffers)?;
            let name = if self.spills_params { "spilled_param" } else { "pushed_param" };
            linker.forward("vka_param", params, name)?;
        }

        let constants =
            [&self.constants[..], &self.operands.ranks(), &[("VKA_GROUP", self.invocations())]];
        let kernel = linker.open(&self.shader.upgrade()?, &constants.concat(), 0)?;
        if self.constants.iter().any(|&(name, _)| name == "VKA_SHARED_WORDS") {
            linker.forward("vka_add_to_shared", kernel, "vka_add_to_shared_word")?;
            linker.forward("vka_raise_shared", kernel, "vka_raise_shared_flag")?;
        }
        if self.slots.is_empty() {
            self.operands.link(&mut linker, first_operand)?;
        } else {
            slots::link(&mut linker, &self.slots)?;
        }
        if !self.steps.is_empty() {
            steps::link(&mut linker, &self.steps)?;
        }
        if let Some(tree) = self.tree {
            tree.link(&mut linker, kernel, self.invocations())?;
        }
        if self.states == States::Written {
            linker.forward("vka_keep", kernel, "vka_keep_state")?;
        }

        let mut entry = linker.import(kernel, self.entry)?;
        let calls = [&linker.prologue[..], std::slice::from_ref(&entry), &linker.epilogue].concat();
        if calls.len() > 1 {
            entry = GlueWriter::new(&mut linker)?.sequence(&calls);
        }
        let mut costs = self.all_operands().map(|operands| operands.elements.program.cost().0);
        let is_long =
            !linker.libraries.is_empty() || costs.any(|cost| cost > swiftshader::MAX_UNROLLED_COST);
        // Each operation of f64 in software is a hundred instructions, which no driver should multiply by unrolling.
        let has_soft_float64 = linker.libraries.contains_key(&soft_float64::ARITHMETIC);
        if has_soft_float64 || (is_long && dialect.quirks.slow_to_compile_long_kernels) {
            linker.module.functions.iter_mut().for_each(swiftshader::keep_loops);
        }
        if self.aliased {
            linker.mark_buffers(Decoration::Aliased);
        }
        if self.is_coherent {
            linker.mark_buffers(Decoration::Coherent);
        }
        let is_flat = dialect.quirks.divides_for_local_ids && !self.slots.is_empty();
        Ok(linker.finish(&entry, if is_flat { [self.invocations(), 1, 1] } else { self.group }))
    }

    /// Whether the kernel's shader or any of its expressions does f64 arithmetic.
    pub(crate) fn computes_in_float64(&self) -> bool {
        let own = self.constants.iter().filter(|(name, _)| !name.starts_with("VKA_"));
        let needs = || self.shader.upgrade()?.needs(&own.copied().collect::<Vec<_>>());
        self.all_operands().any(|operands| operands.elements.program.computes_in_f64())
            || needs().is_ok_and(|needs| needs.includes(Feature::Float64))
    }

    /// The ways in which the kernel reads arrays, each named once, for explanations.
    pub(crate) fn loads(&self) -> Vec<&'static str> {
        let inputs = self.all_operands().flat_map(|operands| &operands.inputs);
        let mut names: Vec<_> = inputs.filter_map(Reading::load).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    fn all_operands(&self) -> impl Iterator<Item = &Operands> {
        let own = [&self.operands].into_iter().chain(self.operands.of_epilogue());
        own.chain(self.slots.iter().map(|slot| &slot.operands))
    }
}
