//! Views and `take` as nodes of an expression, above all `Expr::reshape`.

use crate::support::{gpu, read};
use vkarray::autodiff::grad;
use vkarray::{DType, Error, Expr, OPEN, Slice};

#[test]
fn any_expression_is_reshaped_in_row_major_order_by_one_dispatch() {
    let gpu = gpu();
    let x = gpu.arange(0, 24, 1, DType::I32).unwrap().reshape([4, 6]).unwrap();
    let (row, picks) = (gpu.vector(&[10, 20, 30, 40, 50, 60]), gpu.vector(&[3, 0, 0, 2]));
    let expressions = [
        &x * 2,
        x.transpose() + 1,
        &x + &row,
        (&x - &row).transpose().flip(0),
        x.take(0, &picks) * 3,
        Expr::from(&x).slice(1, Slice::from(..).step(-1)).select(&row, -1),
        gpu.indices([6, 4]).transpose().cast(DType::I32) * &x,
    ];
    for (which, expression) in expressions.iter().enumerate() {
        let expected = expression.to_vec::<i32>().unwrap();
        for shape in [&[24][..], &[3, 8], &[2, OPEN, 3], &[1, 12, 1, 2]] {
            let before = gpu.counters();
            let reshaped = expression.reshape(shape).eval().unwrap();
            assert_eq!((gpu.counters() - before).dispatches, 1, "{which} as {shape:?}");
            assert_eq!(reshaped.rank(), shape.len());
            assert_eq!(reshaped.to_vec::<i32>().unwrap(), expected, "{which} as {shape:?}");
        }
        let columns = (0..8).flat_map(|column| [0, 8, 16].map(|row| expected[row + column]));
        let twice = expression.reshape([3, 8]).transpose().reshape([24]);
        assert_eq!(twice.to_vec::<i32>().unwrap(), columns.collect::<Vec<_>>(), "{which}");
    }
}

#[test]
fn a_reshaped_draw_keeps_its_numbers() {
    let draw = gpu().random(7).uniform([5, 6], DType::F32).transpose();
    assert_eq!(draw.reshape([3, 10]).to_vec::<f32>(), draw.to_vec::<f32>());
}

#[test]
fn a_reshape_reaches_past_32_bits() {
    let (gpu, side) = (gpu(), (1 << 20) + 1);
    let transposed = gpu.indices([side, side]).transpose().reshape([OPEN]);
    let start = 5000 * side + side - 2;
    let part = transposed.slice(0, start as isize..start as isize + 4);
    let expected: Vec<_> =
        (start..start + 4).map(|at| (at % side * side + at / side) as u64).collect();
    assert_eq!(part.to_vec::<u64>().unwrap(), expected);
}

#[test]
fn an_empty_expression_is_reshaped_and_a_wrong_shape_is_refused() {
    let gpu = gpu();
    let empty = (gpu.zeros([0, 3], DType::F32).unwrap().transpose() + 1).reshape([5, 0]);
    assert_eq!(empty.eval().unwrap().shape(), [5, 0]);
    let x = gpu.zeros([2, 3], DType::F32).unwrap().transpose() + 1;
    assert!(x.reshape([4]).shape().is_err() && x.reshape([4, OPEN]).eval().is_err());
}

#[test]
fn gradients_pass_through_reshapes_and_takes() {
    let gpu = gpu();
    let x = gpu.array(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3]).unwrap();
    let weights = gpu.vector(&[1.0f32, 10.0, 100.0, 1e3, 1e4, 1e5]);
    let slopes = grad(&x, |x| (x.transpose().square().reshape([6]) * &weights).sum(..));
    assert_eq!(read::<f32>(slopes), [2.0, 400.0, 6e4, 80.0, 1e4, 12e5]);
    let picks = gpu.vector(&[1, 1, 4]);
    let slopes = grad(&x, |x| (x.transpose() * 2).reshape([6]).take(0, &picks).sum(..));
    assert_eq!(read::<f32>(slopes), [0.0, 0.0, 2.0, 4.0, 0.0, 0.0]);
}

#[test]
fn a_reshaped_take_still_reports_an_index_out_of_range() {
    let gpu = gpu();
    let x = gpu.ones([3, 2], DType::F32).unwrap();
    let taken = x.take(0, gpu.vector(&[0, 3])).transpose().reshape([4]);
    assert!(matches!(taken.to_vec::<f32>(), Err(Error::IndexOutOfRange { .. })));
}
