//! Kernels that are launched from a context, with their arguments by name.

use crate::support::{floats, gpu, read, restricted, shader};
use itertools::iproduct;
use vkarray::DType::{F16, F32, I32, I64, U8, U32};
use vkarray::extend::{AlgorithmBuilder, Kernel, Usage};
use vkarray::{Array, Context, Error, Padding, Result, autodiff};

pub(crate) fn kernel(include: &str, body: &str) -> Kernel {
    Kernel::linked(shader(&format!("#version 450\n#include <vkarray/{include}.glsl>\n{body}")))
        .unwrap()
}

/// Element `at` of `y` is element `at + by` of `x`.
pub(crate) const SHIFT: &str =
    "layout(local_size_x = 4, local_size_y = 2, local_size_x_id = 0, local_size_y_id = 1) in;
    VKA_INPUT(float, x); VKA_OUTPUT(float, y); VKA_PARAMETER(ivec2, by);
    void main() { vka_set(y, vka_invocation(), vka_at(x, ivec2(gl_GlobalInvocationID) + by)); }";

fn counting(gpu: &Context, shape: &[usize]) -> Array {
    gpu.indices(shape).cast(F32).eval().unwrap()
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn each_border_reads_as_numpy_pads_however_far_outside() {
    // The rows of `numpy.pad([1, 2, 3], 7, mode)`.
    let expected = [
        (Padding::from(9), [9, 9, 9, 9, 9, 9, 9, 1, 2, 3, 9, 9, 9, 9, 9, 9, 9]),
        (Padding::Edge, [1, 1, 1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3]),
        (Padding::Reflect, [2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2]),
        (Padding::Symmetric, [1, 1, 2, 3, 3, 2, 1, 1, 2, 3, 3, 2, 1, 1, 2, 3, 3]),
        (Padding::Wrap, [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]),
    ];
    let (gpu, shift) = (gpu(), kernel("grid_2d", SHIFT));
    let (x, y) = (
        gpu.array(&[1, 2, 3], [1, 3]).unwrap(),
        gpu.zeros([1, 17], I32).unwrap().cast(F32).eval().unwrap(),
    );
    for (border, expected) in expected {
        let (kernel, expected) =
            (shift.clone().border("x", border).unwrap(), expected.map(f64::from));
        let launch = |x: &Array, y: &Array, by: [i32; 2]| {
            gpu.launch(&kernel).input("x", x).output("y", y).parameter("by", by).run()
        };
        assert_eq!(floats(&launch(&x, &y, [-7, 0]).unwrap()), expected);
        assert_eq!(floats(&launch(&x.transpose(), &y.transpose(), [0, -7]).unwrap()), expected);
        assert_eq!(floats(&x.pad(1, [7, 7], border).unwrap()), expected);
        // Both numbers are 4 past a multiple of 12, which every period divides; so is the place of the last of the padded row's.
        let far = [i32::MIN, i32::MAX - 3]
            .map(|by| floats(&launch(&x, &y.slice(1, ..1).unwrap(), [by, 0]).unwrap())[0]);
        assert_eq!(far, [expected[if border == Padding::Edge { 0 } else { 11 }], expected[11]]);
    }
}

#[test]
fn a_grid_lies_along_any_axes_and_is_split_to_fit_the_device() {
    let of_three = kernel(
        "grid_3d",
        "layout(local_size_x = 2, local_size_y = 2, local_size_z = 2) in;
        VKA_INPUT(int, x); VKA_INPUT(int, added); VKA_OUTPUT(int, y); VKA_COVERS(z, 2);
        void main() {
            for (int layer = 0; layer < 2; layer++) {
                ivec3 at = vka_invocation() * ivec3(1, 1, 2) + ivec3(0, 0, layer);
                vka_set(y, at, vka_at(x, vka_shape(x) - 1 - at) + vka_at(added, at));
            }
        }",
    );
    for gpu in [gpu(), restricted(|r| r.max_groups(2)), restricted(|r| r.max_groups(5))] {
        let x = gpu.indices([9, 3, 5, 7]).cast(I32);
        let added = (gpu.indices([9, 5, 7]) * 1000).cast(I32).eval().unwrap();
        let y = gpu.launch(&of_three).input("x", &x).input("added", &added).axes([0, 2, 3]).run();
        let expected = iproduct!(0..9, 0..3, 0..35)
            .map(|(z, batch, at)| ((8 - z) * 3 + batch) * 35 + 34 - at + (z * 35 + at) * 1000);
        assert_eq!(read::<i32>(y), expected.collect::<Vec<_>>());
    }
}

#[test]
fn outputs_may_be_views_overlap_an_input_be_empty_or_be_captured() {
    let (gpu, shift) = (gpu(), kernel("grid_2d", SHIFT));
    let x = counting(&gpu, &[2, 20]);
    let step = |x: &Array, y: &Array| {
        gpu.launch(&shift).input("x", x).output("y", y).parameter("by", [-1, 0]).run()
    };
    let (_, mut sequence) = gpu.capture(|| step(&x, &x)).unwrap();
    (0..3).for_each(|_| sequence.replay().unwrap());
    let expected = iproduct!(0..2, 0..20)
        .map(|(row, column): (i32, i32)| f64::from(row * 20 + (column - 3).max(0)));
    assert_eq!(floats(&x), expected.collect::<Vec<_>>());

    let halves = gpu.zeros([2, 4], F16).unwrap();
    step(&counting(&gpu, &[2, 3]), &halves.slice(1, 1..).unwrap()).unwrap();
    assert_eq!(floats(&halves), [0.0, 0.0, 0.0, 1.0, 0.0, 3.0, 3.0, 4.0]);

    let (empty, before) = (gpu.zeros([0, 3], F32).unwrap(), gpu.counters().pipelines);
    assert!(step(&x, &empty).unwrap().is_empty() && gpu.counters().pipelines == before);
    assert_eq!(floats(&step(&empty, &gpu.ones([1, 2], F32).unwrap()).unwrap()), [0.0; 2]);

    let taken = x.take(0, gpu.vector(&[0, 2]));
    gpu.launch(&shift).input("x", taken).parameter("by", [0, 0]).run().unwrap();
    assert!(matches!(gpu.sync(), Err(Error::IndexOutOfRange { .. })));
}

#[test]
fn slots_and_parameters_have_every_type_and_new_values_build_nothing() {
    let all = kernel("grid_1d", "layout(local_size_x = 8) in;
        VKA_PARAMETER(bool, negates); VKA_PARAMETER(double, scale); VKA_PARAMETER(vec3, shift); VKA_PARAMETER(uint, unused);
        VKA_ATOMIC(counts); VKA_INPUT(uint, keys); VKA_INPUT(int64, wide); VKA_INPUT(bool, ignored); VKA_GRID_OF(keys);
        VKA_OUTPUT(double, scaled); VKA_OUTPUT(int64, copied); VKA_UPDATED(int, total);
        void main() {
            int at = vka_invocation();
            if (at >= vka_shape(keys)) return;
            vka_add_to(counts, int(vka_at(keys, at)), 1u);
            vka_set(scaled, at, (negates ? -scale : scale) * double(vka_at(keys, at)) + double(shift[at % 3]));
            vka_set(copied, at, vka_at(wide, at));
            vka_set(total, at, vka_at(total, at) + 1);
        }");
    let gpu = gpu();
    let (keys, counts) = (gpu.vector(&[2u8, 0, 2, 200]), gpu.vector(&[10u32, 10, 10]));
    let launch = gpu
        .launch(&all)
        .input("keys", &keys)
        .input("wide", -1i64 << 40)
        .input("ignored", true)
        .output("counts", &counts);
    let launch = launch
        .parameter("negates", true)
        .parameter("shift", [0.5, 0.25, 0.0])
        .parameter("unused", 7);
    let results = launch.clone().parameter("scale", 0.1).run_all().unwrap();
    assert_eq!(floats(&results[1]), [0.5 - 0.2, 0.25, -0.2, 0.5 - 0.1 * 200.0]);
    assert_eq!(results[2].to_vec::<i64>().unwrap(), [-1 << 40; 4]);
    let before = gpu.counters().pipelines;
    launch.parameter("scale", 3).output("total", &results[3]).run().unwrap();
    assert_eq!(
        (floats(&counts), floats(&results[3]), gpu.counters().pipelines),
        (vec![12.0, 10.0, 14.0], vec![2.0; 4], before)
    );
}

#[test]
fn a_kernel_over_lines_shares_out_its_work_as_its_glsl_says() {
    let sums = kernel("named_lines", "layout(constant_id = 0) const uint GROUP = 4; layout(local_size_x_id = 0) in;
        VKA_INPUT(int, x); VKA_INPUT(int, weights); VKA_OUTPUT(int, sum); VKA_CARRY(1, so_far);
        VKA_WORKGROUPS_PER_LINE(1); VKA_PIECES(8 * GROUP);
        shared int shares[GROUP];
        void main() {
            uint line = vka_own_line(), member = vka_crew_member();
            shares[member] = 0;
            for (uint i = member; i < vka_shape(x); i += gl_WorkGroupSize.x) shares[member] += vka_at(x, line, i) * vka_at(weights, line, i);
            barrier();
            if (member != 0u) return;
            int total = int(vka_read(so_far.slot, line, 0u).x);
            for (uint i = 0u; i < GROUP; i++) total += shares[i];
            vka_write(so_far.slot, line, 0u, Bits(total, 0));
            vka_set(sum, line, 0u, total);
        }");
    let gpu = gpu();
    let (x, weights) = (gpu.indices([128, 2]).cast(I32), (gpu.indices([128]) % 2).cast(I32));
    for (kernel, pieces) in [(sums.clone(), 4), (sums.constant("GROUP", 16).unwrap(), 1)] {
        let (sum, before) = (gpu.zeros([2], I32).unwrap(), gpu.counters().dispatches);
        gpu.launch(&kernel)
            .input("x", &x)
            .input("weights", &weights)
            .output("sum", &sum)
            .axes(0)
            .run()
            .unwrap();
        assert_eq!(
            (gpu.counters().dispatches - before, floats(&sum)),
            (pieces, vec![8192.0, 8256.0])
        );
    }
}

#[test]
fn bad_arguments_are_named_and_nothing_runs() {
    let (gpu, shift) = (restricted(|r| r.max_group_size(128)), kernel("grid_2d", SHIFT));
    let (x, integers) = (counting(&gpu, &[2, 3]), gpu.zeros([2, 3], I64).unwrap());
    let of_ints = kernel("grid_2d", &SHIFT.replace("float", "int"));
    let before = gpu.counters().dispatches;
    let with = |kernel| gpu.launch(kernel).input("x", &x).parameter("by", [0, 0]);
    assert_says(with(&shift).input("z", &x).run(), r#"no input `z`; its inputs are ["x"]"#);
    assert_says(with(&shift).output("x", &x).run(), r#"no output `x`; its outputs are ["y"]"#);
    assert_says(gpu.launch(&shift).parameter("by", [0, 0]).run(), "its input `x` was not given");
    assert_says(gpu.launch(&shift).input("x", &x).run(), "`by` takes an integer");
    assert!(matches!(with(&shift).parameter("bye", 1).run(), Err(Error::UnknownParameter { .. })));
    for wrong in
        [vkarray::Value::from([0.5, 1.0]), 1.into(), [1, 2, 3].into(), [1i64 << 31, 0].into()]
    {
        assert!(matches!(
            with(&shift).parameter("by", wrong).run(),
            Err(Error::InvalidParameter { name: "by", .. })
        ));
    }
    assert_says(with(&of_ints).run(), "does not take f32: its input `x` is i32");
    assert_says(
        with(&of_ints).input("x", &integers).run(),
        "does not take i64: its input `x` is i32",
    );
    assert_says(
        with(&shift).output("y", &integers).run(),
        "does not take i64: its output `y` is f32",
    );
    assert_says(
        with(&shift).input("x", x.unsqueeze(0).unwrap()).output("y", &x).run(),
        "its output `y` has shape [2, 3]",
    );
    assert_says(with(&shift).axes(0).run(), "its grid takes 2 of the axes, and was given 1");
    assert_says(
        with(&shift).input("x", x.index(0, 0).unwrap()).run(),
        "no operand has more than 1",
    );
    assert!(matches!(
        with(&shift).output("y", &x.broadcast_to([4, 2, 3]).unwrap()).run(),
        Err(Error::NotWritable)
    ));
    let watched =
        autodiff::grad(&x, |x| gpu.launch(&shift).input("x", x).parameter("by", [0, 0]).run());
    assert!(matches!(watched, Err(Error::NotDifferentiable { .. })));

    let tall = shift.clone().constant("local_size_y", 33).unwrap();
    assert_says(with(&tall).run(), "its workgroup is [4, 33, 1], and the device allows");
    assert_says(shift.clone().constant("local_size_x", 0), "its workgroup size is [0, 2, 1]");
    assert_says(shift.clone().constant("local_size_x", -1), "is u32, and was given the integer -1");
    assert_says(shift.clone().constant("local_size_x", 2.0), "is u32, and was given the float");
    assert_says(
        shift.clone().constant("GROUP", 2),
        r#"its constants are ["local_size_x", "local_size_y"]"#,
    );
    assert_says(shift.clone().border("y", 0), r#"it reads no slot `y`; it reads ["x"]"#);
    assert!(matches!(of_ints.clone().border("x", 0.5), Err(Error::ScalarRange { .. })));
    assert_says(gpu.launch(&kernel("lines", "void main() {}")).run(), "it names no output");
    let flat = |body: &str| {
        Kernel::linked(shader(&format!(
            "#version 450\n#include <vkarray/grid_1d.glsl>\n{body} void main() {{}}"
        )))
    };
    assert_says(flat("layout(local_size_y = 2) in;"), "along y must be 1");
    assert_says(flat("VKA_COVERS(w, 2);"), "covers_w` has no meaning");
    assert_eq!(gpu.counters().dispatches, before);
}

#[test]
fn a_standalone_kernels_buffer_takes_its_own_dtype_unless_it_holds_words() {
    let gpu = gpu();
    let taken = |members: &str, dtype| {
        let source = format!(
            "#version 450\n#include <vkarray/for_each_index.glsl>\nlayout(binding = 0) buffer Values {{ {members} }};\nvoid body(const uvec2 index) {{}}"
        );
        let kernel = Kernel::for_each_index(shader(&source), &[Usage::Write]).unwrap();
        gpu.for_each_index(&kernel, 0..0, &[&gpu.zeros([8], dtype).unwrap()], &[])
    };
    assert_says(
        taken("float x[];", I32),
        "the array for the buffer `Values` is i32, but must be f32",
    );
    assert_says(taken("ivec2 first; int x[];", U32), "is u32, but must be i32");
    for (members, dtype) in
        [("vec4 x[];", F32), ("uint x[];", F32), ("uvec2 x[];", U8), ("int count; float x[];", U32)]
    {
        taken(members, dtype).unwrap();
    }
}

#[test]
fn scratch_has_no_dtype_for_a_standalone_kernel() {
    let source = "#version 450
        #include <vkarray/for_each_index.glsl>
        layout(binding = 0) readonly buffer Zeros { float zeros[]; };
        layout(binding = 1) writeonly buffer Ones { float ones[]; };
        void body(const uvec2 index) { ones[vka_offsets[1] + index.x] = zeros[vka_offsets[0] + index.x] + 1.0; }";
    let (gpu, kernel) =
        (gpu(), Kernel::for_each_index(shader(source), &[Usage::Read, Usage::Write]).unwrap());
    gpu.configure(|registry| {
        let kernel = kernel.clone();
        let ones = AlgorithmBuilder::new("ones")
            .prepare(|preparation| preparation.dense_output().and(preparation.scratch(12)))
            .record(move |call, encoder| {
                encoder.for_each_index(&kernel, 0..3, &[&call.scratch()[0], call.output()], &[])
            });
        registry.add_algorithm("sign", ones)
    })
    .unwrap();
    assert_eq!(
        read::<f32>(gpu.request("sign").operand(counting(&gpu, &[3]) + 1).algorithm("ones").run()),
        [1.0; 3]
    );
}

#[test]
fn a_line_that_the_driver_would_leave_unfinished_is_refused() {
    let copy = kernel("named_lines", "VKA_INPUT(float, x); VKA_OUTPUT(float, y);
        void main() { for (uint i = 0u; i < vka_shape(x); i++) vka_set(y, vka_own_line(), i, vka_at(x, vka_own_line(), i)); }");
    let gpu = gpu();
    let x = counting(&gpu, &[100_000]);
    match gpu.launch(&copy).input("x", &x).run() {
        Ok(y) => assert!(floats(&y) == floats(&x)),
        refused => assert_says(refused, "the lines of `x` have over 65535 elements"),
    }
}
