//! Inlines function calls, for drivers whose compilers are too fragile to be given them.

use super::copying::{Copier, rename};
use super::instruction::{bare, ids, is, labelled, target};
use rspirv::dr::{Block, Function, Instruction, Module, Operand, Operand::IdRef};
use rspirv::spirv::{LoopControl, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

struct Inliner<'a> {
    copier: Copier<'a>,
    /// The functions whose own calls have been inlined and that can be inlined in turn, by id.
    flat: FxHashMap<Word, Function>,

    /// The id of the type `void`.
    void: Option<Word>,
    /// The local variables of the bodies spliced so far. SPIR-V wants them at the start of the caller.
    variables: Vec<Instruction>,
}

/// Inlines the calls in `module`, and drops the functions that `entry` then no longer reaches. Each
/// function must come after those that it calls, as the linker orders them.
pub(super) fn inline_calls(module: &mut Module, entry: Word, last_id: &mut Word) {
    let copier = Copier::new(module, last_id);
    let void = module.types_global_values.iter().find(|global| is(global, Op::TypeVoid));
    let void = void.and_then(|void| void.result_id);
    let mut inliner = Inliner { copier, flat: FxHashMap::default(), void, variables: vec![] };
    for function in &mut module.functions {
        inliner.flatten(function);
        if !returns_from_a_loop(function) {
            inliner.flat.insert(function.def_id().unwrap_or(0), function.clone());
        }
    }

    let mut needed = FxHashSet::from_iter([entry]);
    for function in module.functions.iter().rev() {
        if function.def_id().is_some_and(|id| needed.contains(&id)) {
            let calls = function.all_inst_iter().filter(|call| is(call, Op::FunctionCall));
            needed.extend(calls.filter_map(|call| target(call, 0)));
        }
    }
    module.functions.retain(|function| function.def_id().is_some_and(|id| needed.contains(&id)));
    inliner.copier.finish(module);
}

impl Inliner<'_> {
    /// Inlines every call in `function` that can be inlined.
    fn flatten(&mut self, function: &mut Function) {
        let mut last_parts = FxHashMap::default();
        let old_phis = function.all_inst_iter().filter(|phi| is(phi, Op::Phi));
        let old_phis: FxHashSet<_> = old_phis.map(|phi| phi.result_id).collect();
        for block in std::mem::take(&mut function.blocks) {
            // A call in a loop's header is not inlined, as that header has to stay one block.
            let is_header = block.instructions.iter().any(|merge| is(merge, Op::LoopMerge));
            let label = block.label_id().unwrap_or(0);
            function.blocks.push(labelled(label, Vec::new()));
            for instruction in block.instructions {
                let callee = target(&instruction, 0)
                    .filter(|_| is(&instruction, Op::FunctionCall) && !is_header)
                    .filter(|_| self.copier.has_room())
                    .and_then(|id| self.flat.get(&id).cloned());
                match callee {
                    Some(callee) => self.splice(callee, &instruction, function),
                    None => append(function, [instruction]),
                }
            }
            let last_part = function.blocks.last().and_then(Block::label_id);
            last_parts.insert(label, last_part.unwrap_or(label));
        }
        // An `OpPhi` names the blocks that lead to it. Inlining has split those, so it must name
        // the last part of each.
        for phi in function.all_inst_iter_mut() {
            if old_phis.contains(&phi.result_id) {
                rename(phi, &last_parts);
            }
        }
        if let Some(first) = function.blocks.first_mut() {
            first.instructions.splice(..0, self.variables.drain(..));
        }
    }

    /// Appends the body of `callee` to `caller`, in place of `call`.
    fn splice(&mut self, callee: Function, call: &Instruction, caller: &mut Function) {
        let mut body = self.renamed_body(callee, call);
        for local in body[0].instructions.iter_mut().filter(|local| is(local, Op::Variable)) {
            let storage = vec![Operand::StorageClass(StorageClass::Function)];
            self.variables.push(Instruction { operands: storage, ..local.clone() });
            *local = match (local.result_id, target(local, 1)) {
                (Some(variable), Some(value)) => bare(Op::Store, ids(&[variable, value])),
                _ => bare(Op::Nop, vec![]),
            };
        }
        body[0].instructions.retain(|instruction| !is(instruction, Op::Nop));

        let (after, mut results, mut returns) = (self.copier.fresh_id(), Vec::new(), 0);
        let ends_with_return =
            body.last().and_then(|last| last.instructions.last()).is_some_and(is_return);
        for block in &mut body {
            let label = block.label_id().unwrap_or(0);
            if let Some(last) = block.instructions.last_mut().filter(|last| is_return(last)) {
                results.extend(last.operands.drain(..).flat_map(|value| [value, IdRef(label)]));
                (*last, returns) = (branch(after), returns + 1);
            }
        }
        let has_value = call.result_type != self.void;
        let result = |opcode, operands| {
            has_value.then(|| Instruction::new(opcode, call.result_type, call.result_id, operands))
        };
        if let [only] = &mut body[..]
            && ends_with_return
        {
            only.instructions.pop();
            let value = result(Op::CopyObject, results.into_iter().take(1).collect());
            return append(caller, only.instructions.drain(..).chain(value));
        }
        let start = body[0].label_id().unwrap_or(0);
        if ends_with_return && returns == 1 {
            append(caller, [branch(start)]);
        } else {
            // Structured control flow has no forward jump. So the body goes in a loop that runs
            // once, and an early return becomes a break.
            let (header, never) = (self.copier.fresh_id(), self.copier.fresh_id());
            let merge = vec![IdRef(after), IdRef(never), Operand::LoopControl(LoopControl::NONE)];
            append(caller, [branch(header)]);
            caller.blocks.push(labelled(header, vec![bare(Op::LoopMerge, merge), branch(start)]));
            body.push(labelled(never, vec![branch(header)]));
        }
        let value = result(if returns == 0 { Op::Undef } else { Op::Phi }, results);
        caller.blocks.append(&mut body);
        caller.blocks.push(labelled(after, value.into_iter().collect()));
    }

    /// The blocks of `callee` with fresh ids, and with the arguments of `call` in place of its
    /// parameters.
    fn renamed_body(&mut self, callee: Function, call: &Instruction) -> Vec<Block> {
        let parameters = callee.parameters.iter().filter_map(|parameter| parameter.result_id);
        let arguments = call.operands[1..].iter().filter_map(Operand::id_ref_any);
        let ids = parameters.zip(arguments).collect();
        self.copier.renamed(callee.blocks, ids)
    }
}

/// Whether `function` returns from inside a loop, or has no body. Such a function is not inlined,
/// since a break would leave only the innermost loop. A loop's blocks lie between its header and
/// its merge block.
fn returns_from_a_loop(function: &Function) -> bool {
    let mut open_loops = Vec::new();
    function.blocks.is_empty()
        || function.blocks.iter().any(|block| {
            open_loops.retain(|&merge| Some(merge) != block.label_id());
            let merges = block.instructions.iter().filter(|merge| is(merge, Op::LoopMerge));
            open_loops.extend(merges.filter_map(|merge| target(merge, 0)));
            !open_loops.is_empty() && block.instructions.last().is_some_and(is_return)
        })
}

fn is_return(instruction: &Instruction) -> bool {
    is(instruction, Op::Return) || is(instruction, Op::ReturnValue)
}

fn append(function: &mut Function, instructions: impl IntoIterator<Item = Instruction>) {
    if let Some(last) = function.blocks.last_mut() {
        last.instructions.extend(instructions);
    }
}

fn branch(label: Word) -> Instruction {
    bare(Op::Branch, vec![IdRef(label)])
}
