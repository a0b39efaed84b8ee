//! Bad input gives a typed error that names the cause, and the context goes on working.

use crate::support::{gpu, read, restricted};
use vkarray::{Accuracy, Context, DType, Error, Reduce, Slice};

macro_rules! assert_fails {
    ($result:expr, $pattern:pat $(, $text:literal)*) => {{
        let error = $result.map(drop).unwrap_err();
        assert!(matches!(error, $pattern), "{error:?}");
        $(assert!(error.to_string().contains($text), "{error}");)*
    }};
}

#[test]
fn bad_shapes_and_axes() {
    let gpu = gpu();
    let x = gpu.ones([2, 3], DType::F32).unwrap();
    assert_fails!((&x + x.transpose()).eval(), Error::Broadcast { .. }, "add", "[2, 3]", "[3, 2]");
    assert_fails!(x.sum(2), Error::AxisOutOfRange { axis: 2, rank: 2 });
    assert_fails!(x.sum(isize::MIN), Error::AxisOutOfRange { .. });
    assert_fails!(x.mean([1, -1]), Error::RepeatedAxis { axis: 1 });
    assert_fails!(
        gpu.array(&[1.0f32; 5], [2, 3]),
        Error::DataLength { expected: 6, actual: 5, .. }
    );
    assert_fails!(gpu.zeros([usize::MAX, 2], DType::U8), Error::SizeOverflow { .. });
    assert_fails!(gpu.zeros([0, 1 << 62, 4], DType::U8), Error::SizeOverflow { .. });
    assert_fails!(gpu.zeros([1; 9], DType::U8), Error::RankTooHigh { rank: 9 });
    assert_fails!(
        gpu.zeros([1; 8], DType::U8).unwrap().unsqueeze(0),
        Error::RankTooHigh { rank: 9 }
    );
    assert_fails!(x.reshape([4]), Error::InvalidArgument { .. }, "numbers of elements");
    assert_fails!(x.transpose().reshape([6]), Error::InvalidArgument { .. }, "contiguous");
    assert_fails!(x.slice(0, Slice::from(..).step(0)), Error::InvalidArgument { .. }, "step 0");
    assert_fails!(x.permute([0]), Error::InvalidArgument { .. });
    assert_fails!(x.squeeze(0), Error::InvalidArgument { .. });
    assert_fails!(x.index(0, 2), Error::InvalidArgument { .. });
    assert_fails!(x.broadcast_to([3]), Error::Broadcast { .. });
    assert_fails!(x.item::<f32>(), Error::InvalidArgument { .. });
    assert_fails!(
        x.var(Reduce::over(0).mean(&x.mean(1).unwrap())),
        Error::ShapeMismatch { .. },
        "given mean",
        "[3]"
    );
    assert_fails!(x.slice(1, ..0).unwrap().min(1), Error::EmptyReduction { .. }, "min");
    assert_eq!(read::<f32>(x.sum(..)), [6.0]);
}

#[test]
fn a_mistake_deep_in_an_expression_names_its_operation_and_shapes() {
    let gpu = gpu();
    let (a, b) = (gpu.vector(&[1.0f32; 3]), gpu.vector(&[1.0f32; 4]));
    let expression = ((&a * 2.0).exp().maximum(&b).sqrt() + &a).tanh();
    assert_fails!(expression.mean(..), Error::Broadcast { .. }, "maximum: shapes [3] and [4]");
}

#[test]
fn arrays_of_two_contexts_do_not_mix() {
    let (first, second) = (gpu(), gpu());
    let (a, b) = (first.vector(&[1.0f32]), second.vector(&[2.0f32]));
    assert_fails!((&a + &b).eval(), Error::MixedContexts);
    assert_fails!(a.assign(&b), Error::MixedContexts);
    assert_fails!(a.sum_into(Reduce::all().keepdims(), &b), Error::MixedContexts);
    assert_fails!(a.var(Reduce::all().mean(&b)), Error::MixedContexts);
    assert_eq!(read::<f32>((&a + &a).eval()), [2.0]);
}

