//! Sorts: known values, every algorithm against a stable sort on the host, and counts on the device.

use crate::support::{
    Gpu, assert_same, both_kinds, gpu, is_thorough, plan, read, restricted, sampled, seed, thinned,
    traffic,
};
use fastrand::Rng;
use itertools::iproduct;
use std::cmp::Ordering;
use vkarray::DType::{self, Bool, F32, U8, U32};
use vkarray::{Array, DeviceKind, Error, Scalar, SearchSide, Sort, TopK};

const NAN: f64 = f64::NAN;

#[derive(Clone, Copy, Debug, Hash)]
enum Pattern {
    Random,
    Sorted,
    Reversed,
    Constant,
    Few,
    Special,
}

use Pattern::{Constant, Few, Random, Reversed, Sorted, Special};

const PATTERNS: [Pattern; 6] = [Random, Sorted, Reversed, Constant, Few, Special];

fn order(a: Scalar, b: Scalar) -> Ordering {
    match (a, b) {
        (Scalar::Float(a), Scalar::Float(b)) => {
            a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
        }
        _ => a.to_integer().cmp(&b.to_integer()),
    }
}

fn stable_order(values: &[Scalar], descending: bool) -> Vec<usize> {
    let mut positions: Vec<_> = (0..values.len()).collect();
    positions.sort_by(|&a, &b| {
        if descending { order(values[b], values[a]) } else { order(values[a], values[b]) }
    });
    positions
}

/// Made of bits, so that there are subnormals, and NaNs of both signs with payloads.
fn generated(gpu: &Gpu, dtype: DType, pattern: Pattern, len: usize, rng: &mut Rng) -> Array {
    let (size, sign) = (dtype.size(), 1u64 << (8 * dtype.size() - 1));
    let infinity = sign - if dtype.is_float() { 1 << (dtype.float_format().0 - 1) } else { 2 };
    let (special, few) =
        ([0, 1, infinity - 1, infinity, infinity + 1, sign - 1], [(); 3].map(|()| rng.u64(..)));
    let mut element = |_| match pattern {
        Constant => few[0],
        Few => few[rng.usize(..3)],
        Special => special[rng.usize(..6)] | (sign * rng.u64(..2)),
        _ => rng.u64(..),
    };
    let mask = if dtype == Bool { 1 } else { u64::MAX };
    let bytes: Vec<_> =
        (0..len).flat_map(|at| (element(at) & mask).to_le_bytes().into_iter().take(size)).collect();
    let x = gpu.array_from_bytes(&bytes, [len], dtype).unwrap();
    if !matches!(pattern, Sorted | Reversed) {
        return x;
    }
    let positions = stable_order(&x.to_scalars().unwrap(), matches!(pattern, Reversed));
    gpu.array_from_bytes(&picked(&x, &positions), [len], dtype).unwrap()
}

fn picked(x: &Array, positions: &[usize]) -> Vec<u8> {
    let (bytes, size) = (x.to_bytes().unwrap(), x.dtype().size());
    positions.iter().flat_map(|at| &bytes[at * size..][..size]).copied().collect()
}

/// Whether an algorithm was refused for the driver's sake, as one with ballots is on MoltenVK. `device::stand_ins` checks where that happens.
fn blames_ballots(error: &Error) -> bool {
    matches!(error, Error::UnsuitableAlgorithm { reason, .. } if reason.contains("driver's ballots"))
}

