//! An index or a key that is out of range is reported, once, and nothing else is.

use crate::support::{Host, assert_same, floats, gpu, pinned, read, restricted};
use vkarray::DType::{F16, F32, I32, I64, U8, U32};
use vkarray::autodiff::{grad, jvp, vjp};
use vkarray::{Array, Combine, Context, Error, Expr, Quantile, QuantileSearch, Reduce, Result};

const NAN: f64 = f64::NAN;

fn index_error(operation: &str) -> Error {
    Error::IndexOutOfRange { operation: operation.to_owned() }
}

fn key_error(operation: &str) -> Error {
    Error::KeyOutOfRange { operation: operation.to_owned() }
}

/// The call succeeds, reading its result gives `error`, and then the context is as good as before.
#[track_caller]
fn assert_reports(result: Result<Array>, error: Error) -> Array {
    let result = result.unwrap();
    assert_eq!(result.to_scalars(), Err(error));
    assert_eq!(result.context().sync(), Ok(()));
    result
}

/// What the calls of `work` report.
#[track_caller]
fn outcome<T>(gpu: &Context, work: Result<T>) -> Result<()> {
    work.unwrap();
    let outcome = gpu.sync();
    assert_eq!(gpu.sync(), Ok(()));
    outcome
}

#[test]
fn each_operation_reports_by_its_name_and_touches_no_memory() {
    let gpu = gpu();
    let (x, at, keys) = (gpu.vector(&[10, 20, 30]), gpu.vector(&[0, 3]), gpu.vector(&[0, 1, 2]));
    let by = || Reduce::over(0).by(&keys, 2);
    let check = |result, error, values: &[f64]| {
        assert_eq!(floats(&assert_reports(result, error)), values);
    };
    check(x.take(0, &at).eval(), index_error("take"), &[10.0, 0.0]);
    check(x.take(0, -4).eval(), index_error("take"), &[0.0]);
    check(x.take_along_axis(0, &at).eval(), index_error("take_along_axis"), &[10.0, 0.0]);
    check(gpu.request("take").operand(&x).operand(&at).run(), index_error("take"), &[10.0, 0.0]);
    check(x.scatter(0, &at, 1, Combine::Replace), index_error("scatter"), &[1.0, 20.0, 30.0]);
    let added = x.cast(F32).scatter_along_axis(0, &at, 1, Combine::Add);
    check(added, index_error("scatter_along_axis"), &[11.0, 20.0, 30.0]);
    check(x.sum(by()), key_error("sum"), &[10.0, 20.0]);
    check(x.max(by()), key_error("max"), &[10.0, 20.0]);
    check(keys.bincount(2), key_error("bincount"), &[1.0, 1.0]);
    check(keys.bincount_weighted(&x, 2), key_error("bincount"), &[10.0, 20.0]);
    assert!(index_error("take").to_string().contains("`take_or`"));
    assert!(key_error("sum").to_string().contains("`drop_out_of_range`"));
}

#[test]
fn what_is_dropped_on_purpose_is_silent() {
    let gpu = gpu();
    let (x, at, keys) = (gpu.vector(&[10, 20, 30]), gpu.vector(&[0, 3]), gpu.vector(&[0, 1, 2]));
    let named = |name| gpu.request(name).operand(&x);
    assert_same(x.take_or(0, &at, -1).eval(), &[10.0, -1.0]);
    assert_same(named("take").operand(&at).parameter("fill", 0).run(), &[10.0, 0.0]);
    assert_same(x.scatter(0, &at, 1, Combine::Add.drop_out_of_range()), &[11.0, 20.0, 30.0]);
    let scatter = named("scatter").operand(&at).operand(1).parameter("drop_out_of_range", true);
    assert_same(scatter.run(), &[1.0, 20.0, 30.0]);
    assert_same(x.sum(Reduce::over(0).by(&keys, 2).drop_out_of_range()), &[10.0, 20.0]);
    let sum = named("sum").by(&keys, 2);
    assert_same(sum.clone().parameter("drop_out_of_range", true).run(), &[10.0, 20.0]);
    assert_reports(sum.clone().parameter("drop_out_of_range", false).run(), key_error("sum"));
    let nonsense = sum.parameter("drop_out_of_range", "perhaps").run();
    assert!(matches!(nonsense, Err(Error::InvalidParameter { .. })));
    assert_same(keys.bincount_dropping(2), &[1.0, 1.0]);

    let negative = gpu.vector(&[0, -1, i32::MIN]);
    assert_same(x.sum(Reduce::over(0).by(&negative, 2)), &[10.0, 0.0]);
    assert_same(negative.bincount(2), &[1.0, 0.0]);
    // A histogram's elements outside become keys outside.
    let bins = vkarray::Bins::even(2).range(0.0, 25.0).weights(x.cast(F32));
    assert_same(x.histogram(bins).map(|(sums, _)| sums), &[10.0, 20.0]);
}

