//! The Vulkan formats behind wgpu's.

use ash::vk::Format;
use wgpu::TextureFormat as Wgpu;

/// None if vkarray does not take it. `is_depth_format` says whether the device can draw to a format and sample it, which
/// is how wgpu chooses where it promises only 24 bits or more.
pub(crate) fn vulkan_format(
    format: Wgpu,
    is_depth_format: impl Fn(Format) -> bool,
) -> Option<Format> {
    let either = |best, otherwise| if is_depth_format(best) { best } else { otherwise };
    Some(match format {
        Wgpu::R8Unorm => Format::R8_UNORM,
        Wgpu::Rg8Unorm => Format::R8G8_UNORM,
        Wgpu::Rgba8Unorm => Format::R8G8B8A8_UNORM,
        Wgpu::Rgba8UnormSrgb => Format::R8G8B8A8_SRGB,
        Wgpu::Bgra8Unorm => Format::B8G8R8A8_UNORM,
        Wgpu::Bgra8UnormSrgb => Format::B8G8R8A8_SRGB,
        Wgpu::R16Float => Format::R16_SFLOAT,
        Wgpu::Rg16Float => Format::R16G16_SFLOAT,
        Wgpu::Rgba16Float => Format::R16G16B16A16_SFLOAT,
        Wgpu::R32Float => Format::R32_SFLOAT,
        Wgpu::Rg32Float => Format::R32G32_SFLOAT,
        Wgpu::Rgba32Float => Format::R32G32B32A32_SFLOAT,
        Wgpu::R16Unorm => Format::R16_UNORM,
        Wgpu::Rg16Unorm => Format::R16G16_UNORM,
        Wgpu::Rgba16Unorm => Format::R16G16B16A16_UNORM,
        Wgpu::R8Snorm => Format::R8_SNORM,
        Wgpu::Rg8Snorm => Format::R8G8_SNORM,
        Wgpu::Rgba8Snorm => Format::R8G8B8A8_SNORM,
        Wgpu::R16Snorm => Format::R16_SNORM,
        Wgpu::Rg16Snorm => Format::R16G16_SNORM,
        Wgpu::Rgba16Snorm => Format::R16G16B16A16_SNORM,
        Wgpu::R8Uint => Format::R8_UINT,
        Wgpu::Rg8Uint => Format::R8G8_UINT,
        Wgpu::Rgba8Uint => Format::R8G8B8A8_UINT,
        Wgpu::R16Uint => Format::R16_UINT,
        Wgpu::Rg16Uint => Format::R16G16_UINT,
        Wgpu::Rgba16Uint => Format::R16G16B16A16_UINT,
        Wgpu::R32Uint => Format::R32_UINT,
        Wgpu::Rg32Uint => Format::R32G32_UINT,
        Wgpu::Rgba32Uint => Format::R32G32B32A32_UINT,
        Wgpu::R8Sint => Format::R8_SINT,
        Wgpu::Rg8Sint => Format::R8G8_SINT,
        Wgpu::Rgba8Sint => Format::R8G8B8A8_SINT,
        Wgpu::R16Sint => Format::R16_SINT,
        Wgpu::Rg16Sint => Format::R16G16_SINT,
        Wgpu::Rgba16Sint => Format::R16G16B16A16_SINT,
        Wgpu::R32Sint => Format::R32_SINT,
        Wgpu::Rg32Sint => Format::R32G32_SINT,
        Wgpu::Rgba32Sint => Format::R32G32B32A32_SINT,
        Wgpu::Rg11b10Ufloat => Format::B10G11R11_UFLOAT_PACK32,
        Wgpu::Rgb10a2Unorm => Format::A2B10G10R10_UNORM_PACK32,
        Wgpu::Depth16Unorm => Format::D16_UNORM,
        Wgpu::Depth24Plus => either(Format::X8_D24_UNORM_PACK32, Format::D32_SFLOAT),
        Wgpu::Depth24PlusStencil8 => either(Format::D24_UNORM_S8_UINT, Format::D32_SFLOAT_S8_UINT),
        Wgpu::Depth32Float => Format::D32_SFLOAT,
        Wgpu::Depth32FloatStencil8 => Format::D32_SFLOAT_S8_UINT,
        _ => return None,
    })
}
