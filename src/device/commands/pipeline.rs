//! Compute pipelines.

use crate::device::{Device, ImageKind, ImageUse, Owned, PUSHED_PARAMS, failed};
use crate::error::Result;
use ash::vk;
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// The smallest `maxPushDescriptors` that Vulkan allows. A kernel with more descriptors gets a set.
const MAX_PUSHED_DESCRIPTORS: u32 = 32;

/// What a kernel binds in set 0: storage buffers and images from binding 0 on, and after them, if its
/// parameters do not fit in push constants, a uniform buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interface {
    /// The number of storage buffers and images together.
    pub(crate) buffers: u32,
    /// The bindings that are images, each with the kind of one image that it takes.
    pub(crate) images: Vec<(u32, (ImageKind, ImageUse))>,
    /// Whether the parameters are in a uniform buffer, because push constants cannot hold them all.
    pub(crate) spills_params: bool,
    /// Whether the driver must fill every subgroup, as cooperative matrices need.
    pub(crate) has_full_subgroups: bool,
}

/// The facts about a pipeline that a call's plan reports. They are known without compiling it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    /// A hash of everything that decides the pipeline's code.
    pub(crate) key: u64,
    pub(crate) group_size: u32,
    /// Whether it has a `main` of its own, and is not one of the skeletons.
    pub(crate) is_kernel: bool,
    /// The name of the way in which each input is loaded.
    pub(crate) loads: Vec<&'static str>,
    /// Whether the kernel does f64 arithmetic in software.
    pub(crate) has_soft_float64: bool,
}

/// A compute pipeline with its layouts. The handles are null if it was only imagined.
#[derive(Default)]
pub(crate) struct Pipeline {
    pub(super) compute: Owned<vk::Pipeline>,
    pub(super) layout: Owned<vk::PipelineLayout>,
    pub(super) set_layout: Owned<vk::DescriptorSetLayout>,
    pub(super) interface: Interface,
    /// Whether `set_layout` is for push descriptors, so that a dispatch allocates no descriptor set.
    pub(super) pushes_descriptors: bool,
    /// Whether [`Device::prime`] has had the driver compile it.
    pub(super) is_primed: AtomicBool,
    pub(crate) outline: Outline,
    /// If the pipeline is imagined and is to be built later: what the launcher needs for that.
    pub(crate) recipe: Option<Recipe>,
}

type Recipe = Box<dyn Any + Send + Sync>;

impl Device {
    /// A pipeline with no Vulkan objects behind it, for planning commands that will never run.
    pub(crate) fn imagine_pipeline(
        &self,
        interface: Interface,
        outline: Outline,
        recipe: Option<Recipe>,
    ) -> Arc<Pipeline> {
        Arc::new(Pipeline { interface, outline, recipe, ..Pipeline::default() })
    }

    /// Builds the pipeline of a linked module, whose entry point is `main`.
    pub(crate) fn compile(
        &self,
        spirv: &[u32],
        interface: &Interface,
        outline: &Outline,
    ) -> Result<Arc<Pipeline>> {
        let pipeline = self.attempt(|| self.build(spirv, interface.clone(), outline.clone()))?;
        self.tally().pipelines.add(1);
        Ok(Arc::new(pipeline))
    }

    fn build(&self, spirv: &[u32], interface: Interface, outline: Outline) -> Result<Pipeline> {
        self.cache.admit()?;
        let handles = &self.handles;
        let pushes_descriptors =
            handles.push_descriptors.is_some() && interface.descriptors() <= MAX_PUSHED_DESCRIPTORS;
        let stage = vk::ShaderStageFlags::COMPUTE;
        let single =
            vk::DescriptorSetLayoutBinding::default().descriptor_count(1).stage_flags(stage);
        let describe = |at| single.binding(at).descriptor_type(interface.descriptor_type(at));
        let bindings: Vec<_> = (0..interface.descriptors()).map(describe).collect();
        let mut info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        if pushes_descriptors {
            info.flags = vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR;
        }
        // SAFETY: the bindings are distinct, and callers keep their number within the limit. Queued work
        // holds its pipelines, and so this layout.
        let set_layout = unsafe { handles.create_descriptor_set_layout(&info)? };

        let sets = [set_layout.raw];
        let pushed =
            [vk::PushConstantRange::default().stage_flags(stage).size(4 * PUSHED_PARAMS as u32)];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
        let info = info.push_constant_ranges(&pushed);
        // SAFETY: every device has this much room for push constants. Queued work holds this layout too.
        let layout = unsafe { handles.create_pipeline_layout(&info)? };

        let info = vk::ShaderModuleCreateInfo::default().code(spirv);
        // SAFETY: the linker turns valid shaders into a valid module, and a `Shader` is valid. The module
        // is not needed once the pipeline exists.
        let module = unsafe { handles.create_shader_module(&info)? };

        let entry = vk::PipelineShaderStageCreateInfo::default().stage(stage).name(c"main");
        let mut entry = entry.module(module.raw);
        if interface.has_full_subgroups {
            entry.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(entry).layout(layout.raw);
        let cache = self.cache.current();
        // SAFETY: the layout matches the module.
        let built = unsafe { handles.device.create_compute_pipelines(cache.raw, &[info], None) };
        let raw = built.map_err(|(_, code)| failed("vkCreateComputePipelines")(code))?[0];
        // SAFETY: the pipeline is new, and queued work holds its pipelines.
        let compute = unsafe { Owned::new(handles, raw, ash::Device::destroy_pipeline) };
        let (is_primed, recipe) = Default::default();
        Ok(Pipeline {
            compute,
            layout,
            set_layout,
            interface,
            pushes_descriptors,
            is_primed,
            outline,
            recipe,
        })
    }
}

impl Interface {
    fn descriptors(&self) -> u32 {
        self.buffers + u32::from(self.spills_params)
    }

    pub(super) fn image_at(&self, binding: u32) -> Option<(ImageKind, ImageUse)> {
        self.images.iter().find(|&&(at, _)| at == binding).map(|&(_, image)| image)
    }

    pub(super) fn descriptor_type(&self, binding: u32) -> vk::DescriptorType {
        match self.image_at(binding) {
            Some((_, ImageUse::Read)) => vk::DescriptorType::SAMPLED_IMAGE,
            Some(_) => vk::DescriptorType::STORAGE_IMAGE,
            None if binding < self.buffers => vk::DescriptorType::STORAGE_BUFFER,
            None => vk::DescriptorType::UNIFORM_BUFFER,
        }
    }
}
