//! No replay repeats its random numbers by accident.

use crate::support::{Host, floats, gpu};
use vkarray::DType::{F32, I64, U8};
use vkarray::{Array, Error, Expr, Random, Result};

type Draw = fn(&mut Random) -> Result<Array>;

const DRAWS: [Draw; 6] = [
    bits,
    |random| random.uniform([4], F32).eval(),
    |random| random.normal([4], F32).eval(),
    |random| random.integers(0..200, [4], U8).eval(),
    |random| random.permutation(9),
    |random| {
        let order = bits(random)?.context().zeros([9], I64)?;
        random.permutation_into(&order).map(|()| order)
    },
];

fn bits(random: &mut Random) -> Result<Array> {
    random.random_bits([4]).eval()
}

fn next(random: &mut Random) -> Vec<f64> {
    floats(&bits(random).unwrap())
}

#[track_caller]
fn assert_refused<T>(result: Result<T>) {
    assert_eq!(result.err(), Some(Error::RepeatedDraw));
}

#[test]
fn a_capture_refuses_an_ordinary_generator_from_outside() {
    let gpu = gpu();
    let (mut random, order) = (gpu.random(1), gpu.vector(&[0i64; 9]));
    for draw in DRAWS {
        assert_refused(gpu.capture(|| draw(&mut random)));
    }
    assert_refused(gpu.capture(|| random.permutation_into(&order)));
    assert_refused(gpu.capture(|| bits(&mut random.clone().at_stream(7))));
    let (mut escaped, _) = gpu.capture(|| Ok(gpu.random(1))).unwrap();
    assert_refused(gpu.capture(|| bits(&mut escaped)));

    let message = Error::RepeatedDraw.to_string();
    assert!(
        message.contains("`random_on_device`") && message.contains("make the generator inside")
    );
}

#[test]
fn a_capture_refuses_an_unevaluated_draw_from_outside() {
    let gpu = gpu();
    let (x, at) = (gpu.vector(&[0u32; 4]), gpu.vector(&[1, 0]));
    for mut random in [gpu.random(1), gpu.random_on_device(1).unwrap()] {
        let draw = random.random_bits([4]);
        let made_of_it = [&draw + 1, draw.flip(0), x.take(0, &draw & 3), draw.take(0, &at)];
        for expr in made_of_it.iter().chain([&draw]) {
            assert_refused(gpu.capture(|| expr.eval()));
        }
        assert_refused(gpu.capture(|| draw.sum(..)));
        assert_refused(gpu.capture(|| x.add_in_place(&draw)));
        assert_refused(gpu.capture(|| gpu.eval_all([Expr::from(&x), draw.clone()])));
        assert_refused(gpu.capture(|| (gpu.random(2).random_bits([4]) + &draw).eval()));

        let kept = draw.eval().unwrap();
        gpu.capture(|| x.assign(&kept)).unwrap().1.replay().unwrap();
        assert_eq!(floats(&x), next(&mut gpu.random(1)));
    }
}

#[test]
fn a_generator_made_inside_repeats_as_it_would_in_two_calls() {
    let gpu = gpu();
    let calls = || Ok([bits(&mut gpu.random(2))?, bits(&mut gpu.random_on_device(2)?)?]);
    let (draws, mut frame) = gpu.capture(calls).unwrap();
    for _ in 0..2 {
        frame.replay().unwrap();
        assert_eq!(draws.each_ref().map(floats), [(); 2].map(|()| next(&mut gpu.random(2))));
    }
}

#[test]
fn each_kind_of_draw_on_the_device_is_fresh_at_each_replay() {
    let gpu = gpu();
    let mut random = gpu.random_on_device(3).unwrap().at_stream(u64::MAX - 2);
    let mut ordinary = gpu.random(3).at_stream(u64::MAX - 2);
    let (draws, mut frame) = gpu
        .capture(|| DRAWS.iter().map(|draw| draw(&mut random)).collect::<Result<Vec<_>>>())
        .unwrap();
    for _ in 0..3 {
        frame.replay().unwrap();
        for (drawn, draw) in draws.iter().zip(DRAWS) {
            assert_eq!(floats(drawn), floats(&draw(&mut ordinary).unwrap()));
        }
        assert_eq!(next(&mut random), next(&mut ordinary));
    }
}

#[test]
fn a_draw_on_the_device_keeps_its_values_and_waits_for_nothing() {
    let gpu = gpu();
    let (mut random, mut ordinary) = (gpu.random_on_device(4).unwrap(), gpu.random(4));
    let mut calls = || {
        let (first, second) = (random.random_bits([4]), random.clone().random_bits([4]));
        Ok([first.eval()?, second.eval()?, first.eval()?])
    };
    let queued = calls().unwrap();
    let (replayed, mut frame) = gpu.capture(calls).unwrap();
    frame.replay().unwrap();
    assert_eq!((gpu.counters().waits, gpu.counters().downloaded_bytes), (0, 0));
    for draws in [queued, replayed] {
        let (first, second) = (next(&mut ordinary), next(&mut ordinary));
        assert_eq!(draws.each_ref().map(floats), [first.clone(), second, first]);
    }
}

#[test]
fn threads_that_share_a_generator_on_the_device_take_a_stream_each() {
    let gpu = gpu();
    let (random, mut ordinary) = (gpu.random_on_device(5).unwrap(), gpu.random(5));
    let work = || (0..20).map(|_| next(&mut random.clone())).collect::<Vec<_>>();
    let drawn = std::thread::scope(|scope| {
        [scope.spawn(work), scope.spawn(work)].map(|thread| thread.join().unwrap()).concat()
    });
    assert!((0..40).all(|_| drawn.contains(&next(&mut ordinary))));
}

#[test]
fn warming_up_takes_any_generator_and_advances_no_count() {
    let gpu = gpu();
    let (mut ordinary, mut random) = (gpu.random(6), gpu.random_on_device(6).unwrap());
    let (earlier, first) = (ordinary.random_bits([4]), next(&mut gpu.random(6)));
    gpu.warm_up(|| Ok((earlier.eval()?, bits(&mut ordinary)?, bits(&mut random)?))).unwrap();
    let pipelines = gpu.counters().pipelines;
    assert_eq!(next(&mut random), first);
    assert_eq!(gpu.counters().pipelines, pipelines);
}

#[test]
fn a_capture_on_one_thread_leaves_the_draws_of_another_alone() {
    let gpu = gpu();
    let mut random = gpu.random(7);
    let elsewhere =
        || std::thread::scope(|scope| scope.spawn(|| bits(&mut random)).join().unwrap());
    assert_eq!(floats(&gpu.capture(elsewhere).unwrap().0), next(&mut gpu.random(7)));
}

#[test]
fn a_recording_refuses_an_ordinary_generator_and_draws_afresh_on_the_device() {
    let host = Host::new(|all| all);
    let (gpu, frame) = (host.adopt(), host.engine.frame().unwrap());
    let (mut random, mut ordinary) = (gpu.random_on_device(8).unwrap(), gpu.random(8));
    let recorded = frame.record(|commands| {
        assert_refused(gpu.record(commands, || bits(&mut ordinary.clone())));
        gpu.record(commands, || bits(&mut random))
    });
    let (drawn, recording) = recorded.unwrap().unwrap();
    for _ in 0..2 {
        frame.submit().unwrap();
        frame.wait().unwrap();
        recording.mark_submitted();
        assert_eq!(floats(&drawn), next(&mut ordinary));
    }
}
