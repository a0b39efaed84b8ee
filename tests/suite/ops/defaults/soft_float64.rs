//! f64 on a device that has none.

use crate::support::{Gpu, read, restricted, seed, shader};
use fastrand::Rng;
use vkarray::DType::F64;
use vkarray::extend::{Function, Kernel, Typing};
use vkarray::{Error, Expr};

const MILLION: usize = 1_000_000;

fn soft() -> Gpu {
    restricted(|r| r.without_float64())
}

fn two_to(power: i32) -> f64 {
    if power < -1022 { f64::from_bits(1 << (power + 1074)) } else { 2f64.powi(power) }
}

/// A number of any sign and size, often with runs of equal digits, which make ties and long carries.
fn awkward(rng: &mut Rng) -> f64 {
    let field = match rng.u8(..8) {
        0 => rng.u64(..3),
        1 => rng.u64(2045..2048),
        2 => rng.u64(..2048),
        3 => rng.u64(480..545),
        _ => rng.u64(995..1052),
    };
    let digits = match rng.u8(..5) {
        0 => rng.u64(..).checked_shl(rng.u32(12..65)).unwrap_or(0),
        1 => rng.u64(..) | u64::MAX >> rng.u32(..52),
        2 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    };
    f64::from_bits(u64::from(rng.bool()) << 63 | field << 52 | digits >> 12)
}

/// Operands that nearly cancel, that meet at half a last digit, whose quotient or root is nearly exact, or any two.
fn awkward_pair(rng: &mut Rng) -> (f64, f64) {
    let (a, b) = (awkward(rng), awkward(rng));
    let mut nudged = |x: f64| f64::from_bits(x.to_bits().wrapping_add_signed(rng.i64(-2..3)));
    match a.to_bits().rotate_left(7).wrapping_add(b.to_bits().rotate_left(9)) % 7 {
        0 => (a, nudged(a).copysign(b)),
        1 => (a, nudged((a.next_up() - a) / 2.0).copysign(b)),
        2 => (nudged(a * b), b),
        3 => (nudged(a * a), b),
        _ => (a, b),
    }
}

#[track_caller]
fn assert_bits(name: &str, actual: Expr, operands: &[(f64, f64)], host: fn(f64, f64) -> f64) {
    for (actual, &(a, b)) in read::<f64>(actual.eval()).into_iter().zip(operands) {
        let expected = host(a, b);
        let agrees =
            actual.to_bits() == expected.to_bits() || (actual.is_nan() && expected.is_nan());
        assert!(agrees, "{name} of {a:e} and {b:e} is {actual:e}, not {expected:e}");
    }
}

#[test]
fn arithmetic_has_the_hosts_bits() {
    let (gpu, mut rng) = (soft(), Rng::with_seed(seed("soft arithmetic")));
    let pairs: Vec<_> = (0..MILLION).map(|_| awkward_pair(&mut rng)).collect();
    let count = |holds: fn(f64, f64) -> bool| pairs.iter().filter(|&&(a, b)| holds(a, b)).count();
    assert!(count(|a, b| (a * b).is_subnormal()) > 10_000);
    assert!(count(|a, b| (a + b).abs() < a.abs() * 1e-14) > 10_000);
    assert!(count(|a, b| 2.0 * b.abs() == a.next_up() - a) > 10_000);

    let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let (a, b) = (gpu.vector(&a), gpu.vector(&b));
    assert_bits("the sum", &a + &b, &pairs, |a, b| a + b);
    assert_bits("the difference", &a - &b, &pairs, |a, b| a - b);
    assert_bits("the product", &a * &b, &pairs, |a, b| a * b);
    assert_bits("the quotient", &a / &b, &pairs, |a, b| a / b);
    assert_bits("the root", a.sqrt(), &pairs, |a, _| a.sqrt());
}

#[test]
fn constants_do_not_pass_through_f32() {
    let gpu = soft();
    assert_eq!(read::<f64>((gpu.vector(&[1f64]) * 0.1).eval()), [0.1]);
    assert_eq!(read::<f64>(gpu.full(0.1, [1], F64)), [0.1]);
}

#[test]
fn bits_that_are_shifted_out_still_count_in_rounding() {
    let gpu = soft();
    let small = [two_to(-53), two_to(-53) + two_to(-105), -(two_to(-54) + two_to(-106))];
    let sums = (gpu.vector(&[1f64; 3]) + gpu.vector(&small)).eval();
    assert_eq!(read::<f64>(sums), [1.0, 1.0 + two_to(-52), 1.0 - two_to(-53)]);
}

#[test]
fn results_step_between_normal_and_subnormal() {
    let (gpu, least_normal) = (soft(), two_to(-1022));
    let difference = gpu.vector(&[1.5 * least_normal]) - gpu.vector(&[least_normal]);
    assert_eq!(read::<f64>(difference.eval()), [two_to(-1023)]);
    let halves = gpu.vector(&[(2.0 - two_to(-52)) * least_normal, 3.0 * two_to(-1074)]) / 2.0;
    assert_eq!(read::<f64>(halves.eval()), [least_normal, two_to(-1073)]);
}

#[test]
fn a_mean_of_integers_can_be_computed_with() {
    let gpu = soft();
    let x = gpu.vector(&[1u8, 2, 7]);
    let centred = &x - x.mean(..).unwrap();
    assert!(centred.explain().unwrap().to_string().contains("f64 in software"));
    assert_eq!(read::<f64>(centred.eval()), [1.0, 2.0, 7.0].map(|x| x - 10.0 / 3.0));
    assert!(!(&x + 1).explain().unwrap().to_string().contains("software"));
}

