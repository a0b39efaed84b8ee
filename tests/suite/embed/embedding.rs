//! A context on a host's device.

use crate::support::engine::API_VERSION;
use crate::support::{Host, assert_same, builder, read};
use ash::vk::{self, Handle};
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex, OnceLock};
use vkarray::embed::{Features, HostDevice, HostGpu, HostMemory, HostSemaphore};
use vkarray::{Context, DType, Error, Reduce, Restrictions};

fn inspect(host: &Host, api_version: u32) -> vkarray::Result<HostGpu> {
    let engine = &host.engine;
    // SAFETY: the handles are the engine's, which outlives the test's use of them.
    unsafe { HostGpu::from_ash(&engine.entry, &engine.instance, engine.physical, api_version) }
}

fn without_queue(host: &Host, family: u32) -> vkarray::Result<HostDevice> {
    let device = host.engine.device.handle().as_raw();
    // SAFETY: as above.
    unsafe { HostDevice::new(&inspect(host, API_VERSION)?, device, family, Features::none()) }
}

#[test]
fn a_device_with_no_optional_feature_does_statistics() {
    let host = Host::new(|_| Features::none());
    let gpu = host.adopt();
    assert!(!gpu.device().has_float64());
    let values: Vec<u8> = (0..300).map(|i| [1, 3, 5][i % 3]).collect();
    for dtype in [DType::F32, DType::F16, DType::U8] {
        let x = gpu.array(&values, [100, 3]).unwrap().cast(dtype).eval().unwrap();
        let over = |axis| {
            if dtype == DType::U8 {
                Reduce::over(axis).dtype(DType::F32)
            } else {
                Reduce::over(axis)
            }
        };
        assert_same(x.sum(over(0)), &[100.0, 300.0, 500.0]);
        assert_same(x.mean(over(1)), &[3.0; 100]);
        assert_same(x.var(over(1)), &[4.0; 100]);
    }
    assert_same(gpu.array(&[2.0f64], [1]).unwrap().sqrt().eval(), &[std::f64::consts::SQRT_2]);
}

#[test]
fn an_old_api_or_a_family_without_compute_is_refused() {
    let host = Host::new(|all| all);
    assert!(matches!(
        inspect(&host, vk::API_VERSION_1_0),
        Err(Error::MissingFeature { feature: "Vulkan 1.1", .. })
    ));
    let refused = without_queue(&host, 99);
    assert!(matches!(refused, Err(Error::MissingFeature { feature: "VK_QUEUE_COMPUTE_BIT", .. })));
    let both = Context::builder().adopt(host.engine.lend().unwrap()).device("0").build();
    assert!(matches!(both, Err(Error::InvalidArgument { .. })));
}

#[test]
fn without_a_queue_calls_can_only_be_recorded() {
    let host = Host::new(|all| all);
    let gpu = Context::builder()
        .adopt(without_queue(&host, host.engine.family).unwrap())
        .build()
        .unwrap();
    let (buffer, frame) = (host.engine.buffer(8).unwrap(), host.engine.frame().unwrap());
    let x = gpu.wrap(&buffer.lend(), [2], DType::I32).unwrap();
    for refused in [x.assign(1), gpu.array(&[1], [1]).map(drop)] {
        assert!(matches!(refused, Err(Error::MissingFeature { feature: "a queue", .. })));
    }
    let _recording =
        frame.record(|target| gpu.record(target, || x.write(&[7, 8]))).unwrap().unwrap();
    frame.submit().unwrap();
    frame.wait().unwrap();
    assert_eq!(buffer.read::<i32>(), [7, 8]);
}

#[test]
fn one_recording_serves_a_thousand_frames_of_new_data() {
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    let [input, output] = [4 * 70_000, 8].map(|bytes| host.engine.buffer(bytes).unwrap());
    let frame = host.engine.frame().unwrap();
    // The arrays and the context are dropped, so the recording alone keeps all that it needs.
    let calls = || {
        let (x, out) = (
            gpu.wrap(&input.lend(), [70_000], DType::I32)?,
            gpu.wrap(&output.lend(), [], DType::I64)?,
        );
        (&x - x.min(..)?).sum_into(.., &out)
    };
    let ((), _recording) = frame.record(|target| gpu.record(target, calls)).unwrap().unwrap();
    assert_eq!((gpu.counters().submissions, gpu.counters().waits), (0, 0));
    drop(gpu);
    let mut values = vec![5; 70_000];
    for number in 0..1000 {
        values[number * 70] = 6;
        input.write(&values);
        frame.submit().unwrap();
        frame.wait().unwrap();
        assert_eq!(output.read::<i64>(), [number as i64 + 1]);
    }
}

