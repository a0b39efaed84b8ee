//! Scans: known values, the edges of their tiles, and what they move.

use crate::support::{
    assert_same, both_kinds, gpu, pinned, plan, read, restricted, sampled, seed, shader, traffic,
};
use vkarray::DType::{F16, F32, I8, U32};
use vkarray::extend::{Accumulator, Input, Operation, Options, Signature, add_scan};
use vkarray::{Accuracy, DType, DeviceKind, Error, Result, Scan};

const NAN: f64 = f64::NAN;

#[test]
fn known_faults_an_exact_sum_never_falls() {
    let x = gpu().vector(&[16_777_216.0f32, 1.0, 1.0, 0.0, 0.0]);
    let sums = x.cumsum(Scan::along(0).accuracy(Accuracy::Exact));
    assert_same(sums, &[0.0, 0.0, 2.0, 2.0, 2.0].map(|more| 16_777_216.0 + more));
}

#[test]
fn known_faults_a_running_sum_does_not_stall_or_wrap() {
    for gpu in both_kinds() {
        let mut values = [1.0f32; 1001];
        values[0] = 16_777_216.0;
        let request = gpu.request("cumsum").operand(gpu.vector(&values));
        let (last, bound) = (read::<f32>(request.run())[1000], request.reference().unwrap()[1000]);
        assert!(bound.admits(last.into(), F32) && (last - 16_778_216.0).abs() <= 16.0, "{last}");
        assert_same(gpu.ones([3000], F16).unwrap().cumsum(0).unwrap().index(0, -1), &[3000.0]);
        assert_eq!(read::<i64>(gpu.vector(&[100i8; 3]).cumsum(0)), [100, 200, 300]);
    }
}

#[test]
fn known_faults_a_zero_or_a_nan_is_carried_on() {
    for gpu in both_kinds() {
        let mut factors = [1e30f32; 8];
        factors[0] = 0.0;
        assert_same(gpu.vector(&factors).cumprod(0), &[0.0; 8]);
        let x = gpu.vector(&[-4.0, -6.0, f32::NAN, 8.0]);
        assert_same(x.cummax(0), &[-4.0, -4.0, NAN, NAN]);
        assert_same(x.cummax(Scan::along(0).skip_nan()), &[-4.0, -4.0, -4.0, 8.0]);
    }
}

#[test]
fn an_exclusive_extreme_starts_at_the_far_end() {
    let (gpu, exclusive) = (gpu(), || Scan::along(0).exclusive());
    let x = gpu.vector(&[3.0f32, -5.0]);
    assert_same(x.cummax(exclusive()), &[f64::NEG_INFINITY, 3.0]);
    assert_same(x.cast(I8).cummin(exclusive()), &[127.0, 3.0]);
    assert_same(x.cast(I8).cummax(exclusive().reverse()), &[-5.0, -128.0]);
}

/// The lengths lie around a block, a team's pass, a part, and a workgroup of parts.
#[test]
fn every_walk_is_right_around_its_tiles_with_any_subgroup_size() {
    let mut rng = fastrand::Rng::with_seed(seed("tiles"));
    let values: Vec<u32> = (0..3 * 41_089).map(|_| rng.u32(..)).collect();
    let running = |line: &[u32]| -> Vec<u32> {
        let add = |sum: &mut u32, &x: &u32| {
            *sum = sum.wrapping_add(x);
            Some(*sum)
        };
        line.iter().scan(0, add).collect()
    };
    for gpu in [gpu(), restricted(|r| r.max_binding_range(8192))] {
        let all = gpu.vector(&values);
        let mut walks = gpu.algorithms("cumsum");
        walks.retain(|name| !name.starts_with("exact-") && !name.starts_with("compensated-"));
        for (walk, edge) in itertools::iproduct!(walks, [16, 1024, 4096, 8192, 41_088]) {
            for len in (edge - 1..=edge + 1).filter(|len| sampled((&walk, len))) {
                let x = all.slice(0, ..3 * len as isize).unwrap().reshape([3, len]).unwrap();
                let request = gpu.request("cumsum").operand(x).scan(Scan::along(1).dtype(U32));
                let Some(sums) = pinned(&request, &walk) else { continue };
                let expected: Vec<_> = values.chunks(len).take(3).flat_map(running).collect();
                assert!(read::<u32>(Ok(sums)) == expected, "{walk} on {len}");
            }
        }
    }
}

