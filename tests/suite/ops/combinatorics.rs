//! Combinations and permutations against itertools, and work over indices.

use crate::support::{assert_conforms, gpu, read, restricted, sampled, shader};
use itertools::Itertools;
use vkarray::extend::{Function, Kernel, Typing, Usage};
use vkarray::{DType, Error, Expr, Slice};

#[test]
fn all_combinations_and_permutations_are_itertools() {
    // The short bindings split the rows over many dispatches.
    for gpu in [gpu(), restricted(|r| r.max_binding_range(1 << 18).max_groups(7))] {
        assert!(
            read::<u32>(gpu.combinations(20, 10, 0..184_756))
                .into_iter()
                .eq((0..20).combinations(10).flatten())
        );
        assert!(
            read::<u32>(gpu.permutations(8, 0..40_320))
                .into_iter()
                .eq((0..8).permutations(8).flatten())
        );
    }
}

#[test]
fn the_last_ranks_need_no_64_bit_hardware() {
    let gpu = restricted(|r| r.without_float64());
    // The last combinations use only the last elements, so they are also the last of a shorter list.
    let last: Vec<_> = (27..60).combinations(30).tail(1000).flatten().collect();
    let count = 118_264_581_564_861_424;
    assert!(read::<u32>(gpu.combinations(60, 30, count - 1000..count)) == last);
    let count = (1..=20).product();
    assert!(read::<u32>(gpu.permutations(20, count - 1..count)).into_iter().eq((0..20).rev()));
    let count = 4096 * 4095 * 4094 * 4093 / 24;
    assert_eq!(read::<u32>(gpu.combinations(4096, 4, count - 1..count)), [4092, 4093, 4094, 4095]);
}

#[test]
fn ranks_in_the_middle_match_the_host_reference() {
    let gpu = gpu();
    let ranks = |request: vkarray::Request<'_>, first: u64| {
        assert_conforms(&request.operand(first).operand(first + 50))
    };
    // The largest count of its kind that fits in 64 bits.
    ranks(gpu.request("combinations").operand(67).operand(33), 14_000_000_000_000_000_000);
    ranks(gpu.request("combinations").operand(300).operand(5), (1 << 32) - 25);
    ranks(gpu.request("permutations").operand(19), 98_765_432_109_876_543);
    assert_eq!(gpu.combinations(5, 0, 0..1).unwrap().shape(), [1, 0]);
}

#[test]
fn ranks_and_counts_out_of_range_are_errors() {
    let gpu = gpu();
    assert_eq!(
        gpu.combinations(5, 2, 8..11).unwrap_err(),
        Error::ArrangementOutOfRange { rank: 10, count: 10 }
    );
    assert!(matches!(gpu.combinations(68, 34, 0..1), Err(Error::CountOverflow { n: 68, .. })));
    assert!(matches!(gpu.permutations(21, 0..1), Err(Error::CountOverflow { n: 21, .. })));
    assert!(matches!(gpu.combinations(3, 4, 0..1), Err(Error::InvalidArgument { .. })));
    assert!(matches!(gpu.combinations(60, 30, 0..1 << 50), Err(Error::TooLarge { .. })));
    assert!(matches!(gpu.indices(0..u64::MAX).sum(..), Err(Error::SizeOverflow { .. })));
    assert!(matches!(gpu.indices(0..1 << 62).sum(..), Err(Error::TooLarge { .. })));
}

