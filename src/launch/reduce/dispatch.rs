//! One dispatch of a reduction, in either plan.

use super::ledger::Ledgers;
use super::{Reduction, ReductionPlan, Shares};
use crate::error::Result;
use crate::launch::builder::{DispatchBuilder, Roles, divisor, words};
use crate::launch::{Commands, Direction, Launcher, Operand, Walk};
use crate::layout::Space;
use crate::link::{KernelSpec, States};

/// Where a dispatch delivers its states.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Output,
    Scratch { scratch: &'a Operand, first_state: usize },
    Ledgers { scratch: &'a Operand, ledgers: Ledgers },
}

impl ReductionPlan<'_> {
    pub(super) fn walk_space(
        &self,
        launcher: &Launcher,
        space: &Space,
        shares: &Shares,
        target: Target<'_>,
        commands: &mut Commands,
    ) -> Result<()> {
        let (input, accumulator) = (self.inputs.joined(), self.reduction.accumulator);
        let ([steps, run], entry) = match self.walk.direction {
            Direction::Along => ([shares.steps as u32, shares.run as u32], "vka_along"),
            Direction::Across => ([shares.steps as u32, shares.run as u32], "vka_across"),
            Direction::Bands => ([shares.steps as u32, shares.run as u32], "vka_bands"),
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
        // A kernel of one block also runs it for the spare tasks of the last workgroup, and drops their
        // states. What they added to a ledger could not be dropped.
        let one_block = self.walk.team == 1
            && shares.steps <= self.walk.block as usize
            && self.walk.direction != Direction::Bands
            && accumulator.ledger.is_none();
        builder.spec.constants.extend([
            ("VKA_ONE_PART", (shares.parts == 1).into()),
            ("VKA_ONE_BLOCK", one_block.into()),
            ("VKA_LOCKSTEP", self.walk.lockstep.into()),
        ]);
        if self.walk.direction == Direction::Bands {
            builder.take_spans(self.walk);
        }
        builder.scalar_loads = self.walk.scalar_loads;
        builder.reads_all_lines = one_block && self.walk.direction == Direction::Across;
        if self.repeats > 0 {
            builder.read_roots(0, input, self.inputs.roots.clone())?;
        }
        if let Some(positions) = &self.positions {
            builder.spec.operands.position =
                Some(builder.input(positions, input.operands.len() + 1)?);
        }
        self.deliver(&mut builder, roles, target)?;

        let passes = self.loop_passes();
        let team = self.walk.team as usize;
        let rounds = match self.walk.direction {
            Direction::Repeat => 1,
            _ => self.walk.rounds_of(shares.run / team, passes, true),
        };
        let tasks = (shares.units * shares.parts, self.walk.group as usize / team, rounds);
        let work = match target {
            Target::Output => self.walking_work(space) + self.finishing_work(space),
            _ => self.walking_work(space),
        };
        builder.dispatch(tasks, work, commands)
    }

    pub(super) fn builder<'t>(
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
        spec.tree = (walk.team > 1).then_some(walk.tree);
        spec.constants.extend([
            ("VKA_BLOCK", walk.block),
            ("VKA_TEAM", walk.team),
            ("VKA_INTERLEAVED", walk.interleaved.into()),
            ("VKA_FINISHES", matches!(target, Target::Output).into()),
            ("VKA_RESULTS", accumulator.results),
            ("VKA_SKIP_NAN", self.reduction.skip_nan.into()),
        ]);
        spec.constants.extend_from_slice(&accumulator.constants);
        if !accumulator.arguments.is_empty() {
            spec.constants.push(("VKA_ARGUMENTS", accumulator.arguments.len() as u32));
        }
        let (first_state, scratch) = match target {
            Target::Output => (0, None),
            Target::Scratch { scratch, first_state } => {
                (first_state, Some((scratch, States::Written)))
            }
            // Ledgers have no states, so the parameter gives their copies.
            Target::Ledgers { scratch, ledgers } => {
                spec.constants.push(("VKA_LEDGER_WORDS", ledgers.words_of_one()));
                (ledgers.copies, Some((scratch, States::Ledgers)))
            }
        };
        let ([units, magic], outputs) = (divisor(units as usize), roles.space.counts().0 as u32);
        let own = [units, magic, steps, run, outputs, first_state as u32, accumulator.argument];
        let groups = self.groups.as_ref().map(|groups| [groups.count as u32, groups.first as u32]);
        let own = [&own[..], &accumulator.arguments, groups.as_ref().map_or(&[], |groups| groups)];
        let mut builder = DispatchBuilder::new(launcher, spec, roles, &own);
        if let Some((scratch, states)) = scratch {
            builder.bind_states(scratch, states)?;
        }
        Ok(builder)
    }

    pub(super) fn deliver(
        &self,
        builder: &mut DispatchBuilder<'_>,
        roles: Roles<'_>,
        target: Target<'_>,
    ) -> Result<()> {
        let Reduction { accumulator, output, .. } = self.reduction;
        match target {
            Target::Output => builder.write(
                (output, self.inputs.joined().operands.len()),
                roles.outer,
                accumulator.result,
                self.planes,
            ),
            Target::Scratch { .. } | Target::Ledgers { .. } => Ok(()),
        }
    }
}
