//! What compiling must not change, and the faults that other compilers have had.

use super::{assert_runs_in, data, run};
use crate::support::{assert_same, both_kinds, builder, floats, gpu, read};
use std::cell::RefCell;
use vkarray::autodiff::grad;
use vkarray::{Accuracy, Array, Context, DType, Error, Padding, Reduce, Result, WarmUp, f16};

fn compiled(gpu: &Context, program: impl FnOnce() -> Result<Array>) -> Result<Array> {
    Ok(run(gpu, program).0)
}

#[test]
fn a_square_product_takes_its_bias_along_the_right_axis() {
    for gpu in both_kinds() {
        let [a, b] = [[1.0f32, 2.0, 3.0, 4.0], [1.0, 0.0, 1.0, 1.0]]
            .map(|values| gpu.array(&values, [2, 2]).unwrap());
        let bias = gpu.vector(&[10.0f32, 20.0]);
        assert_same(
            compiled(&gpu, || (a.matmul(&b)? + bias.unsqueeze(1)?).eval()),
            &[13.0, 12.0, 27.0, 24.0],
        );
        assert_same(compiled(&gpu, || (a.matmul(&b)? + &bias).eval()), &[13.0, 22.0, 17.0, 24.0]);
        let (square, long) = (data(&gpu, &[40, 40], 1), data(&gpu, &[40], 2));
        assert_runs_in(1, &gpu, || {
            (square.matmul(&square)? + long.unsqueeze(1)? * 2 - &long).eval()
        });
    }
}

#[test]
fn the_parts_of_a_split_inner_axis_are_finished_together() {
    for gpu in both_kinds() {
        let half = [&[4096.0][..], &[1.0; 511], &[-4096.0], &[1.0; 511]]
            .concat()
            .into_iter()
            .map(f16::from_f32)
            .collect::<Vec<_>>();
        let signs = gpu.vector(&[[1.0f32; 2048], [-1.0; 2048]].concat());
        for side in [1, 9] {
            let product = |row: &Array| {
                let ones = gpu.ones([row.len(), side], row.dtype())?;
                row.broadcast_to([side, row.len()])?.copy()?.matmul(&ones)
            };
            let half = gpu.vector(&half);
            assert_same(
                compiled(&gpu, || product(&half)?.abs().eval()),
                &vec![1022.0; side * side],
            );
            assert_same(
                compiled(&gpu, || (product(&signs)? + 3).relu().eval()),
                &vec![3.0; side * side],
            );
        }
    }
}

#[test]
fn lanes_past_the_end_do_not_pass_through_a_fused_function() {
    for gpu in both_kinds() {
        let zeros = gpu.zeros([5, 3], DType::F32).unwrap();
        let (sums, ..) = run(&gpu, || zeros.exp().eval().and_then(|y| Ok([y.sum(0)?, y.sum(1)?])));
        assert_eq!(sums.each_ref().map(floats), [vec![5.0; 3], vec![3.0; 5]]);
    }
}

#[test]
fn a_write_is_not_fused_with_a_read_of_other_positions() {
    let gpu = gpu();
    for repeats in [1, 1 << 19] {
        let x = gpu.vector(&[1.0f32, 2.0, 4.0, 8.0].repeat(repeats));
        run(&gpu, || x.assign(x.pad(0, [1, 1], Padding::from(0))?.windows(0, 3, 1)?.sum(1)?));
        let mut expected = [11.0, 7.0, 14.0, 13.0].repeat(repeats);
        (expected[0], expected[4 * repeats - 1]) = (3.0, 12.0);
        assert!(floats(&x) == expected);
    }
}

#[test]
fn memory_is_not_reused_while_a_view_or_an_unread_output_holds_it() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0, 3.0, 4.0]);
    // A pinned call stores its result whatever reads it.
    for pin in [None, Some("broadcast")] {
        let stored = |expr: vkarray::Expr| {
            pin.into_iter()
                .fold(gpu.request("map").operand(expr), |request, name| request.algorithm(name))
                .run()
        };
        let program = || {
            let view = stored(&x * 2)?;
            let (tail, (greatest, _unread)) = (view.slice(0, 2..)?, view.top_k(4, 0)?);
            let squares = stored((view + 1).square())?;
            (tail + squares.slice(0, ..2)? + greatest.slice(0, ..1)? - 8).eval()
        };
        assert_same(compiled(&gpu, program), &[15.0, 33.0]);
    }
}

