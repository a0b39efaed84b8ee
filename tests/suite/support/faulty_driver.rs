//! Stands between the library and the loader, and makes this thread's Vulkan calls fail on request.

#![allow(dead_code, reason = "the unit tests and the suite each use a part")]
#![allow(non_snake_case, reason = "each stand-in has its function's name")]

use super::interposer::{self, Address, Interposer, real};
use ash::vk;
use std::cell::RefCell;
use std::ffi::c_void;

/// What happens from some call on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// That call fails.
    Once(vk::Result),
    /// Every call fails, until [`recover`].
    Lasting(vk::Result),
    /// Submissions and waits report a lost device, for good.
    Lost,
    /// Submissions do nothing, for good, and their fences are signalled all the same.
    SilentlyLost,
}

/// All that do not lose the device.
pub(crate) const PASSING_FAULTS: [Fault; 3] = [
    Fault::Once(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
    Fault::Lasting(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
    Fault::Once(vk::Result::ERROR_UNKNOWN),
];

#[derive(Default)]
struct Driver {
    /// The calls that could have failed.
    calls: Vec<&'static str>,
    planned: Option<(usize, Fault)>,
    struck: bool,
}

thread_local! {
    static DRIVER: RefCell<Driver> = RefCell::default();
}

/// The loader, with the stand-ins in front of it.
pub(crate) fn entry() -> ash::Entry {
    interposer::entry::<Driver>()
}

/// Counts calls from zero again, and plans a fault at one of them.
pub(crate) fn plan(planned: Option<(usize, Fault)>) {
    DRIVER.with_borrow_mut(|driver| {
        (driver.calls, driver.planned, driver.struck) = (Vec::new(), planned, false)
    });
}

/// Ends a lasting fault.
pub(crate) fn recover() {
    DRIVER.with_borrow_mut(|driver| {
        driver.planned.take_if(|plan| matches!(plan.1, Fault::Lasting(_)))
    });
}

pub(crate) fn calls() -> Vec<&'static str> {
    DRIVER.with_borrow(|driver| driver.calls.clone())
}

pub(crate) fn has_struck() -> bool {
    DRIVER.with_borrow(|driver| driver.struck)
}

pub(crate) fn reports_loss(call: &str) -> bool {
    ["vkQueueSubmit", "vkWaitForFences", "vkGetFenceStatus", "vkGetQueryPoolResults"]
        .contains(&call)
}

/// The fault of this call.
fn meet(call: &'static str) -> Option<Fault> {
    DRIVER.with_borrow_mut(|driver| {
        let position = driver.calls.len();
        driver.calls.push(call);
        let strikes = |&(at, fault): &(usize, Fault)| match fault {
            Fault::Once(_) => position == at,
            Fault::Lasting(_) => position >= at,
            Fault::Lost => position >= at && reports_loss(call),
            Fault::SilentlyLost => position >= at && call == "vkQueueSubmit",
        };
        let fault = driver.planned.filter(strikes).map(|(_, fault)| fault);
        driver.struck |= fault.is_some();
        fault
    })
}

/// Pointers and dispatchable handles are `P`, other handles and sizes `u64`, and flags and counts `u32`.
macro_rules! stand_ins {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(unsafe extern "system" fn $name($($argument: $type),*) -> vk::Result {
            let fault = meet(stringify!($name));
            if let Some(Fault::Once(code) | Fault::Lasting(code)) = fault {
                return code;
            }
            // SAFETY: the arguments are those of the real function.
            let code = unsafe { real::<unsafe extern "system" fn($($type),*) -> vk::Result>(stringify!($name))($($argument),*) };
            // The real wait has happened, so the layer agrees that nothing is in use any more.
            if fault.is_some() { vk::Result::ERROR_DEVICE_LOST } else { code }
        })*

        /// Every function that the library calls and that can fail, but for those of memory that is not coherent.
        pub(crate) const FALLIBLE: &[&str] = &["vkQueueSubmit", $(stringify!($name)),*];

        impl Interposer for Driver {
            fn functions() -> Vec<(&'static str, Address)> {
                vec![("vkQueueSubmit", submit as _), $((stringify!($name), $name as _)),*]
            }
        }
    };
}

type P = *mut c_void;

stand_ins! {
    vkEnumerateInstanceExtensionProperties(a: P, b: P, c: P);
    vkCreateInstance(a: P, b: P, c: P);
    vkCreateDebugUtilsMessengerEXT(a: P, b: P, c: P, d: P);
    vkEnumeratePhysicalDevices(a: P, b: P, c: P);
    vkEnumerateDeviceExtensionProperties(a: P, b: P, c: P, d: P);
    vkCreateDevice(a: P, b: P, c: P, d: P);
    vkCreateQueryPool(a: P, b: P, c: P, d: P);
    vkGetQueryPoolResults(a: P, b: u64, c: u32, d: u32, e: usize, f: P, g: u64, h: u32);
    vkCreateBuffer(a: P, b: P, c: P, d: P);
    vkAllocateMemory(a: P, b: P, c: P, d: P);
    vkMapMemory(a: P, b: u64, c: u64, d: u64, e: u32, f: P);
    vkBindBufferMemory(a: P, b: u64, c: u64, d: u64);
    vkCreatePipelineCache(a: P, b: P, c: P, d: P);
    vkGetPipelineCacheData(a: P, b: u64, c: P, d: P);
    vkMergePipelineCaches(a: P, b: u64, c: u32, d: P);
    vkCreateDescriptorSetLayout(a: P, b: P, c: P, d: P);
    vkCreatePipelineLayout(a: P, b: P, c: P, d: P);
    vkCreateShaderModule(a: P, b: P, c: P, d: P);
    vkCreateComputePipelines(a: P, b: u64, c: u32, d: P, e: P, f: P);
    vkCreateDescriptorPool(a: P, b: P, c: P, d: P);
    vkResetDescriptorPool(a: P, b: u64, c: u32);
    vkAllocateDescriptorSets(a: P, b: P, c: P);
    vkCreateCommandPool(a: P, b: P, c: P, d: P);
    vkAllocateCommandBuffers(a: P, b: P, c: P);
    vkResetCommandPool(a: P, b: u64, c: u32);
    vkBeginCommandBuffer(a: P, b: P);
    vkEndCommandBuffer(a: P);
    vkCreateFence(a: P, b: P, c: P, d: P);
    vkResetFences(a: P, b: u32, c: P);
    vkGetFenceStatus(a: P, b: u64);
    vkWaitForFences(a: P, b: u32, c: P, d: u32, e: u64);
}

unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    work: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let fault = meet("vkQueueSubmit");
    // SAFETY: the arguments are those of the real function, perhaps without the work.
    let submit = |count| unsafe {
        real::<vk::PFN_vkQueueSubmit>("vkQueueSubmit")(queue, count, work, fence)
    };
    match fault {
        None => submit(count),
        Some(Fault::Once(code) | Fault::Lasting(code)) => code,
        Some(Fault::SilentlyLost) => submit(0),
        Some(Fault::Lost) => {
            submit(0).result().map_or_else(|code| code, |()| vk::Result::ERROR_DEVICE_LOST)
        }
    }
}
