//! One mip level and array layer of a host's image. The rest of the library sees it as a buffer of
//! row-major elements, whose shape is height by width by channels.

use super::block::{Backing, Block, Heap, Memory, Types};
use super::formats::{has_stencil, texel_of};
use crate::device::host::{HostImage, ImageInfo, Owner};
use crate::device::{Handles, Owned, failed, missing};
use crate::dtype::Texel;
use crate::error::{Error, Result};
use ash::vk::{self, Handle, ImageAspectFlags as Aspect, ImageLayout, ImageUsageFlags as Usage};
use std::sync::Arc;

/// The most elements of an image, since kernels count elements in 31 bits.
const MAX_ELEMENTS: u64 = i32::MAX as u64;

pub(crate) struct Image {
    pub(in crate::device) raw: vk::Image,
    /// The view that kernels read through, or null if the image lacks `SAMPLED` usage. It is
    /// declared before `owner`, so that it is destroyed while the image still exists.
    pub(in crate::device) view: Owned<vk::ImageView>,
    /// The layout that the host keeps the image in, and that our work must leave it in.
    pub(in crate::device) layout: ImageLayout,
    /// What a layout transition applies to. This may include the stencil aspect, which is never
    /// read.
    pub(in crate::device) range: vk::ImageSubresourceRange,
    pub(in crate::device) owner: Option<Owner>,
    pub(in crate::device) format: vk::Format,
    texel: Texel,
    extent: [u32; 2],
    usage: Usage,
    /// Whether our queue family can draw, without which Vulkan forbids a copy to a depth image.
    queue_draws: bool,
    /// The image and its memory, if this is a [stand-in](Self::stand_in) and so ours.
    _own: Option<(Owned<vk::Image>, Block)>,
}

/// A rectangle of an image's pixels. Each pair is x and then y.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rectangle {
    pub(crate) start: [u32; 2],
    pub(crate) extent: [u32; 2],
}

impl Image {
    pub(in crate::device) fn new(
        handles: &Arc<Handles>,
        host: &HostImage,
        level: u32,
        layer: u32,
    ) -> Result<Self> {
        check(handles, host, level, layer)?;
        Self::viewing(handles, host, level, layer)
    }