#[test]
fn a_branch_that_is_left_out_reports_nothing() {
    for gpu in [gpu(), restricted(|r| r.max_bindings(4))] {
        let (x, at) = (gpu.vector(&[10.0f32, 20.0, 30.0]), gpu.vector(&[0, 3, 2]));
        let (taken, is_valid) = (x.take(0, &at), at.less(3));
        assert_same(is_valid.select(&taken + &x, -1).eval(), &[20.0, -1.0, 60.0]);
        assert_same((!&is_valid).select(-1, is_valid.select(&taken, 5)).sum(..), &[39.0]);
        assert_same(is_valid.select(&taken, 0).cumsum(0), &[10.0, 10.0, 40.0]);
        assert_same(taken.sum(Reduce::all().mask(&is_valid)), &[40.0]);
        assert_same(taken.sum(Reduce::over(0).by(is_valid.select(0, -1), 1)), &[40.0]);
        assert_same(x.sum(Reduce::over(0).by(&at, 3).mask(&is_valid)), &[10.0, 0.0, 30.0]);
        assert_same(taken.take_or(0, gpu.vector(&[2, 9]), 0).eval(), &[30.0, 0.0]);

        for used in [
            is_valid.select(0, &taken),
            is_valid.select(&taken, 0) + &taken,
            taken.greater(0).select(1, 2),
            taken.take_or(0, gpu.vector(&[1, 1, 1]), 0),
        ] {
            assert_reports(used.eval(), index_error("take"));
        }
        assert_reports(taken.sum(Reduce::all().mask(at.greater(0))), index_error("take"));
        let masked = Reduce::over(0).by(&at, 3).mask(at.greater(0));
        assert_reports(x.sum(masked), key_error("sum"));
    }
}

#[test]
fn a_take_is_checked_by_whatever_computes_it() {
    let gpu = gpu();
    let (x, output) = (gpu.vector(&[1.0f32, 2.0, 3.0]), gpu.zeros([3], F32).unwrap());
    let uses: [&dyn Fn(Expr) -> Result<()>; 12] = [
        &|taken| taken.eval_into(&x.copy()?),
        &|taken| output.add_in_place(taken),
        &|taken| taken.cast(F16).mean(..).map(drop),
        &|taken| gpu.eval_all([&x + 1, taken]).map(drop),
        &|taken| taken.cumsum(0).map(drop),
        &|taken| taken.sort(0).map(drop),
        &|taken| taken.softmax(0).map(drop),
        &|taken| x.dot(taken, 0).map(drop),
        &|taken| taken.partial(0).map(drop),
        &|taken| taken.unsqueeze(1).partial_cov(0).map(drop),
        &|taken| QuantileSearch::new(Quantile::at(0.5), Reduce::all()).add(taken),
        &|taken| {
            let add = gpu.request("add").operand(taken).operand(1);
            add.algorithm("broadcast-narrow").run().map(drop)
        },
    ];
    for (case, compute) in uses.into_iter().enumerate() {
        for (last, expected) in [(-3, Ok(())), (3, Err(index_error("take")))] {
            let taken = x.take(0, gpu.vector(&[2, 1, last]));
            assert_eq!(outcome(&gpu, compute(taken)), expected, "use {case}");
        }
    }
}

