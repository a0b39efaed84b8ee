//! The part of a headless engine that has nothing to do with arrays: a validated device on plain ash,
//! mapped buffers, images and frames.

#![allow(dead_code, reason = "the example and the tests each use a part")]

pub(crate) mod image;

use ash::vk::{self, Handle};
use ash::{Device, Entry, Instance, ext};
use std::error::Error;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use vkarray::embed::{Features, HostBuffer, HostCommandBuffer, HostDevice, HostGpu};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// What the validation layer has said.
pub(crate) type Messages = Arc<Mutex<Vec<String>>>;

pub(crate) const API_VERSION: u32 = vk::API_VERSION_1_1;

pub(crate) struct Engine {
    pub(crate) entry: Entry,
    pub(crate) instance: Instance,
    pub(crate) physical: vk::PhysicalDevice,
    pub(crate) device: Device,
    pub(crate) family: u32,
    pub(crate) enabled: Features,
    pub(crate) queue: Mutex<vk::Queue>,
    pub(crate) messages: Messages,
    messenger: vk::DebugUtilsMessengerEXT,
}

impl Engine {
    /// `choose` is told what vkarray finds worth enabling, and says what to enable.
    pub(crate) fn new(choose: impl FnOnce(Features) -> Features) -> Result<Arc<Self>> {
        let messages = Messages::default();
        // SAFETY: plain set-up. Each structure outlives its call, and `messages` the messenger.
        unsafe {
            let entry = Entry::load()?;
            let (instance, messenger) = validated_instance(&entry, &messages)?;
            let physical = *instance.enumerate_physical_devices()?.first().ok_or("no device")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let computes = |family: &vk::QueueFamilyProperties| {
                family.queue_flags.contains(vk::QueueFlags::COMPUTE)
            };
            let family = families.iter().position(computes).ok_or("no compute queue")? as u32;

            let enabled = choose(
                HostGpu::from_ash(&entry, &instance, physical, API_VERSION)?.worth_enabling(),
            );
            let extensions: Vec<_> = enabled.extension_names().map(|name| name.as_ptr()).collect();
            let features =
                vk::PhysicalDeviceFeatures::default().shader_float64(enabled.has_float64());
            let mut timeline =
                vk::PhysicalDeviceTimelineSemaphoreFeatures::default().timeline_semaphore(true);
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[1.0])];
            let mut info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_features(&features)
                .enabled_extension_names(&extensions);
            if enabled.has_timeline_semaphores() {
                info = info.push_next(&mut timeline);
            }
            let device = instance.create_device(physical, &info, None)?;
            let (queue, enabled) =
                (Mutex::new(device.get_device_queue(family, 0)), enabled.debug_utils(true));
            Ok(Arc::new(Self {
                entry,
                instance,
                physical,
                device,
                family,
                enabled,
                queue,
                messages,
                messenger,
            }))
        }
    }

    /// The device as vkarray takes it, with the queue lent under the engine's lock.
    pub(crate) fn lend(self: &Arc<Self>) -> Result<HostDevice> {
        // SAFETY: the handles are this engine's.
        self.lend_from(&unsafe {
            HostGpu::from_ash(&self.entry, &self.instance, self.physical, API_VERSION)?
        })
    }

    pub(crate) fn lend_from(self: &Arc<Self>, gpu: &HostGpu) -> Result<HostDevice> {
        let engine = self.clone();
        // SAFETY: the device is as declared and is kept alive, and every use of the queue takes the lock.
        Ok(unsafe {
            HostDevice::new(gpu, self.device.handle().as_raw(), self.family, self.enabled.clone())?
                .queue(move |submit| submit(engine.queue.lock().unwrap().as_raw()))
                .keeping(self.clone())
        })
    }

    /// Host-visible memory of its own, and its address.
    pub(crate) fn allocate(
        self: &Arc<Self>,
        size: u64,
        type_bits: u32,
    ) -> Result<(Memory, *mut c_void)> {
        let wanted = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the type is one that the device has, and it can be mapped.
        unsafe {
            let types =
                self.instance.get_physical_device_memory_properties(self.physical).memory_types;
            let fits = |&at: &u32| {
                type_bits >> at & 1 == 1 && types[at as usize].property_flags.contains(wanted)
            };
            let index = (0..32).find(fits).ok_or("no mappable memory")?;
            let info =
                vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(index);
            let memory =
                Memory { raw: self.device.allocate_memory(&info, None)?, engine: self.clone() };
            let address = self.device.map_memory(memory.raw, 0, size, Default::default())?;
            Ok((memory, address))
        }
    }

    /// A mapped storage buffer.
    pub(crate) fn buffer(self: &Arc<Self>, size: u64) -> Result<Arc<Buffer>> {
        self.buffer_for(size, vk::BufferUsageFlags::STORAGE_BUFFER)
    }

    fn buffer_for(self: &Arc<Self>, size: u64, usage: vk::BufferUsageFlags) -> Result<Arc<Buffer>> {
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: the memory meets the new buffer's requirements.
        unsafe {
            let raw = self.device.create_buffer(&info, None)?;
            let needs = self.device.get_buffer_memory_requirements(raw);
            let (memory, address) = self.allocate(needs.size, needs.memory_type_bits)?;
            self.device.bind_buffer_memory(raw, memory.raw, 0)?;
            Ok(Arc::new(Buffer { raw, size, address: address as usize, memory }))
        }
    }

    pub(crate) fn frame(self: &Arc<Self>) -> Result<Frame> {
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(self.family);
        let signalled = vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED);
        // SAFETY: plain set-up.
        unsafe {
            let pool = self.device.create_command_pool(&pool, None)?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = self.device.allocate_command_buffers(&info)?[0];
            Ok(Frame {
                commands,
                pool,
                fence: self.device.create_fence(&signalled, None)?,
                engine: self.clone(),
            })
        }
    }
}

