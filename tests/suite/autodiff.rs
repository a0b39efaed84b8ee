//! Derivatives.

use crate::support::{Gpu, assert_same, floats, gpu, is_thorough, sampled, seed, shader, thinned};
use fastrand::Rng;
use vkarray::autodiff::{Rule, add_rule, grad, jvp, value_and_grad, vjp};
use vkarray::conformance::RuleCheck;
use vkarray::extend::{
    AlgorithmBuilder, Autodiff, Function, Guarantees, Score, Typing, Walk, add_function, functions,
};
use vkarray::{Array, DType, Error, Expr, Reduce, Result, Slice};

#[test]
fn every_rule_agrees_with_finite_differences() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32]);
    let gives_floats = |function: &&&'static Function| {
        Expr::apply(function, vec![Expr::from(&x); function.arity()]).dtype() == Ok(DType::F32)
    };
    let functions = functions::ALL.iter().filter(gives_floats).map(|function| (function.name(), 2));
    let reductions =
        ["sum", "prod", "mean", "var", "std", "mean_var", "min", "max"].map(|name| (name, 6));
    let scans = ["cumsum", "cumprod", "cummax", "cummin", "recurrence"];
    let moves = ["scatter", "scatter_along_axis", "concat", "stack", "pad", "windows", "compress"];
    let others = ["sort", "sort_by_key", "top_k", "median", "quantile", "take", "take_along_axis"];
    let products = ["matmul", "dot", "cov", "cor"];
    let rows = ["softmax", "log_softmax", "standardize", "rms_norm"];
    let one_pass = ["logsumexp", "logcumsumexp", "min_max", "summary"];
    let general = scans
        .into_iter()
        .chain(moves)
        .chain(products)
        .chain(["det", "inv", "solve", "cholesky", "eigh", "svd", "cross", "norm", "normalize"])
        .chain(["shift", "filter", "gaussian", "sample", "resize"])
        .map(|name| (name, 10))
        .chain([&others[..], &rows, &one_pass].concat().into_iter().map(|name| (name, 6)));
    for (name, cases) in
        functions.chain(reductions).chain(general).filter(|&(name, _)| sampled(("rule", name)))
    {
        RuleCheck::new(name)
            .cases(if is_thorough() { cases } else { usize::div_ceil(cases, 3) })
            .seed(seed(name))
            .run(&gpu)
            .unwrap_or_else(|failure| panic!("{failure}"));
    }
}

/// A random graph of smooth steps, views and reductions, in which values are used more than once.
fn random_graph(seed: u64, inputs: &[Array]) -> Result<Array> {
    let (mut rng, mut values) = (Rng::with_seed(seed), inputs.to_vec());
    for _ in 0..12 {
        let [x, y] =
            [(); 2].map(|()| values[values.len() - 1 - rng.usize(..values.len().min(4))].clone());
        let axis = rng.isize(0..x.rank().max(1) as isize);
        let made = match rng.u8(..12) {
            0 => (&x * &y).eval(),
            1 => (x.square() / (y.square() + 2) - &y).eval(),
            2 => (x.cast(DType::F64).cast(x.dtype()) + &y * 0.5).eval(),
            3 => Ok(x.transpose()),
            4 => x.slice(axis, Slice::from(..).step(-2)),
            5 => x.index(axis, -1),
            6 => x.contiguous()?.reshape([x.len()]),
            7 => x.broadcast_to([&[2], x.shape()].concat()),
            8 => x.mean(Reduce::over(axis).keepdims()).and_then(|mean| (&x - mean).eval()),
            9 => (&x * &y).sum(axis),
            10 => x
                .unsqueeze(0)
                .and_then(|x| x.permute((1..x.rank() as isize).chain([0]).collect::<Vec<_>>())),
            _ => x.mean_var(Reduce::over(axis).ddof(0)).and_then(|(mean, var)| (mean + var).eval()),
        };
        values.extend(made);
    }
    values[values.len() - 3..]
        .iter()
        .try_fold(inputs[2].clone(), |total, value| (total + value.square().mean(..)?).eval())
}

