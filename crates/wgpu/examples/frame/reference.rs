//! Checks frames against plain Rust.

use crate::headless::{self, Result};
use crate::particles::NEAR;
use crate::post::{BINS, LUMINANCE, MIDDLE_GREY, PERCENTILES, stops};
use crate::scene::Scene;
use bytemuck::{Pod, pod_collect_to_vec};
use half::f16;

const WARM_UP_FRAMES: u32 = 3;

/// Runs `frames` once warm, in which the library must build, allocate and wait for nothing, and checks the last.
pub(crate) fn run_checked(scene: &mut Scene, frames: u32) -> Result<()> {
    (0..WARM_UP_FRAMES).try_for_each(|_| scene.frame())?;
    let start = scene.particles.projected.to_vec::<f32>()?;
    let (counters, memory) = (scene.gpu.counters(), scene.gpu.memory_used());
    for _ in 0..frames {
        scene.frame()?;
        assert!(scene.exposure.latest()?.is_some(), "the exposure has not arrived");
    }
    let since = scene.gpu.counters() - counters;
    assert_eq!([since.pipelines, since.device_allocations, since.waits], [0; 3]);
    assert_eq!(scene.gpu.memory_used(), memory);
    assert!(
        frames == 0 || start != scene.particles.projected.to_vec::<f32>()?,
        "nothing has moved"
    );

    check_particles(scene)?;
    check_exposure(scene)?;
    check_pyramid(scene)
}

fn check_particles(Scene { device, queue, particles, renderer, .. }: &Scene) -> Result<()> {
    let projected: Vec<[f32; 3]> = pod_collect_to_vec(&particles.projected.to_vec::<f32>()?);
    let is_visible = |&at: &u32| {
        let [x, y, depth] = projected[at as usize];
        x.abs() < depth && y.abs() < depth && depth > NEAR
    };
    let mut visible: Vec<_> = (0..projected.len() as u32).filter(is_visible).collect();
    assert!((1..projected.len()).contains(&visible.len()), "some must be culled, and some not");
    let arguments = headless::read_through(device, queue, 16, |encoder, to| {
        encoder.copy_buffer_to_buffer(&renderer.arguments, 0, to, 0, 16);
    })?;
    assert_eq!(pod_collect_to_vec::<u8, u32>(&arguments), [4, visible.len() as u32, 0, 0]);
    assert!(particles.list.to_vec::<u32>()?.starts_with(&visible), "the list differs");
    visible.sort_by(|&a, &b| projected[b as usize][2].total_cmp(&projected[a as usize][2]));
    assert!(particles.order.to_vec::<u32>()?.starts_with(&visible), "the order differs");
    Ok(())
}

fn check_exposure(scene: &Scene) -> Result<()> {
    let hdr: Vec<[f16; 4]> = pixels(scene, &scene.renderer.hdr, 0)?;
    let bin = |pixel: &[f16; 4]| {
        let luminance: f32 =
            pixel.iter().zip(LUMINANCE).map(|(light, weight)| light.to_f32() * weight).sum();
        (1..BINS).take_while(|&bin| stops(bin).exp2() <= luminance).count()
    };
    let mut bins: Vec<_> = hdr.iter().map(bin).collect();
    bins.sort_unstable();
    let [low, high] = PERCENTILES.map(|share| f64::from(share) * bins.len() as f64);
    let weighted = |(rank, &bin): (usize, &usize)| {
        let kept = (rank as f64 + 1.0).clamp(low, high) - (rank as f64).clamp(low, high);
        kept * f64::from(stops(bin) + 0.125)
    };
    let expected = f64::from(MIDDLE_GREY)
        / (bins.iter().enumerate().map(weighted).sum::<f64>() / (high - low)).exp2();
    let exposure = f64::from(scene.exposure.latest()?.ok_or("no exposure has arrived")?[0]);
    assert!((exposure / expected - 1.0).abs() < 1e-5, "the exposure is {exposure}, not {expected}");

    for (light, shown) in hdr.iter().zip(pixels::<[u8; 4]>(scene, &scene.renderer.screen, 0)?) {
        let is_nearest = |channel: usize| {
            let exposed = light[channel].to_f64() * exposure;
            let linear = exposed / (exposed + 1.0);
            let curved = if linear > 0.003_130_8 {
                1.055 * linear.powf(1.0 / 2.4) - 0.055
            } else {
                12.92 * linear
            };
            (255.0 * curved - f64::from(shown[channel])).abs() < 0.501
        };
        assert!((0..3).all(is_nearest) && shown[3] == 255, "{light:?} is shown as {shown:?}");
    }
    Ok(())
}

fn check_pyramid(scene: &Scene) -> Result<()> {
    let (depth, pyramid) = (&scene.renderer.depth, &scene.renderer.pyramid);
    let mut finer: Vec<_> =
        pixels::<f32>(scene, depth, 0)?.into_iter().map(|depth| [depth; 2]).collect();
    let (mut width, mut height) = (depth.width() as usize, depth.height() as usize);
    for level in 0..pyramid.mip_level_count() {
        let covered = |at: usize, extent: usize| 2 * at..extent.min(2 * at + 2 + extent % 2);
        let (columns, rows) = ((width / 2).max(1), (height / 2).max(1));
        let bounds = |at: usize| {
            let under = covered(at / columns, height)
                .flat_map(|y| covered(at % columns, width).map(move |x| y * width + x));
            under.fold([1.0f32, 0.0], |[least, greatest], at| {
                [least.min(finer[at][0]), greatest.max(finer[at][1])]
            })
        };
        finer = (0..rows * columns).map(bounds).collect();
        assert!(pixels::<[f32; 2]>(scene, pyramid, level)? == finer, "level {level} differs");
        (width, height) = (columns, rows);
    }
    assert!(finer.len() == 1 && finer[0][0] < finer[0][1], "nothing was drawn");
    Ok(())
}

fn pixels<T: Pod>(scene: &Scene, texture: &wgpu::Texture, level: u32) -> Result<Vec<T>> {
    Ok(pod_collect_to_vec(&headless::read_texture(&scene.device, &scene.queue, texture, level)?))
}
