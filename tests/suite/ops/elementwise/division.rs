//! CPU drivers divide exactly, which would hide a fault in the correction that GPUs need. Here the
//! correction starts from quotients and roots that are deliberately several ulp off.

use crate::support::{read, restricted, shader};
use vkarray::extend::{Function, Shader, Typing};
use vkarray::{DeviceKind, Expr};

const SOURCE: &str = "#version 450
    #define VKA_ROUGH_DIVIDE(a, b) ((a) * (1.0 / (b)) * (1.0 + float(ULPS) / 8388608.0))
    #define VKA_ROUGH_SQRT(x) (sqrt(x) * (1.0 + float(ULPS) / 8388608.0))
    #include <vkarray/real.glsl>
    vka_export float divide_f32(const float a, const float b) { return vka_divide(a, b); }
    vka_export float root_f32(const float x) { return vka_sqrt(x); }
    vka_export float rough_f32(const float a, const float b) { return VKA_ROUGH_DIVIDE(a, b); }";

fn compile(ulps: i32) -> &'static [&'static Shader] {
    vec![shader(&SOURCE.replace("ULPS", &ulps.to_string()))].leak()
}

#[test]
fn division_and_root_are_correctly_rounded_from_a_wrong_start() {
    let gpu = restricted(|r| r.kind(DeviceKind::DiscreteGpu));
    let mut rng = fastrand::Rng::with_seed(8);
    let mut element = |i: u32| match i % 4 {
        0 => rng.u32(1..2000) as f32,
        1 => f32::from_bits(0x3f80_0000 + rng.u32(..8) - 4),
        _ => f32::from_bits(rng.u32(0x2200_0000..0x5d00_0000)),
    };
    let [a, b] = [(); 2].map(|()| (0..200_000).map(&mut element).collect::<Vec<f32>>());
    let quotients: Vec<_> = a.iter().zip(&b).map(|(a, b)| a / b).collect();
    let roots: Vec<_> = a.iter().map(|a| a.sqrt()).collect();
    let arguments = [&a, &b].map(|values| Expr::from(gpu.vector(values)));
    for ulps in [-4, 0, 3] {
        let shaders = compile(ulps);
        let run = |name, arity| {
            let function =
                Box::leak(Box::new(Function::new(name, arity, Typing::Float, shaders, |x, _| {
                    x[0]
                })));
            read::<f32>(Expr::apply(function, arguments[..arity].to_vec()).eval())
        };
        assert!(run("rough", 2) != quotients);
        assert!(run("divide", 2) == quotients, "from {ulps} ulp off");
        assert!(run("root", 1) == roots, "from {ulps} ulp off");
    }
}

#[test]
fn f64_results_next_to_a_tie_are_correctly_rounded() {
    let gpu = restricted(|r| r.kind(DeviceKind::DiscreteGpu));
    let near: Vec<_> = (-40..40)
        .flat_map(|k| [1f64, 2.0, 3.0].map(|x| f64::from_bits(x.to_bits().wrapping_add_signed(k))))
        .collect();
    let x = gpu.vector(&near);
    let (roots, quotients) = (x.sqrt().eval(), (x.unsqueeze(1).unwrap() / &x).eval());

    assert!(read::<f64>(roots).into_iter().eq(near.iter().map(|x| x.sqrt())));
    assert!(
        read::<f64>(quotients)
            .into_iter()
            .eq(near.iter().flat_map(|a| near.iter().map(move |b| a / b)))
    );
}

#[test]
fn integers_of_64_bits_are_divided_exactly_whatever_their_lengths() {
    let (gpu, mut rng) = (crate::support::gpu(), fastrand::Rng::with_seed(9));
    // Runs of ones and of zeros make the guessed digits too high.
    let mut digit = || [0, 0xffff, 0x8000, rng.u64(..1 << 16), rng.u64(..1 << 16)][rng.usize(..5)];
    let mut number = |_| (0..4).fold(0, |high, _| high << 16 | digit()) >> (digit() % 65 % 64);
    let [a, b] = [(); 2].map(|()| (0..200_000).map(&mut number).collect::<Vec<u64>>());
    let quotients = read::<u64>(gpu.vector(&a).floor_div(gpu.vector(&b)).eval());
    assert!(
        quotients.into_iter().eq(a.iter().zip(&b).map(|(a, &b)| a.checked_div(b).unwrap_or(0)))
    );
}