fn random(gpu: &Gpu, rng: &mut Rng, shape: &[usize]) -> Array {
    gpu.array(&(0..shape.iter().product()).map(|_| rng.f32() - 0.3).collect::<Vec<_>>(), shape)
        .unwrap()
}

#[test]
fn the_modes_agree_with_each_other_and_with_differences_on_random_graphs() {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed("graphs")));
    for case in (0..12).filter(|&case| case == 0 || thinned(3, ("graph", case))) {
        let [inputs, tangents] =
            [(); 2].map(|()| [&[3, 3][..], &[3], &[]].map(|shape| random(&gpu, &mut rng, shape)));
        let function = |inputs: Vec<Array>| random_graph(seed(case), &inputs);
        let forward = floats(&jvp(&inputs[..], &tangents[..], function).unwrap().1)[0];
        let gradients = grad(&inputs[..], function).unwrap();
        let backward: f64 = gradients
            .iter()
            .flat_map(floats)
            .zip(tangents.iter().flat_map(floats))
            .map(|(g, t)| g * t)
            .sum();
        let at = |step: f64| {
            floats(
                &function(
                    inputs
                        .iter()
                        .zip(&tangents)
                        .map(|(x, t)| (x + t * step).eval().unwrap())
                        .collect(),
                )
                .unwrap(),
            )[0]
        };
        let slope = (at(0.004) - at(-0.004)) / 0.008;
        assert!(
            (forward - backward).abs() < 1e-5 * (1.0 + forward.abs()),
            "{case}: {forward} {backward}"
        );
        assert!((forward - slope).abs() < 2e-3 * (1.0 + slope.abs()), "{case}: {forward} {slope}");
    }
}

#[test]
fn second_derivatives_come_from_nesting() {
    let gpu = gpu();
    let (x, direction) =
        (gpu.vector(&[2.0f32, 0.0, 0.0, 5.0]), gpu.vector(&[1.0f32, 2.0, 4.0, 8.0]));
    // f = x0 x1 x2 x3 + x0³ + x1³, so H = diag(12, 0, 0, 0) with 10 at (1, 2) and (2, 1).
    let gradient = |x: Array| grad(&x, |x| Ok(x.prod(..)? + x.slice(0, ..2)?.pow(3).sum(..)?));
    assert_same(jvp(&x, &direction, gradient).map(|both| both.1), &[12.0, 40.0, 20.0, 0.0]);
    assert_same(grad(&x, |x| (gradient(x)? * &direction).sum(..)), &[12.0, 40.0, 20.0, 0.0]);
    // The inner derivative must not take the outer variable for its own.
    let one = gpu.vector(&[1.0f32]);
    assert_same(grad(&one, |x| Ok(&x * grad(&x, |y| Ok(&x + y))?)), &[1.0]);
}

#[test]
fn broadcasts_ties_kinks_and_stopped_gradients() {
    let gpu = gpu();
    let a = gpu.array(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3]).unwrap();
    for (shape, expected) in [(&[1, 3][..], &[5.0, 7.0, 9.0][..]), (&[], &[21.0])] {
        let gradient = grad(&gpu.ones(shape, DType::F16).unwrap(), |b| (&a * b).sum(..)).unwrap();
        assert_eq!(
            (gradient.shape(), gradient.dtype(), &floats(&gradient)[..]),
            (shape, DType::F16, expected)
        );
    }
    let x = gpu.vector(&[-1.0f32, 0.0, 2.0, 2.0]);
    assert_same(grad(&x, |x| x.max(..)), &[0.0, 0.0, 0.5, 0.5]);
    assert_same(
        grad(&x, |x| (x.abs() + x.relu() * 10 + x.floor()).sum(..)),
        &[-1.0, 0.0, 11.0, 11.0],
    );
    assert_same(grad(&x, |x| x.clamp(0, 3).sum(..)), &[0.0, 0.5, 1.0, 1.0]);
    assert_same(grad(&x, |x| x.slice(0, 2..)?.std(..)), &[0.0; 4]);
    assert_same(
        grad(&x, |x| (&x * x.stop_gradient() + x.square().stop_gradient()).sum(..)),
        &[-1.0, 0.0, 2.0, 2.0],
    );
    assert_same(grad(&x, |_| a.sum(..)), &[0.0; 4]);
}

