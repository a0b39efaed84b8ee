//! Capture, replay, the pipeline cache, and reading without blocking.

use crate::support::{gpu, read};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use vkarray::{DType, Error};

#[test]
fn a_replay_plans_builds_and_allocates_nothing() {
    let gpu = gpu();
    let (x, total) = (gpu.vector(&[1.0f32, 3.0]), gpu.vector(&[0.0f32]));
    let calls = || {
        let weights = gpu.array(&[1.0f32, 2.0], [2])?;
        weights.mul_in_place(10.0)?;
        let sum = (&x * weights).sum(..)?;
        total.add_in_place(&sum)?;
        Ok(sum)
    };
    let (sum, mut sequence) = gpu.capture(calls).unwrap();
    assert_eq!((sum.item::<f32>(), total.item()), (Err(Error::OnlyRecorded), Ok(0.0f32)));
    let before = gpu.counters();
    (0..100).for_each(|_| sequence.replay().unwrap());
    let since = gpu.counters() - before;
    assert_eq!([since.allocations, since.device_allocations, since.pipelines], [0; 3]);
    x.write(&[2.0f32, 0.0]).unwrap();
    sequence.replay().unwrap();
    assert_eq!((sum.item(), total.item()), (Ok(20.0f32), Ok(7020.0f32)));
}

#[test]
fn a_long_sequence_keeps_its_place_among_other_calls_and_outlives_its_handle() {
    let gpu = gpu();
    let x = gpu.vector(&[1u32]);
    let calls =
        || (0..20).try_for_each(|_| x.assign(&x * 3 + 1)).and_then(|()| x.read_recorded::<u32>());
    let (recorded, mut sequence) = gpu.capture(calls).unwrap();
    let (mut dispatches, mut expected) = (Vec::new(), 1u32);
    for round in 0..10 {
        x.add_in_place(round).unwrap();
        let (earlier, before) = (&x + 1, gpu.counters());
        sequence.replay().unwrap();
        dispatches.push((gpu.counters() - before).dispatches);
        assert_eq!(earlier.eval().unwrap_err(), Error::StaleExpr);
        expected = (0..20).fold(expected + round, |x, _| x.wrapping_mul(3).wrapping_add(1));
    }
    assert!(dispatches[0] >= 20 && dispatches == [dispatches[0]; 10], "{dispatches:?}");
    drop(sequence);
    assert_eq!(x.item(), Ok(expected));
    gpu.sync().unwrap();
    assert_eq!(recorded.latest().unwrap().as_deref(), Some(&[expected][..]));
}

#[test]
fn a_sequence_waits_for_the_one_that_makes_its_input() {
    let gpu = gpu();
    let (x, mut first) = gpu.capture(|| gpu.ones([5], DType::I32)).unwrap();
    let (sum, mut second) = gpu.capture(|| x.sum(..)).unwrap();
    assert_eq!(second.replay(), Err(Error::OnlyRecorded));
    first.replay().and_then(|()| second.replay()).unwrap();
    assert_eq!(sum.item(), Ok(5i64));
}

#[test]
fn a_capture_neither_reads_nor_waits_and_ends_with_its_closure() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 3.0]);
    assert_eq!(gpu.capture(|| x.sum(..)?.item::<f32>()).unwrap_err(), Error::OnlyRecorded);
    for refused in [
        gpu.warm_up(|| gpu.sync()),
        gpu.warm_up(|| gpu.flush()),
        gpu.warm_up(|| gpu.warm_up(|| Ok(()))),
    ] {
        assert!(matches!(refused, Err(Error::InvalidArgument { .. })));
    }
    let panicking = std::panic::AssertUnwindSafe(|| gpu.warm_up::<()>(|| panic!("on purpose")));
    assert!(std::panic::catch_unwind(panicking).is_err());
    // Another thread's calls are not captured.
    let elsewhere =
        || std::thread::scope(|scope| scope.spawn(|| x.sum(..)?.item::<f32>()).join().unwrap());
    assert_eq!(gpu.capture(elsewhere).unwrap().0, 4.0);
    assert_eq!(read::<f32>(x.mean(..)), [2.0]);
}

#[test]
fn the_pipeline_cache_comes_back_unless_it_is_damaged_or_foreign() {
    let (first, second) = (gpu(), gpu());
    first.vector(&[1.0f32]).sum(..).unwrap();
    let bytes = first.export_pipeline_cache().unwrap();
    second.import_pipeline_cache(&bytes).unwrap();
    // The envelope's header, and then what identifies the device. The checksum is last.
    let (header, stamp) = (20, 32);
    let sampled = (0..bytes.len()).step_by(1 + bytes.len() / 200);
    for at in (0..header + stamp).chain(sampled).chain(bytes.len() - 4..bytes.len()) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        for bad in [&damaged[..], &bytes[..at]] {
            let refused = second.import_pipeline_cache(bad);
            assert!(matches!(refused, Err(Error::InvalidData { .. } | Error::NewerFormat { .. })));
        }
    }
    // The driver's own bytes are never forged: it may trust them.
    for at in header..header + stamp {
        let mut foreign = bytes[..bytes.len() - 4].to_vec();
        foreign[at] ^= 1;
        let mut cut = bytes[..at].to_vec();
        cut[header - 8..header].copy_from_slice(&((at - header) as u64).to_le_bytes());
        for mut forged in [foreign, cut] {
            forged.extend(crc32fast::hash(&forged).to_le_bytes());
            let refusal = second.import_pipeline_cache(&forged).unwrap_err().to_string();
            assert!(refusal.contains("another device"), "{refusal}");
        }
    }
    assert_eq!(read::<f32>(second.vector(&[1.0f32, 2.0]).sum(..)), [3.0]);
}

#[test]
fn a_readback_is_polled_or_awaited_with_no_wait_and_keeps_the_values_of_its_time() {
    let gpu = gpu();
    let x = gpu.arange(0, 6, 1, DType::I32).unwrap().reshape([2, 3]).unwrap();
    let mut future = pin!(x.transpose().read_back::<i32>().unwrap());
    x.assign(9).unwrap();
    let values = loop {
        if let Poll::Ready(values) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            break values.unwrap();
        }
    };
    assert_eq!(values, [0, 3, 1, 4, 2, 5]);
    let completion = gpu.flush().unwrap();
    while !completion.is_done().unwrap() {}
    assert_eq!(gpu.counters().waits, 0);
    assert!(matches!(x.read_back::<f32>(), Err(Error::DTypeMismatch { .. })));
    assert_eq!(x.slice(0, ..0).unwrap().read_back::<i32>().unwrap().wait(), Ok(vec![]));
}
