//! Element types, and the rules for mixing them.

mod element;
mod scalar;
mod texel;

pub use element::Element;
pub use scalar::Scalar;
pub(crate) use texel::{Encoding, Stack, Texel};

use crate::error::{Error, Result};
use std::{fmt, ops::RangeInclusive, str::FromStr};

/// The type of an array's elements. Every device can store, copy and cast all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are named after their Rust types")]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

use DType::{BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

impl DType {
    /// The names of all dtypes, in the order of the variants.
    pub(crate) const NAMES: &[&str] = &[
        "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64",
    ];

    /// All dtypes.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64].into_iter()
    }

    /// The name that [`FromStr`] takes, such as `f32`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Bytes per element.
    pub fn size(self) -> usize {
        match self {
            Bool | I8 | U8 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
        }
    }

    /// Whether this is one of the four float types.
    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    /// Whether this is a signed integer type.
    pub fn is_signed_integer(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64)
    }

    /// The dtype that values keep between operations: f32 for f16 and bf16, else this one.
    pub fn arithmetic(self) -> Self {
        if matches!(self, F16 | BF16) { F32 } else { self }
    }

    /// The dtype that two arrays are converted to when they meet. There is none for u64 with a
    /// signed integer. A half float holds only the integers of 8 bits, so it gives f32 with any other.
    pub fn promote(self, other: Self) -> Option<Self> {
        let wider = if self.size() >= other.size() { self } else { other };
        match (self, other) {
            (Bool, only) | (only, Bool) => Some(only),
            (F16, BF16) | (BF16, F16) => Some(F32),
            _ if self.is_float() != other.is_float() => {
                let (float, integer) = if self.is_float() { (self, other) } else { (other, self) };
                Some(if integer.size() > 1 { float.arithmetic() } else { float })
            }
            _ if self.is_signed_integer() == other.is_signed_integer() => Some(wider),
            _ => {
                let (signed, unsigned) =
                    if self.is_signed_integer() { (self, other) } else { (other, self) };
                let size = signed.size().max(2 * unsigned.size());
                [I16, I32, I64].into_iter().find(|dtype| dtype.size() == size)
            }
        }
    }

    /// The dtype among f32, f64, i64 and u64 that holds every value of this one.
    pub fn holder(self) -> Self {
        match self {
            _ if self.is_float() => self.arithmetic(),
            _ if self.is_signed_integer() => I64,
            _ => U64,
        }
    }

    /// The dtype of 32 or 64 bits in which a kernel holds a value of this one.
    pub(crate) fn register(self) -> Self {
        match self {
            Bool | U8 | U16 => U32,
            I8 | I16 => I32,
            other => other.arithmetic(),
        }
    }

    /// The range of an integer type, or of bool.
    pub(crate) fn integer_range(self) -> RangeInclusive<i128> {
        let bits = if self == Bool { 1 } else { 8 * self.size() };
        if self.is_signed_integer() {
            -(1 << (bits - 1))..=(1 << (bits - 1)) - 1
        } else {
            0..=(1 << bits) - 1
        }
    }

    /// The significant bits of a float type, and the exponent of its smallest normal value. Any
    /// other type gives those of f64.
    pub fn float_format(self) -> (i32, i32) {
        match self {
            F16 => (11, -14),
            BF16 => (8, -126),
            F32 => (24, -126),
            _ => (53, -1022),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::all().find(|dtype| dtype.name() == name);
        found.ok_or_else(|| Error::UnknownDType { name: name.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn promotion_follows_the_table() {
        let table = [
            (U8, I8, Some(I16)),
            (U16, I8, Some(I32)),
            (U32, I32, Some(I64)),
            (U8, I64, Some(I64)),
            (U8, U32, Some(U32)),
            (U64, I8, None),
            (F16, BF16, Some(F32)),
            (F16, F64, Some(F64)),
            (U8, F16, Some(F16)),
            (I16, BF16, Some(F32)),
            (I64, F16, Some(F32)),
            (Bool, I8, Some(I8)),
            (Bool, Bool, Some(Bool)),
        ];
        for (a, b, expected) in table {
            assert_eq!((a.promote(b), b.promote(a)), (expected, expected), "{a} with {b}");
        }
    }

    #[test]
    fn names_parse() {
        for dtype in DType::all() {
            assert_eq!(format!("{dtype:?}").to_lowercase().parse(), Ok(dtype));
        }
        assert!(matches!("c64".parse::<DType>(), Err(Error::UnknownDType { .. })));
    }
}
