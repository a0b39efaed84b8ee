//! An element that does not reach the result has a gradient of 0, and an input that was passed over by a slip is an error.
//!
//! Most cases start with `sqrt`, whose slope is infinite at 0 and NaN below that.

use crate::support::{Gpu, floats, gpu};
use vkarray::autodiff::{grad, jvp, value_and_grad, vjp};
use vkarray::{Array, Bins, Combine, DType, Error, Expr, Norm, Reduce, Result, Scan, Slice, TopK};

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

/// Takes the roots of the input to elements whose sum is the result.
type Rest<'a> = &'a dyn Fn(Array) -> Result<Array>;

/// Within a few roundings, with NaN and the infinities equal to themselves.
#[track_caller]
fn assert_close(case: &str, actual: Result<Array>, expected: &[f32]) {
    let actual = floats(&actual.unwrap_or_else(|error| panic!("{case}: {error}")));
    let is_close = |(&actual, &expected): (&f64, &f32)| match f64::from(expected) {
        expected if expected.is_finite() => (actual - expected).abs() <= 2e-6 * expected.abs(),
        expected => actual.to_string() == expected.to_string(),
    };
    let agree = actual.len() == expected.len() && actual.iter().zip(expected).all(is_close);

    assert!(agree, "{case}: {actual:?}, and not {expected:?}");
}

fn through_roots(x: &Array, rest: Rest<'_>) -> Result<Array> {
    grad(x, |x| rest(x.sqrt().eval()?)?.sum(..))
}

