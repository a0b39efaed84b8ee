//! Every image format, against the definitions of the Vulkan specification.

use crate::support::engine::image::described;
use crate::support::{Host, floats, sampled, seed};
use ash::vk::{self, Format, ImageLayout};

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Unorm(u32),
    Snorm(u32),
    Srgb,
    /// With five bits of exponent, this many of fraction, and perhaps a sign.
    Small(u32, bool),
    Float,
    Depth,
    Uint(u32),
    Sint(u32),
}
use Field::*;

const HALF: Field = Small(10, true);
const SRGBA: &[Field] = &[Srgb, Srgb, Srgb, Unorm(8)];

/// The fields from the lowest bit up.
const COLOURS: [(Format, &[Field]); 43] = [
    (Format::R8_UNORM, &[Unorm(8)]),
    (Format::R8G8_UNORM, &[Unorm(8); 2]),
    (Format::R8G8B8A8_UNORM, &[Unorm(8); 4]),
    (Format::B8G8R8A8_UNORM, &[Unorm(8); 4]),
    (Format::R8_SRGB, &[Srgb]),
    (Format::R8G8_SRGB, &[Srgb; 2]),
    (Format::R8G8B8A8_SRGB, SRGBA),
    (Format::B8G8R8A8_SRGB, SRGBA),
    (Format::R16_SFLOAT, &[HALF]),
    (Format::R16G16_SFLOAT, &[HALF; 2]),
    (Format::R16G16B16A16_SFLOAT, &[HALF; 4]),
    (Format::R32_SFLOAT, &[Float]),
    (Format::R32G32_SFLOAT, &[Float; 2]),
    (Format::R32G32B32A32_SFLOAT, &[Float; 4]),
    (Format::R16_UNORM, &[Unorm(16); 1]),
    (Format::R16G16_UNORM, &[Unorm(16); 2]),
    (Format::R16G16B16A16_UNORM, &[Unorm(16); 4]),
    (Format::R8_SNORM, &[Snorm(8); 1]),
    (Format::R8G8_SNORM, &[Snorm(8); 2]),
    (Format::R8G8B8A8_SNORM, &[Snorm(8); 4]),
    (Format::R16_SNORM, &[Snorm(16); 1]),
    (Format::R16G16_SNORM, &[Snorm(16); 2]),
    (Format::R16G16B16A16_SNORM, &[Snorm(16); 4]),
    (Format::R8_UINT, &[Uint(8); 1]),
    (Format::R8G8_UINT, &[Uint(8); 2]),
    (Format::R8G8B8A8_UINT, &[Uint(8); 4]),
    (Format::R16_UINT, &[Uint(16); 1]),
    (Format::R16G16_UINT, &[Uint(16); 2]),
    (Format::R16G16B16A16_UINT, &[Uint(16); 4]),
    (Format::R32_UINT, &[Uint(32); 1]),
    (Format::R32G32_UINT, &[Uint(32); 2]),
    (Format::R32G32B32A32_UINT, &[Uint(32); 4]),
    (Format::R8_SINT, &[Sint(8); 1]),
    (Format::R8G8_SINT, &[Sint(8); 2]),
    (Format::R8G8B8A8_SINT, &[Sint(8); 4]),
    (Format::R16_SINT, &[Sint(16); 1]),
    (Format::R16G16_SINT, &[Sint(16); 2]),
    (Format::R16G16B16A16_SINT, &[Sint(16); 4]),
    (Format::R32_SINT, &[Sint(32); 1]),
    (Format::R32G32_SINT, &[Sint(32); 2]),
    (Format::R32G32B32A32_SINT, &[Sint(32); 4]),
    (Format::B10G11R11_UFLOAT_PACK32, &[Small(6, false), Small(6, false), Small(5, false)]),
    (Format::A2B10G10R10_UNORM_PACK32, &[Unorm(10), Unorm(10), Unorm(10), Unorm(2)]),
];
const DEPTHS: [(Format, &[Field]); 5] = [
    (Format::D16_UNORM, &[Unorm(16)]),
    (Format::X8_D24_UNORM_PACK32, &[Unorm(24)]),
    (Format::D24_UNORM_S8_UINT, &[Unorm(24)]),
    (Format::D32_SFLOAT, &[Depth]),
    (Format::D32_SFLOAT_S8_UINT, &[Depth]),
];
/// There are more pixels than codes of 11 bits.
const SIZE: [u32; 2] = [67, 31];
const PIXELS: usize = (SIZE[0] * SIZE[1]) as usize;

