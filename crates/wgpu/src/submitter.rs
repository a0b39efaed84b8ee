//! Submits vkarray's work through wgpu's queue, whose lock nobody else can take.

use crate::failure::{catching, not_on_vulkan, submit};
use crate::handles::{raw_buffer, raw_image};
use crate::resources::Resource;
use ash::vk::Handle;
use std::{any::Any, sync::Arc, time::Duration};
use vkarray::embed::{HostCommandBuffer, HostSubmission, HostSubmitter};
use vkarray::{Error, Result};
use wgpu::hal::api::Vulkan;
use wgpu::wgc::device::{Device, WaitIdleError};

/// The longest wait inside wgpu. It holds a lock meanwhile that `present` and `destroy` need, on any thread.
const WAIT_SLICE: Duration = Duration::from_micros(500);

pub(crate) struct Submitter {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
}

struct Submission {
    /// wgpu-core's device, since polling wgpu's own panics once it is lost.
    device: Arc<Device>,
    index: u64,
}

// SAFETY: a wgpu device has one queue, and wgpu follows each submission by its index.
unsafe impl HostSubmitter for Submitter {
    fn check(&self, owner: &dyn Any) -> Result<()> {
        match owner.downcast_ref() {
            Some(Resource::Buffer(buffer)) => raw_buffer(buffer).map(drop),
            Some(Resource::Texture(texture, _)) => raw_image(texture).map(drop),
            None => Ok(()),
        }
    }

    fn submit(
        &self,
        owners: &[&dyn Any],
        record: &mut dyn FnMut(&HostCommandBuffer) -> Result<()>,
    ) -> Result<Box<dyn HostSubmission>> {
        owners.iter().try_for_each(|&owner| self.check(owner))?;
        let encoder = || {
            self.device
                .create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some("vkarray") })
        };
        // wgpu does not let raw commands share an encoder with its own.
        let commands = catching(&self.device, "submit", || {
            let (mut preparation, mut ours) = (encoder(), encoder());
            for resource in owners.iter().filter_map(|owner| owner.downcast_ref::<Resource>()) {
                resource.prepare(&mut preparation);
            }
            // SAFETY: the encoder is open, is this thread's alone, and goes to the context's queue.
            let recorded = unsafe {
                ours.as_hal_mut::<Vulkan, _, _>(|hal| {
                    record(&HostCommandBuffer::new(
                        hal.ok_or(Error::DeviceLost)?.raw_handle().as_raw(),
                    ))
                })
            };
            recorded.map(|()| [preparation.finish(), ours.finish()])
        })??;
        let device = self.device.as_core().ok_or_else(not_on_vulkan)?;
        let index = submit(&self.device, &self.queue, "submit", &commands)?;
        Ok(Box::new(Submission { device, index }))
    }
}

impl Submission {
    fn ends_within(&self, timeout: Duration) -> Result<bool> {
        let (submission_index, timeout) = (Some(self.index), Some(timeout));
        match self.device.poll(wgpu::wgt::PollType::Wait { submission_index, timeout }) {
            Ok(_) => Ok(true),
            Err(WaitIdleError::Timeout) => Ok(false),
            Err(_) => Err(Error::DeviceLost),
        }
    }
}

impl HostSubmission for Submission {
    fn is_done(&self) -> Result<bool> {
        self.ends_within(Duration::ZERO)
    }

    fn wait(&self) -> Result<()> {
        while !self.ends_within(WAIT_SLICE)? {}
        Ok(())
    }
}
