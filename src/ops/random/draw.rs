//! The expression of each distribution, and its elements on the host.
//!
//! Element i takes word i mod 4 of block i div 4. Where it needs more words, each comes from the block 2^62 further on.

use super::philox::{self, AT_MOST, DOUBLE_FRACTION, JOINED, PHILOX, SINGLE_FRACTION};
use crate::DType::{self, F32, F64, U32, U64};
use crate::extend::functions::{ADD, COS, LOG, MUL, SQRT};
use crate::extend::{Estimate, Input, Operand};
use crate::ops::common::number;
use crate::ops::reduce::epsilon;
use crate::{Error, Result, Scalar};
use std::f64::consts::TAU;

const FURTHER: u64 = 1 << 62;
/// The error of a normal value, in machine epsilons of the radius that it is a share of.
const NORMAL_ERROR: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Distribution {
    Bits,
    Uniform,
    Normal,
    /// From the first to before the second.
    Integers(i128, i128),
}

/// One array of random elements.
#[derive(Clone)]
pub(crate) struct Draw<'a> {
    pub(crate) shape: &'a [usize],
    /// An integer of one element.
    pub(crate) seed: Input,
    /// An integer of one element.
    pub(crate) stream: Input,
}

impl Distribution {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Bits => "random_bits",
            Self::Uniform => "uniform",
            Self::Normal => "normal",
            Self::Integers(..) => "integers",
        }
    }

    fn check(self, dtype: DType) -> Result<()> {
        let (is_right, wanted) = match self {
            Self::Bits => (dtype == U32, "u32"),
            Self::Uniform | Self::Normal => (dtype.is_float(), "floats"),
            Self::Integers(..) => (!dtype.is_float(), "integers or bool"),
        };
        if !is_right {
            return Err(Error::UnsupportedDType {
                operation: self.name().to_owned(),
                dtype,
                cause: format!("it gives {wanted}"),
            });
        }
        match self {
            Self::Integers(low, high) if low >= high => Err(Error::invalid(
                self.name(),
                format!("the range from {low} up to {high} is empty"),
            )),
            Self::Integers(low, high) => [low, high - 1]
                .into_iter()
                .try_for_each(|end| Scalar::Integer(end).fit(dtype).map(drop)),
            _ => Ok(()),
        }
    }

    /// The element at `index`, on the host.
    pub(super) fn element(self, index: u64, (seed, stream): (u64, u64), dtype: DType) -> Estimate {
        let word =
            |nth: u64| philox::block(index / 4 + nth * FURTHER, stream, seed)[index as usize % 4];
        let pair = |first: u64| u64::from(word(first)) << 32 | u64::from(word(first + 1));
        match self {
            Self::Bits => Estimate::exact(word(0)),
            Self::Uniform => Estimate::exact(philox::fraction(pair(0), dtype.float_format().0)),
            Self::Normal => {
                let real = dtype.arithmetic();
                let (size, half_step) = if real == F64 {
                    (pair(0), 2f64.powi(-65))
                } else {
                    (u64::from(word(0)) << 32, 2f64.powi(-33))
                };
                let rounded = |value: Scalar| value.cast(real).to_f64();
                let radius = (-2.0
                    * rounded((rounded(size.into()) * 2f64.powi(-64) + half_step).into()).ln())
                .sqrt();
                let turn = philox::fraction(pair(2), real.float_format().0);
                Estimate::within(radius * (TAU * turn).cos(), NORMAL_ERROR * epsilon(real) * radius)
            }
            Self::Integers(low, high) => {
                let most = (high - 1 - low) as u64;
                let rest = if needs_third_word(most) { word(2) } else { 0 };
                Estimate::exact(Scalar::Integer(
                    low + i128::from(philox::at_most(pair(0), rest, most)),
                ))
            }
        }
    }
}

/// To keep the bias of `most + 1` integers under 2^-32.
fn needs_third_word(most: u64) -> bool {
    most > u32::MAX.into()
}

impl Draw<'_> {
    pub(crate) fn elements(mut self, distribution: Distribution, dtype: DType) -> Result<Input> {
        distribution.check(dtype)?;
        let one_integer = |what: &str, given: Input| {
            let (dtype, shape) = (given.dtype(), given.shape());
            if dtype.is_float() || shape.iter().any(|&extent| extent != 1) {
                let cause = format!("a {what} is one integer, and not {dtype} {shape:?}");
                return Err(Error::invalid(distribution.name(), cause));
            }
            (0..shape.len()).try_fold(given, |given, _| given.index(0, 0))
        };
        self.seed = one_integer("seed", self.seed)?;
        self.stream = one_integer("stream", self.stream)?;
        let elements = match distribution {
            Distribution::Bits => self.word(0)?,
            Distribution::Uniform => self.fraction(0, dtype)?,
            Distribution::Normal => self.normal(dtype.arithmetic())?,
            Distribution::Integers(low, high) => {
                let most = (high - 1 - low) as u64;
                let rest = if needs_third_word(most) { self.word(2)? } else { number(0, U32) };
                Input::combined(
                    &ADD,
                    [
                        Input::combined(&AT_MOST, [self.pair(0)?, rest, number(most, U64)])?,
                        number(Scalar::Integer(low), U64),
                    ],
                )?
            }
        };
        Ok(if elements.dtype() == dtype { elements } else { elements.cast(dtype) })
    }

    fn word(&self, nth: u64) -> Result<Input> {
        let block = Input::from(Operand::counting_quads(self.shape)?);
        let block = if nth == 0 {
            block
        } else {
            Input::combined(&ADD, [block, number(nth * FURTHER, U64)])?
        };
        Input::combined(
            &PHILOX,
            [block, self.stream.clone(), self.seed.clone(), Operand::counting(self.shape)?.into()],
        )
    }

    /// That word above the next.
    fn pair(&self, first: u64) -> Result<Input> {
        Input::combined(&JOINED, [self.word(first)?, self.word(first + 1)?])
    }

    /// With no more digits than `dtype` has, so that none rounds up to 1.
    fn fraction(&self, first: u64, dtype: DType) -> Result<Input> {
        match dtype {
            F64 => Input::combined(&DOUBLE_FRACTION, [self.pair(first)?]),
            _ => Input::combined(
                &SINGLE_FRACTION,
                [self.word(first)?, number(dtype.float_format().0, U32)],
            ),
        }
    }

    /// By Box and Muller's method. Half a step keeps the logarithm finite, and all digits count in its tail.
    fn normal(&self, real: DType) -> Result<Input> {
        let (size, step) = if real == F32 {
            (self.word(0)?, 2f64.powi(-32))
        } else {
            (self.pair(0)?, 2f64.powi(-64))
        };
        let times = |x: Input, factor: f64| Input::combined(&MUL, [x, number(factor, real)]);
        let size =
            Input::combined(&ADD, [times(size.cast(real), step)?, number(step / 2.0, real)])?;
        let radius = Input::combined(&SQRT, [times(Input::combined(&LOG, [size])?, -2.0)?])?;
        Input::combined(
            &MUL,
            [radius, Input::combined(&COS, [times(self.fraction(2, real)?, TAU)?])?],
        )
    }
}
