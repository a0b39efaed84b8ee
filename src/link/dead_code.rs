//! Empties the branches that constants rule out, so that a kernel does not need a device feature,
//! such as f64, for code that can never run.
//!
//! The blocks themselves stay, with their branches and merges. So the control flow remains
//! structured, and each `OpPhi` keeps its predecessors.

use super::constants::Values;
use super::instruction::is;
use rspirv::dr::{Block, Function, Instruction, Operand};
use rspirv::spirv::{Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

/// Empties each block of `function` that cannot be reached with these constant `values`. A result
/// of such a block that is still referred to becomes an `OpUndef`.
pub(super) fn empty_dead_blocks(function: &mut Function, values: &Values) {
    let live = live_blocks(function, values);
    if live.iter().all(|&live| live) {
        return;
    }
    let mut used = FxHashSet::<Word>::default();
    for (block, &live) in function.blocks.iter().zip(&live) {
        let kept = &block.instructions[if live { 0 } else { body_length(block) }..];
        used.extend(kept.iter().flat_map(|kept| &kept.operands).filter_map(Operand::id_ref_any));
    }
    let is_used =
        |instruction: &Instruction| instruction.result_id.is_some_and(|id| used.contains(&id));
    let undefined = |value: Instruction| {
        Instruction::new(Op::Undef, value.result_type, value.result_id, vec![])
    };
    for (block, live) in function.blocks.iter_mut().zip(live) {
        if live {
            block.instructions.retain(|local| !is(local, Op::Variable) || is_used(local));
        } else {
            let ending = block.instructions.split_off(body_length(block));
            let body = std::mem::take(&mut block.instructions).into_iter();
            block.instructions = body.filter(is_used).map(undefined).chain(ending).collect();
        }
    }
}

/// The number of instructions in `block` before its merge instruction, or else before its
/// terminator.
fn body_length(block: &Block) -> usize {
    let merges = |each: &Instruction| is(each, Op::SelectionMerge) || is(each, Op::LoopMerge);
    block.instructions.iter().position(merges).unwrap_or(block.instructions.len().saturating_sub(1))
}

/// For each block of `function`, whether it can be reached from the entry block.
fn live_blocks(function: &Function, values: &Values) -> Vec<bool> {
    let labels = function.blocks.iter().enumerate();
    let positions: FxHashMap<_, _> =
        labels.filter_map(|(at, block)| Some((block.label_id()?, at))).collect();
    let mut live = vec![false; function.blocks.len()];
    let mut pending = if live.is_empty() { vec![] } else { vec![0] };
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut live[at], true)
            && let Some(last) = function.blocks[at].instructions.last()
        {
            let targets = targets(last, values).iter().filter_map(Operand::id_ref_any);
            pending.extend(targets.filter_map(|label| positions.get(&label)));
        }
    }
    live
}

/// The operands of `branch` that may hold a label to which it can go. If its condition is a known
/// constant, that is only the label which it takes.
fn targets<'a>(branch: &'a Instruction, values: &Values) -> &'a [Operand] {
    let selector = branch.operands.first().and_then(|selector| values.get(selector));
    std::slice::from_ref(match (branch.class.opcode, selector, &branch.operands[..]) {
        (Op::BranchConditional, Some(0), [_, _, otherwise, ..]) => otherwise,
        (Op::BranchConditional, Some(_), [_, then, ..]) => then,
        (Op::Switch, Some(value), [_, default, cases @ ..]) => {
            let taken = cases.chunks_exact(2).find(|case| case[0] == Operand::LiteralBit32(value));
            taken.map_or(default, |case| &case[1])
        }
        _ => return &branch.operands,
    })
}
