//! Unrolls the loops that ask for it, for drivers that would drop the request.
//!
//! Only a plain counting loop is unrolled, in the form that glslang gives it without optimising. Its counter stays a variable,
//! whose values any compiler can then follow.

use super::constants::Values;
use super::copying::{Copier, Renaming};
use super::instruction::{bare, ids, is, target};
use rspirv::dr::{Block, Instruction, Module, Operand, Operand::IdRef};
use rspirv::spirv::{LoopControl, Op, Word};
use std::ops::Range;

/// The most instructions that one loop may grow to.
const MAX_INSTRUCTIONS: usize = 1 << 15;

/// Unrolls the loops of `module`, whose specialization constants are fixed.
pub(super) fn unroll_loops(module: &mut Module, last_id: &mut Word) {
    let (values, mut copier) = (Values::of_linked(module), Copier::new(module, last_id));
    for blocks in module.functions.iter_mut().map(|function| &mut function.blocks) {
        // From the end, so that an inner loop comes before the one around it.
        for header in (1..blocks.len()).rev() {
            if let Some((body, passes)) = counting_loop(blocks, header, &values)
                && copier.has_room()
            {
                unroll(blocks, header, body, passes, &mut copier);
            }
        }
    }
    copier.finish(module);
}

/// If a loop that can be unrolled starts at the block `header`: the blocks of one pass, of which the last counts on, and the number of passes.
fn counting_loop(
    blocks: &[Block],
    header: usize,
    values: &Values,
) -> Option<(Range<usize>, usize)> {
    let [merge, _] = &blocks[header].instructions[..] else { return None };
    let [IdRef(exit), IdRef(next), Operand::LoopControl(control)] = merge.operands[..] else {
        return None;
    };
    let position = |label| blocks.iter().position(|block| block.label_id() == Some(label));
    let (body, test) = (header + 2..position(exit)?, blocks.get(header + 1)?);
    let (count, own) = blocks.get(body.clone())?.split_last()?;
    let [.., start, _] = &blocks[header - 1].instructions[..] else { return None };
    let [load, compare, branch] = &test.instructions[..] else { return None };
    let [reload, add, store, _] = &count.instructions[..] else { return None };

    let counter = target(load, 0)?;
    let has = |instruction: &Instruction, opcode, first: Option<Word>| {
        is(instruction, opcode) && target(instruction, 0) == first
    };
    let counts = control.contains(LoopControl::UNROLL)
        && count.label_id() == Some(next)
        && has(start, Op::Store, Some(counter))
        && is(load, Op::Load)
        && [Op::ULessThan, Op::SLessThan].iter().any(|&less| has(compare, less, load.result_id))
        && branch.operands == ids(&[compare.result_id?, own.first()?.label_id()?, exit])
        && has(reload, Op::Load, Some(counter))
        && has(add, Op::IAdd, reload.result_id)
        && values.get(add.operands.get(1)?) == Some(1)
        && store.operands == ids(&[counter, add.result_id?]);

    let uses = |blocks: &[Block], id: Option<Word>| {
        let all = blocks.iter().flat_map(|block| &block.instructions);
        all.filter(|user| user.operands.iter().any(|own| id.is_some() && own.id_ref_any() == id))
            .count()
    };
    let loads = own.iter().flat_map(|block| &block.instructions);
    let loads = loads.filter(|each| has(each, Op::Load, Some(counter))).count();
    let is_local = |found: &Instruction| has_result(found, counter) && is(found, Op::Variable);
    // The body may not break, continue or change the counter, and nothing else may lead into the loop or use its test.
    let is_plain = counts
        && blocks[0].instructions.iter().any(is_local)
        && (uses(own, Some(exit)), uses(own, Some(next)), uses(own, Some(counter)))
            == (0, 1, loads)
        && own.last()?.instructions.last()?.operands == ids(&[next])
        && blocks[header - 1].instructions.last()?.operands == ids(&[blocks[header].label_id()?])
        && uses(blocks, blocks[header].label_id()) == 2
        && [test.label_id(), load.result_id, compare.result_id].map(|id| uses(blocks, id))
            == [1; 3];

    let bound = |instruction: &Instruction| {
        values.get(instruction.operands.get(1)?).filter(|value| value.cast_signed() >= 0)
    };
    let passes = bound(compare)?.saturating_sub(bound(start)?) as usize;
    let size: usize = blocks[body.clone()].iter().map(|block| block.instructions.len()).sum();
    (is_plain && passes.saturating_mul(size) <= MAX_INSTRUCTIONS).then_some((body, passes))
}

fn has_result(instruction: &Instruction, id: Word) -> bool {
    instruction.result_id == Some(id)
}

/// Replaces the loop at `header` by `passes` copies of its `body`, each of which leads to the next.
fn unroll(
    blocks: &mut Vec<Block>,
    header: usize,
    body: Range<usize>,
    passes: usize,
    copier: &mut Copier<'_>,
) {
    let copy = |_| copier.renamed(blocks[body.clone()].to_vec(), Renaming::default());
    let copies: Vec<_> = (0..passes).flat_map(copy).collect();
    blocks[header].instructions.truncate(1);
    blocks.splice(header + 1..body.end, copies);
    for last in (0..=passes).map(|pass| header + pass * body.len()) {
        let onward = bare(Op::Branch, blocks[last + 1].label_id().into_iter().map(IdRef).collect());
        blocks[last].instructions.pop();
        blocks[last].instructions.push(onward);
    }
}
