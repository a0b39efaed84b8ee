//! Launches the elementwise skeletons of `glsl/elementwise/map.comp`, with one output, several or none.

mod fold;

use super::builder::{DispatchBuilder, ONE_RESULT, Tasks, divisor};
use super::roles::Roles;
use super::strips::in_strips;
use super::tiling::{Tiling, work};
use super::{Commands, Direction, Input, Launcher, Operand, Walk};
use crate::error::{Error, Result};
use crate::layout::{Axis, AxisSet, Layout, Space, count};
use crate::link::{KernelSpec, Root, Shader, built_in, linked_digest};
use crate::program::Float64Slowness;
use smallvec::SmallVec;

static MAP: Shader = built_in!("elementwise/map");

/// The workgroup size and the rounds of [`Launcher::visit`]. One shape serves every device: a GPU gets enough
/// invocations, and a CPU driver enough quads to repay a workgroup's start.
const VISIT_GROUP: u32 = 64;
const VISIT_ROUNDS: usize = 16;

/// A hash of the code that [`Encoder::map`](crate::extend::Encoder::map) runs, for an algorithm's
/// digest.
pub(crate) fn map_digest() -> u64 {
    linked_digest([&MAP])
}

/// What an elementwise kernel computes, and where it stores that.
#[derive(Clone, Copy)]
struct Mapping<'a> {
    input: &'a Input,
    outputs: &'a [Operand],
    /// For `vka_map_several`: the node of `input` that each output gets. Otherwise the last node is computed,
    /// for at most one output.
    nodes: Option<&'a [u32]>,
    walk: Walk,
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
        Error::check_shape("the output", input.shape(), output.shape())?;
        if output.layout.is_empty() {
            return Ok(());
        }
        let mapping = Mapping { input, outputs: std::slice::from_ref(output), nodes: None, walk };
        let mut space = mapping.space();
        drop_repeats(&mut space, input.operands.len())?;
        if walk.direction == Direction::Bands
            && let Some(rows) = fold::rows_to_fold(&space, input)
        {
            return mapping.record_folded(self, space, rows, commands);
        }
        mapping.record(self, space, commands)
    }

    /// Stores each of the `nodes` of `input` in the output at the same position. The outputs have the shape of
    /// `input`, which is not empty.
    pub(crate) fn map_several(
        &self,
        (input, nodes): (&Input, &[u32]),
        outputs: &[Operand],
        walk: Walk,
        commands: &mut Commands,
    ) -> Result<()> {
        let mapping = Mapping { input, outputs, nodes: Some(nodes), walk: walk.block(1) };
        mapping.record(self, mapping.space(), commands)
    }

    /// Computes the elements of `input`, which is not empty, and stores none: only the faults that they report are
    /// wanted. An element that broadcasting repeats is computed once.
    pub(crate) fn visit(&self, input: &Input, commands: &mut Commands) -> Result<()> {
        let (mut space, _) = input.space(AxisSet::default(), &[]);
        space.axes.retain(|axis| axis.strides.iter().any(|&stride| stride != 0));
        let walk = Walk::new(VISIT_GROUP).rounds(VISIT_ROUNDS);
        Mapping { input, outputs: &[], nodes: None, walk }.record_tiles(self, space, commands)
    }
}

