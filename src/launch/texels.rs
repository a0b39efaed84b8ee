//! Packs channels into an image's texels, as steps of an expression.

use super::{Input, Operand};
use crate::device::{Binding, Command, Pixels};
use crate::dtype::DType::{self, F16, F32, U8, U16, U32};
use crate::dtype::{Encoding, Scalar, Texel};
use crate::error::{Error, Result};
use crate::link::{Shader, built_in};
use crate::program::{Function, Typing};

static TEXELS: Shader = built_in!("operand/image/texels");
static SHADERS: [&Shader; 1] = [&TEXELS];

/// An element function of `(word, value, bits, shift)`. It encodes `value` in `bits` bits, and gives `word`
/// with that code put in at bit `shift`. `reference` computes the same on the CPU.
const fn field(name: &'static str, reference: fn(&[Scalar], DType) -> Scalar) -> Function {
    let typing = Typing::Fixed { arguments: &[U32, F32, U32, U32], result: U32 };
    Function::new(name, 4, typing, &SHADERS, reference).costing(8)
}

static WITH_UNORM: Function = field("with_unorm", |x, _| with_code(x, unorm));
static WITH_SNORM: Function = field("with_snorm", |x, _| with_code(x, snorm));
static WITH_SRGB: Function = field("with_srgb", |x, _| with_code(x, srgb)).costing(70);
static WITH_SMALL_FLOAT: Function = field("with_small_float", |x, _| with_code(x, small_float));
static WITH_DEPTH: Function =
    field("with_depth", |x, _| with_code(x, |x, _| (saturated(x) as f32).to_bits()));

/// The reference of a `field` function with the arguments `x`, where `code` encodes a value in a number of
/// bits.
fn with_code(x: &[Scalar], code: fn(f64, i32) -> u32) -> Scalar {
    let code = i128::from(code(x[1].to_f64(), x[2].to_integer() as i32));
    Scalar::Integer(x[0].to_integer() | code << x[3].to_integer())
}

/// `x` clamped to the range from 0 to 1. NaN gives 0.
fn saturated(x: f64) -> f64 {
    if x > 0.0 { x.min(1.0) } else { 0.0 }
}

fn unorm(x: f64, bits: i32) -> u32 {
    (saturated(x) * (2f64.powi(bits) - 1.0)).round() as u32
}

fn snorm(x: f64, bits: i32) -> u32 {
    let size = unorm(x.abs(), bits - 1);
    (if x < 0.0 { size.wrapping_neg() } else { size }) % (1 << bits)
}

fn srgb(x: f64, bits: i32) -> u32 {
    unorm(if x > 0.003_130_8 { 1.055 * x.powf(1.0 / 2.4) - 0.055 } else { 12.92 * x }, bits)
}

/// `x` as an unsigned float of `bits` bits, five of them the exponent. A negative value gives 0, and one that
/// is finite but too large gives the largest finite code.
fn small_float(x: f64, bits: i32) -> u32 {
    let (digits, exponent) = (bits - 5, libm::ilogb(x).clamp(-14, 16));
    let (infinity, scaled) = (31 << digits, x * 2f64.powi(digits - exponent));
    let code = f64::from((exponent + 14) << digits) + scaled.round_ties_even();
    match x {
        f64::INFINITY => infinity,
        _ if x.is_nan() => infinity | 1 << (digits - 1),
        _ if x <= 0.0 => 0,
        _ => (code as u32).min(infinity - 1),
    }
}

impl Input {
    /// Encodes these pixels, whose last axis is the channels, in the format `texel`. The result's bytes,
    /// stored densely, can be copied to the image.
    pub(crate) fn packed_as(self, texel: Texel) -> Result<Self> {
        let number = |value: u32| Self::from(Operand::number(value, U32));
        let with = |word, function, value, bits, shift| {
            Self::combined(function, [word, value, number(bits), number(shift)])
        };
        let (unorm, srgb, float) = (&WITH_UNORM, &WITH_SRGB, &WITH_SMALL_FLOAT);
        let each = |function| {
            let codes = with(number(0), function, self.clone(), texel.bits.into(), 0)?;
            Ok(match texel.bits {
                8 => codes.cast(U8),
                16 => codes.cast(U16),
                _ => codes,
            })
        };
        let fields: &[_] = match (texel.encoding, texel.bits, texel.channels) {
            (Encoding::Unorm, 8, 4) => &[(unorm, 8); 4],
            (Encoding::Srgb, _, 4) => &[(srgb, 8), (srgb, 8), (srgb, 8), (unorm, 8)],
            (Encoding::Unorm, 10, _) => &[(unorm, 10), (unorm, 10), (unorm, 10), (unorm, 2)],
            (Encoding::SmallFloats, ..) => &[(float, 11), (float, 11), (float, 10)],
            (Encoding::Unorm, ..) => return each(unorm),
            (Encoding::Snorm, ..) => return each(&WITH_SNORM),
            (Encoding::Srgb, ..) => return each(srgb),
            (Encoding::Float, ..) if texel.is_depth => return each(&WITH_DEPTH),
            (Encoding::Float, 16, _) => return Ok(self.cast(F16)),
            (Encoding::Float | Encoding::Uint | Encoding::Sint, ..) => return Ok(self),
        };
        let channels = if texel.is_bgra { [2, 1, 0, 3] } else { [0, 1, 2, 3] };
        let (mut word, mut shift) = (number(0), 0);
        for (&(function, bits), channel) in fields.iter().zip(channels) {
            word = with(word, function, self.clone().index(-1, channel)?, bits, shift)?;
            shift += bits;
        }
        Ok(word)
    }
}

impl Operand {
    /// The command that copies this operand's texels, which fill a buffer of their own, to an image. `view`
    /// is the view of the image that is written, and covers these `pixels`.
    pub(crate) fn copying_to_image(&self, view: &Self, pixels: Pixels) -> Result<Command> {
        let (from, _) = self.bind(self.layout.span(), 1, false)?;
        let buffer = view.buffer().ok_or(Error::NotWritable)?.clone();
        let to = Binding { buffer, written: true, changed: view.region(), ..from };
        Ok(Command::CopyToImage([from, to], pixels))
    }
}
