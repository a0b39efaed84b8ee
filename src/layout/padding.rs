//! What lies beyond the ends of an axis.

use crate::dtype::{Element, Scalar};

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

    /// The number by which `grid_slot.comp` knows this mode.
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

    /// For references on the host: the index whose element lies at `at`, or the constant that lies there.
    /// Only a constant can pad an `extent` of 0.
    pub(crate) fn source(self, at: isize, extent: usize) -> Result<usize, Scalar> {
        let last = extent as isize - 1;
        let phase = || at.rem_euclid(self.period(extent) as isize);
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
