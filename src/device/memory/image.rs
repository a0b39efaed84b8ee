//! One mip level of a host's image, with one array layer or all. The rest of the library sees it as a buffer of row-major
//! elements, whose shape is height by width by channels, after the layers or the depth if it has those.

use super::block::{Backing, Block, Heap, Memory, Types};
use super::formats::{has_stencil, texel_of};
use crate::device::host::{HostImage, ImageInfo, Owner};
use crate::device::{Handles, Owned, failed, missing};
use crate::dtype::{Encoding, Stack, Texel};
use crate::error::{Error, Result};
use ash::vk::{self, Handle, ImageAspectFlags as Aspect, ImageLayout, ImageUsageFlags as Usage};
use std::ops::Range;
use std::sync::Arc;

/// The most elements of an image, since kernels count elements in 31 bits.
const MAX_ELEMENTS: u64 = i32::MAX as u64;
/// The bytes that each mip level has in the numbering of [`Image::first_byte`]. No device has an image that comes near.
const BYTES_OF_LEVEL: u64 = 1 << 56;

pub(crate) struct Image {
    pub(in crate::device) raw: vk::Image,
    /// The view that kernels read and write through, or null if they can do neither. It is
    /// declared before `owner`, so that it is destroyed while the image still exists.
    pub(in crate::device) view: Owned<vk::ImageView>,
    /// The layout that the host keeps the image in, and that our work must leave it in.
    pub(in crate::device) layout: ImageLayout,
    /// What a layout transition applies to. This may include the stencil aspect, which is never
    /// read.
    pub(in crate::device) range: vk::ImageSubresourceRange,
    pub(in crate::device) owner: Option<Owner>,
    pub(crate) kind: ImageKind,
    texel: Texel,
    /// The width, the height, and the layers or the depth.
    extent: [u32; 3],
    /// The image's usages, with `STORAGE` only if kernels can store in its format.
    usage: Usage,
    /// Whether our queue family can draw, without which Vulkan forbids a copy to a depth image.
    queue_draws: bool,
    /// The image and its memory, if this is a [stand-in](Self::stand_in) and so ours.
    _own: Option<(Owned<vk::Image>, Block)>,
}

/// What an image must have in common with another to take its place in a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ImageKind {
    format: vk::Format,
    pub(crate) stack: Stack,
}

/// How a command uses an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ImageUse {
    Read,
    Stored,
    CopiedTo,
}

/// A box of an image's pixels. Each triple is x, y, and the layer or z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pixels {
    pub(crate) start: [u32; 3],
    pub(crate) extent: [u32; 3],
}

impl Image {
    /// A `level` of the host's image, with one `layer` or all of them.
    pub(in crate::device) fn new(
        handles: &Arc<Handles>,
        host: &HostImage,
        level: u32,
        layer: Option<u32>,
    ) -> Result<Self> {
        check(handles, host, level, layer)?;
        Self::viewing(handles, host, level, layer)
    }

    /// An image with no contents, for a dispatch whose results do not matter. The device has allowed that `usage` of another
    /// image of this `kind`, which was no smaller.
    pub(in crate::device) fn stand_in(
        memory: &Arc<Memory>,
        (kind, usage): (ImageKind, ImageUse),
        [width, height, slices]: [u32; 3],
    ) -> Result<Self> {
        let is_volume = kind.stack == Stack::Volume;
        let (depth, layers) = if is_volume { (slices, 1) } else { (1, slices) };
        let usage =
            if usage == ImageUse::Read { Usage::SAMPLED } else { Usage::SAMPLED | Usage::STORAGE };
        let info = vk::ImageCreateInfo::default()
            .image_type(if is_volume { vk::ImageType::TYPE_3D } else { vk::ImageType::TYPE_2D })
            .format(kind.format)
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(1)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .tiling(vk::ImageTiling::OPTIMAL)
            .usage(usage);
        let (handles, mut block) =
            (&memory.handles, memory.block(vk::Buffer::null(), 0, Heap::Device, Backing::None));
        // SAFETY: the driver allows this usage of this format, and queued work holds the images that it uses.
        let image = unsafe { handles.create_image(&info)? };
        // SAFETY: the image was just created.
        let mut needs = unsafe { handles.device.get_image_memory_requirements(image.raw) };
        // The image lies among buffers, with which it may not share a page.
        let page = handles.physical.properties.limits.buffer_image_granularity.max(1);
        (needs.size, needs.alignment) =
            (needs.size.next_multiple_of(page), needs.alignment.max(page));
        let (object, offset) = memory.place(&mut block, needs, Types::Any)?;
        // SAFETY: the memory meets the image's requirements, and is the image's alone.
        unsafe { handles.device.bind_image_memory(image.raw, object, offset) }
            .map_err(failed("vkBindImageMemory"))?;
        let info =
            ImageInfo::new(kind.format.as_raw(), width, height, usage.as_raw()).layers(layers);
        let host = HostImage {
            raw: image.raw.as_raw(),
            info: if is_volume { info.depth(depth) } else { info },
            layout: ImageLayout::UNDEFINED.as_raw(),
            owner: None,
        };
        let layer = (kind.stack != Stack::Layers).then_some(0);
        Ok(Self { _own: Some((image, block)), ..Self::viewing(handles, &host, 0, layer)? })
    }

