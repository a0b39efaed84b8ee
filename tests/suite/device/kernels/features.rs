//! Optional features, shared memory and specialization constants.

use super::{assert_says, encode};
use crate::support::{Host, floats, gpu, read, restricted, shader};
use vkarray::extend::{Accumulator, Feature, Kernel, Launch, Usage};
use vkarray::{Context, DType, Error, Result};

/// `KIND` picks one use of one feature.
const CHOOSER: &str = "#version 450
    #extension GL_KHR_shader_subgroup_vote : require
    #extension GL_KHR_shader_subgroup_arithmetic : require
    #extension GL_KHR_shader_subgroup_ballot : require
    #extension GL_KHR_shader_subgroup_shuffle : require
    #extension GL_KHR_shader_subgroup_shuffle_relative : require
    #extension GL_KHR_shader_subgroup_clustered : require
    #extension GL_KHR_shader_subgroup_quad : require
    layout(local_size_x = 4) in;
    layout(constant_id = 0) const uint KIND = 0;
    layout(constant_id = 1) const uint QUADS = 1;
    layout(binding = 0) writeonly buffer To { uint to[]; };
    shared uvec3 staged[2u * QUADS];
    void main() {
        uint id = gl_LocalInvocationIndex, x = id + 10u;
        if (KIND == 1u) { double wide = double(x); x = uint(wide * wide); }
        if (KIND == 2u) x = gl_SubgroupSize;
        if (KIND == 3u) x = uint(subgroupAny(x > 11u));
        if (KIND == 4u) x = subgroupMax(x);
        switch (KIND) {
            case 5u: x = gl_SubgroupLtMask.x; break;
            case 6u: x = subgroupShuffleXor(x, 1u); break;
            case 7u: x = subgroupShuffleUp(x, 0u); break;
            case 8u: x = subgroupClusteredAdd(x, 1u); break;
            case 9u: x = subgroupQuadSwapDiagonal(x); break;
            case 10u: subgroupBarrier(); break;
        }
        if (QUADS > 1u) {
            staged[id].x = x;
            barrier();
            x = staged[3u - id].x;
        }
        to[id] = x;
    }";

fn chooser() -> Kernel {
    Kernel::new(shader(CHOOSER), &[Usage::Write], 0).unwrap()
}

fn run(gpu: &Context, kernel: Result<Kernel>) -> Result<vkarray::Array> {
    let kernel = kernel?;
    encode(gpu, &[&gpu.zeros([1], DType::U32)?], move |call, encoder| {
        encoder.dispatch(&kernel, &[call.output()], &[], 1)
    })
}

