//! Launches a compaction: a scan that counts a mask, and then stores each kept value at its count.

use super::record::Stage;
use super::{Scan, ScanPlan};
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::builder::words;
use crate::launch::tiling::room;
use crate::launch::{Accumulator, Commands, Direction, Input, Launcher, Operand, Walk};
use crate::layout::AxisSet;
use crate::link::{Shader, built_in, linked_digest};

static COMPACT: Shader = built_in!("scan/compact");

/// A hash of the code that [`Encoder::compact`](crate::extend::Encoder::compact) runs, for an algorithm's
/// digest.
pub(crate) fn compact_digest() -> u64 {
    linked_digest([&COMPACT])
}

impl Launcher {
    /// Stores the values whose mask is set at the start of the vector `output`, zeros after them,
    /// and their number in `count`. `inputs` are the mask and the values. They are not empty, and
    /// have as many elements as `output`.
    pub(crate) fn compact(
        &self,
        inputs: &[Input],
        (output, count): (&Operand, &Operand),
        walk: Walk,
        commands: &mut Commands,
    ) -> Result<()> {
        let accumulator =
            &Accumulator::new(&COMPACT, DType::Bool, DType::U64).and_input(output.dtype);
        let axes = AxisSet::all(inputs[0].shape().len());
        let scan = Scan {
            inputs,
            axes,
            exclusive: true,
            reverse: false,
            skip_nan: false,
            accumulator,
            output: None,
            epilogue: None,
        };
        let plan = ScanPlan::new(scan, walk.direction(Direction::Along), self.capabilities())?;
        let (mask, len) = (plan.inputs.only_first(), output.layout.len());
        let stride = output.layout.strides()[0].unsigned_abs().max(1);
        let most = (room(output, self.capabilities()) as usize / stride).max(1);

        plan.for_each_tile(self, |mut recorder| {
            let mut counting = recorder.walker("vka_scan_along", Stage::FindsTotals)?;
            counting.read(0, &mask, &mask.root(DType::Bool))?;
            recorder.dispatch(counting, 1, commands)?;
            recorder.scan_totals(recorder.tile.last.then_some(count), commands)?;
            for start in (0..len).step_by(most) {
                let piece = output.slice(0, start as isize..len.min(start + most) as isize)?;
                let (first, last) = (words(start as u64), words(len as u64 - 1));
                recorder.arguments =
                    [first[0], first[1], piece.layout.len() as u32, last[0], last[1]].into();
                let mut placing = recorder.walker("vka_compact", Stage::ScansFromTotals)?;
                placing.read(0, plan.inputs.joined(), &plan.inputs.roots)?;
                placing.write_anywhere(&piece, output.dtype)?;
                recorder.dispatch(placing, 1, commands)?;
            }
            Ok(())
        })
    }
}
