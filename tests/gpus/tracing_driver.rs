//! Makes the kernels of any device note each access to a buffer. A large dispatch runs only its first workgroup, so results mean nothing.

use crate::instrumenting::{self, ENTRIES, INVOCATIONS, Site};
use crate::interposer::{self, Address, Interposer, real};
use ash::khr::buffer_device_address as extension;
use ash::vk;
use std::cell::RefCell;
use std::collections::HashMap;
use vkarray::embed::Loader;

type Callbacks<'a> = *const vk::AllocationCallbacks<'a>;
/// The notes of one kernel: for each invocation, the number of a site from 1 and the index of an element, until a site of 0.
type Log = [[[u32; 2]; ENTRIES]; INVOCATIONS + 1];

/// The most kernels of one context.
const KERNELS: usize = 96;

/// The most workgroups of a dispatch that runs whole. Such a one makes the tables that tell a large one what to read.
const MAX_WHOLE: u32 = 127;

/// What one invocation did: each access in order, with the index of its element.
pub(crate) type Trace = Vec<(Site, u32)>;

/// The state of the one device that a thread has open.
struct Tracer {
    device: ash::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// The buffer of logs, as the host and as the kernels see it.
    logs: *const Log,
    address: u64,
    /// The sites of each kernel, in the order of the logs.
    sites: Vec<Vec<Site>>,
    kernels: HashMap<vk::Pipeline, usize>,
    bound: usize,
    dispatched: Vec<usize>,
}

thread_local! {
    static TRACER: RefCell<Option<Tracer>> = const { RefCell::new(None) };
}

fn with_tracer<T>(work: impl FnOnce(&mut Tracer) -> T) -> T {
    TRACER.with_borrow_mut(|tracer| work(tracer.as_mut().unwrap()))
}

impl Interposer for Tracer {
    fn functions() -> Vec<(&'static str, Address)> {
        vec![
            ("vkCreateDevice", create_device as _),
            ("vkDestroyDevice", destroy_device as _),
            ("vkCreateShaderModule", create_module as _),
            ("vkCreateComputePipelines", create_pipelines as _),
            ("vkCmdBindPipeline", bind_pipeline as _),
            ("vkCmdDispatch", dispatch as _),
        ]
    }
}

/// The system's loader, with tracing turned on. Only the thread that opens a device may use it.
pub(crate) fn loader() -> Loader {
    // SAFETY: the function passes each call on to the system's loader, which stays loaded.
    unsafe { Loader::from_function(interposer::get_instance_proc_addr::<Tracer>()) }.unwrap()
}

/// For each dispatch since the last call, the traces of its first invocations. The device must be idle.
pub(crate) fn take() -> Vec<Vec<Trace>> {
    with_tracer(|tracer| {
        let dispatched = std::mem::take(&mut tracer.dispatched);
        let traces = |kernel: usize| {
            // SAFETY: the memory is mapped and coherent, has a log for each kernel, and is not in use.
            let (log, sites) = (unsafe { &*tracer.logs.add(kernel) }, &tracer.sites[kernel]);
            let trace = |notes: &[[u32; 2]; ENTRIES]| {
                // The last entry takes all that do not fit.
                let made = notes[..ENTRIES - 1].iter().take_while(|[site, _]| *site > 0);
                made.map(|&[site, index]| (sites[site as usize - 1], index)).collect()
            };
            log[..INVOCATIONS].iter().map(trace).collect()
        };
        let all = dispatched.into_iter().map(traces).collect();
        // SAFETY: as above.
        unsafe { tracer.logs.cast_mut().write_bytes(0, tracer.sites.len()) };
        all
    })
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    created: *mut vk::Device,
) -> vk::Result {
    let mut feature =
        vk::PhysicalDeviceBufferDeviceAddressFeatures::default().buffer_device_address(true);
    // SAFETY: the arguments are those of the real function, and a driver that lacks the extension refuses it. The rest makes a buffer
    // in the first type of memory, which a software driver can always map.
    unsafe {
        let names = interposer::extensions_with(&*info, extension::NAME);
        let info = (*info).enabled_extension_names(&names).push_next(&mut feature);
        let create = real::<vk::PFN_vkCreateDevice>("vkCreateDevice");
        create(physical, &info, callbacks, created).result().unwrap();
        let find = |name: &std::ffi::CStr| interposer::of_real_device(*created, name);
        let device = ash::Device::load_with(find, *created);

        let size = (KERNELS * size_of::<Log>()) as u64;
        let usage = vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        let buffer = device
            .create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None)
            .unwrap();
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let wanted = vk::MemoryAllocateInfo::default().push_next(&mut flags);
        let wanted = wanted.allocation_size(device.get_buffer_memory_requirements(buffer).size);
        let memory = device.allocate_memory(&wanted, None).unwrap();
        device.bind_buffer_memory(buffer, memory, 0).unwrap();
        let logs: *mut Log = device.map_memory(memory, 0, size, Default::default()).unwrap().cast();
        logs.write_bytes(0, KERNELS);
        let address = (extension::DeviceFn::load(find).get_buffer_device_address_khr)(
            *created,
            &vk::BufferDeviceAddressInfo::default().buffer(buffer),
        );
        let (sites, kernels, bound, dispatched) = Default::default();
        TRACER.set(Some(Tracer {
            device,
            buffer,
            memory,
            logs,
            address,
            sites,
            kernels,
            bound,
            dispatched,
        }));
    }
    vk::Result::SUCCESS
}