impl Field {
    fn bits(self) -> u32 {
        match self {
            Unorm(bits) | Snorm(bits) | Uint(bits) | Sint(bits) => bits,
            Srgb => 8,
            Small(fraction, signed) => fraction + 5 + u32::from(signed),
            Float | Depth => 32,
        }
    }

    fn is_integer(self) -> bool {
        matches!(self, Uint(_) | Sint(_))
    }

    fn largest(self) -> u32 {
        u32::MAX >> (32 - self.bits())
    }

    fn value(self, code: u32) -> f64 {
        let share = f64::from(code) / f64::from(self.largest());
        match self {
            Unorm(_) => share,
            Srgb if share <= 0.04045 => share / 12.92,
            Srgb => ((share + 0.055) / 1.055).powf(2.4),
            Small(bits, _) => {
                let fraction = f64::from(code % (1 << bits)) / f64::from(1 << bits);
                let size = match (code >> bits) as i32 % 32 {
                    0 => fraction * 2f64.powi(-14),
                    31 => {
                        if fraction == 0.0 {
                            f64::INFINITY
                        } else {
                            f64::NAN
                        }
                    }
                    exponent => (1.0 + fraction) * 2f64.powi(exponent - 15),
                };
                if code >> (bits + 5) == 1 { -size } else { size }
            }
            Float | Depth => f32::from_bits(code).into(),
            Uint(_) => code.into(),
            Sint(bits) => ((code << (32 - bits)) as i32 >> (32 - bits)).into(),
            Snorm(bits) => (Sint(bits).value(code) / f64::from(self.largest() / 2)).max(-1.0),
        }
    }

    /// Each in turn where they are few, and otherwise both ends and random ones.
    fn code(self, pixel: usize, channel: usize, rng: &mut fastrand::Rng) -> u32 {
        match self {
            _ if self.bits() <= 11 => (pixel + 77 * channel) as u32 & self.largest(),
            Depth => rng.f32().to_bits(),
            _ if pixel < 2 => pixel as u32 * self.largest(),
            _ => rng.u32(..=self.largest()),
        }
    }

    /// How far a value may be from the nearest f32, as a share of it. The device decodes 24 bits of depth itself.
    fn tolerance(self) -> f64 {
        f64::from(f32::EPSILON)
            * match self {
                Srgb => 4.0,
                Unorm(24) => 1.0,
                _ => 0.0,
            }
    }
}

/// The channel of the array that each field is.
fn channels(format: Format) -> [usize; 4] {
    if format!("{format:?}").starts_with("B8") { [2, 1, 0, 3] } else { [0, 1, 2, 3] }
}

fn texel_bytes(fields: &[Field]) -> usize {
    (fields.iter().map(|field| field.bits() as usize).sum::<usize>() / 8).next_power_of_two()
}

/// From the codes in the order of the array.
fn packed(format: Format, fields: &[Field], codes: &[u32]) -> Vec<u8> {
    let texel = |codes: &[u32]| {
        let each = fields.iter().zip(channels(format)).rev();
        each.fold(0u128, |higher, (field, channel)| {
            higher << field.bits() | u128::from(codes[channel])
        })
    };
    codes
        .chunks(fields.len())
        .flat_map(|codes| texel(codes).to_le_bytes().into_iter().take(texel_bytes(fields)))
        .collect()
}

fn unpacked(format: Format, fields: &[Field], bytes: &[u8]) -> Vec<u32> {
    let codes = |texel: &[u8]| {
        let (mut bits, mut codes) = (
            texel.iter().rfold(0u128, |higher, &byte| higher << 8 | u128::from(byte)),
            vec![0; fields.len()],
        );
        for (field, channel) in fields.iter().zip(channels(format)) {
            codes[channel] = bits as u32 & field.largest();
            bits >>= field.bits();
        }
        codes
    };
    bytes.chunks(texel_bytes(fields)).flat_map(codes).collect()
}

/// Whether the driver's stores of half floats are wrong, so that the library copies those.
pub(super) fn spoils_stored_halves(gpu: &vkarray::Context) -> bool {
    gpu.device().name().contains("SwiftShader")
}

