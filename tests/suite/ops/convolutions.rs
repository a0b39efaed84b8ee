//! `conv` and `conv_transpose`: the faults that other libraries have had, what they cost, and their mistakes.

use super::neighbours::jumbled;
use crate::support::{assert_all_conform, floats, gpu, pinned, plan, restricted, sampled};
use vkarray::{Array, Context, Conv, DType, DeviceKind, Error, Request};

fn array(gpu: &Context, values: &[f32], shape: &[usize]) -> Array {
    gpu.array(values, shape).unwrap()
}

/// Every algorithm that takes `request` gives `expected`, to within this share of each value. At least `fewest` take it.
fn assert_all_give(
    request: &Request<'_>,
    (gpu, operation): (&Context, &str),
    expected: &[f64],
    (tolerance, fewest): (f64, usize),
) {
    let results = Vec::from_iter(
        gpu.registry()
            .algorithms(operation)
            .unwrap()
            .into_iter()
            .filter_map(|name| Some((name.to_string(), floats(&pinned(request, name)?)))),
    );
    assert!(results.len() >= fewest, "{request:?} has only {results:?}");
    for (name, actual) in results {
        let is_close = |(a, e): (&f64, &f64)| {
            a == e || (a.is_nan() && e.is_nan()) || (a - e).abs() <= tolerance * e.abs()
        };
        assert!(
            actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
            "{name} of {request:?}: {actual:?}"
        );
    }
}

#[test]
fn the_faults_of_other_libraries_are_absent_in_one_and_two_dimensions() {
    type Row = (
        &'static str,
        &'static [f32],
        &'static [f32],
        &'static [(&'static str, i32)],
        &'static [f64],
    );
    let rows: [Row; 4] = [
        ("conv", &[1.0, 2.0, 4.0], &[3.0], &[("padding", 1)], &[0.0, 3.0, 6.0, 12.0, 0.0]),
        ("conv", &[1.0, 2.0, 4.0], &[3.0], &[("padding", 1), ("stride", 2)], &[0.0, 6.0, 0.0]),
        (
            "conv_transpose",
            &[1.0, 2.0],
            &[1.0, 10.0, 100.0],
            &[("stride", 2), ("padding", 1), ("output_padding", 1)],
            &[10.0, 102.0, 20.0, 200.0],
        ),
        (
            "conv_transpose",
            &[1.0, 2.0],
            &[1.0, 10.0],
            &[("stride", 2), ("dilation", 3)],
            &[1.0, 0.0, 2.0, 10.0, 0.0, 20.0],
        ),
    ];
    let gpu = gpu();
    for (number, (operation, x, weights, parameters, expected)) in rows.into_iter().enumerate() {
        for (count, axis) in
            [(1, 0), (2, 0), (2, 1)].into_iter().filter(|own| sampled((number, own)))
        {
            let along = |value, usual| {
                Vec::from_iter((0..count).map(|at| if at == axis { value } else { usual }))
            };
            let laid =
                |values: &[f32]| {
                    array(
                        &gpu,
                        values,
                        &Vec::from_iter([1, 1].into_iter().chain(
                            along(values.len() as i32, 1).into_iter().map(|own| own as usize),
                        )),
                    )
                };
            let request = gpu.request(operation).operand(laid(x)).operand(laid(weights));
            let request = parameters.iter().fold(request, |request, &(name, value)| {
                request.parameter(name, along(value, i32::from(!name.ends_with("padding"))))
            });
            assert_all_give(&request, (&gpu, operation), expected, (0.0, 3));
        }
    }
    for shape in [&[1][..], &[1, 1]] {
        let (x, weights) = (
            array(&gpu, &[1.0, 10.0], &[&[1, 2], shape].concat()),
            array(&gpu, &[1.0, 2.0, 3.0, 4.0], &[&[4, 1], shape].concat()),
        );
        let request = gpu.request("conv").operand(x).operand(weights).parameter("groups", 2);
        assert_all_give(&request, (&gpu, "conv"), &[1.0, 2.0, 30.0, 40.0], (0.0, 4));
    }
}

