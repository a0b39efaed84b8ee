//! One value on the host, and its conversions as the device makes them.

use super::DType;
use crate::error::{Error, Result};
use half::{bf16, f16};
use std::fmt;

/// A number on the host, wide enough for an element of any dtype.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A bool.
    Bool(bool),
    /// Any integer.
    Integer(i128),
    /// Any float.
    Float(f64),
}

/// The integer 0.
impl Default for Scalar {
    fn default() -> Self {
        Self::Integer(0)
    }
}

impl Scalar {
    /// The exact order of two numbers of any kinds, or None if one is NaN.
    #[inline(never)]
    pub(crate) fn exact_order(self, other: Self) -> Option<std::cmp::Ordering> {
        // Numbers that round to one f64 are equal, or else are both large integers.
        let rounded = self.to_f64().partial_cmp(&other.to_f64())?;
        Some(rounded.then(self.to_integer().cmp(&other.to_integer())))
    }

    /// The nearest f64.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            other => other.to_integer() as f64,
        }
    }

    /// The integer part, saturated; zero for NaN.
    #[inline(never)]
    pub fn to_integer(self) -> i128 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    /// Whether the value is not zero.
    pub fn to_bool(self) -> bool {
        self.to_f64() != 0.0
    }

    /// Converts as [`Array::cast`](crate::Array::cast) does.
    #[must_use]
    pub fn cast(self, dtype: DType) -> Self {
        match (self, dtype) {
            (_, DType::Bool) => Self::Bool(self.to_bool()),
            _ if dtype.is_float() => Self::Float(self.round_to(dtype)),
            (Self::Float(_), _) => {
                let range = dtype.integer_range();
                Self::Integer(self.to_integer().clamp(*range.start(), *range.end()))
            }
            _ => Self::from_bits(self.to_integer() as u64, dtype),
        }
    }

    /// Converts, but refuses to wrap or truncate into an integer type.
    ///
    /// # Errors
    /// [`Error::ScalarRange`].
    pub fn fit(self, dtype: DType) -> Result<Self> {
        let whole = self.to_integer();
        let exact = whole as f64 == self.to_f64();
        if dtype.is_float() || (exact && dtype.integer_range().contains(&whole)) {
            return Ok(self.cast(dtype));
        }
        Err(Error::ScalarRange { value: self.to_string(), dtype })
    }

    /// The element of `dtype` in the low bits of `bits`.
    pub(crate) fn from_bits(bits: u64, dtype: DType) -> Self {
        let unused = 64 - 8 * dtype.size();
        match dtype {
            DType::Bool => Self::Bool(bits as u8 != 0),
            DType::F16 => f16::from_bits(bits as u16).into(),
            DType::BF16 => bf16::from_bits(bits as u16).into(),
            DType::F32 => f32::from_bits(bits as u32).into(),
            DType::F64 => f64::from_bits(bits).into(),
            _ if dtype.is_signed_integer() => ((bits << unused) as i64 >> unused).into(),
            _ => (bits << unused >> unused).into(),
        }
    }

    /// The value cast to `dtype`, in the low bits; integers are sign-extended.
    pub(crate) fn to_bits(self, dtype: DType) -> u64 {
        let value = self.cast(dtype);
        match dtype {
            DType::F16 => f16::from_f32(value.to_f64() as f32).to_bits().into(),
            DType::BF16 => bf16::from_f32(value.to_f64() as f32).to_bits().into(),
            DType::F32 => (value.to_f64() as f32).to_bits().into(),
            DType::F64 => value.to_f64().to_bits(),
            _ => value.to_integer() as u64,
        }
    }

    /// The element of `dtype` that `bytes` hold.
    pub(crate) fn from_bytes(bytes: &[u8], dtype: DType) -> Self {
        Self::from_bits(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)), dtype)
    }

    /// The bytes of the value cast to `dtype`.
    pub(crate) fn to_bytes(self, dtype: DType) -> impl Iterator<Item = u8> {
        self.to_bits(dtype).to_le_bytes().into_iter().take(dtype.size())
    }

    /// The nearest value of the float type `dtype`. It rounds once, where going through a wider
    /// float would round twice.
    fn round_to(self, dtype: DType) -> f64 {
        let value = match self {
            Self::Integer(whole) if dtype != DType::F64 => {
                // The digits that f64 would drop are folded into a sticky bit, so that the one
                // rounding below still sees them.
                let size = whole.unsigned_abs();
                let dropped = (128 - size.leading_zeros()).saturating_sub(53);
                let sticky = u128::from(size.trailing_zeros() < dropped);
                ((size >> dropped | sticky) << dropped) as f64 * whole.signum() as f64
            }
            other => other.to_f64(),
        };
        match dtype {
            DType::F64 => value,
            DType::F32 => f64::from(value as f32),
            _ if !value.is_finite() || value == 0.0 => value,
            _ => {
                let (digits, lowest) = dtype.float_format();
                let step = libm::scalbn(1.0, libm::ilogb(value).max(lowest) + 1 - digits);
                let rounded = (value / step).round_ties_even() * step;
                let overflows = rounded.abs() >= libm::scalbn(1.0, 2 - lowest);
                if overflows { value * f64::INFINITY } else { rounded }
            }
        }
    }

    /// Prints an element of `dtype`. A float gets no more digits than it has, and an exponent unless it is of a middling size
    /// or a precision is given.
    pub(crate) fn fmt_as(self, dtype: DType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => fmt::Display::fmt(&value, f),
            Self::Integer(value) => fmt::Display::fmt(&value, f),
            Self::Float(value) if dtype == DType::F64 => fmt_float(value, f),
            Self::Float(value) => fmt_float(value as f32, f),
        }
    }
}