#[track_caller]
fn assert_gradients(x: &Array, expected: &[f32], cases: &[(&str, Rest<'_>)]) {
    for (case, rest) in cases {
        assert_close(case, through_roots(x, rest), expected);
    }
}

fn rows(gpu: &Gpu, values: &[f32], count: usize) -> Array {
    gpu.array(values, [count, values.len() / count]).unwrap()
}

#[test]
fn an_element_that_is_not_taken_has_a_gradient_of_zero() {
    let gpu = gpu();
    let (x, second, keep) =
        (gpu.vector(&[0.0f32, 9.0]), gpu.vector(&[1]), gpu.vector(&[false, true]));
    let (first, one, right) = (gpu.vector(&[0]), gpu.vector(&[1.0f32]), [0.0, 1.0 / 6.0]);
    assert_close("fused", grad(&x, |x| x.sqrt().take(0, &second).sum(..)), &right);
    assert_gradients(
        &x,
        &right,
        &[
            ("take_along_axis", &|y| y.take_along_axis(0, &second).eval()),
            ("slice", &|y| y.slice(0, 1..)),
            ("index", &|y| y.flip(0)?.index(0, 0)),
            ("diagonal", &|y| y.flip(0)?.unsqueeze(0)?.diagonal()),
            ("windows", &|y| y.flip(0)?.windows(0, 1, 2)),
            ("compress", &|y| Ok(y.compress(0, &keep)?.values().clone())),
            ("a scatter's base", &|y| y.scatter(0, &first, &one, Combine::Replace)),
            ("a scatter's values", &|y| one.scatter(0, gpu.vector(&[0, 0]), y, Combine::Max)),
            ("concat", &|y| gpu.concat(0, [&one, &y])?.index(0, 2)),
            ("stack", &|y| gpu.stack(0, [&y, &y])?.index(0, 1)?.index(0, 1)),
            ("pad", &|y| y.pad(0, [1, 1], 0)?.slice(0, 2..)),
            ("bincount", &|y| gpu.vector(&[-1, 0]).bincount_weighted(y, 1)),
            ("histogram", &|y| Ok(x.histogram(Bins::even(1).range(5.0, 10.0).weights(y))?.0)),
            ("no copies", &|y| (y.broadcast_to([0, 2])?.sum(..)? + y.index(0, 1)?).eval()),
        ],
    );
}

#[test]
fn an_element_that_loses_has_a_gradient_of_zero() {
    let gpu = gpu();
    let x = gpu.vector(&[0.0f32, 9.0]);
    assert_gradients(
        &x,
        &[0.0, 1.0 / 6.0],
        &[
            ("max", &|y| y.max(..)),
            ("min", &|y| (-(-y).min(..)?).eval()),
            ("min_max", &|y| Ok(y.min_max(..)?.1)),
            ("summary", &|y| Ok(y.summary(..)?.max().clone())),
            ("maximum", &|y| y.maximum(1).eval()),
            ("minimum", &|y| (-(-y).minimum(-1)).eval()),
            ("clamp", &|y| y.clamp(1, 5).eval()),
            ("relu", &|y| (y - 1).relu().eval()),
            ("cummax", &|y| (y.flip(0)?.cummax(0)? / 2).eval()),
            ("top_k", &|y| Ok(y.top_k(1, TopK::along(0))?.0)),
            ("sort", &|y| y.sort(0)?.index(0, 1)),
            ("sort_by_key", &|y| Ok(y.sort_by_key(y.maximum(1), 0)?.1)),
            ("quantile", &|y| y.quantile(1.0, ..)),
        ],
    );
    let three = gpu.vector(&[16.0f32, 0.0, 4.0]);
    assert_close("median", through_roots(&three, &|y| y.median(..)), &[0.0, 0.0, 0.25]);
    // Here the slope after the choice is infinite.
    let falling = gpu.vector(&[0.0f32, -1.0]);
    assert_close("cummax", grad(&falling, |x| x.cummax(0)?.sqrt().sum(..)), &[INF, 0.0]);
    let (base, at) = (gpu.vector(&[1.0f32]), gpu.vector(&[0]));
    let beaten = grad(&base, |base| base.scatter(0, &at, NAN, Combine::Max));
    assert_close("a base that a NaN replaces", beaten, &[0.0]);
}

#[test]
fn an_element_that_is_left_out_has_a_gradient_of_zero() {
    let gpu = gpu();
    let (x, keep) = (gpu.vector(&[-1.0f32, 9.0]), gpu.vector(&[false, true]));
    let (keys, skipping) = (gpu.vector(&[-5, 1]), || Scan::along(0).skip_nan());
    assert_gradients(
        &x,
        &[0.0, 1.0 / 6.0],
        &[
            ("select", &|y| keep.select(y, 0).eval()),
            ("a mask", &|y| y.mean(Reduce::all().mask(&keep))),
            ("skip_nan", &|y| y.max(Reduce::all().skip_nan())),
            ("a key", &|y| y.max(Reduce::over(0).by(&keys, 2))?.index(0, 1)),
            ("a group", &|y| y.sum(Reduce::over(0).by(gpu.vector(&[0, 1]), 2))?.index(0, 1)),
            ("cumprod", &|y| y.cumprod(skipping())),
            ("an exclusive scan", &|y| y.cumprod(Scan::along(0).reverse().exclusive())),
            ("the end of a sum", &|y| y.flip(0)?.cumsum(0)?.index(0, 0)),
            ("the end of a product", &|y| y.flip(0)?.cumprod(0)?.index(0, 0)),
            ("the end of logcumsumexp", &|y| y.flip(0)?.logcumsumexp(0)?.index(0, 0)),
            ("a fresh start", &|y| y.recurrence(gpu.vector(&[1.0f32, 0.0]), 0)?.index(0, 1)),
            ("an unused variance", &|y| Ok(y.slice(0, 1..)?.mean_var(..)?.0)),
        ],
    );
}

/// The gradients must be those of the same function of the good row alone, and zeros.
#[test]
fn a_row_that_nobody_reads_changes_no_gradient() {
    let gpu = gpu();
    let x = rows(&gpu, &[1.0, 4.0, 25.0, 0.0, -1.0, INF], 2);
    let (w, worth) = (gpu.vector(&[2.0f32, -1.0, 0.25]), gpu.vector(&[1.0f32, 2.0, 4.0]));
    type OfBoth = fn(&Array, &Array) -> Result<Array>;
    let cases: [(_, OfBoth); 6] = [
        ("matmul", |y, w| y.matmul(w.unsqueeze(1)?.broadcast_to([3, 3])?)),
        ("a vector on the left", |y, w| w.matmul(y.transpose())),
        ("dot", |y, w| y.dot(w, 1)),
        ("softmax", |y, w| (y * w).softmax(1)),
        ("standardize", |y, w| y.standardize(Norm::over(1).scale(w))),
        ("cov", |y, w| y.cov_with(w.unsqueeze(0)?, 1)),
    ];
    for (case, rest) in cases {
        let of_first_row =
            |[x, w]: [Array; 2]| (rest(&x.sqrt().eval()?, &w)?.index(0, 0)? * &worth).sum(..);
        let [by_row, right] = grad([&x.slice(0, ..1).unwrap(), &w], of_first_row).unwrap();
        let [by_x, by_w] = grad([&x, &w], of_first_row).unwrap();
        assert!(floats(&by_row).iter().all(|slope| slope.is_normal()), "{case}");
        assert_close(case, Ok(by_x), &[by_row.to_vec().unwrap(), vec![0.0; 3]].concat());
        assert_close(case, Ok(by_w), &right.to_vec().unwrap());
    }
}

#[test]
fn a_variable_that_nobody_reads_changes_no_correlation() {
    let gpu = gpu();
    // The last variable is constant, so its correlations are NaN.
    let x = rows(&gpu, &[1.0, 2.0, 4.0, 1.0, 3.0, 2.0, 5.0, 5.0, 5.0], 3);
    let of_first_pair = |x: Array| x.cor(1)?.index(0, 0)?.index(0, 1);
    let right = grad(&x.slice(0, ..2).unwrap(), of_first_pair).unwrap().to_vec().unwrap();
    assert_close("cor", grad(&x, of_first_pair), &[right, vec![0.0; 3]].concat());
}

#[test]
fn a_true_zero_times_infinity_stays_nan() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[0.0f32, 0.0, 9.0]), gpu.vector(&[0, 2]));
    let keep = gpu.vector(&[true, false, true]);
    assert_gradients(
        &x,
        &[NAN, 0.0, 1.0],
        &[
            ("take", &|y| y.square().take(0, &at).eval()),
            ("a slice", &|y| y.square().slice(0, Slice::from(..).step(2)).eval()),
            ("select", &|y| keep.select(y.square(), 0).eval()),
            ("a mask", &|y| y.square().sum(Reduce::all().mask(&keep))),
        ],
    );
    let also_whole = through_roots(&x, &|y| (y.max(..)? + y.square().sum(..)?).eval());
    assert_close("another path", also_whole, &[NAN, NAN, 7.0 / 6.0]);
    let pulled = vjp(&x, |x| Ok(x.sqrt())).unwrap().1.apply(&gpu.vector(&[0.0f32, 1.0, 6.0]));
    assert_close("a cotangent of 0", pulled, &[NAN, INF, 1.0]);
}

