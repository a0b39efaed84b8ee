//! The dispatches of a planned reduction.

use super::{Reduction, ReductionPlan, Shares, fold};
use crate::device::Command;
use crate::error::{Error, Result};
use crate::launch::builder::{DispatchBuilder, Roles, divisor, words};
use crate::launch::tiling::{Tile, Tiling, work};
use crate::launch::{Commands, Direction, Input, Launcher, Ledger, Operand, Walk};
use crate::layout::Space;
use crate::link::{KernelSpec, States};

/// A ledger is settled by one invocation, which needs all of its loop budget.
const SETTLING_GROUP: u32 = 64;
/// The work of settling a word of a ledger.
const SETTLING_WORK: u64 = 64;

/// Where a dispatch delivers its states.
#[derive(Clone, Copy)]
enum Target<'a> {
    Output,
    Scratch { scratch: &'a Operand, first_state: usize },
    Ledgers(&'a Operand),
}

impl ReductionPlan<'_> {
    pub(crate) fn record(&self, launcher: &Launcher, commands: &mut Commands) -> Result<()> {
        let bytes = self.scratch_bytes();
        let scratch =
            (bytes > 0).then(|| Operand::scratch(launcher.device(), bytes)).transpose()?;
        let mut tilings = self.tilings.iter();
        tilings
            .try_for_each(|tiling| self.record_tiles(launcher, tiling, scratch.as_ref(), commands))
    }

    fn record_tiles(
        &self,
        launcher: &Launcher,
        tiling: &Tiling,
        scratch: Option<&Operand>,
        commands: &mut Commands,
    ) -> Result<()> {
        for tile in tiling.tiles()? {
            let shares = self.shares(&tile.space);
            let ledger = self.reduction.accumulator.ledger;
            if tile.first && tile.last && shares.parts == 1 && ledger.is_none() {
                self.walk_space(launcher, &tile.space, &shares, Target::Output, commands)?;
                continue;
            }
            let scratch =
                scratch.ok_or_else(|| Error::invalid("reduce", "its plan has no scratch"))?;
            if let Some(ledger) = ledger {
                if tile.first {
                    let words = tile.space.counts().0 * self.copies * ledger.words as usize;
                    commands.push(Command::Clear(scratch.bind(0..words, 1, true)?.0));
                }
                self.walk_space(
                    launcher,
                    &tile.space,
                    &shares,
                    Target::Ledgers(scratch),
                    commands,
                )?;
                if tile.last {
                    self.settle(launcher, &tile, scratch, ledger, commands)?;
                }
                continue;
            }
            let mut slots = usize::from(!tile.first);
            for (piece, slots_per_part) in fold::pieces(&tile.space, self.folds(tiling)) {
                let (shares, first_state) = (self.shares(&piece), slots * tile.space.counts().0);
                let target = Target::Scratch { scratch, first_state };
                self.walk_space(launcher, &piece, &shares, target, commands)?;
                slots += shares.parts * slots_per_part;
            }
            if tile.last || slots > 1 {
                self.merge_slots(launcher, &tile, scratch, slots, commands)?;
            }
        }
        Ok(())
    }

    fn walk_space(
        &self,
        launcher: &Launcher,
        space: &Space,
        shares: &Shares,
        target: Target<'_>,
        commands: &mut Commands,
    ) -> Result<()> {
        let Reduction { input, accumulator, .. } = self.reduction;
        let ([steps, run], entry) = match self.walk.direction {
            Direction::Along => ([shares.steps as u32, shares.run as u32], "vka_along"),
            Direction::Across => ([shares.steps as u32, shares.run as u32], "vka_across"),
            Direction::Repeat => (words(self.repeats as u64), "vka_repeat"),
        };
        let roles = self.roles(space);
        let mut builder = self.builder(
            launcher,
            entry,
            self.walk,
            roles,
            [shares.units as u32, steps, run],
            target,
        )?;
        // With no loop around its block, a task past the last would add to a ledger.
        let one_block = self.walk.team == 1
            && shares.steps <= self.walk.block as usize
            && accumulator.ledger.is_none();
        builder.spec.constants.extend([
            ("VKA_ONE_PART", (shares.parts == 1).into()),
            ("VKA_ONE_BLOCK", one_block.into()),
            ("VKA_LOCKSTEP", self.walk.lockstep.into()),
        ]);
        builder.scalar_loads = self.walk.scalar_loads;
        builder.reads_all_lines = one_block && self.walk.direction == Direction::Across;
        if self.repeats > 0 {
            builder.read(input, accumulator.input)?;
        }
        if let Some(positions) = &self.positions {
            builder.spec.position = Some(builder.input(positions, input.operands.len() + 1)?);
        }
        self.deliver(&mut builder, roles, target)?;

        let (cost, passes) = self.reduction.cost();
        let team = self.walk.team as usize;
        let rounds = match self.walk.direction {
            Direction::Repeat => 1,
            _ => self.walk.rounds_of(shares.run / team, passes, true),
        };
        let tasks = (shares.units * shares.parts, self.walk.group as usize / team, rounds);
        builder.dispatch(tasks, work(space, cost), commands)
    }

    fn merge_slots(
        &self,
        launcher: &Launcher,
        tile: &Tile,
        scratch: &Operand,
        slots: usize,
        commands: &mut Commands,
    ) -> Result<()> {
        let outputs = tile.space.counts().0;
        let walk = self.walk.for_merging(outputs, slots).bounded(launcher.capabilities(), (0, 0));
        let roles =
            Roles { space: &tile.space, outer: tile.space.parts().0, lines: &[], column: None };
        let target =
            if tile.last { Target::Output } else { Target::Scratch { scratch, first_state: 0 } };
        let mut builder = self.builder(
            launcher,
            "vka_merge",
            walk,
            roles,
            [outputs, slots, slots].map(|n| n as u32),
            target,
        )?;
        if tile.last {
            self.bind_scratch(&mut builder, scratch, States::Read)?;
        }
        self.deliver(&mut builder, roles, target)?;
        let tasks = (outputs, (walk.group / walk.team) as usize, walk.rounds_of(slots, 0, true));
        builder.dispatch(tasks, (outputs * slots) as u64, commands)
    }

    fn settle(
        &self,
        launcher: &Launcher,
        tile: &Tile,
        scratch: &Operand,
        ledger: Ledger,
        commands: &mut Commands,
    ) -> Result<()> {
        let outputs = tile.space.counts().0;
        let roles =
            Roles { space: &tile.space, outer: tile.space.parts().0, lines: &[], column: None };
        let (walk, counts) = (Walk::new(SETTLING_GROUP), [outputs as u32, 0, 0]);
        let mut builder =
            self.builder(launcher, "vka_settle", walk, roles, counts, Target::Ledgers(scratch))?;
        builder.spec.shader = ledger.settle;
        if let Some(centre) = self.reduction.centre {
            let centre = Input::from(centre.clone());
            builder.read_from(tile.space.offsets.len() - 1, &centre, centre.dtype().exact())?;
        }
        self.deliver(&mut builder, roles, Target::Output)?;
        let work = outputs as u64 * u64::from(ledger.words) * SETTLING_WORK;
        builder.dispatch((outputs, SETTLING_GROUP as usize, 1), work, commands)
    }

    fn builder<'t>(
        &self,
        launcher: &'t Launcher,
        entry: &'static str,
        walk: Walk,
        roles: Roles<'t>,
        [units, steps, run]: [u32; 3],
        target: Target<'_>,
    ) -> Result<DispatchBuilder<'t>> {
        let accumulator = self.reduction.accumulator;
        let mut spec = KernelSpec::new(accumulator.shader, entry, walk.group);
        spec.merges_teams = walk.team > 1;
        spec.constants.extend([
            ("VKA_BLOCK", walk.block),
            ("VKA_TEAM", walk.team),
            ("VKA_INTERLEAVED", walk.interleaved.into()),
            ("VKA_FINISHES", matches!(target, Target::Output).into()),
            ("VKA_RESULTS", accumulator.results),
            ("VKA_SKIP_NAN", self.reduction.skip_nan.into()),
        ]);
        // The skeleton's own constants must not be overridden.
        spec.constants
            .extend(accumulator.constants.iter().copied().filter(|c| !c.0.starts_with("VKA_")));
        let (first_state, scratch) = match target {
            Target::Output => (0, None),
            Target::Scratch { scratch, first_state } => {
                (first_state, Some((scratch, States::Written)))
            }
            // Ledgers have no states, so the parameter gives their copies.
            Target::Ledgers(scratch) => (self.copies, Some((scratch, States::Ledgers))),
        };
        let ([units, magic], outputs) = (divisor(units as usize), roles.space.counts().0 as u32);
        let own = [units, magic, steps, run, outputs, first_state as u32, accumulator.argument];
        let mut builder = DispatchBuilder::new(launcher, spec, roles, &own);
        if let Some((scratch, states)) = scratch {
            self.bind_scratch(&mut builder, scratch, states)?;
        }
        Ok(builder)
    }

    fn bind_scratch(
        &self,
        builder: &mut DispatchBuilder<'_>,
        scratch: &Operand,
        states: States,
    ) -> Result<()> {
        builder.bindings.push(scratch.bind(scratch.layout.span(), 1, states != States::Read)?.0);
        builder.spec.states = states;
        Ok(())
    }

    fn deliver(
        &self,
        builder: &mut DispatchBuilder<'_>,
        roles: Roles<'_>,
        target: Target<'_>,
    ) -> Result<()> {
        let Reduction { input, accumulator, output, .. } = self.reduction;
        match target {
            Target::Output => builder.write(
                (output, input.operands.len()),
                roles.outer,
                accumulator.result,
                self.planes,
            ),
            Target::Scratch { .. } | Target::Ledgers(_) => Ok(()),
        }
    }
}