/// Holds the keys' bits and their positions to the host's, for every pattern and length that `algorithm` takes.
fn check(gpu: &Gpu, algorithm: &str, dtype: DType, lengths: &[usize]) {
    let (mut rng, mut taken) = (Rng::with_seed(seed((algorithm, dtype))), 0);
    for (pattern, &len) in iproduct!(PATTERNS, lengths) {
        let (x, descending) = (generated(gpu, dtype, pattern, len, &mut rng), rng.bool());
        let request = gpu
            .request("sort_by_key")
            .operand(&x)
            .operand(gpu.vector(&Vec::from_iter(0..len as u32)));
        let results =
            match request.parameter("descending", descending).algorithm(algorithm).run_all() {
                Err(error) if blames_ballots(&error) => return,
                Err(Error::UnsuitableAlgorithm { .. }) => continue,
                results => results.unwrap(),
            };
        let expected = stable_order(&x.to_scalars().unwrap(), descending);
        let positions = results[1].to_vec::<u32>().unwrap().into_iter().map(|at| at as usize);
        let case = format!("{algorithm} on {len} {pattern:?} {dtype}, descending: {descending}");
        assert!(positions.eq(expected.iter().copied()), "{case}");
        assert!(results[0].to_bytes().unwrap() == picked(&x, &expected), "{case}");
        taken += 1;
    }
    assert!(taken > 0, "{algorithm} took no call");
}

/// Around the limits of the short algorithms, a workgroup, a chunk, and a tile.
fn lengths(algorithm: &str) -> &'static [usize] {
    match algorithm {
        "ranking" if is_thorough() => &[1, 2, 4, 5, 16, 17, 32, 33, 63, 64],
        "ranking" => &[15, 16],
        "bitonic" => &[7, 8, 9, 129, 1023, 1024],
        _ => &[65, 128, 129, 1040, 1041, 2047, 2048, 2049, 9000],
    }
}

#[test]
fn every_algorithm_and_dtype_equals_a_stable_sort() {
    let gpu = gpu();
    for (algorithm, dtype) in
        iproduct!(gpu.algorithms("sort"), DType::all()).filter(|case| thinned(5, case))
    {
        check(&gpu, &algorithm, dtype, lengths(&algorithm));
    }
}

#[test]
fn known_faults_no_sort_assumes_a_subgroup_size() {
    let (gpu, without) =
        (gpu(), restricted(|r| r.kind(DeviceKind::DiscreteGpu).without_subgroups()));
    check(&gpu, "radix-subgroups", F32, lengths("radix"));
    let explained =
        without.request("sort").operand(without.zeros([5000], F32).unwrap()).explain().unwrap();
    assert_eq!(explained.chosen(), Some("radix-wide"));
    check(&without, "radix-wide", F32, &[2049]);
}

#[test]
fn a_tile_of_several_chunks_and_a_line_of_several_bindings_keep_their_order() {
    // So many keys that a tile has two chunks, of so few bits that one pass sorts them.
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed("chunks")));
    let keys: Vec<u8> = (0..(1 << 21) + 77).map(|_| rng.u8(..)).collect();
    let mut expected = Vec::from_iter(0..keys.len() as i64);
    expected.sort_by_key(|&at| keys[at as usize]);
    for algorithm in ["radix-wide", "radix-subgroups"].into_iter().filter(|name| sampled(name)) {
        let order = gpu.request("argsort").operand(gpu.vector(&keys)).algorithm(algorithm).run();
        assert!(order.as_ref().is_err_and(blames_ballots) || read::<i64>(order) == expected);
    }
    check(&restricted(|r| r.max_binding_range(8192)), "radix-narrow", U8, &[65, 5000]);
}

#[test]
fn known_faults_ties_keep_their_order() {
    for gpu in both_kinds() {
        assert_eq!(
            read::<i64>(gpu.vector(&[0.0f32, -0.0, -1.0, 0.0, -0.0]).argsort(0)),
            [2, 0, 1, 3, 4]
        );
        let x = gpu.vector(&[5.0f32, 8.0, 5.0, 8.0, 1.0]);
        assert_eq!(read::<i64>(x.argsort(Sort::along(0).descending())), [1, 3, 0, 2, 4]);
    }
}

