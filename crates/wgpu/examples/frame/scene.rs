//! The frame: vkarray's calls before and after wgpu's drawing, each captured once.

use crate::{headless::Result, particles::Particles, post::Post, renderer::Renderer};
use std::collections::VecDeque;
use vkarray::{DType, RecordedRead, Sequence};
use vkarray_wgpu::WgpuContext;

const FRAMES_IN_FLIGHT: usize = 2;

pub(crate) struct Scene {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) gpu: WgpuContext,
    pub(crate) particles: Particles,
    pub(crate) renderer: Renderer,
    /// For the engine to show, a frame or two late.
    pub(crate) exposure: RecordedRead<f32>,
    before: Sequence,
    after: Sequence,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
}

impl Scene {
    pub(crate) fn new(
        (device, queue): (wgpu::Device, wgpu::Queue),
        count: usize,
        size: [u32; 2],
    ) -> Result<Self> {
        let gpu = WgpuContext::new(&device, &queue)?;
        let (particles, post) =
            (Particles::new(&gpu, count, size[0] as f32 / size[1] as f32)?, Post::new(&gpu)?);
        let drawn = [
            gpu.buffer_of(&particles.projected)?,
            gpu.buffer_of(&particles.looks)?,
            gpu.buffer_of(&particles.order)?,
        ];
        let renderer = Renderer::new(&device, size, drawn)?;

        let instances = gpu.wrap_buffer(&renderer.arguments, [4], DType::U32)?.index(0, 1)?;
        let ((), before) =
            gpu.capture(|| gpu.scope("particles", || particles.advance(&instances)))?;

        let wrap = |texture, level| gpu.wrap_texture(texture, level, 0);
        let (hdr, depth, screen) =
            (wrap(&renderer.hdr, 0)?, wrap(&renderer.depth, 0)?, wrap(&renderer.screen, 0)?);
        let levels =
            (0..renderer.pyramid.mip_level_count()).map(|level| wrap(&renderer.pyramid, level));
        let levels = levels.collect::<vkarray::Result<Vec<_>>>()?;
        let (exposure, after) = gpu.capture(|| {
            let exposure = gpu.scope("metering", || post.exposure(&hdr))?;
            gpu.scope("tone mapping", || post.tone_map(&hdr, &exposure, &screen))?;
            gpu.scope("depth pyramid", || post.pyramid(&depth, &levels))?;
            exposure.read_recorded()
        })?;
        before.warm_up()?;
        after.warm_up()?;
        Ok(Self {
            device,
            queue,
            gpu,
            particles,
            renderer,
            exposure,
            before,
            after,
            in_flight: VecDeque::new(),
        })
    }

    pub(crate) fn frame(&mut self) -> Result<()> {
        self.before.replay()?;
        self.queue.submit([self.renderer.draw(&self.device)]);
        self.after.replay()?;

        // With a window, presenting would set the pace.
        self.in_flight.extend(self.queue.submit([]));
        if self.in_flight.len() == FRAMES_IN_FLIGHT {
            self.device.poll(wgpu::PollType::Wait {
                submission_index: self.in_flight.pop_front(),
                timeout: None,
            })?;
        }
        Ok(())
    }
}
