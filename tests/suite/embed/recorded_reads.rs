//! Results that reach the host with no wait.

use crate::support::{Host, gpu};
use vkarray::{DType, Error};

#[test]
fn a_replayed_read_gives_the_elements_at_its_place_in_the_newest_run() {
    let gpu = gpu();
    let x = gpu.vector(&[1u8, 2, 3]);
    let calls = || {
        let reads = (x.flip(0)?.read_recorded::<u8>()?, x.slice(0, ..0)?.read_recorded::<u8>()?);
        x.add_in_place(1).map(|()| reads)
    };
    let ((read, empty), mut sequence) = gpu.capture(calls).unwrap();
    assert_eq!(read.latest().unwrap(), None);
    (0..5).for_each(|_| sequence.replay().unwrap());
    let mut seen = vec![];
    while seen != [7, 6, 5] {
        let Some(newer) = read.latest().unwrap() else { continue };
        assert!(newer >= seen && newer[0] == newer[2] + 2, "{newer:?} after {seen:?}");
        seen = newer;
    }
    assert_eq!(empty.latest().unwrap(), Some(vec![]));
    assert_eq!(gpu.counters().waits, 0);

    // Runs that nobody looks at are let go.
    let memory = gpu.memory_used();
    for _ in 0..50 {
        sequence.replay().unwrap();
        gpu.sync().unwrap();
    }
    assert_eq!(gpu.memory_used(), memory);
}

#[test]
fn a_recorded_read_arrives_each_time_its_frame_is_marked_finished() {
    let host = Host::new(|all| all);
    let (gpu, buffer, frame) =
        (host.adopt(), host.engine.buffer(8).unwrap(), host.engine.frame().unwrap());
    let x = gpu.wrap(&buffer.lend(), [2], DType::F32).unwrap();
    let calls = || x.sum(..)?.read_recorded::<f32>();
    let (sum, recording) = frame.record(|commands| gpu.record(commands, calls)).unwrap().unwrap();
    let mut last = None;
    for first in [1.0f32, 5.0] {
        buffer.write(&[first, 2.0]);
        frame.submit().unwrap();
        frame.wait().unwrap();
        assert_eq!(sum.latest().unwrap(), last);
        // SAFETY: it has finished.
        unsafe { recording.mark_finished() }.unwrap();
        last = sum.latest().unwrap();
        assert_eq!(last, Some(vec![first + 2.0]));
    }
    assert_eq!((gpu.counters().waits, gpu.counters().submissions), (0, 0));
}

#[test]
fn it_needs_a_capture_and_the_right_type() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32]);
    assert!(x.read_recorded::<f32>().unwrap_err().to_string().contains("use `read_back`"));
    assert!(matches!(gpu.capture(|| x.read_recorded::<u32>()), Err(Error::DTypeMismatch { .. })));
}