#[test]
fn top_k_takes_short_columns_whose_copy_or_positions_span_more_than_a_binding() {
    let gpu = restricted(|r| r.max_binding_range(4096).max_bindings(4));
    for (columns, k, is_taken) in [(252, 7, false), (1000, 1, true)] {
        // Each column has 0 to 7, turned by its own number.
        let values = iproduct!(0..8, 0..columns).map(|(row, column)| ((row + column) % 8) as u8);
        let x = gpu.array(&Vec::from_iter(values), [8, columns]).unwrap();
        let rows = gpu.vector(&[0i32, 1, 2, 3, 4, 5, 6, 7]);
        let x = if is_taken { x.take(0, &rows) } else { x.into() };
        let expected =
            iproduct!(0..k, 0..columns).map(|(rank, column)| (7 - (rank + column) % 8) as i64);
        assert_eq!(x.top_k(k, 0).unwrap().1.to_vec::<i64>().unwrap(), Vec::from_iter(expected));
    }
}

#[test]
fn known_faults_a_real_infinity_is_among_the_top_and_nans_are_one_value() {
    let (gpu, low) = (gpu(), f32::NEG_INFINITY);
    assert_eq!(
        gpu.vector(&[low, low, 4.0, low]).top_k(3, 0).unwrap().1.to_vec::<i64>().unwrap(),
        [2, 0, 1]
    );
    let (values, counts) =
        gpu.vector(&[3.0, f32::NAN, 0.0, 3.0, f32::NAN, -0.0]).unique().unwrap().cut().unwrap();
    assert_same(Ok(values), &[0.0, 3.0, NAN]);
    assert_eq!(counts.to_vec::<i64>().unwrap(), [2; 3]);
    let (values, positions) =
        gpu.vector(&[f32::NAN, 1.0, f32::NAN, 2.0]).top_k(3, TopK::along(0).skip_nan()).unwrap();
    assert_same(Ok(values), &[2.0, 1.0, NAN]);
    assert_eq!(positions.to_vec::<i64>().unwrap(), [3, 1, -1]);
}

#[test]
fn a_frame_compacts_and_then_sorts_in_place_with_no_wait() {
    for gpu in both_kinds() {
        let mut rng = Rng::with_seed(seed("frame"));
        let depths: Vec<u32> = (0..9000).map(|_| rng.u32(..1 << 16)).collect();
        let (all, limit, count) =
            (gpu.vector(&depths), gpu.vector(&[0u32]), gpu.zeros([], U32).unwrap());
        let [ids, keys] = [(); 2].map(|()| gpu.zeros([9000], U32).unwrap());
        let ((), mut frame) = gpu
            .capture(|| {
                all.less(&limit).nonzero_into(&ids, &count)?;
                all.take(0, &ids).eval_into(&keys)?;
                keys.sort_by_key_in_place(&ids, Sort::along(0).bits(16).count(&count))
            })
            .unwrap();
        for below in [30_000, 0, 100, 1 << 16] {
            limit.write(&[below]).unwrap();
            frame.replay().unwrap();
            let mut expected: Vec<u32> =
                (0..9000).filter(|&id| depths[id as usize] < below).collect();
            expected.sort_by_key(|&id| depths[id as usize]);
            expected.resize(9000, 0);
            assert!(ids.to_vec::<u32>().unwrap() == expected, "below {below}");
        }
    }
}

#[test]
fn a_count_is_kept_within_the_vector_and_spares_the_rest() {
    let gpu = gpu();
    for (count, expected) in [(-5i64, [3u8, 2, 1, 0]), (3, [1, 2, 3, 0]), (1 << 40, [0, 1, 2, 3])] {
        let (x, sort) = (gpu.vector(&[3u8, 2, 1, 0]), Sort::along(0).count(&gpu.vector(&[count])));
        assert_eq!(read::<u8>(x.sort(sort.clone())), expected);
        x.sort_in_place(sort).unwrap();
        assert_eq!(x.to_vec::<u8>().unwrap(), expected);
    }
    // In place, no dispatch but the indirect ones touches the keys: the bytes are those of a plain sort.
    let (x, count) = (gpu.zeros([1 << 20], U32).unwrap(), gpu.zeros([], U32).unwrap());
    let plain = gpu.request("sort").operand(&x);
    let counted = plain.clone().operand(&count).explain_into(&x).unwrap();
    let extra = counted.plan().unwrap().bytes_moved() - plan(&plain).bytes_moved();
    assert!(extra < 4096, "{extra} more bytes");
}