/// Prints a float as Python does, with an exponent below 1e-4 and from 1e16 on. `Debug` does that
/// too, but adds `.0` to a whole number, so `Display` prints the range in which there are such.
fn fmt_float<T>(value: T, f: &mut fmt::Formatter<'_>) -> fmt::Result
where
    T: Copy + Into<f64> + fmt::Debug + fmt::Display,
{
    if (1.0..1e16).contains(&value.into().abs()) || value.into() == 0.0 {
        fmt::Display::fmt(&value, f)
    } else {
        fmt::Debug::fmt(&value, f)
    }
}

/// A float below 1e-4 or from 1e16 on has an exponent, unless a precision is given.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DType::F64, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_rounds_once() {
        let above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        assert_eq!(Scalar::Float(above_a_tie).cast(DType::F16).to_f64(), 1.0 + 2f64.powi(-10));
        let whole = (1i128 << 60) + (1 << 36) + 1;
        assert_eq!(Scalar::Integer(whole).cast(DType::F32).to_f64(), f64::from(whole as f32));
        assert_eq!(Scalar::Float(65520.0).cast(DType::F16).to_f64(), f64::INFINITY);
        assert_eq!(Scalar::Float(65519.0).cast(DType::F16).to_f64(), 65504.0);
    }

    #[test]
    fn very_small_and_very_large_floats_print_with_an_exponent() {
        for text in [
            "5e-324",
            "-9.9e-5",
            "0.0001",
            "0.5",
            "-0",
            "3",
            "9007199254740992",
            "1e16",
            "-inf",
            "NaN",
        ] {
            assert_eq!(Scalar::Float(text.parse().unwrap()).to_string(), text);
        }
        let tiny = Scalar::Float(2e-5);
        assert_eq!(format!("{tiny:>6} {tiny:.6}"), "  2e-5 0.000020");
    }

    #[test]
    fn integers_wrap_and_floats_saturate() {
        assert_eq!(Scalar::Integer(200).cast(DType::I8), Scalar::Integer(-56));
        assert_eq!(Scalar::Float(200.5).cast(DType::I8), Scalar::Integer(127));
        assert_eq!(Scalar::Float(f64::NAN).cast(DType::U64), Scalar::Integer(0));
        assert!(Scalar::Integer(200).fit(DType::I8).is_err());
        assert!(Scalar::Float(0.5).fit(DType::I8).is_err());
    }
}
