//! The element functions of `glsl/random/philox.comp`, with the same on the host.

use crate::DType::{self, F32, F64, U32, U64};
use crate::Scalar;
use crate::extend::{Function, Shader};
use crate::launch::words;
use crate::link::built_in;
use crate::program::Reference;

static SHADER: Shader = built_in!("random/philox");
static SHADERS: [&Shader; 1] = [&SHADER];

const fn function(
    name: &'static str,
    arguments: &'static [DType],
    result: DType,
    own: Reference,
) -> Function {
    Function::fixed(name, (arguments, result), &SHADERS, own).on_bits(true)
}

pub(super) static PHILOX: Function = function("philox", &[U64, U64, U64, U32], U32, |x, _| {
    block(bits(x[0]), bits(x[1]), bits(x[2]))[bits(x[3]) as usize % 4].into()
})
.costing(50);
pub(super) static JOINED: Function =
    function("joined", &[U32, U32], U64, |x, _| (bits(x[0]) << 32 | bits(x[1])).into());
pub(super) static SINGLE_FRACTION: Function =
    function("single_fraction", &[U32, U32], F32, |x, _| {
        fraction(bits(x[0]) << 32, bits(x[1]) as i32).into()
    });
pub(super) static DOUBLE_FRACTION: Function =
    function("double_fraction", &[U64], F64, |x, _| fraction(bits(x[0]), 53).into()).costing(4);
pub(super) static AT_MOST: Function = function("at_most", &[U64, U32, U64], U64, |x, _| {
    at_most(bits(x[0]), bits(x[1]) as u32, bits(x[2])).into()
})
.costing(12);

fn bits(x: Scalar) -> u64 {
    x.to_integer() as u64
}

/// The block of Philox4x32-10 whose counter is `number` and `stream`, and whose key is `seed`.
pub(super) fn block(number: u64, stream: u64, seed: u64) -> [u32; 4] {
    let ([mut a, mut b], [mut c, mut d], mut key) = (words(number), words(stream), words(seed));
    for _ in 0..10 {
        let (first, second) =
            (words(0xd251_1f53 * u64::from(a)), words(0xcd9e_8d57 * u64::from(c)));
        [a, b, c, d] = [second[1] ^ b ^ key[0], second[0], first[1] ^ d ^ key[1], first[0]];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    [a, b, c, d]
}

/// The fraction whose binary digits are the top `digits` of `bits`.
pub(super) fn fraction(bits: u64, digits: i32) -> f64 {
    (bits >> (64 - digits)) as f64 * 2f64.powi(-digits)
}

/// An integer from 0 to `most`: the 96-bit fraction of `bits` and `rest`, times the number of choices.
pub(super) fn at_most(bits: u64, rest: u32, most: u64) -> u64 {
    let count = u128::from(most) + 1;
    ((u128::from(bits) * count + ((u128::from(rest) * count) >> 32)) >> 64) as u64
}
