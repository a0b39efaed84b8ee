//! The host's images.

use super::Owner;
use std::sync::Arc;

/// What an image was created with. The numbers are Vulkan's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ImageInfo {
    pub(in crate::device) format: i32,
    pub(in crate::device) extent: [u32; 3],
    pub(in crate::device) usage: u32,
    pub(in crate::device) levels: u32,
    pub(in crate::device) layers: u32,
    pub(in crate::device) samples: u32,
    /// 1, 2 or 3.
    pub(in crate::device) dimensions: u32,
}

/// The host's `VkImage`, for [`Context::wrap_image`](crate::Context::wrap_image).
#[derive(Clone, Debug)]
#[must_use]
pub struct HostImage {
    pub(in crate::device) raw: u64,
    pub(in crate::device) info: ImageInfo,
    pub(in crate::device) layout: i32,
    pub(in crate::device) owner: Option<Owner>,
}

impl ImageInfo {
    /// A 2-D image of one level, one layer and one sample, with this `VkFormat` and these `VkImageUsageFlags`.
    pub fn new(format: i32, width: u32, height: u32, usage: u32) -> Self {
        let extent = [width, height, 1];
        Self { format, extent, usage, levels: 1, layers: 1, samples: 1, dimensions: 2 }
    }

    /// Makes it a 3-D image of this depth.
    pub fn depth(self, depth: u32) -> Self {
        Self { extent: [self.extent[0], self.extent[1], depth], dimensions: 3, ..self }
    }

    /// Sets the number of mip levels.
    pub fn levels(self, levels: u32) -> Self {
        Self { levels, ..self }
    }

    /// Sets the number of array layers.
    pub fn layers(self, layers: u32) -> Self {
        Self { layers, ..self }
    }

    /// Sets the samples of each pixel.
    pub fn samples(self, samples: u32) -> Self {
        Self { samples, ..self }
    }
}

impl HostImage {
    /// An image that is in the `VkImageLayout` `layout` before each submission or recording that uses it, and is left so.
    ///
    /// # Safety
    /// The image belongs to the device of each context that wraps it. It is as `info` says and has memory bound, and the
    /// context's queue family may use it. The levels and layers that are wrapped are in `layout` when work on them starts.
    /// It outlives the arrays that wrap it and that work; see [`keeping`](Self::keeping). It shares no memory with
    /// anything else that is wrapped. The host's uses of it are ordered with that work.
    pub unsafe fn new(image: u64, info: ImageInfo, layout: i32) -> Self {
        Self { raw: image, info, layout, owner: None }
    }

    /// Holds `owner` until no array, queued work or recording uses the image. Dropping it must not call this library.
    pub fn keeping(self, owner: impl Send + Sync + 'static) -> Self {
        Self { owner: Some(Arc::new(owner)), ..self }
    }
}