#[test]
fn the_gradient_keeps_what_the_stride_leaves_over() {
    let gpu = gpu();
    for (shape, taps) in [(&[1, 1, 6][..], &[1, 1, 3][..]), (&[1, 1, 6, 1], &[1, 1, 3, 1])] {
        let (x, weights) = (jumbled(&gpu, shape), array(&gpu, &[1.0, 10.0, 100.0], taps));
        let slopes =
            vkarray::autodiff::grad(&x, |x| x.conv(&weights, Conv::new().stride(2))?.sum(..));
        assert_eq!(floats(&slopes.unwrap()), [1.0, 10.0, 101.0, 10.0, 100.0, 0.0]);
    }
}

#[test]
fn winograds_tiles_are_right_at_the_edges_in_f16_and_beside_nan() {
    let gpu = gpu();
    let counting = |first, shape: &[usize]| {
        array(
            &gpu,
            &Vec::from_iter((first..).take(shape.iter().product()).map(|own| own as f32)),
            shape,
        )
    };
    let (ones, mut spoilt) = (gpu.ones([1, 1, 3, 3], DType::F32).unwrap(), [1.0; 81]);
    (spoilt[0], spoilt[80]) = (f32::NAN, f32::NEG_INFINITY);
    let of_spoilt = Vec::from_iter(
        (0..49).map(|at| [f64::NAN, 9.0, f64::NEG_INFINITY][usize::from(at > 0) + at / 48]),
    );
    let halves = |value, side| gpu.full(value, [1, 1, side, side], DType::F16).unwrap();
    let cases = [
        (
            counting(0, &[1, 1, 5, 7]),
            counting(1, &[1, 1, 3, 3]),
            Vec::from_iter((0..15).map(|at| f64::from(492 + 315 * (at / 5) + 45 * (at % 5)))),
        ),
        (halves(16384.0, 6), halves(0.0625, 3), vec![9216.0; 16]),
        (array(&gpu, &spoilt, &[1, 1, 9, 9]), ones, of_spoilt),
    ];
    let has_room = gpu.device().max_bindings() >= 8;
    for (x, weights, expected) in &cases {
        let request = gpu.request("conv").operand(x).operand(weights);
        assert_all_give(&request, (&gpu, "conv"), expected, (0.0, 4 + usize::from(has_room)));
        let in_large_tiles = request.variant(vkarray::extend::Variant::default().with("TILE", 4));
        assert_all_give(&in_large_tiles, (&gpu, "conv"), expected, (2e-6, has_room.into()));
    }
}

#[test]
fn every_algorithm_takes_channels_last_and_more_than_a_binding() {
    let small = restricted(|r| r.max_binding_range(1 << 13));
    for (gpu, is_last) in [(&*gpu(), true), (&*small, false), (&*small, true)] {
        let laid = |shape: [usize; 4]| match is_last {
            true => {
                jumbled(gpu, &[0, 2, 3, 1].map(|axis| shape[axis])).permute([0, 3, 1, 2]).unwrap()
            }
            false => jumbled(gpu, &shape),
        };
        for (operation, groups) in [("conv", 1), ("conv", 4), ("conv_transpose", 1)]
            .into_iter()
            .filter(|own| sampled((own, is_last)))
        {
            let request = gpu
                .request(operation)
                .operand(laid([2, 4, 30, 21]))
                .operand(laid([4, 4 / groups, 3, 3]))
                .operand(jumbled(gpu, &[4]));
            let stride = if operation == "conv" { 1 } else { 2 };
            assert_all_conform(
                gpu,
                operation,
                &request
                    .parameter("groups", groups)
                    .parameter("padding", 1)
                    .parameter("stride", stride),
            );
        }
    }
}

