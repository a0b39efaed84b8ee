//! The library on models of devices that no test can have.

use crate::support::stand_in::models::*;
use crate::support::stand_in::{has_split_a_word, overlapping_calls};
use crate::support::{assert_conforms, assert_same, modelled, read};
use vkarray::DType::{F32, F64, U8};
use vkarray::conformance::Check;
use vkarray::extend::functions::{ADD, DIV};
use vkarray::{Accuracy, Error, Expr, Reduce};

const MIB: usize = 1 << 20;

#[test]
fn an_integrated_gpu_is_not_held_to_its_device_local_heap() {
    let (gpu, _) = modelled(AMD_INTEGRATED);
    assert_eq!(gpu.device().memory(), 8 << 30);
    let x = gpu.full(3, [256 * MIB], F32).unwrap();
    let negated = (-&x).eval().unwrap();
    assert_eq!(read::<i64>(negated.equal(-3).count_nonzero(..)), [256 * MIB as i64]);
}

#[test]
fn unified_memory_is_never_staged_and_stale_caches_never_show() {
    let values: Vec<_> = (0..300_001).collect();
    for model in [AMD_INTEGRATED, APPLE, MALI, ADRENO] {
        let (gpu, stand_in) = modelled(model);
        let x = gpu.vector(&values);
        for round in 1..3 {
            x.add_in_place(1).unwrap();
            assert!(read::<i32>(x.slice(0, 77..)).into_iter().eq(77 + round..300_001 + round));
        }
        assert_eq!(gpu.counters().staged_bytes, 0, "{}", model.name);
        // Only Mali's cached memory needs this, and so only that can have been read.
        let invalidated = stand_in.seen().invalidated_bytes;
        assert_eq!(invalidated >= gpu.counters().downloaded_bytes, model.name == "mali");
    }
}

#[test]
fn a_discrete_gpu_stages_only_what_is_large_and_keeps_off_the_graphics_queue() {
    for model in [DISCRETE, RESIZABLE_BAR] {
        let (gpu, stand_in) = modelled(model);
        let x = gpu.vector(&vec![2u8; 9 * MIB + 3]);
        assert!(
            stand_in.seen().allocated[1] > 9 * MIB as u64,
            "it is not in the device's own memory"
        );
        let uploaded = gpu.counters();
        assert_eq!(read::<u64>(x.sum(..)), [2 * (9 * MIB as u64 + 3)]);
        assert_eq!((gpu.counters() - uploaded).staged_bytes, 0);

        let ragged = x.slice(0, 1..x.len() as isize - 1).unwrap();
        let values: Vec<_> = (0..ragged.len()).map(|index| (index % 251) as u8).collect();
        ragged.write(&values).unwrap();
        assert!(read::<u8>(Ok(ragged)) == values && !has_split_a_word());
        assert_eq!(
            read::<u8>(x.slice(0, vkarray::Slice::from(..).step(9 * MIB as isize + 2))),
            [2, 2]
        );
        assert_eq!(stand_in.seen().queue_family, 1);
    }
}

#[test]
fn memory_goes_down_the_ranking_and_running_out_loses_nothing() {
    const HEAPS: &[u64] = &[32 << 20, 40 << 20, 0];
    let (gpu, stand_in) = modelled(Model { heaps: HEAPS, ..DISCRETE });
    let mut arrays = Vec::new();
    let refusal = loop {
        match gpu.full(arrays.len() as u8, [8 * MIB], U8) {
            Ok(array) => arrays.push(array),
            Err(error) => break error,
        }
    };
    assert!(matches!(refusal, Error::OutOfMemory { .. }), "{refusal}");
    assert!(arrays.len() > 4 && stand_in.seen().allocated[1] == 32 << 20, "{:?}", stand_in.seen());
    // There is then room to stage only one piece at a time.
    arrays.truncate(3);
    for (value, array) in (0..).zip(arrays) {
        assert!(read::<u8>(Ok(array)) == vec![value; 8 * MIB]);
    }
}

#[test]
fn a_phone_keeps_little_spare_and_stays_within_its_heap_and_its_buffers() {
    let (gpu, stand_in) =
        modelled(Model { heaps: &[256 << 20], max_buffer_size: 200 << 20, ..MALI });
    assert_eq!(gpu.device().max_allocation(), 200 << 20);
    drop([(); 8].map(|()| gpu.zeros([4 * MIB], U8).unwrap()));
    gpu.sync().unwrap();
    assert!(gpu.memory_used() < 9 << 20 && !stand_in.seen().dangling_cache_data);
}

#[test]
fn metal_is_left_its_slots_and_is_told_to_keep_special_values() {
    let (gpu, stand_in) = modelled(APPLE);
    let terms = (0..40).map(|term| Expr::from(gpu.full(term, [3, 5], F32).unwrap().transpose()));
    assert_same(terms.reduce(|sum, term| sum + term).unwrap().sum(..), &[15.0 * 780.0]);
    let x = gpu.vector(&[33_554_432.0f32, 3.0, -33_554_432.0]);
    assert_same(x.sum(Reduce::all().accuracy(Accuracy::Compensated)), &[3.0]);
    assert_same((&x * 0.0).eval(), &[0.0, 0.0, -0.0]);
    let mut rng = fastrand::Rng::with_seed(1);
    let [a, b] = [(); 2].map(|()| gpu.vector(&(0..999).map(|_| rng.u64(..)).collect::<Vec<_>>()));
    assert_conforms(&gpu.request("mul").operand(a).operand(b));
    let seen = stand_in.seen();
    assert_eq!((seen.most_storage_buffers, seen.safe_math, seen.wide_products), (28, true, 0));
}

