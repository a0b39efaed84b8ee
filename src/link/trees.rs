//! Links the tree in which a team merges its states.

use super::linker::{Linker, Unit, bare};
use super::{Shader, built_in};
use crate::error::Result;
use rspirv::dr::{Block, Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{Op, Word};
use smallvec::smallvec;

pub(super) static SUBGROUPS: Shader = built_in!("operand/subgroups");

/// How states pass between the members of a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tree {
    SharedMemory,
    /// By shuffles within a subgroup, and through shared memory between subgroups.
    Subgroups,
}

impl Tree {
    /// Defines `vka_gather`, for the accumulator that is open as `kernel`.
    pub(super) fn link(self, linker: &mut Linker, kernel: Unit, group: u32) -> Result<()> {
        let name = match self {
            Self::SharedMemory => "vka_tree",
            Self::Subgroups => {
                define_subgroup_placeholders(linker, kernel, group)?;
                "vka_subgroup_tree"
            }
        };
        let tree = linker.import(kernel, name)?;
        linker.define("vka_gather", &tree);
        Ok(())
    }
}

fn define_subgroup_placeholders(linker: &mut Linker, kernel: Unit, group: u32) -> Result<()> {
    let subgroups = linker.open(&SUBGROUPS, smallvec![("VKA_GROUP", group)], 0)?;
    for (placeholder, name) in [("vka_local", "local"), ("vka_shuffle_reach", "reach")] {
        let callee = linker.import(subgroups, name)?;
        linker.define(placeholder, &callee);
    }

    let state = linker.import(kernel, "vka_same_state")?.result;
    let uint = linker.uint_type();
    let (own, distance) = (linker.fresh_id(), linker.fresh_id());
    let mut writer = ShuffleWriter { linker, subgroups, distance, body: Vec::new() };
    let shuffled = writer.shuffle(own, state)?;
    let mut instructions = writer.body;
    instructions.push(bare(Op::ReturnValue, vec![IdRef(shuffled)]));
    let label = Some(Instruction::new(Op::Label, None, Some(linker.fresh_id()), vec![]));
    let blocks = vec![Block { label, instructions }];
    let function = linker.add_function(state, &[(state, own), (uint, distance)], blocks);
    linker.define("vka_shuffled", &function);
    Ok(())
}

/// GLSL cannot shuffle a struct, so this takes one apart, shuffles each number, and puts it together.
struct ShuffleWriter<'a> {
    linker: &'a mut Linker,
    subgroups: Unit,
    distance: Word,
    body: Vec<Instruction>,
}

impl ShuffleWriter<'_> {
    fn shuffle(&mut self, value: Word, kind: Word) -> Result<Word> {
        let unknown =
            || SUBGROUPS.invalid("a state must be plain numbers, in arrays of fixed length");
        let definition = self.linker.definition(kind).ok_or_else(unknown)?;
        let number = match (definition.class.opcode, &definition.operands[..]) {
            (Op::TypeBool, _) => "shuffle_bool",
            (Op::TypeInt, [_, LiteralBit32(0)]) => "shuffle_uint",
            (Op::TypeInt, _) => "shuffle_int",
            (Op::TypeFloat, [LiteralBit32(32), ..]) => "shuffle_float",
            (Op::TypeFloat, _) => "shuffle_double",
            _ => {
                let members = self.members(definition).ok_or_else(unknown)?;
                return self.shuffle_each(value, kind, members);
            }
        };
        let callee = self.linker.import(self.subgroups, number)?;
        Ok(self.emit(Op::FunctionCall, kind, [callee.id, value, self.distance].map(IdRef).into()))
    }

    fn shuffle_each(&mut self, value: Word, kind: Word, members: Vec<Word>) -> Result<Word> {
        let mut parts = Vec::new();
        for (index, member) in (0..).zip(members) {
            let part =
                self.emit(Op::CompositeExtract, member, vec![IdRef(value), LiteralBit32(index)]);
            parts.push(IdRef(self.shuffle(part, member)?));
        }
        Ok(self.emit(Op::CompositeConstruct, kind, parts))
    }

    /// The type of each member of a composite type.
    fn members(&self, composite: &Instruction) -> Option<Vec<Word>> {
        match (composite.class.opcode, &composite.operands[..]) {
            (Op::TypeStruct, members) => members.iter().map(Operand::id_ref_any).collect(),
            (Op::TypeVector | Op::TypeMatrix, &[IdRef(member), LiteralBit32(count)]) => {
                Some(vec![member; count as usize])
            }
            (Op::TypeArray, &[IdRef(member), IdRef(length)]) => {
                Some(vec![member; self.linker.constant(length)? as usize])
            }
            _ => None,
        }
    }

    fn emit(&mut self, opcode: Op, kind: Word, operands: Vec<Operand>) -> Word {
        let id = self.linker.fresh_id();
        self.body.push(Instruction::new(opcode, Some(kind), Some(id), operands));
        id
    }
}
