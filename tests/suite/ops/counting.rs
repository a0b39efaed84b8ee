//! Histograms and counts of keys: known values, elements on the edges, and what they read.

use crate::support::{
    assert_same, both_kinds, gpu, is_thorough, pinned, plan, read, restricted, traffic,
};
use vkarray::DType::{F16, F32, U8, U32};
use vkarray::autodiff::grad;
use vkarray::{Bins, DeviceKind, Error, PartialHistogram};

#[test]
fn known_faults_every_element_finds_its_bin() {
    for gpu in both_kinds() {
        let counts =
            |x: &[f32], bins: Bins| gpu.vector(x).histogram(bins).map(|(counts, _)| counts);
        assert_same(
            counts(&[0.0, 2.0, 4.0, 4.0, 4.5], Bins::even(4).range(0.0, 4.0)),
            &[1.0, 0.0, 1.0, 2.0],
        );
        assert_same(counts(&[0.7, 0.9], Bins::even(2).range(0.7, 1.0)), &[1.0, 1.0]);
        assert_same(
            counts(&[0.5, 1.5], Bins::even(2).range(0.0, 2.0).weights(gpu.vector(&[1e9f32, 3.0]))),
            &[1e9, 3.0],
        );
    }
}

#[test]
fn elements_on_and_beside_every_edge_are_counted_by_those_edges() {
    let gpu = gpu();
    // The last has more bins than there are floats in its range.
    for (low, high) in [(-1.0, 2.0), (0.1, 1e7), (-3e38, 3e38), (0.0, 1e-42), (1e6, 1e6 + 2.0)] {
        let bins = || Bins::even(99).range(low, high);
        let edges =
            gpu.zeros([8], F32).unwrap().histogram(bins()).unwrap().1.to_vec::<f32>().unwrap();
        let x: Vec<f32> =
            edges.iter().flat_map(|edge| [edge.next_down(), *edge, edge.next_up()]).collect();
        // As NumPy counts for given edges.
        let count = |bin: usize| {
            x.iter()
                .filter(|&&x| {
                    x >= edges[bin] && (x < edges[bin + 1] || bin == 98 && x == edges[99])
                })
                .count() as i64
        };
        let request = gpu
            .request("histogram")
            .operand(gpu.vector(&x))
            .parameter("bins", 99)
            .parameter("range", [low, high]);
        for algorithm in ["counters-narrow", "counters-wide", "atomics"] {
            assert_eq!(
                read::<i64>(Ok(pinned(&request, algorithm).unwrap())),
                Vec::from_iter((0..99).map(count)),
                "{algorithm} from {low}"
            );
        }
    }
}

#[test]
fn a_range_is_found_or_read_on_the_device() {
    let (gpu, nan) = (restricted(|r| r.without_float64()), f32::NAN);
    let edges = |x: &[f32], bins: Bins| gpu.vector(x).histogram(bins).map(|(_, edges)| edges);
    assert_same(edges(&[f32::INFINITY, -1.0, nan, 2.0], 3.into()), &[-1.0, 0.0, 1.0, 2.0]);
    assert_same(edges(&[5.0; 4], 2.into()), &[4.5, 5.0, 5.5]);
    assert_same(edges(&[nan; 4], 2.into()), &[0.0, 0.5, 1.0]);
    assert_same(edges(&[1.0; 4], Bins::even(1).range_from(&gpu.vector(&[3, 2]))), &[f64::NAN; 2]);
    let pixels = gpu.array(&[0u8, 10, 255, 20, 128, 30], [3, 2]).unwrap();
    let (counts, edges) =
        pixels.histogram(Bins::even(2).range_from(&gpu.vector(&[0, 256])).over(0)).unwrap();
    assert_eq!(
        (counts.to_vec::<i64>().unwrap(), edges.to_vec::<f64>().unwrap()),
        (vec![1, 2, 3, 0], vec![0.0, 128.0, 256.0])
    );
}

#[test]
fn a_bin_of_many_elements_is_right() {
    // Past 2^32 in a thorough run, which takes several seconds.
    let (gpu, len) = (gpu(), if is_thorough() { 1 << 32 } else { 1 << 22 } + 9);
    assert_eq!(read::<i64>(gpu.indices([len]).greater(3).bincount(2)), [4, len as i64 - 4]);
}

#[test]
fn a_gpu_reads_the_elements_once() {
    let gpu = restricted(|r| r.kind(DeviceKind::DiscreteGpu));
    let x = gpu.zeros([1 << 22], F32).unwrap();
    let request = gpu
        .request("histogram")
        .operand(x.sqrt())
        .parameter("bins", 256)
        .parameter("range", [0, 1]);
    assert!(
        (1.0..1.05).contains(&traffic(&request, &x)) && plan(&request).scratch_bytes() < 1 << 16
    );
    let (counts, edges) = (gpu.zeros([3], U32).unwrap(), gpu.zeros([4], F32).unwrap());
    x.slice(0, ..9)
        .unwrap()
        .histogram_into(Bins::even(3).range(0.0, 3.0), &counts, &edges)
        .unwrap();
    assert_eq!(counts.to_vec::<u32>().unwrap(), [9, 0, 0]);
}