#[test]
fn drops_hold_through_chains_and_in_second_derivatives() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[0.0f32, 4.0, -1.0, 0.0]), gpu.vector(&[1, 1, 3]));
    let best = |x: Array| (x.sqrt().eval()?.take(0, &at).slice(0, ..2) * 8).max(..);
    assert_close("a chain", grad(&x, best), &[0.0, 2.0, 0.0, 0.0]);
    let (ones, right) = (gpu.vector(&[1.0f32; 4]), [0.0, -0.25, 0.0, 0.0]);
    assert_close("backward twice", grad(&x, |x| grad(&x, best)?.sum(..)), &right);
    assert_close(
        "forward of backward",
        jvp(&x, &ones, |x| grad(&x, best)).map(|both| both.1),
        &right,
    );
    assert_close("backward of forward", grad(&x, |x| Ok(jvp(&x, &ones, best)?.1)), &right);

    // Each step is a tie, which halves what goes to either side.
    let ties =
        |x: Array| (0..160).try_fold(x.sqrt().eval()?, |y, _| y.maximum(&y).eval())?.index(0, 1);
    assert_close("many ties", grad(&x, ties), &[0.0, 0.25, 0.0, 0.0]);
}

#[test]
fn an_element_that_no_input_moves_has_a_tangent_of_zero() {
    let gpu = gpu();
    let (x, along, at) =
        (gpu.vector(&[-1.0f32, 4.0]), gpu.vector(&[1.0f32; 2]), gpu.vector(&[1, 7]));
    let (zero, steep) = (gpu.vector(&[0.0f32]), rows(&gpu, &[INF, 1.0], 2));
    let cases: [(_, Rest<'_>, &[f32]); 7] = [
        ("relu", &|x| x.relu().eval(), &[0.0, 0.25]),
        ("take_or", &|x| x.take_or(0, &at, 0).eval(), &[0.25, 0.0]),
        ("concat", &|x| gpu.concat(0, [&zero, &x.slice(0, 1..)?]), &[0.0, 0.25]),
        ("a mask", &|x| x.sum(Reduce::all().mask(x.greater(9))), &[0.0]),
        ("cumsum", &|x| x.flip(0)?.cumsum(Scan::along(0).exclusive()), &[0.0, 0.25]),
        (
            "cummax",
            &|x| x.flip(0)?.sqrt().cummax(Scan::along(0).skip_nan())?.square().eval(),
            &[0.25; 2],
        ),
        ("matmul", &|x| x.relu().unsqueeze(1).matmul(steep.transpose())?.index(0, 0), &[0.0; 2]),
    ];
    for (case, first, right) in cases {
        assert_close(case, jvp(&x, &along, |x| Ok(first(x)?.sqrt())).map(|both| both.1), right);
    }
    let met = jvp(&x, &along, |x| x.maximum(1).matmul(&steep));
    assert_close("a constant times infinity", met.map(|both| both.1), &[1.0]);
    let moved = jvp(&zero, &zero, |x| Ok(x.relu().sqrt()));
    assert_close("a kink", moved.map(|both| both.1), &[0.0]);
    assert_close("a tangent of 0", jvp(&zero, &zero, |x| Ok(x.sqrt())).map(|both| both.1), &[NAN]);
}

#[test]
fn a_drop_costs_nothing_unless_it_meets_a_slope_that_may_not_be_finite() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[1.0f32, 9.0]), gpu.vector(&[1]));
    let dispatches = |rest: &dyn Fn(Array) -> Result<Array>| {
        let before = gpu.counters();
        grad(&x, rest).unwrap();
        (gpu.counters() - before).dispatches
    };
    let plain = dispatches(&|x| x.take(0, &at).sum(..));
    assert_eq!(dispatches(&|x| (x * 2 - 1).take(0, &at).sum(..)), plain + 1);
    let beside_all = |y: Expr| (y.take(0, &at) + y.sum(..)?).sum(..);
    assert_eq!(dispatches(&|x| beside_all(x.sqrt())), dispatches(&|x| beside_all(x * 2)));
}

