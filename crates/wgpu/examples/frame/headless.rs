//! A wgpu device with no window, under the validation layer.

use std::sync::{Mutex, Once};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

static MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// wgpu passes the layer's messages to `log`.
struct Listener;

pub(crate) fn open() -> Result<(wgpu::Device, wgpu::Queue)> {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        log::set_logger(&Listener).expect("nothing else sets a logger");
        log::set_max_level(log::LevelFilter::Warn);
    });
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::VULKAN,
        flags: wgpu::InstanceFlags::VALIDATION | wgpu::InstanceFlags::DEBUG,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let wanted = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
    Ok(pollster::block_on(adapter.request_device(&wanted))?)
}

/// What the layer has said, of any device.
pub(crate) fn messages() -> Vec<String> {
    MESSAGES.lock().unwrap().clone()
}

/// The bytes of a level of `texture`, by wgpu's own copy. It waits.
pub(crate) fn read_texture(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    texture: &wgpu::Texture,
    level: u32,
) -> Result<Vec<u8>> {
    let extent = wgpu::Extent3d {
        depth_or_array_layers: 1,
        ..texture.size().mip_level_size(level, texture.dimension())
    };
    let row = extent.width * texture.format().block_copy_size(None).ok_or("it cannot be copied")?;
    let padded = row.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(padded), ..Default::default() };
    let bytes = read_through(device, queue, (padded * extent.height).into(), |encoder, buffer| {
        let from = wgpu::TexelCopyTextureInfo { mip_level: level, ..texture.as_image_copy() };
        encoder.copy_texture_to_buffer(from, wgpu::TexelCopyBufferInfo { buffer, layout }, extent);
    })?;
    Ok(bytes.chunks(padded as usize).flat_map(|line| &line[..row as usize]).copied().collect())
}

/// The `size` bytes that `copy` puts in a new buffer.
pub(crate) fn read_through(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    size: u64,
    copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
) -> Result<Vec<u8>> {
    let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
    let staging = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    copy(&mut encoder, &staging);
    queue.submit([encoder.finish()]);
    staging.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(staging.get_mapped_range(..)?.to_vec())
}

impl log::Log for Listener {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let text = record.args().to_string();
        // The second is wgpu's word that the layer is missing.
        if text.starts_with("VALIDATION") || text.contains("VK_LAYER_KHRONOS_validation") {
            MESSAGES.lock().unwrap().push(text);
        }
    }

    fn flush(&self) {}
}
