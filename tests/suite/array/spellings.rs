//! Everyday Rust that must compile, and small arrays that are made to order.

use crate::support::{assert_same, floats, gpu};
use vkarray::autodiff::grad;
use vkarray::{DType, Error, OPEN, Result, Slice, number};

#[test]
fn numbers_ranges_and_expressions_need_no_conversion() -> Result<()> {
    let gpu = gpu();
    let (x, dt, n) = (gpu.vector(&[2.0f32, 4.0, 6.0, 8.0]), 0.5f32, 2usize);
    assert_eq!((number(dt) * &x / n).to_vec::<f32>()?, [0.5, 1.0, 1.5, 2.0]);
    assert_same((2.0 * &x).eval(), &[4.0, 8.0, 12.0, 16.0]);
    let slices = [
        Slice::of(..n),
        Slice::of(n..=usize::MAX),
        (1..=2).into(),
        (-2..=-1).into(),
        (..=-3).into(),
    ];
    for (slice, expected) in
        slices.into_iter().zip([[2.0, 4.0], [6.0, 8.0], [4.0, 6.0], [6.0, 8.0], [2.0, 4.0]])
    {
        assert_same(x.slice(0, slice), &expected);
    }
    let before = gpu.counters();
    let table = ((&x * 2).unsqueeze(1) + &x).transpose().flip(1).index(0, 0);
    assert_eq!(table.to_vec::<f32>()?, [18.0, 14.0, 10.0, 6.0]);
    assert_eq!((gpu.counters() - before).dispatches, 1);
    assert_same(
        grad(&x, |x| ((&x * 2).unsqueeze(1) * &x).slice(0, ..1).sum(..)),
        &[44.0, 4.0, 4.0, 4.0],
    );
    Ok(())
}

#[test]
fn views_share_their_storage() -> Result<()> {
    let gpu = gpu();
    let x = gpu.zeros([12], DType::F32)?;
    let matrices = x.reshape([2, OPEN, 3])?;
    matrices.flip(-1)?.diagonal()?.assign(gpu.vector(&[1.0f32, 2.0]))?;
    assert_eq!(floats(&matrices.flatten()?), [0.0, 0.0, 1.0, 0.0, 2.0, 0.0].repeat(2));
    assert_same(
        grad(&matrices, |x| x.transpose().diagonal()?.sum(..)),
        &[1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0],
    );
    for shape in [[OPEN, 5], [OPEN, OPEN], [0, OPEN]] {
        assert!(matches!(x.reshape(shape), Err(Error::InvalidArgument { .. })));
    }
    assert!(matches!(x.diagonal(), Err(Error::AxisOutOfRange { .. })));
    Ok(())
}

#[test]
fn linspace_reaches_both_ends_and_eye_is_the_identity() {
    let gpu = gpu();
    let (least, most) = (f64::from(-3e38f32), f64::from(3e38f32));
    assert_same(gpu.linspace(least, most, 3, DType::F32), &[least, 0.0, most]);
    assert_same(gpu.linspace(least, most, 2, DType::F32), &[least, most]);
    assert_same(gpu.linspace(4.0, 9.0, 1, DType::F32), &[4.0]);
    assert_same(gpu.linspace(4.0, 9.0, 0, DType::F32), &[]);
    let tenths = floats(&gpu.linspace(0.1, 0.7, 1001, DType::F32).unwrap());
    assert!(tenths.is_sorted() && [tenths[0], tenths[1000]] == [0.1f32, 0.7].map(f64::from));
    assert!(matches!(gpu.linspace(0.0, 1e39, 4, DType::F32), Err(Error::ScalarRange { .. })));
    assert_same(gpu.eye(2, DType::U8), &[1.0, 0.0, 0.0, 1.0]);
    assert_same(gpu.eye(0, DType::F32), &[]);
}