    /// As [`Self::new`], for an image that has this `level` and this `layer`.
    fn viewing(
        handles: &Arc<Handles>,
        host: &HostImage,
        level: u32,
        layer: Option<u32>,
    ) -> Result<Self> {
        let (info, layout) = (host.info, ImageLayout::from_raw(host.layout));
        let format = vk::Format::from_raw(info.format);
        let unsupported = || Error::UnsupportedFormat { format: format!("{format:?}") };
        let texel = texel_of(format).ok_or_else(unsupported)?;
        let [width, height, depth] =
            info.extent.map(|whole| whole.checked_shr(level).unwrap_or(0).max(1));
        let (stack, slices) = match layer {
            None => (Stack::Layers, info.layers),
            Some(_) if info.dimensions == 3 => (Stack::Volume, depth),
            Some(_) => (Stack::Flat, 1),
        };
        let extent = [width, height, slices];
        let elements = extent.map(u128::from).iter().product::<u128>() * u128::from(texel.channels);
        Error::check_limit("an image's number of elements", elements, MAX_ELEMENTS)?;

        let mut range = vk::ImageSubresourceRange {
            aspect_mask: aspect_of(texel),
            base_mip_level: level,
            level_count: 1,
            base_array_layer: layer.unwrap_or(0),
            layer_count: if layer.is_some() { 1 } else { info.layers },
        };
        let (raw, mut usage) = (vk::Image::from_raw(host.raw), Usage::from_raw(info.usage));
        if !allows_stores(handles, format, texel) {
            usage &= !Usage::STORAGE;
        }
        let (of_kernels, mut view) = (usage & (Usage::SAMPLED | Usage::STORAGE), Owned::default());
        if !of_kernels.is_empty() {
            // The image may have other usages, which this format does not support.
            let mut restricted = vk::ImageViewUsageCreateInfo::default().usage(of_kernels);
            let info = vk::ImageViewCreateInfo::default()
                .image(raw)
                .view_type(match stack {
                    Stack::Flat | Stack::Layers => vk::ImageViewType::TYPE_2D_ARRAY,
                    Stack::Volume => vk::ImageViewType::TYPE_3D,
                })
                .format(format)
                .subresource_range(range)
                .push_next(&mut restricted);
            // SAFETY: the promise made to `HostImage::new`, and the image has this level and these layers.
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
        let kind = ImageKind { format, stack };
        Ok(Self {
            raw,
            view,
            layout,
            range,
            owner,
            kind,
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

    /// The width, the height, and the layers or the depth.
    pub(crate) fn extent(&self) -> [u32; 3] {
        self.extent
    }

    /// The layers or the depth, the height, the width and the number of channels.
    pub(crate) fn full_shape(&self) -> [usize; 4] {
        let [width, height, slices] = self.extent.map(|pixels| pixels as usize);
        [slices, height, width, self.texel.channels.into()]
    }

    /// The shape of an array that wraps the image.
    pub(crate) fn shape(&self) -> Vec<usize> {
        self.full_shape()[usize::from(self.kind.stack == Stack::Flat)..].to_vec()
    }

    /// Where the elements start among those of all levels and layers of the `VkImage`, so that the regions of two wraps can be compared.
    pub(crate) fn first_byte(&self) -> u64 {
        let of_layer = self.full_shape()[1..].iter().product::<usize>() as u64
            * self.texel.dtype().size() as u64;
        let (level, layer) =
            (u64::from(self.range.base_mip_level), u64::from(self.range.base_array_layer));
        level.min(u32::BITS.into()) * BYTES_OF_LEVEL + (layer * of_layer).min(BYTES_OF_LEVEL)
    }

    pub(in crate::device) fn layers(&self) -> Range<u32> {
        self.range.base_array_layer..self.range.base_array_layer + self.range.layer_count
    }

    /// Whether the two have a layer of one level of one `VkImage` in common. That can have only one layout at a time.
    pub(crate) fn meets(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.layers(), other.layers());
        (self.raw, self.range.base_mip_level) == (other.raw, other.range.base_mip_level)
            && ours.start.max(theirs.start) < ours.end.min(theirs.end)
    }

    /// Whether commands can use the image in this way.
    pub(crate) fn allows(&self, usage: ImageUse) -> bool {
        self.usage.contains(match usage {
            ImageUse::Read => Usage::SAMPLED,
            ImageUse::Stored => Usage::STORAGE,
            ImageUse::CopiedTo => Usage::TRANSFER_DST,
        })
    }

    pub(crate) fn check_readable(&self) -> Result<()> {
        if self.allows(ImageUse::Read) { Ok(()) } else { Err(not_sampled()) }
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if !self.allows(ImageUse::CopiedTo) && !self.allows(ImageUse::Stored) {
            let usage =
                "TRANSFER_DST (wgpu's COPY_DST), or STORAGE in a format that kernels can store";
            return Err(Error::MissingUsage { needed_by: "writing an image", usage });
        }
        if self.texel.is_depth && !self.queue_draws {
            let remedy = "adopt a queue family that can draw";
            return Err(missing("writing a depth image", "VK_QUEUE_GRAPHICS_BIT", remedy));
        }
        Ok(())
    }

    /// The layout for this `usage`. It is the host's where that will do, which saves two transitions.
    pub(in crate::device) fn layout_for(&self, usage: ImageUse) -> ImageLayout {
        match (self.layout, usage) {
            (ImageLayout::GENERAL, _) | (_, ImageUse::Stored) => ImageLayout::GENERAL,
            (_, ImageUse::CopiedTo) => ImageLayout::TRANSFER_DST_OPTIMAL,
            (
                ImageLayout::READ_ONLY_OPTIMAL
                | ImageLayout::DEPTH_READ_ONLY_OPTIMAL
                | ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
                | ImageLayout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
                _,
            ) => self.layout,
            _ => ImageLayout::SHADER_READ_ONLY_OPTIMAL,
        }
    }

    /// Describes a copy of tightly packed rows, from `offset` in a buffer to the pixels `to`.
    pub(in crate::device) fn copy_region(&self, offset: u64, to: Pixels) -> vk::BufferImageCopy {
        let Pixels { start: [x, y, first], extent: [width, height, count] } = to;
        let ([z, depth], [layer, layer_count]) = match self.kind.stack {
            Stack::Volume => ([first, count], [0, 1]),
            Stack::Flat | Stack::Layers => ([0, 1], [first, count]),
        };
        vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_offset(vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 })
            .image_extent(vk::Extent3D { width, height, depth })
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask: aspect_of(self.texel),
                mip_level: self.range.base_mip_level,
                base_array_layer: self.range.base_array_layer + layer,
                layer_count,
            })
    }
}

