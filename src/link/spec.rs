//! Everything that decides a kernel's code, and so the key of its pipeline. Numbers, extents and
//! strides are not part of it: they are parameters.

use super::linker::{Linked, Linker};
use super::operands::{self, Operands, Reading};
use super::{Dialect, Shader, SlotSpec, Tree, built_in, slots, swiftshader, trees};
use crate::device::Feature;
use crate::error::Result;
use smallvec::SmallVec;

static PARAMS: Shader = built_in!("operand/params");
static WIDE_PRODUCT: Shader = built_in!("operand/wide_product");

/// A hash of `shaders`, and of those that every skeleton is linked with.
pub(crate) fn linked_digest(shaders: impl IntoIterator<Item = &'static Shader>) -> u64 {
    let all = [&PARAMS, &WIDE_PRODUCT, &trees::SUBGROUPS]
        .into_iter()
        .chain(operands::shaders())
        .chain(shaders);
    all.fold(0, |digest: u64, shader| digest.rotate_left(7) ^ shader.digest())
}

/// Values of specialization constants, by their GLSL names.
pub(crate) type Constants = SmallVec<[(&'static str, u32); 20]>;

/// What a reduction's kernel does with the states in scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum States {
    Unbound,
    Read,
    Written,
    /// A scan reads and writes them by itself.
    Updated,
    /// There are none: the kernel adds to ledgers there, or settles them.
    Ledgers,
}

/// Buffers are bound in the order: states, operands, slots, spilled parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelSpec {
    pub(crate) shader: &'static Shader,
    pub(crate) entry: &'static str,
    pub(crate) group: u32,
    pub(crate) constants: Constants,
    /// None if a team is one invocation.
    pub(crate) tree: Option<Tree>,
    pub(crate) states: States,
    /// Those of a skeleton.
    pub(crate) operands: Operands,
    /// Those of a linked kernel.
    pub(crate) slots: Vec<SlotSpec>,
    pub(crate) spills_params: bool,
    /// Whether memory that is written is also reached through another variable.
    pub(crate) aliased: bool,
}

impl KernelSpec {
    /// A kernel with no operands yet.
    pub(crate) fn new(shader: &'static Shader, entry: &'static str, group: u32) -> Self {
        Self {
            shader,
            entry,
            group,
            constants: Constants::new(),
            tree: None,
            states: States::Unbound,
            operands: Operands::default(),
            slots: Vec::new(),
            spills_params: false,
            aliased: false,
        }
    }

    pub(crate) fn link(&self, dialect: Dialect) -> Result<Linked> {
        let mut linker = Linker::new(dialect);
        if dialect.quirks.slow_wide_products {
            let unit = linker.open(&WIDE_PRODUCT, Constants::new(), 0)?;
            let product = linker.import(unit, "product_by_halves")?;
            linker.define("vka_mul32", &product);
        }
        let first_operand = u32::from(self.states != States::Unbound);
        let buffers = first_operand + self.all_operands().map(Operands::buffers).sum::<u32>();
        if buffers > 0 {
            let params = linker.open(&PARAMS, Constants::new(), buffers)?;
            let name = if self.spills_params { "spilled_param" } else { "pushed_param" };
            let param = linker.import(params, name)?;
            linker.define("vka_param", &param);
        }

        let mut constants = self.constants.clone();
        constants.extend(self.operands.ranks());
        constants.push(("VKA_GROUP", self.group));
        let kernel = linker.open(self.shader, constants, 0)?;
        let entry = if self.slots.is_empty() {
            let around = self.operands.link(&mut linker, first_operand)?;
            if let Some(tree) = self.tree {
                tree.link(&mut linker, kernel, self.group)?;
            }
            if self.states == States::Written {
                let keep = linker.import(kernel, "vka_keep_state")?;
                linker.define("vka_keep", &keep);
            }
            let entry = linker.import(kernel, self.entry)?;
            around.enclose(&mut linker, entry)?
        } else {
            slots::link(&mut linker, &self.slots, kernel, self.entry)?
        };

        let is_long = linker.uses_libraries()
            || self.all_operands().any(|operands| operands.cost() > swiftshader::MAX_UNROLLED_COST);
        // Each operation of f64 in software is a hundred instructions, which no driver should multiply.
        if linker.uses_soft_float64() || (is_long && dialect.quirks.slow_to_compile_long_kernels) {
            linker.keep_loops();
        }
        if self.aliased {
            linker.declare_aliasing();
        }
        Ok(linker.finish(&entry, self.group))
    }

    pub(crate) fn computes_in_float64(&self) -> bool {
        let own = self.constants.iter().filter(|(name, _)| !name.starts_with("VKA_"));
        let needs = || self.shader.needs(&own.copied().collect::<Constants>());
        self.all_operands().any(|operands| operands.elements.program.computes_in_f64())
            || needs().is_ok_and(|needs| needs.includes(Feature::Float64))
    }

    /// The ways in which it reads arrays, each named once.
    pub(crate) fn loads(&self) -> Vec<&'static str> {
        let inputs = self.all_operands().flat_map(|operands| &operands.inputs);
        let mut names: Vec<_> = inputs.filter_map(Reading::load).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    fn all_operands(&self) -> impl Iterator<Item = &Operands> {
        [&self.operands].into_iter().chain(self.slots.iter().map(|slot| &slot.operands))
    }
}