#[test]
fn the_gradient_of_a_product_does_not_share_its_overflow() {
    let gpu = gpu();
    let cases = [
        ([1e30, -1e20, 1e5, 1e-10], [-1e15, 1e25, -INF, -INF]),
        ([1e-30, -1e-20, 1e-10, 1e5], [-1e-25, 1e-35, -0.0, -0.0]),
        ([1e15, 1e14, -1e13, 1e12], [-INF, -INF, INF, -INF]),
        ([1e12, 1e11, -1e10, 1e9], [-1e30, -1e31, 1e32, -1e33]),
        ([1e-12, 1e-11, -1e-10, 1e-9], [-1e-30, -1e-31, 1e-32, -1e-33]),
        ([1e30, 1e30, 0.0, 1e-30], [0.0, 0.0, 1e30, 0.0]),
        ([2.0, INF, -3.0, 1.0], [-INF, -6.0, INF, -INF]),
        ([2.0, INF, 0.0, 1.0], [NAN, 0.0, INF, NAN]),
        ([2.0, 4.0, NAN, 1.0], [NAN, NAN, 8.0, NAN]),
        ([0.0, 0.0, 0.0, 5.0], [0.0; 4]),
    ];
    let [x, right] = [cases.map(|case| case.0).concat(), cases.map(|case| case.1).concat()];
    let x = gpu.array(&x, [cases.len(), 2, 2]).unwrap();
    // Results that would be subnormal are flushed on some devices.
    let flushed = |slopes: Array| slopes.abs().less(f32::MIN_POSITIVE).select(0, slopes).eval();
    assert_close("prod", grad(&x, |x| x.prod([1, 2])?.sum(..)).and_then(flushed), &right);
}

