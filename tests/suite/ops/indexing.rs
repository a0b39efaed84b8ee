//! Taking, scattering, joining and compacting: known values, bad input, and what is stored.

use crate::support::{Host, assert_same, gpu, pinned, read, restricted, sampled, seed};
use vkarray::DType::{F32, I32, I64, U32};
use vkarray::{Array, Combine, Error, Padding, Result, autodiff};

const NAN: f64 = f64::NAN;

#[test]
fn known_faults_any_byte_but_zero_is_true() {
    let host = Host::new(|all| all);
    let (gpu, buffer) = (host.adopt(), host.engine.buffer(4).unwrap());
    buffer.write(&[0u8, 2, 0, 128]);
    let mask = gpu.wrap(&buffer.lend(), [4], vkarray::DType::Bool).unwrap();
    assert_eq!(read::<i64>(mask.nonzero().unwrap().cut()), [1, 3]);
}

#[test]
fn known_faults_an_index_never_leaves_its_view() {
    let gpu = gpu();
    assert_same(gpu.vector(&[10, 20, 30]).take(0, gpu.vector(&[-1, -3])).eval(), &[30.0, 10.0]);
    let five = gpu.vector(&[1.0f32, 2.0, 3.0, 4.0, 5.0]);
    let view = five.slice(0, 1..4).unwrap();
    let outside = gpu.vector(&[3, -4, i64::MAX, i64::MIN, 1 << 32, -(1 << 32)]);
    let taken = view.take(0, &outside).eval();
    assert!(matches!(gpu.sync(), Err(Error::IndexOutOfRange { .. })));
    assert_same(taken, &[NAN; 6]);
    assert_same(view.take_or(0, gpu.vector(&[u64::MAX, 2]), 9).eval(), &[9.0, 4.0]);
    for combine in [Combine::Replace, Combine::Max] {
        view.scatter_in_place(0, &outside, 99, combine.drop_out_of_range()).unwrap();
    }
    assert_same(Ok(five), &[1.0, 2.0, 3.0, 4.0, 5.0]);
}

#[test]
fn known_faults_repeated_indices_all_count_and_the_last_replaces() {
    let gpu = gpu();
    let (base, at) = (gpu.zeros([3], I32).unwrap(), gpu.vector(&[0u8, 2].repeat(1500)));
    assert_eq!(read::<i32>(base.scatter(0, &at, 1, Combine::Add)), [1500, 0, 1500]);
    let ranks = gpu.vector(&(0..3000).collect::<Vec<i32>>());
    assert_eq!(read::<i32>(base.scatter(0, &at, ranks, Combine::Replace)), [2998, 0, 2999]);
}

#[test]
fn what_is_taken_is_never_stored() {
    let gpu = gpu();
    let x = gpu.vector(&(0..50_000).map(|i| i as f32).collect::<Vec<_>>());
    let at = gpu.vector(&[49_999u32, 1].repeat(500_000));
    gpu.release_spare_memory();
    let before = gpu.memory_used();
    assert_same((&x * 2.0).take(0, &at).mean(..), &[50_000.0]);
    assert!(gpu.memory_used() < before + 400_000);
}

#[test]
fn a_take_goes_stale_with_its_source_and_may_overwrite_it() {
    let gpu = gpu();
    let (x, at) = (
        gpu.vector(&(0..9000).collect::<Vec<i32>>()),
        gpu.vector(&(0..9000).rev().collect::<Vec<i32>>()),
    );
    let reversed = x.take(0, &at);
    reversed.eval_into(&x).unwrap();
    assert_eq!(read::<i32>(Ok(x)), read::<i32>(Ok(at)));
    assert!(matches!(reversed.eval(), Err(Error::StaleExpr)));
}

#[test]
fn what_is_taken_from_nothing_is_the_fill_and_can_be_written() {
    let gpu = gpu();
    let (nothing, at) = (gpu.zeros([0, 2], I32).unwrap(), gpu.vector(&[0, -1]));
    let filled = nothing.take_or(0, &at, 7).eval().unwrap();
    filled.index(0, 0).unwrap().add_in_place(1).unwrap();
    assert_eq!(read::<i32>(Ok(filled)), [8, 8, 7, 7]);
    nothing.take(1, &at).eval().unwrap().add_in_place(1).unwrap();
}

#[test]
fn a_single_element_that_is_taken_can_be_written() {
    let gpu = gpu();
    let taken = gpu.array(&[5], [1, 1]).unwrap().take(0, gpu.vector(&[-1])).eval().unwrap();
    taken.add_in_place(1).unwrap();
    assert_eq!(read::<i32>(Ok(taken)), [6]);
}

#[test]
fn what_a_number_takes_is_virtual_only_if_the_source_is() {
    let gpu = gpu();
    for shape in [[1, 1], [1, 3], [3, 1], [0, 1], [0, 3], [3, 0]] {
        let stored = gpu.full(5, shape, I32).unwrap();
        let taken = stored.take_or(0, -1, 7).eval().unwrap();
        taken.add_in_place(1).unwrap();
        assert_eq!(read::<i32>(Ok(taken)), vec![if shape[0] == 0 { 8 } else { 6 }; shape[1]]);
        let repeated = gpu.splat(5, shape, I32).unwrap();
        assert!(repeated.take(0, -1).eval().unwrap().layout().is_virtual(), "{shape:?}");
        assert_eq!(gpu.sync().is_err(), shape[0] == 0, "{shape:?}");
    }
}

