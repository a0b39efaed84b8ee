//! Every cast, bit for bit, on a device with no 64-bit arithmetic. The expected values are Rust's
//! own `as`, and for half floats a search of all their values.

use crate::support::{read, restricted, sampled};
use vkarray::{DType, Scalar, bf16, f16};

/// Random bits, and values at and beside every power of two and every tie of a narrower float.
fn inputs(dtype: DType) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(7);
    let bits = 8 * dtype.size() as u32;
    let mut patterns: Vec<u64> = if bits <= 16 {
        (0..1 << bits).collect()
    } else {
        (0..3000).map(|_| rng.u64(..) >> rng.u32(..40)).collect()
    };
    for power in (-160..140).filter(|_| bits > 16) {
        for tie in [8, 11, 24, 53, 200] {
            let exact = match dtype {
                DType::F32 => {
                    (((1.0 + 2f64.powi(-tie)) * 2f64.powi(power)) as f32).to_bits().into()
                }
                DType::F64 => ((1.0 + 2f64.powi(-tie)) * 2f64.powi(power)).to_bits(),
                _ => (2f64.powi(power) as u64).wrapping_add(2f64.powi(power - tie) as u64),
            };
            let negate =
                |x: u64| if dtype.is_float() { x ^ 1 << (bits - 1) } else { x.wrapping_neg() };
            patterns.extend(
                [exact.wrapping_sub(1), exact, exact.wrapping_add(1)]
                    .into_iter()
                    .flat_map(|x| [x, negate(x)]),
            );
        }
    }
    patterns.extend([f64::INFINITY.to_bits(), f64::NAN.to_bits(), f64::MAX.to_bits()]);
    patterns
        .into_iter()
        .flat_map(|pattern| pattern.to_le_bytes().into_iter().take(dtype.size()))
        .collect()
}

/// The nearest of `values`, which rise to infinity; of two as near, the even one.
fn nearest(values: &[f64], x: Scalar) -> f64 {
    let size = x.to_f64().abs();
    let above = values.partition_point(|&value| value < size).clamp(1, values.len() - 1);
    let gap = if values[above].is_finite() {
        values[above] - values[above - 1]
    } else {
        values[above - 1] - values[above - 2]
    };
    let middle = values[above - 1] + gap / 2.0;
    let side = match x {
        Scalar::Integer(whole) if middle.fract() == 0.0 => {
            whole.abs().partial_cmp(&(middle as i128))
        }
        _ => size.partial_cmp(&middle),
    };
    side.map_or(f64::NAN, |side| {
        values[above - usize::from(side.is_lt() || (side.is_eq() && above % 2 == 1))]
            .copysign(x.to_f64())
    })
}

fn expected(x: Scalar, to: DType, halves: &[Vec<f64>; 2]) -> Scalar {
    macro_rules! cast {
        ($type:ty) => {
            match x {
                Scalar::Float(x) => (x as $type).into(),
                other => (other.to_integer() as $type).into(),
            }
        };
    }
    match to {
        DType::Bool => (x.to_f64() != 0.0).into(),
        DType::I8 => cast!(i8),
        DType::I16 => cast!(i16),
        DType::I32 => cast!(i32),
        DType::I64 => cast!(i64),
        DType::U8 => cast!(u8),
        DType::U16 => cast!(u16),
        DType::U32 => cast!(u32),
        DType::U64 => cast!(u64),
        DType::F32 => cast!(f32),
        DType::F64 => cast!(f64),
        half => nearest(&halves[usize::from(half == DType::BF16)], x).into(),
    }
}

#[test]
fn every_cast_is_exact_or_rounded_once() {
    let gpu = restricted(|r| r.without_float64());
    let halves = [
        (0..=0x7c00).map(|b| f16::from_bits(b).to_f64()).collect(),
        (0..=0x7f80).map(|b| bf16::from_bits(b).to_f64()).collect(),
    ];
    for from in DType::all() {
        let bytes = inputs(from);
        let x = gpu.array_from_bytes(&bytes, [bytes.len() / from.size()], from).unwrap();
        let values = x.to_scalars().unwrap();
        for to in DType::all().filter(|&to| sampled((from, to))) {
            for (&value, actual) in
                values.iter().zip(x.cast(to).eval().unwrap().to_scalars().unwrap())
            {
                let expected = format!("{:?}", expected(value, to, &halves));
                assert_eq!(format!("{actual:?}"), expected, "{value:?} from {from} to {to}");
                assert_eq!(
                    format!("{:?}", value.cast(to)),
                    expected,
                    "{value:?} to {to} on the host"
                );
            }
        }
    }
}

#[test]
fn half_floats_are_rounded_when_stored_or_cast_and_not_between_steps() {
    let gpu = restricted(|r| r);
    let x = gpu.vector(&[f16::from_f32(2048.0)]);
    assert_eq!(read::<f16>((&x + 1 - 2048).eval()), [f16::ONE]);
    assert_eq!(read::<f16>(((&x + 1).cast(DType::F16) - 2048).eval()), [f16::ZERO]);
}
