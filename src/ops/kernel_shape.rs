//! The two shapes that every kernel comes in. Both run anywhere; the scores choose.

use crate::device::DeviceKind;
use crate::registry::{Call, Score};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KernelShape {
    /// For GPUs: wide groups, coalesced vector loads, and trees in shared memory.
    Wide,
    /// For CPU drivers: groups of one vector's width, long runs, and no barriers.
    Narrow,
}

impl KernelShape {
    pub(super) const BOTH: [Self; 2] = [Self::Wide, Self::Narrow];

    pub(super) fn name(self, strategy: &str) -> String {
        format!("{strategy}-{}", if self == Self::Wide { "wide" } else { "narrow" })
    }

    /// `score` on the sort of device that the shape is for, and a poor one elsewhere.
    pub(super) fn grade(self, call: &Call<'_>, score: Score) -> Score {
        let at_home = (call.device().kind() == DeviceKind::Cpu) == (self == Self::Narrow);
        match score {
            _ if at_home => score,
            _ if score < Score::Good => Score::Terrible,
            _ => Score::NotGood,
        }
    }
}