/// Kernels load whole quads, so they also compute on what follows the last column.
#[test]
fn what_lies_beside_the_indices_raises_no_alarm() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0]);
    let padded: Vec<_> = (0..9 * 8).map(|at| if at % 8 < 5 { at % 2 } else { 99 }).collect();
    let all = gpu.array(&padded, [9, 8]).unwrap();
    let keys = all.index(0, 0).unwrap();
    for (columns, is_valid) in [(5, true), (6, false)] {
        let (at, keys) = (all.slice(1, ..columns).unwrap(), keys.slice(0, ..columns).unwrap());
        let sum = |axis| gpu.request("sum").operand(x.take(0, &at)).reduce(axis);
        for (name, request, error) in [
            ("map", gpu.request("map").operand(x.take(0, &at)), index_error("take")),
            ("sum", sum(0), index_error("take")),
            ("sum", sum(1), index_error("take")),
            ("sum", gpu.request("sum").operand(&at).axis(1).by(&keys, 2), key_error("sum")),
            (
                "bincount",
                gpu.request("bincount").operand(&at).parameter("length", 2),
                key_error("bincount"),
            ),
        ] {
            let is_plain =
                |name: &&String| !name.contains("compensated") && !name.contains("exact");
            for algorithm in gpu.algorithms(name).iter().filter(is_plain) {
                if pinned(&request, algorithm).is_some() {
                    let expected = if is_valid { Ok(()) } else { Err(error.clone()) };
                    assert_eq!(gpu.sync(), expected, "{name}/{algorithm}");
                }
            }
        }
    }
}

#[test]
fn arrays_of_many_bindings_or_of_no_elements_are_checked() {
    let gpu = restricted(|r| r.max_binding_range(4096).max_bindings(4));
    let x = gpu.arange(0, 3001, 1, I32).unwrap();
    assert_eq!(outcome(&gpu, x.take(0, &x).eval()), Ok(()));
    assert_reports(x.take(0, &x + 1).eval(), index_error("take"));
    assert_eq!(outcome(&gpu, x.scatter(0, &x, &x, Combine::Max)), Ok(()));
    assert_reports(x.scatter(0, &x + 1, &x, Combine::Max), index_error("scatter"));

    let (none, zero) = (gpu.zeros([0], F32).unwrap(), gpu.vector(&[0]));
    assert_reports(none.take(0, &zero).eval(), index_error("take"));
    let scattered = none.scatter(0, &zero, 1, Combine::Add);
    assert_eq!(outcome(&gpu, scattered), Err(index_error("scatter")));
    assert_eq!(outcome(&gpu, zero.sum(Reduce::over(0).by(&zero, 0))), Err(key_error("sum")));

    let repeated = |index| gpu.splat(index, [1 << 40], I64).unwrap();
    let ones = gpu.splat(1, [2, 3], U8).unwrap();
    assert!(ones.take(1, repeated(2)).eval().unwrap().layout().is_virtual());
    assert_eq!(gpu.sync(), Ok(()));
    assert_reports(ones.take(1, repeated(3)).sum(..), index_error("take"));
}

#[test]
fn calls_do_not_wait_and_one_error_stands_for_all_so_far() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[10, 20, 30]), gpu.vector(&[0, 3]));
    let scattered = x.scatter(0, &at, 1, Combine::Add).unwrap();
    let all: Vec<_> = (0..200).map(|_| x.take(0, &at).eval().unwrap()).collect();
    let taken = &all[199];
    assert_eq!(gpu.counters().waits, 0);

    // Printing shows it, and leaves it.
    for _ in 0..2 {
        assert_eq!(taken.to_string(), format!("<{}>", index_error("scatter")));
    }
    assert_eq!(x.to_vec::<i32>(), Err(index_error("scatter")));
    assert_eq!(
        (taken.to_string(), read::<i32>(Ok(scattered))),
        ("[10, 0]".into(), vec![11, 20, 30])
    );

    let late = x.take(0, &at).eval().unwrap().read_back::<i32>().unwrap();
    assert_eq!((late.wait(), late.wait()), (Err(index_error("take")), Ok(vec![10, 0])));
    // A call that comes again and again may have its plan kept.
    for _ in 0..4 {
        assert_reports(x.sum(Reduce::over(0).by(&x, 2)), key_error("sum"));
    }
}

