//! Small helpers for making and inspecting rspirv's instructions, shared by the linker's passes.

use rspirv::dr::{Block, Instruction, Operand, Operand::IdRef};
use rspirv::spirv::{Op, StorageClass, Word};
use rustc_hash::FxHashMap;

/// An instruction with no result id and no result type.
pub(super) fn bare(opcode: Op, operands: Vec<Operand>) -> Instruction {
    Instruction::new(opcode, None, None, operands)
}

/// Operands that refer to each of `values`.
pub(super) fn ids(values: &[Word]) -> Vec<Operand> {
    values.iter().copied().map(IdRef).collect()
}

/// A basic block that starts with the `OpLabel` whose id is `label`.
pub(super) fn labelled(label: Word, instructions: Vec<Instruction>) -> Block {
    Block { label: Some(Instruction::new(Op::Label, None, Some(label), vec![])), instructions }
}

/// Whether `instruction` has this opcode.
pub(super) fn is(instruction: &Instruction, opcode: Op) -> bool {
    instruction.class.opcode == opcode
}

/// Whether `instruction` declares a variable in this storage class.
pub(super) fn is_variable(instruction: &Instruction, class: StorageClass) -> bool {
    is(instruction, Op::Variable) && instruction.operands.first() == Some(&class.into())
}

/// The id that the operand of `instruction` at `position` refers to, if it is an id.
pub(super) fn target(instruction: &Instruction, position: usize) -> Option<Word> {
    instruction.operands.get(position)?.id_ref_any()
}

/// A module's decorations, grouped by the id that they decorate.
pub(super) fn by_target(annotations: &[Instruction]) -> FxHashMap<Word, Vec<Instruction>> {
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    for decoration in annotations {
        if let Some(id) = target(decoration, 0) {
            groups.entry(id).or_default().push(decoration.clone());
        }
    }
    groups
}
