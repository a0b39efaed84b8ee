//! Reads a kernel's [`Needs`] off its linked module, which holds only the code that it reaches.

use super::constants::Values;
use super::instruction::is_variable;
use super::linker::Linker;
use super::{Constant, Dialect, Needs, Shader};
use crate::device::{Feature, FeatureSet};
use crate::error::Result;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Capability, GroupOperation, Op, Scope, StorageClass, Word};
use rustc_hash::FxHashMap;
use std::sync::{PoisonError, RwLock};

/// The most settings of its constants for which a shader's needs are cached. Beyond that, the cache
/// starts afresh.
const MAX_REMEMBERED: usize = 256;

/// Each optional capability that a shader may declare, with the feature that it takes.
pub(super) const CAPABILITIES: [(Capability, Feature); 9] = [
    (Capability::Float64, Feature::Float64),
    (Capability::GroupNonUniform, Feature::SubgroupBasic),
    (Capability::GroupNonUniformVote, Feature::SubgroupVote),
    (Capability::GroupNonUniformArithmetic, Feature::SubgroupArithmetic),
    (Capability::GroupNonUniformBallot, Feature::SubgroupBallot),
    (Capability::GroupNonUniformShuffle, Feature::SubgroupShuffle),
    (Capability::GroupNonUniformShuffleRelative, Feature::SubgroupShuffleRelative),
    (Capability::GroupNonUniformClustered, Feature::SubgroupClustered),
    (Capability::GroupNonUniformQuad, Feature::SubgroupQuad),
];

/// The functions of an accumulator that touch ledgers in shared memory.
const OF_SHARED_LEDGERS: [&str; 5] = [
    "vka_along_shared",
    "vka_across_shared",
    "vka_group_ledgers_shared",
    "vka_add_to_shared_word",
    "vka_raise_shared_flag",
];

/// A shader's needs, for each setting of its constants that has been asked about.
pub(super) type RememberedNeeds = RwLock<FxHashMap<Vec<Constant>, Needs>>;

impl Shader {
    /// What the shader's `main` needs of a device, with these `constants`. An accumulator's `main`
    /// calls every skeleton, so the answer holds for them all.
    pub(crate) fn needs(&self, constants: &[Constant]) -> Result<Needs> {
        let remembered = &self.module().needs;
        if let Some(&needs) =
            remembered.read().unwrap_or_else(PoisonError::into_inner).get(constants)
        {
            return Ok(needs);
        }
        let link = |dialect| {
            let mut linker = Linker::new(dialect);
            let unit = linker.open(self, constants, 0)?;
            // These two use shared memory in place of a team's tree, and no more than every device has. Counting both would overstate it.
            for skeleton in ["vka_dealt_groups", "vka_sorted_groups"] {
                if self.exports(skeleton)? {
                    linker.forward(skeleton, unit, "vka_few_groups")?;
                }
            }
            // Shared ledgers take only the memory that is left, so none is needed for them.
            for function in OF_SHARED_LEDGERS {
                if self.exports(function)? {
                    linker.forward(function, unit, "vka_along")?;
                }
            }
            linker.import(unit, "main")?;
            if Values::of_linked(&linker.module)
                .array_lengths(&linker.module)
                .any(|length| length.cast_signed() <= 0)
            {
                return Err(self.invalid("its constants give an array no elements"));
            }
            Ok(needs_of(&linker.module))
        };
        let mut needs = link(Dialect::default())?;
        needs.float64_in_hardware = needs.includes(Feature::Float64)
            && link(Dialect { soft_float64: true, ..Dialect::default() }).is_err();
        let mut remembered = remembered.write().unwrap_or_else(PoisonError::into_inner);
        if remembered.len() == MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(constants.to_vec(), needs);
        Ok(needs)
    }
}

/// The features and the shared memory that a linked module needs.
pub(super) fn needs_of(module: &Module) -> Needs {
    let values = Values::of_linked(module);
    let instructions = module.all_inst_iter();
    let mut features: FeatureSet = instructions.filter_map(|i| feature_of(i, &values)).collect();
    if !features.without(Feature::Float64).without(Feature::IntegerDotProduct).is_empty() {
        features = features.with(Feature::SubgroupBasic);
    }
    let shared_memory = shared_memory(&module.types_global_values, &values);
    Needs { features, shared_memory, ..Needs::default() }
}

