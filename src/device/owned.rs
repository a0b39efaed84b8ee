//! Vulkan objects that are destroyed when they are dropped, and that keep their device alive.

use super::{Handles, failed};
use crate::error::Result;
use ash::vk;
use std::sync::Arc;

/// One of the `destroy_*` methods of [`ash::Device`].
type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>);

/// The owner of a Vulkan object. The default is a null handle, with nothing to destroy.
#[derive(Default)]
pub(crate) struct Owned<T: Copy> {
    pub(super) raw: T,
    parent: Option<(Arc<Handles>, Destroy<T>)>,
}

impl<T: Copy> Owned<T> {
    /// Takes ownership of `raw`.
    ///
    /// # Safety
    /// `raw` belongs to the device of `handles`, and nothing else destroys it. The result is not dropped
    /// while the device or another thread uses the object.
    pub(super) unsafe fn new(handles: &Arc<Handles>, raw: T, destroy: Destroy<T>) -> Self {
        Self { raw, parent: Some((handles.clone(), destroy)) }
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        if let Some((handles, destroy)) = &self.parent {
            // SAFETY: the promise made to `new`.
            unsafe { destroy(&handles.device, self.raw, None) };
        }
    }
}

/// Gives [`Handles`] a method for each `vkCreate*` function listed, with the name that it has in ash.
macro_rules! constructors {
    ($($object:ident, $info:ident: $create:ident, $destroy:ident;)*) => {
        impl Handles {$(
            /// Creates the object that `info` describes.
            ///
            /// # Safety
            /// `info` is valid for this device. The result is not dropped while the device or another
            /// thread uses the object.
            pub(super) unsafe fn $create(self: &Arc<Self>, info: &vk::$info<'_>) -> Result<Owned<vk::$object>> {
                // SAFETY: the caller's promise.
                let raw = unsafe { self.device.$create(info, None) }
                    .map_err(failed(concat!("vkCreate", stringify!($object))))?;
                // SAFETY: the object is new, and the rest is the caller's promise.
                Ok(unsafe { Owned::new(self, raw, ash::Device::$destroy) })
            }
        )*}
    };
}

constructors! {
    CommandPool, CommandPoolCreateInfo: create_command_pool, destroy_command_pool;
    DescriptorPool, DescriptorPoolCreateInfo: create_descriptor_pool, destroy_descriptor_pool;
    DescriptorSetLayout, DescriptorSetLayoutCreateInfo:
        create_descriptor_set_layout, destroy_descriptor_set_layout;
    Fence, FenceCreateInfo: create_fence, destroy_fence;
    Image, ImageCreateInfo: create_image, destroy_image;
    ImageView, ImageViewCreateInfo: create_image_view, destroy_image_view;
    PipelineCache, PipelineCacheCreateInfo: create_pipeline_cache, destroy_pipeline_cache;
    PipelineLayout, PipelineLayoutCreateInfo: create_pipeline_layout, destroy_pipeline_layout;
    QueryPool, QueryPoolCreateInfo: create_query_pool, destroy_query_pool;
    ShaderModule, ShaderModuleCreateInfo: create_shader_module, destroy_shader_module;
}
