//! Images that kernels store in, and images with layers or depth.

use crate::device::kernels::named::{SHIFT, kernel};
use crate::support::engine::image::{Image, described};
use crate::support::{Host, floats, sampled};
use ash::vk::{self, Format, ImageLayout, ImageUsageFlags as Usage};
use std::sync::Arc;
use vkarray::{Array, Context, DType, Interpolation::Linear, Padding, Result, Slice};

const LAYOUT: ImageLayout = ImageLayout::SHADER_READ_ONLY_OPTIMAL;

/// Formats that kernels can store in, with their channels.
fn formats(gpu: &Context) -> Vec<(Format, usize)> {
    let all = [
        Format::R32_SFLOAT,
        Format::R32G32_SFLOAT,
        Format::B10G11R11_UFLOAT_PACK32,
        Format::R32G32B32A32_SFLOAT,
    ];
    all.into_iter()
        .zip(1..)
        .filter(|&(_, channels)| channels != 3 || !super::formats::spoils_stored_halves(gpu))
        .collect()
}

/// Whole numbers that every format here holds exactly, also when they are doubled.
fn numbers(gpu: &Context, shape: &[usize]) -> Array {
    let values = Vec::from_iter((0..shape.iter().product()).map(|at: usize| (at * 7 % 13) as f32));
    gpu.array(&values, shape).unwrap()
}

fn image(host: &Host, info: vk::ImageCreateInfo<'_>, written_by: Usage) -> Arc<Image> {
    host.engine
        .image(&info.usage(Usage::SAMPLED | Usage::TRANSFER_SRC | written_by), LAYOUT)
        .unwrap()
}

fn solid(format: Format, [width, height, depth]: [u32; 3]) -> vk::ImageCreateInfo<'static> {
    described(format, [width, height]).image_type(vk::ImageType::TYPE_3D).extent(vk::Extent3D {
        width,
        height,
        depth,
    })
}

/// The dispatches of `calls`, and the bytes of the arrays that they allocate.
fn costs(gpu: &Context, calls: impl FnOnce() -> Result<()>) -> [u64; 2] {
    let before = gpu.counters();
    calls().and_then(|()| gpu.flush()).unwrap();
    let spent = gpu.counters() - before;
    [spent.dispatches, spent.allocated_bytes]
}

#[test]
fn a_kernel_stores_in_an_image_with_no_temporary() {
    type Call = fn(&Array, &Array) -> Result<()>;
    let calls: [(&str, Call); 5] = [
        ("map", |x, y| y.assign(x * 2)),
        ("flipped", |x, y| y.flip(0)?.assign(x)),
        ("stencil", |x, y| y.assign(x.shift([1, 1], Padding::Wrap) + x)),
        ("filter", |x, y| {
            x.filter_into(x.context().array(&[1f32, 0.0, 2.0, 1.0], [2, 2])?, Padding::Edge, y)
        }),
        ("resize", |x, y| x.slice(0, 1..2)?.slice(1, 1..2)?.resize_into([6, 7], Linear, y)),
    ];
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    for ((format, channels), (name, call)) in
        itertools::iproduct!(formats(&gpu), calls).filter(|(own, (name, _))| sampled((own, name)))
    {
        let stored = gpu
            .wrap_image(&image(&host, described(format, [7, 6]), Usage::STORAGE).lend(), 0, 0)
            .unwrap();
        let [x, plain] = [(); 2].map(|()| numbers(&gpu, &[6, 7, channels]));
        assert_eq!(
            costs(&gpu, || call(&x, &stored)),
            costs(&gpu, || call(&x, &plain)),
            "{name}, {format:?}"
        );
        assert_eq!(floats(&stored), floats(&plain), "{name}, {format:?}");
    }
}

#[test]
fn a_mip_chain_is_made_with_no_temporary_and_a_capture_fuses_a_map_into_an_image() {
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    let chain =
        image(&host, described(Format::R32G32B32A32_SFLOAT, [8, 4]).mip_levels(2), Usage::STORAGE)
            .lend();
    let [large, small] = [0, 1].map(|level| gpu.wrap_image(&chain, level, 0).unwrap());
    let (x, area) = (numbers(&gpu, &[4, 8, 4]), vkarray::Interpolation::Area);
    large.assign(&x).unwrap();
    assert_eq!(costs(&gpu, || large.resize_into([2, 4], area, &small)), [1, 0]);
    let expected = floats(&x.resize([2, 4], area).unwrap());
    assert_eq!(floats(&small), expected);

    let mut doubled = gpu.capture(|| small.assign(large.resize([2, 4], area)? * 2)).unwrap().1;
    assert_eq!(costs(&gpu, || doubled.replay()), [1, 0]);
    assert_eq!(floats(&small), Vec::from_iter(expected.iter().map(|x| 2.0 * x)));
    // A reduction stores single elements, so this one cannot be fused.
    let sums = || x.reshape([2, 2, 4, 2, 4])?.sum([1, 3]);
    gpu.capture(|| small.flip(2)?.assign(sums()?.flip(2)? + 1)).unwrap().1.replay().unwrap();
    assert_eq!(floats(&small), Vec::from_iter(expected.iter().map(|x| 4.0 * x + 1.0)));
}

