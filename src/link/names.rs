//! What a linked kernel declares by name, with the macros of `internal/declarations.glsl`.

use super::instruction::is_variable;
use super::shader::Index;
use crate::device::lock;
use crate::dtype::DType;
use rspirv::dr::{Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{Op, StorageClass, Word};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::sync::Mutex;

/// The prefix of the GLSL type of each role. One of [`TYPES`] follows it.
const ROLES: [(&str, Role); 5] = [
    ("VkaInput_", Role::Input),
    ("VkaOutput_", Role::Output),
    ("VkaUpdated_", Role::Updated),
    ("VkaAtomic_", Role::Atomic),
    ("VkaCarry_", Role::Carry),
];

const TYPES: [(&str, DType); 7] = [
    ("float", DType::F32),
    ("double", DType::F64),
    ("int", DType::I32),
    ("uint", DType::U32),
    ("bool", DType::Bool),
    ("int64", DType::I64),
    ("uint64", DType::U64),
];

/// What a kernel does with a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    /// The kernel writes every element, and reads none.
    Output,
    /// The kernel reads and writes any of the elements.
    Updated,
    Atomic,
    /// Scratch that takes values from one piece of a line to the next. The caller gives nothing for it.
    Carry,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DeclaredSlot {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    /// The dtype in which the kernel reads or writes the elements.
    pub(crate) dtype: DType,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DeclaredParameter {
    pub(crate) name: &'static str,
    pub(crate) dtype: DType,
    /// The components of a vector, or 1.
    pub(crate) count: usize,
}

/// A number that the launcher has to know; [`Sizes`](super::Sizes) explains each.
#[derive(Clone, Copy, Debug)]
pub(super) enum Setting {
    Covers(usize),
    InvocationsPerLine,
    WorkgroupsPerLine,
    Pieces,
    Carry,
}

/// A kernel's declarations, each list in the order of the source.
#[derive(Debug, Default)]
pub(crate) struct Names {
    pub(crate) slots: Vec<DeclaredSlot>,
    pub(crate) parameters: Vec<DeclaredParameter>,
    /// The position of the slot whose shape is the grid's, if the kernel says.
    pub(crate) grid_of: Option<usize>,
    /// Each setting, with the constant that is its value.
    pub(super) settings: Vec<(Setting, Operand)>,
}

impl Role {
    /// Whether the caller gives an array that the kernel writes.
    pub(crate) fn is_output(self) -> bool {
        matches!(self, Self::Output | Self::Updated | Self::Atomic)
    }
}

impl Names {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &DeclaredSlot> + Clone {
        self.slots.iter().filter(|slot| slot.role == Role::Input)
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = &DeclaredSlot> + Clone {
        self.slots.iter().filter(|slot| slot.role.is_output())
    }
}

impl Index {
    /// Reads the declarations off the global variables. Those are in the order of their initialisation, which
    /// is also how the GLSL numbers its slots and the words of its parameters.
    pub(super) fn declared_names(&self) -> Result<Names, String> {
        let (mut names, mut grid_of, mut carries) = (Names::default(), None, Vec::new());
        let globals = self.module.types_global_values.iter();
        for variable in globals.filter(|global| is_variable(global, StorageClass::Private)) {
            let name = self.name(variable.result_id.unwrap_or_default());
            let kind = variable
                .result_type
                .and_then(|pointer| self.operand(pointer, 1))
                .unwrap_or_default();
            let malformed = || format!("its declaration `{name}` has no meaning");
            if let Some((role, dtype)) = slot_type(self.name(kind)) {
                names.slots.push(DeclaredSlot { name: interned(name), role, dtype });
            } else if let Some(name) = name.strip_prefix("vka_declared_") {
                let (dtype, count) = self.components_of(kind).ok_or_else(malformed)?;
                names.parameters.push(DeclaredParameter { name: interned(name), dtype, count });
            } else if let Some(slot) = name.strip_prefix("vka_grid_of_") {
                grid_of = Some(slot);
            } else if let Some(setting) = name.strip_prefix("vka_setting_") {
                let length = IdRef(self.operand(kind, 1).ok_or_else(malformed)?);
                match setting.strip_prefix("carry_") {
                    Some(slot) => carries.push((slot, length)),
                    None => {
                        names.settings.push((setting_named(setting).ok_or_else(malformed)?, length))
                    }
                }
            }
        }
        // Nothing initialises a setting, so the carries' are in no particular order.
        for slot in names.slots.iter().filter(|slot| slot.role == Role::Carry) {
            let found = carries.iter().find(|(name, _)| *name == slot.name);
            let (_, length) =
                found.ok_or_else(|| format!("its carry `{}` has no length", slot.name))?;
            names.settings.push((Setting::Carry, length.clone()));
        }
        names.grid_of = names.slots.iter().position(|slot| Some(slot.name) == grid_of);
        Ok(names)
    }

    /// The dtype of the type `kind`, if that is a scalar.
    pub(super) fn dtype_of(&self, kind: Word) -> Option<DType> {
        match self.global(kind)? {
            (Op::TypeBool, _) => Some(DType::Bool),
            (Op::TypeInt, [_, LiteralBit32(0)]) => Some(DType::U32),
            (Op::TypeInt, _) => Some(DType::I32),
            (Op::TypeFloat, [LiteralBit32(32), ..]) => Some(DType::F32),
            (Op::TypeFloat, _) => Some(DType::F64),
            _ => None,
        }
    }

    /// The dtype and the number of the components of `kind`, which is a scalar or a vector.
    fn components_of(&self, kind: Word) -> Option<(DType, usize)> {
        match self.global(kind)? {
            (Op::TypeVector, &[IdRef(component), LiteralBit32(count @ 2..=4)]) => {
                Some((self.dtype_of(component)?, count as usize))
            }
            _ => Some((self.dtype_of(kind)?, 1)),
        }
    }
}

/// What a GLSL type such as `VkaInput_float` says of a slot.
fn slot_type(name: &str) -> Option<(Role, DType)> {
    let (role, rest) =
        ROLES.iter().find_map(|&(prefix, role)| Some((role, name.strip_prefix(prefix)?)))?;
    TYPES.iter().find(|(own, _)| *own == rest).map(|&(_, dtype)| (role, dtype))
}

fn setting_named(name: &str) -> Option<Setting> {
    Some(match name {
        "covers_x" => Setting::Covers(0),
        "covers_y" => Setting::Covers(1),
        "covers_z" => Setting::Covers(2),
        "invocations_per_line" => Setting::InvocationsPerLine,
        "workgroups_per_line" => Setting::WorkgroupsPerLine,
        "pieces" => Setting::Pieces,
        _ => return None,
    })
}

/// The process's one copy of a name from a shader. Signatures, errors and pipeline keys hold names as `&'static str`.
/// A shader that is loaded again has the same names, and so takes no more memory.
pub(super) fn interned(name: &str) -> &'static str {
    static ALL: Mutex<FxHashSet<&str>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
    let mut all = lock(&ALL);
    let known = all.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    all.insert(known);
    known
}
