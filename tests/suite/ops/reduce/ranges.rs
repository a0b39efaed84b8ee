//! Reductions over ranges.

use crate::support::{assert_same, both_kinds, floats, gpu, pinned, plan, read, seed};
use fastrand::Rng;
use vkarray::autodiff::{grad, jvp};
use vkarray::{Array, DType, Error, Expr, Reduce};

const ALGORITHMS: [&str; 3] = ["ranges-short", "ranges-long", "ranges-mixed"];

/// The ranges between each of `offsets` and the next.
fn between(offsets: &Array) -> Reduce {
    Reduce::over(0).within(Expr::from(offsets).slice(0, ..-1), Expr::from(offsets).slice(0, 1..))
}

#[test]
fn an_empty_range_gives_a_result_and_no_element() {
    let gpu = gpu();
    for (x, offsets, sums) in [
        (&[3.0f32, 5.0, 7.0][..], &[0, 0, 2, 2, 3, 3][..], &[0.0, 8.0, 0.0, 7.0, 0.0][..]),
        (&[], &[0, 0, 0], &[0.0, 0.0]),
    ] {
        let request =
            gpu.request("sum").operand(gpu.vector(x)).reduce(between(&gpu.vector(offsets)));
        ALGORITHMS
            .into_iter()
            .for_each(|name| assert_same(request.clone().algorithm(name).run(), sums));
    }
    assert_same(
        gpu.vector(&[3.0f32, 5.0]).mean(between(&gpu.vector(&[0, 0, 2]))),
        &[f64::NAN, 4.0],
    );
}

#[test]
fn a_range_is_not_read_past_the_end() {
    let gpu = gpu();
    let x = gpu.vector(&[f32::NAN, 3.0, 5.0, 7.0, f32::NAN]).slice(0, 1..4).unwrap();
    let sum = |start: i64, end: i64, name| {
        gpu.request("sum")
            .operand(&x)
            .reduce(between(&gpu.vector(&[start, end])))
            .algorithm(name)
            .run()
            .unwrap()
    };
    for name in ALGORITHMS {
        for (start, end) in [(1, 9), (-1, 2), (0, 1 << 32)] {
            let sums = sum(start, end, name);
            assert!(matches!(sums.to_vec::<f32>(), Err(Error::BadRanges { .. })), "{name}");
            assert!(!floats(&sums)[0].is_nan());
        }
        let huge =
            gpu.request("sum").operand(&x).reduce(between(&gpu.vector(&[1 << 63, u64::MAX])));
        assert!(huge.algorithm(name).run().unwrap().to_vec::<f32>().is_err());
        assert_eq!([floats(&sum(2, 1, name)), floats(&sum(9, 9, name))], [[0.0]; 2]);
    }
}

#[test]
fn passing_the_bound_on_the_total_is_reported() {
    let gpu = gpu();
    let (x, starts) = (gpu.ones([1000], DType::F32).unwrap(), gpu.zeros([10], DType::I32).unwrap());
    let whole = Reduce::over(0).within(&starts, &starts + 1000);
    let refused = x.sum(whole.clone()).unwrap().to_vec::<f32>().unwrap_err();
    assert!(refused.to_string().contains("max_total"), "{refused}");
    assert_same(x.sum(whole.max_total(10_000)), &[1000.0; 10]);
}

#[test]
fn ranges_that_make_no_sense_are_refused() {
    let gpu = gpu();
    let (x, [two, three]) = (
        gpu.ones([4, 4], DType::F32).unwrap(),
        [2, 3].map(|count| gpu.zeros([count], DType::I32).unwrap()),
    );
    for reduce in [
        Reduce::over(0).within(&two, &three),
        Reduce::all().within(&two, &two),
        Reduce::over(0).within(&two, two.cast(DType::F32)),
    ] {
        assert!(x.sum(reduce).is_err());
    }
    assert!(x.median(Reduce::over(0).within(&two, &two)).is_err());
}

