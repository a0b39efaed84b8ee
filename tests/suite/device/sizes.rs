//! Arrays past the binding range.

use crate::support::{floats, read, restricted};
use vkarray::Reduce;

#[test]
fn an_array_of_300_mib_is_right_on_each_axis_and_transposed() {
    const ROWS: usize = 9603;
    const COLUMNS: usize = 8191;
    let gpu = restricted(|r| r.max_binding_range(128 << 20));
    let element = |row: usize, column: usize| (row * 7 + column * column) % 23;
    let values: Vec<f32> =
        (0..ROWS * COLUMNS).map(|i| element(i / COLUMNS, i % COLUMNS) as f32).collect();
    assert!(size_of_val(&values[..]) >= 300 << 20);
    let x = gpu.array(&values, [ROWS, COLUMNS]).unwrap();

    let mut totals = [vec![(0.0, 0.0); COLUMNS], vec![(0.0, 0.0); ROWS]];
    for (i, &value) in values.iter().enumerate() {
        for (axis, output) in [i % COLUMNS, i / COLUMNS].into_iter().enumerate() {
            let (sum, squares): (f64, f64) = totals[axis][output];
            totals[axis][output] = (sum + f64::from(value), squares + f64::from(value * value));
        }
    }
    for (axis, n) in [(0, ROWS as f64), (1, COLUMNS as f64)] {
        let totals = &totals[axis as usize];
        let sums: Vec<_> = totals.iter().map(|total| total.0).collect();
        assert!(floats(&x.sum(axis).unwrap()) == sums);
        assert!(floats(&x.transpose().sum(1 - axis).unwrap()) == sums);
        for (actual, (sum, squares)) in
            floats(&x.var(Reduce::over(axis).ddof(0)).unwrap()).into_iter().zip(totals)
        {
            let expected = squares / n - (sum / n).powi(2);
            assert!((actual - expected).abs() <= 256.0 * f64::from(f32::EPSILON) * expected);
        }
    }

    let turned = read::<f32>((x.transpose() + 1.0).eval());
    assert!(turned.iter().enumerate().all(|(i, &v)| v == element(i % ROWS, i / ROWS) as f32 + 1.0));
    x.index(0, -2).unwrap().index(0, 5).unwrap().assign(99).unwrap();
    assert_eq!(read::<i64>(x.argmax(..)), [((ROWS - 2) * COLUMNS + 5) as i64]);
    assert_eq!(read::<i64>(x.transpose().argmax(..)), [(5 * ROWS + ROWS - 2) as i64]);
}

#[test]
fn two_results_can_lie_further_apart_than_a_binding_reaches() {
    let gpu = restricted(|r| r.max_binding_range(4096));
    let x = gpu.arange(0, 6000, 1, vkarray::DType::F32).unwrap().reshape([2000, 3]).unwrap();
    let planes = gpu.zeros([2, 2000], vkarray::DType::F32).unwrap();
    gpu.request("mean_var").operand(x).reduce(1).run_into(&planes.transpose()).unwrap();
    let means = (0..2000).map(|row| 3.0 * f64::from(row) + 1.0);
    assert!(floats(&planes).into_iter().eq(means.chain([1.0; 2000])));
}
