//! Auto-exposure inside an engine's frame. The engine renders an HDR image with its own shader; in the
//! same command buffer, vkarray takes its log-average luminance and scales it by that. The engine learns
//! the luminance a frame later, with no wait.

mod engine;

use ash::vk;
use engine::image::{Image, described};
use engine::{Buffer, Engine, Frame, Result};
use std::sync::Arc;
use vkarray::embed::Recording;
use vkarray::{Array, Context, RecordedRead};

const SIDE: u32 = 64;
const PIXELS: usize = (SIDE * SIDE) as usize;
const FRAMES: u32 = 1000;
const FRAMES_IN_FLIGHT: usize = 2;
const WEIGHTS: [f64; 3] = [0.2126, 0.7152, 0.0722];
const MIDDLE_GREY: f64 = 0.18;

/// Scales the colours of RGBA pixels, so that their log-average luminance is middle grey.
fn expose(image: &Array) -> vkarray::Result<RecordedRead<f32>> {
    let (red, green, blue) = (image.index(2, 0)?, image.index(2, 1)?, image.index(2, 2)?);
    let luminance = red * WEIGHTS[0] + green * WEIGHTS[1] + blue * WEIGHTS[2];
    let average = luminance.log().mean(..)?.exp().eval()?;
    image.slice(2, ..3)?.mul_in_place(MIDDLE_GREY / &average)?;
    average.read_recorded()
}

/// What one frame in flight owns.
struct Slot {
    // Declared first, because dropping it waits for the work that the rest is needed for.
    frame: Frame,
    time: Arc<Buffer>,
    recording: Option<(RecordedRead<f32>, Recording)>,
    _view: View,
    image: Arc<Image>,
    set: vk::DescriptorSet,
}

fn main() -> Result<()> {
    let engine = Engine::new(|worth_enabling| worth_enabling)?;
    let renderer = Renderer::new(&engine)?;
    let mut slots = [renderer.slot()?, renderer.slot()?];
    let gpu = Context::builder().adopt(engine.lend()?).build()?;

    let mut warm = None;
    for number in 0..FRAMES {
        let slot = &mut slots[number as usize % FRAMES_IN_FLIGHT];
        slot.finish()?;
        slot.time.write(&[number]);
        let image = gpu.wrap_image(&slot.image.lend(), 0, 0)?;
        let recording = slot.frame.record(|commands| {
            renderer.draw(slot);
            gpu.record(commands, || expose(&image))
        })??;
        slot.frame.submit()?;
        slot.recording = Some(recording);
        if number == FRAMES_IN_FLIGHT as u32 {
            warm = Some((gpu.counters(), gpu.memory_used()));
        }
    }
    let (counters, memory) = warm.ok_or("too few frames")?;
    let since = gpu.counters() - counters;
    println!("{FRAMES} frames on {}, in {memory} bytes; once warm: {since:?}", gpu.device().name());
    assert_eq!([since.device_allocations, since.pipelines, since.waits, since.submissions], [0; 4]);
    assert_eq!(gpu.memory_used(), memory);

    // The device is still the engine's once the context has gone.
    slots.iter_mut().try_for_each(Slot::finish)?;
    drop(gpu);
    slots[0].time.write(&[2u32]);
    slots[0].frame.record(|_| renderer.draw(&slots[0]))?;
    slots[0].frame.submit()?;
    slots[0].frame.wait()?;
    assert_eq!(slots[0].pixels()?[1], [6.0, 6.0, 6.0, 1.0]);

    let messages = engine.messages.clone();
    drop((slots, renderer));
    drop(Arc::into_inner(engine).ok_or("something still holds the engine")?);
    assert_eq!(*messages.lock().unwrap(), [""; 0], "the validation layer spoke");
    Ok(())
}

impl Slot {
    /// Waits for the slot's last frame, checks every pixel of it, and lets its recording go.
    fn finish(&mut self) -> Result<()> {
        self.frame.wait()?;
        let Some((average, recording)) = self.recording.take() else { return Ok(()) };
        // SAFETY: it was submitted once, and that has finished.
        unsafe { recording.mark_finished()? };
        // Exposure cancels the frame's brightness, so every frame should come out the same.
        let colour = |pixel: usize| [7, 50, 300].map(|period| (1 + pixel % period) as f64);
        let log = |pixel| colour(pixel).iter().zip(WEIGHTS).map(|(c, w)| c * w).sum::<f64>().ln();
        let scale = MIDDLE_GREY / ((0..PIXELS).map(log).sum::<f64>() / PIXELS as f64).exp();
        let brightness = f64::from(1 + self.time.read::<u32>()[0] % 90);
        let average = f64::from(average.latest()?.ok_or("the luminance has not arrived")?[0]);
        assert!((average * scale / (brightness * MIDDLE_GREY) - 1.0).abs() < 1e-5, "{average}");
        for (pixel, actual) in self.pixels()?.into_iter().enumerate() {
            let close = |(&a, c): (&f32, f64)| (f64::from(a) / (c * scale) - 1.0).abs() < 1e-5;
            assert!(actual.iter().zip(colour(pixel)).all(close) && actual[3] == 1.0, "{actual:?}");
        }
        Ok(())
    }

