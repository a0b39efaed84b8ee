//! The profiler: what it notes of calls, replays and recordings, and what it says that it lacks.

use crate::support::{Host, builder, gpu, restricted};
use std::time::{Duration, Instant};
use vkarray::profiler::{MAX_EVENTS, Timeline};
use vkarray::{Context, DType, Error};

fn profile<T>(gpu: &Context, work: impl FnOnce() -> T) -> Timeline {
    let profiler = gpu.profiler().unwrap();
    let _result = work();
    profiler.stop().unwrap().wait().unwrap()
}

/// Each command as its scopes and its operation, joined by slashes.
fn paths(timeline: &Timeline) -> Vec<String> {
    let commands = timeline.commands.iter();
    commands
        .map(|command| {
            [&command.scopes[..], std::slice::from_ref(&command.operation)].concat().join("/")
        })
        .collect()
}

#[test]
fn a_dispatch_has_its_call_its_bytes_and_a_time_within_the_profile() {
    let gpu = gpu();
    let x = gpu.ones([300, 40], DType::F32).unwrap();
    let sum = gpu.request("sum").operand(x.sqrt() + 1).axis(1);
    let (explained, start) = (sum.explain().unwrap(), Instant::now());
    let timeline = profile(&gpu, || (sum.run().unwrap(), gpu.eval_all([&x + 1, &x * 2]).unwrap()));
    let elapsed = start.elapsed();

    let [sum, both] = &timeline.commands[..] else { panic!("{timeline}") };
    assert_eq!((&*sum.operation, Some(&*sum.algorithm)), ("sum", explained.chosen()));
    assert_eq!(sum.shapes, "f32 [300, 40] over axes [1] -> f32 [300] (sqrt, add)");
    assert_eq!(
        (&*both.operation, &*both.shapes),
        ("eval_all", "2 results of f32 [300, 40] (add, mul)")
    );
    assert_eq!([sum.bytes_moved, both.bytes_moved], [4 * 300 * 41, 4 * 300 * 40 * 3]);

    let [first, second] = [sum, both].map(|own| (own.start.unwrap(), own.device_time.unwrap()));
    assert!(
        first.1 > Duration::ZERO && first.0 <= second.0 && second.0 + second.1 < elapsed,
        "{first:?}, {second:?}"
    );
    let at_the_floor = sum.bytes_moved as f64 / timeline.floor_bytes_per_second.unwrap();
    assert_eq!(sum.share_of_floor, Some(at_the_floor / first.1.as_secs_f64()));

    assert!(timeline.builds.iter().map(|build| &build.operation).eq(["sum", "eval_all"]));
    let building: Duration = timeline.builds.iter().map(|build| build.host_time).sum();
    assert!(building <= timeline.host_time && timeline.host_time < elapsed);
    assert_eq!((timeline.missing.len(), timeline.left_out), (0, 0));
}

#[test]
fn a_call_keeps_its_name_when_it_repeats_makes_other_calls_or_checks_indices() {
    let gpu = gpu();
    let (x, keys) = (gpu.ones([8, 8], DType::F32).unwrap(), gpu.zeros([8], DType::U32).unwrap());
    (0..3).for_each(|_| drop(x.max(0).unwrap()));
    assert_eq!(paths(&profile(&gpu, || x.max(0).unwrap())), ["max"]);

    let product = gpu.request("matmul").operand(&x).operand(&x).algorithm("sums");
    let inner = profile(&gpu, || product.run().unwrap()).commands.remove(0);
    assert!(inner.operation == "matmul" && inner.algorithm.starts_with("sums > sum/"), "{inner:?}");

    let checked = profile(&gpu, || (x.take(0, &keys).sort(0).unwrap(), keys.bincount(4).unwrap()));
    assert!(
        paths(&checked).iter().all(|name| ["sort", "bincount", "clear"].contains(&&**name)),
        "{checked}"
    );
}

#[test]
fn scopes_nest_belong_to_their_thread_and_end_with_a_panic() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0]);
    let timeline = profile(&gpu, || {
        gpu.scope("frame", || {
            gpu.scope("a\0b", || x.sum(..).unwrap());
            std::thread::scope(|threads| threads.spawn(|| x.min(..).unwrap()).join().unwrap());
            let panicking =
                std::panic::AssertUnwindSafe(|| gpu.scope("lost", || panic!("on purpose")));
            assert!(std::panic::catch_unwind(panicking).is_err());
            x.max(..).unwrap()
        });
        x.mean(..).unwrap()
    });
    assert_eq!(paths(&timeline), ["frame/a b/sum", "min", "frame/max", "mean"]);
    let table = timeline.to_string();
    let place = |text| table.find(text).unwrap_or_else(|| panic!("no {text:?} in\n{table}"));
    assert!(
        ["  frame:", "    a b:", "      sum", "    max", "  min", "  mean"].map(place).is_sorted(),
        "{table}"
    );
}

#[test]
fn a_replay_is_timed_inside_the_scopes_of_its_capture_and_of_its_own() {
    let gpu = gpu();
    let x = gpu.vector(&[1u32]);
    let calls = || gpu.scope("step", || (0..20).try_for_each(|_| x.add_in_place(1)));
    let ((), mut sequence) = gpu.scope("loading", || gpu.capture(calls)).unwrap();
    // From the second replay on, a sequence this long has a command buffer of its own.
    (0..3).for_each(|_| sequence.replay().unwrap());
    let timeline = profile(&gpu, || gpu.scope("frame", || sequence.replay().unwrap()));
    assert_eq!(paths(&timeline), ["frame/step/add"; 20]);
    assert!(timeline.commands.iter().all(|command| command.device_time.is_some()));
    assert_eq!(x.item(), Ok(81u32));
}

