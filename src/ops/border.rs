//! The parameters that say what lies beyond the ends of an axis, and the derivative of reading there.

use super::common::{around, span};
use crate::autodiff::reshaped;
use crate::extend::{Options, Param, Parameter};
use crate::{Accuracy, Array, Error, Expr, Padding, Reduce, Request, Result, Scalar, Slice};

/// The parameter `mode`, with each of its defaults.
pub(super) static MODE_OR_CONSTANT: Param<String> = Param::new(|| mode().default("constant"));
pub(super) static MODE_OR_EDGE: Param<String> = Param::new(|| mode().default("edge"));
pub(super) static VALUE: Param<Scalar> =
    Param::new(|| Parameter::number("value").default(0).trying([1]));

fn mode() -> Parameter {
    Parameter::word("mode", &Padding::WORDS)
}

impl Padding {
    /// The padding of a call whose operation has this parameter `mode`.
    pub(super) fn of(mode: &Param<String>, options: &Options) -> Self {
        let (word, all) =
            (mode.of(options), [Self::Edge, Self::Reflect, Self::Symmetric, Self::Wrap]);
        all.into_iter().find(|own| own.word() == word).unwrap_or(Self::Constant(VALUE.of(options)))
    }

    /// `options` with this padding.
    pub(super) fn set_in(self, options: Options) -> Options {
        let options = options.with(&MODE_OR_EDGE, self.word());
        if let Self::Constant(value) = self { options.with(&VALUE, value) } else { options }
    }

    /// The padding of a tangent, to which a constant adds nothing.
    pub(super) fn of_tangent(self) -> Self {
        if let Self::Constant(_) = self { 0.into() } else { self }
    }

    /// Refuses to give elements beside an empty axis, unless they are a constant.
    pub(super) fn check_empty(self, operation: &str, axis: usize) -> Result<()> {
        let cause = format!("axis {axis} is empty, so it has nothing for `{}`", self.word());
        if let Self::Constant(_) = self { Ok(()) } else { Err(Error::invalid(operation, cause)) }
    }
}

impl Request<'_> {
    pub(super) fn padding(mut self, padding: Padding) -> Self {
        self.options = padding.set_in(self.options);
        self
    }
}

pub(super) fn part(array: &Array, axis: usize, start: usize, length: usize) -> Result<Array> {
    array.slice(axis as isize, span(start..start + length))
}

/// The cotangent of an array, from the `seed` of that array with `before` and `after` more elements along `axis`.
pub(super) fn folded_back(
    seed: &Expr,
    (axis, [before, after]): (usize, [usize; 2]),
    padding: Padding,
    level: Accuracy,
) -> Result<Expr> {
    let (seed, along) = (seed.stored()?, axis as isize);
    let extent = seed.shape()[axis] - before - after;
    let centre = part(&seed, axis, before, extent)?;
    if centre.is_empty() || before + after == 0 || matches!(padding, Padding::Constant(_)) {
        return Ok(centre.into());
    }
    if padding == Padding::Edge {
        let total = |start, length| {
            part(&seed, axis, start, length)?.sum(Reduce::over(along).keepdims().accuracy(level))
        };
        let first = total(0, before)?.pad(along, [0, extent - 1], 0)?;
        let last = total(before + extent, after)?.pad(along, [extent - 1, 0], 0)?;
        return Ok(centre + first + last);
    }
    // Whole periods, laid on top of each other.
    let period = padding.period(extent);
    let up_to_period = |length: usize| length.next_multiple_of(period) - length;
    let periods = seed.pad(along, [up_to_period(before), up_to_period(extent + after)], 0)?;
    let [outer, length, inner] = around(periods.shape(), axis);
    let periods = reshaped(&periods, &[outer, length / period, period, inner])?;
    let folded = periods.sum(Reduce::over(1).accuracy(level))?;
    let mut total = Expr::from(part(&folded, 1, 0, extent)?);
    if period > extent {
        let mirrored =
            part(&folded, 1, extent, period - extent)?.slice(1, Slice::from(..).step(-1))?;
        // A reflection repeats neither end.
        let ends = usize::from(padding == Padding::Reflect);
        total = total + mirrored.pad(1, [ends, ends], 0)?;
    }
    Ok(reshaped(&total.stored()?, centre.shape())?.into())
}