#[test]
fn no_simplification_changes_a_value() {
    let gpu = gpu();
    let vector = |value: f32| gpu.vector(&[value; 2]);
    let (large, infinite, zero, one) =
        (vector(2049.0), vector(f32::INFINITY), vector(-0.0), vector(1.0));
    assert_same(
        compiled(&gpu, || large.cast(DType::F16).eval()?.cast(DType::F32).eval()),
        &[2048.0; 2],
    );
    assert_same(
        compiled(&gpu, || (large.cast(DType::F16) + 1).eval()?.cast(DType::F32).eval()),
        &[2048.0; 2],
    );
    assert_same(compiled(&gpu, || (infinite.abs().eval()? * 0).eval()), &[f64::NAN; 2]);
    let (sums, ..) = run(&gpu, || {
        Ok([(&zero + 0.0).eval()?.recip().eval()?, (&zero + -0.0).eval()?.recip().eval()?])
    });
    assert_eq!(sums.each_ref().map(floats), [[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]]);
    let above = 1.0 + f32::EPSILON;
    assert_eq!(read::<f32>(compiled(&gpu, || (one.abs().eval()? * above).eval())), [above; 2]);

    // Reading a reduction at two places makes it steps of the reader.
    let rows = gpu
        .array(
            &[[-0.0, -0.0, -0.0], [f32::MAX; 3], [0.0, -0.0, f32::NAN], [0.0, -0.0, 0.0]].concat(),
            [4, 3],
        )
        .unwrap();
    for name in ["sum", "mean", "min", "max"] {
        let program = || {
            rows.reduce(name, 1)
                .and_then(|own| gpu.stack(0, [own.recip(), own.flip(0)?.square(), own.abs()]))
        };
        let (result, _, took) = run(&gpu, program);
        assert!(
            took.dispatches == 1
                && format!("{:?}", floats(&result)) == format!("{:?}", floats(&program().unwrap())),
            "{name}: {result}"
        );
    }
}

#[test]
fn whatever_refers_to_an_array_keeps_it() {
    let gpu = gpu();
    let (x, outside) = (gpu.vector(&[1.0f32, 2.0]), RefCell::new(Vec::new()));
    let ((_expr, raw, later, _), _, took) = run(&gpu, || {
        let [a, b, c, d] = [2, 3, 4, 5].map(|factor| (&x * factor).eval().unwrap());
        outside.borrow_mut().push(a.flip(0)?);
        Ok((&b + 1, c.raw(), d.read_recorded::<f32>()?, (a + b + c + d).eval()?))
    });
    assert_eq!((floats(&outside.borrow()[0]), took.allocations), (vec![4.0, 2.0], 5));
    assert!(raw.buffer != 0 && later.latest() == Ok(Some(vec![5.0, 10.0])));
}

#[test]
fn writes_keep_their_order_with_reads_also_of_the_next_replay() {
    let gpu = gpu();
    let state = gpu.vector(&[1.0f32, 2.0]);
    let (seen, mut sequence, _) = run(&gpu, || {
        let (before, total) = ((&state * 10).eval()?, state.sum(..)?);
        state.add_in_place(1)?;
        (before + total + state.sum(..)?).eval()
    });
    assert_eq!(floats(&seen), [18.0, 28.0]);
    sequence.replay().unwrap();
    assert_eq!([floats(&seen), floats(&state)], [[32.0, 42.0], [3.0, 4.0]]);

    let earlier = &state + 1;
    let outcome = gpu.capture(|| state.assign(0).and_then(|()| earlier.eval()));
    assert_eq!(outcome.err(), Some(Error::StaleExpr));
}

#[test]
fn a_call_that_checks_indices_runs_though_nothing_reads_it() {
    let gpu = gpu();
    let (x, indices) = (gpu.vector(&[1.0f32, 2.0]), gpu.vector(&[0, 7]));
    let (_, mut sequence) =
        gpu.capture(|| x.take(0, &indices).eval()?.index(0, 0)?.copy()).unwrap();
    sequence.replay().unwrap();
    assert!(matches!(gpu.sync(), Err(Error::IndexOutOfRange { .. })));
}

#[test]
fn a_mistake_comes_from_its_call_and_a_size_from_the_capture() {
    // There is room for `long` and its staging buffers, and not for eight rows of pairs.
    let gpu = builder(|none| none).memory_limit(16 << 20).build().unwrap();
    let (x, long) = (data(&gpu, &[3], 3), data(&gpu, &[1 << 20], 4));
    gpu.capture(|| {
        assert!(matches!(x.sum(1), Err(Error::AxisOutOfRange { .. })) && x.matmul(&long).is_err());
        Ok(())
    })
    .unwrap();

    let (before, leaked) = (floats(&x), RefCell::new(None));
    let pairs = |count: isize| (long.slice(0, ..count)?.unsqueeze(1)? * &long).eval();
    let failing = |count| {
        gpu.capture(|| {
            x.assign(0)
                .and_then(|()| pairs(count))
                .inspect(|all| drop(leaked.replace(Some(all.clone()))))
        })
        .err()
    };
    assert!(matches!(failing(1 << 20), Some(Error::TooLarge { .. })));
    assert!(matches!(failing(8), Some(Error::OutOfMemory { .. })));
    assert_eq!(leaked.borrow().as_ref().unwrap().sum(..).err(), Some(Error::OnlyRecorded));
    assert_eq!(floats(&x), before);

    let (row, ..) = run(&gpu, || pairs(1 << 20)?.index(0, 5)?.slice(0, ..3)?.copy());
    assert_eq!(
        floats(&row),
        Vec::from_iter(floats(&long)[..3].iter().map(|own| own * floats(&long)[5]))
    );
}