#[test]
fn unknown_and_unsuitable_names() {
    let gpu = gpu();
    let x = gpu.ones([2, 3], DType::F32).unwrap();
    let sum = gpu.request("sum").operand(&x).reduce(0);
    assert_fails!(
        gpu.request("maen").operand(&x).run(),
        Error::UnknownOperation { .. },
        "maen",
        "mean"
    );
    assert_fails!(
        sum.clone().algorithm("colums-wide").run(),
        Error::UnknownAlgorithm { .. },
        "colums-wide",
        "columns-wide"
    );
    assert_fails!(gpu.configure(|r| r.pin("sum", "fastest")), Error::UnknownAlgorithm { .. });
    assert_fails!(
        sum.clone().algorithm("whole-wide").run(),
        Error::UnsuitableAlgorithm { .. },
        "one output"
    );
    assert_fails!(
        sum.clone().reduce(Reduce::all().accuracy(Accuracy::Exact)).algorithm("whole-wide").run(),
        Error::UnsuitableAlgorithm { .. },
        "less accurate"
    );
    assert_fails!(
        gpu.request("add").operand(&x).run(),
        Error::InvalidArgument { .. },
        "2 operands"
    );
    assert_fails!(Context::builder().device("no such device").build(), Error::UnknownDevice { .. });
    assert_eq!(read::<f32>(sum.run()), [2.0; 3]);
}

#[test]
fn bad_dtypes_and_scalars() {
    let gpu = gpu();
    let bytes = gpu.vector(&[1u8, 2]);
    assert_fails!((&bytes + 256).eval(), Error::ScalarRange { dtype: DType::U8, .. }, "256");
    assert_fails!((&bytes * -1).eval(), Error::ScalarRange { .. });
    assert_fails!(gpu.full(0.5, [1], DType::I32), Error::ScalarRange { .. });
    assert_fails!(gpu.arange(0, 300, 1, DType::U8), Error::ScalarRange { .. });
    assert_fails!(
        (gpu.vector(&[1u64]) + gpu.vector(&[1i8])).eval(),
        Error::Promotion { .. },
        "u64",
        "i8",
        "cast"
    );
    assert_fails!((!&bytes).eval(), Error::DTypeMismatch { .. }, "`!`");
    assert_fails!("best".parse::<Accuracy>(), Error::InvalidArgument { .. }, "best");
    assert_fails!(bytes.to_vec::<f32>(), Error::DTypeMismatch { .. });
}

#[test]
fn bad_outputs_are_left_as_they_were() {
    let gpu = gpu();
    let (x, out) = (gpu.vector(&[1.0f32, 2.0]), gpu.vector(&[7, 7]));
    assert_fails!((&x + 1.0).eval_into(&out), Error::DTypeMismatch { .. }, "i32", "f32");
    assert_fails!(out.div_in_place(2), Error::DTypeMismatch { .. });
    assert_fails!(x.sum_into(.., &x), Error::ShapeMismatch { .. });
    assert_fails!(out.write(&[1]), Error::DataLength { .. });
    assert_fails!(out.write(&[1u32, 2]), Error::DTypeMismatch { .. });
    assert_fails!(out.assign(gpu.vector(&[1, 2, 3])), Error::Broadcast { .. });
    assert_fails!(gpu.splat(1, [2], DType::F32).unwrap().assign(&x), Error::NotWritable);
    assert_fails!(
        out.broadcast_to([3, 2]).unwrap().index(0, 1).unwrap().write(&[1, 2]),
        Error::NotWritable
    );
    assert_eq!(out.to_vec::<i32>().unwrap(), [7, 7]);
}

#[test]
fn an_expression_goes_stale_when_an_input_is_written() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0]);
    let (by_kernel, tail) = (&x * 2.0, x.slice(0, 1..).unwrap());
    tail.add_in_place(1.0).unwrap();
    assert_fails!(by_kernel.eval(), Error::StaleExpr);
    let by_host = &x * 2.0;
    tail.write(&[5.0f32]).unwrap();
    assert_fails!(by_host.sum(..), Error::StaleExpr);
    assert_eq!(read::<f32>((&x * 2.0).eval()), [2.0, 10.0]);
}

#[test]
fn what_the_device_lacks_is_named_with_the_way_out() {
    let gpu = restricted(|r| r.max_allocation(1 << 20));
    let x = gpu.vector(&[1.5f64, 2.5]);

    assert_fails!(
        gpu.zeros([(1 << 18) + 1], DType::F32),
        Error::TooLarge { limit: 0x10_0000, .. },
        "pieces"
    );
    assert_fails!(gpu.splat(0, [1 << 62], DType::F64).unwrap().to_bytes(), Error::TooLarge { .. });
    assert_eq!(read::<f32>(x.mean(Reduce::all().dtype(DType::F32))), [2.0]);
    assert_eq!(read::<f32>(gpu.ones([1 << 18], DType::F32).unwrap().sum(..)), [262_144.0]);
}