fn offers(host: &Host, format: Format, feature: vk::FormatFeatureFlags) -> bool {
    // SAFETY: a query of the engine's own device.
    let offered = unsafe {
        host.engine.instance.get_physical_device_format_properties(host.engine.physical, format)
    };
    offered.optimal_tiling_features.contains(feature)
}

/// The formats that the device has, each with a layout that a host might keep it in.
fn formats(host: &Host) -> Vec<(vk::ImageCreateInfo<'static>, &'static [Field], ImageLayout)> {
    let has = |format| offers(host, format, vk::FormatFeatureFlags::SAMPLED_IMAGE);
    let colour = [
        ImageLayout::GENERAL,
        ImageLayout::SHADER_READ_ONLY_OPTIMAL,
        ImageLayout::TRANSFER_DST_OPTIMAL,
    ];
    let depth = [
        ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
        ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
    ];
    let colours = COLOURS
        .into_iter()
        .zip(colour.into_iter().cycle())
        .map(|pair| (pair, vk::ImageUsageFlags::empty()));
    let depths = DEPTHS
        .into_iter()
        .zip(depth.into_iter().cycle())
        .map(|pair| (pair, vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT));
    let (present, absent): (Vec<_>, Vec<_>) =
        colours.chain(depths).partition(|(((format, _), _), _)| has(*format));
    assert!(absent.len() <= 4, "only the 24-bit depths and the narrow sRGB formats are optional");
    let cases = present.into_iter().filter(|(((format, _), _), _)| sampled(format));
    cases
        .map(|(((format, fields), layout), usage)| {
            let info = described(format, SIZE);
            (info.usage(info.usage | usage), fields, layout)
        })
        .collect()
}

#[test]
fn every_format_is_read_as_the_specification_decodes_it() {
    let host = Host::new(|all| all);
    let (gpu, mut rng) = (host.adopt(), fastrand::Rng::with_seed(seed("formats")));
    for (info, fields, layout) in formats(&host) {
        let (format, count) = (info.format, fields.len());
        let codes: Vec<_> = (0..PIXELS * count)
            .map(|at| fields[at % count].code(at / count, at % count, &mut rng))
            .collect();
        let (image, bytes) =
            (host.engine.image(&info, layout).unwrap(), packed(format, fields, &codes));
        image.write([0, 0], &bytes).unwrap();
        let array = gpu.wrap_image(&image.lend(), 0, 0).unwrap();
        assert_eq!(array.shape(), [SIZE[1] as usize, SIZE[0] as usize, count]);
        // Whole pixels, and then a channel at a time.
        let planes = array.permute([2, 0, 1]).unwrap().copy().unwrap().permute([1, 2, 0]).unwrap();
        for values in [floats(&array), floats(&planes)] {
            for (at, (actual, &code)) in values.into_iter().zip(&codes).enumerate() {
                let field = fields[at % count];
                let nearest = if field.is_integer() {
                    field.value(code)
                } else {
                    f64::from(field.value(code) as f32)
                };
                let is_close = actual == nearest
                    || (actual - nearest).abs() <= field.tolerance() * nearest.abs();
                assert!(
                    is_close || (actual.is_nan() && nearest.is_nan()),
                    "{format:?}: code {code} is {actual}, not {nearest}"
                );
            }
        }
        assert_eq!(unpacked(format, fields, &image.read([0, 0], bytes.len()).unwrap()), codes);
    }
}

