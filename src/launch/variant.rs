//! Changes to a kernel's shape that tuning tries.

use super::Walk;
use std::fmt;

/// A change to the [`Walk`] that an algorithm asks for. The default changes nothing. The encoder
/// applies it to the skeletons, and an algorithm with its own kernel can read it from the call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variant {
    /// The invocations in a workgroup.
    pub group: Option<u32>,
    /// How many times to double the items of an invocation; if negative, to halve them.
    pub doublings: i8,
    /// The elements that an invocation loads at a time. Below 4, there are no vector loads.
    pub width: Option<u32>,
}

impl Variant {
    /// With this [`group`](Self::group).
    #[must_use]
    pub fn with_group(self, group: u32) -> Self {
        Self { group: Some(group), ..self }
    }

    /// With these [`doublings`](Self::doublings).
    #[must_use]
    pub fn with_doublings(self, doublings: i8) -> Self {
        Self { doublings, ..self }
    }

    /// With this [`width`](Self::width).
    #[must_use]
    pub fn with_width(self, width: u32) -> Self {
        Self { width: Some(width), ..self }
    }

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

/// Nothing for the default, and else such as ` group=64 items×4`, to follow an algorithm's name.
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