#[test]
fn patches_are_never_stored_and_take_the_bias_and_an_epilogue_in_one_kernel() {
    for kind in [DeviceKind::Cpu, DeviceKind::DiscreteGpu] {
        let gpu = restricted(|r| r.kind(kind));
        let [x, weights, bias] =
            [&[2, 5, 17, 16][..], &[40, 5, 3, 3], &[40]].map(|shape| jumbled(&gpu, shape));
        let layer =
            || x.conv(&weights, Conv::new().bias(&bias).stride(2).padding(1))?.relu().eval();
        let (y, mut sequence) = gpu.capture(layer).unwrap();
        let before = gpu.counters();
        sequence.replay().and_then(|()| gpu.sync()).unwrap();
        assert_eq!((gpu.counters() - before).dispatches, 1);
        assert_eq!(floats(&y), floats(&layer().unwrap()));
        assert_eq!(plan(&gpu.request("conv").operand(&x).operand(&weights)).scratch_bytes(), 0);
    }
}

#[test]
fn frozen_weights_are_transformed_once_and_others_at_every_run() {
    let gpu = gpu();
    let [x, weights] = [[1, 4, 6, 6], [4, 4, 3, 3]].map(|shape| jumbled(&gpu, &shape));
    let request =
        |weights: &Array| gpu.request("conv").operand(&x).operand(weights).algorithm("winograd");
    if gpu.device().max_bindings() < 8 {
        return assert!(request(&weights).run().is_err());
    }
    let [frozen, negated] =
        [weights.frozen(), (-&weights).eval().unwrap().frozen()].map(Result::unwrap);
    let replayed = |weights: &Array| {
        let (y, mut sequence) = gpu.capture(|| request(weights).run()).unwrap();
        let before = gpu.sync().map(|()| gpu.counters()).unwrap();
        sequence.replay().unwrap();
        (floats(&y), (gpu.counters() - before).dispatches)
    };
    let (expected, dispatches) = replayed(&weights);
    assert_eq!(
        [replayed(&frozen), replayed(&frozen)],
        [(); 2].map(|()| (expected.clone(), dispatches - 1))
    );
    assert_eq!(replayed(&negated).0, Vec::from_iter(expected.iter().map(|own| -own)));
    assert_eq!(frozen.index(0, 0).unwrap().assign(0), Err(Error::NotWritable));
    let (alias, _) = vkarray::autodiff::vjp(&frozen, Ok).unwrap();
    assert_eq!(alias.assign(0), Err(Error::NotWritable));
    assert!(gpu.capture(|| weights.frozen()).unwrap_err().to_string().contains("frozen"));
}

#[test]
fn factors_of_f16_give_an_f32_that_was_never_rounded_to_f16() {
    let gpu = gpu();
    let x = gpu.array(&[300.0f32, 1.0], [1, 1, 2]).unwrap().cast(DType::F16).eval().unwrap();
    let request = gpu.request("conv").operand(&x).operand(&x).dtype(DType::F32);
    assert_all_give(&request, (&gpu, "conv"), &[90001.0], (0.0, 4));
    assert_eq!(floats(&x.conv(&x, Conv::new().dtype(DType::F32)).unwrap()), [90001.0]);
}