#[test]
fn a_view_of_one_stored_element_plus_a_virtual_array_can_be_written() {
    let gpu = gpu();
    let sum = gpu.vector(&[9, 5]).slice(0, 1..).unwrap() + gpu.splat(1, [3, 2], I32).unwrap();
    let viewed = sum.slice(0, 1..).transpose().eval().unwrap();
    viewed.index(0, 0).unwrap().add_in_place(1).unwrap();
    assert_eq!(read::<i32>(Ok(viewed)), [7, 7, 6, 6]);
}

#[test]
fn a_source_may_span_many_bindings() {
    let gpu = restricted(|r| r.max_binding_range(4096).max_bindings(4));
    let mut rng = fastrand::Rng::with_seed(seed("source"));
    let at: Vec<i32> = (0..3000).map(|_| rng.i32(..20_000).rem_euclid(20_000)).collect();
    let x = gpu.vector(&(0..20_000).map(|i| 3 * i).collect::<Vec<i32>>());
    assert_eq!(
        read::<i32>(x.take(0, gpu.vector(&at)).eval()),
        at.iter().map(|i| 3 * i).collect::<Vec<_>>()
    );
}

#[test]
fn a_tangent_is_taken_as_its_value_is() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[1.0f32, 2.0, 3.0]), gpu.vector(&[2, 2, 7, 0]));
    let along = gpu.vector(&[10.0f32, 20.0, 30.0]);
    let (_, tangent) =
        autodiff::jvp(&x, &along, |x: Array| Ok(x.square().take_or(0, &at, NAN))).unwrap();
    assert_same(Ok(tangent), &[180.0, 180.0, 0.0, 20.0]);
}

#[test]
fn compaction_is_right_around_its_tiles_with_any_subgroup_size() {
    let mut rng = fastrand::Rng::with_seed(seed("compaction"));
    let mask: Vec<bool> = (0..41_089).map(|_| rng.u8(..3) == 0).collect();
    for gpu in [gpu(), restricted(|r| r.max_binding_range(8192))] {
        let all = gpu.vector(&mask);
        for (walk, edge) in
            itertools::iproduct!(["parts-narrow", "parts-wide"], [16, 1024, 4096, 41_088])
        {
            for len in (edge - 1..=edge + 1).filter(|len| sampled((&walk, len))) {
                let request = gpu.request("nonzero").operand(all.slice(0, ..len as isize).unwrap());
                let mut expected: Vec<_> =
                    (0..len as i64).filter(|&at| mask[at as usize]).collect();
                expected.resize(len, 0);
                assert!(
                    read::<i64>(Ok(pinned(&request, walk).unwrap())) == expected,
                    "{walk} on {len}"
                );
            }
        }
    }
}

#[test]
fn a_frame_culls_spheres_into_a_list_in_three_dispatches() {
    const SPHERES: usize = 100_000;
    let host = Host::new(|all| all);
    let (gpu, frame) = (host.adopt(), host.engine.frame().unwrap());
    let [spheres, list, count] =
        [16 * SPHERES, 4 * SPHERES, 4].map(|bytes| host.engine.buffer(bytes as u64).unwrap());
    let cull = || {
        let spheres = gpu.wrap(&spheres.lend(), [SPHERES, 4], F32)?;
        let is_in_front = (spheres.index(1, 2)? + spheres.index(1, 3)?).greater(0);
        is_in_front.nonzero_into(
            &gpu.wrap(&list.lend(), [SPHERES], U32)?,
            &gpu.wrap(&count.lend(), [1], U32)?,
        )
    };
    let ((), _recording) = frame.record(|target| gpu.record(target, cull)).unwrap().unwrap();
    let used = gpu.counters();
    assert!(
        (1..=3).contains(&used.dispatches) && (used.submissions, used.waits) == (0, 0),
        "{used:?}"
    );

    let mut rng = fastrand::Rng::with_seed(seed("spheres"));
    for nearest in [-90, -10] {
        let data: Vec<_> =
            (0..SPHERES).map(|_| [0.0, 0.0, rng.i32(nearest..50) as f32, 2.5]).collect();
        spheres.write(&data);
        frame.submit().unwrap();
        frame.wait().unwrap();
        let mut visible: Vec<_> =
            (0..SPHERES as u32).filter(|&at| data[at as usize][2] > -2.5).collect();
        assert_eq!(count.read::<u32>(), [visible.len() as u32]);
        visible.resize(SPHERES, 0);
        assert!(list.read::<u32>() == visible);
    }
}

#[test]
fn bad_input_names_its_cause() {
    let gpu = gpu();
    let (x, at) = (gpu.ones([2, 3], F32).unwrap(), gpu.zeros([2], I64).unwrap());
    let says = |result: Result<Array>, words: &str| {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    };
    says(x.take(0, at.cast(F32)).eval(), "indices must be integers");
    says(x.scatter(0, at.cast(F32), 1, Combine::Min), "indices must be integers");
    says(x.take_along_axis(0, &at).eval(), "must match shape [2, 3]");
    says(x.scatter(0, &at, &at, Combine::Min), "the array of values");
    says(gpu.concat(0, [&x, &x.transpose()]), "[3, 2]");
    says(gpu.stack(0, [&x, &at]), "[2]");
    says(gpu.concat(0, Vec::<Array>::new()), "concat");
    says(x.compress(1, &at).map(|kept| kept.values().clone()), "the mask");
    says(x.slice(1, ..0).unwrap().pad(1, [1, 1], Padding::Edge), "empty");
    for (size, step) in [(0, 1), (4, 1), (1, 0)] {
        assert!(matches!(x.windows(1, size, step), Err(Error::InvalidArgument { .. })));
    }
    for step in [1, 2] {
        assert!(matches!(x.windows(1, 2, step).unwrap().assign(0), Err(Error::NotWritable)));
    }
    assert_same(Ok(x), &[1.0; 6]);
}
