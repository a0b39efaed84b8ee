//! Rewrites that keep SwiftShader's compile times bearable.

use super::instruction::{bare, is, labelled, target};
use rspirv::dr::{Block, Function, Operand, Operand::IdRef};
use rspirv::spirv::{LoopControl, Op, Word};

/// The cost of an expression above which SwiftShader gets no unrolled loops. Its compile time grows
/// faster than a kernel's length.
pub(super) const MAX_UNROLLED_COST: u32 = 10;

/// Drops every request in `function` to unroll a loop. SwiftShader unrolls only the loops that ask
/// for it.
pub(super) fn keep_loops(function: &mut Function) {
    for operand in function.all_inst_iter_mut().flat_map(|instruction| &mut instruction.operands) {
        if let Operand::LoopControl(control) = operand {
            control.remove(LoopControl::UNROLL);
        }
    }
}

/// Rewrites each `if (c) a; else b;` in `function` as `if (c) a; if (!c) b;`.
///
/// SwiftShader's compile time doubles with each two-armed branch in a loop, so that a kernel with
/// `sin` in it never finishes. One-armed branches cost it little.
pub(super) fn split_two_armed(function: &mut Function, mut fresh_id: impl FnMut() -> Word) {
    let mut header = 0;
    while header < function.blocks.len() {
        split(&mut function.blocks, header, &mut fresh_id);
        header += 1;
    }
}

/// Splits the branch that ends the block at `header`, if it has two arms that meet with no `OpPhi`.
/// Otherwise it changes nothing, and returns `None`.
fn split(blocks: &mut Vec<Block>, header: usize, fresh_id: impl FnOnce() -> Word) -> Option<()> {
    let [.., selection, branch] = &blocks[header].instructions[..] else { return None };
    let [condition, _, IdRef(second)] = &branch.operands[..] else { return None };
    if !is(selection, Op::SelectionMerge) || !is(branch, Op::BranchConditional) {
        return None;
    }
    let (merge, second) = (target(selection, 0)?, *second);
    let position = |label| blocks.iter().position(|block| block.label_id() == Some(label));
    let (second_at, merge_at) = (position(second)?, position(merge)?);
    let has_phi = is(blocks[merge_at].instructions.first()?, Op::Phi);
    if second_at <= header + 1 || second_at >= merge_at || has_phi {
        return None;
    }

    let between = fresh_id();
    let skip_or_enter =
        bare(Op::BranchConditional, vec![condition.clone(), IdRef(merge), IdRef(second)]);
    let block = labelled(between, vec![selection.clone(), skip_or_enter]);
    // glslang lays the first arm out between the header and the second arm.
    let first_arm = blocks[header..second_at].iter_mut().flat_map(|block| &mut block.instructions);
    for exit in first_arm.flat_map(|instruction| &mut instruction.operands) {
        if [IdRef(merge), IdRef(second)].contains(exit) {
            *exit = IdRef(between);
        }
    }
    blocks.insert(second_at, block);
    Some(())
}