#[track_caller]
fn assert_slip<T>(result: Result<T>, input: &str) {
    let error = result.err().expect("the slip was not noticed");
    assert!(
        matches!(&error, Error::NotDifferentiable { operation, cause } if operation == input && cause.contains("outer array")),
        "{error}"
    );
}

#[test]
fn reading_the_outer_array_in_place_of_the_argument_is_an_error() {
    let gpu = gpu();
    let (x, other) = (gpu.vector(&[1.0f32, 2.0]), gpu.vector(&[3.0f32, 4.0]));
    let slip = |_| x.square().sum(..);
    assert_slip(grad(&x, slip), "input 0");
    assert_slip(value_and_grad(&x, slip), "input 0");
    assert_slip(vjp(&x, slip), "input 0");
    assert_slip(jvp(&x, &other, slip), "input 0");
    assert_slip(vjp(&x, |_| Ok(&x)), "input 0");
    assert_slip(grad([&other, &x], |[other, _]| (other * &x).sum(..)), "input 1");

    let (clone, tail, built) = (x.clone(), x.slice(0, 1..).unwrap(), x.square().flip(0));
    for outer in [Expr::from(clone), tail.into(), built, x.windows(0, 1, 1).unwrap().into()] {
        assert_slip(grad(&x, |_| outer.sum(..)), "input 0");
    }
    assert_slip(grad(&x, |_| x.copy()?.sum(..)), "input 0");
    assert_slip(grad(&x, |_| gpu.eval_all([&x + 1])?[0].sum(..)), "input 0");
    let constant = x.stop_gradient();
    assert_slip(grad(&constant, |_| constant.sum(..)), "input 0");
    assert_slip(grad(&x, |x| grad(&x, |_| x.sum(..))?.sum(..)), "input 0");
    assert_slip(grad(&x, |_| grad(&x, |y| y.square().sum(..))?.sum(..)), "input 0");
}

#[test]
fn an_input_that_is_unused_or_also_a_constant_is_no_error() {
    let gpu = gpu();
    let (x, other) = (gpu.vector(&[1.0f32, 2.0]), gpu.vector(&[3.0f32, 4.0]));
    assert_close("beside the argument", grad(&x, |y| (y * &x).sum(..)), &[1.0, 2.0]);
    let unused: [(_, Rest<'_>); 9] = [
        ("unused", &|_| other.sum(..)),
        ("stopped", &|y| y.stop_gradient().windows(0, 1, 1)?.copy()?.sum(..)),
        ("a stopped expression", &|y| y.square().stop_gradient().flip(0).sum(..)),
        ("compared", &|y| y.greater(1).cast(DType::F32).sum(..)),
        ("the outer array, stopped", &|_| x.stop_gradient().sum(..)),
        ("an outer expression, stopped", &|_| x.square().stop_gradient().sum(..)),
        ("read to the host", &|_| gpu.vector(&x.flip(0)?.to_vec::<f32>()?).sum(..)),
        ("a second derivative of zero", &|y| grad(&y, |z| z.sum(..))?.sum(..)),
        ("another thread", &|_| {
            std::thread::scope(|scope| scope.spawn(|| x.sum(..)).join().unwrap())?;
            other.sum(..)
        }),
    ];
    for (case, function) in unused {
        assert_close(case, grad(&x, function), &[0.0; 2]);
    }
    let (head, tail) = (x.slice(0, ..1).unwrap(), x.slice(0, 1..).unwrap());
    assert_close("another part of its storage", grad(&head, |_| tail.sum(..)), &[0.0]);
    let twice = grad([&x, &x], |[first, _]| first.sum(..)).unwrap();
    assert_eq!(twice.each_ref().map(floats), [[1.0; 2], [0.0; 2]]);
}
