//! What a profile says of one class of calls.

use crate::registry::Timing;

/// One class of calls on one device, with its timings. [`Profile::classes`](super::Profile::classes)
/// gives them.
#[derive(Clone, Debug)]
pub struct TunedClass {
    pub(super) device: String,
    pub(super) operation: String,
    pub(super) kind: String,
    pub(super) log2_sizes: [u8; 3],
    pub(super) timings: Vec<Timing>,
}

impl TunedClass {
    /// The device and its driver.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// The operation's name.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// All else that tells it from other classes, but for its sizes: `f32 across`, or
    /// `u8→f32 along exact fused`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The rounded logarithms to base 2 of its outputs, of the elements of each, and of any third
    /// size that its operation gives it.
    pub fn log2_sizes(&self) -> [u8; 3] {
        self.log2_sizes
    }

    /// Wrong candidates, and then the fastest first.
    pub fn timings(&self) -> &[Timing] {
        &self.timings
    }

    /// That of the algorithm which the scores chose.
    pub fn chosen_by_score(&self) -> Option<&Timing> {
        self.timings.iter().find(|timing| timing.is_default)
    }

    /// The fastest, unless it is not clearly faster than [`Self::chosen_by_score`]: then that.
    pub fn winner(&self) -> Option<&Timing> {
        let fastest = self.timings.iter().find(|timing| timing.time.is_some())?;
        let holds = |default: &&Timing| default.time.is_some() && !fastest.beats(default, 0);
        self.chosen_by_score().filter(holds).or(Some(fastest))
    }

    /// How many times as fast the winner is as [`Self::chosen_by_score`], if that was right.
    pub fn gain(&self) -> Option<f64> {
        let gain = self.chosen_by_score()?.time?.div_duration_f64(self.winner()?.time?);
        gain.is_finite().then_some(gain)
    }
}