#[test]
fn each_replay_is_checked_afresh() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[10, 20, 30]), gpu.vector(&[0, 3]));
    // Long enough to get a command buffer of its own.
    let calls = || {
        let taken = x.take(0, &at).eval()?;
        (0..20).try_for_each(|_| taken.add_in_place(0))?;
        taken.read_recorded::<i32>()
    };
    gpu.warm_up(calls).unwrap();
    let (taken, mut sequence) = gpu.capture(calls).unwrap();
    assert_eq!(gpu.sync(), Ok(()));
    let finish = || gpu.flush().unwrap().wait().unwrap();
    for _ in 0..2 {
        at.write(&[0, 3]).unwrap();
        sequence.replay().unwrap();
        finish();
        assert_eq!(sequence.replay(), Err(index_error("take")));
        sequence.replay().unwrap();
        finish();
        assert_eq!(taken.latest(), Err(index_error("take")));
        assert_eq!(taken.latest(), Ok(Some(vec![10, 0])));

        at.write(&[0, 2]).unwrap();
        sequence.replay().unwrap();
        assert_eq!((gpu.sync(), taken.latest()), (Ok(()), Ok(Some(vec![10, 30]))));
    }
}

#[test]
fn a_recording_reports_each_of_its_submissions() {
    let host = Host::new(|all| all);
    let (gpu, buffer, frame) =
        (host.adopt(), host.engine.buffer(8).unwrap(), host.engine.frame().unwrap());
    let at = gpu.wrap(&buffer.lend(), [2], I32).unwrap();
    let calls = || at.take(0, &at).eval();
    let (taken, recording) = frame.record(|commands| gpu.record(commands, calls)).unwrap().unwrap();
    let run = |last: i32| {
        buffer.write(&[0, last]);
        frame.submit().unwrap();
        recording.mark_submitted();
        frame.wait().unwrap();
    };
    // SAFETY: each `run` waits for its submission.
    let mark_finished = || unsafe { recording.mark_finished() };
    for (last, expected) in [(1, Ok(())), (2, Err(index_error("take"))), (1, Ok(()))] {
        run(last);
        assert_eq!((mark_finished(), gpu.sync()), (expected, Ok(())));
    }
    run(2);
    assert_eq!((taken.to_vec::<i32>(), mark_finished()), (Err(index_error("take")), Ok(())));
    run(2);
    drop(recording);
    assert_eq!((gpu.sync(), gpu.sync()), (Err(index_error("take")), Ok(())));
}

#[test]
fn partial_statistics_check_each_chunk() {
    let gpu = gpu();
    let (x, keys) = (gpu.vector(&[10, 20, 30]), gpu.vector(&[0, 1, 2]));
    let by = Reduce::over(0).by(&keys, 2);
    let mut partial = x.partial(by.clone().drop_out_of_range()).unwrap();
    assert_same(partial.sum(), &[10.0, 20.0]);
    partial.add_with(&x, by).unwrap();
    assert_reports(partial.max(), key_error("partial"));
    assert_same(partial.sum(), &[20.0, 40.0]);
}

#[test]
fn a_derivative_reports_only_what_its_function_does() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[1.0f32, 2.0, 3.0]), gpu.vector(&[0, 3, 2]));
    let is_valid = at.less(3);
    let guarded =
        |x: Array| is_valid.select(x.take(0, &at) * x.stop_gradient().take(0, &at), 0).sum(..);
    assert_same(grad(&x, guarded), &[1.0, 0.0, 3.0]);
    assert_same(jvp(&x, &x, guarded).map(|(_, tangent)| tangent), &[10.0]);
    let dropping = |x: Array| x.scatter(0, &at, &x, Combine::Max.drop_out_of_range())?.sum(..);
    assert_eq!(outcome(&gpu, grad(&x, dropping)), Ok(()));
    let dropping = |x: Array| x.var(Reduce::over(0).by(&at, 3).drop_out_of_range())?.sum(..);
    assert_eq!(outcome(&gpu, grad(&x, dropping)), Ok(()));

    let (value, pullback) = vjp(&x, |x| Ok(x.take(0, &at))).unwrap();
    assert_same(Ok(assert_reports(Ok(value), index_error("take"))), &[1.0, NAN, 3.0]);
    assert_same(pullback.apply(&x), &[1.0, 0.0, 3.0]);
}

