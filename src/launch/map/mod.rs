//! Launches the elementwise skeleton.

mod fold;
mod several;
mod visit;

use super::builder::{DispatchBuilder, Roles, count, divisor};
use super::strips::in_strips;
use super::tiling::{Tiling, work};
use super::{Commands, Direction, Input, Launcher, Operand, Walk};
use crate::error::{Error, Result};
use crate::layout::{Axis, AxisSet, Layout, Space};
use crate::link::{KernelSpec, Shader, built_in, linked_digest};
use crate::program::Float64Slowness;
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
        let (operands, position) = (input.operands.iter().chain([output]), input.operands.len());
        let layouts: SmallVec<[&Layout; 4]> = operands.map(Operand::layout).collect();
        let mut space = Space::new(input.shape(), AxisSet::default(), &layouts, position);
        drop_repeats(&mut space, position)?;
        if walk.direction == Direction::Bands
            && let Some(rows) = fold::rows_to_fold(&space, input)
        {
            return self.map_folded((input, output), (space, rows), walk, commands);
        }
        self.map_space((input, output), space, walk, commands)
    }

    /// `space` has the input's operands, and then the output.
    fn map_space(
        &self,
        (input, output): (&Input, &Operand),
        space: Space,
        walk: Walk,
        commands: &mut Commands,
    ) -> Result<()> {
        let (operands, position) = (|| input.operands.iter().chain([output]), input.operands.len());
        let (cost, passes) = input.program.cost();
        let time = input.program.time(Float64Slowness::of(self.capabilities()));
        let in_bands = walk.direction == Direction::Bands && space.axes.len() > 1;
        let direction = if in_bands { Direction::Bands } else { Direction::Along };
        let walk = walk.direction(direction).team(1).bounded(self.capabilities(), (cost, passes));
        for space in in_strips(space) {
            let tiling = Tiling::new(
                space,
                operands().map(|operand| (operand, 0)),
                time,
                self.capabilities(),
            )?;
            for tile in tiling.tiles()? {
                let (column, lines) = split_column(&tile.space.axes);
                let roles = Roles { space: &tile.space, outer: &[], lines, column };
                let bands = lines.first().filter(|_| in_bands).map(|axis| Bands::new(axis, walk));
                let entry = if bands.is_some() { "vka_map_bands" } else { "vka_map" };
                let mut spec = KernelSpec::new(&MAP, entry, walk.group);
                spec.constants.push(("VKA_BLOCK", walk.block));
                let params = bands.map(Bands::params);
                let mut builder =
                    DispatchBuilder::new(self, spec, roles, &[params.as_ref().map_or(&[], |p| p)]);
                (builder.scalar_loads, builder.holds_rows) = (walk.scalar_loads, bands.is_some());
                builder.read(input, output.dtype)?;
                builder.write((output, position), lines, output.dtype, (1, 0))?;
                let (group, block) = (walk.group as usize, walk.block as usize);
                let tasks = match bands {
                    Some(bands) => {
                        builder.take_spans(walk);
                        let spans = count(&lines[1..]) * bands.count * walk.spans_of(roles.quads());
                        (spans, group, walk.rounds_of(bands.lines, passes, false))
                    }
                    None => {
                        let quads = count(lines) * roles.quads();
                        (quads, group * block, walk.rounds_of(block, passes, false))
                    }
                };
                builder.dispatch(tasks, work(&tile.space, time), commands)?;
            }
        }
        Ok(())
    }
}

/// An axis, cut into bands.
#[derive(Clone, Copy)]
struct Bands {
    extent: usize,
    count: usize,
    /// In each band but the last.
    lines: usize,
}

impl Bands {
    fn new(&Axis { extent, .. }: &Axis, walk: Walk) -> Self {
        let lines = walk.run.min(extent);
        Self { extent, count: extent.div_ceil(lines), lines }
    }

    fn params(self) -> [u32; 4] {
        let [count, magic] = divisor(self.count);
        [count, magic, self.extent as u32, self.lines as u32]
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
