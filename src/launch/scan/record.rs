//! The dispatches of a scan.

use super::{Arranged, ScanPlan};
use crate::device::Command;
use crate::error::Result;
use crate::launch::builder::{DispatchBuilder, Roles, divisor};
use crate::launch::tiling::{Tile, work};
use crate::launch::{Commands, Launcher, Operand, Walk};
use crate::link::{KernelSpec, States};

/// What a dispatch does with a task, as in `scan.glsl`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    ScansAlone,
    ScansWithCarry,
    FindsTotals,
    ScansFromTotals,
}

/// What the dispatches of one tile share.
pub(super) struct TileRecorder<'a> {
    pub(super) plan: &'a ScanPlan<'a>,
    pub(super) launcher: &'a Launcher,
    pub(super) tile: Tile,
    pub(super) arranged: Arranged,
    pub(super) scratch: Option<&'a Operand>,
}

impl ScanPlan<'_> {
    pub(crate) fn record(&self, launcher: &Launcher, commands: &mut Commands) -> Result<()> {
        let accumulator = self.scan.accumulator;
        if accumulator.shader.index()?.function("vka_scan_along").is_none() {
            return Err(accumulator.shader.invalid("it does not include <vkarray/scans.glsl>"));
        }
        let Walk { one_pass, team, group, .. } = self.walk;
        let may_look_back = one_pass
            && team == group
            && !self.tiling.splits_reduction()
            && accumulator.is_restorable();
        self.for_each_tile(launcher, |recorder| {
            let Arranged { parts, run, .. } = recorder.arranged;
            if may_look_back
                && parts > 1
                && run == (team * self.walk.block) as usize
                && !self.is_across()
            {
                return recorder.scan_in_one_pass(commands);
            }
            if self.finds_totals(parts) {
                recorder.walk(Stage::FindsTotals, commands)?;
                recorder.scan_totals(None, commands)?;
                return recorder.walk(Stage::ScansFromTotals, commands);
            }
            let is_alone = recorder.tile.first && recorder.tile.last;
            recorder
                .walk(if is_alone { Stage::ScansAlone } else { Stage::ScansWithCarry }, commands)
        })
    }

    pub(super) fn for_each_tile(
        &self,
        launcher: &Launcher,
        mut record: impl FnMut(TileRecorder<'_>) -> Result<()>,
    ) -> Result<()> {
        let bytes = self.scratch_bytes();
        let scratch = (bytes > 0).then(|| launcher.scratch(bytes)).transpose()?;
        self.tiling.tiles()?.try_for_each(|tile| {
            let (arranged, scratch) = (self.arrange(&tile.space), scratch.as_ref());
            record(TileRecorder { plan: self, launcher, tile, arranged, scratch })
        })
    }
}

