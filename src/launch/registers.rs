//! Keeps a skeleton's kernel within a GPU's registers. Apple's have the fewest: 128 words for each invocation.

use super::{Accumulator, Direction, Input, Walk};
use crate::device::{Capabilities, DeviceKind};

/// The largest state of which an invocation has room for four, each beside its block and its trial.
const MAX_QUADRUPLED_STATE_BYTES: u32 = 32;
/// An invocation has room for four states of an accumulator on a ledger if adding to that takes at most this many loop passes.
/// The passes grow with the words of the state: a sum stays below this, and a sum of squares does not.
const MAX_QUADRUPLED_PASSES: u32 = 8;
/// The most words that the loads of one block fill: usually, and beside a state that is too large to have four of.
const MAX_LOADED_WORDS: [usize; 2] = [64, 32];

impl Walk {
    /// This walk, changed if need be so that taking `input` into `accumulator` spills no register of a GPU.
    pub(super) fn within_registers(
        mut self,
        accumulator: &Accumulator,
        input: &Input,
        device: &Capabilities,
    ) -> Self {
        if device.kind() == DeviceKind::Cpu {
            return self;
        }
        // Each operation of f64 in software takes many registers.
        let is_in_software = accumulator.is_in_software(device);
        let is_heavy = is_in_software || accumulator.has_heavy_state();
        if is_heavy && self.direction == Direction::Across
            || is_in_software && self.direction.has_spans()
        {
            // Four teams replace each one. They stay interleaved, so neighbours still read neighbouring lines.
            self = self.direction(Direction::Along).team(self.team / 4).in_one_pass(false);
        }
        let loaded = input.operands.iter().filter(|operand| operand.is_stored());
        let words: usize = loaded.map(|operand| 4 * operand.dtype.size().div_ceil(4)).sum();
        let room = if accumulator.is_costly_in_software(device) {
            1
        } else {
            MAX_LOADED_WORDS[usize::from(is_heavy)] / words.max(1)
        };
        // A stream's block is a number of lines, which it takes in turn.
        if self.direction == Direction::Streams {
            self
        } else {
            self.block(self.block.min(1 << room.max(1).ilog2()))
        }
    }
}

impl Accumulator {
    /// Whether four of the accumulator's states would crowd an invocation's registers.
    fn has_heavy_state(&self) -> bool {
        match &self.ledger {
            Some(ledger) => ledger.passes > MAX_QUADRUPLED_PASSES || self.inputs[0].size() == 8,
            None => self
                .shader
                .large_state_bytes()
                .is_ok_and(|bytes| bytes > MAX_QUADRUPLED_STATE_BYTES),
        }
    }
}
