//! Tracks the capture in which an expression's random numbers were seeded. If that was outside the capture
//! that uses them, every replay would give the same numbers, so lowering refuses it.

use super::Node;
use crate::device::{CaptureId, Device};
use std::sync::Arc;

/// The capture in which the seed and the stream of some random numbers were fixed, or `None` if that was outside any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Drawn(Option<CaptureId>);

impl Drawn {
    /// The origin of numbers that are fixed now: the capture that is running on `device`, if any.
    pub(crate) fn here(device: &Device) -> Self {
        Self(device.running_capture())
    }

    /// Where the numbers of all the `nodes` were fixed. If that was in different places, no capture has them all.
    pub(super) fn among(nodes: &[Arc<Node>]) -> Option<Self> {
        let all = nodes.iter().filter_map(|node| node.drawn);
        all.reduce(|first, other| if first == other { first } else { Self(None) })
    }

    /// Whether a call that is made now will be replayed, although the numbers were fixed outside its capture.
    pub(super) fn would_repeat(self, device: &Device) -> bool {
        let here = Self::here(device);
        here.0.is_some() && here != self
    }
}
