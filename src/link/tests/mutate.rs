//! Random changes to a module.

use super::bytes_of;
use fastrand::Rng;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Op, Word};

const EDGES: [u32; 12] = [0, 1, 2, 3, 8, 32, 64, 0xffff, 1 << 16, 1 << 31, u32::MAX - 1, u32::MAX];

/// `original` with a few changes. Most keep it parsable.
pub(super) fn mutant(original: &Module, rng: &mut Rng) -> Vec<u8> {
    if rng.u8(..4) == 0 {
        let mut words = original.assemble();
        (0..rng.usize(1..4)).for_each(|_| change_word(&mut words, rng));
        let mut bytes = bytes_of(&words);
        if rng.u8(..4) == 0 {
            // Strings are near the start.
            let within = bytes.len() >> rng.u8(..8);
            bytes.truncate(rng.usize(..=within));
        }
        return bytes;
    }
    let mut module = original.clone();
    (0..rng.usize(1..6)).for_each(|_| _ = change_structure(&mut module, rng));
    bytes_of(&module.assemble())
}

fn edge(rng: &mut Rng) -> u32 {
    EDGES[rng.usize(..EDGES.len())]
}

fn change_word(words: &mut Vec<u32>, rng: &mut Rng) {
    let (at, other) = (rng.usize(..words.len()), words[rng.usize(..words.len())]);
    match rng.u8(..6) {
        0 => words[at] ^= 1 << rng.u8(..32),
        1 => words[at] = edge(rng),
        2 => words[at] = other,
        // Another opcode, if this word begins an instruction.
        3 => words[at] = words[at] & !0xffff | rng.u32(..400),
        4 => words.insert(at, other),
        _ => _ = words.remove(at),
    }
}

/// Does nothing if what it draws is not there.
fn change_structure(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let function = rng.choice(0..module.functions.len())?;
    let function = &mut module.functions[function];
    let labels: Vec<_> = function.blocks.iter().filter_map(|block| block.label_id()).collect();
    let (own_id, block) = (function.def_id()?, rng.choice(0..function.blocks.len())?);
    // By section, since the instructions of functions would otherwise draw nearly every change.
    let section = match rng.u8(..12) {
        0 => &mut module.execution_modes,
        1 => &mut module.debug_names,
        2..5 => &mut module.annotations,
        5..8 => &mut module.types_global_values,
        8 => return change_list(&mut function.blocks, rng),
        9 => &mut function.parameters,
        _ => &mut function.blocks[block].instructions,
    };
    if rng.u8(..4) == 0 {
        return change_list(section, rng);
    }
    let (at, other) = (rng.choice(0..section.len())?, rng.choice(section.iter())?);
    let neighbour = other.result_id.or_else(|| other.operands.first()?.id_ref_any());
    let ids = [neighbour, section[at].result_id, Some(own_id), rng.choice(labels), Some(edge(rng))];
    change_instruction(&mut section[at], rng.choice(ids)??, rng)
}

fn change_list<T: Clone>(list: &mut Vec<T>, rng: &mut Rng) -> Option<()> {
    let (at, other) = (rng.choice(0..list.len())?, rng.usize(..list.len()));
    match rng.u8(..3) {
        0 => list.swap(at, other),
        1 => list.insert(at, list[other].clone()),
        _ => drop(list.remove(at)),
    }
    Some(())
}

fn change_instruction(instruction: &mut Instruction, id: Word, rng: &mut Rng) -> Option<()> {
    match rng.u8(..10) {
        0 => *instruction.result_type.as_mut()? = id,
        1 => *instruction.result_id.as_mut()? = id,
        2 => return change_list(&mut instruction.operands, rng),
        _ => match rng.choice(&mut instruction.operands)? {
            Operand::LiteralBit32(literal) => *literal = edge(rng),
            Operand::LiteralSpecConstantOpInteger(op) => *op = Op::from_u32(rng.u32(..256))?,
            Operand::LiteralString(name) => {
                let known = ["main", "vka_element", "vka_param", "vka_table", "VKA_GROUP", ""];
                *name = rng.choice(known)?.to_owned();
            }
            operand => *operand.id_ref_any_mut()? = id,
        },
    }
    Some(())
}