    fn pixels(&self) -> Result<Vec<[f32; 4]>> {
        Ok(bytemuck::pod_collect_to_vec(&self.image.read([0, 0], 16 * PIXELS)?))
    }
}

struct View(vk::ImageView, Arc<Engine>);

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: its slot has finished.
        unsafe { self.1.device.destroy_image_view(self.0, None) };
    }
}

/// The engine's own pipeline.
struct Renderer {
    engine: Arc<Engine>,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    pool: vk::DescriptorPool,
}

const BOUND: [vk::DescriptorType; 2] =
    [vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::STORAGE_IMAGE];

impl Renderer {
    fn new(engine: &Arc<Engine>) -> Result<Self> {
        let (device, stage) = (&engine.device, vk::ShaderStageFlags::COMPUTE);
        let code: Vec<u32> = bytemuck::pod_collect_to_vec(include_bytes!(concat!(
            env!("OUT_DIR"),
            "/shaders/render.spv"
        )));
        let one = vk::DescriptorSetLayoutBinding::default().stage_flags(stage).descriptor_count(1);
        let bindings =
            [0, 1].map(|binding| one.binding(binding).descriptor_type(BOUND[binding as usize]));
        let sizes = BOUND
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: FRAMES_IN_FLIGHT as u32 });
        // SAFETY: plain set-up, with a layout that matches the shader.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let set_layout = device.create_descriptor_set_layout(&info, None)?;
            let layout = device.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&[set_layout]),
                None,
            )?;
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let entry = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(entry).layout(layout);
            let pipeline = device
                .create_compute_pipelines(Default::default(), &[info], None)
                .map_err(|e| e.1)?[0];
            device.destroy_shader_module(module, None);
            let info = vk::DescriptorPoolCreateInfo::default()
                .max_sets(FRAMES_IN_FLIGHT as u32)
                .pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&info, None)?;
            Ok(Self { engine: engine.clone(), set_layout, layout, pipeline, pool })
        }
    }

    fn slot(&self) -> Result<Slot> {
        let (format, layout) = (vk::Format::R32G32B32A32_SFLOAT, vk::ImageLayout::GENERAL);
        let mut info = described(format, [SIDE, SIDE]);
        info.usage |= vk::ImageUsageFlags::STORAGE;
        let (time, image) = (self.engine.buffer(4)?, self.engine.image(&info, layout)?);
        let whole = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(1);
        let view = vk::ImageViewCreateInfo::default()
            .image(image.raw)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(format)
            .subresource_range(whole);
        let (device, layouts) = (&self.engine.device, [self.set_layout]);
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.pool)
            .set_layouts(&layouts);
        // SAFETY: the pool has room for a set per slot, and the writes fill its two bindings.
        unsafe {
            let view = View(device.create_image_view(&view, None)?, self.engine.clone());
            let set = device.allocate_descriptor_sets(&info)?[0];
            let [first, second] = [0, 1].map(|at| {
                vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(at)
                    .descriptor_type(BOUND[at as usize])
            });
            let buffers = [vk::DescriptorBufferInfo::default().buffer(time.raw).range(4)];
            let images =
                [vk::DescriptorImageInfo::default().image_view(view.0).image_layout(layout)];
            device.update_descriptor_sets(
                &[first.buffer_info(&buffers), second.image_info(&images)],
                &[],
            );
            Ok(Slot { frame: self.engine.frame()?, time, recording: None, _view: view, image, set })
        }
    }

    /// vkarray's own barriers order this with its work.
    fn draw(&self, slot: &Slot) {
        let (device, commands, point) =
            (&self.engine.device, slot.frame.commands, vk::PipelineBindPoint::COMPUTE);
        // SAFETY: the command buffer is being recorded.
        unsafe {
            device.cmd_bind_pipeline(commands, point, self.pipeline);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[slot.set], &[]);
            device.cmd_dispatch(commands, SIDE, 1, 1);
        }
    }
}

impl Drop for Renderer {
    fn drop(&mut self) {
        let device = &self.engine.device;
        // SAFETY: the slots have finished.
        unsafe {
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