#[test]
fn the_position_of_nothing_is_no_index() {
    let gpu = gpu();
    let (x, keys) = (gpu.vector(&[10.0f32, 20.0, 30.0]), gpu.vector(&[0, 0, 2]));
    let by = || Reduce::over(0).by(&keys, 3);
    let positions = x.argmin(by()).unwrap();
    assert_eq!(positions.to_vec::<i64>(), Ok(vec![0, -1 << 31, 2]));
    assert_same(x.take_or(0, &positions, NAN).eval(), &[10.0, NAN, 30.0]);
    assert_reports(x.take(0, &positions).eval(), index_error("take"));

    let narrow = gpu.zeros([3], U32).unwrap();
    x.argmax_into(by(), &narrow).unwrap();
    assert_eq!(narrow.to_vec::<u32>(), Ok(vec![1, u32::MAX, 2]));

    // From 2³¹ elements on, -2³¹ counts from the end.
    for (length, nothing) in [((1 << 31) - 1, -1 << 31), (1 << 31, i64::MIN)] {
        let gaps = gpu.splat(NAN, [length], F32).unwrap();
        assert_eq!(read::<i64>(gaps.argmax(Reduce::all().skip_nan())), [nothing]);
    }
}

#[test]
fn a_check_takes_no_dispatch_of_its_own_in_a_map_a_reduction_or_a_scatter() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[10, 20, 30]), gpu.vector(&[0, 2, 1]));
    let dispatches = |call: &dyn Fn() -> Result<Array>| {
        let before = gpu.counters().dispatches;
        call().unwrap();
        gpu.counters().dispatches - before
    };
    assert_eq!(dispatches(&|| x.take(0, &at).eval()), 1);
    assert_eq!(
        dispatches(&|| x.take(0, &at).sum(..)),
        dispatches(&|| x.take_or(0, &at, 0).sum(..))
    );
    assert_eq!(
        dispatches(&|| x.scatter(0, &at, 1, Combine::Add)),
        dispatches(&|| x.scatter(0, &at, 1, Combine::Add.drop_out_of_range()))
    );
    let by = || Reduce::over(0).by(&at, 3);
    assert_eq!(dispatches(&|| x.sum(by())), dispatches(&|| x.sum(by().drop_out_of_range())));
    assert_eq!(x.take(0, &at).explain().unwrap().plan().unwrap().scratch_bytes(), 0);
}

#[test]
fn a_mask_of_another_shape_leaves_its_indices_out() {
    let gpu = gpu();
    let (rows, at) = (
        gpu.array(&[1.0f32, 2.0, 3.0, 6.0, 5.0, 10.0], [3, 2]).unwrap(),
        gpu.vector(&[0, 3, 1, 2]),
    );
    let is_inside = at.less(3).eval().unwrap();
    let taken = || rows.take(0, &at);
    assert_eq!(read::<f32>(taken().cov(Reduce::over(0).mask(&is_inside))), [4.0, 8.0, 8.0, 16.0]);
    assert_eq!(
        taken().cov(Reduce::over(0).mask(at.greater(0))).unwrap().to_vec::<f32>(),
        Err(index_error("take"))
    );

    let by_taken_keys = |mask: Expr| {
        let over =
            Reduce::over(0).by(gpu.vector(&[0, 1, 1]).take(0, &at), 2).mask(mask.unsqueeze(1));
        gpu.full(1, [4, 2], I32)?.sum(over)?.to_vec::<i64>()
    };
    assert_eq!(by_taken_keys(is_inside.into()), Ok(vec![1, 1, 2, 2]));
    assert_eq!(by_taken_keys(at.greater(0)), Err(index_error("take")));
}
