//! Building pipelines ahead of time, over ranges of sizes and on several threads, and forbidding builds.

use crate::support::engine::image::described;
use crate::support::{Host, gpu, read, thinned};
use ash::vk::{self, Format, Handle, ImageLayout};
use vkarray::conformance::PlainCall;
use vkarray::embed::{HostImage, ImageInfo};
use vkarray::{Array, Context, DType, DeviceKind, Error, Result, Sort, WarmUp};

fn is_lavapipe(gpu: &Context) -> bool {
    gpu.device().name().contains("llvmpipe")
}

/// Whether the driver compiles a pipeline only at its first dispatch.
fn compiles_late(gpu: &Context) -> bool {
    is_lavapipe(gpu) && std::env::var_os("VKARRAY_TEST_MODEL").is_none()
}

#[test]
fn warming_up_runs_nothing_and_leaves_nothing_to_build() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 9.0]);
    let calls = || x.assign(x.sqrt()).and_then(|()| x.var(..));
    let earlier = x.sqrt();
    // The calls come often enough for their plans to be kept, if a warm-up did that.
    gpu.warm_up(|| (0..3).try_for_each(|_| calls().map(drop))).unwrap();
    assert!(earlier.explain().is_ok(), "it made an expression stale");
    let warm = gpu.counters();
    assert_eq!((warm.dispatches, warm.pipelines), (0, 2));
    assert_eq!(warm.submissions, if compiles_late(&gpu) { 2 } else { 0 });
    gpu.warm_up(calls).unwrap();
    let variance = calls();
    let since = gpu.counters() - warm;
    assert_eq!([since.pipelines, since.device_allocations, since.submissions], [0; 3]);
    assert_eq!(read::<f32>(variance), [2.0]);
}

#[test]
fn a_sequence_is_warmed_up_and_none_of_its_arrays_changes() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 9.0]);
    let (sum, mut sequence) = gpu.capture(|| x.mul_in_place(2).and_then(|()| x.sum(..))).unwrap();
    let later = &x + 1;
    sequence.warm_up().and_then(|()| sequence.warm_up()).unwrap();
    let warm = gpu.counters();
    assert_eq!((warm.dispatches, warm.submissions), (0, if compiles_late(&gpu) { 2 } else { 0 }));
    assert_eq!(
        (read::<f32>(later.eval()), sum.item::<f32>()),
        (vec![2.0, 10.0], Err(Error::OnlyRecorded))
    );
    assert!(matches!(gpu.capture(|| sequence.warm_up()), Err(Error::InvalidArgument { .. })));
    sequence.replay().unwrap();
    assert_eq!(sum.item(), Ok(20.0f32));
}

/// The layer would object if the warm-up took the image to be in the layout that its host has yet to put it in.
#[test]
fn a_warm_up_leaves_the_images_of_its_calls_alone() {
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    for format in [Format::R8G8B8A8_UNORM, Format::R32_UINT] {
        let image = host.engine.image(&described(format, [4, 4]), ImageLayout::GENERAL).unwrap();
        let info = ImageInfo::new(format.as_raw(), 4, 4, vk::ImageUsageFlags::SAMPLED.as_raw());
        // SAFETY: no work on the image is run.
        let later = unsafe {
            HostImage::new(image.raw.as_raw(), info, ImageLayout::TRANSFER_SRC_OPTIMAL.as_raw())
        };
        let wrapped = gpu.wrap_image(&later, 0, 0).unwrap();
        gpu.warm_up(|| wrapped.max(..)).unwrap();
    }
    // One for each pipeline, and one for each format. A host's device never passes for a model.
    assert_eq!(gpu.counters().submissions, if is_lavapipe(&gpu) { 4 } else { 0 });
}

#[test]
fn a_call_that_needs_a_forbidden_build_is_named_and_changes_nothing() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 9.0]);
    x.sum(..).unwrap();
    gpu.forbid_builds(true);
    let name = |result: Result<()>| match result {
        Err(Error::BuildForbidden { call, .. }) => call,
        other => panic!("{other:?}"),
    };
    assert_eq!(name(x.mul_in_place(2)), "mul of f32 [2] -> f32 [2]");
    assert!(name(x.matmul(&x).map(drop)).starts_with("matmul of f32 [2], f32 [2]"));
    assert!(name(gpu.capture(|| x.max(..)).map(drop)).starts_with("max of f32 [2]"));
    assert_eq!(name(gpu.eval_all([&x + 1, &x - 1]).map(drop)), "eval_all");
    assert_eq!((read::<f32>(x.sum(..)), gpu.counters().pipelines), (vec![10.0], 1));

    gpu.warm_up(|| x.max(..)).unwrap();
    assert_eq!(read::<f32>(x.max(..)), [9.0]);
    gpu.forbid_builds(false);
    assert_eq!(read::<f32>(x.min(..)), [1.0]);
}

