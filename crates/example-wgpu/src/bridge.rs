//! From wgpu's objects to vkarray's. An application can copy this file.

use ash::vk::Handle;
use vkarray::embed::{Features, HostBuffer, HostCommandBuffer, HostDevice, HostGpu, Recording};
use vkarray::{Context, Error, Result, Sequence};
use wgpu::hal::api::Vulkan;

fn not_vulkan() -> Error {
    Error::invalid("adopt", "wgpu is not running on Vulkan")
}

/// A context on wgpu's device. It gets no queue, since wgpu's lock on that is out of reach.
pub(crate) fn adopt(device: &wgpu::Device) -> Result<Context> {
    // SAFETY: the handles and the features are as wgpu reports them, and the device is kept alive.
    let host = unsafe {
        let hal = device.as_hal::<Vulkan>().ok_or_else(not_vulkan)?;
        let instance = hal.shared_instance();
        let version = instance.instance_api_version();
        let gpu = HostGpu::from_ash(
            instance.entry(),
            instance.raw_instance(),
            hal.raw_physical_device(),
            version,
        )?;
        let enabled = Features::none()
            .float64(device.features().contains(wgpu::Features::SHADER_F64))
            .debug_utils(instance.extensions().contains(&ash::ext::debug_utils::NAME))
            .extensions(hal.enabled_device_extensions().iter().copied());
        HostDevice::new(
            &gpu,
            hal.raw_device().handle().as_raw(),
            hal.queue_family_index(),
            enabled,
        )?
    };
    Context::builder().adopt(host.keeping(device.clone())).build()
}

/// # Safety
/// The buffer has `STORAGE` usage, and is not destroyed by hand. wgpu has written all of it before:
/// it zeroes a buffer on first use, and does not see what vkarray writes.
pub(crate) unsafe fn lend(buffer: &wgpu::Buffer) -> Result<HostBuffer> {
    // SAFETY: the caller's promise, and the buffer is kept alive.
    unsafe {
        let raw = buffer.as_hal::<Vulkan>().ok_or_else(not_vulkan)?.raw_handle();
        Ok(HostBuffer::new(raw.as_raw(), 0..buffer.size()).keeping(buffer.clone()))
    }
}

/// The sequence as a command buffer of its own, as wgpu does not let raw commands mix with others.
///
/// # Safety
/// The recording is kept until the command buffer has finished.
pub(crate) unsafe fn encode(
    device: &wgpu::Device,
    sequence: &Sequence,
) -> Result<(wgpu::CommandBuffer, Recording)> {
    let mut encoder = device.create_command_encoder(&Default::default());
    // SAFETY: the encoder is open and is this thread's alone; the rest is the caller's promise.
    let recording = unsafe {
        encoder.as_hal_mut::<Vulkan, _, _>(|hal| {
            sequence
                .record(&HostCommandBuffer::new(hal.ok_or_else(not_vulkan)?.raw_handle().as_raw()))
        })?
    };
    Ok((encoder.finish(), recording))
}
