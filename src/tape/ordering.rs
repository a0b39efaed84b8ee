//! Orders commands so that those which do not depend on each other lie together, and share a barrier. Such a run is a wave.

use super::{Known, Step};
use crate::device::Hazards;

/// A command that moves more bytes than this keeps its place. Its barrier costs little beside it, and running it early could take much memory.
pub(super) const SMALL_BYTES: u64 = 256 << 10;
/// Commands are ordered this many at a time, which bounds the temporaries that live together.
const WINDOW: usize = 32;

/// Reorders `steps`, and gives for each the position of the last step of its wave.
pub(super) fn put_in_waves(steps: &mut Vec<Step>, buffers: &[Known]) -> Vec<usize> {
    let memory =
        |number: usize| if let Known::Kept(least) = buffers[number] { least } else { number };
    let conflict = |a: &Step, b: &Step| {
        let ours = a.command.bindings().iter();
        ours.clone().any(|a| {
            b.command
                .bindings()
                .iter()
                .any(|b| (a.written || b.written) && memory(a.buffer) == memory(b.buffer))
        })
    };
    let is_small = |step: &Step| step.bytes_moved <= SMALL_BYTES;
    let runs = steps.chunk_by(|a, b| is_small(a) && is_small(b) && a.scopes == b.scopes);
    // Each step's level is the first position of its window, plus the length of the longest chain that leads to it there.
    let mut levels = Vec::<usize>::with_capacity(steps.len());
    for window in runs.flat_map(|run| run.chunks(WINDOW)) {
        let first = levels.len();
        for (at, step) in window.iter().enumerate() {
            let earlier = window[..at]
                .iter()
                .zip(&levels[first..])
                .filter(|(other, _)| conflict(other, step));
            levels.push(earlier.map(|(_, level)| level + 1).max().unwrap_or(first));
        }
    }
    if !levels.is_sorted() {
        let mut ranked: Vec<_> = steps.drain(..).map(Some).collect();
        let mut order = Vec::from_iter(0..ranked.len());
        order.sort_by_key(|&at| levels[at]);
        steps.extend(order.into_iter().filter_map(|at| ranked[at].take()));
    }

    let (mut hazards, mut ends) = (Hazards::default(), Vec::with_capacity(steps.len()));
    for (at, step) in steps.iter().enumerate() {
        if hazards.admit(
            step.command.bindings().iter().map(|own| (memory(own.buffer) as u64, own.written)),
        ) {
            ends.resize(at, at - 1);
        }
    }
    ends.resize(steps.len(), steps.len().saturating_sub(1));
    ends
}
