//! What lies beyond the ends of an axis.

use crate::dtype::{Element, Scalar};
use std::ops::Range;

/// What [`pad`](crate::Array::pad) puts beside `1 2 3`, and what a kernel reads beyond a slot's
/// [border](crate::extend::Kernel::border). A number converts to a constant.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Padding {
    /// `0 0 1 2 3 0 0`, for 0.
    Constant(Scalar),
    /// `1 1 1 2 3 3 3`
    Edge,
    /// `3 2 1 2 3 2 1`
    Reflect,
    /// `2 1 1 2 3 3 2`
    Symmetric,
    /// `2 3 1 2 3 1 2`
    Wrap,
}

impl<T: Element> From<T> for Padding {
    fn from(value: T) -> Self {
        Self::Constant(value.into())
    }
}

impl Padding {
    /// The name of each mode, in the order of [`Self::number`].
    pub(crate) const WORDS: [&str; 5] = ["constant", "edge", "reflect", "symmetric", "wrap"];

    /// The number by which `borders.glsl` knows this mode.
    pub(crate) fn number(self) -> u32 {
        match self {
            Self::Constant(_) => 0,
            Self::Edge => 1,
            Self::Reflect => 2,
            Self::Symmetric => 3,
            Self::Wrap => 4,
        }
    }

    /// The value of the parameter `mode` for this padding.
    pub(crate) fn word(self) -> &'static str {
        Self::WORDS[self.number() as usize]
    }

    /// After how many elements an axis of `extent`, wrapped or mirrored, repeats.
    pub(crate) fn period(self, extent: usize) -> usize {
        match self {
            Self::Reflect => 2 * extent.saturating_sub(1),
            Self::Symmetric => 2 * extent,
            _ => extent,
        }
        .max(1)
    }

    /// Whether the elements beyond an axis repeat it, wrapped or mirrored.
    pub(crate) fn repeats(self) -> bool {
        !matches!(self, Self::Constant(_) | Self::Edge)
    }

    /// Whether `indices` lie so near an axis of `extent` that a kernel can find their elements with no division.
    pub(crate) fn is_near(self, indices: Range<isize>, extent: usize) -> bool {
        let period = self.period(extent) as isize;
        let end = if self == Self::Wrap { 2 * period } else { period };
        !self.repeats() || (indices.start >= -period && indices.end <= end)
    }

    /// An index from which `extent` elements are those from `first` on, and are [near](Self::is_near) an axis of that extent.
    pub(crate) fn brought_near(self, first: i128, extent: usize) -> isize {
        let (extent, period) = (extent as i128, self.period(extent) as i128);
        (if self.repeats() { -(-first).rem_euclid(period) } else { first.clamp(-extent, extent) })
            as isize
    }

    /// For references on the host: the index whose element lies at `at`, or the constant that lies there.
    /// Only a constant can pad an `extent` of 0.
    pub(crate) fn source(self, at: i128, extent: usize) -> Result<usize, Scalar> {
        let last = extent as i128 - 1;
        let phase = || at.rem_euclid(self.period(extent) as i128);
        let inside = match self {
            _ if (0..=last).contains(&at) => at,
            Self::Constant(value) => return Err(value),
            _ if extent == 0 => return Err(0.into()),
            Self::Edge => at.clamp(0, last),
            Self::Wrap => phase(),
            Self::Reflect => last - (phase() - last).abs(),
            Self::Symmetric => phase().min(2 * last + 1 - phase()),
        };
        Ok(inside as usize)
    }
}
