//! Puts functions of the tests' own between the library and the loader.

#![allow(dead_code, reason = "the unit tests, the suite and the benchmarks each use a part")]

use ash::vk;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::{transmute, transmute_copy};
use std::sync::{LazyLock, Mutex};

pub(crate) type Address = *const c_void;

pub(crate) trait Interposer {
    /// Each with the name of the function that it replaces.
    fn functions() -> Vec<(&'static str, Address)>;
}

static LOADER: LazyLock<ash::Entry> =
    // SAFETY: it is the system's loader.
    LazyLock::new(|| unsafe { ash::Entry::load() }.unwrap());

/// The loader's trampolines, which serve every instance and device.
static REAL: Mutex<BTreeMap<&str, usize>> = Mutex::new(BTreeMap::new());

/// A `vkGetInstanceProcAddr` that gives the functions of `I`, and otherwise the loader's.
pub(crate) fn get_instance_proc_addr<I: Interposer>() -> Address {
    of_instance::<I> as _
}

/// The loader's function that one of an interposer replaces.
///
/// # Safety
/// `F` is its type.
pub(crate) unsafe fn real<F>(name: &str) -> F {
    // SAFETY: the caller's promise.
    unsafe { transmute_copy(&REAL.lock().unwrap()[name]) }
}

unsafe fn replaced<I: Interposer>(name: *const c_char, real: vk::PFN_vkVoidFunction) -> Address {
    let Some(real) = real else { return std::ptr::null() };
    // SAFETY: it is the name that was asked for.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
    let own = I::functions().into_iter().find(|&(own, _)| own == name);
    own.map_or(real as _, |(_, function)| function)
}

unsafe extern "system" fn of_instance<I: Interposer>(
    instance: vk::Instance,
    name: *const c_char,
) -> Address {
    // SAFETY: the arguments are those of the real function, or ask for another by its name.
    unsafe {
        let is_for_devices = CStr::from_ptr(name) == c"vkGetDeviceProcAddr";
        if is_for_devices || CStr::from_ptr(name) == c"vkCreateInstance" {
            for own in I::functions().into_iter().map(|(own, _)| own).chain(["vkGetDeviceProcAddr"])
            {
                let found =
                    LOADER.get_instance_proc_addr(instance, CString::new(own).unwrap().as_ptr());
                REAL.lock().unwrap().extend(found.map(|real| (own, real as usize)));
            }
        }
        let real = LOADER.get_instance_proc_addr(instance, name);
        if is_for_devices { of_device::<I> as _ } else { replaced::<I>(name, real) }
    }
}

unsafe extern "system" fn of_device<I: Interposer>(
    device: vk::Device,
    name: *const c_char,
) -> Address {
    // SAFETY: the arguments are those of the real function.
    unsafe {
        replaced::<I>(
            name,
            real::<vk::PFN_vkGetDeviceProcAddr>("vkGetDeviceProcAddr")(device, name),
        )
    }
}

/// The interposer as an entry of ash.
pub(crate) fn entry<I: Interposer>() -> ash::Entry {
    // SAFETY: the function has that signature, and the loader stays loaded.
    unsafe {
        let get_instance_proc_addr =
            transmute::<Address, vk::PFN_vkGetInstanceProcAddr>(get_instance_proc_addr::<I>());
        ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr })
    }
}

/// The extensions that `info` enables, and `added`.
///
/// # Safety
/// `info` is valid.
pub(crate) unsafe fn extensions_with(
    info: &vk::DeviceCreateInfo<'_>,
    added: &'static CStr,
) -> Vec<*const c_char> {
    // SAFETY: the caller's promise.
    let own = (0..info.enabled_extension_count as usize)
        .map(|at| unsafe { *info.pp_enabled_extension_names.add(at) });
    own.chain([added.as_ptr()]).collect()
}

/// The loader's function of this name for `device`, or null.
///
/// # Safety
/// `device` is valid.
pub(crate) unsafe fn of_real_device(device: vk::Device, name: &CStr) -> Address {
    // SAFETY: the caller's promise, and the type is the function's.
    let found = unsafe {
        real::<vk::PFN_vkGetDeviceProcAddr>("vkGetDeviceProcAddr")(device, name.as_ptr())
    };
    found.map_or(std::ptr::null(), |function| function as _)
}
