use crate::support::{Rig, STORED, described};
use vkarray::DType::{F32, U32};
use vkarray::Error;
use vkarray_wgpu::WgpuContext;
use wgpu::{BufferUsages, TextureFormat::*, TextureUsages as Usage};

#[test]
fn a_texture_that_will_not_do_says_what_to_change() {
    let rig = Rig::new();
    let plain = described(Rgba8Unorm, Usage::RENDER_ATTACHMENT);
    let wrap = |wanted, level, layer| {
        rig.gpu.wrap_texture(&rig.device.create_texture(&wanted), level, layer)
    };
    let refusal = |wanted| wrap(wanted, 0, 0).unwrap_err();
    let out_of_range = |what, index, count| Error::SubresourceOutOfRange { what, index, count };

    let format = "Rgb9e5Ufloat".to_owned();
    assert_eq!(
        refusal(described(Rgb9e5Ufloat, Usage::empty())),
        Error::UnsupportedFormat { format }
    );
    let multisampled = wgpu::TextureDescriptor { sample_count: 4, mip_level_count: 1, ..plain };
    assert_eq!(refusal(multisampled), Error::Multisampled { samples: 4 });
    let unsampled = wgpu::TextureDescriptor { usage: Usage::COPY_DST, ..plain };
    assert!(matches!(refusal(unsampled), Error::MissingUsage { usage: "TEXTURE_BINDING", .. }));
    let size = wgpu::Extent3d { width: 4, ..Default::default() };
    let line = wgpu::TextureDescriptor {
        dimension: wgpu::TextureDimension::D1,
        size,
        mip_level_count: 1,
        ..described(R8Unorm, Usage::empty())
    };
    assert!(refusal(line).to_string().contains("must be 2-D or 3-D"));
    assert_eq!(wrap(plain.clone(), 2, 0).unwrap_err(), out_of_range("level", 2, 2));
    assert_eq!(wrap(plain.clone(), 0, 1).unwrap_err(), out_of_range("layer", 1, 1));
    let unwritten = wrap(plain, 0, 0).unwrap().assign(1.0).unwrap_err();
    assert!(matches!(unwritten, Error::MissingUsage { usage, .. } if usage.contains("COPY_DST")));
}

#[test]
fn so_does_a_buffer_and_an_array() {
    let rig = Rig::new();
    let refusal = |buffer| rig.gpu.wrap_buffer(&buffer, [4], U32).unwrap_err();
    assert!(matches!(
        refusal(rig.buffer(16, BufferUsages::VERTEX)),
        Error::MissingUsage { usage: "STORAGE", .. }
    ));
    assert!(matches!(refusal(rig.buffer(14, STORED)), Error::OutsideBuffer { .. }));
    assert!(refusal(rig.buffer(0, STORED)).to_string().contains("must have bytes"));
    let mapped =
        wgpu::BufferDescriptor { label: None, size: 16, usage: STORED, mapped_at_creation: true };
    assert!(refusal(rig.device.create_buffer(&mapped)).to_string().contains("mapped"));

    let ours = rig.gpu.array(&[1u32, 2, 3, 4], [2, 2]).unwrap();
    let wrapped = rig.gpu.wrap_buffer(&rig.buffer(16, STORED), [4], U32).unwrap();
    for array in [
        ours.transpose(),
        ours.index(0, 1).unwrap(),
        wrapped,
        ours.index(0, 0).unwrap().broadcast_to([2, 2]).unwrap(),
    ] {
        assert!(rig.gpu.buffer_of(&array).unwrap_err().to_string().contains("`copy` it first"));
    }
    let captured = rig.gpu.capture(|| rig.gpu.buffer_of(&ours));
    assert!(captured.is_err_and(|error| error.to_string().starts_with("buffer_of")));
    assert!(
        rig.gpu.buffer_of(&ours.slice(0, ..0).unwrap()).unwrap_err().to_string().contains("empty")
    );
}

