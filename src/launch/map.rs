//! Launches the elementwise skeleton.

use super::table::{Roles, Table, count};
use super::tiling::{Tiling, work};
use super::{Commands, Direction, Expression, Launcher, Operand, Walk};
use crate::error::{Error, Result};
use crate::fusion::{Recipe, Shader, built_in, linked_digest};
use crate::layout::{Axis, AxisSet, Layout, MAX_RANK, Space};
use smallvec::SmallVec;

static MAP: Shader = built_in!("elementwise/map");

/// The columns of a strip: a cache line of f32. More lines than this evict each other from a CPU's cache
/// when their stride is a power of two.
const STRIP: usize = 16;

/// A hash of the elementwise skeleton's code.
pub(crate) fn map_digest() -> u64 {
    linked_digest([&MAP])
}

impl Launcher {
    /// Stores the elements of `input` in `output`, converted to its dtype.
    pub(crate) fn map(
        &self,
        input: &Expression,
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
                let mut recipe = Recipe::new(&MAP, "vka_map", walk.group);
                recipe.constants.push(("VKA_BLOCK", walk.block));
                let mut table = Table::new(self, recipe, roles, &[]);
                table.scalar_loads = walk.scalar_loads;
                table.read(input, output.dtype)?;
                table.write((output, position), lines, output.dtype, (1, 0))?;
                let tasks =
                    (count(lines) * roles.quads(), (walk.group * walk.block) as usize, rounds);
                table.dispatch(tasks, work(&tile.space, cost), commands)?;
            }
        }
        Ok(())
    }
}

/// Where an operand is transposed, walks a strip of columns down all its lines before the next strip,
/// so that both sides use whole cache lines. The columns that are left over are a second space.
fn in_strips(mut space: Space) -> impl Iterator<Item = Space> {
    let crosses = |axis: &Axis| {
        let mut strides = axis.strides.iter().zip(&space.axes[0].strides);
        axis.extent >= STRIP
            && strides
                .any(|(along, across)| along.unsigned_abs() == 1 && across.unsigned_abs() >= STRIP)
    };
    let worth_it = space.axes.len() < MAX_RANK
        && space.axes.first().is_some_and(|columns| columns.extent >= 2 * STRIP);
    let Some(crossing) = worth_it.then(|| space.axes.iter().position(crosses)).flatten() else {
        return [Some(space), None].into_iter().flatten();
    };
    let (mut rest, Axis { extent, strides, .. }) = (space.clone(), space.axes[0].clone());
    let (strips, lines) = (extent / STRIP, space.axes.remove(crossing));
    rest.axes[0].extent = extent % STRIP;
    for (offset, stride) in rest.offsets.iter_mut().zip(&strides) {
        *offset = offset.wrapping_add_signed((strips * STRIP) as isize * stride);
    }
    space.axes[0].extent = STRIP;
    let strides = strides.iter().map(|stride| stride * STRIP as isize).collect();
    space.axes.insert_many(1, [lines, Axis { extent: strips, reduced: false, strides }]);
    [Some(space), (extent % STRIP > 0).then_some(rest)].into_iter().flatten()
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
