use super::*;

#[path = "../../tests/suite/support/faulty_driver.rs"]
mod faulty_driver;
#[path = "../../tests/suite/support/interposer.rs"]
mod interposer;

type Messages = Arc<Mutex<Vec<String>>>;

fn validated() -> (Settings, Messages) {
    let messages = Messages::default();
    let log = messages.clone();
    let reporter: Reporter = Arc::new(move |message| lock(&log).push(message.to_owned()));
    let restrictions = Restrictions::new().staged_transfers();
    (Settings { validation: Some(reporter), restrictions, ..Settings::default() }, messages)
}

fn validated_device() -> (Device, Messages) {
    let (settings, messages) = validated();
    (Device::open(&settings).unwrap(), messages)
}

/// A kernel that copies one word from binding 0 to binding 1.
fn copy_word(device: &Device, from: &Buffer, to: &Buffer) -> Command {
    let folder = tempfile::tempdir().unwrap();
    let source = "#version 450
        layout(binding = 0) readonly buffer From { uint from; };
        layout(binding = 1) buffer To { uint to; };
        void main() { to = from; }";
    std::fs::write(folder.path().join("copy.comp"), source).unwrap();
    vkarray_build::Shaders::new(folder.path()).compile_into(folder.path()).unwrap();
    let spirv =
        bytemuck::pod_collect_to_vec(&std::fs::read(folder.path().join("copy.spv")).unwrap());
    let interface = Interface { buffers: 2, ..Interface::default() };
    let pipeline = device.compile(&spirv, &interface, &Default::default()).unwrap();
    let bind = |buffer: &Buffer, written| Binding {
        buffer: buffer.clone(),
        offset: 0,
        size: 4,
        written,
        changed: Default::default(),
    };
    let bindings = [bind(from, false), bind(to, true)].into_iter().collect();
    Command::Dispatch(Dispatch {
        pipeline,
        bindings,
        params: Params::new(),
        groups: Groups::along_x(1),
        work: 1,
        bytes_moved: 8,
        label: None,
    })
}

#[test]
fn the_validation_layer_reports_a_missing_barrier_before_a_kernel() {
    for forget in [false, true] {
        let (device, messages) = validated_device();
        let (from, to) = (device.upload(&[1, 2, 3, 4]).unwrap(), device.allocate(4).unwrap());
        if forget {
            device.stream.forget_hazards();
        }
        device.enqueue(&[copy_word(&device, &from, &to)]).unwrap();
        device.sync().unwrap();
        let messages = lock(&messages);
        assert_eq!(messages.iter().any(|m| m.contains("READ_AFTER_WRITE")), forget, "{messages:?}");
        assert_eq!(messages.is_empty(), !forget, "{messages:?}");
    }
}

#[test]
fn buffers_dropped_while_in_flight_are_reused_and_not_destroyed() {
    let (device, messages) = validated_device();
    let mut last = device.allocate(4).unwrap();
    for round in 0..1000u32 {
        last = device.upload(&round.to_le_bytes()).unwrap();
    }
    device.read(&last, 0..4, |bytes: &[u8]| assert_eq!(bytes, 999u32.to_le_bytes())).unwrap();
    assert!(device.tally().read().device_allocations < 500);
    drop((device, last));
    assert_eq!(*lock(&messages), Vec::<String>::new());
}

#[test]
fn a_staged_read_has_the_next_piece_submitted_while_it_hands_one_over() {
    let (device, _) = validated_device();
    let len = (16 << 20) + 8;
    let buffer = device.upload(&vec![7; len]).unwrap();
    device.sync().unwrap();
    let (before, mut submitted) = (device.tally().read(), Vec::new());
    let mut sink = |_: &[u8]| submitted.push((device.tally().read() - before).submissions);
    device.read(&buffer, 0..len as u64, &mut sink).unwrap();
    assert_eq!(submitted, [2, 3, 3]);
}

#[test]
#[cfg(feature = "tune")]
fn opening_and_timing_survive_the_failure_of_each_of_their_own_calls() {
    use faulty_driver::{Fault, PASSING_FAULTS};
    let (settings, messages) = validated();
    let run = |planned| {
        faulty_driver::plan(planned);
        let device = Device::open(&Settings {
            loader: Some(Loader(faulty_driver::entry())),
            ..settings.clone()
        })?;
        let outcome = device.time(&Captured::default(), 1);
        faulty_driver::recover();
        assert_eq!(device.sync().is_err(), outcome == Err(Error::DeviceLost));
        outcome
    };
    run(None).unwrap();
    let own = |call: &str| {
        ["Enumerate", "Instance", "Messenger", "Device", "Query"]
            .iter()
            .any(|part| call.contains(part))
    };
    let (calls, mut struck) = (faulty_driver::calls(), 0);
    for (at, call) in calls.into_iter().enumerate().filter(|(_, call)| own(call)) {
        for fault in PASSING_FAULTS
            .into_iter()
            .chain(faulty_driver::reports_loss(call).then_some(Fault::Lost))
        {
            let outcome = run(Some((at, fault)));
            let named = match fault {
                Fault::Once(vk::Result::ERROR_UNKNOWN) => {
                    matches!(outcome, Err(Error::Vulkan { .. } | Error::NoDevice { .. }))
                }
                Fault::Once(_) if call.contains("Query") => outcome.is_ok(),
                Fault::Lost => outcome == Err(Error::DeviceLost),
                _ => matches!(outcome, Err(Error::OutOfMemory { .. })),
            };
            assert!(named && faulty_driver::has_struck(), "{fault:?} in {call} gave {outcome:?}");
            struck += 1;
        }
    }
    println!("faults struck {struck} times");
    assert_eq!(*lock(&messages), Vec::<String>::new());
}

#[test]
fn the_drivers_cache_starts_afresh_when_it_is_full() {
    let (device, messages) = validated_device();
    let first = device.cache.current().raw;
    let admit = |_: &u32| device.cache.admit().is_ok() && device.cache.current().raw == first;
    assert_eq!((0..10_000).take_while(admit).count(), 2048);
    drop(device);
    assert_eq!(*lock(&messages), Vec::<String>::new());
}
