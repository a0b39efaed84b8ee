//! Launches the elementwise skeleton.

use super::builder::{DispatchBuilder, Roles, count};
use super::strips::in_strips;
use super::tiling::{Tiling, work};
use super::{Commands, Direction, Input, Launcher, Operand, Walk};
use crate::error::{Error, Result};
use crate::layout::{Axis, AxisSet, Layout, Space};
use crate::link::{KernelSpec, Shader, built_in, linked_digest};
use smallvec::SmallVec;

static MAP: Shader = built_in!("elementwise/map");

/// A hash of the code that [`Encoder::map`](crate::extend::Encoder::map) runs, for an algorithm's
/// digest.
pub fn map_digest() -> u64 {
    linked_digest([&MAP])
}

impl Launcher {
    /// Stores the elements of `input` in `output`, converted to its dtype.
    pub(crate) fn map(
        &self,
        input: &Input,
        output: &Operand,
        walk: Walk,
        commands: &mut Commands,
    ) -> Result<()> {
        if input.shape() != output.shape() {
            let (expected, actual) = (input.shape().to_vec(), output.shape().to_vec());
            return Err(Error::ShapeMismatch { what: "the output", expected, actual });
        }
        if output.layout.is_empty() {
            return Ok(());
        }
        let operands = || input.operands.iter().chain([output]);
        let position = input.operands.len();
        let layouts: SmallVec<[&Layout; 4]> = operands().map(Operand::layout).collect();
        let mut space = Space::new(input.shape(), AxisSet::default(), &layouts, position);
        drop_repeats(&mut space, position)?;

        let (cost, passes) = input.program.cost();
        let walk =
            walk.direction(Direction::Along).team(1).bounded(self.capabilities(), (cost, passes));
        let rounds = walk.rounds_of(walk.block as usize, passes, false);
        for space in in_strips(space) {
            let tiling = Tiling::new(
                space,
                operands().map(|operand| (operand, 0)),
                cost,
                self.capabilities(),
            )?;
            for tile in tiling.tiles()? {
                let (column, lines) = split_column(&tile.space.axes);
                let roles = Roles { space: &tile.space, outer: &[], lines, column };
                let mut spec = KernelSpec::new(&MAP, "vka_map", walk.group);
                spec.constants.push(("VKA_BLOCK", walk.block));
                let mut builder = DispatchBuilder::new(self, spec, roles, &[]);
                builder.scalar_loads = walk.scalar_loads;
                builder.read(input, output.dtype)?;
                builder.write((output, position), lines, output.dtype, (1, 0))?;
                let tasks =
                    (count(lines) * roles.quads(), (walk.group * walk.block) as usize, rounds);
                builder.dispatch(tasks, work(&tile.space, cost), commands)?;
            }
        }
        Ok(())
    }
}

/// The fastest axis, and the others.
pub(super) fn split_column<T>(axes: &[T]) -> (Option<&T>, &[T]) {
    (axes.first(), axes.get(1..).unwrap_or_default())
}

/// Drops the kept axes along which a virtual output repeats, so that its value is computed once.
pub(super) fn drop_repeats(space: &mut Space, output: usize) -> Result<()> {
    let repeats = |axis: &Axis| !axis.reduced && axis.strides[output] == 0;
    if space.axes.iter().any(|axis| repeats(axis) && axis.strides[..output].iter().any(|&s| s != 0))
    {
        return Err(Error::NotWritable);
    }
    space.axes.retain(|axis| !repeats(axis));
    Ok(())
}