#[test]
fn what_belongs_to_another_device_or_backend_is_refused() {
    let (rig, other) = (Rig::new(), Rig::new());
    let (unreal, unreal_queue) = wgpu::Device::noop(&Default::default());
    let error = WgpuContext::new(&unreal, &unreal_queue).unwrap_err();
    assert!(
        matches!(error, Error::MissingFeature { remedy, .. } if remedy.contains("Backends::VULKAN"))
    );

    let foreign = |what| Error::ForeignResource { what };
    for (device, queue) in [(&other.device, &other.queue), (&unreal, &unreal_queue)] {
        assert_eq!(WgpuContext::new(&rig.device, queue).unwrap_err(), foreign("queue"));
        let texture = device.create_texture(&described(R8Unorm, Usage::empty()));
        assert_eq!(rig.gpu.wrap_texture(&texture, 0, 0).unwrap_err(), foreign("texture"));
    }
    assert_eq!(
        rig.gpu.wrap_buffer(&other.buffer(4, STORED), [1], U32).unwrap_err(),
        foreign("buffer")
    );
    assert_eq!(
        rig.gpu.buffer_of(&other.gpu.array(&[1], [1]).unwrap()).unwrap_err(),
        Error::MixedContexts
    );
}

#[test]
fn a_destroyed_device_gives_errors() {
    let rig = Rig::new();
    let x = rig.gpu.wrap_buffer(&rig.buffer(16, STORED), [4], U32).unwrap();
    let ours = rig.gpu.array(&[1u32, 2], [2]).unwrap();
    x.assign(1).unwrap();
    rig.device.destroy();
    assert!(x.sum(..).and_then(|sum| sum.item::<u64>()).is_err());
    assert!(ours.sum(..).and_then(|sum| sum.item::<u64>()).is_err());
}

#[test]
fn a_callback_that_destroys_a_buffer_leaves_the_context_working() {
    let rig = Rig::new();
    let buffer = rig.buffer(16, STORED);
    let x = rig.gpu.wrap_buffer(&buffer, [4], U32).unwrap();
    x.add_in_place(1).unwrap();
    rig.queue.on_submitted_work_done(move || buffer.destroy());
    // Each call runs the callbacks that are due.
    let refusal = (0..).find_map(|_| x.add_in_place(1).err()).unwrap();
    assert!(refusal.to_string().contains("destroyed"), "{refusal}");
    assert_eq!(rig.gpu.array(&[2, 3], [2]).unwrap().sum(..).unwrap().item::<i64>(), Ok(5));
}

#[test]
fn a_callback_that_panics_frees_no_work_that_is_running() {
    let rig = Rig::new();
    let sum = rig.gpu.wrap_buffer(&rig.buffer(4, STORED), [], F32).unwrap();
    let long = rig.gpu.ones([1 << 22], F32).unwrap();
    let staging = rig.buffer(4, BufferUsages::MAP_READ);
    staging.map_async(wgpu::MapMode::Read, .., |_| std::panic::resume_unwind(Box::new(())));
    let refusal = (0..).find_map(|_| long.exp().sum_into(.., &sum).err()).unwrap();
    assert_eq!(refusal, Error::DeviceLost);
    drop((rig.gpu, sum, long));
    rig.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
}

#[test]
fn an_error_in_a_callback_reaches_the_application() {
    let rig = Rig::new();
    let (sender, reported) = std::sync::mpsc::channel();
    let report = move |error: wgpu::Error| sender.send(error.to_string()).unwrap();
    rig.device.on_uncaptured_error(std::sync::Arc::new(report));
    let x = rig.gpu.wrap_buffer(&rig.buffer(16, STORED), [4], U32).unwrap();
    rig.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    // Nothing is under way, so the callback is due at the next submission.
    let (queue, unwritable) = (rig.queue.clone(), rig.buffer(4, BufferUsages::VERTEX));
    rig.queue.on_submitted_work_done(move || queue.write_buffer(&unwritable, 0, &[0; 4]));
    x.assign(1).unwrap();
    assert_eq!(x.to_vec::<u32>().unwrap(), [1; 4]);
    let errors: Vec<_> = reported.try_iter().collect();
    assert!(matches!(&errors[..], [only] if only.contains("COPY_DST")), "{errors:?}");
}
