//! The host's images as operands and outputs.

use crate::device::kernels::named::{SHIFT, kernel};
use crate::support::engine::image::{Image, described};
use crate::support::{Host, assert_same, builder, floats, gpu, read, sampled};
use ash::vk::{self, Format, Handle, ImageLayout, ImageUsageFlags as Usage};
use std::sync::Arc;
use vkarray::embed::{HostImage, ImageInfo};
use vkarray::{
    Array, Bins, Context, DType, DeviceKind, Error, Interpolation, Padding, Reduce, Result, Slice,
};

const LAYOUT: ImageLayout = ImageLayout::TRANSFER_SRC_OPTIMAL;
const SHAPE: [usize; 3] = [9, 13, 4];

/// Small whole numbers, so that every order of adding gives the same.
fn numbers() -> Vec<f32> {
    (0..9 * 13 * 4).map(|at| (at * 7 % 23) as f32).collect()
}

fn filled(host: &Host) -> Arc<Image> {
    let image =
        host.engine.image(&described(Format::R32G32B32A32_SFLOAT, [13, 9]), LAYOUT).unwrap();
    image.write([0, 0], bytemuck::cast_slice(&numbers())).unwrap();
    image
}

fn contents(gpu: &Context, image: &Image) -> Vec<f32> {
    gpu.flush().unwrap();
    bytemuck::pod_collect_to_vec(&image.read([0, 0], 4 * numbers().len()).unwrap())
}

/// The other tests hold these calls on buffers to host references.
#[test]
fn every_sort_of_call_takes_an_image_as_it_takes_a_buffer() {
    let calls: [fn(&Array) -> Result<Array>; 21] = [
        |x| (x.flip(0)? * 2 + x.index(2, 3)?.unsqueeze(2)?).eval(),
        |x| x.sum(..),
        |x| x.max([0, 1]),
        |x| x.slice(2, ..3)?.sum(-1),
        |x| x.index(2, 1)?.argmax(0),
        |x| x.sum(Reduce::over(1).mask(x.greater(5))),
        |x| Ok(x.histogram(Bins::even(8).range(0.0, 24.0).over([0, 1]))?.0),
        |x| x.cumsum(1),
        |x| x.shift([1, -2], Padding::Wrap).eval(),
        |x| {
            x.filter(
                &x.context().array(&[1f32, 2.0, -1.0, 0.0, 3.0, 1.0], [2, 3])?,
                Padding::Reflect,
            )
        },
        |x| x.gaussian([1.0], Padding::Edge),
        |x| x.resize([18, 26], Interpolation::Linear),
        |x| x.sample(x.slice(2, ..2)? * 0.25, Interpolation::Linear, Padding::Edge).eval(),
        |x| x.sort(0),
        |x| x.median(..),
        |x| x.take_or(1, x.context().array(&[12, 0, 99], [3])?, 0).eval(),
        |x| x.less(9).nonzero()?.cut(),
        |x| x.index(2, 0)?.transpose().matmul(x.index(2, 2)?),
        |x| x.windows(1, 3, 2)?.min(-1),
        |x| {
            x.index(0, 0)?
                .index(1, 0)?
                .slice(0, ..4)?
                .searchsorted(x, vkarray::SearchSide::Left)
                .eval()
        },
        |x| Ok(x.context().eval_all([x + 1, x * 2])?[1].clone()),
    ];
    let host = Host::new(|all| all);
    let image = filled(&host);
    for kind in [DeviceKind::Cpu, DeviceKind::DiscreteGpu] {
        let gpu = builder(|r| r.kind(kind)).adopt(host.engine.lend().unwrap()).build().unwrap();
        let (wrapped, plain) =
            (gpu.wrap_image(&image.lend(), 0, 0).unwrap(), gpu.array(&numbers(), SHAPE).unwrap());
        for (_, call) in calls.iter().enumerate().filter(|&(at, _)| sampled((at, kind))) {
            assert_same(call(&wrapped), &floats(&call(&plain).unwrap()));
        }
    }
}

#[test]
fn every_algorithm_of_a_map_and_a_sum_reads_an_image_or_says_why_not() {
    let host = Host::new(|all| all);
    let (gpu, image) = (host.adopt(), filled(&host));
    let x = gpu.wrap_image(&image.lend(), 0, 0).unwrap();
    let sums: Vec<f64> = (0..4)
        .map(|channel| numbers().into_iter().skip(channel).step_by(4).map(f64::from).sum())
        .collect();
    let negated: Vec<f64> = numbers().into_iter().map(|x| f64::from(-x)).collect();
    let requests = [
        ("sum", gpu.request("sum").operand(&x).reduce([0, 1]), sums),
        ("neg", gpu.request("neg").operand(&x), negated),
    ];
    for (operation, request, expected) in requests {
        for algorithm in
            gpu.registry().algorithms(operation).unwrap().into_iter().filter(|name| sampled(name))
        {
            if let Some(result) = crate::support::pinned(&request, algorithm) {
                assert_same(Ok(result), &expected);
            }
        }
        assert!(crate::support::plan(&request).to_string().contains("image"));
    }
}

