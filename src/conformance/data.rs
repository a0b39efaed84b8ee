//! Generated elements.

use crate::dtype::{DType, Scalar};
use fastrand::Rng;

/// The values that an operation accepts in one of its inputs.
pub(crate) type Valid = std::ops::RangeInclusive<f64>;

/// The distribution of an operand's elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Data {
    SmallIntegers,
    /// Floats between -4 and 4, or integers of the whole range.
    Uniform,
    /// One value, whose rounding errors all lean the same way.
    Constant,
    /// Far from zero, beside their spread.
    Offset,
    /// A few elements, the first among them, dwarf the rest.
    Outliers,
    /// Large, with alternating signs, so that a sum is small beside its terms.
    Cancelling,
    /// Small integers among NaNs, infinities and both zeros, or the ends of an integer's range.
    Special,
    /// Like [`Self::Special`] for floats, but with many more NaNs, for calls that skip them.
    Gaps,
    /// Floats whose squares overflow, though their sums do not.
    Huge,
    /// Floats whose squares vanish, though no difference of two is subnormal.
    Tiny,
    /// Close to a large whole number, as timestamps are. Integers then have more digits than floats of their size, and
    /// the two cancel.
    Near(i64),
}

/// The byte that outputs are filled with before a call. As a float of any width it is finite and improbable, so it
/// is not mistaken for a NaN result.
pub(crate) const POISON: u8 = 0x5b;

/// The element of `dtype` whose bytes are all [`POISON`].
pub(crate) fn poison(dtype: DType) -> Scalar {
    Scalar::from_bytes(&[POISON; 8][..dtype.size()], dtype)
}

/// The bytes of `len` random elements within `valid`, or within a small range that suits most operations.
pub(crate) fn random_bytes(
    valid: Option<Valid>,
    dtype: DType,
    len: usize,
    rng: &mut Rng,
) -> Vec<u8> {
    let valid = valid.unwrap_or(if dtype.is_float() { 0.5..=1.5 } else { 0.0..=8.0 });
    (0..len).flat_map(|_| any_within(&valid, dtype, rng).to_bytes(dtype)).collect()
}

/// `value` if it is `valid`, and else another element of `dtype` that is.
pub(super) fn within(valid: &Valid, value: Scalar, dtype: DType, rng: &mut Rng) -> Scalar {
    if valid.contains(&value.to_f64()) { value } else { any_within(valid, dtype, rng) }
}

/// An element of `dtype`, drawn evenly from `valid`. A side without an end gets one near the other.
fn any_within(valid: &Valid, dtype: DType, rng: &mut Rng) -> Scalar {
    const OPEN_WIDTH: f64 = 8.0;
    let (low, high) = match (valid.start().is_finite(), valid.end().is_finite()) {
        (true, true) => (*valid.start(), *valid.end()),
        (true, false) => (*valid.start(), valid.start() + OPEN_WIDTH),
        (false, true) => (valid.end() - OPEN_WIDTH, *valid.end()),
        (false, false) => (-OPEN_WIDTH, OPEN_WIDTH),
    };
    if dtype.is_float() {
        return Scalar::Float(low + (high - low) * rng.f64()).cast(dtype);
    }
    let (lowest, highest) = dtype.integer_range().into_inner();
    let low = (low.ceil() as i128).clamp(lowest, highest);
    Scalar::Integer(rng.i128(low..=(high.floor() as i128).clamp(low, highest))).cast(dtype)
}

impl Data {
    /// The distributions that suit any call.
    pub(super) const ALL: [Self; 7] = [
        Self::SmallIntegers,
        Self::Uniform,
        Self::Constant,
        Self::Offset,
        Self::Outliers,
        Self::Cancelling,
        Self::Special,
    ];

    /// The distributions that only some calls get.
    pub(super) const RARE: [Self; 5] =
        [Self::Gaps, Self::Huge, Self::Tiny, Self::NEAR_32_BITS, Self::NEAR_64_BITS];
    pub(super) const NEAR_32_BITS: Self = Self::Near(1_700_000_000);
    pub(super) const NEAR_64_BITS: Self = Self::Near(1_700_000_000_000_000_000);

    /// The elements, in words for a failure's report.
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::SmallIntegers => "small integers",
            Self::Uniform => "random values",
            Self::Constant => "one value",
            Self::Offset => "values far from zero",
            Self::Outliers => "values with outliers",
            Self::Cancelling => "values that cancel",
            Self::Special => "some NaNs, infinities or extremes",
            Self::Gaps => "many NaNs",
            Self::Huge => "huge values",
            Self::Tiny => "tiny values",
            Self::Near(_) => "large values close together",
        }
    }

    /// The element at `index` of `count`.
    pub(super) fn element(self, rng: &mut Rng, dtype: DType, index: usize, count: usize) -> Scalar {
        let rare = rng.usize(..count.clamp(3, 200)) == 0;
        let (lowest, highest) = dtype.integer_range().into_inner();
        let value = match self {
            Self::Near(centre) => {
                let whole = i128::from(centre) + rng.i128(-600..=600);
                let fraction = if dtype.is_float() { f64::from(rng.u8(..4)) / 4.0 } else { 0.0 };
                if fraction == 0.0 {
                    Scalar::Integer(whole)
                } else {
                    Scalar::Float(whole as f64 + fraction)
                }
            }
            Self::Uniform if dtype.is_float() => Scalar::Float(8.0 * rng.f64() - 4.0),
            Self::Constant if dtype.is_float() => Scalar::Float(0.1),
            Self::Offset if dtype.is_float() => {
                Scalar::Float(if dtype.size() == 2 { 30.0 } else { 1e4 } + rng.f64())
            }
            Self::Outliers if dtype.is_float() => {
                Scalar::Float(rng.f64() + if index == 0 || rare { 3e4 } else { 0.5 })
            }
            Self::Cancelling if dtype.is_float() => {
                Scalar::Float([1e3, -1e3][index % 2] + rng.f64())
            }
            Self::Huge | Self::Tiny if dtype.is_float() => {
                let [huge, tiny] = match dtype {
                    DType::F16 => [13, -12],
                    DType::F64 => [1000, -950],
                    _ => [104, -80],
                };
                let exponent = if self == Self::Huge { huge } else { tiny };
                // Some are far smaller than their neighbours, or are zero, so that a scale has to change on the way.
                let whole = f64::from(rng.i32(-1 << 22..1 << 22) >> [0, 0, 10, 31][rng.usize(..4)]);
                Scalar::Float(libm::scalbn(if whole == -1.0 { 0.0 } else { whole }, exponent - 20))
            }
            Self::Gaps if dtype.is_float() && rng.u8(..4) == 0 => Scalar::Float(f64::NAN),
            Self::Special | Self::Gaps if dtype.is_float() && rare => Scalar::Float(
                [f64::NAN, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0][rng.usize(..5)],
            ),
            Self::Uniform => Scalar::Integer(rng.i128(lowest..=highest)),
            Self::Constant => Scalar::Integer(1),
            Self::Offset => Scalar::Integer(highest - rng.i128(0..=highest.min(9))),
            Self::Outliers | Self::Special if rare => {
                Scalar::Integer(if rng.bool() { lowest } else { highest })
            }
            _ => Scalar::Integer(rng.i128(lowest.max(-5)..=highest.min(5))),
        };
        value.cast(dtype)
    }
}
