//! Integers keep their digits where they meet floats.

use crate::ops::reduce::exact::{self, Format};
use crate::support::{Gpu, assert_same, floats, gpu, read, sampled, seed, thinned};
use fastrand::Rng;
use num_bigint::BigInt;
use num_rational::BigRational;
use vkarray::DType::{self, BF16, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use vkarray::autodiff::grad;
use vkarray::conformance::Check;
use vkarray::{
    Array, Bins, Combine, Error, Expr, Quantile, QuantileMethod, QuantileSearch, Reduce, Scalar,
    Scan, number,
};

/// A time in nanoseconds. The f64s around it are 256 apart.
const T: i64 = 1_700_000_000_000_000_000;

fn after_t(gpu: &Gpu, steps: &[i64]) -> Array {
    gpu.vector(&steps.iter().map(|step| T + step).collect::<Vec<_>>())
}

#[test]
fn a_float_made_of_integers_is_f64_beside_f64() {
    let gpu = gpu();
    let (zero, mask, one) = (gpu.vector(&[0f64]), gpu.vector(&[true]), gpu.vector(&[1]));
    assert_eq!(read::<f64>((&zero + &mask * 0.1).eval()), [0.1]);
    assert_eq!(read::<f64>(((&one / 3).sqrt() - &zero).eval()), [(1f64 / 3.0).sqrt()]);
    assert_eq!(read::<f64>((&zero + number(1.0) / 3).eval()), [1.0 / 3.0]);
    assert_eq!(read::<bool>(gpu.vector(&[0.1f64]).equal(&mask * 0.1).eval()), [true]);
    let tenth = &mask * 0.1;
    assert_eq!(read::<f64>((&zero + tenth.take(0, gpu.vector(&[0])).flip(0)).eval()), [0.1]);
    assert_eq!(read::<f64>(gpu.vector(&[1f64]).dot(&tenth, 0)), [0.1]);
    assert_eq!(read::<f64>(gpu.vector(&[1f64]).sum(Reduce::all().weights(&tenth))), [0.1]);
    assert_eq!(read::<f64>(zero.scatter(0, gpu.vector(&[0]), &tenth, Combine::Replace)), [0.1]);
    assert_eq!(read::<f64>(grad(&zero, |x| (x * &tenth).sum(..))), [0.1]);
    assert_eq!(read::<f64>(gpu.vector(&[1f64]).matmul(&tenth)), [0.1]);
    assert_eq!(read::<f64>(gpu.concat(0, [Expr::from(&zero), tenth])), [0.0, 0.1]);
}

#[test]
fn a_float_made_of_integers_is_f64_by_a_cast_or_in_an_f64_output() {
    let gpu = gpu();
    let tenth = gpu.vector(&[true]) * 0.1;
    assert_eq!(read::<f64>(tenth.cast(F64).eval()), [0.1]);
    assert_eq!(read::<f64>(tenth.sum(Reduce::all().dtype(F64))), [0.1]);
    assert_eq!(read::<f64>(tenth.cumsum(Scan::along(0).dtype(F64))), [0.1]);
    assert_eq!(
        read::<f64>(tenth.partial(Reduce::all().dtype(F64)).and_then(|partial| partial.sum())),
        [0.1]
    );
    type Write<'a> = &'a dyn Fn(&Array) -> vkarray::Result<()>;
    let writes: [Write<'_>; 6] = [
        &|out| tenth.eval_into(out),
        &|out| out.assign(&tenth),
        &|out| out.add_in_place(&tenth),
        &|out| gpu.eval_all_into([tenth.clone()], [out]),
        &|out| tenth.sum_into(Reduce::all().keepdims(), out),
        &|out| gpu.request("div").operand(gpu.vector(&[1])).operand(10).run_into(out),
    ];
    for (case, write) in writes.into_iter().enumerate() {
        let out = gpu.vector(&[0f64]);
        write(&out).unwrap_or_else(|error| panic!("case {case}: {error}"));
        assert_eq!(floats(&out), [0.1], "case {case}");
    }
}

#[test]
fn each_use_settles_the_width_of_a_float_made_of_integers() {
    let gpu = gpu();
    let (zero, tenth, narrow) = (gpu.vector(&[0f64]), gpu.vector(&[true]) * 0.1, f64::from(0.1f32));
    assert_eq!(tenth.dtype(), Ok(F32));
    assert_eq!(read::<f32>(tenth.eval()), [0.1]);
    let both = (&zero + &tenth) - (gpu.vector(&[0f32]) + &tenth);
    assert_eq!(read::<f64>(both.eval()), [0.1 - narrow]);
    assert_eq!(read::<f64>((&zero + tenth.cast(F32)).eval()), [narrow]);
    assert_eq!(read::<f64>((&zero + tenth.eval().unwrap()).eval()), [narrow]);
}

#[test]
fn an_integer_is_not_rounded_before_it_cancels() {
    let gpu = gpu();
    for dtype in [I32, I64] {
        let x =
            gpu.vector(&[1_700_000_001, 1_700_000_020, 1_700_000_050]).cast(dtype).eval().unwrap();
        assert_eq!(read::<f32>((&x - 1.7e9).eval()), [1.0, 20.0, 50.0]);
        assert_eq!(read::<f32>((gpu.vector(&[-1.7e9f32]) + &x).eval()), [1.0, 20.0, 50.0]);
        assert_eq!(read::<f32>((&x - 1_700_000_000.5).eval()), [0.5, 19.5, 49.5]);
        assert_eq!(read::<f32>((&x % 100.0).eval()), [1.0, 20.0, 50.0]);
        assert_eq!(read::<f32>((&x - 1.7e9).sum(..)), [71.0]);
    }
    assert_eq!(read::<f32>(gpu.vector(&[1_699_999_999]).floor_div(1e8).eval()), [16.0]);
    assert_eq!(read::<f32>((gpu.vector(&[1.7e9f32]) - 1_700_000_001).eval()), [-1.0]);
    let x = after_t(&gpu, &[-2, 2]);
    assert_eq!(read::<f64>((&x - x.mean(..).unwrap()).eval()), [-2.0, 2.0]);
}

#[test]
fn an_integer_beside_an_infinity_a_nan_or_a_zero_gives_what_a_float_would() {
    const INF: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    let gpu = gpu();
    for (integer, float) in [(I32, F32), (I64, F64)] {
        let n = gpu.vector(&[7, -7, 7, 7, 0, 0]).cast(integer).eval().unwrap();
        let x = gpu.vector(&[INF, INF, NAN, 0.0, -0.0, -2.0]).cast(float).eval().unwrap();
        assert_same((&n + &x).eval(), &[INF, INF, NAN, 7.0, 0.0, -2.0]);
        assert_same((&x - &n).eval(), &[INF, INF, NAN, -7.0, -0.0, -2.0]);
        assert_same((&n % &x).eval(), &[7.0, INF, NAN, NAN, NAN, -0.0]);
        assert_same(n.floor_div(&x).eval(), &[0.0, -1.0, NAN, INF, NAN, -0.0]);
    }
}

/// An integer of `dtype`, often with runs of equal digits, which make ties and long carries.
fn awkward_integer(rng: &mut Rng, dtype: DType) -> Scalar {
    let bits = match rng.u8(..4) {
        0 => rng.u64(..) << rng.u32(..64),
        1 => rng.u64(..) >> rng.u32(..64),
        2 => (rng.u64(..) << rng.u32(..64)).wrapping_add_signed(rng.i64(-1..2)),
        _ => rng.u64(..),
    };
    Scalar::Integer((bits >> (64 - 8 * dtype.size())).max(1).into()).cast(dtype)
}

/// A float of `dtype` that nearly cancels `integer`, that is about half of a last digit of it, or of any size.
fn awkward_float(rng: &mut Rng, integer: Scalar, dtype: DType) -> Scalar {
    let (digits, binades) = if dtype == F32 { (24, 50) } else { (53, 900) };
    let size = match rng.u8(..5) {
        0 => integer.to_f64() * (1.0 + f64::from(rng.i32(-3..4)) * 2f64.powi(1 - digits)),
        1 => 2f64.powi(integer.to_f64().abs().log2() as i32 - digits + rng.i32(-1..2)),
        2 => f64::from(rng.i32(1..1000)) / 8.0,
        3 => (1.0 + rng.f64()) * 2f64.powi(rng.i32(-binades..binades)),
        _ => (1.0 + rng.f64()) * 2f64.powi(rng.i32(-10..70)),
    };
    Scalar::Float(if rng.bool() { size } else { -size }).cast(dtype)
}

fn upload(gpu: &Gpu, values: &[Scalar], dtype: DType) -> Array {
    let array = match dtype {
        F32 => gpu.vector(&Vec::from_iter(values.iter().map(|x| x.to_f64() as f32))),
        F64 => gpu.vector(&Vec::from_iter(values.iter().map(|x| x.to_f64()))),
        _ => gpu.vector(&Vec::from_iter(values.iter().map(|x| x.to_integer() as u64))),
    };
    array.cast(dtype).eval().unwrap()
}

fn rational(x: Scalar) -> BigRational {
    match x {
        Scalar::Float(x) => BigRational::from_float(x).unwrap(),
        _ => BigInt::from(x.to_integer()).into(),
    }
}

fn assert_rounded_once(integer: DType, format: Format) {
    type Exact = fn(BigRational, BigRational) -> BigRational;
    const OPERATIONS: [(&str, Exact); 4] = [
        ("add", |a, b| a + b),
        ("sub", |a, b| a - b),
        ("rem", |a, b| &a - (&a / &b).floor() * b),
        ("floor_div", |a, b| (a / b).floor()),
    ];
    let (gpu, float, mut rng) =
        (gpu(), format.0, Rng::with_seed(seed(("mixed", integer, format.0))));
    let integers: Vec<_> = (0..500).map(|_| awkward_integer(&mut rng, integer)).collect();
    let reals: Vec<_> = integers.iter().map(|&n| awkward_float(&mut rng, n, float)).collect();
    let sides =
        [(upload(&gpu, &integers, integer), integers), (upload(&gpu, &reals, float), reals)];
    for ((name, exact), first) in itertools::iproduct!(OPERATIONS, 0..2) {
        if !sampled((name, first, integer, float)) {
            continue;
        }
        let ((x, left), (y, right)) = (&sides[first], &sides[1 - first]);
        let result = gpu.request(name).operand(x).operand(y).run().unwrap();
        let values = floats(&result);
        for (at, bits) in format.download(&result).into_iter().enumerate() {
            let (a, b, value) = (left[at], right[at], values[at]);
            let truth = exact(rational(a), rational(b));
            let is_right = if *truth.numer() == BigInt::ZERO {
                value == 0.0
            } else {
                format.is_nearest(bits, &(truth * format.one()), 1)
            };
            assert!(is_right, "{name} of {a:?} and {b:?} is {value:e} in {float}");
        }
    }
}

#[test]
fn arithmetic_of_an_integer_and_an_f32_is_rounded_once() {
    for integer in [I32, U32, I64, U64] {
        assert_rounded_once(integer, exact::F32);
    }
}

#[test]
fn arithmetic_of_an_integer_and_an_f64_is_rounded_once() {
    for integer in [I64, U64] {
        assert_rounded_once(integer, exact::F64);
    }
}

#[test]
fn an_integer_does_not_overflow_a_half_float() {
    let gpu = gpu();
    let halves = gpu.vector(&[0.5f32; 2]).cast(F16).eval().unwrap();
    assert_eq!(
        read::<f32>((gpu.vector(&[100_000, 70_000]) + &halves).eval()),
        [100_000.5, 70_000.5]
    );
    for half in [F16, BF16] {
        let product = |integer| (halves.cast(integer) * halves.cast(half)).dtype().unwrap();
        assert_eq!([DType::Bool, I8, U8].map(product), [half; 3]);
        assert_eq!([I16, U16, I32, U64].map(product), [F32; 4]);
    }
}

#[test]
fn the_edges_of_half_floats_are_f32() {
    let (counts, edges) = gpu().vector(&[2048, 2050, 2052]).cast(F16).histogram(4).unwrap();
    assert_eq!(read::<i64>(Ok(counts)), [1, 0, 1, 1]);
    assert_eq!(read::<f32>(Ok(edges)), [2048.0, 2049.0, 2050.0, 2051.0, 2052.0]);
}

#[test]
fn large_integers_are_binned_exactly() {
    let gpu = gpu();
    let (x, given) = (after_t(&gpu, &[1, 2, 3, 4]), after_t(&gpu, &[0, 3, 6]));
    let (counts, edges) = x.histogram(Bins::between(&given)).unwrap();
    assert_eq!(read::<i64>(Ok(counts)), [2, 2]);
    assert_eq!(read::<i64>(Ok(edges)), [T, T + 3, T + 6]);

    let x = after_t(&gpu, &[-1, 0, 255, 256, 512, 513]);
    let counts = x.histogram(Bins::even(2).range(T as f64, (T + 512) as f64)).unwrap().0;
    assert_eq!(read::<i64>(Ok(counts)), [2, 2]);
}

/// The edges must rise and leave no element out, and the counts must be right for them.
#[track_caller]
fn assert_covers(gpu: &Gpu, elements: &[Scalar], dtype: DType, bins: usize) {
    let (counts, edges) = upload(gpu, elements, dtype).histogram(bins).unwrap();
    let case = format!("{bins} bins of {dtype} {elements:?}, with the edges {edges}");
    let edges: Vec<_> = edges.to_scalars().unwrap().into_iter().map(rational).collect();
    assert!(edges.is_sorted_by(|a, b| a < b), "{case}");
    let mut expected = vec![0; bins];
    for x in elements.iter().copied().map(rational) {
        assert!(edges[0] <= x && x <= edges[bins], "{case}");
        expected[edges[1..bins].partition_point(|edge| *edge <= x)] += 1;
    }
    assert_eq!(read::<i64>(Ok(counts)), expected, "{case}");
}

#[test]
fn one_large_value_gets_rising_edges_around_it() {
    let gpu = gpu();
    for value in [0.0, 0.5, 5.0, 3e9, -3e9, 16_777_216.0, f32::MAX, f32::MIN] {
        assert_covers(&gpu, &[value.into(); 3], F32, 4);
    }
    for (value, dtype) in [(f64::MAX.into(), F64), (u64::MAX.into(), U64), (i64::MIN.into(), I64)] {
        if sampled(("one value", dtype)) {
            assert_covers(&gpu, &[value; 3], dtype, 4);
        }
    }
}

#[test]
fn the_edges_of_a_narrow_range_rise_and_lose_no_element() {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed("narrow ranges")));
    for dtype in [F32, F64, I64, U64].repeat(40).into_iter().filter(|dtype| sampled(dtype)) {
        let (start, width) =
            (awkward_integer(&mut rng, if dtype == U64 { U64 } else { I64 }), 1 << rng.u32(..12));
        let scale = 2f64.powi(rng.i32(-60..60));
        let mut element = || match (dtype, rng.u32(..width)) {
            (F32, step) => {
                f32::from_bits(((start.to_f64() * scale) as f32).to_bits() + step).into()
            }
            (F64, step) => {
                f64::from_bits((start.to_f64() * scale).to_bits() + u64::from(step)).into()
            }
            (_, step) => Scalar::Integer(start.to_integer() ^ i128::from(step)),
        };
        let elements = [(); 12].map(|()| element());
        assert_covers(&gpu, &elements, dtype, [4, 37][rng.usize(..2)]);
    }
}