impl Mapping<'_> {
    /// The operands, in the order of a space: the input's, and then the outputs.
    fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.input.operands.iter().chain(self.outputs)
    }

    /// The space of all the operands, in the memory order of the first output.
    fn space(&self) -> Space {
        // A quad that is stored in an image must have whole pixels. This layout keeps pixels of three channels from merging.
        let has_three =
            |output: &Operand| output.image().is_some_and(|image| image.texel().channels == 3);
        let channels = (self.outputs.iter().any(has_three)
            && self.input.shape().last() == Some(&3))
        .then(|| Layout::dense(&[3]).ok())
        .flatten();
        let layouts: SmallVec<[_; 4]> =
            self.operands().map(Operand::layout).chain(&channels).collect();
        Space::new(self.input.shape(), AxisSet::default(), &layouts, self.input.operands.len())
    }

    /// Appends the dispatches that map `space`, in strips if an operand is transposed.
    fn record(self, launcher: &Launcher, space: Space, commands: &mut Commands) -> Result<()> {
        in_strips(space).try_for_each(|space| self.record_tiles(launcher, space, commands))
    }

    /// Appends a dispatch for each tile of `space`.
    fn record_tiles(
        self,
        launcher: &Launcher,
        space: Space,
        commands: &mut Commands,
    ) -> Result<()> {
        let (Self { input, outputs, nodes, mut walk }, device) = (self, launcher.capabilities());
        let in_bands =
            nodes.is_none() && walk.direction == Direction::Bands && space.axes.len() > 1;
        let root = |(&node, output): (&u32, &Operand)| Root { node, dtype: output.dtype };
        let (entry, roots): (_, SmallVec<[_; 2]>) = if let Some(nodes) = nodes {
            ("vka_map_several", nodes.iter().zip(outputs).map(root).collect())
        } else {
            walk =
                walk.direction(if in_bands { Direction::Bands } else { Direction::Along }).team(1);
            let root = input.root(outputs.first().map_or_else(|| input.dtype(), Operand::dtype));
            let entry = if in_bands {
                "vka_map_bands"
            } else if walk.in_runs {
                walk = walk.block(1);
                "vka_map_runs"
            } else {
                "vka_map"
            };
            (entry, root.into_iter().collect())
        };
        let (cost, passes) = input.program.cost();
        let later_stores = roots.len().saturating_sub(1) as u32;
        let time = input.program.time(Float64Slowness::of(device)).saturating_add(later_stores);
        let walk = walk.bounded(device, (cost, passes));
        let (group, block) = (walk.group as usize, walk.block as usize);

        let operands = self.operands().map(|operand| (operand, 0));
        for tile in Tiling::whole(space, false).fit(operands, time, device)?.tiles()? {
            let roles = Roles::new(&tile.space, &[], &tile.space.axes);
            let mut own = SmallVec::<[u32; 4]>::new();
            let (count, per_round, steps) = if in_bands {
                // The first line axis is cut into bands, and a task is a span of quads down one band.
                let (rows, band) = (roles.lines[0].extent, walk.run.min(roles.lines[0].extent));
                let bands = rows.div_ceil(band);
                own.extend(divisor(bands).into_iter().chain([rows as u32, band as u32]));
                (count(&roles.lines[1..]) * bands * walk.spans_of(roles.quads()), group, band)
            } else {
                (roles.quads_of_all_lines(), group * block, block * roots.len())
            };
            let spec = KernelSpec::new(&MAP, entry, walk.group);
            let mut builder = DispatchBuilder::new(launcher, spec, roles, &[&own]);
            if nodes.is_none() {
                builder.spec.constants.push(("VKA_BLOCK", walk.block));
                builder.load_as(walk);
            }
            if roles.columns() < 4 && !roles.lines.is_empty() {
                builder.spec.constants.push(("SHORT_ROW", roles.columns() as u32));
            }
            builder.holds_rows = in_bands;
            builder.read(0, input, &roots)?;
            for (output, position) in outputs.iter().zip(input.operands.len()..) {
                builder.write((output, position), roles.lines, output.dtype, ONE_RESULT)?;
            }
            let tasks = Tasks { count, per_round, rounds: walk.rounds_of(steps, passes, false) };
            builder.dispatch(tasks, work(&tile.space, time), commands)?;
        }
        Ok(())
    }
}

/// Drops the kept axes along which a virtual output repeats, so that its one value is computed once. `output` is
/// its position in `space`, after the inputs. It is an error if an input moves along such an axis.
pub(super) fn drop_repeats(space: &mut Space, output: usize) -> Result<()> {
    let repeats = |axis: &Axis| !axis.reduced && axis.strides[output] == 0;
    let input_moves = |axis: &Axis| axis.strides[..output].iter().any(|&stride| stride != 0);
    if space.axes.iter().any(|axis| repeats(axis) && input_moves(axis)) {
        return Err(Error::NotWritable);
    }
    space.axes.retain(|axis| !repeats(axis));
    Ok(())
}