#[test]
fn a_program_that_is_captured_again_is_right_for_other_arrays_and_numbers() {
    let gpu = gpu();
    let program = |x: &Array, y: &Array, factor: f32| {
        y.add_in_place(x.cumsum(0)?)?;
        ((x * factor).eval()? + y.sum(Reduce::over(0).keepdims())? + gpu.array(&[factor], [1])?)
            .eval()
    };
    for (seed, factor, are_one) in
        [(5, 2.0, false), (6, 2.0, false), (7, 3.0, false), (8, 2.0, true), (9, 2.0, false)]
    {
        let arrays = || {
            let x = data(&gpu, &[6], seed);
            [x.clone(), if are_one { x } else { data(&gpu, &[6], seed + 10) }]
        };
        let ([x, y], [plain_x, plain_y]) = (arrays(), arrays());
        assert_eq!(
            floats(&run(&gpu, || program(&x, &y, factor)).0),
            floats(&program(&plain_x, &plain_y, factor).unwrap())
        );
    }
}

#[test]
fn the_switch_runs_every_call_as_it_is() {
    let gpu = gpu();
    let x = data(&gpu, &[9], 10);
    let program = || x.exp().eval().and_then(|_unused| ((&x + 1).eval()? * 2).eval());
    gpu.compile_captures(false);
    assert_runs_in(3, &gpu, program);
    gpu.compile_captures(true);
    assert_runs_in(1, &gpu, program);
}

#[test]
fn a_warm_up_serves_a_capture_while_builds_are_forbidden() {
    for (is_for_captures, dispatches) in [(false, 2), (true, 1)] {
        let gpu = gpu();
        let x = data(&gpu, &[9], 11);
        let (program, plain) = (|| ((&x + 1).eval()? * 2).eval(), WarmUp::new(&gpu));
        if is_for_captures { plain.for_captures() } else { plain }
            .calls(program)
            .unwrap()
            .build()
            .unwrap();
        gpu.forbid_builds(true);
        assert_eq!(run(&gpu, program).2.dispatches, dispatches);
    }
}

#[test]
fn calls_that_ran_apart_for_want_of_a_pipeline_are_fused_once_it_is_there() {
    let gpu = gpu();
    let x = data(&gpu, &[64, 64], 12);
    let program = || (x.sum(1)? * 2 + 1).eval();
    gpu.warm_up(program).unwrap();
    for (is_forbidden, dispatches) in [(true, 2), (false, 1)] {
        gpu.forbid_builds(is_forbidden);
        assert_eq!(run(&gpu, program).2.dispatches, dispatches);
    }
}

#[test]
fn each_program_has_its_own_explanation() {
    let gpu = gpu();
    let x = data(&gpu, &[8, 8], 13);
    for name in ["sum", "max"] {
        let (_, sequence, _) =
            run(&gpu, || gpu.request(name).operand(&x).reduce(1).algorithm("strided").run());
        assert!(sequence.explain().to_string().ends_with(name));
    }
}

#[test]
fn a_gradient_through_windows_keeps_its_bits_at_the_exact_level() {
    let gpu = builder(|none| none).accuracy(Accuracy::Exact).build().unwrap();
    let x = gpu.random(1).uniform([6, 40], DType::F32).eval().unwrap();
    let program = || {
        (grad(&x, |x| x.pad(1, [1, 1], 0)?.windows(1, 3, 1)?.softmax(2)?.square().sum(..))? * 3)
            .eval()
    };
    assert_eq!(floats(&run(&gpu, program).0), floats(&program().unwrap()));
}

#[test]
fn a_long_program_is_compiled_into_few_kernels_and_little_memory() {
    let gpu = gpu();
    let x = gpu.vector(&[0, 1]);
    let (result, sequence, took) =
        run(&gpu, || (0..20_000).try_fold(x.clone(), |x, _| (x + 1).eval()));
    assert_eq!(result.to_vec::<i32>(), Ok(vec![20_000, 20_001]));
    assert!(
        took.dispatches < 200 && took.pipelines < 4 && sequence.explain().temporary_bytes() <= 512,
        "{took:?}"
    );
}
