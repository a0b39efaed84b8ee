//! The order of elements: described to the kernels as `glsl/order/keys.glsl` reads it, and computed on the host for the
//! references.

use super::sort::{BITS, DESCENDING, NAN_LAST};
use crate::extend::{Call, Estimate, Kernel, Shader};
use crate::ops::common::words;
use crate::{DType, Result, Scalar};
use std::cmp::Ordering;
pub(super) const DIGIT_BITS: u32 = 8;
pub(super) const DIGITS: usize = 1 << DIGIT_BITS;

/// How elements become unsigned keys, whose order is the one that is asked for.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub(super) dtype: DType,
    pub(super) descending: bool,
    pub(super) nan_last: bool,
    /// How many low bits of an element decide its order.
    pub(super) bits: u32,
}

impl Keys {
    pub(super) fn rising(dtype: DType) -> Self {
        Self { dtype, descending: false, nan_last: true, bits: width(dtype) }
    }

    /// The keys that put the best elements of a `top_k` first.
    pub(super) fn of_best(dtype: DType, smallest: bool, skip_nan: bool) -> Self {
        Self { descending: !smallest, nan_last: smallest || skip_nan, ..Self::rising(dtype) }
    }

    /// The keys of a call of a sort.
    pub(super) fn of(call: &Call<'_>) -> Self {
        let (dtype, options) = (call.input().dtype(), call.options());
        let (descending, all) = (DESCENDING.of(options), width(dtype));
        let bits = BITS.of(options).unwrap_or(all).min(all);
        Self { dtype, descending, nan_last: !descending || NAN_LAST.of(options), bits }
    }

    pub(super) fn mask(self) -> u64 {
        ((1u128 << self.bits) - 1) as u64
    }

    pub(super) fn kernel(self, shader: &'static Shader) -> Result<Kernel> {
        Kernel::linked(shader)?
            .constant("WIDE", self.dtype.size() == 8)?
            .constant("FLOAT", self.dtype.is_float())
    }

    /// A kernel's parameters: the words that describe the keys, and then its `own`.
    pub(super) fn params(self, own: &[u32]) -> Vec<u32> {
        let top_bit = 1u32 << ((width(self.dtype) - 1) % 32);
        let has_sign = self.dtype.is_float() || self.dtype.is_signed_integer();
        let infinity = top_bit - (top_bit >> exponent_bits(self.dtype));
        let all_if = |holds: bool| if holds { u32::MAX } else { 0 };
        let format =
            [top_bit & all_if(has_sign), infinity, all_if(self.descending), all_if(self.nan_last)];
        [&format[..], &words(self.mask()), own].concat()
    }

    /// The indices into `line`, which holds positions in `elements`, in the order that a stable sort leaves them in.
    pub(super) fn stable_order(self, elements: &[Estimate], line: &[usize]) -> Vec<usize> {
        let (is_masked, mask) = (self.bits < width(self.dtype), i128::from(self.mask()));
        let key = |&at: &usize| match elements[at].value() {
            value if is_masked => Scalar::Integer(value.to_integer() & mask),
            value => value,
        };
        let line: Vec<_> = line.iter().map(key).collect();
        let mut order: Vec<_> = (0..line.len()).collect();
        order.sort_by(|&a, &b| {
            let (a, b) = (line[a], line[b]);
            let keeps_nan_last = self.nan_last && (a.to_f64().is_nan() || b.to_f64().is_nan());
            if self.descending && !keeps_nan_last { in_order(b, a) } else { in_order(a, b) }
        });
        order
    }
}

/// The exact order of any two values. NaNs are equal, and above all else.
pub(crate) fn in_order(a: Scalar, b: Scalar) -> Ordering {
    a.exact_order(b).unwrap_or_else(|| a.to_f64().is_nan().cmp(&b.to_f64().is_nan()))
}

/// The width, the signedness and the exponent bits of `dtype`, packed as `glsl/order/exact_value.glsl` reads them.
pub(in crate::ops) fn format(dtype: DType) -> u32 {
    width(dtype) | u32::from(dtype.is_signed_integer()) << 7 | exponent_bits(dtype) << 8
}

fn width(dtype: DType) -> u32 {
    8 * dtype.size() as u32
}

fn exponent_bits(dtype: DType) -> u32 {
    if dtype.is_float() { width(dtype) - dtype.float_format().0 as u32 } else { 0 }
}
