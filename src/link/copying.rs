//! Copies of a function's blocks under new ids, for inlining and unrolling.

use super::instruction::by_target;
use rspirv::dr::{Block, Instruction, Module, Operand, Operand::IdRef};
use rspirv::spirv::Word;
use rustc_hash::FxHashMap;

/// Old ids, each with the one that takes its place.
pub(super) type Renaming = FxHashMap<Word, Word>;

/// Copying can multiply code without bound, so it stops once this many ids are in use.
const MAX_IDS: Word = 1 << 21;

/// Hands out a module's ids, and keeps the decorations of the old and the new ones.
pub(super) struct Copier<'a> {
    last_id: &'a mut Word,
    decorations: FxHashMap<Word, Vec<Instruction>>,
}

impl<'a> Copier<'a> {
    pub(super) fn new(module: &Module, last_id: &'a mut Word) -> Self {
        Self { last_id, decorations: by_target(&module.annotations) }
    }

    pub(super) fn has_room(&self) -> bool {
        *self.last_id < MAX_IDS
    }

    pub(super) fn fresh_id(&mut self) -> Word {
        *self.last_id += 1;
        *self.last_id
    }

    /// `blocks` with a fresh id for all that they define. `ids` has what else is to be renamed in them.
    pub(super) fn renamed(&mut self, mut blocks: Vec<Block>, mut ids: Renaming) -> Vec<Block> {
        let labels_too =
            blocks.iter_mut().flat_map(|b| b.label.iter_mut().chain(&mut b.instructions));
        for id in labels_too.filter_map(|defined| defined.result_id.as_mut()) {
            let fresh = self.fresh_id();
            ids.insert(*id, fresh);
            if let Some(mut decorations) = self.decorations.get(id).cloned() {
                decorations.iter_mut().for_each(|decoration| decoration.operands[0] = IdRef(fresh));
                self.decorations.insert(fresh, decorations);
            }
            *id = fresh;
        }
        for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            rename(instruction, &ids);
        }
        blocks
    }

    /// Gives `module` the decorations of the ids that it now defines.
    pub(super) fn finish(mut self, module: &mut Module) {
        let defined = module.all_inst_iter().filter_map(|instruction| instruction.result_id);
        module.annotations =
            defined.filter_map(|id| self.decorations.remove(&id)).flatten().collect();
    }
}

/// Replaces each id among the operands of `instruction` that `ids` has a new one for.
pub(super) fn rename(instruction: &mut Instruction, ids: &Renaming) {
    for id in instruction.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
        *id = ids.get(id).copied().unwrap_or(*id);
    }
}
