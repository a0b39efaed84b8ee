//! The ways in which one algorithm can run: its level, its kernel shape, and changes to its walk.

use super::{Accuracy, Walk};
use std::fmt;

const LEVEL_PREFIXES: [(Accuracy, &str); 2] =
    [(Accuracy::Compensated, "compensated-"), (Accuracy::Exact, "exact-")];
const SHAPE_SUFFIXES: [(KernelShape, &str); 2] =
    [(KernelShape::Wide, "-wide"), (KernelShape::Narrow, "-narrow")];

/// The two shapes that most built-in kernels come in. Both run on any device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelShape {
    /// For GPUs: wide workgroups, coalesced vector loads, and trees in shared memory.
    Wide,
    /// For CPU drivers: workgroups of one vector's width, long runs, and no barriers.
    Narrow,
}

/// One way to run an algorithm. The default leaves everything to the algorithm and the dispatcher.
///
/// The level and the shape are part of a candidate's name, as in `exact-columns-wide`. The other fields change the
/// [`Walk`] that the algorithm asks for: the encoder applies them to the skeletons, and an algorithm with its own
/// kernel can read them from the call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variant {
    /// The accuracy level, for an algorithm that has a more accurate accumulator beside its usual one.
    pub level: Option<Accuracy>,
    /// The kernel shape, for an algorithm that comes in both.
    pub shape: Option<KernelShape>,
    /// The invocations in a workgroup.
    pub group: Option<u32>,
    /// How many times to double the work of an invocation, which is the steps and the rounds of the walk; if
    /// negative, how many times to halve it.
    pub doublings: i8,
    /// The elements that an invocation loads at a time. Below 4, there are no vector loads.
    pub width: Option<u32>,
}

impl Variant {
    /// Sets the [`level`](Self::level).
    #[must_use]
    pub fn with_level(self, level: Accuracy) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Sets the [`shape`](Self::shape).
    #[must_use]
    pub fn with_shape(self, shape: KernelShape) -> Self {
        Self { shape: Some(shape), ..self }
    }

    /// Sets the [`group`](Self::group).
    #[must_use]
    pub fn with_group(self, group: u32) -> Self {
        Self { group: Some(group), ..self }
    }

    /// Sets the [`doublings`](Self::doublings).
    #[must_use]
    pub fn with_doublings(self, doublings: i8) -> Self {
        Self { doublings, ..self }
    }

    /// Sets the [`width`](Self::width).
    #[must_use]
    pub fn with_width(self, width: u32) -> Self {
        Self { width: Some(width), ..self }
    }

    /// This variant's level and shape, with the changes to the walk that `other` has.
    pub(crate) fn with_walk_of(self, other: Self) -> Self {
        Self { level: self.level, shape: self.shape, ..other }
    }

    /// Whether a candidate with this level and shape is among those that a pin for `wanted` allows. A pin
    /// with a shape and no level allows only the usual accumulator, and one with neither allows every
    /// candidate.
    pub(crate) fn answers_to(self, wanted: Self) -> bool {
        let has_level = self.level.unwrap_or_default() == wanted.level.unwrap_or_default();
        match wanted.shape {
            Some(_) => has_level && self.shape == wanted.shape,
            None => has_level || wanted.level.is_none(),
        }
    }

    /// The name of `algorithm` at this level and in this shape, such as `exact-columns-wide` for `columns`.
    pub(crate) fn spell(self, algorithm: &str) -> String {
        let prefix = LEVEL_PREFIXES.iter().find(|(level, _)| self.level == Some(*level));
        let suffix = SHAPE_SUFFIXES.iter().find(|(shape, _)| self.shape == Some(*shape));
        [prefix.map_or("", |found| found.1), algorithm, suffix.map_or("", |found| found.1)].concat()
    }

    /// Splits a candidate's name into its variant and its algorithm's name, which undoes [`Self::spell`].
    pub(crate) fn split(mut name: &str) -> (Self, &str) {
        let mut variant = Self::default();
        if let Some(&(level, prefix)) = LEVEL_PREFIXES.iter().find(|(_, own)| name.starts_with(own))
        {
            (variant.level, name) = (Some(level), &name[prefix.len()..]);
        }
        if let Some(&(shape, suffix)) = SHAPE_SUFFIXES.iter().find(|(_, own)| name.ends_with(own)) {
            (variant.shape, name) = (Some(shape), &name[..name.len() - suffix.len()]);
        }
        (variant, name)
    }

    /// `walk`, with this variant's changes.
    pub(crate) fn apply(self, walk: Walk) -> Walk {
        let factor = 1 << self.doublings.unsigned_abs().min(8);
        let scaled = |items: usize| {
            if self.doublings < 0 { items.div_ceil(factor) } else { items.saturating_mul(factor) }
        };
        Walk {
            group: self.group.unwrap_or(walk.group),
            block: self.width.map_or(walk.block, |width| width / 4),
            scalar_loads: self.width.is_some_and(|width| width < 4),
            run: scaled(walk.run),
            rounds: scaled(walk.rounds),
            ..walk
        }
    }
}

/// Prints the changes to the walk, such as ` group=64 items×4`, to follow a candidate's name. The default prints nothing.
impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.group.map_or(Ok(()), |group| write!(f, " group={group}"))?;
        if self.doublings != 0 {
            let sign = if self.doublings < 0 { '/' } else { '×' };
            write!(f, " items{sign}{}", 1u32 << self.doublings.unsigned_abs().min(8))?;
        }
        self.width.map_or(Ok(()), |width| write!(f, " width={width}"))
    }
}
