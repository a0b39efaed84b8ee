use crate::support::{Rig, STORED};
use vkarray::DType::U32;

#[test]
fn calls_keep_their_place_among_wgpus_commands() {
    let rig = Rig::new();
    let buffer = rig.buffer(12, STORED);
    let x = rig.gpu.wrap_buffer(&buffer, [3], U32).unwrap();
    rig.queue.write_buffer(&buffer, 0, bytemuck::bytes_of(&[1u32, 2, 3]));
    let before = x.sum(..).unwrap();
    x.mul_in_place(10).unwrap();
    rig.queue.write_buffer(&buffer, 4, bytemuck::bytes_of(&7u32));
    x.add_in_place(1).unwrap();
    assert_eq!(rig.gpu.counters().waits, 0);
    assert_eq!(rig.read(&buffer), [11, 8, 31]);
    assert_eq!(before.item::<u64>().unwrap(), 6);
}

#[test]
fn a_new_buffer_is_zeros_and_wgpu_keeps_what_we_write_to_it() {
    let rig = Rig::new();
    let dirty = rig.buffer(4000, STORED);
    rig.queue.write_buffer(&dirty, 0, &[0xff; 4000]);
    assert_eq!(rig.read(&dirty)[999], u32::MAX);
    drop(dirty);
    let buffer = rig.buffer(4000, STORED);
    rig.gpu.wrap_buffer_strided(&buffer, [500], U32, 4, [8]).unwrap().add_in_place(5).unwrap();
    assert_eq!(rig.read(&buffer), [0, 5].repeat(500));
}

#[test]
fn a_captured_result_is_zeros_until_its_first_replay() {
    let rig = Rig::new();
    let x = rig.gpu.array(&[1u32, 2, 3], [3]).unwrap();
    drop([(); 4].map(|()| rig.gpu.array(&[u32::MAX; 3], [3]).unwrap()));
    rig.gpu.sync().unwrap();
    let (doubled, mut calls) = rig.gpu.capture(|| (&x * 2).eval()).unwrap();
    let buffer = rig.gpu.buffer_of(&doubled).unwrap();
    assert_eq!(rig.read(&buffer), [0; 3]);
    calls.replay().unwrap();
    assert_eq!(rig.read(&buffer), [2, 4, 6]);
}

#[test]
fn an_array_is_a_buffer_that_outlives_it_and_its_context() {
    let rig = Rig::new();
    let x = (rig.gpu.array(&[1u32, 2, 3], [3]).unwrap() * 2).eval().unwrap();
    let buffer = rig.gpu.buffer_of(&x).unwrap();
    assert_eq!(rig.read(&buffer), [2, 4, 6]);
    rig.queue.write_buffer(&buffer, 0, bytemuck::bytes_of(&9u32));
    assert_eq!(x.to_vec::<u32>().unwrap(), [9, 4, 6]);
    x.add_in_place(1).unwrap();
    drop(x);
    // This would take the same memory, if that were free.
    let other = (rig.gpu.array(&[0u32; 3], [3]).unwrap() + 1).eval().unwrap();
    assert_eq!(other.to_vec::<u32>().unwrap(), [1; 3]);
    drop(other);
    let rig =
        Rig { gpu: vkarray_wgpu::WgpuContext::new(&rig.device, &rig.queue).unwrap(), ..{ rig } };
    assert_eq!(rig.read(&buffer), [10, 5, 7]);
}

#[test]
fn work_under_way_keeps_a_buffer_that_is_dropped_or_destroyed() {
    let rig = Rig::new();
    for destroys in [false, true] {
        let buffer = rig.buffer(4 << 20, STORED);
        let x = rig.gpu.wrap_buffer(&buffer, [1 << 20], U32).unwrap();
        x.assign(3).unwrap();
        let sum = x.sum(..).unwrap();
        if destroys {
            buffer.destroy();
            assert!(x.sum(..).unwrap_err().to_string().contains("has been destroyed"));
        }
        drop((x, buffer));
        assert_eq!(sum.item::<u64>().unwrap(), 3 << 20);
    }
}

#[test]
fn nothing_holds_the_device_once_all_is_dropped() {
    let rig = Rig::new();
    let device = std::sync::Arc::downgrade(&rig.device.as_core().unwrap());
    let ours = rig.gpu.array(&[1u32], [1]).unwrap();
    let lent = rig.gpu.buffer_of(&ours).unwrap();
    let theirs = rig.gpu.wrap_buffer(&rig.buffer(4, STORED), [1], U32).unwrap();
    theirs.assign(&ours).unwrap();
    assert_eq!(rig.read(&lent), [1]);
    drop((rig, lent, ours, theirs));
    assert!(device.upgrade().is_none());
}

#[test]
fn a_replay_draws_afresh_into_a_buffer_or_is_refused() {
    let rig = Rig::new();
    let (gpu, buffer) = (&rig.gpu, rig.buffer(16, STORED));
    let noise = gpu.wrap_buffer(&buffer, [4], U32).unwrap();
    let (mut random, mut ordinary) = (gpu.random_on_device(1).unwrap(), gpu.random(1));
    let refused = gpu.capture(|| noise.assign(ordinary.clone().random_bits([4])));
    assert_eq!(refused.err(), Some(vkarray::Error::RepeatedDraw));
    let ((), mut frame) = gpu.capture(|| noise.assign(random.random_bits([4]))).unwrap();
    for _ in 0..2 {
        frame.replay().unwrap();
        assert_eq!(rig.read(&buffer), ordinary.random_bits([4]).to_vec::<u32>().unwrap());
    }
}
