//! The types and constants that stand for doubles.

use crate::error::{Error, Result};
use crate::link::instruction::bare;
use crate::link::linker::{Linker, Unit};
use rspirv::dr::{Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{Decoration, Op, Word};

/// Replaces the doubles in `copy`, which is the global `original` of `unit` with linked ids and
/// fixed constants. It is an error if they are in a matrix, or are computed from specialization
/// constants.
pub(in crate::link) fn lower_global(
    linker: &mut Linker,
    unit: Unit,
    original: &Instruction,
    copy: &mut Instruction,
) -> Result<()> {
    let (index, id) = (linker.index(unit), original.result_id.unwrap_or_default());
    let holds_doubles = |kind| index.is_double(kind) || index.doubles_in(kind).is_some();
    let parts = || original.operands.iter().map(Operand::id_ref_any);

    if index.is_double(id) {
        *copy = bare(Op::TypeVector, vec![IdRef(linker.uint_type()), LiteralBit32(2)]);
    } else if let Some(count) = index.doubles_in(id) {
        *copy = array_of_doubles(linker, count);
    } else if index.is_laid_out(id) {
        for (part, linked) in parts().zip(&mut copy.operands) {
            if let Some(count) = part.and_then(|part| index.doubles_in(part)) {
                *linked = IdRef(laid_out_vector(linker, count));
            }
        }
    }
    match (copy.class.opcode, &copy.operands[..]) {
        (Op::Constant, &[Operand::LiteralBit64(bits)]) => {
            let words = [bits as u32, (bits >> 32) as u32].map(|word| IdRef(linker.uint(word)));
            *copy = Instruction::new(Op::ConstantComposite, copy.result_type, None, words.into());
        }
        (Op::TypeMatrix, _) if parts().flatten().any(holds_doubles) => {
            return Err(Error::no_float64("a matrix of doubles"));
        }
        (Op::SpecConstantOp, [Operand::LiteralSpecConstantOpInteger(operation), ..]) => {
            let arguments = parts().flatten().filter_map(|part| index.globals.get(&part));
            let mut kinds = arguments.chain([original]).filter_map(|value| value.result_type);
            if *operation != Op::CompositeExtract && kinds.any(holds_doubles) {
                return Err(Error::no_float64("a double computed from specialization constants"));
            }
        }
        _ => {}
    }
    Ok(())
}

/// The type that stands for a vector of doubles in a buffer. An array needs a stride there, and may
/// not have one in shared memory. So there are two array types, and a value is rebuilt as it is
/// loaded or stored.
pub(super) fn laid_out_vector(linker: &mut Linker, count: u32) -> Word {
    let stride = vec![IdRef(0), Operand::Decoration(Decoration::ArrayStride), LiteralBit32(8)];
    let array = array_of_doubles(linker, count);
    linker.merge(array, vec![bare(Op::Decorate, stride)])
}

fn array_of_doubles(linker: &mut Linker, count: u32) -> Instruction {
    bare(Op::TypeArray, vec![IdRef(linker.bits_type()), IdRef(linker.uint(count))])
}
