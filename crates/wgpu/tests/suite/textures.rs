use crate::support::{Rig, described};
use wgpu::{TextureFormat::*, TextureUsages as Usage};

#[test]
fn every_colour_format_is_written_for_wgpu_to_read() {
    let rig = Rig::new();
    let (f16_one, f32_one) = ([0, 0x3c], 1f32.to_le_bytes());
    // The texel whose first channel is 1, and whose others are 0.
    let formats: [(_, &[u8]); 24] = [
        (R8Unorm, &[255]),
        (Rg8Unorm, &[255]),
        (Rgba8Unorm, &[255]),
        (Rgba8UnormSrgb, &[255]),
        (Bgra8Unorm, &[0, 0, 255]),
        (Bgra8UnormSrgb, &[0, 0, 255]),
        (R16Float, &f16_one),
        (Rg16Float, &f16_one),
        (Rgba16Float, &f16_one),
        (R32Float, &f32_one),
        (Rg32Float, &f32_one),
        (Rgba32Float, &f32_one),
        (R8Snorm, &[127]),
        (Rgba8Snorm, &[127]),
        (Rg8Uint, &[1]),
        (Rgba8Sint, &[1]),
        (R16Uint, &[1]),
        (Rg16Sint, &[1]),
        (Rgba16Uint, &[1]),
        (R32Uint, &[1]),
        (Rg32Uint, &[1]),
        (Rgba32Sint, &[1]),
        (Rg11b10Ufloat, &[0xc0, 3]),
        (Rgb10a2Unorm, &[255, 3]),
    ];
    for (format, start) in formats {
        let texture =
            rig.device.create_texture(&described(format, Usage::COPY_SRC | Usage::COPY_DST));
        let level = rig.gpu.wrap_texture(&texture, 1, 0).unwrap();
        assert_eq!(level.shape(), [1, 2, format.components().into()]);
        level.index(2, 0).unwrap().add_in_place(1).unwrap();
        let mut texel = start.to_vec();
        texel.resize(format.block_copy_size(None).unwrap() as usize, 0);
        assert_eq!(rig.read_texture(&texture, 1), texel.repeat(2), "{format:?}");
        assert!(rig.read_texture(&texture, 0).iter().all(|&byte| byte == 0));
    }
}

#[test]
fn depth_is_read_between_passes_and_is_zero_once_discarded() {
    let rig = Rig::new();
    for format in [Depth16Unorm, Depth24Plus, Depth24PlusStencil8, Depth32Float] {
        let texture = rig.device.create_texture(&described(format, Usage::RENDER_ATTACHMENT));
        let view = texture.create_view(&wgpu::TextureViewDescriptor {
            mip_level_count: Some(1),
            ..Default::default()
        });
        let depth = rig.gpu.wrap_texture(&texture, 0, 0).unwrap();
        let after_pass = |cleared: f32, store| {
            let mut encoder = rig.device.create_command_encoder(&Default::default());
            encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                    view: &view,
                    depth_ops: Some(wgpu::Operations { load: wgpu::LoadOp::Clear(cleared), store }),
                    stencil_ops: format
                        .has_stencil_aspect()
                        .then_some(wgpu::Operations { load: wgpu::LoadOp::Clear(3), store }),
                }),
                ..Default::default()
            });
            rig.queue.submit([encoder.finish()]);
            depth.mean(..).unwrap()
        };
        let means = [
            (0.2, wgpu::StoreOp::Store),
            (0.8, wgpu::StoreOp::Store),
            (0.8, wgpu::StoreOp::Discard),
        ]
        .map(|(cleared, store)| after_pass(cleared, store));
        for (mean, expected) in means.iter().zip([0.2, 0.8, 0.0]) {
            assert!((mean.item::<f32>().unwrap() - expected).abs() < 2e-7, "{format:?}: {mean}");
        }
    }
}

#[test]
fn a_layer_is_read_after_wgpu_writes_it() {
    let rig = Rig::new();
    let mut layered = described(R32Uint, Usage::COPY_DST);
    layered.size.depth_or_array_layers = 2;
    let texture = rig.device.create_texture(&layered);
    let layer = rig.gpu.wrap_texture(&texture, 0, 1).unwrap();
    let rows =
        wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(20), rows_per_image: Some(3) };
    let values: Vec<u32> = (0..30).collect();
    rig.queue.write_texture(
        texture.as_image_copy(),
        bytemuck::cast_slice(&values),
        rows,
        layered.size,
    );
    assert_eq!(layer.to_vec::<u32>().unwrap(), values[15..]);
    texture.destroy();
    assert!(layer.sum(..).unwrap_err().to_string().contains("has been destroyed"));
    assert_eq!(rig.gpu.array(&[2, 3], [2]).unwrap().sum(..).unwrap().item::<i64>().unwrap(), 5);
}

#[test]
fn layers_and_a_volume_are_stored_in_and_start_as_zeros() {
    let rig = Rig::new();
    for dimension in [wgpu::TextureDimension::D2, wgpu::TextureDimension::D3] {
        let size = wgpu::Extent3d { width: 4, height: 2, depth_or_array_layers: 3 };
        let wanted = wgpu::TextureDescriptor {
            dimension,
            size,
            ..described(Rgba8Uint, Usage::STORAGE_BINDING)
        };
        let texture = rig.device.create_texture(&wanted);
        let all = match dimension {
            wgpu::TextureDimension::D2 => rig.gpu.wrap_texture_layers(&texture, 0),
            _ => rig.gpu.wrap_texture(&texture, 0, 0),
        }
        .unwrap();
        assert_eq!(all.shape(), [3, 2, 4, 4]);
        all.index(0, 1).unwrap().assign(7).unwrap();
        assert_eq!(all.to_vec::<u8>().unwrap(), [[0; 32], [7; 32], [0; 32]].concat());
    }
}
