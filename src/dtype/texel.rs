//! How an image holds the channels of a pixel.

use super::DType;

/// How an image stores each channel. The numbers are the values of `ENCODING` in
/// `glsl/operand/image.glsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    Unorm8 = 0,
    /// Eight bits on the sRGB curve, except for alpha, which is linear.
    Srgb8 = 1,
    /// Ten bits for each colour, and two for alpha.
    Unorm10 = 2,
    Depth16 = 3,
    Depth24 = 4,
    Depth32 = 5,
    Half = 6,
    Float = 7,
    /// Unsigned floats of 11, 11 and 10 bits.
    SmallFloats = 8,
    Uint = 9,
}

/// All that kernels need to know of an image's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Texel {
    pub(crate) encoding: Encoding,
    pub(crate) channels: u8,
    /// Whether blue comes first in memory. An array has red first all the same.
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
