//! Kernels that read and write through `<vkarray/lines.glsl>`.

use super::{assert_says, encode};
use crate::support::{gpu, restricted, shader};
use std::sync::LazyLock;
use vkarray::DType::{F32, I8, I32, I64, U8, U32};
use vkarray::extend::{Input, Kernel, Launch, Operand, Usage, functions};
use vkarray::{Array, Axes, Context, Error, Result, Slice};

static RUNNING_MAX: LazyLock<Kernel> = LazyLock::new(|| {
    let source = include_str!("../../../../crates/example-extension/glsl/running_max.comp");
    Kernel::linked(shader(source)).unwrap()
});

fn along(axes: impl Into<Axes>, rank: usize) -> Launch {
    Launch::along(axes.into().resolve(rank).unwrap())
}

fn launch(
    gpu: &Context,
    kernel: &Kernel,
    arrays: &[&Array],
    describe: impl Fn(&[Operand]) -> Launch + Clone + Send + Sync + 'static,
) -> Result<()> {
    let kernel = kernel.clone();
    encode(gpu, arrays, move |call, encoder| encoder.launch(&kernel, describe(&super::lent(call))))
        .map(drop)
}

/// Holds the running maximum of `-x` along `axes` to the host's. `x` has three axes.
#[track_caller]
fn check_running_max(gpu: &Context, x: &Array, axes: &'static [isize]) {
    let values = gpu.zeros(x.shape(), F32).unwrap();
    let reversed: Vec<_> = x.shape().iter().rev().copied().collect();
    let positions = gpu.zeros(reversed, I64).unwrap().transpose();
    launch(gpu, &RUNNING_MAX, &[x, &values, &positions], move |operands| {
        let negated = Input::from(operands[0].clone()).apply(&functions::NEG, &[]).unwrap();
        let reading = along(axes, 3).read(negated, F32);
        reading.write(&operands[1], F32).write(&operands[2], I64).carry(2).pieces(usize::MAX)
    })
    .unwrap();

    // Row-major order meets the elements of each line in their order.
    let mut lines = std::collections::HashMap::new();
    let mut expected = Vec::new();
    let [a, b, c] = x.shape()[..] else { unreachable!() };
    for (index, element) in itertools::iproduct!(0..a, 0..b, 0..c).zip(x.to_scalars().unwrap()) {
        let mut line = <[usize; 3]>::from(index);
        axes.iter().for_each(|&axis| line[axis as usize] = 0);
        let element = -element.to_f64() as f32;
        let (best, position, seen) = lines.entry(line).or_insert((element, 0, 0i64));
        if !best.is_nan() && (element.is_nan() || element > *best) {
            (*best, *position) = (element, *seen);
        }
        *seen += 1;
        expected.push((*best, *position));
    }
    let actual =
        values.to_vec::<f32>().unwrap().into_iter().zip(positions.to_vec::<i64>().unwrap());
    for (index, (actual, expected)) in actual.zip(expected).enumerate() {
        let same_value = actual.0 == expected.0 || (actual.0.is_nan() && expected.0.is_nan());
        assert!(
            same_value && actual.1 == expected.1,
            "element {index}: {actual:?}, not {expected:?}"
        );
    }
}

#[test]
fn lines_of_any_view_are_split_and_cut_in_order() {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut values: Vec<_> = (0..7 * 9 * 70).map(|at| (rng.i32(0..200) - at / 20) as f32).collect();
    values[3000] = f32::NAN;
    let small = restricted(|r| r.max_binding_range(1024).max_bindings(4).max_groups(1));
    let x = small.array(&values, [7, 9, 70]).unwrap();
    let view = x.slice(2, Slice::from(3..).step(-2)).unwrap().permute([2, 0, 1]).unwrap();
    for axes in [&[2][..], &[0], &[0, 2], &[0, 1, 2], &[]] {
        check_running_max(&small, &x, axes);
        check_running_max(&small, &view, axes);
    }
    check_running_max(&small, &x.slice(1, 0..0).unwrap(), &[1]);
    check_running_max(&small, &x.slice(1, 0..0).unwrap(), &[2]);
}

#[test]
fn a_line_may_be_longer_than_a_driver_lets_a_loop_run() {
    let gpu = gpu();
    let falling = gpu.arange(140_000, 0, -1, I32).unwrap().reshape([1, 2, 70_000]).unwrap();
    check_running_max(&gpu, &falling, &[2]);
}

/// Two invocations share each line. They look its keys up in a flat operand, add the results to an
/// operand that has fewer of them, and stray outside every slot.
const LOOK_UP: &str = "#version 450
    #include <vkarray/lines.glsl>
    layout(local_size_x = 8) in;
    layout(constant_id = 0) const uint SCALE = 1;
    const uint KEYS = 0, ENTRIES = 1, TOTALS = 2, NUMBERS = 3;
    void main() {
        uint line = vka_own_line();
        for (uint i = vka_crew_member(); i < vka_length(KEYS); i += vka_crew_size()) {
            uint entry = vka_read(ENTRIES, line, vka_read(KEYS, line, i).x).x;
            uint total = vka_read(TOTALS, line, i).x + SCALE * entry + vka_parameter(1u) + vka_parameter(2u);
            vka_write(TOTALS, line, i, Bits(total + vka_read(9u, line, i).x, 0));
        }
        if (line < vka_line_count() && vka_crew_member() == 0u) {
            uint number = vka_line_number(line).x;
            vka_write(NUMBERS, 0u, number, Bits(vka_read(TOTALS, line, 0u).x >> 31 | number << 1, 0));
        }
        vka_write(NUMBERS, 0u, ~line, Bits(99));
        vka_write(KEYS, line, 0u, Bits(99));
    }";