#[test]
fn a_recording_gets_its_times_when_it_is_known_to_have_finished() {
    let host = Host::new(|all| all);
    let (gpu, frame) = (host.adopt(), host.engine.frame().unwrap());
    let x = gpu.ones([100], DType::F32).unwrap();
    for is_marked in [true, false] {
        let profiler = gpu.profiler().unwrap();
        // More timestamps than one pool has.
        let calls = || gpu.scope("post", || (0..200).try_for_each(|_| x.add_in_place(1)));
        let ((), recording) =
            frame.record(|commands| gpu.record(commands, calls)).unwrap().unwrap();
        let pending = profiler.stop().unwrap();
        let early = pending.wait().unwrap();
        assert!(
            !pending.is_done().unwrap()
                && early.missing[0].starts_with("200 of the commands have no device time")
        );

        frame.submit().unwrap();
        recording.mark_submitted();
        frame.wait().unwrap();
        if is_marked {
            // SAFETY: it has finished.
            unsafe { recording.mark_finished() }.unwrap();
        } else {
            drop(recording);
        }
        let timeline = pending.wait().unwrap();
        assert!(pending.is_done().unwrap() && timeline.missing.is_empty(), "{timeline}");
        assert_eq!(paths(&timeline), ["post/add"; 200]);
    }
}

#[test]
fn a_profile_is_read_with_no_wait_and_leaves_no_memory_behind() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0]);
    let (profiler, _sum) = (gpu.profiler().unwrap(), x.sum(..).unwrap());
    assert!(gpu.profiler().unwrap_err().to_string().contains("has one running"));
    let (memory, pending) = (gpu.memory_used(), profiler.stop().unwrap());
    x.max(..).unwrap();
    while !pending.is_done().unwrap() {}
    assert_eq!(paths(&pending.wait().unwrap()), ["sum"]);
    assert!(gpu.counters().waits == 0 && gpu.memory_used() <= memory + 1024);

    let before = gpu.counters();
    assert!(profile(&gpu, || ()).floor_bytes_per_second.is_some());
    assert_eq!((gpu.counters() - before).dispatches, 0, "the floor is measured once");
}

#[test]
fn live_memory_is_that_at_the_end_and_the_peak_counts_what_was_dropped() {
    let gpu = gpu();
    let mebibyte = || gpu.zeros([1 << 20], DType::U8).unwrap();
    drop([(); 8].map(|()| mebibyte()));
    let (_earlier, base) = (mebibyte(), profile(&gpu, || ()).live_bytes);
    let timeline = profile(&gpu, || [(); 3].map(|()| mebibyte())[0].clone());
    assert_eq!([timeline.live_bytes - base, timeline.peak_bytes - base], [1 << 20, 3 << 20]);
    assert!((1 << 20..2 << 20).contains(&base));
}

#[test]
fn the_floor_neither_builds_where_that_is_forbidden_nor_empties_the_pool() {
    let gpu = gpu();
    gpu.forbid_builds(true);
    assert!(profile(&gpu, || ()).missing[0].contains("forbidden") && gpu.counters().pipelines == 0);

    for (limit, has_floor) in [(6 << 20, false), (64 << 20, true)] {
        let gpu = builder(|none| none).memory_limit(limit).build().unwrap();
        let frame = || drop(gpu.zeros([1 << 20], DType::U8).unwrap());
        assert_eq!(profile(&gpu, frame).floor_bytes_per_second.is_some(), has_floor);
        assert!(gpu.memory_used() >= 1 << 20);
    }
}

#[test]
fn a_scope_with_no_command_has_a_row_of_one_line() {
    let gpu = gpu();
    let table = profile(&gpu, || gpu.scope("on the\nhost", || ())).to_string();
    assert!(
        table.lines().any(|row| row.contains("on the host:") && row.ends_with("ms on the host")),
        "{table}"
    );
}

#[test]
fn what_is_missing_is_said_and_the_rest_is_there() {
    let gpu = restricted(|all| all.without_timestamps());
    let x = gpu.vector(&[1.0f32, 2.0]);
    let timeline = profile(&gpu, || x.sum(..).unwrap());
    let sum = &timeline.commands[0];
    assert_eq!(
        (sum.device_time, sum.share_of_floor, sum.bytes_moved, timeline.builds.len()),
        (None, None, 12, 1)
    );
    assert!(timeline.to_string().ends_with("as the queue has no timestamps."), "{timeline}");
    assert!(timeline.to_chrome_trace().contains("\"name\":\"sum\""));

    let small = builder(|none| none).memory_limit(1 << 16).build().unwrap();
    let timeline = profile(&small, || small.ones([9], DType::F32).unwrap());
    assert!(
        timeline.missing[0].contains("out of memory") && timeline.device_time() > Duration::ZERO,
        "{timeline}"
    );

    let profiler = gpu.profiler().unwrap();
    assert!(matches!(gpu.capture(|| profiler.stop()), Err(Error::InvalidArgument { .. })));
    drop(gpu.profiler().unwrap());
}

#[test]
fn a_profile_is_cut_short_at_its_limit_and_the_calls_go_on() {
    let gpu = gpu();
    let x = gpu.vector(&[1u32]);
    let timeline = profile(&gpu, || {
        x.add_in_place(1).unwrap();
        (0..MAX_EVENTS).for_each(|_| gpu.scope("idle", || ()));
        x.add_in_place(1).unwrap();
    });
    assert_eq!((timeline.commands.len(), x.item()), (1, Ok(3u32)));
    assert!(
        (5..20).contains(&timeline.left_out) && timeline.to_string().contains("cut short"),
        "{timeline}"
    );
}