#[test]
fn a_write_to_any_view_changes_only_that() {
    type View = fn(&Array) -> Result<Array>;
    type Has = fn([usize; 3]) -> bool;
    let views: [(View, Has); 5] = [
        (|x| x.slice(0, 2..5)?.slice(1, 3..), |[y, x, _]| (2..5).contains(&y) && x >= 3),
        (|x| x.slice(2, ..3), |[_, _, channel]| channel < 3),
        (|x| x.index(0, 8)?.flip(0), |[y, ..]| y == 8),
        (|x| Ok(x.slice(1, Slice::from(1..).step(2))?.transpose()), |[_, x, _]| x % 2 == 1),
        (|x| x.slice(0, 4..4), |_| false),
    ];
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    for (view, has) in views {
        let image = filled(&host);
        view(&gpu.wrap_image(&image.lend(), 0, 0).unwrap()).unwrap().add_in_place(100).unwrap();
        let changed =
            |(at, x): (usize, f32)| if has([at / 52, at / 4 % 13, at % 4]) { x + 100.0 } else { x };
        assert_eq!(
            contents(&gpu, &image),
            numbers().into_iter().enumerate().map(changed).collect::<Vec<_>>()
        );
    }
}

#[test]
fn the_results_of_any_operation_go_into_an_image_that_they_also_read() {
    let host = Host::new(|all| all);
    let (gpu, image, mut expected) = (host.adopt(), filled(&host), numbers());
    let x = gpu.wrap_image(&image.lend(), 0, 0).unwrap();
    let stale = &x + 1;
    x.sort_in_place(-1).unwrap();
    x.cumsum_into(-1, &x).unwrap();
    gpu.eval_all_into([x.flip(2).unwrap() * 2], [&x]).unwrap();
    x.min_into(-1, &x.index(2, 0).unwrap()).unwrap();
    for pixel in expected.chunks_mut(4) {
        pixel.sort_by(f32::total_cmp);
        let up_to = |count: usize| 2.0 * pixel[..count].iter().sum::<f32>();
        pixel.copy_from_slice(&[up_to(1), up_to(3), up_to(2), up_to(1)]);
    }
    assert_eq!(contents(&gpu, &image), expected);
    assert_eq!(stale.eval().unwrap_err(), Error::StaleExpr);
    let refusal = x.assign(x.cast(DType::U8)).unwrap_err();
    assert!(matches!(refusal, Error::DTypeMismatch { .. }));
    assert!(refusal.to_string().starts_with("the value is u8"), "{refusal}");
}

#[test]
fn a_call_into_an_image_is_explained_and_timed_without_a_write() {
    let host = Host::new(|all| all);
    let (gpu, image) = (host.adopt(), filled(&host));
    let x = gpu.wrap_image(&image.lend(), 0, 0).unwrap();
    for request in [gpu.request("neg").operand(&x), gpu.request("cumsum").operand(&x).reduce(1)] {
        assert!(request.explain_into(&x).unwrap().chosen().is_some());
    }
    let timed = gpu.request("neg").operand(&x).benchmark().unwrap();
    assert!(!timed.measurements().is_empty());
    assert_eq!(contents(&gpu, &image), numbers());
}

#[test]
fn levels_and_layers_are_recorded_into_a_frame_and_left_in_their_layout() {
    let host = Host::new(|all| all);
    let info = described(Format::R32_UINT, [7, 3]).mip_levels(3).array_layers(2);
    let (gpu, image) = (host.adopt(), host.engine.image(&info, LAYOUT).unwrap());
    image.write([0, 1], bytemuck::cast_slice(&(0..21).collect::<Vec<u32>>())).unwrap();
    image.write([1, 0], &[0; 12]).unwrap();
    let wrap = |level| gpu.wrap_image(&image.lend(), level, 1).unwrap();
    let frame = host.engine.frame().unwrap();
    let calls = || {
        // The middle level is wrapped twice.
        wrap(0).windows(0, 3, 2)?.windows(1, 3, 2)?.max_into([3, 4], &wrap(1))?;
        wrap(2).assign(wrap(1).min(..)?)
    };
    let _recording = frame.record(|commands| gpu.record(commands, calls)).unwrap().unwrap();
    frame.submit().unwrap();
    frame.submit().unwrap();
    let words = |part, count: usize| {
        bytemuck::pod_collect_to_vec::<u8, u32>(&image.read(part, 4 * count).unwrap())
    };
    assert_eq!(
        [words([1, 1], 3), words([2, 1], 1), words([1, 0], 3)],
        [vec![16, 18, 20], vec![16], vec![0; 3]]
    );
}

