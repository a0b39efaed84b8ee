//! Buffers that pass between the host and the library.

use crate::support::{Host, assert_same, gpu, read, seed};
use ash::vk::Handle;
use vkarray::embed::HostBuffer;
use vkarray::{DType, Error};

#[test]
fn a_field_of_interleaved_vertices_is_read_and_written_in_place() {
    let host = Host::new(|all| all);
    let (gpu, buffer) = (host.adopt(), host.engine.buffer(100 * 20).unwrap());
    let mut vertices: Vec<[f32; 5]> = (0..100).map(|i| [i as f32, 1.0, 2.0, 0.25, 0.5]).collect();
    buffer.write(&vertices);
    let positions = gpu.wrap_strided(&buffer.lend(), [100, 3], DType::F32, 0, [20, 4]).unwrap();
    let centre = positions.mean(0).unwrap();
    positions.sub_in_place(&centre).unwrap();
    assert_same(Ok(centre), &[49.5, 1.0, 2.0]);
    gpu.sync().unwrap();
    vertices.iter_mut().for_each(|vertex| *vertex = [vertex[0] - 49.5, 0.0, 0.0, 0.25, 0.5]);
    assert_eq!(buffer.read::<[f32; 5]>(), vertices);
}

/// The layer reports any binding that leaves the buffer, whose size is no multiple of a quad.
#[test]
fn random_layouts_touch_their_elements_and_nothing_else() {
    let host = Host::new(|all| all);
    let (gpu, mut rng) = (host.adopt(), fastrand::Rng::with_seed(seed("wrap")));
    for dtype in [DType::U8, DType::U16, DType::U32, DType::U64].repeat(6) {
        let (size, count, step) = (dtype.size(), rng.usize(1..40), [1, 1, 3, -1][rng.usize(..4)]);
        let (start, span) =
            (8 * rng.usize(..40), ((count - 1) * isize::unsigned_abs(step) + 1) * size);
        let end = (start + span).next_multiple_of(4);
        let (buffer, mut bytes) = (host.engine.buffer(end as u64).unwrap(), vec![0u8; end]);
        bytes.fill_with(|| rng.u8(..100));
        buffer.write(&bytes);
        // SAFETY: the range is inside the buffer, which is kept alive.
        let range = unsafe { HostBuffer::new(buffer.raw.as_raw(), start as u64..end as u64) }
            .keeping(buffer.clone());
        let first = if step < 0 { span - size } else { 0 };
        let x =
            gpu.wrap_strided(&range, [count], dtype, first as u64, [step * size as isize]).unwrap();
        let places: Vec<_> = (0..count as isize)
            .map(|i| (start + first).wrapping_add_signed(i * step * size as isize))
            .collect();
        let expected: Vec<u8> =
            places.iter().flat_map(|&at| bytes[at..at + size].to_vec()).collect();
        assert_eq!(x.to_bytes().unwrap(), expected);
        x.add_in_place(1).unwrap();
        gpu.sync().unwrap();
        places.iter().for_each(|&at| bytes[at] += 1);
        assert_eq!(buffer.read::<u8>(), bytes);
    }
}

#[test]
fn two_wraps_of_one_buffer_are_known_to_overlap() {
    let host = Host::new(|all| all);
    let (gpu, buffer) = (host.adopt(), host.engine.buffer(4 * 5000).unwrap());
    buffer.write(&(0..5000).collect::<Vec<i32>>());
    let [low, high] = [0, 4]
        .map(|offset| gpu.wrap_strided(&buffer.lend(), [4999], DType::I32, offset, [4]).unwrap());
    high.assign(&low).unwrap();
    assert_eq!(read::<i32>(Ok(high)), (0..4999).collect::<Vec<_>>());
}

#[test]
fn a_layout_outside_its_range_is_refused() {
    let host = Host::new(|all| all);
    let (adopted, buffer) = (host.adopt(), host.engine.buffer(40).unwrap().lend());
    let wrap = |shape: &[usize], offset, strides: &[isize]| {
        adopted.wrap_strided(&buffer, shape, DType::F32, offset, strides)
    };
    assert_eq!(
        wrap(&[11], 0, &[4]).unwrap_err(),
        Error::OutsideBuffer { reached: 0..44, range: 0..40 }
    );
    for (shape, offset, stride) in
        [(2, 36, 4), (3, 4, -4), (1 << 40, 0, isize::MAX - 3), (1, u64::MAX - 3, 4)]
    {
        assert!(matches!(wrap(&[shape], offset, &[stride]), Err(Error::OutsideBuffer { .. })));
    }
    for misfit in [
        wrap(&[2], 2, &[4]),
        wrap(&[2], 0, &[6]),
        wrap(&[2], 0, &[]),
        gpu().wrap(&buffer, [1], DType::F32),
    ] {
        assert!(matches!(misfit, Err(Error::InvalidArgument { .. })));
    }
    assert_eq!(wrap(&[3, 3], 0, &[4, 4]).unwrap().assign(0.0), Err(Error::NotWritable));
    assert_same(wrap(&[0], 40, &[4]).unwrap().sum(..), &[0.0]);
}

#[test]
fn an_arrays_buffer_can_be_handed_out() {
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    let x = gpu.arange(0, 12, 1, DType::I32).unwrap().reshape([3, 4]).unwrap();
    let raw = x.transpose().slice(0, 1..).unwrap().raw();
    assert_eq!((raw.offset, raw.bytes.clone(), &raw.strides[..]), (4, 4..48, &[4, 16][..]));
    gpu.sync().unwrap();

    // A second context stands in for the host's own shaders.
    let other = host.adopt();
    // SAFETY: `x` outlives this use of its buffer.
    let buffer = unsafe { HostBuffer::new(raw.buffer, raw.bytes) };
    other
        .wrap_strided(&buffer, [3, 3], DType::I32, 0, raw.strides)
        .unwrap()
        .mul_in_place(-1)
        .unwrap();
    other.flush().unwrap();
    assert_eq!(x.index(0, 1).unwrap().to_vec::<i32>().unwrap(), [4, -5, -6, -7]);
}