unsafe fn validated_instance(
    entry: &Entry,
    messages: &Messages,
) -> Result<(Instance, vk::DebugUtilsMessengerEXT)> {
    use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
    const LAYER: &std::ffi::CStr = c"VK_LAYER_KHRONOS_validation";
    let application = vk::ApplicationInfo::default().api_version(API_VERSION);
    let (layers, mut extensions) = ([LAYER.as_ptr()], vec![ext::debug_utils::NAME.as_ptr()]);
    // Older layers take the first way to ask for synchronization checks, and newer ones the second.
    let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
    let mut checks = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
    let settings =
        [c"validate_sync", c"syncval_shader_accesses_heuristic"].map(|name| vk::LayerSettingEXT {
            value_count: 1,
            p_values: std::ptr::from_ref::<vk::Bool32>(&vk::TRUE).cast(),
            ..vk::LayerSettingEXT::default().layer_name(LAYER).setting_name(name)
        });
    let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
    let listen = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
        .pfn_user_callback(Some(note))
        .user_data(Arc::as_ptr(messages).cast_mut().cast());
    // SAFETY: each structure outlives its call.
    unsafe {
        let offered = entry.enumerate_instance_extension_properties(Some(LAYER))?;
        let info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_layer_names(&layers);
        let info =
            if offered.iter().any(|e| e.extension_name_as_c_str() == Ok(ext::layer_settings::NAME))
            {
                info.push_next(&mut settings)
            } else {
                extensions.push(ext::validation_features::NAME.as_ptr());
                info.push_next(&mut checks)
            };
        let instance = entry.create_instance(&info.enabled_extension_names(&extensions), None)?;
        let messenger = ext::debug_utils::Instance::new(entry, &instance)
            .create_debug_utils_messenger(&listen, None)?;
        Ok((instance, messenger))
    }
}

unsafe extern "system" fn note(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that it was given.
    let (text, messages) =
        unsafe { ((*data).message_as_c_str(), &*messages.cast::<Mutex<Vec<String>>>()) };
    messages.lock().unwrap().push(text.unwrap_or_default().to_string_lossy().into_owned());
    vk::FALSE
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: every object holds the engine, so none is left. The layer reports any that is.
        unsafe {
            self.device.destroy_device(None);
            ext::debug_utils::Instance::new(&self.entry, &self.instance)
                .destroy_debug_utils_messenger(self.messenger, None);
            self.instance.destroy_instance(None);
        }
    }
}

pub(crate) struct Memory {
    pub(crate) raw: vk::DeviceMemory,
    engine: Arc<Engine>,
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: whatever was bound to it has gone.
        unsafe { self.engine.device.free_memory(self.raw, None) };
    }
}

/// Read and write it only while no frame uses it.
pub(crate) struct Buffer {
    pub(crate) raw: vk::Buffer,
    size: u64,
    address: usize,
    memory: Memory,
}

impl Buffer {
    pub(crate) fn lend(self: &Arc<Self>) -> HostBuffer {
        // SAFETY: it is a storage buffer of this size, and is kept alive.
        unsafe { HostBuffer::new(self.raw.as_raw(), 0..self.size) }.keeping(self.clone())
    }

    pub(crate) fn read<T: bytemuck::Pod>(&self) -> Vec<T> {
        // SAFETY: the whole buffer is mapped.
        bytemuck::pod_collect_to_vec(unsafe {
            std::slice::from_raw_parts(self.address as *const u8, self.size as usize)
        })
    }

    pub(crate) fn write<T: bytemuck::Pod>(&self, values: &[T]) {
        // SAFETY: the whole buffer is mapped.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size as usize) }
            .copy_from_slice(bytemuck::cast_slice(values));
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: no frame uses it any more.
        unsafe { self.memory.engine.device.destroy_buffer(self.raw, None) };
    }
}

/// A command buffer with its fence.
pub(crate) struct Frame {
    pub(crate) commands: vk::CommandBuffer,
    pool: vk::CommandPool,
    fence: vk::Fence,
    engine: Arc<Engine>,
}

impl Frame {
    /// Waits for the last submission, and records afresh. Keep what `record` returns until the frame
    /// has finished.
    pub(crate) fn record<T>(&self, record: impl FnOnce(&HostCommandBuffer) -> T) -> Result<T> {
        self.wait()?;
        // SAFETY: the command buffer is idle, and is then being recorded by this thread alone.
        unsafe {
            self.engine.device.reset_command_pool(self.pool, Default::default())?;
            self.engine.device.begin_command_buffer(self.commands, &Default::default())?;
            let recorded = record(&HostCommandBuffer::new(self.commands.as_raw()));
            self.engine.device.end_command_buffer(self.commands)?;
            Ok(recorded)
        }
    }

    pub(crate) fn submit(&self) -> Result<()> {
        self.wait()?;
        let commands = [self.commands];
        let submit = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: the command buffer and the fence are idle, and the queue is locked.
        unsafe {
            self.engine.device.reset_fences(&[self.fence])?;
            Ok(self.engine.device.queue_submit(
                *self.engine.queue.lock().unwrap(),
                &[submit],
                self.fence,
            )?)
        }
    }

    pub(crate) fn wait(&self) -> Result<()> {
        // SAFETY: the fence is signalled, or has been submitted.
        Ok(unsafe { self.engine.device.wait_for_fences(&[self.fence], true, u64::MAX) }?)
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        drop(self.wait());
        // SAFETY: the frame has finished.
        unsafe {
            self.engine.device.destroy_command_pool(self.pool, None);
            self.engine.device.destroy_fence(self.fence, None);
        }
    }
}