#[test]
fn half_floats_and_gaps_in_the_data_lose_no_gradient() {
    let gpu = gpu();
    let halves = |values: &[f32]| gpu.vector(values).cast(DType::F16).eval().unwrap();
    assert_same(grad(&halves(&[1.0, 2.0]), |x| (x * 0.25 + 0.1).max(..)), &[0.0, 0.25]);
    assert_same(grad(&halves(&[300.0, 500.0]), |x| x.prod(..)), &[500.0, 300.0]);
    let gappy = gpu.vector(&[1.0, f32::NAN, 5.0]);
    assert_same(
        grad(&gpu.vector(&[2.0f32]), |w| (&gappy * w).mean(Reduce::all().skip_nan())),
        &[3.0],
    );
}

#[test]
fn gradients_allocate_no_more_than_they_must() {
    let gpu = gpu();
    let (x, s) = (gpu.ones([100, 1000], DType::F32).unwrap(), gpu.ones([], DType::F32).unwrap());
    let bytes = |work: &dyn Fn() -> Result<Array>| {
        let before = gpu.counters();
        work().unwrap();
        (gpu.counters() - before).allocated_bytes
    };
    assert!(bytes(&|| grad(&s, |s| (&x * s).sum(..))) <= 32);
    assert!((400_000..400_032).contains(&bytes(&|| grad(&x, |x| x.var(..)))));
    assert!((400_000..402_000).contains(&bytes(&|| grad(&x, |x| x.var(1)?.sum(..)))));
}

#[test]
fn each_derivative_is_an_array_of_its_own() {
    let gpu = gpu();
    let [a, b, seed] = [(); 3].map(|()| gpu.vector(&[1.0f32, 2.0]));
    let sums = vjp([&a, &b], |[a, b]| (a + b).eval()?.cumsum(0)).unwrap().1.apply(&seed).unwrap();
    let passed_on = [vjp(&a, Ok).unwrap().1.apply(&seed).unwrap(), jvp(&a, &seed, Ok).unwrap().1];
    passed_on.iter().chain(&sums[..1]).for_each(|derivative| derivative.assign(0).unwrap());
    assert_eq!([floats(&sums[1]), floats(&seed)], [[3.0, 2.0], [1.0, 2.0]]);
}

#[test]
fn memory_is_flat_over_a_thousand_steps() {
    let gpu = gpu();
    let (x, mut weight, mut warm) = (gpu.vector(&[1.0f32, 2.0]), gpu.vector(&[0.0f32]), 0);
    for step in 0..1000 {
        let (loss, slope) =
            value_and_grad(&weight, |weight| (&x * weight - &x * 3).eval()?.square().mean(..))
                .unwrap();
        weight = (weight - slope * 0.01).eval().unwrap();
        assert!(loss.item::<f32>().unwrap() <= 22.5);
        warm = if step == 10 { gpu.memory_used() } else { warm };
    }
    assert_eq!(gpu.memory_used(), warm);
    assert!((floats(&weight)[0] - 3.0).abs() < 1e-4);
}

#[test]
fn a_long_chain_is_differentiated_and_dropped_without_recursion() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32]);
    assert_same(grad(&x, |x| (0..20_000).try_fold(x, |y, _| y.reshape([1]))), &[1.0]);
    assert_same(grad(&x, |x| Ok((0..70).fold(Expr::from(x), |y, _| &y + &y))), &[2f64.powi(70)]);
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, name: &str, cause: &str) {
    let error = result.unwrap_err();
    assert!(
        matches!(&error, Error::NotDifferentiable { operation, cause: why } if operation == name && why.contains(cause)),
        "{error}"
    );
}

