use crate::headless;
use vkarray_wgpu::WgpuContext;
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

/// Fails the test if the layer has said anything.
pub(crate) struct Silence;

impl Drop for Silence {
    fn drop(&mut self) {
        let messages = headless::messages();
        assert!(messages.is_empty() || std::thread::panicking(), "{}", messages.join("\n"));
    }
}

pub(crate) struct Rig {
    pub(crate) gpu: WgpuContext,
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) _silence: Silence,
}

pub(crate) const STORED: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

impl Rig {
    pub(crate) fn new() -> Self {
        let (device, queue) = headless::open().unwrap();
        Self { gpu: WgpuContext::new(&device, &queue).unwrap(), device, queue, _silence: Silence }
    }

    pub(crate) fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// By wgpu's own copy.
    pub(crate) fn read(&self, buffer: &wgpu::Buffer) -> Vec<u32> {
        let copy = |encoder: &mut wgpu::CommandEncoder, to: &_| {
            encoder.copy_buffer_to_buffer(buffer, 0, to, 0, None)
        };
        bytemuck::pod_collect_to_vec(
            &headless::read_through(&self.device, &self.queue, buffer.size(), copy).unwrap(),
        )
    }

    pub(crate) fn read_texture(&self, texture: &wgpu::Texture, level: u32) -> Vec<u8> {
        headless::read_texture(&self.device, &self.queue, texture, level).unwrap()
    }
}

/// Five by three pixels, in two levels.
pub(crate) fn described(
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: 5, height: 3, depth_or_array_layers: 1 },
        mip_level_count: 2,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: usage | TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
        texture_binding_view_dimension: None,
    }
}
