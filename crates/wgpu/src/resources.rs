//! Tells wgpu of the resources that vkarray uses, since it cannot see into our command buffers.
//!
//! wgpu zeroes a resource, and moves a texture to the layout for sampling, when a dispatch binds it. So an empty kernel
//! does. A resource that a submission uses is also safe from `destroy` until that has finished.

use crate::failure::{catching, submit};
use std::sync::{Arc, Mutex, PoisonError};
use std::{borrow::Cow, collections::HashMap, num::NonZeroU64, ops::Range};
use vkarray::{Error, Result};
use wgpu::{BindingResource, BindingType, BufferUses, TextureSampleType};

/// What keeps a wrapped resource alive.
pub(crate) enum Resource {
    Buffer(wgpu::Buffer),
    Texture(wgpu::Texture, Touch),
}

/// An empty dispatch that binds one resource.
pub(crate) struct Touch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
}

/// An empty kernel for each kind of resource.
#[derive(Clone)]
pub(crate) struct Toucher {
    device: wgpu::Device,
    buffers: wgpu::ComputePipeline,
    module: wgpu::ShaderModule,
    /// The pipelines for textures, each made when it is first needed.
    textures: Arc<Mutex<HashMap<BindingType, wgpu::ComputePipeline>>>,
}

impl Toucher {
    pub(crate) fn new(device: &wgpu::Device) -> Result<Self> {
        // Given the text, wgpu would embed it, in a form that older validation layers complain of.
        let module = wgpu::naga::front::wgsl::parse_str("@compute @workgroup_size(1) fn main() {}")
            .map_err(|error| Error::invalid("adopt", error.to_string()))?;
        let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
        let storage = BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: true },
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        catching(device, "adopt", || {
            let module =
                device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            let buffers = pipeline(device, &module, storage);
            Self { device: device.clone(), buffers, module, textures: Arc::default() }
        })
    }

    /// Has wgpu zero now what it has not yet written of `buffer`. Later, it would wipe out our results.
    pub(crate) fn zero(&self, queue: &wgpu::Queue, buffer: &wgpu::Buffer) -> Result<()> {
        let (limits, size) = (self.device.limits(), buffer.size() / 4 * 4);
        let alignment = u64::from(limits.min_storage_buffer_offset_alignment);
        let piece = (limits.max_storage_buffer_binding_size / alignment).max(1) * alignment;
        let commands = catching(&self.device, "wrap_buffer", || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            for offset in (0..size).step_by(piece as usize) {
                let size = NonZeroU64::new(piece.min(size - offset));
                let range = BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size });
                self.touch(&self.buffers, range).encode(&mut encoder);
            }
            encoder.finish()
        })?;
        submit(&self.device, queue, "wrap_buffer", &[commands]).map(drop)
    }

    /// A level and some layers of `texture`. A render pass may discard it at any time, so it is touched before every use.
    pub(crate) fn sampled(
        &self,
        texture: &wgpu::Texture,
        level: u32,
        layers: Range<u32>,
    ) -> Result<Resource> {
        let (format, aspects) =
            (texture.format(), [wgpu::TextureAspect::All, wgpu::TextureAspect::DepthOnly]);
        let sample_type = match format.sample_type(None, None) {
            Some(integers @ (TextureSampleType::Uint | TextureSampleType::Sint)) => integers,
            _ => TextureSampleType::Float { filterable: false },
        };
        let view_dimension = match texture.dimension() {
            wgpu::TextureDimension::D3 => wgpu::TextureViewDimension::D3,
            _ => wgpu::TextureViewDimension::D2Array,
        };
        let kind = BindingType::Texture { sample_type, view_dimension, multisampled: false };
        catching(&self.device, "wrap_texture", || {
            let mut pipelines = self.textures.lock().unwrap_or_else(PoisonError::into_inner);
            let pipeline =
                pipelines.entry(kind).or_insert_with(|| pipeline(&self.device, &self.module, kind));
            let view = texture.create_view(&wgpu::TextureViewDescriptor {
                dimension: Some(view_dimension),
                usage: Some(wgpu::TextureUsages::TEXTURE_BINDING),
                aspect: aspects[usize::from(format.has_depth_aspect())],
                base_mip_level: level,
                mip_level_count: Some(1),
                base_array_layer: layers.start,
                array_layer_count: Some(layers.end - layers.start),
                ..Default::default()
            });
            Resource::Texture(
                texture.clone(),
                self.touch(pipeline, BindingResource::TextureView(&view)),
            )
        })
    }

    fn touch(&self, pipeline: &wgpu::ComputePipeline, resource: BindingResource<'_>) -> Touch {
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("vkarray"),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
        });
        Touch { pipeline: pipeline.clone(), bindings }
    }
}

impl Touch {
    fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }
}

impl Resource {
    /// Makes it ready for a command buffer of ours that comes next.
    pub(crate) fn prepare(&self, encoder: &mut wgpu::CommandEncoder) {
        match self {
            Self::Texture(_, touch) => touch.encode(encoder),
            Self::Buffer(buffer) => {
                let written =
                    wgpu::BufferTransition { buffer, state: BufferUses::STORAGE_READ_WRITE };
                encoder.transition_resources(std::iter::once(written), std::iter::empty());
            }
        }
    }
}

fn pipeline(
    device: &wgpu::Device,
    module: &wgpu::ShaderModule,
    ty: BindingType,
) -> wgpu::ComputePipeline {
    let (label, visibility) = (Some("vkarray"), wgpu::ShaderStages::COMPUTE);
    let entries = &[wgpu::BindGroupLayoutEntry { binding: 0, visibility, ty, count: None }];
    let group =
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        label,
        bind_group_layouts: &[Some(&group)],
        ..Default::default()
    });
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&layout),
        module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}
