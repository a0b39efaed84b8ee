//! Filters and resizing, at the sizes and on the devices that the conformance kit seldom meets.

use super::{MODES, by_each, jumbled};
use crate::support::{
    Gpu, assert_conforms, both_kinds, floats, gpu, pinned, plan, restricted, sampled,
};
use vkarray::{Accuracy, DType, Padding, Reduce, Request};

/// Holds each algorithm of `operation` that takes `request` to the reference, and returns their names.
fn conforming(gpu: &Gpu, operation: &str, request: &Request<'_>) -> Vec<String> {
    let expected = request.reference().unwrap();
    let check = |(name, result): (String, vkarray::Array)| {
        let wrong = result
            .to_scalars()
            .unwrap()
            .into_iter()
            .zip(&expected)
            .position(|(own, expected)| !expected.admits(own, result.dtype()));
        assert_eq!(wrong, None, "{name}: {request:?}");
        name
    };
    by_each(gpu, operation, request).into_iter().map(check).collect()
}

#[test]
fn every_filter_takes_every_mode_with_any_channels() {
    let cases: [(&[usize], &[usize]); 6] = [
        (&[37, 41], &[3, 3]),
        (&[19, 35, 4], &[2, 5]),
        (&[21, 18, 3], &[4, 3]),
        (&[13, 14, 6], &[11, 11]),
        (&[9, 11, 13], &[3, 2, 3]),
        (&[5, 90, 4], &[1, 9]),
    ];
    for (kind, gpu) in both_kinds().iter().enumerate() {
        for ((shape, taps), (mode, _)) in
            itertools::iproduct!(cases, MODES).filter(|(case, mode)| sampled((case, mode.0, kind)))
        {
            let request =
                gpu.request("filter").operand(jumbled(gpu, shape)).operand(jumbled(gpu, taps));
            let request = request.parameter("mode", mode).parameter("value", 3);
            let all = by_each(gpu, "filter", &request);
            assert_eq!(all.len(), 3 + usize::from(taps.len() == 2 && taps[0] > 1));
            assert_conforms(&request);
            all.iter().for_each(|(name, own)| {
                assert_eq!(floats(own), floats(&all[0].1), "{name}: {request:?}")
            });
        }
    }
}

#[test]
fn every_gaussian_takes_every_mode_with_any_channels() {
    let cases: [(&[usize], [f64; 2]); 3] =
        [(&[70, 75], [1.0, 1.0]), (&[33, 47, 4], [0.5, 1.5]), (&[40, 50, 3], [2.0, 0.3])];
    for (kind, gpu) in both_kinds().iter().enumerate() {
        for ((shape, sigma), (mode, _)) in itertools::iproduct!(cases, MODES)
            .filter(|(case, mode)| sampled((case.0, mode.0, kind)))
        {
            let request =
                gpu.request("gaussian").operand(jumbled(gpu, shape)).parameter("sigma", sigma);
            assert_eq!(
                conforming(gpu, "gaussian", &request.parameter("mode", mode).parameter("value", 3))
                    .len(),
                2
            );
        }
    }
}

#[test]
fn images_past_the_binding_range_go_in_bands() {
    let gpu = restricted(|r| r.max_binding_range(1 << 13).max_groups(4));
    let x = jumbled(&gpu, &[150, 20, 4]);
    for (mode, _) in MODES.into_iter().filter(|(mode, _)| sampled(("bands", mode))) {
        let of = |operation| gpu.request(operation).operand(&x).parameter("mode", mode);
        assert_eq!(
            conforming(&gpu, "filter", &of("filter").operand(jumbled(&gpu, &[4, 3]))).len(),
            4
        );
        assert_eq!(conforming(&gpu, "gaussian", &of("gaussian").parameter("sigma", 0.7)).len(), 2);
        assert_eq!(conforming(&gpu, "shift", &of("shift").parameter("by", [40, -3])).len(), 2);
        conforming(&gpu, "sample", &of("sample").operand(jumbled(&gpu, &[50, 2]) * 17.3));
    }
    for (shape, method) in itertools::iproduct!([[61, 9], [333, 20]], ["linear", "area", "nearest"])
    {
        let request =
            gpu.request("resize").operand(&x).parameter("shape", shape).parameter("method", method);
        assert_eq!(
            conforming(&gpu, "resize", &request).len(),
            if method == "nearest" { 1 } else { 2 }
        );
    }
}