#[test]
fn a_weight_gets_the_gradient_of_its_bin() {
    let gpu = gpu();
    let (x, weights, worth) =
        (gpu.vector(&[0.5f32, 2.0, 9.0]), gpu.vector(&[1.0f32; 3]), gpu.vector(&[10.0f32, 20.0]));
    let bins = Bins::even(2).range(0.0, 2.0);
    assert_same(
        grad(&weights, |weights| (x.histogram(bins.weights(weights))?.0 * &worth).sum(..)),
        &[10.0, 20.0, 0.0],
    );
    let keys = gpu.vector(&[1, -1, 0]);
    assert_same(
        grad(&weights, |weights| (keys.bincount_weighted(weights, 2)? * &worth).sum(..)),
        &[20.0, 0.0, 10.0],
    );
}

/// Of the columns of [[0.5, 1.5], [0.1, 7]], in two bins from 0 to 2.
const VERSION_1: &[u8] = include_bytes!("../../samples/partial-histogram-v1.bin");

#[test]
fn partial_histograms_merge_and_a_stored_one_opens() {
    let gpu = gpu();
    let row = |values: [f32; 2]| gpu.array(&values, [1, 2]).unwrap();
    let start =
        |high| row([0.5, 1.5]).partial_histogram(Bins::even(2).range(0.0, high).over(0)).unwrap();
    let mut partial = start(2.0);
    partial.add(row([0.1, 7.0])).unwrap();
    partial.merge(&PartialHistogram::from_bytes(&gpu, VERSION_1).unwrap()).unwrap();
    assert_eq!(partial.counts().to_vec::<i64>().unwrap(), [4, 0, 0, 2]);
    assert!(matches!(partial.merge(&start(3.0)), Err(Error::InvalidArgument { .. })));
    assert!(matches!(
        partial.add(gpu.zeros([1, 3], F32).unwrap()),
        Err(Error::ShapeMismatch { .. })
    ));
    assert!(matches!(
        PartialHistogram::from_bytes(&gpu, &VERSION_1[..40]),
        Err(Error::InvalidData { .. })
    ));
}

/// Of T + [1, 2, 3, 4] between the i64 edges T + [0, 3, 6], where T is 1.7e18.
const VERSION_2: &[u8] = include_bytes!("../../samples/partial-histogram-v2.bin");

#[test]
fn a_partial_histogram_keeps_its_integer_edges() {
    let gpu = gpu();
    let after = |steps: &[i64]| (gpu.vector(steps) + 1_700_000_000_000_000_000i64).eval().unwrap();
    let edges = after(&[0, 3, 6]);
    let mut partial = after(&[1, 4]).partial_histogram(Bins::between(&edges)).unwrap();
    partial.add(after(&[-1, 2, 3, 7])).unwrap();
    partial.add(gpu.vector(&[5i32])).unwrap();
    assert_eq!(partial.to_bytes().unwrap(), VERSION_2);

    partial.merge(&PartialHistogram::from_bytes(&gpu, VERSION_2).unwrap()).unwrap();
    assert_eq!(partial.counts().to_vec::<i64>().unwrap(), [4, 4]);
    assert_eq!(partial.edges().to_vec::<i64>(), edges.to_vec::<i64>());
    assert_eq!(PartialHistogram::merge_bytes(VERSION_2, VERSION_2), partial.to_bytes());

    let mut one_bin = after(&[0, 1]).partial_histogram(Bins::between(&after(&[1, 2]))).unwrap();
    one_bin.add(after(&[2, 3])).unwrap();
    assert_eq!(one_bin.counts().to_vec::<i64>().unwrap(), [2]);
}

/// Of the f16 [2048, 2050, 2052] in four bins, whose edges version 1 rounded to f16.
const VERSION_1_OF_HALVES: &[u8] = include_bytes!("../../samples/partial-histogram-v1-f16.bin");

#[test]
fn stored_edges_of_half_floats_keep_their_values() {
    let gpu = gpu();
    let mut partial = PartialHistogram::from_bytes(&gpu, VERSION_1_OF_HALVES).unwrap();
    assert_eq!(partial.counts().to_vec::<i64>().unwrap(), [0, 1, 1, 1]);
    assert_eq!(partial.edges().to_vec::<f32>().unwrap(), [2048.0, 2048.0, 2050.0, 2052.0, 2052.0]);
    let merged = PartialHistogram::merge_bytes(VERSION_1_OF_HALVES, &partial.to_bytes().unwrap());
    partial.add(gpu.vector(&[2048, 2050, 2052]).cast(F16)).unwrap();
    assert_eq!(partial.counts().to_vec::<i64>().unwrap(), [0, 2, 2, 2]);
    assert_eq!(merged, partial.to_bytes());
}

#[test]
fn bad_input_gets_a_typed_error() {
    let gpu = gpu();
    let (x, keys) = (gpu.zeros([4], F32).unwrap(), gpu.zeros([4], U8).unwrap());
    assert!(matches!(x.histogram(0), Err(Error::InvalidParameter { .. })));
    for (low, high) in [(1.0, 0.0), (0.0, f64::INFINITY), (f64::NAN, 1.0)] {
        assert!(matches!(
            x.histogram(Bins::even(2).range(low, high)),
            Err(Error::InvalidArgument { .. })
        ));
    }
    assert!(matches!(x.bincount(2), Err(Error::UnsupportedDType { .. })));
    assert!(matches!(
        keys.bincount_weighted(gpu.zeros([3], F32).unwrap(), 2),
        Err(Error::ShapeMismatch { .. })
    ));
    assert!(matches!(keys.bincount(4_000_000_000), Err(Error::TooLarge { .. })));
}
