//! Works out the values of a module's constants, once its specialization constants are set.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

/// The scalar constants of 32 bits whose values are known. A bool is 0 or 1.
pub(super) struct Values(FxHashMap<Word, u32>);

impl Values {
    /// `specialize` gives the value of a specialization constant from its id and its default, or
    /// `None` to leave it unknown.
    pub(super) fn of(
        globals: &[Instruction],
        specialize: impl Fn(Word, u32) -> Option<u32>,
    ) -> Self {
        let mut values = Self(FxHashMap::default());
        let mut composites = FxHashMap::<Word, &[Operand]>::default();
        // A constant comes after those that it uses.
        for global in globals {
            let Some(id) = global.result_id else { continue };
            let value = match (global.class.opcode, &global.operands[..]) {
                (Op::Constant, &[Operand::LiteralBit32(value)]) => Some(value),
                (Op::ConstantTrue, _) => Some(1),
                (Op::ConstantFalse, _) => Some(0),
                (Op::SpecConstant, &[Operand::LiteralBit32(default)]) => specialize(id, default),
                (Op::SpecConstantTrue, _) => specialize(id, 1).map(|value| value.min(1)),
                (Op::SpecConstantFalse, _) => specialize(id, 0).map(|value| value.min(1)),
                (Op::ConstantComposite | Op::SpecConstantComposite, parts) => {
                    composites.insert(id, parts);
                    None
                }
                (
                    Op::SpecConstantOp,
                    [
                        Operand::LiteralSpecConstantOpInteger(Op::CompositeExtract),
                        Operand::IdRef(composite),
                        Operand::LiteralBit32(index),
                    ],
                ) => composites
                    .get(composite)
                    .and_then(|parts| values.get(parts.get(*index as usize)?)),
                (
                    Op::SpecConstantOp,
                    [Operand::LiteralSpecConstantOpInteger(operation), arguments @ ..],
                ) => {
                    let arguments = arguments.iter().map(|argument| values.get(argument));
                    let arguments: Option<Vec<_>> = arguments.collect();
                    arguments.and_then(|arguments| compute(*operation, &arguments))
                }
                _ => None,
            };
            if let Some(value) = value {
                values.0.insert(id, value);
            }
        }
        values
    }

    pub(super) fn get(&self, operand: &Operand) -> Option<u32> {
        self.0.get(&operand.id_ref_any()?).copied()
    }
}

/// Turns the operations on constants whose values are known into plain constants.
pub(super) fn fold(globals: &mut [Instruction]) {
    let values = Values::of(globals, |_, default| Some(default));
    let (mut bool_type, mut unknown) = (None, FxHashSet::default());
    for global in globals {
        let (kind, id) = (global.result_type, global.result_id);
        let value = id.and_then(|id| values.get(&Operand::IdRef(id)));
        let is_known = |part: &Operand| part.id_ref_any().is_none_or(|id| !unknown.contains(&id));
        let plain = |opcode, operands| Instruction::new(opcode, kind, id, operands);
        match (global.class.opcode, value) {
            (Op::TypeBool, _) => bool_type = id,
            (Op::SpecConstantOp, Some(0)) if kind == bool_type => {
                *global = plain(Op::ConstantFalse, vec![])
            }
            (Op::SpecConstantOp, Some(_)) if kind == bool_type => {
                *global = plain(Op::ConstantTrue, vec![])
            }
            (Op::SpecConstantOp, Some(value)) => {
                *global = plain(Op::Constant, vec![Operand::LiteralBit32(value)])
            }
            (Op::SpecConstantComposite, _) if global.operands.iter().all(is_known) => {
                *global = plain(Op::ConstantComposite, global.operands.clone());
            }
            (Op::SpecConstantOp | Op::SpecConstantComposite, _) => unknown.extend(id),
            _ => {}
        }
    }
}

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
