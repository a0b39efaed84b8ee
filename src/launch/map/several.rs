//! Launches the elementwise skeleton that has several outputs.

use super::{MAP, split_column};
use crate::error::Result;
use crate::launch::builder::{DispatchBuilder, Roles, count};
use crate::launch::strips::in_strips;
use crate::launch::tiling::{Tiling, work};
use crate::launch::{Commands, Input, Launcher, Operand, Walk};
use crate::layout::{AxisSet, Space};
use crate::link::{KernelSpec, Root};
use crate::program::{Float64Slowness, Room, cut};

/// As in `glsl/elementwise/map.comp`.
const MAX_OUTPUTS: usize = 8;

impl Launcher {
    /// Whether one kernel can store this many nodes of `input`.
    pub(crate) fn can_map_several(&self, input: &Input, outputs: usize) -> bool {
        let (device, room) = (self.capabilities(), Room::beside(outputs, self.capabilities()));
        let is_bound = |operand: u32| input.operands[operand as usize].is_stored();
        outputs <= MAX_OUTPUTS.min(device.max_bindings() as usize)
            && cut(&input.program, room, is_bound, |_| false).is_none()
    }

    /// Stores each of the `roots` of `input` in its output, which has the same shape and some element.
    pub(crate) fn map_several(
        &self,
        (input, roots): (&Input, &[u32]),
        outputs: &[Operand],
        walk: Walk,
        commands: &mut Commands,
    ) -> Result<()> {
        let (operands, first) = (|| input.operands.iter().chain(outputs), input.operands.len());
        let layouts: Vec<_> = operands().map(Operand::layout).collect();
        // A compiler may or may not compute once what several outputs share.
        let time = input.program.time(Float64Slowness::of(self.capabilities()));
        let ((cost, passes), time) =
            (input.program.cost(), time.saturating_mul(outputs.len() as u32));
        let passes = passes * outputs.len() as u32;
        let walk = walk.block(1).bounded(self.capabilities(), (cost, passes));
        for space in in_strips(Space::new(input.shape(), AxisSet::default(), &layouts, first)) {
            for tile in Tiling::new(
                space,
                operands().map(|operand| (operand, 0)),
                time,
                self.capabilities(),
            )?
            .tiles()?
            {
                let (column, lines) = split_column(&tile.space.axes);
                let roles = Roles { space: &tile.space, outer: &[], lines, column };
                let mut spec = KernelSpec::new(&MAP, "vka_map_several", walk.group);
                spec.constants.push(("OUTPUTS", outputs.len() as u32));
                let mut builder = DispatchBuilder::new(self, spec, roles, &[]);
                builder.read_roots(
                    0,
                    input,
                    roots
                        .iter()
                        .zip(outputs)
                        .map(|(&node, output)| Root { node, dtype: output.dtype })
                        .collect(),
                )?;
                for (output, position) in outputs.iter().zip(first..) {
                    builder.write((output, position), lines, output.dtype, (1, 0))?;
                }
                let tasks = (
                    count(lines) * roles.quads(),
                    walk.group as usize,
                    walk.rounds_of(outputs.len(), passes, false),
                );
                builder.dispatch(tasks, work(&tile.space, time), commands)?;
            }
        }
        Ok(())
    }
}
