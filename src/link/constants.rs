//! Works out the values of a module's constants, once its specialization constants are set.

use rspirv::dr::Operand::{IdRef, LiteralBit32, LiteralSpecConstantOpInteger as Operation};
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

/// The scalar constants of 32 bits whose values are known. A bool is 0 or 1.
pub(super) struct Values(FxHashMap<Word, u32>);

impl Values {
    /// Evaluates the constants of `module`. `specialize` gives the value of a specialization
    /// constant from its id and its default, or `None` to leave it unknown.
    pub(super) fn of(module: &Module, specialize: impl Fn(Word, u32) -> Option<u32>) -> Self {
        let mut values = Self(FxHashMap::default());
        let mut composites = FxHashMap::<Word, &[Operand]>::default();
        // One pass is enough, as SPIR-V defines a constant after those that it uses.
        for global in &module.types_global_values {
            let Some(id) = global.result_id else { continue };
            let value = match (global.class.opcode, &global.operands[..]) {
                (Op::Constant, &[LiteralBit32(value)]) => Some(value),
                (Op::ConstantTrue, _) => Some(1),
                (Op::ConstantFalse, _) => Some(0),
                (Op::SpecConstant, &[LiteralBit32(default)]) => specialize(id, default),
                (Op::SpecConstantTrue, _) => specialize(id, 1).map(|value| value.min(1)),
                (Op::SpecConstantFalse, _) => specialize(id, 0).map(|value| value.min(1)),
                (Op::ConstantComposite | Op::SpecConstantComposite, parts) => {
                    composites.insert(id, parts);
                    None
                }
                (
                    Op::SpecConstantOp,
                    &[Operation(Op::CompositeExtract), IdRef(of), LiteralBit32(at)],
                ) => composites.get(&of).and_then(|parts| values.get(parts.get(at as usize)?)),
                (Op::SpecConstantOp, [Operation(operation), arguments @ ..]) => {
                    let known: Option<Vec<_>> = arguments.iter().map(|a| values.get(a)).collect();
                    known.and_then(|arguments| compute(*operation, &arguments))
                }
                _ => None,
            };
            values.0.extend(value.map(|value| (id, value)));
        }
        values
    }

    /// The values in a linked module, whose specialization constants have been fixed already.
    pub(super) fn of_linked(module: &Module) -> Self {
        Self::of(module, |_, default| Some(default))
    }

    /// The length of each type of array in `module`, where that is known.
    pub(super) fn array_lengths(&self, module: &Module) -> impl Iterator<Item = u32> {
        let arrays =
            module.types_global_values.iter().filter(|global| global.class.opcode == Op::TypeArray);
        arrays.filter_map(|array| self.get(array.operands.get(1)?))
    }

    /// The value of the constant that `operand` refers to, if it is known.
    pub(super) fn get(&self, operand: &Operand) -> Option<u32> {
        self.0.get(&operand.id_ref_any()?).copied()
    }
}

/// Replaces each `OpSpecConstantOp` whose value is known by a plain constant, for drivers whose
/// compilers are fragile.
pub(super) fn fold(module: &mut Module) {
    let values = Values::of_linked(module);
    let (mut bool_type, mut unknown) = (None, FxHashSet::default());
    for global in &mut module.types_global_values {
        let (kind, id) = (global.result_type, global.result_id);
        let value = id.and_then(|id| values.get(&IdRef(id)));
        let is_known = |part: &Operand| part.id_ref_any().is_none_or(|id| !unknown.contains(&id));
        let plain = |opcode, operands| Instruction::new(opcode, kind, id, operands);
        match (global.class.opcode, value) {
            (Op::TypeBool, _) => bool_type = id,
            (Op::SpecConstantOp, Some(value)) if kind == bool_type => {
                *global =
                    plain(if value == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, vec![]);
            }
            (Op::SpecConstantOp, Some(value)) => {
                *global = plain(Op::Constant, vec![LiteralBit32(value)])
            }
            (Op::SpecConstantComposite, _) if global.operands.iter().all(is_known) => {
                *global = plain(Op::ConstantComposite, global.operands.clone());
            }
            (Op::SpecConstantOp | Op::SpecConstantComposite, _) => unknown.extend(id),
            _ => {}
        }
    }
}

/// The result of an `OpSpecConstantOp` on these arguments, or `None` if it is undefined or not handled here.
fn compute(operation: Op, arguments: &[u32]) -> Option<u32> {
    match (operation, arguments) {
        (Op::SNegate, &[a]) => Some(a.wrapping_neg()),
        (Op::Not, &[a]) => Some(!a),
        (Op::LogicalNot, &[a]) => Some(u32::from(a == 0)),
        (Op::Select, &[condition, a, b]) => Some(if condition != 0 { a } else { b }),
        (_, &[a, b]) => compare(operation, a, b).map(u32::from).or(combine(operation, a, b)),
        _ => None,
    }
}

/// The result of an arithmetic or bitwise operation, or `None` where SPIR-V leaves it undefined.
fn combine(operation: Op, a: u32, b: u32) -> Option<u32> {
    let (signed_a, signed_b) = (a.cast_signed(), b.cast_signed());
    match operation {
        Op::IAdd => Some(a.wrapping_add(b)),
        Op::ISub => Some(a.wrapping_sub(b)),
        Op::IMul => Some(a.wrapping_mul(b)),
        Op::UDiv => a.checked_div(b),
        Op::UMod => a.checked_rem(b),
        Op::SDiv => signed_a.checked_div(signed_b).map(i32::cast_unsigned),
        // Vulkan leaves the remainder of a negative number undefined.
        Op::SMod | Op::SRem if signed_a >= 0 && signed_b > 0 => Some(a % b),
        Op::ShiftLeftLogical => a.checked_shl(b),
        Op::ShiftRightLogical => a.checked_shr(b),
        Op::ShiftRightArithmetic => signed_a.checked_shr(b).map(i32::cast_unsigned),
        Op::BitwiseAnd | Op::LogicalAnd => Some(a & b),
        Op::BitwiseOr | Op::LogicalOr => Some(a | b),
        Op::BitwiseXor => Some(a ^ b),
        _ => None,
    }
}

/// The result of a comparison, or `None` if `operation` is not one.
fn compare(operation: Op, a: u32, b: u32) -> Option<bool> {
    let (unsigned, signed) = (a.cmp(&b), a.cast_signed().cmp(&b.cast_signed()));
    Some(match operation {
        Op::IEqual | Op::LogicalEqual => a == b,
        Op::INotEqual | Op::LogicalNotEqual => a != b,
        Op::ULessThan => unsigned.is_lt(),
        Op::ULessThanEqual => unsigned.is_le(),
        Op::UGreaterThan => unsigned.is_gt(),
        Op::UGreaterThanEqual => unsigned.is_ge(),
        Op::SLessThan => signed.is_lt(),
        Op::SLessThanEqual => signed.is_le(),
        Op::SGreaterThan => signed.is_gt(),
        Op::SGreaterThanEqual => signed.is_ge(),
        _ => return None,
    })
}