#[test]
fn a_gpu_moves_three_times_the_keys_for_each_digit() {
    let gpu = restricted(|r| r.kind(DeviceKind::DiscreteGpu));
    let x = gpu.zeros([1 << 23], U32).unwrap();
    for (sort, times) in [(Sort::along(0), 12.0), (Sort::along(0).bits(16), 6.0)] {
        let moved = traffic(&gpu.request("sort").operand(&x).sort(sort), &x);
        assert!((times..1.05 * times).contains(&moved), "{moved}");
    }
    let rows = gpu.request("sort").operand(x.reshape([1 << 14, 512]).unwrap());
    assert_eq!((plan(&rows).dispatches(), traffic(&rows, &x)), (1, 2.0));
    let best = gpu.request("top_k").operand(&x).parameter("k", 100);
    assert!(plan(&best).scratch_bytes() < 4 << 20);
}

#[test]
fn a_search_is_exact_between_dtypes_and_stays_in_bounds() {
    let gpu = gpu();
    let (sorted, values) = (
        gpu.vector(&[-1i64, (1 << 53) + 1, i64::MAX]),
        gpu.vector(&[-1.0, 2f64.powi(53), 2f64.powi(63), NAN]),
    );
    assert_eq!(read::<i64>(sorted.searchsorted(&values, SearchSide::Left).eval()), [0, 1, 3, 3]);
    assert_eq!(read::<i64>(sorted.searchsorted(&values, SearchSide::Right).eval()), [1, 1, 3, 3]);
    assert_eq!(
        read::<i64>(gpu.vector(&[0.1f32, 0.2]).searchsorted(0.1, SearchSide::Right).eval()),
        [1]
    );

    let mut rng = Rng::with_seed(seed("unsorted"));
    let [unsorted, values] = [(); 2].map(|()| generated(&gpu, F32, Random, 1001, &mut rng));
    let positions = unsorted.searchsorted(&values, SearchSide::Left);
    assert!(read::<i64>(positions.eval()).iter().all(|at| (0..=1001).contains(at)));
    assert!(plan(&gpu.request("max").operand(positions)).scratch_bytes() < 1001);
}

#[test]
fn bad_input_gets_a_typed_error() {
    let gpu = gpu();
    let (x, count) = (gpu.zeros([2, 3], F32).unwrap(), gpu.zeros([], U32).unwrap());
    assert!(matches!(x.top_k(4, 1), Err(Error::InvalidArgument { .. })));
    assert!(matches!(x.sort(2), Err(Error::AxisOutOfRange { .. })));
    assert!(matches!(x.sort_by_key(x.transpose(), 0), Err(Error::ShapeMismatch { .. })));
    assert!(matches!(x.sort(Sort::along(0).bits(4)), Err(Error::UnsupportedDType { .. })));
    assert!(matches!(x.sort(Sort::along(0).count(&count)), Err(Error::InvalidArgument { .. })));
    assert!(matches!(
        x.searchsorted(1, SearchSide::Left).eval(),
        Err(Error::InvalidArgument { .. })
    ));
    assert!(matches!(gpu.indices([1 << 31]).sort(0), Err(Error::TooLarge { .. })));
}

#[test]
fn keys_past_the_binding_range_are_sorted() {
    // 300 MiB in bindings of 128, or else as many KiB.
    let (unit, mut rng) =
        (if is_thorough() { 1 << 20 } else { 1 << 10 }, Rng::with_seed(seed("large")));
    let gpu = restricted(|r| r.max_binding_range(128 * unit));
    let mut keys: Vec<u32> = (0..75 * unit).map(|_| rng.u32(..)).collect();
    let sorted = read::<u32>(gpu.vector(&keys).sort(0));
    keys.sort_unstable();
    assert!(sorted == keys);
}
