//! `shift` and `sample` as parts of expressions.

use super::{MODES, jumbled};
use crate::support::{assert_conforms, floats, gpu, sampled};
use vkarray::Interpolation::{Linear, Nearest};
use vkarray::{Array, Context, DType, Expr, Padding, Reduce, Result};

fn dispatches<T>(gpu: &Context, work: impl FnOnce() -> Result<T>) -> u64 {
    let before = gpu.counters();
    work().and_then(|_| gpu.sync()).unwrap();
    (gpu.counters() - before).dispatches
}

fn laplacian(x: &Expr, padding: Padding) -> Expr {
    [[1, 0], [-1, 0], [0, 1], [0, -1]]
        .into_iter()
        .fold(x * -4, |all, by| all + x.shift(by, padding))
}

#[test]
fn a_stencil_and_a_step_of_advection_are_one_kernel() {
    let gpu = crate::support::restricted(|r| r.max_bindings(4));
    let (x, velocities) = (jumbled(&gpu, &[20, 24]), jumbled(&gpu, &[20, 24, 2]));
    let cross = gpu.array(&[0.0f32, 1.0, 0.0, 1.0, -4.0, 1.0, 0.0, 1.0, 0.0], [3, 3]).unwrap();
    for (_, padding) in MODES {
        let stencil = laplacian(&(&x).into(), padding);
        assert_eq!(dispatches(&gpu, || stencil.eval()), 1);
        assert_eq!(floats(&stencil.eval().unwrap()), floats(&x.filter(&cross, padding).unwrap()));
        let sources = gpu.coordinates([20, 24], DType::F32) - &velocities * 0.3;
        assert_eq!(dispatches(&gpu, || x.sample(sources, Linear, padding).eval()), 1);
    }
}

#[test]
fn captured_springs_are_one_kernel() {
    let gpu = gpu();
    let points = jumbled(&gpu, &[64, 64, 3]);
    let forces = || {
        let mut total = Expr::from(0.0);
        for by in [[0, 1], [1, 0], [-1, -1], [1, -1]] {
            let spring = points.shift(by, Padding::Edge) - &points;
            total = total + &spring * spring.square().sum(Reduce::over(-1).keepdims())?;
        }
        total.eval()
    };
    let (captured, mut sequence) = gpu.capture(forces).unwrap();
    sequence.replay().unwrap();
    assert_eq!(sequence.explain().dispatches(), 1);
    assert_eq!(floats(&captured), floats(&forces().unwrap()));
}

/// A quad of a table is loaded at once only if it is aligned, so each offset and each width takes a way of its own.
#[test]
fn rows_are_read_rightly_at_any_alignment_and_width() {
    let gpu = gpu();
    let dtypes = [DType::I8, DType::F16, DType::BF16, DType::I16, DType::F32, DType::I64];
    for (dtype, first, width) in
        itertools::iproduct!(dtypes, [0, 1, 4], [3, 4, 8]).filter(|case| sampled(case))
    {
        let whole = jumbled(&gpu, &[6, 12]).cast(dtype).eval().unwrap();
        let (x, at) =
            (whole.slice(1, first..first + width).unwrap(), gpu.vector(&[5, 0, 9, -1, 2]));
        assert_conforms(
            &gpu.request("shift").operand(&x).parameter("by", 2).parameter("mode", "wrap"),
        );
        assert_conforms(&gpu.request("take").operand(&x).operand(&at).parameter("fill", 1));
    }
}

#[test]
fn views_and_reductions_of_neighbours_see_the_same_elements() {
    let gpu = gpu();
    let (x, places) =
        (jumbled(&gpu, &[6, 8, 4]), (jumbled(&gpu, &[5, 7, 2]) * 0.75).eval().unwrap());
    let uses: [fn(Expr) -> Result<Array>; 5] = [
        |own| own.transpose().flip(0).eval(),
        |own| own.reshape([vkarray::OPEN, 4]).slice(0, 3..).eval(),
        |own| own.sum(0),
        |own| own.max(-1),
        |own| own.shift([0, -3, 1], Padding::Reflect).shift([1], 5).eval(),
    ];
    let sources = [
        (&x + x.index(0, 0).unwrap()).shift([2, -1], Padding::Symmetric),
        x.sample(&places, Linear, 2),
        x.sample(&places, Nearest, Padding::Wrap),
    ];
    for (source, using) in itertools::iproduct!(sources, uses) {
        assert_eq!(
            floats(&using(source.clone()).unwrap()),
            floats(&using(source.eval().unwrap().into()).unwrap())
        );
    }
}

#[test]
fn a_stencil_may_overwrite_its_source_and_be_repeated_lazily() {
    let gpu = gpu();
    let stepped = |x: &Expr| x + laplacian(x, Padding::Wrap);
    let (x, start) = (
        jumbled(&gpu, &[50, 60]).cast(DType::I32).eval().unwrap(),
        jumbled(&gpu, &[50, 60]).cast(DType::I32),
    );
    (0..12).for_each(|_| stepped(&(&x).into()).eval_into(&x).unwrap());
    assert_eq!(floats(&(0..12).fold(start, |x, _| stepped(&x)).eval().unwrap()), floats(&x));
}

#[test]
fn samples_of_integers_take_the_width_of_their_use() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[1 << 30, (1 << 30) + 1]), gpu.array(&[1], [1, 1]).unwrap() / 4);
    assert_eq!(
        x.sample(at, Linear, 0).cast(DType::F64).item::<f64>(),
        Ok(f64::from(1 << 30) + 0.25)
    );
}

#[test]
fn nearest_rounds_a_tie_up_and_nothing_else() {
    let gpu = gpu();
    let at =
        gpu.array(&[0.5f32, 0.5f32.next_down(), -0.5, (-0.5f32).next_down(), 1.5], [5, 1]).unwrap();
    assert_eq!(
        gpu.vector(&[10, 20, 40]).sample(at, Nearest, 0).to_vec::<i32>().unwrap(),
        [20, 10, 10, 0, 40]
    );
}
