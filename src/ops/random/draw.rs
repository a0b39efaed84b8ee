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

/// The distance between the blocks that give one element its words.
const FURTHER: u64 = 1 << 62;
/// The error of a normal value, in machine epsilons of the radius that it is a share of.
const NORMAL_ERROR: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Distribution {
    Bits,
    Uniform,
    Normal,
    /// The integers from the first number up to, and not including, the second.
    Integers(i128, i128),
}

/// The random words of one array. The seed and the stream have rank 0.
struct Draw<'a> {
    shape: &'a [usize],
    seed: Input,
    stream: Input,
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
            return Err(Error::unsupported(self.name(), dtype, format!("it gives {wanted}")));
        }
        let Self::Integers(low, high) = self else { return Ok(()) };
        if low >= high {
            let cause = format!("the range from {low} up to {high} is empty");
            return Err(Error::invalid(self.name(), cause));
        }
        [low, high - 1].into_iter().try_for_each(|end| Scalar::Integer(end).fit(dtype).map(drop))
    }

    /// The expression of an array of random elements. `key` is the seed and the stream, each an integer of one element.
    pub(super) fn elements(self, shape: &[usize], key: [Input; 2], dtype: DType) -> Result<Input> {
        self.check(dtype)?;
        let one_integer = |what: &str, given: Input| {
            let (dtype, shape) = (given.dtype(), given.shape());
            if dtype.is_float() || shape.iter().any(|&extent| extent != 1) {
                let cause = format!("a {what} is one integer, and not {dtype} {shape:?}");
                return Err(Error::invalid(self.name(), cause));
            }
            (0..shape.len()).try_fold(given, |given, _| given.index(0, 0))
        };
        let [seed, stream] = key;
        let (seed, stream) = (one_integer("seed", seed)?, one_integer("stream", stream)?);
        let draw = Draw { shape, seed, stream };
        let elements = match self {
            Self::Bits => draw.word(0)?,
            Self::Uniform => draw.fraction(0, dtype)?,
            Self::Normal => draw.normal(dtype.arithmetic())?,
            Self::Integers(low, high) => {
                let most = (high - 1 - low) as u64;
                let rest = if needs_third_word(most) { draw.word(2)? } else { number(0, U32) };
                let offset = Input::combined(&AT_MOST, [draw.pair(0)?, rest, number(most, U64)])?;
                Input::combined(&ADD, [offset, number(Scalar::Integer(low), U64)])?
            }
        };
        Ok(if elements.dtype() == dtype { elements } else { elements.cast(dtype) })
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
                let size = if real == F64 { pair(0) } else { word(0).into() };
                let rounded = |value: Scalar| value.cast(real).to_f64();
                let share = rounded((rounded(size.into()) * step(real) + step(real) / 2.0).into());
                let radius = (-2.0 * share.ln()).sqrt();
                let turn = philox::fraction(pair(2), real.float_format().0);
                Estimate::within(radius * (TAU * turn).cos(), NORMAL_ERROR * epsilon(real) * radius)
            }
            Self::Integers(low, high) => {
                let most = (high - 1 - low) as u64;
                let rest = if needs_third_word(most) { word(2) } else { 0 };
                let offset = philox::at_most(pair(0), rest, most);
                Estimate::exact(Scalar::Integer(low + i128::from(offset)))
            }
        }
    }
}

/// The spacing of the fractions that the radius of a normal value is made from, which have as many bits as `real`.
fn step(real: DType) -> f64 {
    2f64.powi(-8 * real.size() as i32)
}

/// Whether a choice among `most + 1` integers needs 96 random bits to keep its bias under 2^-32.
fn needs_third_word(most: u64) -> bool {
    most > u32::MAX.into()
}

impl Draw<'_> {
    /// The `nth` word of each element.
    fn word(&self, nth: u64) -> Result<Input> {
        let mut block = Input::from(Operand::counting_quads(self.shape)?);
        if nth > 0 {
            block = Input::combined(&ADD, [block, number(nth * FURTHER, U64)])?;
        }
        let index = Operand::counting(self.shape)?.into();
        Input::combined(&PHILOX, [block, self.stream.clone(), self.seed.clone(), index])
    }

    /// A u64 whose high half is word `first`, and whose low half is the next word.
    fn pair(&self, first: u64) -> Result<Input> {
        Input::combined(&JOINED, [self.word(first)?, self.word(first + 1)?])
    }

    /// A fraction from word `first` on. It has no more digits than `dtype`, so that none rounds up to 1.
    fn fraction(&self, first: u64, dtype: DType) -> Result<Input> {
        if dtype == F64 {
            return Input::combined(&DOUBLE_FRACTION, [self.pair(first)?]);
        }
        Input::combined(&SINGLE_FRACTION, [self.word(first)?, number(dtype.float_format().0, U32)])
    }

    /// A normal value, by the Box–Muller method. Half a step keeps the logarithm finite, and all digits count in its
    /// tail.
    fn normal(&self, real: DType) -> Result<Input> {
        let size = if real == F32 { self.word(0)? } else { self.pair(0)? };
        let times = |x: Input, factor: f64| Input::combined(&MUL, [x, number(factor, real)]);
        let half_step = number(step(real) / 2.0, real);
        let share = Input::combined(&ADD, [times(size.cast(real), step(real))?, half_step])?;
        let radius = Input::combined(&SQRT, [times(Input::combined(&LOG, [share])?, -2.0)?])?;
        let angle = times(self.fraction(2, real)?, TAU)?;
        Input::combined(&MUL, [radius, Input::combined(&COS, [angle])?])
    }
}
