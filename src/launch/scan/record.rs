//! The dispatches of a scan.

use super::ScanPlan;
use crate::device::Command;
use crate::error::Result;
use crate::launch::builder::{DispatchBuilder, ONE_RESULT};
use crate::launch::roles::Roles;
use crate::launch::shares::Shares;
use crate::launch::tiling::{Tile, work};
use crate::launch::{Commands, Direction, Launcher, Operand, Walk};
use crate::layout::Space;
use crate::link::States;
use smallvec::SmallVec;

/// What a dispatch does with a task, as in `scan.glsl`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Scans a whole line, with no scratch.
    ScansAlone,
    /// Scans one tile's piece of a line, from the state that the tile before it left, and leaves
    /// its own.
    ScansWithCarry,
    /// Leaves the total of its part in scratch, and stores no result.
    FindsTotals,
    /// Scans its part, from the state before that part.
    ScansFromTotals,
}

/// What the dispatches of one tile share.
pub(super) struct TileRecorder<'a> {
    plan: &'a ScanPlan<'a>,
    launcher: &'a Launcher,
    pub(super) tile: Tile,
    /// The tile's space, with its axes in the order that the skeleton wants.
    arranged: Space,
    shares: Shares,
    scratch: Option<&'a Operand>,
    /// The words that `vka_argument_at` gives. A compaction sets its own for each piece of its output.
    pub(super) arguments: SmallVec<[u32; 5]>,
}

impl ScanPlan<'_> {
    /// Appends the dispatches of a scan that has an output.
    pub(crate) fn record(&self, launcher: &Launcher, commands: &mut Commands) -> Result<()> {
        let accumulator = self.scan.accumulator;
        if !accumulator.shader.exports("vka_scan_along")? {
            return Err(accumulator.shader.invalid("it does not include <vkarray/scans.glsl>"));
        }
        let Walk { direction, one_pass, team, group, block, rounds, .. } = self.walk;
        let may_look_back = one_pass
            && team == group
            && !self.is_across()
            && !self.tiling.splits_reduction()
            && accumulator.is_restorable();
        let entry = match direction {
            Direction::Streams => "vka_scan_streams",
            Direction::Bands => "vka_scan_across",
            _ => "vka_scan_along",
        };
        self.for_each_tile(launcher, |recorder| {
            let Shares { parts, run, .. } = recorder.shares;
            if may_look_back && parts > 1 && run == (team * block) as usize {
                let builder = recorder.scanner("vka_scan_in_one_pass", Stage::ScansFromTotals)?;
                // The workgroups' messages in scratch must start as zeros.
                commands.push(Command::Clear(builder.bindings[0].clone()));
                return recorder.dispatch(builder, 1, commands);
            }
            let stage = if self.finds_totals(parts) {
                recorder.dispatch(
                    recorder.scanner(entry, Stage::FindsTotals)?,
                    rounds,
                    commands,
                )?;
                recorder.scan_totals(None, commands)?;
                Stage::ScansFromTotals
            } else if recorder.tile.first && recorder.tile.last && direction != Direction::Streams {
                Stage::ScansAlone
            } else {
                Stage::ScansWithCarry
            };
            recorder.dispatch(recorder.scanner(entry, stage)?, rounds, commands)
        })
    }

    /// Allocates the scratch that the tiles share, and calls `record` for each tile in order.
    pub(super) fn for_each_tile(
        &self,
        launcher: &Launcher,
        mut record: impl FnMut(TileRecorder<'_>) -> Result<()>,
    ) -> Result<()> {
        let bytes = self.scratch_bytes();
        let scratch = (bytes > 0).then(|| launcher.scratch(bytes)).transpose()?;
        self.tiling.tiles()?.try_for_each(|tile| {
            let (arranged, shares) = self.arrange(&tile.space);
            let (scratch, arguments) =
                (scratch.as_ref(), self.scan.accumulator.arguments[..].into());
            record(TileRecorder {
                plan: self,
                launcher,
                tile,
                arranged,
                shares,
                scratch,
                arguments,
            })
        })
    }
}

