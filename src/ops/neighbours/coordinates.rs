//! Takes a coordinate apart, as steps of an expression: into its **cell**, which is the index of the element at or before it, and the
//! fraction of the way to the next.

use crate::DType::{self, F32, I32, I64, U32, U64};
use crate::Padding;
use crate::extend::functions::{CLAMP, FLOOR, IS_INF, MINIMUM, REM, SELECT, SUB};
use crate::extend::{Function, Input, Shader};
use crate::launch::{Gatherer, MAX_BORDERED};
use crate::link::built_in;
use crate::program::Node;
use crate::program::Reference;

static CELLS: Shader = built_in!("neighbours/cells");
static SHADERS: [&Shader; 1] = [&CELLS];

/// The greatest f32 below 1.
const NEARLY_ONE: f64 = 1.0 - f32::EPSILON as f64 / 2.0;
/// A cell further out than these has no neighbour inside any axis.
const FURTHEST: [i64; 2] = [-2, MAX_BORDERED as i64];
/// The longest axis that `cell_of` is for.
const MAX_SHORT: usize = 1 << 21;

const fn step(
    name: &'static str,
    arguments: &'static [DType],
    result: DType,
    own: Reference,
) -> Function {
    Function::fixed(name, (arguments, result), &SHADERS, own)
}

/// The steps for f32, which take far less than the general ones.
static FRACTION_OF: Function = step("fraction_of", &[F32, F32], F32, |x, _| {
    let own = x[0].to_f64();
    if own.is_infinite() { x[1] } else { (own - own.floor()).clamp(0.0, NEARLY_ONE).into() }
})
.costing(4);
static CELL_OF: Function = step("cell_of", &[F32], I32, |x, _| {
    (x[0].to_f64().floor() as i64).clamp(FURTHEST[0], MAX_SHORT as i64).into()
})
.costing(3);
static CELL_IN_PERIOD: Function = step("cell_in_period", &[F32, U32, U64], I32, |x, _| {
    let period = x[1].to_f64();
    ((x[0].to_f64().floor().rem_euclid(period) - period) as i64).into()
})
.costing(30);

impl Gatherer<'_> {
    /// The i32 node with the cell of `coordinate`, which has `dtype`. It is near enough for a border of this `padding` to an axis of
    /// `extent`, and so is the next cell.
    pub(super) fn cell(
        &mut self,
        (coordinate, dtype): (u32, DType),
        padding: Padding,
        extent: usize,
    ) -> u32 {
        let period = padding.period(extent) as u64;
        if dtype == F32 && padding.repeats() {
            let arguments =
                [coordinate, self.number(period, U32), self.number(u64::MAX / period, U64)];
            return self.apply(&CELL_IN_PERIOD, &arguments, I32);
        }
        if dtype == F32 && extent <= MAX_SHORT {
            return self.apply(&CELL_OF, &[coordinate], I32);
        }
        let whole =
            if dtype.is_float() { self.apply(&FLOOR, &[coordinate], dtype) } else { coordinate };
        let near = if padding.repeats() {
            let period = self.number(period, dtype);
            let phase = self.apply(&REM, &[whole, period], dtype);
            self.apply(&SUB, &[phase, period], dtype)
        } else {
            let least = if dtype == U64 { 0 } else { FURTHEST[0] };
            let arguments = [whole, self.number(least, dtype), self.number(FURTHEST[1], dtype)];
            self.apply(&CLAMP, &arguments, dtype)
        };
        self.cast(near, I32)
    }

    /// The node with the fraction of a float `coordinate`, in `real`. It is below 1. It is NaN for NaN, and for an infinity on an axis
    /// that repeats.
    pub(super) fn fraction(
        &mut self,
        (coordinate, dtype): (u32, DType),
        padding: Padding,
        real: DType,
    ) -> u32 {
        let of_infinity = self.number(if padding.repeats() { f64::NAN } else { 0.0 }, dtype);
        if dtype == F32 {
            return self.apply(&FRACTION_OF, &[coordinate, of_infinity], F32);
        }
        let whole = self.apply(&FLOOR, &[coordinate], dtype);
        let (rest, is_infinite) = (
            self.apply(&SUB, &[coordinate, whole], dtype),
            self.apply(&IS_INF, &[coordinate], dtype),
        );
        let arguments = [is_infinite, of_infinity, rest];
        let fraction = self.apply(&SELECT, &arguments, dtype);
        let nearly_one = if real == F32 { NEARLY_ONE } else { 1.0f64.next_down() };
        let arguments = [self.cast(fraction, real), self.number(nearly_one, real)];
        self.apply(&MINIMUM, &arguments, real)
    }
}

/// The dtype in which coordinates of `dtype` are taken apart, for data whose arithmetic is `real`.
pub(super) fn working_dtype(dtype: DType, real: DType) -> DType {
    match dtype {
        U64 => U64,
        _ if !dtype.is_float() => I64,
        _ if real == F32 => dtype.arithmetic(),
        _ => real,
    }
}

/// Whether `input` samples anything at coordinates that are f32.
pub(in crate::ops) fn is_sampling(input: &Input) -> bool {
    input
        .program
        .nodes
        .iter()
        .any(|node| matches!(*node, Node::Apply { function, .. } if *function == FRACTION_OF))
}