fn not_sampled() -> Error {
    Error::MissingUsage { needed_by: "reading an image", usage: "SAMPLED (wgpu's TEXTURE_BINDING)" }
}

fn aspect_of(texel: Texel) -> Aspect {
    if texel.is_depth { Aspect::DEPTH } else { Aspect::COLOR }
}

/// Whether kernels can store in `format`. An image may have storage usage only for views of another format than its own.
fn allows_stores(handles: &Handles, format: vk::Format, texel: Texel) -> bool {
    let has_halves =
        matches!((texel.encoding, texel.bits), (Encoding::Float, 16) | (Encoding::SmallFloats, _));
    if texel.storage_format().is_none()
        || (has_halves && handles.capabilities().quirks.spoils_stored_halves)
    {
        return false;
    }
    // SAFETY: a query of the instance's own device, about a format of Vulkan 1.0.
    let offered = unsafe {
        handles.instance.get_physical_device_format_properties(handles.physical.raw, format)
    };
    offered.optimal_tiling_features.contains(vk::FormatFeatureFlags::STORAGE_IMAGE)
}

/// Refuses an image, a level or a layer that cannot be wrapped, whatever its format.
fn check(handles: &Handles, host: &HostImage, level: u32, layer: Option<u32>) -> Result<()> {
    let function = if layer.is_some() { "wrap_image" } else { "wrap_layers" };
    let (info, refuse) = (host.info, |cause| Err(Error::invalid(function, cause)));
    if !handles.is_adopted() || host.raw == 0 {
        return refuse("it needs an adopted device, and an image of that device");
    }
    if !(2..=3).contains(&info.dimensions) || info.extent.contains(&0) {
        return refuse("the image must be 2-D or 3-D, with no extent of 0");
    }
    if info.dimensions == 3 && (layer.is_none() || info.layers > 1) {
        return refuse("a 3-D image has no layers; `wrap_image` of layer 0 gives all its depth");
    }
    if info.samples != 1 {
        return Err(Error::Multisampled { samples: info.samples });
    }
    for (what, index, count) in
        [("level", level, info.levels), ("layer", layer.unwrap_or(0), info.layers)]
    {
        if index >= count {
            return Err(Error::SubresourceOutOfRange { what, index, count });
        }
    }
    if !Usage::from_raw(info.usage)
        .intersects(Usage::SAMPLED | Usage::STORAGE | Usage::TRANSFER_DST)
    {
        return Err(not_sampled());
    }
    if let ImageLayout::UNDEFINED | ImageLayout::PREINITIALIZED = ImageLayout::from_raw(host.layout)
    {
        return refuse("no image can be put back in that layout; move it to another first");
    }
    Ok(())
}