#[test]
fn slots_have_their_own_lengths_and_dtypes_and_nothing_leaves_them() {
    let gpu = restricted(|r| r.max_groups(1).max_bindings(4));
    let kernel = Kernel::linked(shader(LOOK_UP)).unwrap().constant("SCALE", 2u32).unwrap();
    let keys: Vec<u8> = (0..3 * 3 * 5).map(|at| at * 5 % 8).collect();
    let entries = [[1i16, -20, 3], [-4, 5, -6]];
    let by_rows = gpu.array(entries.as_flattened(), [2, 3]).unwrap();
    let (margins, numbers) =
        (gpu.full(-3, [3, 3, 4], I8).unwrap(), gpu.full(77, [11], U8).unwrap());
    let arrays = [
        &gpu.array(&keys, [3, 3, 5]).unwrap().permute([1, 0, 2]).unwrap(),
        &by_rows.transpose(),
        &margins.slice(2, 1..3).unwrap(),
        &numbers.slice(0, 1..10).unwrap(),
    ];
    launch(&gpu, &kernel, &arrays, |operands| {
        let reading =
            along(2, 3).read(operands[0].clone(), U32).read_flat(operands[1].clone(), I32);
        let writing = reading.update(&operands[2], I32).write_flat(&operands[3], U32);
        writing.params(&[1000, 5]).invocations_per_line(2)
    })
    .unwrap();

    let (mut expected_totals, mut expected_numbers) = (Vec::new(), vec![77]);
    for line in 0..9 {
        let total = |index: usize| {
            // A key past the last entry reads the last.
            let key = usize::from(keys[(line % 3 * 3 + line / 3) * 5 + index]).min(5);
            (-3 + 2 * entries[key % 2][key / 2] + 5) as i8
        };
        expected_totals.extend([-3, total(0), total(1), -3]);
        expected_numbers.push(2 * line as u8 + u8::from(total(0) < 0));
    }
    expected_numbers.push(77);
    assert_eq!(margins.to_vec::<i8>().unwrap(), expected_totals);
    assert_eq!(numbers.to_vec::<u8>().unwrap(), expected_numbers);
}

#[test]
fn a_launch_that_cannot_run_says_why() {
    let gpu = restricted(|r| r.max_binding_range(1024).max_bindings(4).max_groups(2));
    let zeros = |shape: &[usize]| gpu.zeros(shape, F32).unwrap();
    let copy = |from: &Array, to: &Array, finish: fn(Launch, &[Operand]) -> Launch| {
        launch(&gpu, &RUNNING_MAX, &[from, to], move |operands| {
            finish(along(1, 2).read(operands[0].clone(), F32).write(&operands[1], F32), operands)
        })
    };
    let (plain, x, y): (fn(Launch, &[Operand]) -> Launch, _, _) =
        (|launch, _| launch, zeros(&[2, 3]), zeros(&[2, 3]));
    assert!(matches!(copy(&x, &zeros(&[3, 3]), plain), Err(Error::Broadcast { .. })));
    assert_says(copy(&x, &zeros(&[1, 3]), plain), "must have shape [2, 3]");
    assert_says(copy(&x, &zeros(&[]), plain), "must have 2 axes, or the 1");
    assert!(matches!(copy(&zeros(&[2]), &zeros(&[2]), plain), Err(Error::AxisOutOfRange { .. })));
    let repeated = launch(&gpu, &RUNNING_MAX, &[&x, &zeros(&[2, 1])], |operands| {
        let output = operands[1].broadcast_to([2, 3]).unwrap();
        along(1, 2).read(operands[0].clone(), F32).write(&output, F32)
    });
    assert_eq!(repeated, Err(Error::NotWritable));
    assert_says(copy(&zeros(&[2, 300]), &y, plain), "a line that is not cut");
    assert_says(copy(&zeros(&[2, 300]), &y, |launch, _| launch.pieces(8)), "cut into pieces");
    assert_says(
        copy(&x, &y, |launch, _| launch.workgroups_per_line(3)),
        "invocations for one line",
    );
    assert_says(copy(&x, &y, |launch, _| launch.carry(1000).pieces(1)), "carry");
    let crowded = |launch: Launch, operands: &[Operand]| {
        (0..3).fold(launch, |launch, _| launch.read(operands[0].clone(), F32))
    };
    assert_says(copy(&x, &y, crowded), "bindings of 5 is above the limit of 4");
    assert_says(launch(&gpu, &RUNNING_MAX, &[&x], |_| along(1, 2)), "no slot to write to");

    let standalone = shader(
        "#version 450\nlayout(binding = 0) buffer To { uint to; };\nvoid main() { to = 1u; }",
    );
    assert_says(Kernel::linked(standalone), "must include <vkarray/lines.glsl>");
    assert_says(Kernel::new(shader(LOOK_UP), &[], 0), "`Kernel::linked`");
    let standalone = Kernel::new(standalone, &[Usage::Write], 0).unwrap();
    assert_says(launch(&gpu, &standalone, &[&x], |_| along(1, 2)), "`Kernel::linked`");
    assert_says(
        encode(&gpu, &[&x], |_, encoder| encoder.dispatch(&RUNNING_MAX, &[], &[], 1)),
        "`launch`",
    );
}