#[test]
fn a_recorded_result_is_readable_only_once_submitted() {
    let host = Host::new(|all| all);
    let (gpu, frame) = (host.adopt(), host.engine.frame().unwrap());
    let (x, total) = (gpu.ones([10], DType::F32).unwrap(), gpu.zeros([], DType::F32).unwrap());
    // The calls that make the inputs have not been flushed.
    let calls = || x.sum_into(.., &total).and(x.mean(..));
    let (mean, recording) = frame.record(|target| gpu.record(target, calls)).unwrap().unwrap();
    for result in [&mean, &total] {
        assert_eq!(result.item::<f32>(), Err(Error::OnlyRecorded));
        assert_eq!(result.sqrt().eval().unwrap_err(), Error::OnlyRecorded);
    }
    frame.submit().unwrap();
    recording.mark_submitted();
    assert_eq!((mean.item(), total.item()), (Ok(1.0f32), Ok(10.0f32)));
    frame.wait().unwrap();
}

#[test]
fn an_upload_needs_no_flush_before_it_is_recorded_wherever_memory_lies() {
    let host = Host::new(|all| all);
    for staged in [false, true] {
        let restrict = |r: Restrictions| if staged { r.staged_transfers() } else { r };
        let gpu = builder(restrict).adopt(host.engine.lend().unwrap()).build().unwrap();
        let (buffer, frame) = (host.engine.buffer(4).unwrap(), host.engine.frame().unwrap());
        let (x, sum) = (gpu.array(&[1.0f32, 2.0], [2]), gpu.wrap(&buffer.lend(), [], DType::F32));
        let _recording =
            frame.record(|target| gpu.record(target, || x?.sum_into(.., &sum?))).unwrap().unwrap();
        frame.submit().unwrap();
        frame.wait().unwrap();
        assert_eq!((buffer.read::<f32>(), gpu.counters().waits), (vec![3.0], 0));
    }
}

#[test]
fn calls_that_are_still_queued_run_when_the_context_is_dropped() {
    let host = Host::new(|all| all);
    let buffer = host.engine.buffer(8).unwrap();
    let wrapped = || host.adopt().wrap(&buffer.lend(), [2], DType::I32).unwrap();
    wrapped().assign(7).unwrap();
    assert_eq!(wrapped().to_vec::<i32>().unwrap(), [7, 7]);
}

#[test]
fn the_host_can_supply_all_memory() {
    let host = Host::new(|all| all);
    let (engine, live) = (host.engine.clone(), Arc::new(()));
    let counted = live.clone();
    let device = host.engine.lend().unwrap().allocator(move |request| {
        let (memory, address) = engine.allocate(request.size, request.memory_type_bits).unwrap();
        // SAFETY: the memory is new, mapped, coherent, and of an allowed type.
        let lend = || unsafe {
            HostMemory::new(memory.raw.as_raw(), 0, address, (memory, counted.clone()))
        };
        (request.size < 1 << 20).then(lend)
    });
    let gpu = Context::builder().adopt(device).build().unwrap();
    let x = gpu.array(&[1.0f32, 2.0, 6.0], [3]).unwrap();
    assert_eq!(read::<f32>(x.mean(..)), [3.0]);
    assert_eq!(Arc::strong_count(&live) as u64 - 2, gpu.counters().device_allocations);
    assert!(matches!(gpu.zeros([1 << 20], DType::U8), Err(Error::OutOfMemory { .. })));
    drop((gpu, x));
    assert_eq!(Arc::strong_count(&live), 1);
}

#[test]
fn a_memory_limit_holds_and_spare_buffers_give_way() {
    let host = Host::new(|all| all);
    let gpu = Context::builder()
        .adopt(host.engine.lend().unwrap())
        .memory_limit(3 << 20)
        .build()
        .unwrap();
    let first = gpu.ones([2 << 20], DType::U8).unwrap();
    assert!(matches!(gpu.ones([3 << 19], DType::U8), Err(Error::OutOfMemory { .. })));
    assert_eq!(read::<u64>(first.sum(..)), [2 << 20]);
    drop(first);
    assert_eq!(read::<u64>(gpu.ones([3 << 19], DType::U8).unwrap().sum(..)), [3 << 19]);
    assert!((3 << 19..2 << 20).contains(&gpu.memory_used()));
}

#[test]
fn semaphores_gate_the_stream_and_a_waiting_thread_blocks_no_other() {
    let host = Host::new(|all| all);
    let (gpu, engine) = (host.adopt(), &host.engine);
    let timeline = ash::khr::timeline_semaphore::Device::new(&engine.instance, &engine.device);
    let mut kind =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let x = gpu.ones([100], DType::F32).unwrap();
    // SAFETY: the semaphore is a timeline, whose values rise, and it is destroyed after its last use.
    unsafe {
        let raw = engine
            .device
            .create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None)
            .unwrap();
        let semaphore = HostSemaphore::new(raw.as_raw());
        gpu.wait_semaphore(semaphore, 1).unwrap();
        // Layer 1.3.239 stalls if the waiter wakes before `signal_semaphore` has returned.
        gpu.indices(0..1 << 26).sum(..).unwrap();
        let sum = x.sum(..).unwrap().read_back::<f32>().unwrap();
        let waits = gpu.counters().waits;
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| sum.wait());
            while gpu.counters().waits == waits {
                std::thread::yield_now();
            }
            let mean = x.mean(..).unwrap();
            gpu.signal_semaphore(semaphore, 2).unwrap();
            assert_eq!(
                (sum.is_done(), timeline.get_semaphore_counter_value(raw)),
                (Ok(false), Ok(0))
            );
            timeline
                .signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(raw).value(1))
                .unwrap();
            assert_eq!((waiter.join().unwrap(), mean.item()), (Ok(vec![100.0]), Ok(1.0f32)));
        });
        gpu.sync().unwrap();
        let (semaphores, values) = ([raw], [2]);
        let signalled = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        timeline.wait_semaphores(&signalled, 60_000_000_000).unwrap();
        engine.device.destroy_semaphore(raw, None);

        let plain =
            Context::builder().adopt(without_queue(&host, engine.family).unwrap()).build().unwrap();
        let refused = plain.signal_semaphore(semaphore, 3);
        assert!(matches!(refused, Err(Error::MissingFeature { feature: "timelineSemaphore", .. })));
    }
}

