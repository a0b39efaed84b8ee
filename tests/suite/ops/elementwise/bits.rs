//! The functions of bits, against Rust's own.

use crate::support::{gpu, read, restricted, sampled};
use vkarray::{DType, Error, Expr, bf16, f16};

macro_rules! check {
    ($gpu:ident: $($type:ty),*) => {$(
        if sampled(stringify!($type)) {
            let width = <$type>::BITS as $type;
            let edges = [0, 1, 5, width - 1, width, width + 1, 100, !0, !0 - 6, <$type>::MIN, <$type>::MAX, <$type>::MAX / 3];
            let pairs = || edges.into_iter().flat_map(|a| edges.map(|b| (a, b)));
            let (a, b): (Vec<_>, Vec<_>) = pairs().unzip();
            let (a, b) = ($gpu.vector(&a), $gpu.vector(&b));
            let results = $gpu.eval_all([&a & &b, &a | &b, &a ^ &b, a.bit_not(), &a << &b, &a >> &b, a.count_ones(), a.leading_zeros()]).unwrap();
            let expected = |(a, b): ($type, $type)| {
                let by = u32::try_from(b).unwrap_or(u32::MAX);
                let (left, right) = (a.checked_shl(by).unwrap_or(0), a.checked_shr(by).unwrap_or(a >> (width - 1) >> 1));
                [a & b, a | b, a ^ b, !a, left, right, a.count_ones() as $type, a.leading_zeros() as $type]
            };
            for (at, result) in results.iter().enumerate() {
                let expected: Vec<_> = pairs().map(|pair| expected(pair)[at]).collect();
                assert_eq!(result.to_vec::<$type>().unwrap(), expected, "function {at}");
            }
        }
    )*};
}

#[test]
fn every_integer_dtype_does_as_rust() {
    let gpu = gpu();
    check!(gpu: i8, i16, i32, i64, u8, u16, u32, u64);
}

#[test]
fn bools_stay_bool_and_logic_stays_logic() {
    let gpu = gpu();
    let (truths, x) = (gpu.vector(&[true, false]), gpu.vector(&[1u8, 6]));
    assert_eq!(
        ((&truths ^ true) | truths.bit_not() & &truths).to_vec::<bool>().unwrap(),
        [false, true]
    );
    assert_eq!(
        (x.xor(3).to_vec::<bool>().unwrap(), (&x ^ 3).to_vec::<u8>().unwrap()),
        (vec![false; 2], vec![2, 5])
    );
    // No such amount fits a u8.
    assert_eq!(((&x << -1) + (&x >> 300) + (1 << &x)).to_vec::<u8>().unwrap(), [2, 64]);
}

#[test]
fn a_bitcast_keeps_every_bit_and_fuses() {
    let gpu = restricted(|r| r.without_float64());
    let words = [0x7fa0_0001u32, 0x8000_0000, 1, 0xbf80_0000];
    let floats = gpu.vector(&words).bitcast(DType::F32).eval().unwrap();
    assert_eq!(
        floats.to_vec::<f32>().unwrap().into_iter().map(f32::to_bits).collect::<Vec<_>>(),
        words
    );
    let before = gpu.counters();
    assert_eq!((floats.bitcast(DType::I32) >> 31).to_vec::<i32>().unwrap(), [0, -1, 0, -1]);
    assert_eq!((gpu.counters() - before).dispatches, 1);

    let half = gpu.vector(&[f16::from_f32(-1.0)]);
    // The third is rounded to f16 before its bits are read.
    assert_eq!(
        (&half / 3).bitcast(DType::I16).cast(DType::I32).item::<i32>().unwrap(),
        i32::from(0xb555u16 as i16)
    );
    assert_eq!(
        half.bitcast(DType::I16).bitcast(DType::BF16).item::<bf16>().unwrap(),
        bf16::from_bits(0xbc00)
    );
    assert_eq!(
        read::<u64>(
            gpu.request("bitcast").operand(gpu.vector(&[-2.0f64])).parameter("to", "u64").run()
        ),
        [3 << 62]
    );
}

#[test]
fn floats_and_other_sizes_are_typed_errors() {
    let gpu = gpu();
    let (x, n) = (gpu.vector(&[1.0f32]), gpu.vector(&[1u32]));
    let refused: [Expr; 5] = [&x & 1, &n << &x, &n | 0.5, x.count_ones(), x.bitcast(DType::U64)];
    for expression in refused {
        assert!(matches!(
            expression.eval(),
            Err(Error::UnsupportedDType { dtype: DType::F32, .. })
        ));
    }
}
