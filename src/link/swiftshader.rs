//! Rewrites that keep SwiftShader's compile times bearable.

use super::linker::bare;
use rspirv::dr::{Block, Function, Instruction, Operand, Operand::IdRef};
use rspirv::spirv::{LoopControl, Op, Word};

/// Its time grows faster than a kernel's length, so above this cost the lanes stay a loop.
pub(super) const MAX_UNROLLED_COST: u32 = 10;

/// It unrolls only the loops that ask for it.
pub(super) fn keep_loops(function: &mut Function) {
    for operand in function.all_inst_iter_mut().flat_map(|instruction| &mut instruction.operands) {
        if let Operand::LoopControl(control) = operand {
            control.remove(LoopControl::UNROLL);
        }
    }
}

/// Its time doubles with each two-armed branch in a loop, so that a kernel with `sin` in it never
/// finishes. One-armed ones cost it little: `if (c) a; else b;` becomes `if (c) a; if (!c) b;`.
pub(super) fn split_two_armed(function: &mut Function, mut fresh_id: impl FnMut() -> Word) {
    let mut header = 0;
    while header < function.blocks.len() {
        split(&mut function.blocks, header, &mut fresh_id);
        header += 1;
    }
}

/// Does nothing unless the block at `header` opens two arms that meet with no `OpPhi`.
fn split(
    blocks: &mut Vec<Block>,
    header: usize,
    fresh_id: &mut impl FnMut() -> Word,
) -> Option<()> {
    let [.., selection, branch] = &blocks[header].instructions[..] else { return None };
    let (
        Op::SelectionMerge,
        Op::BranchConditional,
        [IdRef(merge), ..],
        [condition, _, IdRef(second)],
    ) = (
        selection.class.opcode,
        branch.class.opcode,
        &selection.operands[..],
        &branch.operands[..],
    )
    else {
        return None;
    };
    let position = |label| blocks.iter().position(|block| block.label_id() == Some(label));
    let (second_at, merge_at) = (position(*second)?, position(*merge)?);
    let has_phi = blocks[merge_at].instructions.first()?.class.opcode == Op::Phi;
    if second_at <= header + 1 || second_at >= merge_at || has_phi {
        return None;
    }

    let (merge, second, between) = (*merge, *second, fresh_id());
    let skip_or_enter =
        bare(Op::BranchConditional, vec![condition.clone(), IdRef(merge), IdRef(second)]);
    let label = Some(Instruction::new(Op::Label, None, Some(between), vec![]));
    let block = Block { label, instructions: vec![selection.clone(), skip_or_enter] };
    // glslang lays the first arm out between the header and the second arm.
    let operands = blocks[header..second_at]
        .iter_mut()
        .flat_map(|b| &mut b.instructions)
        .flat_map(|i| &mut i.operands);
    operands
        .filter(|operand| [IdRef(merge), IdRef(second)].contains(operand))
        .for_each(|exit| *exit = IdRef(between));
    blocks.insert(second_at, block);
    Some(())
}
