//! Each float function over its range and its special values, against the system's math library.

use crate::support::{assert_same, floats, gpu, restricted, thinned};
use vkarray::extend::{Function, functions};
use vkarray::{Array, Context, DType, Expr, Scalar};

const SPECIAL: [f64; 14] = [
    0.0,
    1.0,
    0.5,
    1.5,
    2.0,
    2.5,
    3.0,
    8.0,
    1e-20,
    1e20,
    1e38,
    16_777_217.0,
    f64::INFINITY,
    f64::NAN,
];

fn upload(gpu: &Context, values: &[f64], dtype: DType) -> Array {
    match dtype {
        DType::F32 => {
            gpu.array(&values.iter().map(|&x| x as f32).collect::<Vec<_>>(), [values.len()])
        }
        _ => gpu.array(values, [values.len()]),
    }
    .unwrap()
}

/// One argument's values: first every combination of special values, then the sweeps.
fn sweep(function: &Function, position: usize, dtype: DType) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(position as u64);
    let special: Vec<_> = SPECIAL.iter().flat_map(|&x| [x, -x]).collect();
    let combinations = special.len().pow(function.arity() as u32);
    let mut values: Vec<_> = (0..combinations)
        .map(|i| special[i / special.len().pow(position as u32) % special.len()])
        .collect();
    let top = if dtype == DType::F32 { 126.0 } else { 1022.0 };
    for _ in 0..4000 {
        let mut signed = || 2.0 * rng.f64() - 1.0;
        values.extend([
            signed(),
            5.0 * signed(),
            40.0 * signed(),
            0.75 * top * signed(),
            1e5 * signed(),
            (20.0 * signed()).round(),
        ]);
        values.extend([top, 30.0].map(|range| (range * signed()).exp2().copysign(signed())));
        values.push(if position == 0 { 1.0 + signed().powi(9) } else { 3000.0 * signed() });
        // Where sine and cosine vanish.
        values.push((6e4 * signed()).round() * std::f64::consts::FRAC_PI_2);
    }
    values
}

pub(crate) fn check(gpu: &Context, dtype: DType) {
    check_some(gpu, dtype, |_| true);
}

fn check_some(gpu: &Context, dtype: DType, is_wanted: fn(&str) -> bool) {
    let mut failures = Vec::new();
    let x = Expr::from(upload(gpu, &[1.0], dtype));
    let takes_floats = |function: &&&'static Function| {
        Expr::apply(function, vec![x.clone(); function.arity()]).dtype().is_ok()
    };
    for function in
        functions::ALL.iter().filter(takes_floats).filter(|function| is_wanted(function.name()))
    {
        let arguments: Vec<_> = (0..function.arity())
            .map(|at| upload(gpu, &sweep(function, at, dtype), dtype))
            .collect();
        let request =
            arguments.iter().fold(gpu.request(function.name()), |request, x| request.operand(x));
        let (expected, result) = (request.reference().unwrap(), request.run().unwrap());
        let inputs: Vec<_> = arguments.iter().map(floats).collect();
        for (index, (actual, expected)) in
            result.to_scalars().unwrap().into_iter().zip(expected).enumerate()
        {
            // Which of two equal zeros is the extreme is not defined, in NumPy either.
            let unsigned = ["minimum", "maximum", "clamp"].contains(&function.name())
                || function.name().starts_with("approx_");
            let zeros = actual == Scalar::Float(0.0)
                && expected.value() == actual
                && !unsigned
                && expected.tolerance().is_finite();
            let wrong_sign = zeros
                && actual.to_f64().is_sign_negative()
                    != expected.value().to_f64().is_sign_negative();
            if wrong_sign || !expected.admits(actual, result.dtype()) {
                let given: Vec<_> = inputs.iter().map(|values| values[index]).collect();
                failures
                    .push(format!("{dtype} {function:?}{given:?} is {actual:?}, not {expected:?}"));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn f32_functions_meet_their_bounds() {
    check(&gpu(), DType::F32);
}

#[test]
fn f64_functions_meet_their_bounds() {
    check(&gpu(), DType::F64);
}

#[test]
fn f64_functions_meet_their_bounds_in_software() {
    check_some(&restricted(|r| r.without_float64()), DType::F64, |name| thinned(3, name));
}

#[test]
fn the_stated_bounds_are_those_of_the_manual() {
    for function in functions::ALL {
        let most = match function.name() {
            "exp" | "log" | "pow" | "sin" | "cos" => 2.0,
            "silu" => 6.0,
            "erfc" => 8.0,
            "gelu" => 10.0,
            _ => 4.0,
        };
        assert!(function.ulps() <= most, "{function:?}");
    }
}

#[test]
fn results_that_can_be_exact_are() {
    let gpu = gpu();
    for dtype in [DType::F32, DType::F64] {
        let of = |values: &[f64]| upload(&gpu, values, dtype);
        assert_same(
            of(&[10.0, 2.0, 7.0, 81.0]).pow(of(&[7.0, -20.0, 8.0, 0.25])).eval(),
            &[1e7, 2f64.powi(-20), 5_764_801.0, 3.0],
        );
        assert_same(of(&[27.0, -1000.0, 0.125]).cbrt().eval(), &[3.0, -10.0, 0.5]);
        assert_same(of(&[1.0, 1000.0, 1e10]).log10().eval(), &[0.0, 3.0, 10.0]);
        assert_same(of(&[3.0, -20.0, 100.0]).exp2().eval(), &[8.0, 2f64.powi(-20), 2f64.powi(100)]);
        assert_same(
            of(&[3.0, 5.0 * 2f64.powi(100)]).hypot(of(&[-4.0, 12.0 * 2f64.powi(100)])).eval(),
            &[5.0, 13.0 * 2f64.powi(100)],
        );
        assert_same(of(&[8.0, 0.25]).log2().eval(), &[3.0, -2.0]);
        assert_same(of(&[0.5, 1.5, 2.5, -0.5]).round().eval(), &[0.0, 2.0, 2.0, -0.0]);
        assert_same(
            (of(&[5.5, -5.5, 5.5, 1.0]) % of(&[2.0, 2.0, -2.0, 0.0])).eval(),
            &[1.5, 0.5, -0.5, f64::NAN],
        );
        assert_same(
            of(&[5.5, -5.5, 1.0]).floor_div(of(&[2.0, 2.0, 0.0])).eval(),
            &[2.0, -3.0, f64::INFINITY],
        );
    }
}

#[test]
fn a_zero_that_the_driver_can_foresee_still_gives_nan() {
    let gpu = gpu();
    let (i, x) = (gpu.vector(&[3, 4]), gpu.vector(&[0.0, f32::NAN]));
    assert_same(((&i - &i) / &x).eval(), &[f64::NAN; 2]);
    assert_same(((&i - &i) * x.recip()).eval(), &[f64::NAN; 2]);
}
