//! Making and destroying instances and devices.

use super::{Address, DEVICES, StandIn, chained, slice};
use ash::{ext, vk};
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

type Callbacks<'a> = *const vk::AllocationCallbacks<'a>;

static UNDER_WAY: AtomicU32 = AtomicU32::new(0);
static OVERLAPS: AtomicU32 = AtomicU32::new(0);

pub(super) fn functions() -> Vec<(&'static str, Address)> {
    vec![
        ("vkEnumerateInstanceExtensionProperties", instance_extensions as _),
        ("vkCreateInstance", create_instance as _),
        ("vkDestroyInstance", destroy_instance as _),
        ("vkCreateDevice", create_device as _),
        ("vkDestroyDevice", destroy_device as _),
        ("vkGetDeviceQueue", get_queue as _),
        ("vkCreateCommandPool", create_command_pool as _),
    ]
}

/// How often, in this process, one of these calls began during another.
pub(crate) fn overlapping_calls() -> u32 {
    OVERLAPS.load(SeqCst)
}

fn watched<T>(call: impl FnOnce() -> T) -> T {
    OVERLAPS.fetch_add(UNDER_WAY.fetch_add(1, SeqCst), SeqCst);
    std::thread::yield_now();
    let result = call();
    UNDER_WAY.fetch_sub(1, SeqCst);
    result
}

fn is_moltenvk() -> bool {
    StandIn::opening().model.driver == vk::DriverId::MOLTENVK
}

/// MoltenVK takes settings, as a layer does.
unsafe extern "system" fn instance_extensions(
    layer: *const c_char,
    count: *mut u32,
    list: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the arguments are those of the real function, which is left room for one more.
    unsafe {
        let added = u32::from(layer.is_null() && is_moltenvk());
        if !list.is_null() {
            *count -= added;
        }
        let code = call!(
            "vkEnumerateInstanceExtensionProperties"
                as PFN_vkEnumerateInstanceExtensionProperties(layer, count, list)
        );
        if added > 0 && !list.is_null() {
            let settings =
                vk::ExtensionProperties::default().extension_name(ext::layer_settings::NAME);
            list.add(*count as usize).write(settings.unwrap());
        }
        *count += added;
        code
    }
}

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    instance: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the arguments are those of the real function, without an extension that it may lack.
    unsafe {
        let mut names =
            slice((*info).pp_enabled_extension_names, (*info).enabled_extension_count).to_vec();
        names.retain(|&name| CStr::from_ptr(name) != ext::layer_settings::NAME);
        let is_enabled = names.len() < (*info).enabled_extension_count as usize;
        let given =
            chained::<vk::LayerSettingsCreateInfoEXT<'_>>((*info).p_next).filter(|_| is_enabled);
        let safe_math = given
            .iter()
            .flat_map(|given| slice(given.p_settings, given.setting_count))
            .any(|setting| {
                setting.layer_name_as_c_str() == Some(c"MoltenVK")
                    && setting.setting_name_as_c_str() == Some(c"MVK_CONFIG_FAST_MATH_ENABLED")
                    && *setting.p_values.cast::<u32>() == 2
            });
        StandIn::opening().note(|seen| seen.safe_math = safe_math);
        let info = (*info).enabled_extension_names(&names);
        watched(|| call!("vkCreateInstance" as PFN_vkCreateInstance(&info, callbacks, instance)))
    }
}

unsafe extern "system" fn destroy_instance(instance: vk::Instance, callbacks: Callbacks<'_>) {
    // SAFETY: the arguments are those of the real function.
    watched(|| unsafe { call!("vkDestroyInstance" as PFN_vkDestroyInstance(instance, callbacks)) });
}

/// Here and below, the real device's first family stands for any.
unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    let stand_in = StandIn::opening();
    // SAFETY: the arguments are those of the real function, and the library asks for one queue.
    unsafe {
        let asked = *(*info).p_queue_create_infos;
        stand_in.note(|seen| seen.queue_family = asked.queue_family_index);
        let queues = [asked.queue_family_index(0)];
        let info = (*info).queue_create_infos(&queues);
        let code = watched(|| {
            call!("vkCreateDevice" as PFN_vkCreateDevice(physical, &info, callbacks, device))
        });
        if code == vk::Result::SUCCESS {
            DEVICES.lock().unwrap().insert(*device, stand_in);
        }
        code
    }
}

unsafe extern "system" fn destroy_device(device: vk::Device, callbacks: Callbacks<'_>) {
    DEVICES.lock().unwrap().remove(&device);
    // SAFETY: the arguments are those of the real function.
    watched(|| unsafe { call!("vkDestroyDevice" as PFN_vkDestroyDevice(device, callbacks)) });
}

unsafe extern "system" fn get_queue(device: vk::Device, _: u32, index: u32, queue: *mut vk::Queue) {
    // SAFETY: the device was created with this queue.
    unsafe { call!("vkGetDeviceQueue" as PFN_vkGetDeviceQueue(device, 0, index, queue)) }
}

unsafe extern "system" fn create_command_pool(
    device: vk::Device,
    info: *const vk::CommandPoolCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    pool: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the device was created with this family.
    unsafe {
        let info = (*info).queue_family_index(0);
        call!("vkCreateCommandPool" as PFN_vkCreateCommandPool(device, &info, callbacks, pool))
    }
}