#[test]
fn threads_share_a_warm_up_and_no_pipeline_is_built_twice() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 9.0]);
    let calls = || Ok([x.sum(..)?, x.max(..)?, x.min(..)?, x.prod(..)?, x.mean(..)?]);
    let warm_up = WarmUp::new(&gpu).calls(calls).unwrap();
    assert_eq!((warm_up.remaining(), gpu.counters().pipelines), (5, 0));
    std::thread::scope(|threads| {
        (0..3).for_each(|_| drop(threads.spawn(|| warm_up.build().unwrap())));
        assert_eq!(
            calls().unwrap().map(|result| result.item::<f32>().unwrap()),
            [10.0, 9.0, 1.0, 9.0, 5.0]
        );
    });
    assert_eq!((warm_up.remaining(), gpu.counters().pipelines), (0, 5));
}

/// A size from 1 to `most`. Half of them are even in their logarithms, so that small ones come too.
fn random_size(rng: &mut fastrand::Rng, most: usize) -> usize {
    if rng.bool() { rng.usize(1..=most) } else { (most as f64).powf(rng.f64()) as usize }
}

#[test]
fn a_frame_builds_nothing_while_its_count_changes() {
    const MOST: usize = 1_000_000;
    let gpu = gpu();
    let (all, camera) =
        (gpu.ones([MOST, 3], DType::F32).unwrap(), gpu.ones([3, 3], DType::F32).unwrap());
    let frame = |count: usize| {
        let seen = all.slice(0, ..count as isize)?.matmul(&camera)?;
        let depth = seen.index(1, 2)?;
        depth.greater(0.25).nonzero()?;
        depth.argsort(Sort::along(0).descending())?;
        seen.sum(0)
    };
    let warm_up = WarmUp::new(&gpu).sizes(1..=MOST, frame).unwrap();
    let (listed, mut rng) = (warm_up.remaining(), fastrand::Rng::with_seed(8));
    let mut counts = std::iter::repeat_with(|| random_size(&mut rng, MOST)).take(200);
    assert_eq!(
        counts.try_fold(warm_up, |all, count| all.calls(|| frame(count))).unwrap().remaining(),
        listed
    );

    WarmUp::new(&gpu).sizes(60..=70, frame).unwrap().build().unwrap();
    gpu.forbid_builds(true);
    (60..=70).for_each(|count| assert_eq!(read::<f32>(frame(count)), [3.0 * count as f32; 3]));
}

#[test]
fn a_range_of_sizes_finds_the_pipelines_of_every_operation() {
    const MOST: usize = 300_000;
    let mut rng = fastrand::Rng::with_seed(9);
    for kind in [DeviceKind::Cpu, DeviceKind::DiscreteGpu] {
        let gpu = crate::support::restricted(|all| all.kind(kind));
        let registry = gpu.registry();
        let is_wanted =
            |name: &&str| *name == "add" || !registry.signature(name).unwrap().is_elementwise();
        for (operation, width, axis) in itertools::iproduct!(
            registry.operations().into_iter().filter(is_wanted),
            [1, 3],
            [0, 1]
        ) {
            let call = |size: usize| -> Result<Vec<Array>> {
                let call = PlainCall::new(&gpu, operation, &[size, width], DType::F32, axis)?;
                let results = call
                    .request(&gpu, |input| gpu.splat(0, &input.shape, input.dtype))?
                    .shapes_and_dtypes()?;
                let elements: usize = results[0].0.iter().product();
                Error::check_limit("a result", elements as u128, 16 * MOST as u64)?;
                call.request(&gpu, |input| gpu.zeros(&input.shape, input.dtype))?.run_all()
            };
            let is_valid = |size| WarmUp::new(&gpu).calls(|| call(size)).is_ok();
            if !thinned(24, (operation, width, axis, kind)) || !is_valid(2) || !is_valid(MOST) {
                continue;
            }
            let mut warm_up = WarmUp::new(&gpu).sizes(2..=MOST, call).unwrap();
            let listed = warm_up.remaining();
            for size in std::iter::repeat_with(|| random_size(&mut rng, MOST).max(2)).take(3000) {
                warm_up = warm_up.calls(|| call(size)).unwrap();
                assert_eq!(
                    warm_up.remaining(),
                    listed,
                    "{operation} of [{size}, {width}] along {axis} on a {kind:?}"
                );
            }
        }
    }
}