#[test]
fn a_dispatchs_budget_counts_the_software() {
    let dispatches = |gpu: Gpu| {
        let x = gpu.zeros([1 << 22], F64).unwrap();
        x.pow(&x).explain().unwrap().plan().unwrap().dispatches()
    };
    let kind = vkarray::DeviceKind::IntegratedGpu;
    // A power has over 100 operations of f64, each of more than 64 instructions.
    let least = (100usize * 64) << 22 >> 30;
    assert!(dispatches(restricted(|r| r.kind(kind).without_float64())) >= least);
}

/// The GLSL of a function of the doubles a and b, and the same function on the host.
type Spelling = (&'static str, fn(f64, f64) -> f64);

const SPELLINGS: [Spelling; 12] = [
    ("floor(a) - ceil(b)", |a, b| a.floor() - b.ceil()),
    ("trunc(a) * roundEven(b)", |a, b| a.trunc() * b.round_ties_even()),
    ("fract(a) + mod(a, b)", |a, b| (a - a.floor()) + (a - b * (a / b).floor())),
    ("clamp(a, -abs(b), abs(b)) * sign(b)", |a, b| a.clamp(-b.abs(), b.abs()) * b.signum()),
    ("mix(a, b, 0.25LF) + step(a, b)", |a, b| a * 0.75 + b * 0.25 + f64::from(b >= a)),
    ("inversesqrt(abs(a))", |a, _| a.abs().sqrt().recip()),
    ("double(int(a)) + double(uint(abs(b)))", |a, b| a.trunc() + b.abs().trunc()),
    ("double(float(a))", |a, _| f64::from(a as f32)),
    ("dot(dvec3(a, b, 1), dvec4(dvec2(a, b) * 2.0LF, b, 0).yxz)", |a, b| {
        a * (b * 2.0) + b * (a * 2.0) + b
    }),
    ("(dvec2(a, b) + 1.0LF)[int(a < b)]", |a, b| a.max(b) + 1.0),
    ("mix(dvec2(a), dvec2(b), greaterThanEqual(dvec2(a, b), dvec2(b, a))).y", f64::max),
    (
        "double(a <= b) + double(a != a) + double(isinf(1.0LF / (a - a))) + double(isnan(b))",
        |a, b| f64::from(a <= b) + 1.0,
    ),
];

#[test]
fn a_function_of_ones_own_gets_glsls_operations_on_doubles() {
    let (gpu, mut rng) = (soft(), Rng::with_seed(seed("soft spellings")));
    let mut number =
        || (f64::from(rng.i32(-4000..4000)) + 0.5) / [1.0, 3.0, 4096.0][rng.usize(..3)];
    let pairs: Vec<_> = (0..2000).map(|_| (number(), number())).collect();
    let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let cases: String = (0..)
        .zip(SPELLINGS)
        .map(|(at, (glsl, _))| format!("if (at == {at}.0LF) return {glsl};"))
        .collect();
    let source = format!(
        "#version 450\nvka_export double own_f64(const double a, const double b, const double at) {{ {cases} return a; }}"
    );
    let shaders = vec![shader(&source)].leak();
    let own = Box::leak(Box::new(Function::new("own", 3, Typing::Float, shaders, |x, _| x[0])));
    for (at, (glsl, host)) in SPELLINGS.into_iter().enumerate() {
        let arguments = [gpu.vector(&a).into(), gpu.vector(&b).into(), at.into()];
        assert_bits(glsl, Expr::apply(own, arguments), &pairs, host);
    }
}

#[test]
fn what_software_cannot_do_with_doubles_is_refused_by_name() {
    let source = "#version 450
        layout(binding = 0) buffer Values { double values[]; };
        void main() { values[0] = length(dvec2(values[0], values[1])); }";
    let kernel = Kernel::new(shader(source), &[vkarray::extend::Usage::Write], 0).unwrap();
    assert!(kernel.needs().check(soft().device()).unwrap_err().is_float64());

    let source =
        "#version 450\nvka_export double own_f64(const double x) { return determinant(dmat2(x)); }";
    let shaders = vec![shader(source)].leak();
    let own = Box::leak(Box::new(Function::new("own", 1, Typing::Float, shaders, |x, _| x[0])));
    let gpu = soft();
    let result = Expr::apply(own, [gpu.vector(&[1f64]).into()]).eval();
    assert!(matches!(result, Err(Error::MissingFeature { feature: "shaderFloat64", .. })));
}

/// Four copies of its code, as a walk across the columns has, are more than SwiftShader can run.
#[test]
fn a_costly_accumulator_reduces_columns() {
    let gpu = crate::support::restricted(|r| r.without_float64());
    let x = (gpu.indices([30, 200]) % 11).cast(vkarray::DType::F64).eval().unwrap();
    crate::support::assert_conforms(&gpu.request("logsumexp").operand(&x).reduce(0));
}

/// A band has sixteen copies of its code.
#[test]
fn a_summary_in_bands_fits_a_kernel() {
    let gpu = soft();
    let x = (gpu.indices([5, 1024]) % 11).cast(vkarray::DType::U16).eval().unwrap();
    let summary = gpu.request("summary").operand(&x).reduce(0).mask(x.less(9).eval().unwrap());
    let results = summary.algorithm("bands").run_all().unwrap();
    // These columns are 4 to 8, 5 to 9, and 6 to 10.
    assert_eq!(results[0].to_vec::<i64>().unwrap()[4..7], [5, 4, 3]);
    assert_eq!(results[1].to_vec::<f64>().unwrap()[4..7], [6.0, 6.5, 7.0]);
}
