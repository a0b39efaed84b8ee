//! The dispatches of one tile of a reduction over ranges.

use super::{CHILDREN, MOST_IN_WINDOW, RangePlan, RangeTile};
use crate::device::Command;
use crate::error::Result;
use crate::launch::reduce::dispatch::{Pass, Recorder, Target};
use crate::launch::reduce::ledger::HANDING_IN_TIME;
use crate::launch::reduce::{ReductionPlan, Totals};
use crate::launch::roles::Roles;
use crate::launch::shares::Shares;
use crate::launch::{Commands, Launcher, Operand, Walk};
use smallvec::smallvec;
use std::ops::Range;

/// The workgroup size of the dispatches that only merge states.
const MERGING_GROUP: u32 = 64;

impl RangePlan<'_> {
    /// Appends what comes before the long ranges of `tile`: starting its totals, and its short ranges.
    pub(crate) fn record_start(
        &self,
        tile: &RangeTile,
        (launcher, scratch): (&Launcher, &Operand),
        commands: &mut Commands,
    ) -> Result<()> {
        let mut recorder = self.first.recorder(launcher, scratch, commands);
        let clearing = |words: Range<usize>| scratch.bind_exactly(words).map(Command::Clear);
        match self.first.totals {
            Totals::Ledgers(ledgers) if tile.tile.first => {
                recorder.commands.push(clearing(0..ledgers.words_for(tile.layout.outputs))?)
            }
            // A merge of no slots leaves the starting state in slot 0.
            Totals::States { .. } if tile.tile.first && !tile.tile.last => {
                recorder.merge_slots(&tile.kept, 0, false)?
            }
            _ => {}
        }
        if self.shortest_long == 0 {
            return Ok(());
        }
        if tile.may_have_long() {
            recorder.commands.push(clearing(2 * tile.layout.ranges - 2..2 * tile.layout.ranges)?);
        }
        let longest = tile.columns.len().min(self.shortest_long - 1);
        self.walk(&mut recorder, tile, "vka_short_ranges", tile.layout.outputs, (longest, 1))
    }

    /// Appends the dispatches for the long ranges of `tile`, whose places are in the scratch.
    pub(crate) fn record_long(
        &self,
        tile: &RangeTile,
        (launcher, scratch): (&Launcher, &Operand),
        commands: &mut Commands,
    ) -> Result<()> {
        let (Some(plan), layout) = (&self.long, tile.layout) else { return Ok(()) };
        let mut recorder = plan.recorder(launcher, scratch, commands);
        self.walk(
            &mut recorder,
            tile,
            "vka_long_ranges",
            layout.windows,
            (self.window, MOST_IN_WINDOW + 1),
        )?;
        if let Totals::Ledgers(_) = plan.totals {
            return Ok(());
        }
        let (walk, mut first) = (Walk::new(MERGING_GROUP), layout.tails + layout.windows);
        let pass = |entry, shares| Pass { entry, walk, roles: Roles::outputs(&tile.kept), shares };
        for count in layout.nodes().take(layout.levels) {
            let shares = Shares::whole(count.div_ceil(CHILDREN), count);
            let builder = recorder.builder(
                pass("vka_merge_heads", shares),
                Target::Ranges { first, finishes: false },
            )?;
            builder.dispatch(
                shares.tasks(walk, 1),
                count as u64 * u64::from(plan.time),
                recorder.commands,
            )?;
            first += count;
        }
        let shares = Shares::whole(layout.outputs, 0);
        let mut builder = recorder.builder(pass("vka_join_windows", shares), self.target(tile))?;
        builder.spec.aliased = true;
        if tile.is_whole_line() {
            recorder.write_results(&mut builder)?;
        }
        builder.dispatch(
            shares.tasks(walk, 1),
            layout.outputs as u64 * plan.finishing_time,
            recorder.commands,
        )
    }

    /// Appends the finishing of the outputs of `tile`, if their totals are in scratch and complete.
    pub(crate) fn record_end(
        &self,
        tile: &RangeTile,
        (launcher, scratch): (&Launcher, &Operand),
        commands: &mut Commands,
    ) -> Result<()> {
        let mut recorder = self.first.recorder(launcher, scratch, commands);
        match self.first.totals {
            Totals::Ledgers(ledgers) if tile.tile.last => recorder.settle(&tile.kept, ledgers),
            Totals::States { .. } if tile.tile.last && !tile.tile.first => {
                recorder.merge_slots(&tile.kept, 1, true)
            }
            _ => Ok(()),
        }
    }

    fn target(&self, tile: &RangeTile) -> Target {
        match self.first.totals {
            Totals::Ledgers(ledgers) => Target::Ledgers(ledgers),
            Totals::States { .. } => {
                Target::Ranges { first: tile.layout.tails, finishes: tile.is_whole_line() }
            }
        }
    }

    /// Appends as many dispatches of the skeleton `entry` as keep its `tasks` short. Each task has at most this many `elements`, in this many `ranges`.
    fn walk(
        &self,
        recorder: &mut Recorder<'_>,
        tile: &RangeTile,
        entry: &'static str,
        tasks: usize,
        (elements, ranges): (usize, usize),
    ) -> Result<()> {
        let (plan, layout, target) = (recorder.plan, tile.layout, self.target(tile));
        let (walk, finishes) = (plan.walk, matches!(target, Target::Ranges { finishes: true, .. }));
        let ending = if finishes { plan.finishing_time } else { HANDING_IN_TIME };
        let each =
            elements as u64 * u64::from(plan.time) + ranges as u64 * ending * u64::from(walk.team);
        let at_once = (recorder.launcher.capabilities().max_work() / each).max(1) as usize;
        let at_once = tasks.div_ceil(tasks.div_ceil(at_once));
        for first in (0..tasks).step_by(at_once) {
            let shares =
                Shares { units: at_once.min(tasks - first), ..Shares::whole(layout.outputs, 1) };
            let own = [
                layout.ranges,
                first,
                self.shortest_long,
                self.window.ilog2() as usize,
                layout.windows,
                layout.levels,
            ];
            recorder.own = own.map(|word| word as u32).into();
            let mut builder = recorder
                .builder(Pass { entry, walk, roles: Roles::along(&tile.walked), shares }, target)?;
            builder.spec.constants.push(("VKA_ONE_PART", 1));
            builder.spec.aliased = true;
            builder.load_as(walk);
            recorder.read_elements(&mut builder)?;
            if finishes {
                recorder.write_results(&mut builder)?;
            }
            let rounds = if ranges == 1 {
                walk.rounds_of(elements.div_ceil(4 * walk.team as usize), plan.passes, true)
            } else {
                1
            };
            builder.dispatch(
                shares.tasks(walk, rounds),
                each * shares.units as u64,
                recorder.commands,
            )?;
        }
        Ok(())
    }
}

impl ReductionPlan<'_> {
    fn recorder<'a>(
        &'a self,
        launcher: &'a Launcher,
        scratch: &Operand,
        commands: &'a mut Commands,
    ) -> Recorder<'a> {
        Recorder {
            plan: self,
            launcher,
            scratch: Some(scratch.clone()),
            commands,
            own: smallvec![],
        }
    }
}
