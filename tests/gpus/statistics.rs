//! Asks the driver what its compiler made of each pipeline, through `VK_KHR_pipeline_executable_properties`.

use crate::interposer::{self, Address, Interposer, real};
use ash::khr::pipeline_executable_properties as extension;
use ash::vk::{self, PipelineExecutableStatisticFormatKHR as Format};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use vkarray::embed::Loader;

type Callbacks<'a> = *const vk::AllocationCallbacks<'a>;

/// One pipeline, as the driver describes it.
pub(crate) struct Compiled {
    pub(crate) time: Duration,
    /// The statistics that are whole numbers, by the driver's own names.
    pub(crate) figures: BTreeMap<String, u64>,
    /// The machine code as text, if [`with_assembly`] asked for it.
    pub(crate) assembly: String,
}

thread_local! {
    static COMPILED: RefCell<Vec<Compiled>> = const { RefCell::new(Vec::new()) };
    static WANTS_ASSEMBLY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

struct Statistics;

impl Interposer for Statistics {
    fn functions() -> Vec<(&'static str, Address)> {
        vec![
            ("vkCreateDevice", create_device as _),
            ("vkCreateComputePipelines", create_pipelines as _),
        ]
    }
}

/// The system's loader, with the statistics turned on.
pub(crate) fn loader() -> Loader {
    // SAFETY: the function passes each call on to the system's loader, which stays loaded.
    unsafe { Loader::from_function(interposer::get_instance_proc_addr::<Statistics>()) }.unwrap()
}

/// The pipelines that this thread has built since it last asked.
pub(crate) fn take() -> Vec<Compiled> {
    COMPILED.take()
}

/// Has the driver keep the machine code of this thread's pipelines.
pub(crate) fn with_assembly() {
    WANTS_ASSEMBLY.set(true);
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    let mut feature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
        .pipeline_executable_info(true);
    // SAFETY: the arguments are those of the real function, and a driver that lacks the extension refuses it.
    unsafe {
        let names = interposer::extensions_with(&*info, extension::NAME);
        let info = (*info).enabled_extension_names(&names).push_next(&mut feature);
        real::<vk::PFN_vkCreateDevice>("vkCreateDevice")(physical, &info, callbacks, device)
    }
}

unsafe extern "system" fn create_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    info: *const vk::ComputePipelineCreateInfo<'_>,
    callbacks: Callbacks<'_>,
    pipeline: *mut vk::Pipeline,
) -> vk::Result {
    assert_eq!(count, 1);
    let mut flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
    if WANTS_ASSEMBLY.get() {
        flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
    }
    // SAFETY: the arguments are those of the real function, and the device has the extension.
    unsafe {
        let (info, start) = ((*info).flags((*info).flags | flags), Instant::now());
        let create = real::<vk::PFN_vkCreateComputePipelines>("vkCreateComputePipelines");
        let code = create(device, cache, count, &info, callbacks, pipeline);
        if code == vk::Result::SUCCESS {
            let compiled = describe(device, *pipeline, start.elapsed());
            COMPILED.with_borrow_mut(|all| all.push(compiled));
        }
        code
    }
}

/// # Safety
/// `pipeline` belongs to `device`, and was built with its statistics.
unsafe fn describe(device: vk::Device, pipeline: vk::Pipeline, time: Duration) -> Compiled {
    let kernel = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
    // SAFETY: the caller's promise. A compute pipeline has one executable, and each list has the length that the driver is told.
    unsafe {
        let functions = extension::DeviceFn::load(|name| interposer::of_real_device(device, name));
        let (mut count, mut all) = (64, [vk::PipelineExecutableStatisticKHR::default(); 64]);
        let list = functions.get_pipeline_executable_statistics_khr;
        list(device, &kernel, &mut count, all.as_mut_ptr()).result().unwrap();
        let whole = all[..count as usize]
            .iter()
            .filter(|figure| [Format::UINT64, Format::INT64].contains(&figure.format));
        let figures = whole
            .map(|own| (own.name_as_c_str().unwrap().to_string_lossy().into(), own.value.u64))
            .collect();

        let mut assembly = String::new();
        if WANTS_ASSEMBLY.get() {
            let list = functions.get_pipeline_executable_internal_representations_khr;
            let (mut count, mut forms) =
                (8, [vk::PipelineExecutableInternalRepresentationKHR::default(); 8]);
            list(device, &kernel, &mut count, forms.as_mut_ptr()).result().unwrap();
            // The forms come in the order of compilation, so the machine code is the last.
            let last = count as usize - 1;
            let mut text = vec![0u8; forms[last].data_size];
            forms[last].p_data = text.as_mut_ptr().cast();
            list(device, &kernel, &mut count, forms.as_mut_ptr()).result().unwrap();
            assembly = String::from_utf8_lossy(&text).into();
        }
        Compiled { time, figures, assembly }
    }
}
