//! A program that reaches every fallible Vulkan call of an adopted device, with each failing in turn.
//! `src/device/tests.rs` does the same for opening a device and for timing.

use crate::support::engine::API_VERSION;
use crate::support::faulty_driver::{self as driver, Fault, PASSING_FAULTS};
use crate::support::{Host, is_thorough, sampled};
use ash::vk;
use std::sync::Arc;
use vkarray::embed::{Features, HostGpu};
use vkarray::{Array, Context, ContextBuilder, DType, Error, Restrictions, Result};

/// With the smallest binding range, a call on this many words is split over two batches.
const LEN: i32 = 17_000;

/// Repeats `step` once if it fails for a passing fault.
fn persist<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    match step() {
        Err(Error::OutOfMemory { .. } | Error::Vulkan { .. }) => {
            assert!(driver::has_struck());
            driver::recover();
            REFUSALS.set(REFUSALS.get() + 1);
            step()
        }
        outcome => outcome,
    }
}

thread_local! {
    static REFUSALS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

fn faulty(host: &Host) -> Result<ContextBuilder> {
    let (engine, entry) = (&host.engine, driver::entry());
    // SAFETY: the handles are the engine's, and the entry passes calls on to its loader.
    let gpu = unsafe { HostGpu::from_ash(&entry, &engine.instance, engine.physical, API_VERSION)? };
    Ok(Context::builder().adopt(engine.lend_from(&gpu).unwrap()))
}

fn adopt(host: &Host, restrictions: &Restrictions) -> Result<Context> {
    faulty(host)?.restrict(restrictions.clone().max_binding_range(1024)).build()
}

/// Each value that is read shows that every call before it ran exactly once.
fn program(host: &Host, gpu: &Context, x: &Array) -> Result<()> {
    let check = |values: Vec<i32>, added| assert!(values.into_iter().eq(added..LEN + added));
    persist(|| x.add_in_place(1))?;
    check(persist(|| x.to_vec())?, 1);

    // Its numbers do not fit in push constants.
    let head = x.slice(0, ..4)?;
    let (sum, mut sequence) =
        persist(|| gpu.capture(|| (0..30).fold(&head + 0, |x, _| x + 1).eval()))?;
    persist(|| sequence.replay())?;
    let readback = persist(|| sum.read_back::<i32>())?;
    persist(|| head.write(&[0, 0, 0, 0]))?;
    assert_eq!(persist(|| readback.wait())?, [31, 32, 33, 34]);

    // Long enough to get a command buffer of its own.
    let ((), mut steps) =
        persist(|| gpu.capture(|| (0..16).try_for_each(|_| head.add_in_place(1))))?;
    (0..2).try_for_each(|_| persist(|| steps.replay()))?;
    assert_eq!(persist(|| head.to_vec::<i32>())?, [32; 4]);
    persist(|| head.write(&[1, 2, 3, 4]))?;

    let cache = persist(|| gpu.export_pipeline_cache())?;
    persist(|| gpu.import_pipeline_cache(&cache))?;

    let done = persist(|| gpu.flush())?;
    persist(|| done.wait())?;
    let frame = host.engine.frame().unwrap();
    let recording = persist(|| frame.record(|target| sequence.record(target)).unwrap())?;
    frame.submit().and_then(|()| frame.wait()).unwrap();
    recording.mark_submitted();
    assert_eq!(persist(|| sum.to_vec::<i32>())?, [31, 32, 33, 34]);
    check(persist(|| x.to_vec())?, 1);
    Ok(())
}

fn assert_every_call_reports_the_loss(gpu: &Context, x: &Array) {
    let outcomes = [
        gpu.sync(),
        gpu.flush().map(drop),
        gpu.array(&[1], [1]).map(drop),
        gpu.zeros([0], DType::I32).map(drop),
        gpu.warm_up(|| x.add_in_place(1)),
        gpu.export_pipeline_cache().map(drop),
        x.add_in_place(1),
        x.sum(..).map(drop),
        x.slice(0, ..1).unwrap().write(&[1]),
        x.to_bytes().map(drop),
        x.slice(0, ..0).unwrap().to_bytes().map(drop),
        x.read_back::<i32>().map(drop),
    ];
    assert!(outcomes.iter().all(|outcome| *outcome == Err(Error::DeviceLost)), "{outcomes:?}");
}

/// The calls that were made.
fn run(
    host: &Host,
    restrictions: &Restrictions,
    planned: Option<(usize, Fault)>,
) -> Vec<&'static str> {
    driver::plan(planned);
    REFUSALS.set(0);
    let owners = Arc::strong_count(&host.engine);
    let gpu = persist(|| adopt(host, restrictions)).unwrap();
    let x = persist(|| gpu.array(&(0..LEN).collect::<Vec<_>>(), [LEN as usize])).unwrap();
    let outcome = program(host, &gpu, &x);
    let calls = driver::calls();
    match planned {
        Some((_, Fault::Lost | Fault::SilentlyLost)) if driver::has_struck() => {
            assert_eq!(outcome, Err(Error::DeviceLost), "{planned:?}");
            assert_every_call_reports_the_loss(&gpu, &x);
        }
        _ => assert_eq!(outcome, Ok(()), "{planned:?}"),
    }
    // A single want of memory is got over without a word, once the context is open.
    if let Some((at, Fault::Once(vk::Result::ERROR_OUT_OF_HOST_MEMORY))) = planned {
        let opening = calls.iter().position(|&call| call == "vkCreatePipelineCache");
        assert!(REFUSALS.get() == 0 || Some(at) <= opening, "{planned:?} in {}", calls[at]);
    }
    // Dropping has to cope with a fault that is still to come, but not with one that never ends.
    driver::recover();
    drop((gpu, x));
    assert_eq!(Arc::strong_count(&host.engine), owners, "{planned:?} left an object");
    calls
}

