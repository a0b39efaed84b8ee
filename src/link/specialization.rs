//! A kernel's specialization constants, and the sizes that follow from them.

use super::Constant;
use super::constants::Values;
use super::instruction::{bare, by_target, is, target};
use super::linker::given;
use super::names::{Setting, interned};
use super::reflect::Declared;
use super::shader::{Index, Shader};
use crate::dtype::DType;
use crate::error::Result;
use rspirv::dr::{Instruction, Module, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, Op, Word};

/// The names of a workgroup's extents, where only `local_size_x_id` and its like make them constants.
const WORKGROUP_NAMES: [&str; 3] = ["local_size_x", "local_size_y", "local_size_z"];

/// The most that any size of a kernel may be, so that products of two fit in 64 bits, and coordinates in 31.
const MAX_SIZE: u32 = 1 << 24;

/// A specialization constant that a kernel's user may set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeclaredConstant {
    pub(crate) name: &'static str,
    pub(crate) dtype: DType,
    /// The bits of the value that the GLSL gives it.
    pub(crate) default: u32,
}

/// How a kernel wants its work shared out, for one setting of its constants.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sizes {
    /// The invocations of a workgroup along x, y and z.
    pub(crate) group: [u32; 3],
    /// The elements of a grid that one invocation stands for, along x, y and z.
    pub(crate) covers: [u32; 3],
    pub(crate) invocations_per_line: Option<u32>,
    pub(crate) workgroups_per_line: Option<u32>,
    /// The most elements of a piece of a line.
    pub(crate) pieces: Option<u32>,
    /// The number of values in each carry, in the order of their slots.
    pub(crate) carries: Vec<u32>,
}

/// Gives a name to each constant that is an extent of the workgroup, since glslang gives those none. One that shares
/// its id with a constant of the shader's own gets that one's name and default, so that the two always agree.
pub(super) fn name_workgroup_size(module: &mut Module) {
    let decorations = by_target(&module.annotations);
    let spec_id = |id: Word| {
        let marks =
            |decoration: &&Instruction| decoration.operands.contains(&Decoration::SpecId.into());
        decorations.get(&id)?.iter().find(marks)?.operands.get(2).cloned()
    };
    let extents = workgroup_extents(module).unwrap_or_default().to_vec();
    for (extent, fallback) in extents.iter().zip(WORKGROUP_NAMES) {
        let Some(shared_id) = extent.id_ref_any().and_then(spec_id) else { continue };
        let has_it = |id: Option<Word>| id.and_then(spec_id).as_ref() == Some(&shared_id);
        let label = module.debug_names.iter().find(|label| has_it(target(label, 0)));
        let named = label.and_then(|label| target(label, 0)).or(extent.id_ref_any());
        let name =
            label.and_then(|label| label.operands.get(1).cloned()).unwrap_or(fallback.into());
        let globals = &mut module.types_global_values;
        let model = globals.iter().find(|global| global.result_id == named);
        let Some(default) =
            model.filter(|model| is(model, Op::SpecConstant)).map(|model| model.operands.clone())
        else {
            continue;
        };
        for twin in globals
            .iter_mut()
            .filter(|global| is(global, Op::SpecConstant) && has_it(global.result_id))
        {
            twin.operands.clone_from(&default);
            module
                .debug_names
                .extend(twin.result_id.map(|id| bare(Op::Name, vec![IdRef(id), name.clone()])));
        }
    }
}

/// The constants that `gl_WorkGroupSize` is made of. Where a module has that, it overrides the execution mode.
fn workgroup_extents(module: &Module) -> Option<&[Operand]> {
    let marks =
        |decoration: &&Instruction| decoration.operands.contains(&BuiltIn::WorkgroupSize.into());
    let id = target(module.annotations.iter().find(marks)?, 0)?;
    Some(&module.types_global_values.iter().find(|global| global.result_id == Some(id))?.operands)
}

