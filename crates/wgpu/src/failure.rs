//! wgpu's errors as vkarray's. Left alone, wgpu would panic.

use vkarray::{Error, Result};
use wgpu::ErrorFilter;

/// Runs `work`, which calls wgpu, and fails if wgpu objects to any of it.
pub(crate) fn catching<T>(
    device: &wgpu::Device,
    operation: &'static str,
    work: impl FnOnce() -> T,
) -> Result<T> {
    let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
    // Scopes must end in the reverse order, also if `work` panics, and arrays drop from the front.
    let mut scopes = filters.map(|filter| device.push_error_scope(filter));
    scopes.reverse();
    let result = work();
    // On a native backend each answer is ready at once.
    match scopes.map(|scope| pollster::block_on(scope.pop())).into_iter().flatten().next() {
        None => Ok(result),
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory { during: "wgpu" }),
        Some(error) => Err(Error::invalid(operation, error.to_string().trim_end())),
    }
}

pub(crate) fn not_on_vulkan() -> Error {
    Error::MissingFeature {
        needed_by: "a context on wgpu's device".to_owned(),
        feature: "the Vulkan backend",
        remedy: "create the wgpu instance with `Backends::VULKAN`",
    }
}

pub(crate) fn destroyed(what: &str) -> Error {
    Error::invalid(
        "wgpu",
        format!("the {what} has been destroyed, or was never valid; wrap a live one"),
    )
}
