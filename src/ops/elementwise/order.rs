//! The exact order of two values that no dtype holds both of. Each function gives -1, 0 or 1 as the
//! first is below, at or above the second, and NaN if the second is. They are no operations: a
//! comparison compares their result with zero.

use crate::DType::{self, F32, F64, I64, U64};
use crate::Scalar;
use crate::extend::{Function, Shader, Typing};
use crate::link::built_in;

static ORDER: Shader = built_in!("elementwise/order");
static SHADERS: [&Shader; 1] = [&ORDER];

pub(crate) static I64_TO_F64: Function = function("order_i64_f64", &[I64, F64]).costing(8);
pub(crate) static U64_TO_F64: Function = function("order_u64_f64", &[U64, F64]).costing(8);
pub(crate) static I64_TO_U64: Function = function("order_i64_u64", &[I64, U64]).costing(2);

const fn function(name: &'static str, arguments: &'static [DType]) -> Function {
    Function::new(name, 2, Typing::Fixed { arguments, result: F32 }, &SHADERS, reference)
}

fn reference(x: &[Scalar], _: DType) -> Scalar {
    x[0].exact_order(x[1]).map_or(f64::NAN, |order| f64::from(order as i8)).into()
}
