//! Where Vulkan handles pass between wgpu and vkarray.

use crate::failure::{catching, destroyed, not_on_vulkan};
use crate::formats::vulkan_format;
use crate::resources::Resource;
use ash::vk::{self, Handle};
use std::sync::Arc;
use vkarray::embed::{Features, HostBuffer, HostDevice, HostGpu, HostImage, ImageInfo, KeptMemory};
use vkarray::{Error, Result};
use wgpu::hal::{api::Vulkan, vulkan};
use wgpu::wgc::resource::ParentDevice;
use wgpu::{BufferUsages, TextureUsages};

pub(crate) fn lend_device(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<HostDevice> {
    // SAFETY: the handles and the features are as wgpu reports them, and the device is kept alive.
    let host = unsafe {
        let hal = device.as_hal::<Vulkan>().ok_or_else(not_on_vulkan)?;
        let is_own =
            |queue: &vulkan::Queue| queue.raw_device().handle() == hal.raw_device().handle();
        if !queue.as_hal::<Vulkan>().is_some_and(|queue| is_own(&queue)) {
            return Err(Error::ForeignResource { what: "queue" });
        }
        let instance = hal.shared_instance();
        let (physical, version) = (hal.raw_physical_device(), instance.instance_api_version());
        let gpu = HostGpu::from_ash(instance.entry(), instance.raw_instance(), physical, version)?;
        let enabled = Features::none()
            .float64(device.features().contains(wgpu::Features::SHADER_F64))
            .debug_utils(instance.extensions().contains(&ash::ext::debug_utils::NAME))
            .extensions(hal.enabled_device_extensions().iter().copied());
        HostDevice::new(
            &gpu,
            hal.raw_device().handle().as_raw(),
            hal.queue_family_index(),
            enabled,
        )?
    };
    Ok(host.keeping(device.clone()))
}

pub(crate) fn check_buffer(device: &wgpu::Device, buffer: &wgpu::Buffer) -> Result<()> {
    // SAFETY: it is only asked for its device.
    check_parent(device, unsafe { buffer.as_core() }, "buffer")?;
    raw_buffer(buffer).map(drop)
}

pub(crate) fn check_texture(device: &wgpu::Device, texture: &wgpu::Texture) -> Result<()> {
    check_parent(device, texture.as_core(), "texture")?;
    let is_external = |hal: &vulkan::Texture| {
        // SAFETY: only the kind of its memory is looked at.
        matches!(unsafe { hal.memory() }, vulkan::TextureMemory::External)
    };
    // SAFETY: the same.
    match unsafe { texture.as_hal::<Vulkan>().map(|hal| is_external(&hal)) } {
        None => Err(destroyed("texture")),
        // After each command buffer, wgpu moves a surface's texture to the layout for presenting.
        Some(true) => Err(Error::invalid(
            "wrap_texture",
            "it is a surface's, or is imported; use one from `create_texture`, and copy that",
        )),
        Some(false) => Ok(()),
    }
}

fn check_parent(
    device: &wgpu::Device,
    resource: Option<Arc<impl ParentDevice>>,
    what: &'static str,
) -> Result<()> {
    match resource.zip(device.as_core()) {
        Some((resource, device)) if Arc::ptr_eq(resource.device(), &device) => Ok(()),
        _ => Err(Error::ForeignResource { what }),
    }
}

pub(crate) fn raw_buffer(buffer: &wgpu::Buffer) -> Result<u64> {
    // SAFETY: the handle is not destroyed by us.
    let raw = unsafe { buffer.as_hal::<Vulkan>().map(|hal| hal.raw_handle()) };
    raw.map(Handle::as_raw).ok_or_else(|| destroyed("buffer"))
}

pub(crate) fn raw_image(texture: &wgpu::Texture) -> Result<u64> {
    // SAFETY: the handle is not destroyed by us.
    let raw = unsafe { texture.as_hal::<Vulkan>().map(|hal| hal.raw_handle()) };
    raw.map(Handle::as_raw).ok_or_else(|| destroyed("texture"))
}

/// # Safety
/// The buffer is the context's device's, has storage usage, and has been zeroed.
pub(crate) unsafe fn lend_buffer(buffer: &wgpu::Buffer) -> Result<HostBuffer> {
    // SAFETY: the caller's promise. It is kept alive, and the submitter sees that it is not destroyed.
    let host = unsafe { HostBuffer::new(raw_buffer(buffer)?, 0..buffer.size() / 4 * 4) };
    Ok(host.keeping(Resource::Buffer(buffer.clone())))
}

pub(crate) fn image_info(device: &wgpu::Device, texture: &wgpu::Texture) -> Result<ImageInfo> {
    let is_depth_format = |format| {
        let needed = vk::FormatFeatureFlags::SAMPLED_IMAGE
            | vk::FormatFeatureFlags::DEPTH_STENCIL_ATTACHMENT;
        // SAFETY: a query of the device's own instance.
        unsafe {
            device.as_hal::<Vulkan>().is_some_and(|hal| {
                let instance = hal.shared_instance().raw_instance();
                let features = instance
                    .get_physical_device_format_properties(hal.raw_physical_device(), format);
                features.optimal_tiling_features.contains(needed)
            })
        }
    };
    let unsupported = || Error::UnsupportedFormat { format: format!("{:?}", texture.format()) };
    let format = vulkan_format(texture.format(), is_depth_format).ok_or_else(unsupported)?;
    let mut usage = vk::ImageUsageFlags::SAMPLED;
    if texture.usage().contains(TextureUsages::COPY_DST) {
        usage |= vk::ImageUsageFlags::TRANSFER_DST;
    }
    if texture.usage().contains(TextureUsages::STORAGE_BINDING) {
        usage |= vk::ImageUsageFlags::STORAGE;
    }
    let info = ImageInfo::new(format.as_raw(), texture.width(), texture.height(), usage.as_raw())
        .levels(texture.mip_level_count());
    Ok(match texture.dimension() {
        wgpu::TextureDimension::D3 => info.depth(texture.depth_or_array_layers()),
        _ => info.layers(texture.depth_or_array_layers()),
    })
}

/// # Safety
/// The texture is the context's device's, and is as `info` says. `sampled` binds the level and the layers that get wrapped.
pub(crate) unsafe fn lend_texture(
    texture: &wgpu::Texture,
    info: ImageInfo,
    sampled: Resource,
) -> Result<HostImage> {
    // wgpu keeps a texture that a shader samples in these.
    let layout = match texture.format().is_depth_stencil_format() {
        true => vk::ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        false => vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL,
    };
    // SAFETY: the caller's promise. The submitter has wgpu sample it just before each of our command buffers.
    Ok(unsafe { HostImage::new(raw_image(texture)?, info, layout.as_raw()) }.keeping(sampled))
}

/// # Safety
/// `raw` is a buffer that vkarray allocated on this device, with `size` bytes at least, and `memory` keeps it.
pub(crate) unsafe fn borrow_buffer(
    device: &wgpu::Device,
    raw: u64,
    size: u64,
    memory: KeptMemory,
) -> Result<wgpu::Buffer> {
    let copied = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
    let drawn = BufferUsages::VERTEX | BufferUsages::INDEX | BufferUsages::INDIRECT;
    let usage = BufferUsages::STORAGE | copied | drawn;
    let wanted =
        wgpu::BufferDescriptor { label: Some("vkarray"), size, usage, mapped_at_creation: false };
    // SAFETY: the caller's promise, and vkarray's buffers have those usages.
    catching(device, "buffer_of", || unsafe {
        let hal = vulkan::Buffer::from_raw_externally_owned(
            Handle::from_raw(raw),
            Box::new(|| drop(memory)),
        );
        device.create_buffer_from_hal::<Vulkan>(hal, &wanted)
    })
}