#[test]
fn a_mistake_is_an_error_that_gives_the_numbers() {
    let gpu = gpu();
    let refusal = |is_transposed, [x, weights]: [&[usize]; 2], options| {
        let [x, weights] = [x, weights].map(|shape| gpu.splat(1, shape, DType::F32).unwrap());
        if is_transposed { x.conv_transpose(weights, options) } else { x.conv(weights, options) }
            .unwrap_err()
            .to_string()
    };
    let usual = [&[1, 4, 8][..], &[4, 4, 3]];
    let cases = [
        (
            refusal(false, [&[1, 1, 3], &[1, 1, 4]], Conv::new().stride(2)),
            "spans 4 elements, and the padded input has only 3",
        ),
        (refusal(false, [&[1, 1, 9, 3], &[1, 1, 1, 4]], Conv::new().stride(2)), "on axis 3"),
        (refusal(false, [&[1, 3, 8], &[4, 4, 3]], Conv::new()), "has 3 channels"),
        (refusal(false, usual, Conv::new().groups(3)), "4 channels do not divide into 3 groups"),
        (refusal(false, usual, Conv::new().groups(0)), "groups"),
        (refusal(false, usual, Conv::new().stride(0)), "the stride is 0"),
        (refusal(true, usual, Conv::new().dilation(0)), "the dilation is 0"),
        (refusal(false, usual, Conv::new().stride([1, 2])), "2 values, for 1 spatial axes"),
        (
            refusal(true, usual, Conv::new().stride(2).output_padding(2)),
            "is 2, and must be below the stride, 2",
        ),
        (refusal(true, usual, Conv::new().padding(6)), "takes 12 elements off a result of only 10"),
        (refusal(true, usual, Conv::new().stride(1 << 30)), "extent"),
        (refusal(false, [&[4, 8], &[4, 3]], Conv::new()), "[4, 8]"),
        (refusal(false, usual, Conv::new().bias(jumbled(&gpu, &[3]))), "must have shape [4]"),
    ];
    for (message, expected) in cases {
        assert!(message.contains(expected), "{message}");
    }
}

/// A GPU takes Winograd's algorithm only from a profile.
#[test]
fn resnet18_takes_few_dispatches_and_the_memory_of_three_activations() {
    let gpu = restricted(|r| r.kind(DeviceKind::DiscreteGpu));
    if gpu.device().max_bindings() < 8 || !sampled("resnet18") {
        return;
    }
    let [input, all] =
        [3 * 224 * 224, 9 * 512 * 512].map(|len| gpu.zeros([len], DType::F32).unwrap());
    let weights =
        |shape: &[usize]| all.slice(0, ..shape.iter().product::<usize>() as isize)?.reshape(shape);
    let conv = |x: &Array, channels, taps: usize, stride: usize| {
        x.conv(
            weights(&[channels, x.shape()[1], taps, taps])?,
            Conv::new().bias(weights(&[channels])?).stride(stride).padding(taps / 2),
        )
    };
    let network = || {
        let padded = conv(&input.reshape([1, 3, 224, 224])?, 64, 7, 2)?
            .relu()
            .pad(2, [1, 1], 0)?
            .pad(3, [1, 1], 0)?;
        let mut x = padded.windows(2, 3, 2)?.windows(3, 3, 2)?.max([4, 5])?;
        for channels in [64, 64, 128, 128, 256, 256, 512, 512] {
            let stride = channels / x.shape()[1];
            let inner = conv(&x, channels, 3, stride)?.relu().eval()?;
            let kept = if stride == 1 { x } else { conv(&x, channels, 1, stride)? };
            x = (conv(&inner, channels, 3, 1)? + kept).relu().eval()?;
        }
        (x.mean([2, 3])?.matmul(weights(&[1000, 512])?.transpose())? + weights(&[1000])?).eval()
    };
    let explanation = gpu.capture(network).unwrap().1.explain();
    assert!(explanation.dispatches() <= 30, "{explanation}");
    assert!(explanation.temporary_bytes() <= 3 * 4 * 64 * 112 * 112, "{explanation}");
}

#[test]
fn an_exact_sum_of_half_floats_meets_its_bias_before_it_is_rounded_to_them() {
    let gpu = gpu();
    let half = |values: &[f32], shape: &[usize]| {
        array(&gpu, values, shape).cast(DType::BF16).eval().unwrap()
    };
    // The sum is 1 + 2⁻⁹, which bf16 would round to 1.
    let request = gpu
        .request("conv")
        .operand(half(&[1.0, 1.0 / 512.0], &[1, 1, 2]))
        .operand(half(&[1.0, 1.0], &[1, 1, 2]))
        .operand(half(&[-1.0], &[1]))
        .accuracy(vkarray::Accuracy::Exact);
    assert_eq!(floats(&request.run().unwrap()), [1.0 / 512.0]);
    assert_eq!(request.reference().unwrap()[0].value().to_f64(), 1.0 / 512.0);
}
