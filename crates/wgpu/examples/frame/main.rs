//! One real frame, drawn off screen. 100000 particles step, are culled, compacted, sorted and drawn indirectly; the picture
//! is metered and tone-mapped; and the depth buffer becomes a pyramid. Only the drawing has a shader of its own.
//!
//! ```sh
//! cargo run --release -p vkarray-wgpu --example frame -- [FILE.png] [FRAMES] [--profile] [--trace=FILE.json]
//! ```
//!
//! `--profile` prints where the time of one more frame goes, and `--trace` saves that for Perfetto.

mod headless;
mod particles;
mod post;
mod reference;
mod renderer;
mod scene;

const PARTICLES: usize = 100_000;
const SIZE: [u32; 2] = [801, 451];

fn main() -> headless::Result<()> {
    let (options, arguments): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let (mut prints_profile, mut trace, mut arguments) = (false, None, arguments.into_iter());
    for option in &options {
        match option.strip_prefix("--trace=") {
            Some(path) => trace = Some(path),
            None if option == "--profile" => prints_profile = true,
            None => {
                return Err(format!("`{option}` is neither --profile nor --trace=FILE.json").into());
            }
        }
    }
    let path = arguments.next().unwrap_or_else(|| "frame.png".to_owned());
    let frames = arguments.next().map_or(Ok(10), |frames| frames.parse())?;

    let mut scene = scene::Scene::new(headless::open()?, PARTICLES, SIZE)?;
    reference::run_checked(&mut scene, frames)?;
    let (device, bytes) = (scene.gpu.device().name(), scene.gpu.memory_used());
    println!(
        "{frames} frames on {device}, in {bytes} bytes, at an exposure of {:?}",
        scene.exposure.latest()?
    );

    let pixels = headless::read_texture(&scene.device, &scene.queue, &scene.renderer.screen, 0)?;
    let mut png = png::Encoder::new(std::fs::File::create(&path)?, SIZE[0], SIZE[1]);
    png.set_color(png::ColorType::Rgba);
    png.write_header()?.write_image_data(&pixels)?;
    println!("the last is in {path}");

    if prints_profile || trace.is_some() {
        let profiler = scene.gpu.profiler()?;
        scene.frame()?;
        let timeline = profiler.stop()?.wait()?;
        if prints_profile {
            println!("\n{timeline}");
        }
        trace.map(|path| std::fs::write(path, timeline.to_chrome_trace())).transpose()?;
    }

    drop(scene);
    assert_eq!(headless::messages(), [""; 0], "the validation layer spoke");
    Ok(())
}
