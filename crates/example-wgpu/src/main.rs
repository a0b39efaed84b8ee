//! Auto-exposure inside a wgpu frame. wgpu renders an HDR image; in the same submission, vkarray takes
//! its log-average luminance and scales it by that.

mod bridge;

use std::error::Error;
use std::sync::Mutex;
use vkarray::{Array, DType};
use wgpu::BufferUsages as Usage;

const PIXELS: usize = 64 * 64;
const BYTES: u64 = 16 * PIXELS as u64;
const FRAMES: u32 = 100;
const WEIGHTS: [f64; 3] = [0.2126, 0.7152, 0.0722];
const MIDDLE_GREY: f64 = 0.18;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Scales the colours of RGBA pixels, so that their log-average luminance is middle grey.
fn expose(image: &Array) -> vkarray::Result<()> {
    let (red, green, blue) = (image.index(1, 0)?, image.index(1, 1)?, image.index(1, 2)?);
    let luminance = red * WEIGHTS[0] + green * WEIGHTS[1] + blue * WEIGHTS[2];
    let log_average = luminance.log().mean(..)?;
    image.slice(1, ..3)?.mul_in_place(MIDDLE_GREY / log_average.exp())
}

fn main() -> Result<()> {
    log::set_logger(&Listener).map_err(|error| error.to_string())?;
    log::set_max_level(log::LevelFilter::Warn);
    run(&Renderer::new()?)?;
    assert_eq!(*MESSAGES.lock()?, [""; 0], "the validation layer spoke");
    Ok(())
}

fn run(renderer: &Renderer) -> Result<()> {
    let gpu = bridge::adopt(&renderer.device)?;
    // SAFETY: it is a storage buffer, and each frame's pass writes it before vkarray does.
    let image = gpu.wrap(&unsafe { bridge::lend(&renderer.image)? }, [PIXELS, 4], DType::F32)?;
    let ((), exposure) = gpu.capture(|| expose(&image))?;
    for number in 0..FRAMES {
        // SAFETY: `frame` waits for the device, and the recording outlives that call.
        let (commands, _recording) = unsafe { bridge::encode(&renderer.device, &exposure)? };
        check(&renderer.frame(number, Some(commands))?);
    }
    println!("{FRAMES} frames on {}: {:?}", gpu.device().name(), gpu.counters());

    // The device is still wgpu's once the context has gone.
    drop((gpu, image, exposure));
    assert_eq!(renderer.frame(2, None)?[1], [6.0, 6.0, 6.0, 1.0]);
    Ok(())
}

/// Exposure cancels the frame's brightness, so every frame should come out the same.
fn check(pixels: &[[f32; 4]]) {
    let colour = |pixel: usize| [7, 50, 300].map(|period| (1 + pixel % period) as f64);
    let log = |pixel| colour(pixel).iter().zip(WEIGHTS).map(|(c, w)| c * w).sum::<f64>().ln();
    let scale = MIDDLE_GREY / ((0..PIXELS).map(log).sum::<f64>() / PIXELS as f64).exp();
    for (pixel, actual) in pixels.iter().enumerate() {
        let close = |(&a, c): (&f32, f64)| (f64::from(a) / (c * scale) - 1.0).abs() < 1e-5;
        assert!(actual.iter().zip(colour(pixel)).all(close) && actual[3] == 1.0, "{actual:?}");
    }
}

struct Renderer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    time: wgpu::Buffer,
    image: wgpu::Buffer,
    screen: wgpu::Buffer,
}

impl Renderer {
    fn new() -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::VULKAN,
            flags: wgpu::InstanceFlags::VALIDATION | wgpu::InstanceFlags::DEBUG,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let wanted =
            wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted))?;
        let buffer = |size, usage| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        let time = buffer(16, Usage::UNIFORM | Usage::COPY_DST);
        let image = buffer(BYTES, Usage::STORAGE | Usage::COPY_SRC);
        let screen = buffer(BYTES, Usage::MAP_READ | Usage::COPY_DST);
        // Given the text, wgpu would embed it, in a form that older validation layers complain of.
        let module = wgpu::naga::front::wgsl::parse_str(include_str!("render.wgsl"))?;
        let source = wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(module));
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let entries = [(0, &time), (1, &image)].map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        });
        let layout = &pipeline.get_bind_group_layout(0);
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        Ok(Self { device, queue, pipeline, bindings, time, image, screen })
    }

    /// Renders, runs `between`, and reads the image back.
    fn frame(&self, number: u32, between: Option<wgpu::CommandBuffer>) -> Result<Vec<[f32; 4]>> {
        self.queue.write_buffer(&self.time, 0, &number.to_le_bytes());
        let [mut render, mut present] =
            [(); 2].map(|()| self.device.create_command_encoder(&Default::default()));
        let mut pass = render.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(PIXELS as u32 / 64, 1, 1);
        drop(pass);
        present.copy_buffer_to_buffer(&self.image, 0, &self.screen, 0, BYTES);
        self.queue
            .submit([Some(render.finish()), between, Some(present.finish())].into_iter().flatten());

        self.screen.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        let pixels = bytemuck::cast_slice(&self.screen.get_mapped_range(..)?).to_vec();
        self.screen.unmap();
        Ok(pixels)
    }
}

static MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// wgpu passes the layer's messages to `log`.
struct Listener;

impl log::Log for Listener {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let text = record.args().to_string();
        // The second is wgpu's word that the layer is missing.
        if text.starts_with("VALIDATION") || text.contains("VK_LAYER_KHRONOS_validation") {
            MESSAGES.lock().unwrap().push(text);
        }
    }

    fn flush(&self) {}
}