#[test]
fn what_would_give_a_wrong_derivative_is_refused_by_name() {
    let gpu = gpu();
    let (x, c) = (gpu.vector(&[1.0f32, 2.0]), gpu.vector(&[3.0f32, 4.0]));
    assert_refused(grad(&gpu.vector(&[1, 2]), |x| x.mean(..)), "input 0", "i32");
    assert_refused(grad(&x, |x| x.argmax(..)), "the result", "i64");
    assert_refused(grad(&x, |x| Ok(x.sqrt())), "sqrt", "not one element");
    assert_refused(
        grad(&x, |x| (x * (&c + 1)).sum(..).and_then(|sum| c.assign(0).map(|()| sum))),
        "mul",
        "overwritten",
    );
    assert_refused(grad(&x, |y| x.assign(5).and_then(|()| y.sum(..))), "sum", "overwritten");
    assert_refused(grad(&x, |x| c.assign(&x).and_then(|()| c.sum(..))), "assign", "lose");
    assert_refused(
        grad(&x, |x| x.assign(1).and_then(|()| x.sum(..))),
        "a write in place",
        "being differentiated",
    );
    assert_refused(grad(&x, |x| x.partial(..)?.sum()), "partial", "lose");
    let (value, pullback) = vjp(&x, |x| Ok(x.exp())).unwrap();
    assert!(matches!(pullback.apply(&gpu.vector(&[1.0f32])), Err(Error::ShapeMismatch { .. })));
    value.assign(0).unwrap();
    assert_refused(pullback.apply(&c), "eval", "overwritten");
}

#[test]
fn an_outside_function_needs_a_rule_and_the_kit_checks_it() {
    let gpu = gpu();
    let shaders = vec![shader(
        "#version 450\nvka_export float cube_f32(const float x) { return x * x * x; }",
    )]
    .leak();
    let cube: &Function =
        Box::leak(Box::new(Function::new("cube", 1, Typing::Float, shaders, |x, _| {
            x[0].to_f64().powi(3).into()
        })));
    gpu.configure(|registry| add_function(registry, cube)).unwrap();
    let x = gpu.vector(&[2.0f32]);
    assert_refused(grad(&x, |x| Ok(x.map(cube))), "cube", "no backward rule");
    let times = |factor: i64| {
        move |site: &vkarray::autodiff::Site, seed: &Expr| {
            Ok(seed * site.arguments()[0].square() * factor)
        }
    };
    let verdict = |rule: Rule| {
        gpu.configure(|registry| add_rule(registry, "cube", rule.clone())).unwrap();
        RuleCheck::new("cube").cases(1).run(&gpu).map_err(|failure| failure.to_string())
    };
    assert!(verdict(Rule::new().backward(times(3))).unwrap_err().contains("no forward rule"));
    assert!(verdict(Rule::pointwise(times(2))).unwrap_err().contains("differences give"));
    assert!(
        verdict(Rule::pointwise(times(3)).backward(times(2))).unwrap_err().contains("backward")
    );
    assert_eq!(verdict(Rule::pointwise(times(3))), Ok(24));
}

#[test]
fn the_dispatcher_honours_each_algorithms_mode() {
    let gpu = gpu();
    let forward_only = || {
        AlgorithmBuilder::new("forward-only")
            .suitability(|_| Ok(Score::Perfect))
            .guarantees(Guarantees::default().autodiff(Autodiff::Forward))
            .record(|call, encoder| encoder.map(call, Walk::new(8)))
    };
    gpu.configure(|registry| registry.add_algorithm("exp", forward_only())).unwrap();
    let x = gpu.vector(&[0.0f32]);
    let expecting = |chosen: bool| {
        move |x: Array| {
            assert_eq!(x.exp().explain()?.chosen() == Some("forward-only"), chosen);
            x.exp().eval()
        }
    };
    assert_same(jvp(&x, &x, expecting(true)).map(|both| both.0), &[1.0]);
    assert_same(grad(&x, expecting(false)), &[1.0]);
    gpu.configure(|registry| registry.pin("exp", "forward-only")).unwrap();
    assert!(grad(&x, |x| x.exp().sum(..)).is_err());
    let refused = grad(&x, |x| x.exp().eval()).unwrap_err();
    assert!(
        matches!(&refused, Error::UnsuitableAlgorithm { operation, reason, .. } if operation == "exp" && reason.contains("mode"))
    );
}