#[test]
fn a_body_runs_once_per_index_and_can_write_anywhere() {
    let source = "#version 450
        #include <vkarray/for_each_index.glsl>
        layout(binding = 0) buffer Counts { uint counts[]; };
        void body(const uvec2 index) {
            uvec2 rest = index;
            uint bucket = vka_take_coordinate(rest, vka_params[0]) % 3u;
            atomicAdd(counts[vka_offsets[0] + bucket], vka_take_coordinate(rest, 5u) + 1u);
        }";
    let kernel = Kernel::for_each_index(shader(source), &[Usage::Write]).unwrap().costing(1 << 20);
    let gpu = gpu();
    let most = if gpu.device().kind() == vkarray::DeviceKind::IntegratedGpu { 128 } else { 1024 };
    let ranges = [0..6000, (1 << 32) - 2500..(1 << 32) + 2501, u64::MAX - 3000..u64::MAX];
    for (range, extent) in ranges.into_iter().cartesian_product([1000, 1_000_003]) {
        let (counts, before) = (gpu.zeros([5], DType::U32).unwrap(), gpu.counters());
        gpu.for_each_index(&kernel, range.clone(), &[&counts.slice(0, 1..4).unwrap()], &[extent])
            .unwrap();
        assert_eq!((gpu.counters() - before).dispatches, (range.end - range.start).div_ceil(most));
        let mut expected = [0; 5];
        range.for_each(|i| {
            expected[1 + (i % u64::from(extent) % 3) as usize] +=
                (i / u64::from(extent) % 5) as u32 + 1
        });
        assert_eq!(read::<u32>(Ok(counts)), expected);
    }
    let counts = gpu.zeros([3], DType::U32).unwrap();
    gpu.for_each_index(&kernel, [2, 3], &[&counts], &[6]).unwrap();
    assert_eq!(read::<u32>(Ok(counts.clone())), [2, 2, 2]);
    assert_eq!(
        gpu.for_each_index(&kernel, [1], &[&counts.broadcast_to([3]).unwrap()], &[1]),
        Err(Error::NotWritable)
    );
    assert!(matches!(
        gpu.for_each_index(&kernel, [1], &[], &[1]),
        Err(Error::InvalidShader { .. })
    ));
}

#[test]
fn indices_feed_a_reduction_with_nothing_stored() {
    let gpu = gpu();
    assert_eq!(read::<u64>(gpu.indices([2, 3]).sum(0)), [3, 5, 7]);
    assert_eq!(read::<u64>(gpu.indices(u64::MAX - 9..u64::MAX).max(..)), [u64::MAX - 1]);
    let n: u64 = if sampled("past 2^32") { (1 << 32) + 1001 } else { 1 << 24 };
    let before = gpu.counters();
    assert_eq!(
        read::<u64>(gpu.indices(0..n).sum(..)),
        [(u128::from(n) * u128::from(n - 1) / 2) as u64]
    );
    let used = gpu.counters() - before;
    assert!(
        used.allocated_bytes == 8 && used.scratch_bytes < n / 100 && used.dispatches > n >> 30,
        "{used:?}"
    );
}

#[test]
fn each_use_of_a_function_reads_its_own_table() {
    let source = "#version 450
        #include <vkarray/table.glsl>
        vka_export Bits look_up(const uint index) { return vka_table(index); }";
    let typing = Typing::Fixed { arguments: &[DType::U32], result: DType::I32 };
    let on_host = |x: &[vkarray::Scalar], _| x[(1 + x[0].to_integer() as usize).min(x.len() - 1)];
    let look_up = &*Box::leak(Box::new(
        Function::new("look_up", 1, typing, vec![shader(source)].leak(), on_host)
            .with_table(DType::I32),
    ));
    let gpu = restricted(|r| r.max_bindings(4));
    let (tens, keys) = (gpu.vector(&[10, 20, 30]), gpu.vector(&[2, 0, 99]));
    let at = |table: &vkarray::Array| Expr::apply(look_up, [(&keys).into(), table.into()]);
    let backwards = tens.slice(0, Slice::from(..).step(-1)).unwrap();
    let mixed = at(&tens) * 100 + at(&backwards) + at(&keys) * 10_000;
    assert_conforms(&gpu.request("map").operand(&mixed));
    assert_eq!(read::<i32>(mixed.eval()), [993_010, 21_030, 993_010]);
    tens.assign(at(&tens)).unwrap();
    assert_eq!(read::<i32>(Ok(tens)), [30, 10, 30]);
    assert!(matches!(at(&gpu.vector(&[1.0f32])).eval(), Err(Error::InvalidArgument { .. })));
}
