//! How an image holds the channels of a pixel.

use super::DType;
use rspirv::spirv::ImageFormat;

/// What the bits of a channel stand for. The numbers are the values of `ENCODING` in `glsl/operand/image/pixels.glsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    /// A value from 0 to 1. With ten bits for each colour, alpha has two.
    Unorm = 0,
    /// A value from -1 to 1.
    Snorm = 1,
    /// A value on the sRGB curve, except for alpha, which is linear.
    Srgb = 2,
    /// An f16 or an f32.
    Float = 3,
    /// Unsigned floats of 11, 11 and 10 bits.
    SmallFloats = 4,
    Uint = 5,
    Sint = 6,
}

/// All that kernels need to know of an image's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Texel {
    pub(crate) encoding: Encoding,
    /// The bits of the first channel.
    pub(crate) bits: u8,
    pub(crate) channels: u8,
    /// Whether blue comes first in memory. The array that wraps the image has red as channel 0 in either
    /// case.
    pub(crate) is_bgra: bool,
    pub(crate) is_depth: bool,
}

/// What an image has beside its rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stack {
    /// Nothing: it is one layer of a 2-D image.
    Flat,
    /// The layers of a 2-D image.
    Layers,
    /// The depth of a 3-D image.
    Volume,
}

impl Texel {
    /// The dtype of an array that wraps the image.
    pub(crate) fn dtype(self) -> DType {
        match (self.encoding, self.bits) {
            (Encoding::Uint, 8) => DType::U8,
            (Encoding::Uint, 16) => DType::U16,
            (Encoding::Uint, _) => DType::U32,
            (Encoding::Sint, 8) => DType::I8,
            (Encoding::Sint, 16) => DType::I16,
            (Encoding::Sint, _) => DType::I32,
            _ => DType::F32,
        }
    }

    /// The name that SPIR-V has for the format of a storage image of such texels, if it has one.
    pub(crate) fn storage_format(self) -> Option<ImageFormat> {
        use {Encoding::*, ImageFormat::*};
        let by_channels = match (self.encoding, self.bits) {
            _ if self.is_bgra || self.is_depth => return None,
            (Srgb, _) => return None,
            (SmallFloats, _) => return Some(R11fG11fB10f),
            (Unorm, 10) => return Some(Rgb10A2),
            (Unorm, 8) => [R8, Rg8, Rgba8],
            (Unorm, _) => [R16, Rg16, Rgba16],
            (Snorm, 8) => [R8Snorm, Rg8Snorm, Rgba8Snorm],
            (Snorm, _) => [R16Snorm, Rg16Snorm, Rgba16Snorm],
            (Float, 16) => [R16f, Rg16f, Rgba16f],
            (Float, _) => [R32f, Rg32f, Rgba32f],
            (Uint, 8) => [R8ui, Rg8ui, Rgba8ui],
            (Uint, 16) => [R16ui, Rg16ui, Rgba16ui],
            (Uint, _) => [R32ui, Rg32ui, Rgba32ui],
            (Sint, 8) => [R8i, Rg8i, Rgba8i],
            (Sint, 16) => [R16i, Rg16i, Rgba16i],
            (Sint, _) => [R32i, Rg32i, Rgba32i],
        };
        Some(by_channels[self.channels.ilog2() as usize])
    }
}
