//! Writing into existing arrays and views.

use crate::support::{floats, gpu, read};
use vkarray::{DType, Error, Reduce, Slice};

#[test]
fn writing_every_other_narrow_element_leaves_its_neighbours() {
    let gpu = gpu();
    for dtype in [DType::U8, DType::F16] {
        for algorithm in ["broadcast-wide", "broadcast-narrow"] {
            let x = gpu.full(7, [20_001], dtype).unwrap();
            let odd = x.slice(0, Slice::from(1..).step(2)).unwrap();
            gpu.request("add")
                .operand(&odd)
                .operand(2)
                .algorithm(algorithm)
                .run_into(&odd)
                .unwrap();
            assert!(
                floats(&x).iter().enumerate().all(|(i, &v)| v == [7.0, 9.0][i % 2]),
                "{dtype} {algorithm}"
            );
        }
    }
}

#[test]
fn host_data_goes_into_any_view_in_order_with_other_calls() {
    let gpu = gpu();
    let x = gpu.zeros([2, 3], DType::U8).unwrap();
    let earlier = x.sum(..).unwrap();
    x.transpose().write(&[1u8, 2, 3, 4, 5, 6]).unwrap();
    x.index(0, 1).unwrap().slice(0, ..2).unwrap().write(&[8u8, 9]).unwrap();
    assert_eq!(read::<u8>(Ok(x)), [1, 3, 5, 8, 9, 6]);
    assert_eq!(read::<u64>(Ok(earlier)), [0]);
}

#[test]
fn an_update_in_place_allocates_nothing() {
    let gpu = gpu();
    let (x, row) = (gpu.full(6, [2, 2], DType::F32).unwrap(), gpu.vector(&[1.0f32, 3.0]));
    let before = gpu.counters();
    x.div_in_place(&row).and(x.sub_in_place(1)).and(x.mul_in_place(&x)).unwrap();
    assert_eq!((gpu.counters() - before).allocations, 0);
    assert_eq!(read::<f32>(Ok(x)), [25.0, 1.0, 25.0, 1.0]);
}

#[test]
fn overlap_acts_as_if_the_inputs_were_copied_first() {
    let gpu = gpu();
    let x = gpu.arange(0, 100_000, 1, DType::I32).unwrap();
    x.assign(x.slice(0, Slice::from(..).step(-1)).unwrap()).unwrap();
    assert!(read::<i32>(Ok(x.clone())).into_iter().eq((0..100_000).rev()));
    x.sub_in_place(x.index(0, 0).unwrap()).unwrap();
    assert!(read::<i32>(Ok(x)).into_iter().eq((-99_999..=0).rev()));

    let square = gpu.array(&[1.0f32, 2.0, 3.0, 4.0], [2, 2]).unwrap();
    square.sum_into(Reduce::over(1), &square.index(0, 1).unwrap()).unwrap();
    assert_eq!(read::<f32>(Ok(square)), [1.0, 2.0, 3.0, 7.0]);
}

#[test]
fn threads_share_a_context() {
    let gpu = gpu();
    let work = |thread: i32| {
        let x = gpu.full(thread, [1000], DType::I32).unwrap();
        for round in 1..=100 {
            x.add_in_place(1).unwrap();
            assert_eq!(read::<i64>(x.sum(..)), [1000 * i64::from(thread + round)]);
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

#[test]
fn positions_and_counts_can_go_into_u32() {
    let gpu = gpu();
    let (x, out) = (gpu.array(&[0, 9, 4, 7, 0, 0], [2, 3]).unwrap(), gpu.vector(&[5u32, 5]));
    x.argmax_into(1, &out).unwrap();
    assert_eq!(out.to_vec::<u32>().unwrap(), [1, 0]);
    x.count_nonzero_into(1, &out).unwrap();
    assert_eq!(out.to_vec::<u32>().unwrap(), [2, 1]);
    let too_many = gpu.splat(1, [2, 1 << 32], DType::U8).unwrap().count_nonzero_into(1, &out);
    assert!(matches!(too_many, Err(Error::TooLarge { .. })));
    assert!(matches!(x.argmax_into(0, &out), Err(Error::ShapeMismatch { .. })));
}

#[test]
fn a_result_that_cannot_go_back_in_place_says_what_to_do() {
    let gpu = gpu();
    let (halves, integers) = (gpu.ones([2], DType::F16).unwrap(), gpu.vector(&[4, 6]));
    let wider = halves.mul_in_place(gpu.vector(&[1.0f32, 2.0])).unwrap_err().to_string();
    assert!(wider.contains("the result is f32") && wider.contains("`cast` it to f16"), "{wider}");
    assert!(integers.div_in_place(2).unwrap_err().to_string().contains("`floor_div`"));
}

#[test]
fn one_field_is_updated_from_another_in_one_dispatch_and_leaves_it_fresh() {
    let gpu = gpu();
    let particles = gpu.array(&[1.0f32, 2.0, 3.0, 10.0, 20.0, 30.0].repeat(999), [999, 6]).unwrap();
    let (position, velocity) = (particles.slice(1, ..3).unwrap(), particles.slice(1, 3..).unwrap());
    let (step, doubled, all) = (&velocity * 0.5, &position * 2.0, &particles * 2.0);
    let before = gpu.counters();
    position.add_in_place(&step).unwrap();
    let since = gpu.counters() - before;
    assert_eq!((since.dispatches, since.allocations), (1, 0));
    position.add_in_place(&step).unwrap();
    assert_eq!(read::<f32>(Ok(particles)), [11.0, 22.0, 33.0, 10.0, 20.0, 30.0].repeat(999));
    for stale in [doubled, all] {
        assert_eq!(stale.eval().unwrap_err(), Error::StaleExpr);
    }
}

#[test]
fn a_write_is_never_forgotten_however_many_others_follow() {
    let gpu = gpu();
    let x = gpu.zeros([1000, 2], DType::I32).unwrap();
    let row = |index| x.index(0, index).unwrap();
    let (first, last) = (row(0) + 1, row(-1) + 1);
    (0..999).for_each(|index| row(index).write(&[1, 1]).unwrap());
    assert_eq!(first.eval().unwrap_err(), Error::StaleExpr);
    assert_eq!(read::<i32>(last.eval()), [1, 1]);
}

#[test]
fn threads_that_write_their_own_rows_make_nothing_of_the_others_stale() {
    let (gpu, rounds) = (gpu(), 2000 * crate::support::scale() as i32);
    let x = gpu.zeros([4, 3], DType::I32).unwrap();
    let work = |thread| {
        let row = x.index(0, thread).unwrap();
        (0..rounds).try_for_each(|_| row.add_in_place(1).and_then(|()| row.assign(&row + 1)))
    };
    std::thread::scope(|scope| {
        for thread in [0, 1, 2, 3].map(|thread| scope.spawn(move || work(thread))) {
            thread.join().unwrap().unwrap();
        }
    });
    assert_eq!(read::<i32>(Ok(x)), [2 * rounds; 12]);
}
