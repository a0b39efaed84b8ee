//! Compute pipelines.

use super::cache::Cache;
use crate::device::setup::handles::Handles;
use crate::device::{PUSHED_PARAMS, failed};
use crate::error::Result;
use ash::vk;
use std::sync::Arc;

/// The fewest descriptors that a device with push descriptors can push.
const MAX_PUSHED_DESCRIPTORS: u32 = 32;

/// What a kernel binds in set 0: storage buffers and images from binding 0 on, and after them, if its
/// parameters do not fit in push constants, a uniform buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub(crate) buffers: u32,
    /// A bit for each of those that is an image.
    pub(crate) images: u32,
    pub(crate) spills_params: bool,
}

/// What a plan tells of a pipeline.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    /// A hash of all that decides its code.
    pub(crate) key: u64,
    pub(crate) group_size: u32,
    pub(crate) loads: Vec<&'static str>,
    pub(crate) has_soft_float64: bool,
}

pub(crate) struct Pipeline {
    pub(in crate::device) raw: vk::Pipeline,
    pub(in crate::device) layout: vk::PipelineLayout,
    pub(super) set_layout: vk::DescriptorSetLayout,
    pub(in crate::device) interface: Interface,
    pub(super) pushes_descriptors: bool,
    outline: Outline,
    handles: Arc<Handles>,
}

impl Pipeline {
    pub(in crate::device) fn unbuilt(
        handles: &Arc<Handles>,
        interface: Interface,
        outline: Outline,
    ) -> Self {
        Self {
            raw: vk::Pipeline::null(),
            layout: vk::PipelineLayout::null(),
            set_layout: vk::DescriptorSetLayout::null(),
            interface,
            pushes_descriptors: handles.push_descriptors.is_some()
                && interface.descriptors() <= MAX_PUSHED_DESCRIPTORS,
            outline,
            handles: handles.clone(),
        }
    }

    pub(crate) fn outline(&self) -> &Outline {
        &self.outline
    }

    /// Fills in `pipeline` a field at a time, so that dropping it undoes whatever succeeded.
    pub(in crate::device) fn compile(
        mut pipeline: Self,
        cache: &Cache,
        spirv: &[u32],
    ) -> Result<Self> {
        cache.admit()?;
        let (handles, interface) = (pipeline.handles.clone(), pipeline.interface);
        let device = &handles.device;
        let stage = vk::ShaderStageFlags::COMPUTE;
        let describe = |binding| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(interface.descriptor_type(binding))
                .descriptor_count(1)
                .stage_flags(stage)
        };
        let bindings: Vec<_> = (0..interface.descriptors()).map(describe).collect();
        let mut info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        if pipeline.pushes_descriptors {
            info.flags = vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR;
        }
        // SAFETY: the bindings are distinct, and callers keep their number within the limit.
        pipeline.set_layout = unsafe { device.create_descriptor_set_layout(&info, None) }
            .map_err(failed("vkCreateDescriptorSetLayout"))?;

        let sets = [pipeline.set_layout];
        let pushed =
            [vk::PushConstantRange::default().stage_flags(stage).size(4 * PUSHED_PARAMS as u32)];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&pushed);
        // SAFETY: every device has this much room for push constants.
        pipeline.layout = unsafe { device.create_pipeline_layout(&info, None) }
            .map_err(failed("vkCreatePipelineLayout"))?;

        let info = vk::ShaderModuleCreateInfo::default().code(spirv);
        // SAFETY: the linker turns valid shaders into a valid module, and a `Shader` is valid.
        let module = unsafe { device.create_shader_module(&info, None) }
            .map_err(failed("vkCreateShaderModule"))?;
        let entry =
            vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(entry).layout(pipeline.layout);
        // SAFETY: the layout matches the module, which is not needed once the pipeline exists.
        let built = unsafe {
            let built = device.create_compute_pipelines(*cache.raw(), &[info], None);
            device.destroy_shader_module(module, None);
            built
        };
        pipeline.raw = built.map_err(|(_, code)| failed("vkCreateComputePipelines")(code))?[0];
        Ok(pipeline)
    }
}

impl Interface {
    fn descriptors(self) -> u32 {
        self.buffers + u32::from(self.spills_params)
    }

    pub(super) fn descriptor_type(self, binding: u32) -> vk::DescriptorType {
        if binding >= self.buffers {
            vk::DescriptorType::UNIFORM_BUFFER
        } else if self.images >> binding & 1 == 1 {
            vk::DescriptorType::SAMPLED_IMAGE
        } else {
            vk::DescriptorType::STORAGE_BUFFER
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        if self.set_layout == vk::DescriptorSetLayout::null() {
            return;
        }
        let device = &self.handles.device;
        // SAFETY: queued work holds its pipelines, and destroying a null handle does nothing.
        unsafe {
            device.destroy_pipeline(self.raw, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
