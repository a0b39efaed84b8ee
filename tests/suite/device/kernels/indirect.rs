//! Dispatches whose counts of workgroups are on the device.

use super::{assert_says, encode};
use crate::support::{Host, read, restricted, shader};
use vkarray::extend::{Kernel, Usage};
use vkarray::{Array, Context, DType, Result};

/// Counts its workgroups, and notes how many there are along each axis.
const COUNTER: &str = "#version 450
    layout(binding = 0) buffer To { uint total; uint counts[3]; };
    void main() {
        if (atomicAdd(total, 1u) == 0u) counts = uint[](gl_NumWorkGroups.x, gl_NumWorkGroups.y, gl_NumWorkGroups.z);
    }";

fn counter() -> impl Fn(&Context, &Array) -> Result<Array> {
    let kernel = Kernel::new(shader(COUNTER), &[Usage::Write], 0).unwrap();
    move |gpu, groups| {
        let kernel = kernel.clone();
        encode(gpu, &[groups], move |call, encoder| {
            encoder.dispatch_indirect(&kernel, &[call.output()], &[], &call.operands()[0])
        })
    }
}

#[test]
fn counts_are_read_from_any_view_and_kept_within_the_limit() {
    let (gpu, count) = (restricted(|r| r.max_groups(50)), counter());
    let groups = gpu.vector(&[0u32, 2, 3, 4, u32::MAX]);
    let part = |slice: vkarray::Slice| groups.slice(0, slice).unwrap();
    assert_eq!(read::<u32>(count(&gpu, &groups.index(0, 2).unwrap())), [3, 3, 1, 1]);
    assert_eq!(read::<u32>(count(&gpu, &part(vkarray::Slice::from(1..4).step(-1)))), [24, 4, 3, 2]);
    assert_eq!(read::<u32>(count(&gpu, &part((3..).into()))), [200, 4, 50, 1]);
    assert_eq!(read::<u32>(count(&gpu, &part((..1).into()))), [0; 4]);
    assert_says(count(&gpu, &groups), "of shape [], [1], [2] or [3]");
    assert_says(count(&gpu, &gpu.vector(&[1i32])), "must be u32");
}

#[test]
fn a_replay_reads_the_count_that_its_own_calls_compute() {
    let (gpu, count) = (restricted(|r| r), counter());
    let groups = gpu.vector(&[1u32]);
    let calls = || groups.add_in_place(2).and_then(|()| count(&gpu, &groups));
    let (counted, mut sequence) = gpu.capture(calls).unwrap();
    for expected in [3, 5] {
        sequence.replay().unwrap();
        assert_eq!(counted.to_vec::<u32>().unwrap(), [expected, expected, 1, 1]);
    }
}

#[test]
fn a_recording_takes_its_count_from_a_buffer_of_the_hosts() {
    let (host, count) = (Host::new(|all| all), counter());
    let (gpu, buffer) = (host.adopt(), host.engine.buffer(4).unwrap());
    let groups = gpu.wrap(&buffer.lend(), [1], DType::U32).unwrap();
    let frame = host.engine.frame().unwrap();
    let recorded = frame.record(|target| gpu.record(target, || count(&gpu, &groups)));
    let (counted, recording) = recorded.unwrap().unwrap();
    buffer.write(&[6u32]);
    frame.submit().unwrap();
    recording.mark_submitted();
    frame.wait().unwrap();
    assert_eq!(counted.to_vec::<u32>().unwrap(), [6, 6, 1, 1]);
}
