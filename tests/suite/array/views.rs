//! Views, constructors and printing, against ndarray.

use crate::support::{assert_same, gpu, read};
use ndarray::{ArrayD, Axis};
use vkarray::{Array, DType, Slice};

fn counting(shape: &[usize]) -> ArrayD<i32> {
    ArrayD::from_shape_vec(shape, (0..shape.iter().product::<usize>() as i32).collect()).unwrap()
}

#[test]
fn chains_of_views_show_what_ndarray_shows_and_copy_nothing() {
    let (gpu, mut rng) = (gpu(), fastrand::Rng::with_seed(10));
    for _ in 0..100 {
        let mut host = counting(&[6, 5, 7]);
        let mut view = gpu.array_from_ndarray(&host).unwrap();
        let before = gpu.counters();
        for _ in 0..3 {
            let axis = rng.usize(..host.ndim());
            let extent = host.shape()[axis] as isize;
            (view, host) = match rng.u8(..5) {
                0 => (view.transpose(), host.reversed_axes()),
                1 => {
                    let mut order: Vec<_> = (0..host.ndim()).collect();
                    rng.shuffle(&mut order);
                    (
                        view.permute(order.iter().map(|&a| a as isize).collect::<Vec<_>>())
                            .unwrap(),
                        host.permuted_axes(order),
                    )
                }
                2 => (view.unsqueeze(axis as isize).unwrap(), host.insert_axis(Axis(axis))),
                3 if extent > 0 && host.ndim() > 1 => (
                    view.index(axis as isize, -1).unwrap(),
                    host.index_axis_move(Axis(axis), extent as usize - 1),
                ),
                _ => {
                    let (start, end, step) = (
                        rng.isize(0..=extent / 2),
                        rng.isize(extent / 2..=extent),
                        [1, 2, -1, -3][rng.usize(..4)],
                    );
                    host.slice_axis_inplace(
                        Axis(axis),
                        ndarray::Slice::new(start, Some(end), step),
                    );
                    (view.slice(axis as isize, Slice::from(start..end).step(step)).unwrap(), host)
                }
            };
        }
        assert_eq!(gpu.counters(), before);
        assert_eq!(view.to_ndarray::<i32>().unwrap(), host);
        assert_eq!(gpu.array_from_ndarray(&host).unwrap().to_ndarray::<i32>().unwrap(), host);
    }
}

#[test]
fn reshape_squeeze_broadcast_and_contiguous() {
    let gpu = gpu();
    let x = gpu.arange(0, 6, 1, DType::I32).unwrap().reshape([2, 1, 3]).unwrap();
    assert_eq!(x.squeeze(1).unwrap().shape(), [2, 3]);
    assert_eq!(read::<i32>(x.broadcast_to([2, 2, 3])), [0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5]);
    assert_eq!(read::<i32>(x.transpose().contiguous().unwrap().reshape([6])), [0, 3, 1, 4, 2, 5]);
    x.contiguous().unwrap().assign(1).unwrap();
    x.copy().unwrap().assign(2).unwrap();
    assert_eq!(read::<i32>(Ok(x)), [1; 6]);
}

#[test]
fn rank_eight_with_no_axis_that_merges() {
    let gpu = gpu();
    let host = counting(&[2, 3, 2, 3, 2, 3, 2, 3]).permuted_axes(vec![1, 3, 5, 7, 6, 4, 2, 0]);
    let x = gpu
        .array_from_ndarray(&counting(&[2, 3, 2, 3, 2, 3, 2, 3]))
        .unwrap()
        .permute([1, 3, 5, 7, 6, 4, 2, 0])
        .unwrap();
    assert_eq!((&x + 1).eval().unwrap().to_ndarray::<i32>().unwrap(), &host + 1);
    let sums =
        [6, 4, 2, 0].into_iter().fold(host.mapv(i64::from), |sums, axis| sums.sum_axis(Axis(axis)));
    assert_eq!(x.sum([0, 2, 4, 6]).unwrap().to_ndarray::<i64>().unwrap(), sums);
}

#[test]
fn constructors() {
    let gpu = gpu();
    for dtype in DType::all() {
        assert_same(gpu.zeros([3], dtype), &[0.0; 3]);
        assert_same(gpu.ones([5], dtype), &[1.0; 5]);
        assert_same(gpu.splat(1, [2], dtype), &[1.0; 2]);
        assert!(!gpu.full(1, [2], dtype).unwrap().layout().is_virtual());
    }
    assert_eq!(read::<i8>(gpu.arange(100, -101, -100, DType::I8)), [100, 0, -100]);
    assert_eq!(
        read::<u64>(gpu.arange(u64::MAX - 2, u64::MAX, 1, DType::U64)),
        [u64::MAX - 2, u64::MAX - 1]
    );
    assert_eq!(read::<f32>(gpu.arange(0.0, 1.0, 0.25, DType::F32)), [0.0, 0.25, 0.5, 0.75]);
    assert_eq!(read::<i32>(gpu.arange(5, 0, 1, DType::I32)), [0; 0]);
    assert_eq!(
        read::<bool>(
            gpu.array_from_bytes(&[0, 2], [2], DType::Bool).and_then(|x| x.equal(true).eval())
        ),
        [false, true]
    );
}

#[test]
fn printing_is_ndarrays() {
    let gpu = gpu();
    let shapes: [&[usize]; 9] =
        [&[], &[0], &[2, 0], &[499], &[500], &[2, 3], &[11, 50], &[30, 40], &[7, 2, 3, 12]];
    for shape in shapes {
        let host = counting(shape).mapv(|x| x as f32 / 10.0);
        let x: Array = gpu.array_from_ndarray(&host).unwrap();
        assert_eq!(format!("{x}"), format!("{host}"));
        assert_eq!(format!("{x:#7.2}"), format!("{host:#7.2}"));
    }
    assert_eq!(
        gpu.splat(true, [1 << 50], DType::Bool).unwrap().to_string().matches("true").count(),
        10
    );
}

#[test]
fn the_fields_of_small_structs_are_read_together_at_any_alignment() {
    let gpu = gpu();
    let words = gpu.arange(0, 403, 1, vkarray::DType::I32).unwrap();
    for (width, first) in itertools::iproduct!(2..=4, 0..2) {
        let structs = words
            .slice(0, first..first + 99 * width)
            .unwrap()
            .reshape([99, width as usize])
            .unwrap();
        let [x, y, last] = [0, 1, -1].map(|field| structs.index(1, field).unwrap());
        let request = gpu.request("map").operand(x * 1_000_000 + y * 1000 + last);
        assert!(crate::support::plan(&request).to_string().contains("struct"));
        let starts = (first as i32..).step_by(width as usize).take(99);
        let expected = starts.map(|at| at * 1_000_000 + (at + 1) * 1000 + at + width as i32 - 1);
        assert_eq!(request.run().unwrap().to_vec::<i32>().unwrap(), Vec::from_iter(expected));
    }
}

#[test]
fn every_walk_reads_the_fields_of_small_structs() {
    let gpu = gpu();
    let points = gpu.random(1).uniform([5, 22, 3], vkarray::DType::F32).eval().unwrap();
    let [x, y, z] = [0, 1, 2].map(|field| points.index(2, field).unwrap());
    for (operation, axis) in [("softmax", 1), ("cumsum", 0), ("cumsum", 1), ("max", 0)] {
        let request = gpu.request(operation).operand(&x + &y * &z).axis(axis);
        crate::support::assert_all_conform(&gpu, operation, &request);
    }
}