impl TileRecorder<'_> {
    fn walk(&self, stage: Stage, commands: &mut Commands) -> Result<()> {
        let entry = if self.plan.is_across() { "vka_scan_across" } else { "vka_scan_along" };
        self.dispatch(self.with_operands(entry, stage)?, self.plan.walk.rounds, commands)
    }

    fn scan_in_one_pass(&self, commands: &mut Commands) -> Result<()> {
        let builder = self.with_operands("vka_scan_in_one_pass", Stage::ScansFromTotals)?;
        commands.push(Command::Clear(builder.bindings[0].clone()));
        self.dispatch(builder, 1, commands)
    }

    /// With `total`, each line's is stored there.
    pub(super) fn scan_totals(
        &self,
        total: Option<&Operand>,
        commands: &mut Commands,
    ) -> Result<()> {
        let Arranged { lines, parts, .. } = self.arranged;
        let group = self.plan.walk.group;
        let team = self.plan.totals_team.min(parts.next_power_of_two() as u32);
        let walk = Walk::new(group / team * team).team(team);
        let roles = Roles { space: &self.tile.space, outer: &[], lines: &[], column: None };
        let mut builder = self.builder("vka_scan_totals", walk, roles, [lines, parts, parts], &[]);
        builder.spec.constants.push(("VKA_FINISHES", total.is_some().into()));
        self.bind_scratch(&mut builder)?;
        if let Some(total) = total {
            builder.write_anywhere(total, self.plan.scan.accumulator.result)?;
        }
        let tasks = (lines, (walk.group / team) as usize, 1);
        builder.dispatch(tasks, (lines * parts) as u64 * u64::from(self.time()), commands)
    }

    fn with_operands(&self, entry: &'static str, stage: Stage) -> Result<DispatchBuilder<'_>> {
        let ScanPlan { scan, inputs, .. } = self.plan;
        let mut builder = self.walker(entry, stage, &scan.accumulator.arguments)?;
        builder.read_roots(0, inputs.joined(), inputs.roots.clone())?;
        if let Some(output) = scan.output.filter(|_| stage != Stage::FindsTotals) {
            let roles = self.plan.roles(&self.arranged.space);
            let axes = if self.plan.is_across() { roles.lines } else { roles.outer };
            builder.write(
                (output, inputs.joined().operands.len()),
                axes,
                scan.accumulator.result,
                (1, 0),
            )?;
        }
        Ok(builder)
    }

    /// For a dispatch that walks the tile's elements.
    pub(super) fn walker(
        &self,
        entry: &'static str,
        stage: Stage,
        arguments: &[u32],
    ) -> Result<DispatchBuilder<'_>> {
        let (walk, Arranged { space, units, steps, run, .. }) = (self.plan.walk, &self.arranged);
        let mut builder =
            self.builder(entry, walk, self.plan.roles(space), [*units, *steps, *run], arguments);
        builder.spec.constants.push(("VKA_STAGE", stage as u32));
        builder.scalar_loads = walk.scalar_loads;
        if self.plan.is_across() {
            builder.take_spans(walk);
        }
        if stage != Stage::ScansAlone {
            self.bind_scratch(&mut builder)?;
        }
        Ok(builder)
    }

    pub(super) fn dispatch(
        &self,
        builder: DispatchBuilder<'_>,
        rounds: usize,
        commands: &mut Commands,
    ) -> Result<()> {
        let (ScanPlan { walk, inputs, scan, .. }, Arranged { units, parts, run, .. }) =
            (self.plan, &self.arranged);
        let passes = ScanPlan::passes_of(inputs.joined(), scan.accumulator);
        let rounds = walk.rounds(rounds).rounds_of(run / walk.team as usize, passes, true);
        let tasks = (units * parts, (walk.group / walk.team) as usize, rounds);
        builder.dispatch(tasks, work(&self.tile.space, self.time()), commands)
    }

    fn time(&self) -> u32 {
        self.plan.time
    }

    fn builder<'b>(
        &'b self,
        entry: &'static str,
        walk: Walk,
        roles: Roles<'b>,
        [units, steps, run]: [usize; 3],
        arguments: &[u32],
    ) -> DispatchBuilder<'b> {
        let (scan, accumulator) = (self.plan.scan, self.plan.scan.accumulator);
        let arguments = if arguments.is_empty() { &accumulator.arguments } else { arguments };
        let mut spec = KernelSpec::new(accumulator.shader, entry, walk.group);
        spec.constants.extend([
            ("VKA_BLOCK", walk.block),
            ("VKA_TEAM", walk.team),
            ("VKA_EXCLUSIVE", scan.exclusive.into()),
            ("VKA_SKIP_NAN", scan.skip_nan.into()),
            ("VKA_ARGUMENTS", arguments.len() as u32),
        ]);
        spec.constants.extend_from_slice(&accumulator.constants);
        let ([units, magic], lines) = (divisor(units), self.arranged.lines as u32);
        let own = [
            units,
            magic,
            steps as u32,
            run as u32,
            lines,
            (!self.tile.first).into(),
            accumulator.argument,
        ];
        DispatchBuilder::new(self.launcher, spec, roles, &[&own, arguments])
    }

    fn bind_scratch(&self, builder: &mut DispatchBuilder<'_>) -> Result<()> {
        self.scratch.map_or(Ok(()), |scratch| builder.bind_states(scratch, States::Updated))
    }
}