impl Index {
    /// The constants of 32 bits that have a name which is not the library's, in the order of their declaration.
    pub(super) fn settable_constants(&self) -> Vec<DeclaredConstant> {
        let mut all = Vec::<DeclaredConstant>::new();
        for global in &self.module.types_global_values {
            let default = match (global.class.opcode, &global.operands[..]) {
                (Op::SpecConstant, &[LiteralBit32(bits)]) => bits,
                (Op::SpecConstantTrue, _) => 1,
                (Op::SpecConstantFalse, _) => 0,
                _ => continue,
            };
            let name = self.name(global.result_id.unwrap_or_default());
            let is_new = all.iter().all(|known| known.name != name);
            if let Some(dtype) = global.result_type.and_then(|kind| self.dtype_of(kind))
                && is_new
                && !name.is_empty()
                && !name.starts_with("VKA_")
            {
                all.push(DeclaredConstant { name: interned(name), dtype, default });
            }
        }
        all
    }

    /// Whether a specialization constant can change the workgroup.
    pub(super) fn has_specialized_workgroup(&self) -> bool {
        let is_fixed = |extent: &Operand| {
            matches!(extent.id_ref_any().and_then(|id| self.global(id)), Some((Op::Constant, _)))
        };
        workgroup_extents(&self.module).is_some_and(|extents| !extents.iter().all(is_fixed))
    }

    fn values_with(&self, constants: &[Constant]) -> Values {
        Values::of(&self.module, |id, default| given(constants, self.name(id)).or(Some(default)))
    }

    fn workgroup(&self, values: &Values) -> Option<[u32; 3]> {
        if let Some([x, y, z]) = workgroup_extents(&self.module) {
            return Some([values.get(x)?, values.get(y)?, values.get(z)?]);
        }
        self.module.execution_modes.iter().find_map(|mode| match mode.operands[..] {
            [
                _,
                Operand::ExecutionMode(ExecutionMode::LocalSize),
                LiteralBit32(x),
                LiteralBit32(y),
                LiteralBit32(z),
            ] => Some([x, y, z]),
            _ => None,
        })
    }
}

impl Setting {
    fn macro_name(self) -> &'static str {
        match self {
            Self::Covers(_) => "VKA_COVERS",
            Self::InvocationsPerLine => "VKA_INVOCATIONS_PER_LINE",
            Self::WorkgroupsPerLine => "VKA_WORKGROUPS_PER_LINE",
            Self::Pieces => "VKA_PIECES",
            Self::Carry => "VKA_CARRY",
        }
    }
}

impl Shader {
    /// The sizes of a kernel that has `declared` those things, with these `constants`.
    pub(crate) fn sizes(&self, declared: &Declared, constants: &[Constant]) -> Result<Sizes> {
        let index = self.index()?;
        let values = index.values_with(constants);
        let group =
            index.workgroup(&values).ok_or_else(|| self.invalid("it has no workgroup size"))?;
        let invocations = group.iter().fold(1u32, |all, &extent| all.saturating_mul(extent));
        if !(1..=MAX_SIZE).contains(&invocations) {
            return Err(self.invalid(format!("its workgroup size is {group:?}")));
        }
        if let Some(axis) = (declared.axes_of_workgroup()..3).find(|&axis| group[axis] > 1) {
            let name = ["x", "y", "z"][axis];
            return Err(self.invalid(format!(
                "its workgroup size along {name} must be 1, as its launch has no such axis"
            )));
        }
        let mut sizes = Sizes { group, covers: [1; 3], ..Sizes::default() };
        for (setting, length) in &declared.names.settings {
            let value = values.get(length).unwrap_or(0);
            if !(1..=MAX_SIZE).contains(&value) {
                let (name, value) = (setting.macro_name(), value.cast_signed());
                return Err(self
                    .invalid(format!("its {name} is {value}, and must be from 1 to {MAX_SIZE}")));
            }
            match *setting {
                Setting::Covers(axis) => sizes.covers[axis] = value,
                Setting::InvocationsPerLine => sizes.invocations_per_line = Some(value),
                Setting::WorkgroupsPerLine => sizes.workgroups_per_line = Some(value),
                Setting::Pieces => sizes.pieces = Some(value),
                Setting::Carry => sizes.carries.push(value),
            }
        }
        Ok(sizes)
    }

    /// The length of each type of array in the code, with these `constants`. A tile in shared memory shows there, even if
    /// its size is no specialization constant.
    pub(crate) fn array_lengths(&self, constants: &[Constant]) -> Result<Vec<u32>> {
        let index = self.index()?;
        Ok(index.values_with(constants).array_lengths(&index.module).collect())
    }
}