#[test]
fn a_kernel_needs_only_what_its_constants_let_it_reach() {
    use Feature::*;
    let all = [
        Float64,
        SubgroupBasic,
        SubgroupVote,
        SubgroupArithmetic,
        SubgroupBallot,
        SubgroupShuffle,
        SubgroupShuffleRelative,
        SubgroupClustered,
        SubgroupQuad,
    ];
    let chooser = chooser();
    let needed = |kind: u32| {
        let needs = chooser.clone().constant("KIND", kind).unwrap().needs();
        all.into_iter().filter(|&feature| needs.includes(feature)).collect::<Vec<_>>()
    };
    assert_eq!((needed(0), needed(1)), (vec![], vec![Float64]));
    assert_eq!((needed(2), needed(10)), (vec![SubgroupBasic], vec![SubgroupBasic]));
    for (kind, &feature) in (3..).zip(&all[2..]) {
        assert_eq!(needed(kind), [SubgroupBasic, feature]);
    }
    assert_eq!(chooser.needs().shared_memory(), 0);
    assert_eq!(chooser.clone().constant("QUADS", 100u32).unwrap().needs().shared_memory(), 3200);
    assert_says(chooser.constant("KINDS", 1u32), r#"its constants are ["KIND", "QUADS"]"#);
}

#[test]
fn a_device_runs_what_it_has_the_features_for_and_names_what_it_lacks() {
    let chooser = chooser();
    let with = |name, value: u32| chooser.clone().constant(name, value);
    let plain = restricted(|r| {
        r.without_subgroups()
            .without_float64()
            .without(Feature::IntegerDotProduct)
            .max_shared_memory(16 << 10)
    });
    assert_eq!(plain.device().features().count(), 0);
    assert_eq!(read::<u32>(run(&plain, with("KIND", 0))), [10, 11, 12, 13]);
    assert_eq!(read::<u32>(run(&plain, with("QUADS", 512))), [13, 12, 11, 10]);
    assert_eq!(read::<u32>(run(&plain, with("KIND", 1))), [100, 121, 144, 169]);
    assert_says(
        run(&plain, with("QUADS", 513)),
        "16416 bytes of shared memory, and the device allows 16384",
    );

    let gpu = restricted(|r| r.without(Feature::SubgroupVote).without_float64());
    let shortfall = with("KIND", 3).unwrap().needs().check(gpu.device()).unwrap_err();
    let cause = shortfall.to_string();
    assert!(
        cause.contains("needs subgroup-vote,") && cause.contains("has subgroup-basic"),
        "{cause}"
    );
    assert!(!shortfall.is_float64());
    assert_eq!(
        run(&gpu, with("KIND", 3)).unwrap_err(),
        Error::UnsupportedKernel { name: "test".to_owned(), cause }
    );
    // These give each invocation its own value, however the lanes are assigned.
    for kernel in [with("KIND", 7).unwrap(), with("KIND", 8).unwrap()] {
        if kernel.needs().check(gpu.device()).is_ok() {
            assert_eq!(read::<u32>(run(&gpu, Ok(kernel))), [10, 11, 12, 13]);
        }
    }
}

#[test]
fn an_adopted_device_has_its_subgroup_operations_but_only_the_features_that_were_enabled() {
    let host = Host::new(|all| all.float64(false));
    let (own, adopted) = (gpu(), host.adopt());
    let to_enable = [Feature::Float64, Feature::CooperativeMatrix, Feature::IntegerDotProduct];
    let subgroups = own.device().features().filter(|feature| !to_enable.contains(feature));
    assert!(
        adopted.device().features().eq(subgroups) && adopted.device().has(Feature::SubgroupBasic)
    );
    assert_eq!(adopted.device().max_shared_memory(), own.device().max_shared_memory());
}

#[test]
fn an_accumulator_needs_what_any_call_could_make_it_reach() {
    let shader = shader(
        "#version 450
        #extension GL_KHR_shader_subgroup_vote : require
        #include <vkarray/accumulator.glsl>
        layout(constant_id = 0) const bool VOTES = false;
        struct State { uvec2 total; };
        State start() { return State(uvec2(0)); }
        void add(inout State state, const Bits x) {
            if (VOTES) { if (VKA_SKIP_NAN) state.total.y += uint(subgroupAll(true)); }
        }
        void merge(inout State state, const State other) { state.total += other.total; }
        Bits finish(const State state, const uint result) { return state.total; }
        #include <vkarray/skeletons.glsl>\n",
    );
    let accumulator = Accumulator::new(shader, DType::U32, DType::U32);
    assert_eq!(accumulator.needs().shared_memory(), 256 * 8);
    assert!(!accumulator.needs().includes(Feature::SubgroupVote));
    assert!(accumulator.constant("VOTES", true).needs().includes(Feature::SubgroupVote));
}

#[test]
fn the_math_include_is_accurate_and_keeps_special_values() {
    let gpu = gpu();
    let widths = [(DType::F32, 32), (DType::F64, 64)];
    for (dtype, width) in widths {
        let source = format!(
            "#version 450
            #define VKA_REAL {width}
            #include <vkarray/lines.glsl>
            #include <vkarray/math.glsl>
            void main() {{
                uint line = vka_own_line();
                Real x = vka_real(vka_read(0u, line, 0u));
                vka_write(1u, line, 0u, vka_bits(vka_exp(x)));
                vka_write(1u, line, 1u, vka_bits(vka_log(x)));
                vka_write(1u, line, 2u, vka_bits(vka_pow(x, Real(3))));
            }}"
        );
        let kernel = Kernel::linked(shader(&source)).unwrap();
        assert_eq!(kernel.needs().includes(Feature::Float64), dtype == DType::F64);
        let values = [-2.0f32, 0.0, 0.5, 7.25];
        let (x, y) = (gpu.vector(&values), gpu.zeros([4, 3], dtype).unwrap());
        encode(&gpu, &[&x, &y], move |call, encoder| {
            let [x, y] = &super::lent(call)[..] else { unreachable!() };
            let along = vkarray::Axes::from(1).resolve(2)?;
            encoder.launch(&kernel, Launch::along(along).read(x.clone(), dtype).write(y, dtype))
        })
        .unwrap();
        let expected = values.map(f64::from).map(|x| [x.exp(), x.ln(), x.powi(3)]);
        let epsilon = if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        for (actual, expected) in floats(&y).into_iter().zip(expected.concat()) {
            let same = actual == expected || (actual.is_nan() && expected.is_nan());
            assert!(
                same || (actual - expected).abs() <= 2.0 * epsilon * expected.abs(),
                "{actual} {expected}"
            );
        }
    }
}
