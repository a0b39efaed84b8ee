//! `eval_all`.

use crate::support::{assert_same, floats, gpu, restricted};
use vkarray::autodiff::grad;
use vkarray::{DType, Error};

#[test]
fn particles_step_in_one_kernel_in_place() {
    let gpu = gpu();
    let values: Vec<_> = (0..6000).map(|at| at as f32).collect();
    let particles = gpu.array(&values, [1000, 6]).unwrap();
    let [position, velocity] = [0..3, 3..6].map(|fields| particles.slice(1, fields).unwrap());
    let (faster, before) = (&velocity - &position * 0.5, gpu.counters());
    gpu.eval_all_into([&position + &faster, faster], [&position, &velocity]).unwrap();
    gpu.sync().unwrap();
    let used = gpu.counters() - before;
    assert_eq!((used.dispatches, used.allocations), (1, 0));
    let stepped = |at: usize| {
        let position = (at - at % 6 / 3 * 3) as f64;
        position + 3.0 - position / 2.0 + if at % 6 < 3 { position } else { 0.0 }
    };
    assert_eq!(floats(&particles), (0..6000).map(stepped).collect::<Vec<_>>());
}

#[test]
fn all_are_computed_from_the_old_values_whatever_the_device_can_bind() {
    for gpu in [gpu(), restricted(|r| r.max_bindings(4).max_binding_range(4096))] {
        let [a, b, c] =
            [0, 1, 2].map(|step| gpu.arange(0, 3000 * (step + 1), step + 1, DType::I32).unwrap());
        gpu.eval_all_into([(&b).into(), &c + 0, a.flip(0).unwrap() + &b], [&a, &b, &c]).unwrap();
        let expected: [fn(i32) -> i32; 3] = [|at| 2 * at, |at| 3 * at, |at| 2999 + at];
        for (array, expected) in [a, b, c].iter().zip(expected) {
            assert_eq!(array.to_vec::<i32>().unwrap(), (0..3000).map(expected).collect::<Vec<_>>());
        }
    }
}

#[test]
fn results_have_their_own_dtypes_and_derivatives() {
    let gpu = gpu();
    let x = gpu.vector(&[1.5f32, -2.0, 300.0]);
    let [half, sign, wide] =
        gpu.eval_all([x.cast(DType::F16) * 2, x.less(0), x.cast(DType::I64)]).unwrap();
    assert_eq!([half.dtype(), sign.dtype(), wide.dtype()], [DType::F16, DType::Bool, DType::I64]);
    assert_eq!(
        [half, sign, wide].each_ref().map(floats),
        [[3.0, -4.0, 600.0], [0.0, 1.0, 0.0], [1.0, -2.0, 300.0]]
    );
    let total =
        |x: vkarray::Array| gpu.eval_all([x.square(), &x * 3]).and_then(|[a, b]| (a + b).sum(..));
    assert_same(grad(&x, total), &[6.0, -1.0, 603.0]);
    let none = x.slice(0, ..0).unwrap();
    assert_eq!(gpu.eval_all([-&none, none.exp()]).unwrap()[1].shape(), [0]);
}

#[test]
fn a_mismatch_is_a_typed_error_and_writes_nothing() {
    let gpu = gpu();
    let (x, short) = (gpu.vector(&[1, 2]), gpu.vector(&[1]));
    assert!(matches!(gpu.eval_all([-&x, -&short]), Err(Error::ShapeMismatch { .. })));
    assert!(matches!(
        gpu.eval_all_into([-&x, -&x], [&x, &short]),
        Err(Error::ShapeMismatch { .. })
    ));
    assert!(matches!(gpu.eval_all_into([-&x, &x / 2], [&x, &x]), Err(Error::DTypeMismatch { .. })));
    assert_eq!(floats(&x), [1.0, 2.0]);
}
