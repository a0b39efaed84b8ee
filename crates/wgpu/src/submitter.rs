//! Submits vkarray's work through wgpu's queue, whose lock nobody else can take.

use crate::failure::catching;
use crate::handles::{raw_buffer, raw_image};
use crate::resources::Resource;
use ash::vk::Handle;
use std::{any::Any, time::Duration};
use vkarray::embed::{HostCommandBuffer, HostSubmission, HostSubmitter};
use vkarray::{Error, Result};
use wgpu::hal::api::Vulkan;

pub(crate) struct Submitter {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
}

struct Submission {
    device: wgpu::Device,
    index: wgpu::SubmissionIndex,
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
        // With an index the work may be running, whatever else went wrong.
        let mut index = None;
        let outcome = catching(&self.device, "submit", || index = self.queue.submit(commands));
        let index = index.ok_or_else(|| outcome.err().unwrap_or(Error::DeviceLost))?;
        Ok(Box::new(Submission { device: self.device.clone(), index }))
    }
}

impl Submission {
    fn ends_within(&self, timeout: Option<Duration>) -> Result<bool> {
        match self
            .device
            .poll(wgpu::PollType::Wait { submission_index: Some(self.index.clone()), timeout })
        {
            Ok(_) => Ok(true),
            Err(wgpu::PollError::Timeout) => Ok(false),
            Err(_) => Err(Error::DeviceLost),
        }
    }
}

impl HostSubmission for Submission {
    fn is_done(&self) -> Result<bool> {
        self.ends_within(Some(Duration::ZERO))
    }

    fn wait(&self) -> Result<()> {
        while !self.ends_within(None)? {}
        Ok(())
    }
}