#[test]
fn every_format_is_written_with_the_nearest_code() {
    let host = Host::new(|all| all);
    let (gpu, mut rng) = (host.adopt(), fastrand::Rng::with_seed(seed("writes")));
    let special =
        [f32::NAN, f32::INFINITY, -f32::INFINITY, -0.0, 1.0, -0.3, 7.0, 65300.0, 1e30, 1e-30, 0.5];
    for (info, fields, layout) in formats(&host) {
        let (format, count) = (info.format, fields.len());
        // The value of a code, and values at, or just beside, the middle between it and the next.
        let value = |at: usize| {
            let field = fields[at % count];
            let code = field.code(at / count, at % count, &mut rng).min(field.largest() - 1);
            let middle = ((field.value(code) + field.value(code + 1)) / 2.0) as f32;
            let near = [field.value(code) as f32, middle, middle.next_up(), middle.next_down()]
                [rng.usize(..4)];
            special.get(at / count).copied().unwrap_or(near)
        };
        let values: Vec<f32> = (0..PIXELS * count).map(value).collect();
        let source = match fields[0] {
            Uint(_) | Sint(_) => {
                gpu.array(&Vec::from_iter(values.iter().map(|x| x.to_bits())), [values.len()])
            }
            _ => gpu.array(&values, [values.len()]),
        };
        let can_store = offers(&host, format, vk::FormatFeatureFlags::STORAGE_IMAGE)
            && channels(format)[0] == 0;
        let usages =
            [Some(info.usage), can_store.then_some(info.usage | vk::ImageUsageFlags::STORAGE)];
        for usage in usages.into_iter().flatten() {
            let image = host.engine.image(&info.usage(usage), layout).unwrap();
            let array = gpu.wrap_image(&image.lend(), 0, 0).unwrap();
            let source = source.as_ref().unwrap().reshape(array.shape()).unwrap();
            let before = gpu.counters();
            array.assign(source.cast(array.dtype())).and_then(|()| gpu.flush()).unwrap();
            let is_direct = (gpu.counters() - before).allocations == 0;
            let is_spoilt = spoils_stored_halves(&gpu) && matches!(fields[0], Small(..));
            assert_eq!(is_direct, usage != info.usage && !is_spoilt, "{format:?}");
            let codes = unpacked(
                format,
                fields,
                &image.read([0, 0], PIXELS * texel_bytes(fields)).unwrap(),
            );
            for (at, (code, &x)) in codes.into_iter().zip(&values).enumerate() {
                assert!(
                    is_nearest(fields[at % count], code, x),
                    "{format:?}, {usage:?}: {x:e} gave code {code}"
                );
            }
        }
    }
}

/// Depths outside [0, 1] are what `VK_EXT_depth_range_unrestricted` lets a host draw.
#[test]
fn writing_some_depths_keeps_the_bits_of_the_others() {
    let host = Host::new(|all| all);
    let mut info = described(Format::D32_SFLOAT, [4, 2]);
    info.usage |= vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
    let image = host.engine.image(&info, ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL).unwrap();
    let depths = [0.5f32, -3.0, 0.25, 700.0, 2.0, 1.5, -0.0, -1e-3];
    image.write([0, 0], bytemuck::cast_slice(&depths)).unwrap();
    let gpu = host.adopt();
    let array = gpu.wrap_image(&image.lend(), 0, 0).unwrap();
    let even_columns = array.slice(1, vkarray::Slice::from(..).step(2)).unwrap();
    even_columns.write(&[0.125f32, 9.0, -9.0, 0.75]).and_then(|()| gpu.flush()).unwrap();
    let written: Vec<f32> = bytemuck::pod_collect_to_vec(&image.read([0, 0], 32).unwrap());
    assert_eq!(written, [0.125, -3.0, 1.0, 700.0, 0.0, 1.5, 0.75, -1e-3]);
}

fn is_nearest(field: Field, code: u32, given: f32) -> bool {
    let (x, value) = (f64::from(given), field.value(code));
    let saturated = if x > 0.0 { x.min(1.0) } else { 0.0 };
    match field {
        Uint(_) | Sint(_) | Float => code == given.to_bits() & field.largest(),
        Snorm(bits) => {
            let clamped = if x.is_nan() { 0.0 } else { x.clamp(-1.0, 1.0) };
            (clamped * f64::from(field.largest() / 2) - Sint(bits).value(code)).abs() <= 0.5
        }
        Depth => value == saturated,
        Unorm(_) => (saturated * f64::from(field.largest()) - f64::from(code)).abs() <= 0.5,
        Srgb => {
            let curved = if saturated > 0.003_130_8 {
                1.055 * saturated.powf(1.0 / 2.4) - 0.055
            } else {
                12.92 * saturated
            };
            (curved * 255.0 - f64::from(code)).abs() <= 0.5001
        }
        Small(..) if x.is_nan() => value.is_nan(),
        Small(_, true) => code == u32::from(half::f16::from_f32(given).to_bits()),
        Small(..) if x <= 0.0 || x.is_infinite() => value == x.max(0.0),
        Small(..) => {
            let miss = |code: u32| (field.value(code) - x.min(1e6)).abs();
            let loses = |other| {
                miss(other) > miss(code) || (miss(other) == miss(code) && code.is_multiple_of(2))
            };
            value.is_finite() && (code == 0 || loses(code - 1)) && loses(code + 1)
        }
    }
}
