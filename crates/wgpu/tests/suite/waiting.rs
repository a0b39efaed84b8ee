use crate::support::{Rig, STORED};
use ash::vk;
use std::sync::mpsc;
use std::time::Duration;
use vkarray::DType::U32;
use wgpu::hal::api::Vulkan;

/// `destroy` takes the same lock of wgpu's as `present` does, and needs no window.
#[test]
fn a_thread_that_waits_for_a_result_stalls_no_other() {
    let rig = Rig::new();
    let x = rig.gpu.wrap_buffer(&rig.buffer(16, STORED), [4], U32).unwrap();
    let spare = rig.buffer(4, STORED);
    x.assign(1).and_then(|()| rig.gpu.sync()).unwrap();
    let mut timeline =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    // SAFETY: wgpu's device has timeline semaphores. The gate is opened below, and destroyed once the queue is idle.
    let (device, gate) = unsafe {
        let queue = rig.queue.as_hal::<Vulkan>().unwrap();
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        let gate = queue.raw_device().create_semaphore(&info, None).unwrap();
        queue.add_wait_semaphore(gate, Some(1), vk::PipelineStageFlags::ALL_COMMANDS);
        (queue.raw_device().clone(), gate)
    };
    x.assign(2).unwrap();
    let (sender, destroyed) = mpsc::channel();
    let got_through = std::thread::scope(|scope| {
        scope.spawn(|| rig.gpu.sync().unwrap());
        scope.spawn(|| {
            // By then the other thread is waiting.
            std::thread::sleep(Duration::from_millis(200));
            spare.destroy();
            sender.send(()).unwrap();
        });
        let got_through = destroyed.recv_timeout(Duration::from_secs(30)).is_ok();
        let open = vk::SemaphoreSignalInfo::default().semaphore(gate).value(1);
        // SAFETY: the gate is a timeline at 0.
        unsafe { device.signal_semaphore(&open).unwrap() };
        got_through
    });
    assert_eq!(x.to_vec::<u32>().unwrap(), [2; 4]);
    // SAFETY: the one submission that waited for it has finished.
    unsafe { device.destroy_semaphore(gate, None) };
    assert!(got_through, "`destroy` had to wait for the other thread's result");
}
