//! Loads SPIR-V, and refuses what would make rspirv panic, or the linker recurse or run without
//! bound. This is not validation: a module that passes can still be wrong for a driver.

use rspirv::dr::{self, Function, Instruction, Module, Operand};
use rspirv::spirv::{MAGIC_NUMBER, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

/// The largest module that is accepted. The largest built-in shader has about 170 KiB.
pub(super) const MAX_BYTES: usize = 4 << 20;
/// The most basic blocks in one function. The rewrites for SwiftShader take time with the square of
/// this.
pub(super) const MAX_BLOCKS: usize = 4096;
/// The longest chain of functions, types and constants that each use the next. The linker recurses
/// as deep.
pub(super) const MAX_DEPTH: usize = 128;

const HEADER_WORDS: usize = 5;

/// Parses `spirv`, or says why it is refused.
pub(super) fn load(spirv: &[u8]) -> Result<Module, String> {
    if spirv.len() > MAX_BYTES {
        return Err(format!("its {} bytes are above {MAX_BYTES}", spirv.len()));
    }
    if !spirv.starts_with(&MAGIC_NUMBER.to_le_bytes()) {
        return Err("it is not SPIR-V, which starts with the bytes 03 02 23 07".to_owned());
    }
    if let Some(&[minor, major]) = spirv.get(5..7)
        && (major, minor) > (1, 3)
    {
        return Err(format!(
            "it is SPIR-V {major}.{minor}; compile it for Vulkan 1.1, which has 1.3"
        ));
    }
    check_framing(spirv).map_err(malformed)?;
    let module = dr::load_bytes(spirv).map_err(malformed)?;
    if let Some(id) = repeated_id(&module) {
        return Err(malformed(format!("%{id} is defined twice")));
    }
    if module.functions.iter().any(|function| function.blocks.len() > MAX_BLOCKS) {
        return Err(format!("one of its functions has more than {MAX_BLOCKS} blocks"));
    }
    // A cycle is a chain without end, so it needs no check of its own.
    let (uses, mut known) = (uses_in(&module), FxHashMap::default());
    if uses.keys().any(|&id| depth(&uses, id, MAX_DEPTH, &mut known).is_none()) {
        return Err(format!(
            "its functions, types or constants are recursive, or nested more than {MAX_DEPTH} deep"
        ));
    }
    Ok(module)
}

fn malformed(cause: impl std::fmt::Display) -> String {
    format!("malformed SPIR-V: {cause}")
}

fn repeated_id(module: &Module) -> Option<Word> {
    let mut defined = FxHashSet::default();
    module.all_inst_iter().filter_map(|i| i.result_id).find(|&id| !defined.insert(id))
}

/// Refuses the two things that make rspirv panic: a string in an instruction that ends after the
/// module, and an `OpSpecConstantOp` of an opcode whose operands rspirv decodes by their context.
fn check_framing(spirv: &[u8]) -> Result<(), &'static str> {
    let (words, []) = spirv.as_chunks() else { return Err("it is not a whole number of words") };
    let contextual = [Op::Constant, Op::SpecConstant, Op::SpecConstantOp, Op::Switch];
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    while let Some(&first) = rest.first() {
        let first = Word::from_le_bytes(first);
        let (length, opcode) = (first as usize >> 16, first & 0xffff);
        let instruction;
        (instruction, rest) =
            rest.split_at_checked(length.max(1)).ok_or("an instruction is cut short")?;
        if opcode == Op::SpecConstantOp as Word
            && let Some(&inner) = instruction.get(3)
            && contextual.iter().any(|&op| op as Word == Word::from_le_bytes(inner))
        {
            return Err("a specialization constant has an operation that is not allowed");
        }
    }
    Ok(())
}

/// For the id of each global and each function, the ids that it refers to.
type Uses = FxHashMap<Word, Vec<Word>>;

fn uses_in(module: &Module) -> Uses {
    fn used(instruction: &Instruction) -> impl Iterator<Item = Word> {
        let operands = instruction.operands.iter().filter_map(Operand::id_ref_any);
        instruction.result_type.into_iter().chain(operands)
    }
    let of_global = |g: &Instruction| Some((g.result_id?, used(g).collect()));
    let of_function =
        |f: &Function| Some((f.def_id()?, f.all_inst_iter().flat_map(used).collect()));
    let globals = module.types_global_values.iter().filter_map(of_global);
    globals.chain(module.functions.iter().filter_map(of_function)).collect()
}

/// The length of the longest chain of uses from `id`, or `None` if that is above `limit`. `known` has the lengths
/// that have been found so far.
fn depth(uses: &Uses, id: Word, limit: usize, known: &mut FxHashMap<Word, usize>) -> Option<usize> {
    let Some(used) = uses.get(&id) else { return Some(0) };
    if let Some(&depth) = known.get(&id) {
        return (depth <= limit).then_some(depth);
    }
    let (limit, mut below) = (limit.checked_sub(1)?, 0);
    for &next in used {
        below = below.max(depth(uses, next, limit, known)?);
    }
    known.insert(id, below + 1);
    Some(below + 1)
}
