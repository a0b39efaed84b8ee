//! The two shapes that every kernel comes in. Both run anywhere; the scores choose.

use crate::DeviceKind;
use crate::extend::{Call, Score, Variant};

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

    /// The walk as it is, and then with one setting changed at a time.
    pub(super) fn variants(self) -> Vec<Variant> {
        let plain = Variant::default();
        let groups = if self == Self::Wide { [64, 128] } else { [16, 128] };
        let changed = [
            groups.map(|group| plain.with_group(group)),
            [-2, 2].map(|by| plain.with_doublings(by)),
            [1, 8].map(|width| plain.with_width(width)),
        ];
        [plain].into_iter().chain(changed.into_iter().flatten()).collect()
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