#[test]
fn metering_a_full_hd_image_allocates_nothing_of_its_size() {
    let host = Host::new(|all| all);
    let info = described(Format::R16G16B16A16_SFLOAT, [1920, 1080]);
    let (gpu, image) = (host.adopt(), host.engine.image(&info, LAYOUT).unwrap());
    // A power of two from 1/4 to 16, in grey.
    let texels: Vec<_> = (0..1920 * 1080u32).map(|at| [((13 + at % 7) << 10) as u16; 4]).collect();
    image.write([0, 0], bytemuck::cast_slice(&texels)).unwrap();
    let x = gpu.wrap_image(&image.lend(), 0, 0).unwrap();
    let channel = |at| x.index(2, at).unwrap();
    let luminance = channel(0) * 0.2126 + channel(1) * 0.7152 + channel(2) * 0.0722;
    let mean = read::<f32>(luminance.log2().mean(..))[0];
    let expected =
        (0..1920 * 1080).map(|at| f64::from(at % 7 - 2)).sum::<f64>() / (1920.0 * 1080.0);
    assert!((f64::from(mean) - expected).abs() < 1e-6, "{mean}");
    assert!(gpu.memory_used() < 8 * 1920 * 1080 / 100, "{} bytes", gpu.memory_used());
}

#[test]
fn an_image_that_will_not_do_says_what_to_change() {
    let host = Host::new(|all| all);
    let (adopted, image) = (host.adopt(), filled(&host));
    let true_info = described(Format::R32G32B32A32_SFLOAT, [13, 9]);
    let claim = |info: vk::ImageCreateInfo<'_>, layout: ImageLayout| {
        // SAFETY: what is false of it is refused before the image is used, or only claims less.
        unsafe { HostImage::new(image.raw.as_raw(), ImageInfo::from(&info), layout.as_raw()) }
    };
    let wrap = |info, level, layer| adopted.wrap_image(&claim(info, LAYOUT), level, layer);
    let refusal = |info| wrap(info, 0, 0).unwrap_err();
    let out_of_range = |what| Error::SubresourceOutOfRange { what, index: 1, count: 1 };

    let format = "BC7_SRGB_BLOCK".to_owned();
    assert_eq!(
        refusal(true_info.format(Format::BC7_SRGB_BLOCK)),
        Error::UnsupportedFormat { format }
    );
    assert_eq!(
        refusal(true_info.samples(vk::SampleCountFlags::TYPE_4)),
        Error::Multisampled { samples: 4 }
    );
    assert!(
        refusal(true_info.image_type(vk::ImageType::TYPE_1D)).to_string().contains("2-D or 3-D")
    );
    let solid = claim(true_info.image_type(vk::ImageType::TYPE_3D), LAYOUT);
    assert!(adopted.wrap_layers(&solid, 0).unwrap_err().to_string().contains("has no layers"));
    assert!(matches!(refusal(described(true_info.format, [32768, 16384])), Error::TooLarge { .. }));
    assert_eq!(
        [wrap(true_info, 1, 0).unwrap_err(), wrap(true_info, 0, 1).unwrap_err()],
        ["level", "layer"].map(out_of_range)
    );
    assert!(
        adopted
            .wrap_image(&claim(true_info, ImageLayout::UNDEFINED), 0, 0)
            .unwrap_err()
            .to_string()
            .contains("layout")
    );
    assert!(gpu().wrap_image(&image.lend(), 0, 0).unwrap_err().to_string().contains("adopted"));

    let lacks =
        |error, name| matches!(error, Error::MissingUsage { usage, .. } if usage.starts_with(name));
    assert!(lacks(refusal(true_info.usage(Usage::TRANSFER_SRC)), "SAMPLED"));
    let unread = wrap(true_info.usage(Usage::TRANSFER_DST), 0, 0).unwrap();
    assert!(lacks(unread.sum(..).unwrap_err(), "SAMPLED"));
    assert!(lacks(
        wrap(true_info.usage(Usage::SAMPLED), 0, 0).unwrap().assign(1).unwrap_err(),
        "TRANSFER_DST"
    ));
    assert_eq!(contents(&adopted, &image), numbers());
    unread.assign(2).unwrap();
    assert_eq!(contents(&adopted, &image), vec![2.0; numbers().len()]);
}

#[test]
fn a_kernel_over_a_grid_reads_an_image_and_writes_the_same_one() {
    let host = Host::new(|all| all);
    let (gpu, image) = (host.adopt(), filled(&host));
    let x = gpu.wrap_image(&image.lend(), 0, 0).unwrap();
    let roll = kernel("grid_2d", SHIFT).border("x", Padding::Wrap).unwrap();
    let launch = gpu.launch(&roll).input("x", &x).parameter("by", [2, -1]).axes([0, 1]);
    let (pixels, places) = (numbers(), itertools::iproduct!(0..9, 0..13, 0..4));
    let expected: Vec<_> = places
        .map(|(row, column, channel)| {
            pixels[((row + 8) % 9 * 13 + (column + 2) % 13) * 4 + channel]
        })
        .collect();
    assert_eq!(read::<f32>(launch.run()), expected);
    launch.output("y", &x).run().unwrap();
    assert_eq!(contents(&gpu, &image), expected);
}
