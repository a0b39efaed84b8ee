//! Tells the kernels how elements become keys, as `glsl/order/keys.glsl` reads it.

use super::BITS;
use super::sort::{DESCENDING, NAN_LAST};
use crate::extend::{Kernel, Options, Shader};
use crate::ops::common::words;
use crate::{DType, Result};

pub(super) const DIGIT_BITS: u32 = 8;
pub(super) const DIGITS: usize = 1 << DIGIT_BITS;

#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub(super) dtype: DType,
    pub(super) descending: bool,
    pub(super) nan_last: bool,
    /// The low bits that matter.
    pub(super) bits: u32,
}

impl Keys {
    pub(super) fn rising(dtype: DType) -> Self {
        Self { dtype, descending: false, nan_last: true, bits: width(dtype) }
    }

    /// As a sort with these options orders them.
    pub(super) fn of(dtype: DType, options: &Options) -> Self {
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

    /// Those that describe the keys, and then the kernel's `own`.
    pub(super) fn params(self, own: &[u32]) -> Vec<u32> {
        let top_bit = 1u32 << ((width(self.dtype) - 1) % 32);
        let has_sign = self.dtype.is_float() || self.dtype.is_signed_integer();
        let infinity = top_bit - (top_bit >> exponent_bits(self.dtype));
        let all_if = |holds: bool| if holds { u32::MAX } else { 0 };
        let format =
            [top_bit & all_if(has_sign), infinity, all_if(self.descending), all_if(self.nan_last)];
        [&format[..], &words(self.mask()), own].concat()
    }
}

/// As `glsl/order/exact_value.glsl` takes it.
pub(in crate::ops) fn format(dtype: DType) -> u32 {
    width(dtype) | u32::from(dtype.is_signed_integer()) << 7 | exponent_bits(dtype) << 8
}

fn width(dtype: DType) -> u32 {
    8 * dtype.size() as u32
}

fn exponent_bits(dtype: DType) -> u32 {
    if dtype.is_float() { width(dtype) - dtype.float_format().0 as u32 } else { 0 }
}
