//! wgpu's errors as vkarray's. Left alone, wgpu would panic.

use std::fmt;
use vkarray::{Error, Result};
use wgpu::ErrorFilter;
use wgpu::wgt::error::{ErrorType, WebGpuError};

/// Runs `work`, which calls wgpu, and fails if wgpu objects to any of it.
pub(crate) fn catching<T>(
    device: &wgpu::Device,
    operation: &'static str,
    work: impl FnOnce() -> T,
) -> Result<T> {
    let (result, errors) = in_scopes(device, work);
    errors.into_iter().next().map_or(Ok(result), |error| Err(converted(operation, error)))
}

/// Submits `commands`, and gives the index of the submission. wgpu then runs the application's callbacks that are due, so an error
/// that follows a submission goes on to the application's error scopes or its handler.
pub(crate) fn submit(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    operation: &'static str,
    commands: &[wgpu::CommandBuffer],
) -> Result<u64> {
    // Only wgpu-core gives an index that can be waited for without a panic.
    let (core, queue) = device.as_core().zip(queue.as_core()).ok_or_else(not_on_vulkan)?;
    let commands: Vec<_> = commands.iter().filter_map(wgpu::CommandBuffer::as_core).collect();
    let (index, errors) = in_scopes(device, || queue.submit(&commands));
    let mut errors = errors.into_iter();
    let Some(index) = index else {
        return Err(errors.next().map_or(Error::DeviceLost, |error| converted(operation, error)));
    };
    errors.for_each(|error| core.handle_error_nolabel(PassedOn(error), "a callback"));
    Ok(index)
}

/// Runs `work`, and catches the first error of each kind that wgpu reports on this thread meanwhile.
fn in_scopes<T>(device: &wgpu::Device, work: impl FnOnce() -> T) -> (T, Vec<wgpu::Error>) {
    let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
    // Scopes must end in the reverse order, also if `work` panics, and arrays drop from the front.
    let mut scopes = filters.map(|filter| device.push_error_scope(filter));
    scopes.reverse();
    let result = work();
    // On a native backend each answer is ready at once.
    (result, scopes.map(|scope| pollster::block_on(scope.pop())).into_iter().flatten().collect())
}

fn converted(operation: &'static str, error: wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { .. } => Error::OutOfMemory { during: "wgpu" },
        _ => Error::invalid(operation, error.to_string().trim_end()),
    }
}

/// An error of the application's that one of our scopes has caught, in the form in which wgpu takes it back.
#[derive(Debug)]
struct PassedOn(wgpu::Error);

impl fmt::Display for PassedOn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for PassedOn {}

impl WebGpuError for PassedOn {
    fn webgpu_error_type(&self) -> ErrorType {
        match self.0 {
            wgpu::Error::OutOfMemory { .. } => ErrorType::OutOfMemory,
            wgpu::Error::Validation { .. } => ErrorType::Validation,
            wgpu::Error::Internal { .. } => ErrorType::Internal,
        }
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