#[test]
fn a_write_to_any_view_of_layers_or_a_volume_changes_only_that() {
    type View = fn(&Array) -> Result<Array>;
    let views: [View; 7] = [
        |x| Ok(x.clone()),
        |x| x.slice(0, 1..)?.slice(1, 1..4)?.slice(2, 2..),
        |x| x.index(0, 2),
        |x| x.index(2, 3),
        |x| x.index(0, 1)?.index(-1, 0),
        |x| x.index(-1, -1)?.slice(0, 1..),
        |x| Ok(x.slice(2, Slice::from(1..).step(2))?.transpose()),
    ];
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    let cases =
        itertools::iproduct!(formats(&gpu), [false, true], [Usage::STORAGE, Usage::TRANSFER_DST]);
    for ((format, channels), is_solid, usage) in cases.filter(|case| sampled(case)) {
        let wrapped = match is_solid {
            true => gpu.wrap_image(&image(&host, solid(format, [6, 5, 3]), usage).lend(), 0, 0),
            false => gpu.wrap_layers(
                &image(&host, described(format, [6, 5]).array_layers(3), usage).lend(),
                0,
            ),
        };
        let (wrapped, plain) = (wrapped.unwrap(), numbers(&gpu, &[3, 5, 6, channels]));
        wrapped.assign(&plain).unwrap();
        for (number, view) in views.into_iter().enumerate() {
            for whole in [&wrapped, &plain] {
                let part = view(whole).unwrap();
                part.assign(numbers(&gpu, part.shape())).unwrap();
                part.slice(0, 1..).unwrap().add_in_place(1).unwrap();
            }
            assert_eq!(
                floats(&wrapped),
                floats(&plain),
                "view {number} of {format:?}, {is_solid}, {usage:?}"
            );
        }
    }
}

#[test]
fn layers_and_depth_lie_where_the_host_has_them() {
    let host = Host::new(|all| all);
    let (gpu, both) = (host.adopt(), Usage::STORAGE | Usage::TRANSFER_DST);
    let codes = Vec::from_iter((0..2 * 3 * 4).map(|at| at * 1000 - 9000i16));
    let volume = image(&host, solid(Format::R16_SINT, [8, 6, 4]).mip_levels(2), both);
    volume.write([1, 0], bytemuck::cast_slice(&codes)).unwrap();
    let small = gpu.wrap_image(&volume.lend(), 1, 0).unwrap();
    assert_eq!((small.shape(), small.dtype()), (&[2, 3, 4, 1][..], DType::I16));

    let layered = image(&host, described(Format::R16_SINT, [4, 3]).array_layers(3), both);
    let (all, last) = (
        gpu.wrap_layers(&layered.lend(), 0).unwrap(),
        gpu.wrap_image(&layered.lend(), 0, 2).unwrap(),
    );
    all.slice(0, 1..).unwrap().assign(&small).unwrap();
    // One layer is read through a wrap of its own while it is written through that of all.
    all.index(0, 2).unwrap().assign(last.flip(0).unwrap()).unwrap();
    all.index(0, 0).unwrap().assign(&last).and_then(|()| gpu.flush()).unwrap();
    let layer = |at| bytemuck::pod_collect_to_vec::<u8, i16>(&layered.read([0, at], 24).unwrap());
    let flipped = Vec::from_iter(codes[12..].chunks(4).rev().flatten().copied());
    assert_eq!([layer(0), layer(1), layer(2)], [flipped.clone(), codes[..12].to_vec(), flipped]);
}

#[test]
fn a_kernel_over_a_grid_stores_in_an_image_of_one_channel() {
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    let y = gpu
        .wrap_image(
            &image(&host, described(Format::R32_SFLOAT, [7, 6]), Usage::STORAGE).lend(),
            0,
            0,
        )
        .unwrap();
    let (x, roll) =
        (numbers(&gpu, y.shape()), kernel("grid_2d", SHIFT).border("x", Padding::Wrap).unwrap());
    let launch = || gpu.launch(&roll).input("x", &x).parameter("by", [2, -1]).axes([0, 1]);
    assert_eq!(costs(&gpu, || launch().output("y", &y).run().map(drop)), [1, 0]);
    assert_eq!(floats(&y), floats(&launch().run().unwrap()));
}

#[test]
fn warming_up_and_tuning_a_program_leave_its_storage_image_alone() {
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    let y = gpu
        .wrap_image(
            &image(&host, solid(Format::R32G32B32A32_SFLOAT, [4, 3, 2]), Usage::STORAGE).lend(),
            0,
            0,
        )
        .unwrap();
    let x = numbers(&gpu, y.shape());
    y.assign(&x).unwrap();
    let program = || y.assign(x.gaussian([1.0], Padding::Edge)? + 1);
    gpu.warm_up(program).unwrap();
    vkarray::tune::Tuner::new(&gpu).memory_budget(0).run_program(program).unwrap();
    assert_eq!(floats(&y), floats(&x));
}
