//! Finding the Vulkan library, and serialising the calls that some drivers cannot take from two
//! threads at once.

use crate::device::lock;
use crate::error::{Error, Result};
use ash::vk::PFN_vkGetInstanceProcAddr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::{ffi::c_void, mem::transmute};

/// The environment variable that names the library to load, in place of searching for one.
const VARIABLE: &str = "VKARRAY_LOADER";

/// The system's library. It is loaded once, and never unloaded.
static SYSTEM: Mutex<Option<Loader>> = Mutex::new(None);
static TURN: Mutex<()> = Mutex::new(());

/// A Vulkan library for [`ContextBuilder::loader`](crate::ContextBuilder::loader): a loader, or a driver
/// such as MoltenVK that an application brings along.
#[derive(Clone)]
pub struct Loader(pub(in crate::device) ash::Entry);

impl Loader {
    /// Loads the library at `path`.
    ///
    /// # Safety
    /// The library is an implementation of Vulkan, whose initialisers are sound to run.
    ///
    /// # Errors
    /// [`Error::NoLoader`].
    pub unsafe fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::first_of(&[path.as_ref().to_owned()]) }
    }

    /// Takes a library that is already linked or loaded.
    ///
    /// # Safety
    /// The pointer is the library's `vkGetInstanceProcAddr`, and stays valid for as long as any
    /// context made with it.
    ///
    /// # Errors
    /// The pointer is null.
    pub unsafe fn from_function(get_instance_proc_addr: *const c_void) -> Result<Self> {
        if get_instance_proc_addr.is_null() {
            return Err(Error::invalid("loader", "its function is null"));
        }
        // SAFETY: the caller's promise.
        Ok(Self(unsafe { ash::Entry::from_static_fn(static_functions(get_instance_proc_addr)) }))
    }

    /// The library that [`VARIABLE`] names, or else the first that is found in the system's usual
    /// places.
    pub(in crate::device) fn of_system() -> Result<Self> {
        let mut loaded = lock(&SYSTEM);
        if let Some(loader) = &*loaded {
            return Ok(loader.clone());
        }
        let variable =
            |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let places = match variable(VARIABLE) {
            Some(named) => vec![named],
            None => places(std::env::consts::OS, variable("VULKAN_SDK").as_deref()),
        };
        // SAFETY: these are the system's Vulkan libraries, or the one that its user has named.
        Ok(loaded.insert(unsafe { Self::first_of(&places)? }).clone())
    }

    /// Loads the first of `places` that can be loaded. The error lists them all, and says what to
    /// install.
    ///
    /// # Safety
    /// As for [`Self::from_path`], for each of `places` that exists.
    unsafe fn first_of(places: &[PathBuf]) -> Result<Self> {
        let mut tried = Vec::new();
        for place in places {
            // SAFETY: the caller's promise.
            match unsafe { ash::Entry::load_from(place) } {
                Ok(entry) => return Ok(Self(entry)),
                Err(error) => tried.push(format!("\n  tried {}: {error}", place.display())),
            }
        }
        let (advice, tried) = (advice(std::env::consts::OS), tried.concat());
        Err(Error::NoLoader { cause: format!("{advice}, or set {VARIABLE} to its path{tried}") })
    }
}

impl std::fmt::Debug for Loader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Loader")
    }
}

/// Gives ash a `vkGetInstanceProcAddr` that came as an untyped pointer.
///
/// # Safety
/// The pointer is a `vkGetInstanceProcAddr`.
pub(in crate::device) unsafe fn static_functions(function: *const c_void) -> ash::StaticFn {
    // SAFETY: the caller's promise.
    let function = unsafe { transmute::<*const c_void, PFN_vkGetInstanceProcAddr>(function) };
    ash::StaticFn { get_instance_proc_addr: function }
}

/// Takes the process-wide lock that is held while an instance or a device is created, listed or
/// destroyed. NVIDIA's driver on Linux can crash if two threads do that at once, and we cannot know
/// beforehand which driver is installed.
pub(in crate::device) fn take_turn() -> MutexGuard<'static, ()> {
    lock(&TURN)
}

/// The paths to try, in order, on the `system` with this name in `std::env::consts::OS`. A bare
/// file name is left to the system's own search.
fn places(system: &str, sdk: Option<&Path>) -> Vec<PathBuf> {
    // macOS searches neither the folder of the SDK's installer nor Homebrew's.
    let (names, folders): (&[&str], &[&str]) = match system {
        "macos" => (
            &["libvulkan.1.dylib", "libvulkan.dylib", "libMoltenVK.dylib"],
            &["/usr/local/lib", "/opt/homebrew/lib", "/opt/local/lib"],
        ),
        "ios" => {
            (&["vulkan.framework/vulkan", "MoltenVK.framework/MoltenVK", "libvulkan.dylib"], &[])
        }
        "windows" => (&["vulkan-1.dll"], &[]),
        "android" => (&["libvulkan.so"], &[]),
        _ => (&["libvulkan.so.1", "libvulkan.so"], &[]),
    };
    let in_sdk = sdk.map(|sdk| sdk.join(if system == "windows" { "Bin" } else { "lib" }));
    let usual = folders.iter().map(PathBuf::from);
    let folders: Vec<_> = [PathBuf::new()].into_iter().chain(in_sdk).chain(usual).collect();
    names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).collect()
}

fn advice(system: &str) -> &'static str {
    match system {
        "macos" => "install the Vulkan SDK, or run `brew install vulkan-loader molten-vk`",
        "ios" => "bundle MoltenVK with the application",
        "windows" => "install the GPU maker's driver, which brings the loader",
        "android" => "use a device that has Vulkan 1.1",
        _ => "install the loader (libvulkan1 on Debian and Ubuntu, vulkan-loader on Fedora)",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_is_searched_for_any_loader_before_moltenvk_itself() {
        let places = places("macos", Some(Path::new("/sdk")));
        let position = |path| places.iter().position(|place| place == Path::new(path)).unwrap();
        let in_order = [
            "libvulkan.1.dylib",
            "/sdk/lib/libvulkan.1.dylib",
            "/usr/local/lib/libvulkan.1.dylib",
            "/opt/homebrew/lib/libvulkan.dylib",
            "/opt/homebrew/lib/libMoltenVK.dylib",
        ];
        assert!(in_order.map(position).is_sorted());
        assert!(advice("macos").contains("brew") && !advice("windows").contains("Debian"));
    }

    #[test]
    fn the_error_names_each_place_and_what_to_install() {
        let places = ["/nowhere/first.so", "/nowhere/second.so"];
        // SAFETY: neither exists.
        let error =
            unsafe { Loader::first_of(&places.map(PathBuf::from)) }.unwrap_err().to_string();
        let mut wanted = places.into_iter().chain([advice(std::env::consts::OS), VARIABLE]);
        assert!(wanted.all(|part| error.contains(part)), "{error}");
    }
}
