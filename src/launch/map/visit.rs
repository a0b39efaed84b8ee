//! Launches the elementwise skeleton with no output, for an expression that only reports faults.

use super::{MAP, split_column};
use crate::error::Result;
use crate::launch::builder::{DispatchBuilder, Roles, count};
use crate::launch::tiling::{Tiling, work};
use crate::launch::{Commands, Input, Launcher, Walk};
use crate::layout::AxisSet;
use crate::link::KernelSpec;
use crate::program::Float64Slowness;

/// One shape serves every device: a GPU gets enough invocations, and a CPU driver enough quads to repay a workgroup's start.
const GROUP: u32 = 64;
const ROUNDS: usize = 16;

impl Launcher {
    /// Computes the elements of `input`, which has some, and stores none. What broadcasting repeats is computed once.
    pub(crate) fn visit(&self, input: &Input, commands: &mut Commands) -> Result<()> {
        let (mut space, _) = input.space(AxisSet::default(), &[]);
        space.axes.retain(|axis| axis.strides.iter().any(|&stride| stride != 0));
        let (device, (cost, passes)) = (self.capabilities(), input.program.cost());
        let time = input.program.time(Float64Slowness::of(device));
        let walk = Walk::new(GROUP).rounds(ROUNDS).bounded(device, (cost, passes));
        let operands = input.operands.iter().map(|operand| (operand, 0));
        for tile in Tiling::new(space, operands, time, device)?.tiles()? {
            let (column, lines) = split_column(&tile.space.axes);
            let roles = Roles { space: &tile.space, outer: &[], lines, column };
            let mut spec = KernelSpec::new(&MAP, "vka_map", walk.group);
            spec.constants.push(("VKA_BLOCK", 1));
            let mut builder = DispatchBuilder::new(self, spec, roles, &[]);
            builder.read(input, input.dtype())?;
            let quads = count(lines) * roles.quads();
            let tasks = (quads, walk.group as usize, walk.rounds_of(1, passes, false));
            builder.dispatch(tasks, work(&tile.space, time), commands)?;
        }
        Ok(())
    }
}
