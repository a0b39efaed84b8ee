//! What a profile says of one class of calls.

use crate::registry::Timing;

/// One class of calls on one device, with its timings. [`Profile::classes`](super::Profile::classes)
/// gives them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TunedClass {
    /// The names of the device and of its driver, and for a CPU driver that of the processor.
    pub device: String,
    /// The operation's name.
    pub operation: String,
    /// All that tells the class from others of its operation, apart from its sizes: `f32 across`, or
    /// `u8→f32 along exact fused`.
    pub kind: String,
    /// The rounded logarithms to base 2 of the number of outputs, of the elements of each, and of any third
    /// size that the operation gives the class.
    pub log2_sizes: [u8; 3],
    /// The rounded logarithm to base 2 of the batch: the number of matrices, or of a line's contiguous runs.
    pub log2_batch: u8,
    /// The wrong candidates, and then the others from the fastest to the slowest.
    pub timings: Vec<Timing>,
}

impl TunedClass {
    /// The timing of the algorithm that the scores chose.
    pub fn chosen_by_score(&self) -> Option<&Timing> {
        self.timings.iter().find(|timing| timing.is_default)
    }

    /// The fastest timing that was confirmed to beat [`Self::chosen_by_score`] clearly, and otherwise that one.
    pub fn winner(&self) -> Option<&Timing> {
        let mut right = self.timings.iter().filter(|timing| timing.time.is_some());
        let Some(default) = self.chosen_by_score().filter(|default| default.time.is_some()) else {
            return right.next();
        };
        right.find(|timing| timing.beats(default)).or(Some(default))
    }

    /// How many times as fast the winner is as [`Self::chosen_by_score`], if that gave right results.
    pub fn gain(&self) -> Option<f64> {
        let gain = self.chosen_by_score()?.time?.div_duration_f64(self.winner()?.time?);
        gain.is_finite().then_some(gain)
    }
}