    /// An image of one pixel with no contents, for a dispatch whose results do not matter. The device must be able to sample `format`. Only
    /// lavapipe is given one, where an image can lie among buffers.
    pub(in crate::device) fn stand_in(memory: &Arc<Memory>, format: vk::Format) -> Result<Self> {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D { width: 1, height: 1, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .tiling(vk::ImageTiling::OPTIMAL)
            .usage(Usage::SAMPLED);
        let (handles, mut block) =
            (&memory.handles, memory.block(vk::Buffer::null(), 0, Heap::Device, Backing::None));
        // SAFETY: the driver samples this format, and queued work holds the images that it uses.
        let image = unsafe { handles.create_image(&info)? };
        // SAFETY: the image was just created.
        let needs = unsafe { handles.device.get_image_memory_requirements(image.raw) };
        let (object, offset) = memory.place(&mut block, needs, Types::Any)?;
        // SAFETY: the memory meets the image's requirements, and is the image's alone.
        unsafe { handles.device.bind_image_memory(image.raw, object, offset) }
            .map_err(failed("vkBindImageMemory"))?;
        let info = ImageInfo::new(format.as_raw(), 1, 1, Usage::SAMPLED.as_raw());
        let host = HostImage {
            raw: image.raw.as_raw(),
            info,
            layout: ImageLayout::UNDEFINED.as_raw(),
            owner: None,
        };
        Ok(Self { _own: Some((image, block)), ..Self::viewing(handles, &host, 0, 0)? })
    }

    /// The `level` and the `layer` of an image that has them.
    fn viewing(handles: &Arc<Handles>, host: &HostImage, level: u32, layer: u32) -> Result<Self> {
        let (info, layout) = (host.info, ImageLayout::from_raw(host.layout));
        let format = vk::Format::from_raw(info.format);
        let unsupported = || Error::UnsupportedFormat { format: format!("{format:?}") };
        let texel = texel_of(format).ok_or_else(unsupported)?;
        let extent = info.extent.map(|whole| whole.checked_shr(level).unwrap_or(0).max(1));
        let elements = u128::from(extent[0]) * u128::from(extent[1]) * u128::from(texel.channels);
        Error::check_limit("an image's number of elements", elements, MAX_ELEMENTS)?;

        let mut range = vk::ImageSubresourceRange {
            aspect_mask: aspect_of(texel),
            base_mip_level: level,
            level_count: 1,
            base_array_layer: layer,
            layer_count: 1,
        };
        let (raw, usage) = (vk::Image::from_raw(host.raw), Usage::from_raw(info.usage));
        let mut view = Owned::default();
        if usage.contains(Usage::SAMPLED) {
            // Restrict the view to sampling: the image may have other usages that this format does
            // not support.
            let mut only_sampled = vk::ImageViewUsageCreateInfo::default().usage(Usage::SAMPLED);
            let info = vk::ImageViewCreateInfo::default()
                .image(raw)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(format)
                .subresource_range(range)
                .push_next(&mut only_sampled);
            // SAFETY: the promise made to `HostImage::new`, and the image has this level and layer.
            // Queued work holds the images that it uses, and so their views.
            view = unsafe { handles.create_image_view(&info)? };
        }
        let of_depth_alone =
            [ImageLayout::DEPTH_ATTACHMENT_OPTIMAL, ImageLayout::DEPTH_READ_ONLY_OPTIMAL];
        if has_stencil(format) && !of_depth_alone.contains(&layout) {
            range.aspect_mask |= Aspect::STENCIL;
        }
        let (owner, queue_draws) =
            (host.owner.clone(), handles.physical.draws(handles.queue_family));
        Ok(Self {
            raw,
            view,
            layout,
            range,
            owner,
            format,
            texel,
            extent,
            usage,
            queue_draws,
            _own: None,
        })
    }

    pub(crate) fn texel(&self) -> Texel {
        self.texel
    }

    /// The height, the width and the number of channels.
    pub(crate) fn shape(&self) -> [usize; 3] {
        [self.extent[1] as usize, self.extent[0] as usize, self.texel.channels.into()]
    }

    pub(crate) fn check_readable(&self) -> Result<()> {
        if self.view.raw.is_null() { Err(not_sampled()) } else { Ok(()) }
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if !self.usage.contains(Usage::TRANSFER_DST) {
            let usage = "TRANSFER_DST (wgpu's COPY_DST)";
            return Err(Error::MissingUsage { needed_by: "writing an image", usage });
        }
        if self.texel.is_depth() && !self.queue_draws {
            let remedy = "adopt a queue family that can draw";
            return Err(missing("writing a depth image", "VK_QUEUE_GRAPHICS_BIT", remedy));
        }
        Ok(())
    }

    /// The layout for a copy into the image if `is_written`, and otherwise for kernels to read it.
    /// This is the host's layout where that will do, which saves two transitions.
    pub(in crate::device) fn layout_for(&self, is_written: bool) -> ImageLayout {
        match self.layout {
            ImageLayout::GENERAL => self.layout,
            _ if is_written => ImageLayout::TRANSFER_DST_OPTIMAL,
            ImageLayout::READ_ONLY_OPTIMAL
            | ImageLayout::DEPTH_READ_ONLY_OPTIMAL
            | ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
            | ImageLayout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL => self.layout,
            _ => ImageLayout::SHADER_READ_ONLY_OPTIMAL,
        }
    }

    /// Describes a copy of tightly packed rows, from `offset` in a buffer to the rectangle `to`.
    pub(in crate::device) fn copy_region(&self, offset: u64, to: Rectangle) -> vk::BufferImageCopy {
        let Rectangle { start: [x, y], extent: [width, height] } = to;
        vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_offset(vk::Offset3D { x: x as i32, y: y as i32, z: 0 })
            .image_extent(vk::Extent3D { width, height, depth: 1 })
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask: aspect_of(self.texel),
                mip_level: self.range.base_mip_level,
                base_array_layer: self.range.base_array_layer,
                layer_count: 1,
            })
    }
}

fn not_sampled() -> Error {
    Error::MissingUsage { needed_by: "reading an image", usage: "SAMPLED (wgpu's TEXTURE_BINDING)" }
}

fn aspect_of(texel: Texel) -> Aspect {
    if texel.is_depth() { Aspect::DEPTH } else { Aspect::COLOR }
}

/// Refuses an image, a level or a layer that cannot be wrapped, whatever its format.
fn check(handles: &Handles, host: &HostImage, level: u32, layer: u32) -> Result<()> {
    let (info, refuse) = (host.info, |cause| Err(Error::invalid("wrap_image", cause)));
    if !handles.is_adopted() || host.raw == 0 {
        return refuse("it needs an adopted device, and an image of that device");
    }
    if !info.is_2d || info.extent.contains(&0) {
        return refuse("the image must be 2-D, with a width and a height");
    }
    if info.samples != 1 {
        return Err(Error::Multisampled { samples: info.samples });
    }
    for (what, index, count) in [("level", level, info.levels), ("layer", layer, info.layers)] {
        if index >= count {
            return Err(Error::SubresourceOutOfRange { what, index, count });
        }
    }
    if !Usage::from_raw(info.usage).intersects(Usage::SAMPLED | Usage::TRANSFER_DST) {
        return Err(not_sampled());
    }
    if let ImageLayout::UNDEFINED | ImageLayout::PREINITIALIZED = ImageLayout::from_raw(host.layout)
    {
        return refuse("no image can be put back in that layout; move it to another first");
    }
    Ok(())
}