#[test]
fn a_gpu_moves_three_times_the_input_or_twice_in_one_pass() {
    let gpu = restricted(|r| r.kind(DeviceKind::DiscreteGpu));
    let (x, cumsum) = (gpu.zeros([1 << 22], F32).unwrap(), || gpu.request("cumsum"));
    let (words, square) = (gpu.zeros([1 << 22], U32).unwrap(), x.reshape([2048, 2048]).unwrap());
    // The columns of a smaller matrix get short parts, whose states cost more, so that they fill the device.
    let large = gpu.zeros([4096, 4096], F32).unwrap();
    assert!((3.0..3.15).contains(&traffic(&cumsum().operand(&large).axis(0), &large)));
    for (request, times) in [
        (cumsum().operand(&x), 3.0),
        (cumsum().operand(x.sqrt()), 3.0),
        (cumsum().operand(&square).axis(1), 2.0),
        (cumsum().operand(&words).scan(Scan::along(0).dtype(U32)), 2.0),
        (gpu.request("compress").operand(&x).operand(x.less(0.5)), 3.0),
    ] {
        let moved = traffic(&request, &x);
        assert!((times..1.05 * times).contains(&moved), "{request:?} moves {moved}");
    }
}

#[test]
fn a_scan_takes_one_axis_that_exists() {
    let gpu = gpu();
    let x = gpu.ones([2, 3], F32).unwrap();
    assert!(matches!(x.cumsum(2), Err(Error::AxisOutOfRange { axis: 2, rank: 2 })));
    let both = gpu.request("cumsum").operand(&x).reduce([0, 1]).run();
    assert!(matches!(both, Err(Error::InvalidArgument { .. })), "{both:?}");
    assert!(matches!(x.cast(I8).recurrence(1, 0), Err(Error::UnsupportedDType { .. })));
}

#[test]
fn a_cpu_takes_long_rows_a_band_at_a_time_and_reads_them_once() {
    let gpu = restricted(|r| r.kind(DeviceKind::Cpu));
    let x = gpu.ones([301, 2051], F32).unwrap();
    let request = gpu.request("cumsum").operand(&x).axis(0).algorithm("columns-narrow");
    assert!(plan(&request).dispatches() > 1 && traffic(&request, &x) < 2.5);
    assert!(
        read::<f32>(request.run())
            .iter()
            .enumerate()
            .all(|(at, &sum)| sum == (at / 2051 + 1) as f32)
    );
}

#[test]
fn a_cpu_cuts_tall_columns_into_parts() {
    let gpu = restricted(|r| r.kind(DeviceKind::Cpu));
    // The totals of the parts take one more reading of the input.
    for (rows, is_cut) in [(2047, false), (2051, true)] {
        let x = gpu.ones([rows, 257], F32).unwrap();
        let request = gpu.request("cumsum").operand(&x).axis(0).algorithm("columns-narrow");
        assert_eq!(traffic(&request, &x) > 2.9, is_cut, "{rows} rows");
        let sums = read::<f32>(request.run());
        assert!(sums.iter().enumerate().all(|(at, &sum)| sum == (at / 257 + 1) as f32));
    }
}

/// Fills each gap with the element before it, so its `merge` does not commute.
struct LastNonzero;

const LAST_NONZERO: &str = "#version 450
#include <vkarray/accumulator.glsl>
struct State { uint last; };
State start() { return State(0u); }
void add(inout State state, const Bits x) { if (x.x != 0u) state.last = x.x; }
void merge(inout State state, const State other) { add(state, Bits(other.last, 0)); }
Bits finish(const State state, const uint result) { return Bits(state.last, 0); }
#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
";

impl Operation for LastNonzero {
    fn name(&self) -> &str {
        "last_nonzero"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).scanning()
    }

    fn result(&self, input: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((input.shape().to_vec(), U32))
    }
}

#[test]
fn an_extension_gets_every_walk_from_an_accumulator() {
    let (gpu, shader) = (gpu(), shader(LAST_NONZERO));
    gpu.configure(|registry| {
        registry.add_operation(LastNonzero)?;
        add_scan(registry, "last_nonzero", move |_| Ok(Accumulator::new(shader, U32, U32)))
    })
    .unwrap();
    let marks: Vec<u32> =
        (0..40_000).map(|at| if at % 20_000 % 1777 == 0 { at + 1 } else { 0 }).collect();
    let expected: Vec<u32> = (0..40_000).map(|at| at - at % 20_000 % 1777 + 1).collect();
    let request = gpu.request("last_nonzero").operand(gpu.array(&marks, [2, 20_000]).unwrap());
    for walk in gpu.algorithms("last_nonzero").into_iter().filter(|walk| walk != "streams") {
        assert!(read::<u32>(request.clone().algorithm(&walk).run()) == expected, "{walk}");
    }
    // Each column has one mark, in the second row or in the tenth.
    let marked = |column: u32| if column.is_multiple_of(2) { 1 } else { 9 };
    let matrix = |is_set: fn(u32, u32) -> bool| {
        Vec::from_iter(
            (0..11 * 300)
                .map(|at| if is_set(at / 300, marked(at % 300)) { at % 300 + 1 } else { 0 }),
        )
    };
    let marks = gpu.array(&matrix(|row, marked| row == marked), [11, 300]).unwrap();
    let filled = gpu.request("last_nonzero").operand(marks).axis(0).algorithm("streams").run();
    assert!(read::<u32>(filled) == matrix(|row, marked| row >= marked));
}
