//! Links the tree in which a team merges its states.

use super::constants::Values;
use super::glue::{GlueWriter, Value};
use super::linker::{Linker, Unit};
use super::{Shader, built_in};
use crate::error::Result;
use rspirv::dr::{Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{Op, Word};

pub(super) static SUBGROUPS: Shader = built_in!("operand/subgroups");

/// How states pass between the members of a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tree {
    /// Through shared memory, with a barrier at each level of the tree.
    SharedMemory,
    /// By shuffles within a subgroup, and through shared memory between subgroups.
    Subgroups,
}

impl Tree {
    /// Defines `vka_gather` as this tree, for the accumulator that is open as `kernel`, in
    /// workgroups of `group` invocations.
    pub(super) fn link(self, linker: &mut Linker, kernel: Unit, group: u32) -> Result<()> {
        if self == Self::SharedMemory {
            return linker.forward("vka_gather", kernel, "vka_tree");
        }
        let subgroups = linker.open(&SUBGROUPS, &[("VKA_GROUP", group)], 0)?;
        linker.forward("vka_local", subgroups, "local")?;
        linker.forward("vka_shuffle_reach", subgroups, "reach")?;
        let state = linker.import(kernel, "vka_same_state")?.result;
        let mut glue = GlueWriter::new(linker)?;
        let (own, distance) = (glue.fresh(state), glue.fresh(glue.uint));
        let shuffled = glue.shuffle(subgroups, own, distance)?;
        glue.emit_return(Some(shuffled));
        let function = glue.end_function(state, &[own, distance], Vec::new());
        linker.define("vka_shuffled", &function);
        linker.forward("vka_gather", kernel, "vka_subgroup_tree")
    }
}

impl GlueWriter<'_> {
    /// Fetches `value` from the lane that is `distance` further on in the subgroup. GLSL cannot shuffle a
    /// struct, so a composite is taken apart, shuffled a scalar at a time, and put together again.
    fn shuffle(&mut self, subgroups: Unit, value: Value, distance: Value) -> Result<Value> {
        if let Some(scalar) = self.scalar_name(value.kind) {
            return self.call_in(subgroups, &format!("shuffle_{scalar}"), &[value, distance]);
        }
        let unknown =
            || SUBGROUPS.invalid("a state must be plain numbers, in arrays of fixed length");
        let mut parts = Vec::new();
        for (at, member) in (0..).zip(self.members(value.kind).ok_or_else(unknown)?) {
            let part =
                self.emit(Op::CompositeExtract, member, vec![IdRef(value.id), LiteralBit32(at)]);
            parts.push(IdRef(self.shuffle(subgroups, part, distance)?.id));
        }
        Ok(self.emit(Op::CompositeConstruct, value.kind, parts))
    }

    /// The type of each member of the composite type `kind`.
    fn members(&self, kind: Word) -> Option<Vec<Word>> {
        let (member, count) = match self.definition(kind)? {
            (Op::TypeStruct, members) => return members.iter().map(Operand::id_ref_any).collect(),
            (Op::TypeVector | Op::TypeMatrix, &[IdRef(member), LiteralBit32(count)]) => {
                (member, count)
            }
            (Op::TypeArray, [IdRef(member), length]) => {
                (*member, Values::of_linked(&self.linker.module).get(length)?)
            }
            _ => return None,
        };
        Some(vec![member; count as usize])
    }
}
