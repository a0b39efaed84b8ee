//! Random numbers. A statistic may lie five of its standard errors from what it should be.

use crate::support::{both_kinds, floats, gpu, read, restricted, sampled};
use vkarray::DType::{self, BF16, F16, F32, F64, I64, U8, U32, U64};
use vkarray::extend::{Estimate, Variant};
use vkarray::{Error, Expr, Random, Slice};

const COUNT: usize = 1 << 20;

fn elements(draw: &Expr) -> Vec<f64> {
    floats(&draw.eval().unwrap())
}

#[track_caller]
fn assert_mean(values: impl Iterator<Item = f64>, mean: f64, variance: f64) {
    let found = values.sum::<f64>() / COUNT as f64;
    assert!(
        (found - mean).abs() < 5.0 * (variance / COUNT as f64).sqrt(),
        "{found}, and not {mean}"
    );
}

#[track_caller]
fn assert_share(values: &[f64], holds: impl Fn(f64) -> bool, share: f64) {
    assert_mean(values.iter().map(|&x| f64::from(holds(x))), share, share * (1.0 - share));
}

/// Random123's. No array is long enough for its counter of all ones, so that goes straight to the kernel's function.
#[test]
fn philox_gives_its_known_answers() {
    let gpu = gpu();
    assert_eq!(
        gpu.random(0).random_bits([4]).to_vec::<u32>().unwrap(),
        [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]
    );
    assert_eq!(
        gpu.random(0).uniform([], F32).item::<f32>().unwrap(),
        0x66_27e8 as f32 / 16_777_216.0
    );

    let shaders = Box::leak(Box::new([crate::support::shader(include_str!(
        "../../../glsl/random/philox.comp"
    ))]));
    let typing = vkarray::extend::Typing::Fixed { arguments: &[U64, U64, U64, U32], result: U32 };
    let philox = Box::leak(Box::new(vkarray::extend::Function::new(
        "philox",
        4,
        typing,
        shaders,
        |x, _| x[0],
    )));
    let block = |given: [u64; 3]| {
        Expr::apply(philox, given.map(Expr::from).into_iter().chain([gpu.indices([4])]))
            .to_vec::<u32>()
            .unwrap()
    };
    assert_eq!(block([u64::MAX; 3]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    assert_eq!(
        block([0x85a3_08d3_243f_6a88, 0x0370_7344_1319_8a2e, 0x299f_31d0_a409_3822]),
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
    );
}

#[test]
fn no_walk_split_or_view_changes_a_value() {
    let (seed, stream, shape) = (u64::MAX - 1, 1 << 40, [33, 132]);
    let small = restricted(|r| r.max_binding_range(4096).max_groups(3).max_group_size(128));
    for gpu in both_kinds().into_iter().chain([small]) {
        let request = gpu
            .request("random_bits")
            .parameter("shape", shape)
            .parameter("seed", seed)
            .parameter("stream", stream);
        let expected: Vec<_> = request
            .reference()
            .unwrap()
            .iter()
            .map(|word| word.value().to_integer() as u32)
            .collect();
        let draw = gpu.random(seed).at_stream(stream).random_bits(shape);
        assert_eq!(read::<u32>(request.run()), expected);
        let pinned = gpu.request("map").operand(&draw).algorithm("broadcast-wide");
        assert_eq!(read::<u32>(pinned.variant(Variant::default().with_group(32)).run()), expected);
        assert_eq!(
            read::<u64>(draw.sum(0))[5],
            expected.iter().skip(5).step_by(132).map(|&word| u64::from(word)).sum::<u64>()
        );
        assert_eq!(
            draw.index(0, 1).slice(0, Slice::from(1..8).step(-3)).to_vec::<u32>().unwrap(),
            [139, 136, 133].map(|at| expected[at])
        );
        assert_eq!(
            read::<u32>(draw.take(1, gpu.vector(&[7, 2])).eval())[2..4],
            [expected[139], expected[134]]
        );
    }
}

#[test]
fn every_dtype_agrees_with_the_host() {
    let gpu = gpu();
    let all = [
        ("uniform", F16),
        ("uniform", BF16),
        ("uniform", F64),
        ("normal", F16),
        ("normal", F64),
        ("integers", U8),
        ("permutation", U32),
    ];
    for (name, dtype) in all.into_iter().filter(|&key| sampled(key)) {
        let request =
            gpu.request(name).parameter("shape", 9001).reduce(vkarray::Reduce::all().dtype(dtype));
        let request = if name == "integers" { request.parameter("high", 256) } else { request };
        let (result, expected) =
            (request.run().unwrap().to_scalars().unwrap(), request.reference().unwrap());
        assert!(
            result
                .iter()
                .zip(&expected)
                .all(|(&x, expected): (_, &Estimate)| expected.admits(x, dtype)),
            "{name} {dtype}"
        );
        // Among so many half floats, some would have been rounded up.
        assert!(name != "uniform" || result.iter().all(|x| (0.0..1.0).contains(&x.to_f64())));
    }
}

#[test]
fn uniform_values_fill_their_range_evenly() {
    let values = elements(&gpu().random(1).uniform([COUNT], F32));
    let mut counts = [0.0f64; 1024];
    values.iter().for_each(|x| counts[(x * 1024.0) as usize] += 1.0);
    let chi_squared: f64 = counts.iter().map(|count| (count - 1024.0).powi(2) / 1024.0).sum();
    assert!((chi_squared - 1023.0).abs() < 5.0 * 2046f64.sqrt(), "{chi_squared}");
}

#[test]
fn normal_values_have_the_moments_and_the_tails() {
    let values = elements(&gpu().random(2).normal([COUNT], F32));
    for (power, moment, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)]
    {
        assert_mean(values.iter().map(|x| x.powi(power)), moment, variance);
    }
    for (beyond, share) in [(1.0, 0.158_655_25), (3.0, 1.349_898e-3), (4.0, 3.167_124e-5)] {
        assert_share(&values, |x| x > beyond, share);
        assert_share(&values, |x| x < -beyond, share);
    }
}

/// A search found the elements of stream 0 under seed 0 whose words are all zeros and all ones.
#[test]
fn the_ends_of_the_words_give_finite_values_below_one() {
    let gpu = gpu();
    let [words, uniform, normal] = [0, 1, 2].map(|kind| {
        let (mut random, shape) = (gpu.random(0), [1 << 40]);
        match kind {
            0 => random.random_bits(shape),
            1 => random.uniform(shape, F32),
            _ => random.normal(shape, F32),
        }
    });
    let at = |draw: &Expr, index| elements(&draw.index(0, index))[0];
    let (zeros, ones) = (5_992_377_491, 6_153_212_237);
    assert_eq!((at(&words, zeros), at(&words, ones)), (0.0, u32::MAX.into()));
    assert!(
        at(&uniform, ones) < 1.0 && at(&normal, zeros).is_finite() && at(&normal, ones).is_finite()
    );
}

#[test]
fn streams_seeds_and_neighbours_are_independent() {
    let gpu = gpu();
    let mut random = gpu.random(3);
    let draws = [
        random.uniform([COUNT + 4], F32),
        random.uniform([COUNT], F32),
        gpu.random(4).uniform([COUNT], F32),
    ];
    let [first, next_stream, next_seed] = draws.each_ref().map(elements);
    assert_eq!(random.stream(), 2);
    for other in [&next_stream, &next_seed, &first[1..], &first[4..]] {
        assert_mean(
            first[..COUNT].iter().zip(other).map(|(a, b)| (a - 0.5) * (b - 0.5)),
            0.0,
            1.0 / 144.0,
        );
    }
}

#[test]
fn integers_have_no_bias_at_any_width() {
    let mut random = gpu().random(5).at_stream(9);
    let bytes = elements(&random.integers(0..192, [COUNT], U8));
    assert_share(&bytes, |x| x < 64.0, 1.0 / 3.0);
    assert!(bytes.contains(&0.0) && bytes.contains(&191.0) && !bytes.contains(&192.0));
    let wide = random.integers(i64::MIN..1 << 62, [COUNT], I64).to_vec::<i64>().unwrap();
    assert_share(&wide.iter().map(|&x| x as f64).collect::<Vec<_>>(), |x| x >= 0.0, 1.0 / 3.0);
    assert_share(
        &wide.iter().map(|x| x.rem_euclid(3) as f64).collect::<Vec<_>>(),
        |x| x == 0.0,
        1.0 / 3.0,
    );
}

#[test]
fn every_order_of_a_permutation_is_as_likely() {
    let gpu = gpu();
    let orders = read::<i64>(gpu.request("permutation").parameter("shape", [60_000, 3]).run());
    let mut counts = std::collections::BTreeMap::new();
    orders.chunks(3).for_each(|order| *counts.entry(order).or_insert(0) += 1);
    assert!(
        counts.len() == 6 && counts.values().all(|count| (9550..10_450).contains(count)),
        "{counts:?}"
    );
    let mut order = read::<i64>(gpu.random(6).permutation(1000));
    assert!(!order.is_sorted());
    order.sort_unstable();
    assert!(order.into_iter().eq(0..1000));
}

#[test]
fn a_replayed_frame_with_its_seed_on_the_device_draws_afresh() {
    let gpu = gpu();
    let seed = gpu.vector(&[10u64]);
    let mut random = Random::seeded_by(&seed);
    let (noise, mut frame) = gpu
        .capture(|| {
            seed.add_in_place(1)?;
            random.uniform([5], F32).eval()
        })
        .unwrap();
    for seed in 11..14 {
        frame.replay().unwrap();
        assert_eq!(floats(&noise), elements(&gpu.random(seed).uniform([5], F32)));
    }
}

#[test]
fn a_draw_fuses_into_a_reduction() {
    let gpu = gpu();
    // More would take an integrated GPU too many dispatches for a plan to be given.
    let request = gpu.request("mean").operand(gpu.random(7).normal([1 << 28], F32));
    assert!(crate::support::plan(&request).scratch_bytes() < 1 << 20);
}

#[test]
#[allow(clippy::reversed_empty_ranges, reason = "they are the mistakes")]
fn bad_ranges_dtypes_and_seeds_are_typed_errors() {
    let gpu = gpu();
    let mut random = gpu.random(0);
    for range in [3..3, 5..2] {
        assert!(matches!(
            random.integers(range, [4], I64).eval(),
            Err(Error::InvalidArgument { .. })
        ));
    }
    let halves = gpu
        .request("permutation")
        .parameter("shape", 3000)
        .reduce(vkarray::Reduce::all().dtype(F16));
    assert!(matches!(halves.run(), Err(Error::UnsupportedDType { .. })));
    assert!(matches!(random.integers(0..257, [4], U8).eval(), Err(Error::ScalarRange { .. })));
    assert!(matches!(random.uniform([4], DType::I32).eval(), Err(Error::UnsupportedDType { .. })));
    assert!(matches!(
        Random::seeded_by(&gpu.vector(&[1u64, 2])).random_bits([4]).eval(),
        Err(Error::InvalidArgument { .. })
    ));
}
