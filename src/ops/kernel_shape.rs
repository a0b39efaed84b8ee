//! How the built-in algorithms treat the two kernel shapes. Both run anywhere, and the scores choose.

use crate::extend::{Call, Family, KernelShape, Score, Variant};
use crate::{Capabilities, DeviceKind};

impl KernelShape {
    /// The named variants of an algorithm that comes in both shapes.
    pub(super) fn both() -> [Variant; 2] {
        [Self::Wide, Self::Narrow].map(|shape| Variant::default().with_shape(shape))
    }

    /// The shape that is made for `device`.
    pub(super) fn usual(device: &Capabilities) -> Self {
        if device.kind() == DeviceKind::Cpu { Self::Narrow } else { Self::Wide }
    }

    /// The shape that a call is asked about or run in.
    pub(super) fn of(call: &Call<'_>) -> Self {
        call.variant().shape.unwrap_or_else(|| Self::usual(call.device()))
    }

    /// What tuning tries: the walk as it is, and then with one setting changed at a time.
    pub(super) fn variants(self) -> Vec<Variant> {
        let groups = if self == Self::Wide { [64, 128] } else { [16, 128] };
        one_at_a_time([
            (Variant::GROUP, groups),
            (Variant::DOUBLINGS, [-2, 2]),
            (Variant::WIDTH, [1, 8]),
        ])
    }

    /// Keeps `score` on the sort of device that this shape is made for, and lowers it elsewhere.
    pub(super) fn grade(self, call: &Call<'_>, score: Score) -> Score {
        match score {
            _ if self == Self::usual(call.device()) => score,
            _ if score < Score::Good => Score::Terrible,
            _ => Score::NotGood,
        }
    }
}

/// What tuning tries of a walk in streams that reads this many `lines` at a time: half and twice as many, and other spans.
pub(super) fn variants_of_streams(lines: u32) -> Vec<Variant> {
    one_at_a_time([
        (Variant::WIDTH, [2, 8].map(|elements| elements * lines as i32)),
        (Variant::DOUBLINGS, [-2, 1]),
    ])
}

/// The plain variant, and one for each value of each of `axes`. The settings of a walk barely interact, so each is a
/// family of its own, and their product is not tried.
fn one_at_a_time<const N: usize>(axes: [(&'static str, [i32; 2]); N]) -> Vec<Variant> {
    let changed =
        axes.into_iter().flat_map(|(name, values)| Family::new().axis(name, values).variants());
    [Variant::default()].into_iter().chain(changed.flatten()).collect()
}
