//! How an image holds the channels of a pixel.

use super::DType;

/// How an image stores each channel. The numbers are the values of `ENCODING` in
/// `glsl/operand/image.glsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    /// Eight bits that stand for a value from 0 to 1.
    Unorm8 = 0,
    /// Eight bits on the sRGB curve, except for alpha, which is linear.
    Srgb8 = 1,
    /// Ten bits for each colour, and two for alpha.
    Unorm10 = 2,
    /// A depth as a 16-bit UNORM.
    Depth16 = 3,
    /// A depth as a 24-bit UNORM.
    Depth24 = 4,
    /// A depth as an f32.
    Depth32 = 5,
    /// An f16.
    Half = 6,
    /// An f32.
    Float = 7,
    /// Unsigned floats of 11, 11 and 10 bits.
    SmallFloats = 8,
    /// A u32.
    Uint = 9,
}

/// All that kernels need to know of an image's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Texel {
    pub(crate) encoding: Encoding,
    pub(crate) channels: u8,
    /// Whether blue comes first in memory. The array that wraps the image has red as channel 0 in either
    /// case.
    pub(crate) is_bgra: bool,
}

impl Texel {
    /// The dtype of an array that wraps the image.
    pub(crate) fn dtype(self) -> DType {
        if self.encoding == Encoding::Uint { DType::U32 } else { DType::F32 }
    }

    pub(crate) fn is_depth(self) -> bool {
        matches!(self.encoding, Encoding::Depth16 | Encoding::Depth24 | Encoding::Depth32)
    }
}