/// The context gets its functions through ours, which note each label and pass nothing on.
#[test]
fn dispatches_are_labelled_with_their_algorithms_inside_their_scopes() {
    static LOADER: OnceLock<(vk::PFN_vkGetInstanceProcAddr, vk::PFN_vkGetDeviceProcAddr)> =
        OnceLock::new();
    static LABELS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    unsafe extern "system" fn begin(
        _: vk::CommandBuffer,
        label: *const vk::DebugUtilsLabelEXT<'_>,
    ) {
        // SAFETY: the label is valid.
        LABELS
            .lock()
            .unwrap()
            .push(unsafe { (*label).label_name_as_c_str() }.unwrap().to_string_lossy().into());
    }
    unsafe extern "system" fn end(_: vk::CommandBuffer) {
        LABELS.lock().unwrap().push("end".to_owned());
    }
    unsafe extern "system" fn of_device(device: vk::Device, name: *const c_char) -> *const () {
        // SAFETY: the arguments are those of the real function.
        match unsafe { CStr::from_ptr(name) }.to_bytes() {
            b"vkCmdBeginDebugUtilsLabelEXT" => begin as _,
            b"vkCmdEndDebugUtilsLabelEXT" => end as _,
            // SAFETY: as above.
            _ => unsafe { LOADER.wait().1(device, name) }.map_or(std::ptr::null(), |f| f as _),
        }
    }
    unsafe extern "system" fn of_instance(
        instance: vk::Instance,
        name: *const c_char,
    ) -> *const () {
        // SAFETY: the arguments are those of the real function.
        match unsafe { CStr::from_ptr(name) }.to_bytes() {
            b"vkGetDeviceProcAddr" => of_device as _,
            // SAFETY: as above.
            _ => unsafe { LOADER.wait().0(instance, name) }.map_or(std::ptr::null(), |f| f as _),
        }
    }
    let host = Host::new(|all| all);
    let engine = &host.engine;
    LOADER.get_or_init(|| {
        (
            engine.entry.static_fn().get_instance_proc_addr,
            engine.instance.fp_v1_0().get_device_proc_addr,
        )
    });
    // SAFETY: `of_instance` stands in for the loader's function.
    let gpu = unsafe {
        HostGpu::new(
            of_instance as _,
            engine.instance.handle().as_raw(),
            engine.physical.as_raw(),
            API_VERSION,
        )
    };
    let gpu = Context::builder().adopt(engine.lend_from(&gpu.unwrap()).unwrap()).build().unwrap();
    let x = gpu.array(&[1.0f32, 2.0], [2]).unwrap();
    let sum = gpu.request("sum").operand(&x).algorithm("strided-wide");
    let labels =
        || gpu.sync().map(|()| std::mem::take(&mut *LABELS.lock().unwrap()).join(", ")).unwrap();
    sum.run().unwrap();
    assert_eq!(labels(), "vkarray sum/strided-wide, end");

    // A scope that is open when its command buffer ends is closed there, and opened again in the next.
    gpu.scope("frame", || {
        (0..2).for_each(|_| drop(gpu.scope("pass", || gpu.eval_all([&x + 1, &x * 2]).unwrap())));
        assert_eq!(
            labels(),
            format!("frame, {}end", "pass, vkarray eval_all, end, end, ".repeat(2))
        );
        sum.run().unwrap();
    });
    assert_eq!(labels(), "frame, vkarray sum/strided-wide, end, end");

    let calls =
        || gpu.scope("sums", || (0..16).map(|_| sum.run()).collect::<vkarray::Result<Vec<_>>>());
    let (_sums, mut sequence) = gpu.capture(calls).unwrap();
    let sums = format!("sums, {}end", "vkarray sum/strided-wide, end, ".repeat(16));
    for _ in 0..2 {
        sequence.replay().unwrap();
        assert_eq!(labels(), sums);
    }
    gpu.scope("frame", || sequence.replay()).unwrap();
    assert_eq!(labels(), format!("frame, {sums}, end"));
}