impl TileRecorder<'_> {
    /// Appends the dispatch that replaces the total of each part by the state before that part. It also stores the
    /// total of the whole line in `total`, if that is given.
    pub(super) fn scan_totals(
        &self,
        total: Option<&Operand>,
        commands: &mut Commands,
    ) -> Result<()> {
        let Shares { outputs: lines, parts, .. } = self.shares;
        let team = self.plan.totals_team.min(parts.next_power_of_two() as u32);
        let walk = Walk::new(self.plan.walk.group / team * team).team(team);
        let (shares, roles) = (Shares::whole(lines, parts), Roles::new(&self.tile.space, &[], &[]));
        let mut builder = self.builder("vka_scan_totals", walk, roles, shares);
        builder.spec.constants.push(("VKA_FINISHES", total.is_some().into()));
        self.bind_scratch(&mut builder)?;
        if let Some(total) = total {
            builder.write_anywhere(total, self.plan.scan.accumulator.result)?;
        }
        let work = (lines * parts) as u64 * u64::from(self.plan.time);
        builder.dispatch(shares.tasks(walk, 1), work, commands)
    }

    /// A [walker](Self::walker) with the scan's inputs, and with its output unless it only finds totals.
    fn scanner(&self, entry: &'static str, stage: Stage) -> Result<DispatchBuilder<'_>> {
        let ScanPlan { scan, inputs, .. } = self.plan;
        let mut builder = self.walker(entry, stage)?;
        builder.read(0, inputs.joined(), &inputs.roots)?;
        if let Some(output) = scan.output.filter(|_| stage != Stage::FindsTotals) {
            let axes =
                if self.plan.is_across() { builder.roles.lines } else { builder.roles.outer };
            let position = inputs.joined().operands.len();
            match scan.epilogue {
                Some(epilogue) => builder.write_through((epilogue, position + 1), axes, 1)?,
                None => {
                    builder.write((output, position), axes, scan.accumulator.result, ONE_RESULT)?
                }
            }
        }
        Ok(builder)
    }

    /// Starts a dispatch that walks the tile's elements. The caller adds its operands.
    pub(super) fn walker(&self, entry: &'static str, stage: Stage) -> Result<DispatchBuilder<'_>> {
        let (walk, roles) = (self.plan.walk, self.plan.roles(&self.arranged));
        let mut builder = self.builder(entry, walk, roles, self.shares);
        builder.spec.constants.push(("VKA_STAGE", stage as u32));
        builder.load_as(walk);
        if stage != Stage::ScansAlone {
            self.bind_scratch(&mut builder)?;
        }
        Ok(builder)
    }

    /// Appends the dispatch of a [walker](Self::walker), in which a team takes up to `rounds` tasks.
    pub(super) fn dispatch(
        &self,
        builder: DispatchBuilder<'_>,
        rounds: usize,
        commands: &mut Commands,
    ) -> Result<()> {
        let ScanPlan { walk, passes, time, .. } = *self.plan;
        let rounds =
            walk.rounds(rounds).rounds_of(self.shares.run / walk.team as usize, passes, true);
        builder.dispatch(self.shares.tasks(walk, rounds), work(&self.tile.space, time), commands)
    }

    /// Starts a dispatch of the skeleton `entry`, with the accumulator's constants and parameters.
    fn builder<'b>(
        &'b self,
        entry: &'static str,
        walk: Walk,
        roles: Roles<'b>,
        shares: Shares,
    ) -> DispatchBuilder<'b> {
        let scan = self.plan.scan;
        let mut spec = scan.accumulator.spec(entry, walk, scan.skip_nan);
        spec.constants.push(("VKA_EXCLUSIVE", scan.exclusive.into()));
        spec.constants.push(("VKA_ARGUMENTS", self.arguments.len() as u32));
        // In a scan, the parameter of the first state says whether an earlier tile has left a carry.
        let shares = shares.params((!self.tile.first).into(), scan.accumulator.argument);
        DispatchBuilder::new(self.launcher, spec, roles, &[&shares, &self.arguments])
    }

    fn bind_scratch(&self, builder: &mut DispatchBuilder<'_>) -> Result<()> {
        self.scratch.map_or(Ok(()), |scratch| builder.bind_states(scratch, States::Updated))
    }
}
