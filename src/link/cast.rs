//! Conversions between dtypes, as chains of the functions in `glsl/operand/casts.comp`.

use crate::dtype::DType::{self, Bool, F32, F64, I32, I64, U32, U64};

/// The names of the functions to call, in order, to convert a value of dtype `from` to `to`.
pub(super) fn functions(from: DType, to: DType) -> Vec<String> {
    let direct = |from: DType, to: DType| vec![format!("{to}_from_{from}")];
    let through = |middle: DType| [functions(from, middle), functions(middle, to)].concat();
    let wide = |dtype: DType| dtype.size() == 8;
    match (from.is_float(), to.is_float()) {
        _ if from == to => Vec::new(),
        _ if from.arithmetic() != from && to != F32 => through(F32),
        (true, true) => direct(from, to),
        (true, false) if to == Bool => direct(from, to),
        (true, false) if from == F32 && wide(to) => through(F64),
        (true, false) => [direct(from, to.register()), into_small("saturate", to)].concat(),
        (false, true) if wide(from) => direct(from, to),
        (false, true) if to == F32 => direct(if from == U32 { U32 } else { I32 }, F32),
        // f32 holds every small integer exactly. A larger integer would be rounded twice on its way
        // through f32.
        (false, true) if from.size() < 4 && to != F64 => through(F32),
        (false, true) => through(if from.is_signed_integer() { I64 } else { U64 }),
        (false, false) if to == Bool => {
            vec![format!("bool_from_word{}", if wide(from) { "s" } else { "" })]
        }
        (false, false) if wide(to) && !wide(from) => {
            vec![format!("extend_{}signed", if from.is_signed_integer() { "" } else { "un" })]
        }
        (false, false) if from.promote(to) == Some(to) => Vec::new(),
        (false, false) => wrapping(to),
    }
}

/// The name of the function, if one is needed, that wraps a 32-bit result into the range of a small
/// `dtype`.
pub(super) fn wrapping(dtype: DType) -> Vec<String> {
    into_small("wrap", dtype)
}

/// The name of the function, if one is needed, that zeroes the bits of a word above those of
/// `dtype`.
pub(super) fn zero_extending(dtype: DType) -> Vec<String> {
    (dtype.size() < 4).then(|| format!("wrap_u{}", 8 * dtype.size())).into_iter().collect()
}

/// The function `HOW_DTYPE`, such as `saturate_i8`, if `dtype` is an integer of under 32 bits.
fn into_small(how: &str, dtype: DType) -> Vec<String> {
    let small = dtype.size() < 4 && !dtype.is_float() && dtype != Bool;
    small.then(|| format!("{how}_{dtype}")).into_iter().collect()
}
