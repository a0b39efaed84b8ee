//! The image formats that can be arrays.

use crate::dtype::{Encoding, Texel};
use ash::vk::Format;

/// How a texel of `format` is encoded, or `None` if the format is not supported.
pub(super) fn texel_of(format: Format) -> Option<Texel> {
    use Encoding::*;
    let (encoding, channels) = match format {
        Format::R8_UNORM => (Unorm8, 1),
        Format::R8G8_UNORM => (Unorm8, 2),
        Format::R8G8B8A8_UNORM | Format::B8G8R8A8_UNORM => (Unorm8, 4),
        Format::R8_SRGB => (Srgb8, 1),
        Format::R8G8_SRGB => (Srgb8, 2),
        Format::R8G8B8A8_SRGB | Format::B8G8R8A8_SRGB => (Srgb8, 4),
        Format::R16_SFLOAT => (Half, 1),
        Format::R16G16_SFLOAT => (Half, 2),
        Format::R16G16B16A16_SFLOAT => (Half, 4),
        Format::R32_SFLOAT => (Float, 1),
        Format::R32G32_SFLOAT => (Float, 2),
        Format::R32G32B32A32_SFLOAT => (Float, 4),
        Format::R32_UINT => (Uint, 1),
        Format::B10G11R11_UFLOAT_PACK32 => (SmallFloats, 3),
        Format::A2B10G10R10_UNORM_PACK32 => (Unorm10, 4),
        Format::D16_UNORM => (Depth16, 1),
        Format::D24_UNORM_S8_UINT | Format::X8_D24_UNORM_PACK32 => (Depth24, 1),
        Format::D32_SFLOAT | Format::D32_SFLOAT_S8_UINT => (Depth32, 1),
        _ => return None,
    };
    let is_bgra = matches!(format, Format::B8G8R8A8_UNORM | Format::B8G8R8A8_SRGB);
    Some(Texel { encoding, channels, is_bgra })
}

pub(super) fn has_stencil(format: Format) -> bool {
    matches!(format, Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT)
}