/// Unless the run is thorough, of the many calls for descriptor sets only a few are made to fail.
fn points(calls: &[&str]) -> Vec<usize> {
    let repeats =
        |at: usize| at > 0 && calls[at - 1] == calls[at] && calls.get(at + 1) == Some(&calls[at]);
    (0..calls.len()).filter(|&at| is_thorough() || !repeats(at)).collect()
}

/// No push descriptors and no mapped arrays, so that the program makes every kind of call.
fn sweep(fault: Fault) {
    let (host, restrictions) =
        (Host::new(|_| Features::none()), Restrictions::new().staged_transfers());
    let calls = run(&host, &restrictions, None);
    let mut struck = 0;
    for at in points(&calls).into_iter().filter(|at| sampled((at, format!("{fault:?}")))) {
        run(&host, &restrictions, Some((at, fault)));
        struck += usize::from(driver::has_struck());
    }
    println!("{fault:?} struck at {struck} of {} calls", calls.len());
    let only_in_opening_or_timing = |call: &str| {
        ["Instance", "Messenger", "PhysicalDevices", "CreateDevice", "Query"]
            .iter()
            .any(|part| call.contains(part))
    };
    let missed = driver::FALLIBLE
        .iter()
        .filter(|call| !calls.contains(call) && !only_in_opening_or_timing(call));
    assert_eq!(missed.collect::<Vec<_>>(), [] as [&&str; 0]);
}

#[test]
fn the_host_runs_out_of_memory_once() {
    sweep(PASSING_FAULTS[0]);
}

#[test]
fn the_device_stays_out_of_memory() {
    sweep(PASSING_FAULTS[1]);
}

#[test]
fn a_call_fails_for_no_known_reason() {
    sweep(PASSING_FAULTS[2]);
}

#[test]
fn the_device_is_lost_openly_or_in_silence() {
    let (host, mut struck) = (Host::new(|all| all), 0);
    for restrictions in [Restrictions::new(), Restrictions::new().staged_transfers()] {
        let calls = run(&host, &restrictions, None);
        for (at, &call) in calls.iter().enumerate() {
            let faults = [
                (Fault::Lost, driver::reports_loss(call)),
                (Fault::SilentlyLost, call == "vkQueueSubmit"),
            ];
            for (fault, _) in faults.into_iter().filter(|fault| fault.1 && sampled(at)) {
                run(&host, &restrictions, Some((at, fault)));
                struck += usize::from(driver::has_struck());
            }
        }
    }
    println!("the device was lost at {struck} calls");
}

