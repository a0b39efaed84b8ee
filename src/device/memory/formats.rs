//! The image formats that can be arrays.

use crate::dtype::Encoding::{self, *};
use crate::dtype::Texel;
use ash::vk::Format;

/// An encoding and its bits, with its formats of one, two and four channels.
const FAMILIES: [(Encoding, u8, [Format; 3]); 13] = [
    (Unorm, 8, [Format::R8_UNORM, Format::R8G8_UNORM, Format::R8G8B8A8_UNORM]),
    (Unorm, 16, [Format::R16_UNORM, Format::R16G16_UNORM, Format::R16G16B16A16_UNORM]),
    (Snorm, 8, [Format::R8_SNORM, Format::R8G8_SNORM, Format::R8G8B8A8_SNORM]),
    (Snorm, 16, [Format::R16_SNORM, Format::R16G16_SNORM, Format::R16G16B16A16_SNORM]),
    (Srgb, 8, [Format::R8_SRGB, Format::R8G8_SRGB, Format::R8G8B8A8_SRGB]),
    (Float, 16, [Format::R16_SFLOAT, Format::R16G16_SFLOAT, Format::R16G16B16A16_SFLOAT]),
    (Float, 32, [Format::R32_SFLOAT, Format::R32G32_SFLOAT, Format::R32G32B32A32_SFLOAT]),
    (Uint, 8, [Format::R8_UINT, Format::R8G8_UINT, Format::R8G8B8A8_UINT]),
    (Uint, 16, [Format::R16_UINT, Format::R16G16_UINT, Format::R16G16B16A16_UINT]),
    (Uint, 32, [Format::R32_UINT, Format::R32G32_UINT, Format::R32G32B32A32_UINT]),
    (Sint, 8, [Format::R8_SINT, Format::R8G8_SINT, Format::R8G8B8A8_SINT]),
    (Sint, 16, [Format::R16_SINT, Format::R16G16_SINT, Format::R16G16B16A16_SINT]),
    (Sint, 32, [Format::R32_SINT, Format::R32G32_SINT, Format::R32G32B32A32_SINT]),
];

/// How a texel of `format` is encoded, or `None` if the format is not supported.
pub(super) fn texel_of(format: Format) -> Option<Texel> {
    let colour = |encoding, bits, channels| Texel {
        encoding,
        bits,
        channels,
        is_bgra: false,
        is_depth: false,
    };
    let depth = |encoding, bits| Texel { is_depth: true, ..colour(encoding, bits, 1) };
    Some(match format {
        Format::B8G8R8A8_UNORM => Texel { is_bgra: true, ..colour(Unorm, 8, 4) },
        Format::B8G8R8A8_SRGB => Texel { is_bgra: true, ..colour(Srgb, 8, 4) },
        Format::B10G11R11_UFLOAT_PACK32 => colour(SmallFloats, 11, 3),
        Format::A2B10G10R10_UNORM_PACK32 => colour(Unorm, 10, 4),
        Format::D16_UNORM => depth(Unorm, 16),
        Format::D24_UNORM_S8_UINT | Format::X8_D24_UNORM_PACK32 => depth(Unorm, 24),
        Format::D32_SFLOAT | Format::D32_SFLOAT_S8_UINT => depth(Float, 32),
        _ => FAMILIES.iter().find_map(|&(encoding, bits, formats)| {
            Some(colour(encoding, bits, 1 << formats.iter().position(|&own| own == format)?))
        })?,
    })
}

pub(super) fn has_stencil(format: Format) -> bool {
    matches!(format, Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT)
}
