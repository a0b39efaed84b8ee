//! f64 for a device without `shaderFloat64`. As the linker copies a shader, each `double` becomes its two
//! words, and each instruction on doubles becomes calls of `glsl/operand/soft_float64.comp`.
//!
//! A vector of doubles becomes an array, which access chains and extractions index in the same way.

mod instructions;
mod types;

pub(super) use instructions::lower_function;
pub(super) use types::lower_global;

use super::shader::Index;
use super::{Shader, built_in};
use rspirv::dr::{Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{Decoration, Op, StorageClass, Word};

pub(super) static ARITHMETIC: Shader = built_in!("operand/soft_float64");

/// Questions about the types of a shader as it was compiled.
impl Index {
    fn is_double(&self, kind: Word) -> bool {
        matches!(self.global(kind), Some((Op::TypeFloat, [LiteralBit32(64), ..])))
    }

    /// The type and the number of a vector type's components.
    fn components(&self, kind: Word) -> Option<(Word, u32)> {
        match self.global(kind)? {
            (Op::TypeVector, &[IdRef(component), LiteralBit32(count)]) => Some((component, count)),
            _ => None,
        }
    }

    /// The number of components, if `kind` is a vector of doubles.
    fn doubles_in(&self, kind: Word) -> Option<u32> {
        let (component, count) = self.components(kind)?;
        self.is_double(component).then_some(count)
    }

    /// Whether the type `kind` holds, or points to, values whose place in memory the shader states.
    fn is_laid_out(&self, kind: Word) -> bool {
        let places = |decoration: &Instruction| {
            let states = |what| decoration.operands.contains(&Operand::Decoration(what));
            states(Decoration::Offset) || states(Decoration::ArrayStride)
        };
        match self.global(kind) {
            Some((Op::TypePointer, [Operand::StorageClass(class), _])) => {
                matches!(class, StorageClass::StorageBuffer | StorageClass::PushConstant)
            }
            _ => self.decorations_of(kind).iter().any(places),
        }
    }
}
