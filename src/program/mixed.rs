//! Steps that have an integer and a float as arguments, and must not round the integer first.
//! `glsl/elementwise/mixed.comp` computes them.

use crate::dtype::DType::{self, F32, F64, I32, I64, U32, U64};
use crate::link::{Shader, built_in};

pub(crate) static MIXED: Shader = built_in!("elementwise/mixed");

/// The cost of an exact sum of two 32-bit arguments, which floats of 32 bits can do.
const NARROW_COST: u32 = 6;
/// The cost of an exact sum with a 64-bit argument, which is done in integers.
const WIDE_COST: u32 = 40;

/// The dtypes that a mixed step's two arguments are passed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mixed(pub(crate) [DType; 2]);

/// Whether arithmetic in `compute` would round some elements of `dtype`, although they are integers.
pub(super) fn is_rounded_integer(dtype: DType, compute: DType) -> bool {
    compute.is_float() && !dtype.is_float() && dtype.size() >= compute.arithmetic().size()
}

impl Mixed {
    /// How to pass `arguments` to a step that computes in `compute`, or `None` if that rounds no
    /// integer among them.
    pub(super) fn of(arguments: [DType; 2], compute: DType) -> Option<Self> {
        let is_mixed = arguments.iter().any(|&dtype| is_rounded_integer(dtype, compute));
        is_mixed.then(|| Self(arguments.map(DType::register)))
    }

    /// The specialization constants of [`MIXED`], for a result of dtype `compute`.
    pub(crate) fn constants(self, compute: DType) -> [(&'static str, u32); 3] {
        let number = |dtype| {
            [F32, F64, I32, U32, I64, U64].into_iter().take_while(|&kind| kind != dtype).count()
                as u32
        };
        [
            ("FIRST", number(self.0[0])),
            ("SECOND", number(self.0[1])),
            ("RESULT", number(compute.arithmetic())),
        ]
    }

    /// The cost and the loop passes of the mixed form of a function, given those of its form for
    /// floats. A function that loops is a long division, which here takes a pass for each binary
    /// digit of the quotient.
    pub(super) fn cost(self, (cost, passes): (u32, u32)) -> (u32, u32) {
        let binades = if self.0.contains(&F64) { 1074 + 64 } else { 149 + 64 };
        match self.0 {
            _ if passes > 0 => (cost + WIDE_COST, binades),
            [a, b] if a.size() == 4 && b.size() == 4 => (NARROW_COST, 0),
            _ => (WIDE_COST, 0),
        }
    }
}