unsafe extern "system" fn destroy_device(_: vk::Device, _: Callbacks<'_>) {
    let Tracer { device, buffer, memory, .. } = TRACER.take().unwrap();
    // SAFETY: the library has finished with the device.
    unsafe {
        device.destroy_buffer(buffer, None);
        device.free_memory(memory, None);
        real::<vk::PFN_vkDestroyDevice>("vkDestroyDevice")(device.handle(), std::ptr::null());
    }
}

unsafe extern "system" fn create_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    module: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: it is the argument of the real function.
    let words = unsafe { std::slice::from_raw_parts((*info).p_code, (*info).code_size / 4) };
    let words = with_tracer(|tracer| {
        assert!(tracer.sites.len() < KERNELS);
        let log = tracer.address + (tracer.sites.len() * size_of::<Log>()) as u64;
        let (words, sites) = instrumenting::noting_accesses(words, log);
        tracer.sites.push(sites);
        words
    });
    let info = vk::ShaderModuleCreateInfo::default().code(&words);
    // SAFETY: the module is still valid, and has the same interface.
    unsafe {
        real::<vk::PFN_vkCreateShaderModule>("vkCreateShaderModule")(
            device, &info, callbacks, module,
        )
    }
}

/// The library builds each pipeline right after its module.
unsafe extern "system" fn create_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    info: *const vk::ComputePipelineCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    pipeline: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: the arguments are those of the real function.
    unsafe {
        let create = real::<vk::PFN_vkCreateComputePipelines>("vkCreateComputePipelines");
        let code = create(device, cache, count, info, callbacks, pipeline);
        with_tracer(|tracer| tracer.kernels.insert(*pipeline, tracer.sites.len() - 1));
        code
    }
}

unsafe extern "system" fn bind_pipeline(
    commands: vk::CommandBuffer,
    point: vk::PipelineBindPoint,
    pipeline: vk::Pipeline,
) {
    with_tracer(|tracer| tracer.bound = tracer.kernels[&pipeline]);
    // SAFETY: the arguments are those of the real function.
    unsafe { real::<vk::PFN_vkCmdBindPipeline>("vkCmdBindPipeline")(commands, point, pipeline) }
}

unsafe extern "system" fn dispatch(commands: vk::CommandBuffer, groups: u32, _: u32, _: u32) {
    with_tracer(|tracer| tracer.dispatched.push(tracer.bound));
    let groups = if groups <= MAX_WHOLE { groups } else { 1 };
    // SAFETY: the library's dispatch has at least these workgroups.
    unsafe { real::<vk::PFN_vkCmdDispatch>("vkCmdDispatch")(commands, groups, 1, 1) }
}
