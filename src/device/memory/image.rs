//! One mip level and layer of a host's image. To the layers above it is a buffer of row-major elements.

use super::formats::{has_stencil, texel_of};
use crate::device::host::{HostImage, Owner};
use crate::device::{failed, setup::handles::Handles};
use crate::dtype::Texel;
use crate::error::{Error, Result};
use ash::vk::{self, Handle, ImageAspectFlags as Aspect, ImageLayout, ImageUsageFlags as Usage};
use std::sync::Arc;

/// Kernels count elements in 31 bits.
const MAX_ELEMENTS: u64 = i32::MAX as u64;
const SAMPLED: &str = "SAMPLED (wgpu's TEXTURE_BINDING)";

pub(crate) struct Image {
    pub(in crate::device) raw: vk::Image,
    /// Null if the image cannot be read.
    pub(in crate::device) view: vk::ImageView,
    /// The one that the host keeps it in.
    pub(in crate::device) layout: ImageLayout,
    /// What a change of layout applies to, which may include the stencil.
    pub(in crate::device) range: vk::ImageSubresourceRange,
    pub(in crate::device) owner: Option<Owner>,
    texel: Texel,
    extent: [u32; 2],
    usage: Usage,
    handles: Arc<Handles>,
}

/// Pixels of an image, as (x, y).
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
        let (info, layout) = (host.info, ImageLayout::from_raw(host.layout));
        let format = vk::Format::from_raw(info.format);
        check(handles, host, level, layer)?;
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
        let mut view = vk::ImageView::null();
        if usage.contains(Usage::SAMPLED) {
            // The image may have usages that only views of another format can have.
            let mut only_sampled = vk::ImageViewUsageCreateInfo::default().usage(Usage::SAMPLED);
            let info = vk::ImageViewCreateInfo::default()
                .image(raw)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(format)
                .subresource_range(range)
                .push_next(&mut only_sampled);
            // SAFETY: the promise made to `HostImage::new`, and the image has this level and layer.
            view = unsafe { handles.device.create_image_view(&info, None) }
                .map_err(failed("vkCreateImageView"))?;
        }
        let is_of_depth_alone = matches!(
            layout,
            ImageLayout::DEPTH_ATTACHMENT_OPTIMAL | ImageLayout::DEPTH_READ_ONLY_OPTIMAL
        );
        if has_stencil(format) && !is_of_depth_alone {
            range.aspect_mask |= Aspect::STENCIL;
        }
        let (owner, handles) = (host.owner.clone(), handles.clone());
        Ok(Self { raw, view, layout, range, owner, texel, extent, usage, handles })
    }

    pub(crate) fn texel(&self) -> Texel {
        self.texel
    }

    /// Its height, width and channels.
    pub(crate) fn shape(&self) -> [usize; 3] {
        [self.extent[1] as usize, self.extent[0] as usize, self.texel.channels.into()]
    }

    pub(crate) fn check_readable(&self) -> Result<()> {
        let missing = Error::MissingUsage { needed_by: "reading an image", usage: SAMPLED };
        if self.view.is_null() { Err(missing) } else { Ok(()) }
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if !self.usage.contains(Usage::TRANSFER_DST) {
            let usage = "TRANSFER_DST (wgpu's COPY_DST)";
            return Err(Error::MissingUsage { needed_by: "writing an image", usage });
        }
        if self.texel.is_depth() && !self.handles.draws {
            return Err(Error::MissingFeature {
                needed_by: "writing a depth image".to_owned(),
                feature: "VK_QUEUE_GRAPHICS_BIT",
                remedy: "adopt a queue family that can draw",
            });
        }
        Ok(())
    }

    /// The layout for a copy into it, or else for kernels. It is the host's, if that will do.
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

    /// A copy of rows with no gaps, from `offset` in a buffer.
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

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: queued work holds the images that it uses, and destroying a null handle does nothing.
        unsafe { self.handles.device.destroy_image_view(self.view, None) };
    }
}

fn aspect_of(texel: Texel) -> Aspect {
    if texel.is_depth() { Aspect::DEPTH } else { Aspect::COLOR }
}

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
        return Err(Error::MissingUsage { needed_by: "reading an image", usage: SAMPLED });
    }
    match ImageLayout::from_raw(host.layout) {
        ImageLayout::UNDEFINED | ImageLayout::PREINITIALIZED => {
            refuse("no image can be put back in that layout; move it to another first")
        }
        _ => Ok(()),
    }
}