/// The optional feature, if any, that one instruction needs.
fn feature_of(instruction: &Instruction, values: &Values) -> Option<Feature> {
    let operands = &instruction.operands[..];
    let has_subgroup_scope = |operand: &Operand| {
        matches!(operand, Operand::IdScope(_))
            && values.get(operand) == Some(Scope::Subgroup as u32)
    };
    let basic = operands.iter().any(has_subgroup_scope).then_some(Feature::SubgroupBasic);
    match (instruction.class.opcode, operands) {
        (Op::TypeFloat, [Operand::LiteralBit32(64), ..]) => Some(Feature::Float64),
        (Op::TypeCooperativeMatrixKHR, _) => Some(Feature::CooperativeMatrix),
        (Op::SDot | Op::UDot | Op::SUDot, _) => Some(Feature::IntegerDotProduct),
        (Op::Decorate, [_, _, Operand::BuiltIn(built_in)]) => feature_of_built_in(*built_in),
        (_, [_, Operand::GroupOperation(GroupOperation::ClusteredReduce), ..]) => {
            Some(Feature::SubgroupClustered)
        }
        // The grammar lists an instruction's usual capability first.
        _ => instruction.class.capabilities.iter().find_map(feature_for).or(basic),
    }
}

/// The feature that an optional capability takes.
fn feature_for(capability: &Capability) -> Option<Feature> {
    CAPABILITIES.iter().find(|(known, _)| known == capability).map(|&(_, feature)| feature)
}

fn feature_of_built_in(built_in: BuiltIn) -> Option<Feature> {
    match built_in {
        BuiltIn::SubgroupSize
        | BuiltIn::SubgroupLocalInvocationId
        | BuiltIn::SubgroupId
        | BuiltIn::NumSubgroups => Some(Feature::SubgroupBasic),
        BuiltIn::SubgroupEqMask
        | BuiltIn::SubgroupGeMask
        | BuiltIn::SubgroupGtMask
        | BuiltIn::SubgroupLeMask
        | BuiltIn::SubgroupLtMask => Some(Feature::SubgroupBallot),
        _ => None,
    }
}

/// The bytes of a type, or of a run of members. Vulkan counts shared memory as `std430` lays it out.
#[derive(Clone, Copy)]
struct Size {
    bytes: u64,
    alignment: u64,
}

impl Size {
    const NOTHING: Self = Self { bytes: 0, alignment: 1 };

    fn scalar(bytes: u64) -> Self {
        Self { bytes, alignment: bytes }
    }

    fn padded_to(self, alignment: u64) -> u64 {
        self.bytes.checked_next_multiple_of(alignment).unwrap_or(u64::MAX)
    }

    /// The size of these members with `member` after them.
    fn then(self, member: Self) -> Self {
        let bytes = self.padded_to(member.alignment).saturating_add(member.bytes);
        Self { bytes, alignment: self.alignment.max(member.alignment) }
    }

    /// The size of an array of `count` of these.
    fn times(self, count: u32) -> Self {
        Self { bytes: self.padded_to(self.alignment).saturating_mul(count.into()), ..self }
    }
}

/// The bytes of all the workgroup variables among `globals`.
fn shared_memory(globals: &[Instruction], values: &Values) -> u64 {
    let (mut sizes, mut total) = (FxHashMap::<Word, Size>::default(), Size::NOTHING);
    for global in globals {
        if is_variable(global, StorageClass::Workgroup)
            && let Some(&size) = global.result_type.and_then(|pointer| sizes.get(&pointer))
        {
            total = total.then(size);
        } else if let Some((id, size)) = global.result_id.zip(size_of(global, &sizes, values)) {
            sizes.insert(id, size);
        }
    }
    total.bytes
}

/// The size of the type `kind`, given those of the `earlier` types. A pointer has the size of what
/// it points to.
fn size_of(kind: &Instruction, earlier: &FxHashMap<Word, Size>, values: &Values) -> Option<Size> {
    let size = |part: &Operand| earlier.get(&part.id_ref_any()?).copied();
    Some(match (kind.class.opcode, &kind.operands[..]) {
        (Op::TypeFloat, [Operand::LiteralBit32(64), ..]) => Size::scalar(8),
        (Op::TypeBool | Op::TypeInt | Op::TypeFloat, _) => Size::scalar(4),
        (Op::TypeVector, [component, Operand::LiteralBit32(count)]) => {
            let component = size(component)?;
            let alignment = component.alignment.saturating_mul(if *count == 2 { 2 } else { 4 });
            Size { alignment, ..component.times(*count) }
        }
        (Op::TypeMatrix, [column, Operand::LiteralBit32(count)]) => size(column)?.times(*count),
        (Op::TypeArray, [element, length]) => size(element)?.times(values.get(length).unwrap_or(1)),
        (Op::TypeStruct, members) => {
            let add = |so_far: Size, member| Some(so_far.then(size(member)?));
            members.iter().try_fold(Size::NOTHING, add)?.times(1)
        }
        (Op::TypePointer, [_, pointee]) => size(pointee)?,
        _ => return None,
    })
}