#[test]
fn a_radius_of_ten_thousand_takes_work_in_proportion() {
    let gpu = gpu();
    let x = jumbled(&gpu, &[40]);
    for (mode, _) in MODES.into_iter().filter(|(mode, _)| sampled(("radius", mode))) {
        assert_conforms(
            &gpu.request("gaussian").operand(&x).parameter("sigma", 2500).parameter("mode", mode),
        );
        assert_conforms(
            &gpu.request("filter")
                .operand(&x)
                .operand(jumbled(&gpu, &[20_001]))
                .parameter("mode", mode),
        );
    }
    let image = jumbled(&gpu, &[64, 64]);
    let [short, long] = [2500, 25_000]
        .map(|sigma| plan(&gpu.request("gaussian").operand(&image).parameter("sigma", sigma)));
    assert!(
        long.dispatches() <= 10 * short.dispatches()
            && long.scratch_bytes() <= 10 * short.scratch_bytes()
    );
    // The longest kernel that registers take keeps the bound of a product, which a plain sum of ones and tenths would not.
    let long = gpu
        .request("filter")
        .operand(gpu.ones([4100], DType::F32).unwrap())
        .operand(gpu.full(0.1, [4096], DType::F32).unwrap());
    let sums = floats(&pinned(&long, "sliding").unwrap());
    assert!(sums.iter().all(
        |sum| (sum / 4096.0 / f64::from(0.1f32) - 1.0).abs() <= 96.0 * f64::from(f32::EPSILON)
    ));
}

#[test]
fn a_filter_has_the_levels_of_a_product_and_any_rank() {
    let gpu = gpu();
    let x = gpu.vector(&[1e30f32, 1.0, -1e30]);
    let request = gpu
        .request("filter")
        .operand(&x)
        .operand(gpu.vector(&[1.0f32; 3]))
        .parameter("mode", "wrap");
    assert_eq!(floats(&request.accuracy(Accuracy::Exact).run().unwrap()), [1.0; 3]);
    let (shape, taps) = ([2, 3, 2, 1, 2, 3, 2, 2], [2, 2, 1, 3, 2, 2]);
    assert_conforms(
        &gpu.request("filter").operand(jumbled(&gpu, &shape)).operand(jumbled(&gpu, &taps)),
    );
    assert_conforms(&gpu.request("gaussian").operand(jumbled(&gpu, &shape)).parameter("sigma", 1));
    let by_kernel = vkarray::autodiff::grad(&jumbled(&gpu, &taps), |kernel| {
        gpu.ones(shape, DType::F32)?.filter(kernel, Padding::Wrap)?.sum(..)
    });
    assert_eq!(floats(&by_kernel.unwrap()), [288.0; 48]);
}

#[test]
fn any_ratio_can_be_resized_along_any_axes() {
    let gpu = gpu();
    for (shape, new, method) in [
        ([2, 5000, 3], 3, "linear"),
        ([2, 5000, 3], 7, "area"),
        ([1, 40_001, 1], 40_000, "linear"),
        ([3, 2, 2], 900, "area"),
    ] {
        let request = gpu.request("resize").operand(jumbled(&gpu, &shape)).reduce(Reduce::over(1));
        conforming(&gpu, "resize", &request.parameter("shape", new).parameter("method", method));
    }
}

#[test]
fn a_constant_border_of_integers_may_be_a_float_if_the_kernel_is() {
    let gpu = gpu();
    let (x, kernel) =
        (gpu.array(&[1u8, 2], [2]).unwrap(), gpu.array(&[1f32, 0.0, 2.0], [3]).unwrap());
    assert_eq!(floats(&x.filter(&kernel, -0.5).unwrap()), [3.5, 0.0]);
}

#[test]
fn a_gpu_reads_and_writes_each_element_of_a_small_filter_once() {
    let gpu = crate::support::restricted(|r| r.kind(vkarray::DeviceKind::DiscreteGpu));
    let (x, kernel) = (gpu.zeros([1024, 1024, 4], DType::F32).unwrap(), jumbled(&gpu, &[3, 3]));
    for request in [
        gpu.request("filter").operand(&x).operand(&kernel),
        gpu.request("gaussian").operand(&x).parameter("sigma", 1),
    ] {
        let ratio = plan(&request).bytes_moved() as f64 / (4 * x.len()) as f64;
        assert!((2.0..2.1).contains(&ratio), "{request:?}: {ratio}");
    }
}
