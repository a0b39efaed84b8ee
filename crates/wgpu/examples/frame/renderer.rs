//! The engine's side of the frame, which is plain wgpu.

use crate::headless::Result;
use crate::particles::NEAR;
use wgpu::util::DeviceExt;
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

const SKY: wgpu::Color = wgpu::Color { r: 0.002, g: 0.002, b: 0.005, a: 1.0 };

pub(crate) struct Renderer {
    pub(crate) hdr: wgpu::Texture,
    pub(crate) depth: wgpu::Texture,
    pub(crate) pyramid: wgpu::Texture,
    pub(crate) screen: wgpu::Texture,
    /// The arguments of the indirect draw: vertices, instances, and the first of each.
    pub(crate) arguments: wgpu::Buffer,
    order: wgpu::Buffer,
    pipeline: wgpu::RenderPipeline,
    bindings: wgpu::BindGroup,
}

impl Renderer {
    pub(crate) fn new(
        device: &wgpu::Device,
        [width, height]: [u32; 2],
        [projected, looks, order]: [wgpu::Buffer; 3],
    ) -> Result<Self> {
        let whole = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
        let texture = |size, mip_level_count, format, usage| {
            device.create_texture(&wgpu::TextureDescriptor {
                label: None,
                size,
                mip_level_count,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format,
                usage: usage | TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC,
                view_formats: &[],
                texture_binding_view_dimension: None,
            })
        };
        let half = whole.mip_level_size(1, wgpu::TextureDimension::D2);
        let pipeline = pipeline(device, f64::from(width) / f64::from(height))?;
        let entries = [(0, &projected), (1, &looks)].map(|(binding, buffer)| {
            wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
        });
        let layout = &pipeline.get_bind_group_layout(0);
        Ok(Self {
            hdr: texture(whole, 1, TextureFormat::Rgba16Float, TextureUsages::RENDER_ATTACHMENT),
            depth: texture(whole, 1, TextureFormat::Depth32Float, TextureUsages::RENDER_ATTACHMENT),
            pyramid: texture(
                half,
                half.max_mips(wgpu::TextureDimension::D2),
                TextureFormat::Rg32Float,
                TextureUsages::COPY_DST,
            ),
            screen: texture(whole, 1, TextureFormat::Rgba8UnormSrgb, TextureUsages::COPY_DST),
            arguments: device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents: bytemuck::bytes_of(&[4u32, 0, 0, 0]),
                usage: BufferUsages::INDIRECT | BufferUsages::STORAGE | BufferUsages::COPY_SRC,
            }),
            bindings: device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout,
                entries: &entries,
            }),
            order,
            pipeline,
        })
    }

    pub(crate) fn draw(&self, device: &wgpu::Device) -> wgpu::CommandBuffer {
        let [colour, depth] =
            [&self.hdr, &self.depth].map(|target| target.create_view(&Default::default()));
        let store = wgpu::StoreOp::Store;
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &colour,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations { load: wgpu::LoadOp::Clear(SKY), store },
            })],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &depth,
                depth_ops: Some(wgpu::Operations { load: wgpu::LoadOp::Clear(1.0), store }),
                stencil_ops: None,
            }),
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.set_vertex_buffer(0, self.order.slice(..));
        pass.draw_indirect(&self.arguments, 0);
        drop(pass);
        encoder.finish()
    }
}

fn pipeline(device: &wgpu::Device, aspect: f64) -> Result<wgpu::RenderPipeline> {
    // Given the text, wgpu would embed it, in a form that older validation layers complain of.
    let module = wgpu::naga::front::wgsl::parse_str(include_str!("particles.wgsl"))?;
    let source = wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(module));
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let constants = &[("aspect", aspect), ("near", NEAR.into())];
    let options = wgpu::PipelineCompilationOptions { constants, ..Default::default() };
    let particles = wgpu::VertexBufferLayout {
        array_stride: 4,
        step_mode: wgpu::VertexStepMode::Instance,
        attributes: &wgpu::vertex_attr_array![0 => Uint32],
    };
    let blend = Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING);
    let targets = &[Some(wgpu::ColorTargetState { blend, ..TextureFormat::Rgba16Float.into() })];
    Ok(device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: options.clone(),
            buffers: &[Some(particles)],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: options,
            targets,
        }),
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::TriangleStrip,
            ..Default::default()
        },
        depth_stencil: Some(wgpu::DepthStencilState {
            format: TextureFormat::Depth32Float,
            depth_write_enabled: Some(true),
            depth_compare: Some(wgpu::CompareFunction::LessEqual),
            stencil: Default::default(),
            bias: Default::default(),
        }),
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    }))
}
