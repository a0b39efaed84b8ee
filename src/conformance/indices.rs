//! Makes up indices and keys, in range or not, and judges what a call reports of them.

use super::data::within;
use crate::dtype::{DType, Scalar};
use crate::error::Error;
use crate::launch::Bound;
use fastrand::Rng;

/// Which of an input's indices or keys are out of range.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strays {
    None,
    /// The one at this place, modulo their number.
    One(usize),
    Last,
    Many,
}

impl Strays {
    /// Draws a pattern of strays. Half of all calls have none, since a false alarm is as wrong as silence.
    pub(super) fn draw(rng: &mut Rng) -> Self {
        match rng.u8(..6) {
            0 => Self::One(rng.usize(..)),
            1 => Self::Last,
            2 => Self::Many,
            _ => Self::None,
        }
    }

    /// Whether the element at `index`, of `count`, is one of them.
    pub(super) fn has(self, index: usize, count: usize, rng: &mut Rng) -> bool {
        match self {
            Self::None => false,
            Self::One(place) => index == place % count,
            Self::Last => index + 1 == count,
            Self::Many => rng.u8(..4) == 0,
        }
    }
}

/// `value` if `bound` admits it, or else an integer that it does, where there is one.
pub(super) fn inside(bound: Bound, value: Scalar, dtype: DType, rng: &mut Rng) -> Scalar {
    let valid = match bound {
        Bound::Indices(extent) => -(extent as f64)..=extent as f64 - 1.0,
        Bound::Keys(groups) => -1.0..=groups as f64 - 1.0,
    };
    within(&valid, value, dtype, rng)
}

/// An integer that `bound` does not admit, if `dtype` has one: just outside, far outside, or right in its low
/// word alone.
pub(super) fn outside(bound: Bound, dtype: DType, rng: &mut Rng) -> Scalar {
    let (Bound::Indices(end) | Bound::Keys(end)) = bound;
    let (end, range) = (end as i128, dtype.integer_range());
    let candidates = [end, end, -end - 1, 1 << 32, -1 << 32, *range.start(), *range.end()];
    let is_stray = |value: &i128| range.contains(value) && !bound.admits(Scalar::Integer(*value));
    let strays: Vec<_> = candidates.into_iter().filter(is_stray).collect();
    Scalar::Integer(rng.choice(strays).unwrap_or(0)).cast(dtype)
}

/// Checks that a call has `reported` one of the `expected` errors, or nothing if none is expected.
pub(super) fn judge(reported: Option<Error>, expected: &[Error]) -> Result<(), String> {
    match (reported, expected) {
        (None, []) => Ok(()),
        (None, [missed, ..]) => Err(format!("it did not report that {missed}")),
        (Some(error), _) if expected.contains(&error) => Ok(()),
        (Some(error), _) => Err(format!("it wrongly reported that {error}")),
    }
}