/// Each takes scratch, or several dispatches, on the numbers from 999 down to 0.
#[test]
fn a_call_of_each_family_can_be_made_again_whatever_fails_in_it() {
    type Call = fn(&Array) -> Result<Array>;
    let calls: [(Call, f64); 10] = [
        (|x| x.cumsum(0)?.index(0, -1), 499_500.0),
        (|x| x.compress(0, x.less(10))?.cut()?.index(0, 0), 9.0),
        (|x| x.scatter(0, x, x, vkarray::Combine::Add)?.index(0, 0), 999.0),
        (|x| x.argsort(0)?.index(0, 1), 998.0),
        (|x| x.median(..), 499.5),
        (|x| x.histogram(4)?.0.index(0, 0), 250.0),
        (|x| x.sum(vkarray::Reduce::over(0).by(x * 0 + 1, 2))?.index(0, 1), 499_500.0),
        (|x| x.matmul(x), 332_833_500.0),
        (|x| (-x).softmax(0)?.argmax(0), 999.0),
        (|x| x.context().random(1).permutation(1000)?.sum(..), 499_500.0),
    ];
    let host = Host::new(|all| all);
    for (which, (call, expected)) in
        calls.into_iter().enumerate().filter(|(which, _)| sampled(which))
    {
        driver::plan(None);
        let gpu = faulty(&host).unwrap().build().unwrap();
        let x = gpu.array(&(0..1000).rev().collect::<Vec<i32>>(), [1000]).unwrap();
        for at in 0.. {
            gpu.release_spare_memory();
            driver::plan(Some((at, PASSING_FAULTS[(which + at) % PASSING_FAULTS.len()])));
            let result = persist(|| call(&x)?.to_scalars()).unwrap();
            assert_eq!(result[0].to_f64(), expected, "call {which}, with a fault at {at}");
            if !driver::has_struck() {
                assert!(at > 3);
                break;
            }
            driver::recover();
        }
        driver::plan(None);
    }
}

#[test]
fn a_host_that_withholds_its_queue_or_panics_loses_nothing() {
    use ash::vk::Handle;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static BROKEN: AtomicBool = AtomicBool::new(false);
    let host = Host::new(|all| all);
    let engine = host.engine.clone();
    let lend = move |submit: &mut dyn FnMut(u64)| {
        assert!(!BROKEN.load(Relaxed));
        submit(engine.queue.lock().unwrap().as_raw());
    };
    // SAFETY: it is the engine's queue, under its lock.
    let device = unsafe { host.engine.lend().unwrap().queue(lend) };
    let gpu = Context::builder().adopt(device.clone()).build().unwrap();
    let x = gpu.array(&[1, 2], [2]).unwrap();
    x.add_in_place(1).unwrap();
    BROKEN.store(true, Relaxed);
    assert!(x.to_vec::<i32>().unwrap_err().to_string().contains("did not lend its queue"));
    // The queue of work that cannot be submitted stays bounded.
    let taken = (0..1000).take_while(|_| x.add_in_place(1).is_ok()).count() as i32;
    assert!(taken <= 64);
    BROKEN.store(false, Relaxed);
    assert_eq!(x.to_vec(), Ok(vec![2 + taken, 3 + taken]));

    let refused = Context::builder().adopt(device.allocator(|_| panic!())).build();
    assert!(refused.unwrap_err().to_string().contains("allocator panicked"));
}

#[test]
fn the_layer_reports_an_object_that_is_left() {
    let engine = crate::support::engine::Engine::new(|all| all).unwrap();
    // SAFETY: an unsignalled fence.
    unsafe { engine.device.create_fence(&Default::default(), None) }.unwrap();
    let messages = engine.messages.clone();
    drop(engine);
    assert!(messages.lock().unwrap().concat().contains("VkFence"));
}

#[test]
fn a_long_sequence_is_recorded_no_more_after_its_second_replay() {
    let host = Host::new(|_| Features::none());
    driver::plan(None);
    let gpu = faulty(&host).unwrap().build().unwrap();
    let x = gpu.array(&[0], [1]).unwrap();
    let ((), mut steps) = gpu.capture(|| (0..20).try_for_each(|_| x.add_in_place(1))).unwrap();
    let sets = [(); 4].map(|()| {
        driver::plan(None);
        steps.replay().and_then(|()| gpu.sync()).unwrap();
        driver::calls().iter().filter(|&&call| call == "vkAllocateDescriptorSets").count()
    });
    assert_eq!((sets, x.item()), ([20, 20, 0, 0], Ok(80)));
}