#[test]
fn lengths_may_differ_by_any_factor() {
    let mut rng = Rng::with_seed(seed("skewed"));
    let values = Vec::from_iter((0..300_000).map(|_| rng.i32(-99..100)));
    let mut ranges = Vec::from_iter(
        (0..3000)
            .map(|_| rng.i32(..299_000).abs() % 299_000)
            .map(|start| start..start + start % 23),
    );
    (ranges[7], ranges[2999], ranges[1500]) = (0..300_000, 5..70_001, 1000..1700);
    let of = |range: &std::ops::Range<i32>| &values[range.start as usize..range.end as usize];
    let sums = Vec::from_iter(
        ranges.iter().map(|own| of(own).iter().map(|&value| i64::from(value)).sum::<i64>()),
    );
    for gpu in both_kinds() {
        let [starts, ends] = [0, 1].map(|end| {
            gpu.vector(&Vec::from_iter(ranges.iter().map(|own| [own.start, own.end][end])))
        });
        let (x, within) = (gpu.vector(&values), Reduce::over(0).within(&starts, &ends));
        let request = gpu.request("sum").operand(&x).reduce(within.clone());
        for name in &ALGORITHMS[1..] {
            assert_eq!(pinned(&request, name).unwrap().to_vec::<i64>().unwrap(), sums, "{name}");
        }
        let first_highest = of(&ranges[2999]).iter().position(|&value| value == 99).unwrap();
        assert_eq!(read::<i64>(x.argmax(within))[2999], 5 + first_highest as i64);
    }
}

#[test]
fn only_the_elements_in_the_ranges_are_computed() {
    let gpu = gpu();
    let count = 100_000;
    let x = gpu.arange(0, count, 1, DType::I32).unwrap();
    let (start, end) = ((&x - 2).maximum(0).unsqueeze(1), (&x + 3).minimum(count).unsqueeze(1));
    let distances = (x.unsqueeze(1).unwrap() - x.unsqueeze(0).unwrap()).abs();
    let request = gpu.request("sum").operand(distances).reduce(Reduce::over(1).within(start, end));
    // All pairs would take 40 GB.
    assert!(plan(&request).scratch_bytes() < 40 << 20);
    let sums = read::<i64>(request.run());
    assert_eq!([sums[0], sums[1], sums[2], sums[99_999], sums.iter().sum()], [3, 4, 6, 3, 599_990]);
}

#[test]
fn each_of_many_lines_has_a_few_ranges_of_its_own() {
    const LINES: usize = 2003;
    let mut rng = Rng::with_seed(seed("few"));
    let points = Vec::from_iter((0..3 * 500).map(|_| rng.i32(-9..10)));
    let starts = Vec::from_iter((0..LINES * 5).map(|_| rng.i32(0..490)));
    let product =
        |at: i32| points[3 * at as usize..][..3].iter().map(|&own| i64::from(own)).product::<i64>();
    let expected = Vec::from_iter(
        starts.iter().map(|&start| (start..start + start % 11).map(product).sum::<i64>()),
    );
    for gpu in both_kinds() {
        let (points, starts) =
            (gpu.array(&points, [1, 500, 3]).unwrap(), gpu.array(&starts, [LINES, 5]).unwrap());
        let [x, y, z] = [0, 1, 2].map(|axis| points.index(2, axis).unwrap());
        assert_eq!(
            read::<i64>((x * y * z).sum(Reduce::over(1).within(&starts, &starts + &starts % 11))),
            expected
        );
    }
}

#[test]
fn derivatives_touch_only_the_ranges() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0, f32::NAN, 8.0, 4.0]);
    let within = || Reduce::over(0).within(gpu.vector(&[0, 1, 3, 4]), gpu.vector(&[2, 2, 5, 4]));
    let weights = gpu.vector(&[1.0f32, 10.0, 100.0, 1000.0]);
    assert_same(
        grad(&x, |x| (x.sum(within())? * &weights).sum(0)),
        &[1.0, 11.0, 0.0, 100.0, 100.0],
    );
    assert_same(grad(&x, |x| x.prod(within())?.sum(0)), &[2.0, 2.0, 0.0, 4.0, 8.0]);
    assert_same(grad(&x, |x| x.max(within())?.slice(0, ..3)?.sum(0)), &[0.0, 2.0, 0.0, 1.0, 0.0]);
    assert_same(grad(&x, |x| x.sum(between(&gpu.vector(&[u64::MAX, 2])))), &[0.0; 5]);
    let direction = gpu.vector(&[1.0f32, 2.0, 4.0, 8.0, 16.0]);
    assert_same(
        jvp(&x, &direction, |x| x.sum(within())).map(|both| both.1),
        &[3.0, 2.0, 24.0, 0.0],
    );
}