#[test]
fn metal_is_given_the_tiles_of_a_product_unrolled() {
    let loops = [APPLE, MALI].map(|model| {
        let (gpu, stand_in) = modelled(model);
        let x = gpu.arange(0, 40 * 40, 1, F32).and_then(|x| x.reshape([40, 40])).unwrap();
        let before = stand_in.seen().loops_to_unroll;
        assert_conforms(&gpu.request("matmul").operand(&x).operand(&x).algorithm("tiles-wide"));
        stand_in.seen().loops_to_unroll - before
    });
    assert!(loops[0] == 0 && loops[1] > 0, "{loops:?}");
}

#[test]
fn a_sort_takes_no_ballot_on_metal_and_has_no_branch_among_its_ballots_elsewhere() {
    let mut rng = fastrand::Rng::with_seed(3);
    let keys: Vec<u8> = (0..5001).map(|_| rng.u8(..)).collect();
    let [on_metal, elsewhere] = [APPLE, DISCRETE].map(|model| {
        let (gpu, stand_in) = modelled(model);
        assert_conforms(&gpu.request("sort").operand(gpu.vector(&keys)));
        stand_in.seen()
    });
    assert_eq!((on_metal.ballots, elsewhere.branches_among_ballots), (0, 0));
    assert!(elsewhere.ballots > 0);
}

#[test]
fn adreno_is_given_one_function_with_its_constants_worked_out() {
    let (gpu, stand_in) = modelled(ADRENO);
    let x = gpu.arange(1, 3001, 1, F32).and_then(|x| x.reshape([3, 1000])).unwrap();
    assert_conforms(&gpu.request("rem").operand(&x).operand(7.5));
    for level in [Accuracy::Fast, Accuracy::Exact] {
        assert_conforms(&gpu.request("std").operand(&x).reduce(Reduce::over(1).accuracy(level)));
    }
    let seen = stand_in.seen();
    assert_eq!((seen.most_functions, seen.unfolded_constants), (1, 0));
}

#[test]
fn the_bounds_hold_where_f64_is_divided_roughly() {
    let (gpu, _) = modelled(DISCRETE);
    let source = "#version 450
        vka_export double plain_f64(const double a, const double b) { return a / b; }";
    let shaders = vec![crate::support::shader(source)].leak();
    let plain = vkarray::extend::Function::new(
        "plain",
        2,
        vkarray::extend::Typing::Float,
        shaders,
        |x, _| x[0],
    );
    let arguments = [6.0, 3.0].map(|value: f64| Expr::from(gpu.vector(&[value])));
    let quotient = |function| read::<f64>(Expr::apply(function, arguments.clone()).eval())[0];
    assert!(quotient(Box::leak(Box::new(plain))) > 2.0 + 1e-7 && quotient(&DIV) == 2.0);

    crate::ops::elementwise::functions::check(&gpu, F64);
    crate::ops::matrices::residuals::check_all(&gpu, 3, F64);
    let steps = gpu.vector(&[0.0f64, 8.0, 1.0, 7.0, 2.0]);
    for method in ["linear", "area"] {
        let resize = gpu.request("resize").operand(&steps).parameter("method", method);
        assert_conforms(&resize.parameter("shape", [3]));
    }
    let mut rng = fastrand::Rng::with_seed(2);
    let x =
        gpu.array(&(0..60_000).map(|_| 1e7 + rng.f64()).collect::<Vec<_>>(), [6, 10_000]).unwrap();
    for (name, axis) in [("mean", 1), ("var", 1), ("std", 0), ("mean_var", 1)] {
        for level in [Accuracy::Fast, Accuracy::Compensated] {
            assert_conforms(
                &gpu.request(name).operand(&x).reduce(Reduce::over(axis).accuracy(level)),
            );
        }
    }
}

#[test]
fn the_kit_notices_a_product_that_loses_the_sign_of_zero() {
    let (gpu, _) = modelled(Model { loses_sign_of_zero: true, ..RESIZABLE_BAR });
    let check = |name| Check::new(name).dtypes(&[F32]).cases(30).run(&gpu);
    let failure = check("mul").unwrap_err().to_string();
    assert!(failure.contains("is 0, and should be -0"), "{failure}");
    check(ADD.name()).unwrap();
}

#[test]
fn threads_take_turns_to_open_and_close() {
    let open_and_close = || (0..2).for_each(|_| drop(modelled(DISCRETE)));
    std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(open_and_close))));
    assert_eq!(overlapping_calls(), 0);
}

#[test]
fn an_integrated_gpu_is_given_shorter_dispatches() {
    let dispatches = |model| {
        let (gpu, _) = modelled(model);
        let powers = gpu.indices([1 << 24]).pow(3);
        let plan = gpu.request("max").operand(powers).explain().unwrap();
        plan.plan().unwrap().dispatches()
    };
    assert_eq!(dispatches(AMD_INTEGRATED), 8 * dispatches(DISCRETE));
}