#[test]
fn a_quantile_that_picks_an_element_does_not_change_it() {
    use QuantileMethod::{ClosestObservation, Higher, InvertedCdf, Linear, Lower, Nearest};
    let gpu = gpu();
    let (x, half) = (after_t(&gpu, &[3, 1, 4, 2]), |method| Quantile::at(0.5).method(method));
    for (method, step) in
        [(Lower, 2), (Higher, 3), (Nearest, 3), (InvertedCdf, 2), (ClosestObservation, 2)]
    {
        assert_eq!(read::<i64>(x.quantile(half(method), ..)), [T + step], "{method:?}");
    }
    let long = x.broadcast_to([1000, 4]).unwrap().cast(U64);
    assert_eq!(read::<u64>(long.quantile(half(Lower), ..)), [T as u64 + 2]);

    let mut search = QuantileSearch::new(half(Lower), ..);
    let found = std::iter::repeat_with(|| search.add(&x).and_then(|()| search.end_pass()))
        .find_map(Result::transpose);
    assert_eq!(read::<i64>(found.unwrap()), [T + 2]);

    // These may lie between two elements, or have none and be NaN, or fit an f64.
    assert_eq!(read::<f64>(x.quantile(half(Linear), ..)), [T as f64]);
    assert_same(x.quantile(half(Lower), Reduce::all().mask(x.less(0))), &[f64::NAN]);
    assert_eq!(read::<f64>(gpu.vector(&[1, 2]).quantile(half(Lower), ..)), [1.0]);
    let of_none = gpu.zeros([0], I64).unwrap().quantile(half(Lower), ..);
    assert!(matches!(of_none, Err(Error::EmptyReduction { .. })));
}

#[test]
fn the_kit_agrees_on_large_integers_beside_floats() {
    let gpu = gpu();
    let pairs = [[I32, F32], [I64, F64], [U64, F32]];
    let all = itertools::iproduct!(["sub", "rem", "histogram", "quantile"], pairs);
    for (operation, dtypes) in all.filter(|key| thinned(3, key)) {
        let check = Check::new(operation).dtypes(&dtypes).cases(2).seed(seed((operation, dtypes)));
        check.run(&gpu).unwrap_or_else(|failure| panic!("{failure}"));
    }
}

#[test]
fn a_float_made_of_integers_is_added_to_partial_statistics_of_f64_as_f64() {
    let gpu = gpu();
    let mut partial = gpu.vector(&[0.0f64]).partial(0).unwrap();
    partial.add(gpu.vector(&[true]) * 0.1).unwrap();
    assert_eq!(partial.sum().unwrap().item::<f64>(), Ok(0.1));
}
