//! The dispatches that the plans of a reduction are made of: walking elements, merging states and settling ledgers.

use super::ReductionPlan;
use super::ledger::{Ledgers, SETTLING_GROUP};
use crate::error::{Error, Result};
use crate::launch::builder::{DispatchBuilder, words};
use crate::launch::roles::Roles;
use crate::launch::shares::Shares;
use crate::launch::{Commands, Direction, Input, Launcher, Operand, Walk};
use crate::layout::Space;
use crate::link::States;
use smallvec::SmallVec;

/// The skeletons whose teams do not merge their states through `vka_gather`.
const WITHOUT_TREE: [&str; 3] = ["vka_dealt_groups", "vka_sorted_groups", "vka_group_ledgers"];

/// Where a dispatch delivers the totals of its teams.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The totals are finished, and stored in the output.
    Output,
    /// The totals are left in scratch as states, from the state with this index on.
    States { first: usize },
    /// The totals are added to these ledgers in scratch.
    Ledgers(Ledgers),
    /// The totals of ranges, whose windows leave states from the one with the index `first` on. Unless the dispatch `finishes` them,
    /// they are added to the totals at the start of the scratch.
    Ranges { first: usize, finishes: bool },
}

/// Turns a plan into commands. The modules `parts`, `ledger`, `groups` and `ranges` say which dispatches each plan takes.
pub(super) struct Recorder<'a> {
    pub(super) plan: &'a ReductionPlan<'a>,
    pub(super) launcher: &'a Launcher,
    pub(super) scratch: Option<Operand>,
    pub(super) commands: &'a mut Commands,
    /// The parameters of groups or of ranges, which follow the accumulator's.
    pub(super) own: SmallVec<[u32; 6]>,
}

/// The kernel of one dispatch: its skeleton's entry point, and how that shares out its work.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) entry: &'static str,
    pub(super) walk: Walk,
    pub(super) roles: Roles<'a>,
    pub(super) shares: Shares,
}

impl<'a> Recorder<'a> {
    /// Appends the dispatch that adds up the elements of `space`.
    pub(super) fn walk(&mut self, space: &Space, target: Target) -> Result<()> {
        let (plan, walk, shares) = (self.plan, self.plan.walk, self.plan.shares(space));
        // `vka_repeat` finds its 64-bit count where the others find their steps and their run.
        let [steps, run] = words(plan.repeats as u64).map(|word| word as usize);
        let (entry, sent) = match walk.direction {
            Direction::Along => ("vka_along", shares),
            Direction::Across => ("vka_across", shares),
            Direction::Bands => ("vka_bands", shares),
            Direction::Streams => ("vka_streams", shares),
            Direction::Repeat => ("vka_repeat", Shares { steps, run, ..shares }),
        };
        let pass = Pass { entry, walk, roles: plan.roles(space), shares: sent };
        let mut builder = self.builder(pass, target)?;
        // A kernel of one block has no loop to skip, so the spare tasks of the last workgroup run the block too.
        // Their states are dropped. What they added to a ledger would stay, and be counted twice.
        let one_block = walk.team == 1
            && shares.steps <= walk.block as usize
            && !walk.direction.has_spans()
            && plan.reduction.accumulator.ledger.is_none();
        builder.spec.constants.push(("VKA_ONE_PART", (shares.parts == 1).into()));
        builder.spec.constants.push(("VKA_ONE_BLOCK", one_block.into()));
        builder.load_as(walk);
        builder.reads_all_lines = one_block && walk.direction == Direction::Across;
        builder.is_in_step = shares.parts == 1 && !one_block && plan.may_go_in_step(space);
        if builder.is_in_step {
            builder.spec.constants.push(("VKA_COLUMNS_IN_STEP", pass.roles.columns() as u32));
            builder.spec.constants.push((
                "VKA_WHOLE_BLOCKS",
                shares.steps.is_multiple_of(walk.block as usize).into(),
            ));
        }
        self.read_elements(&mut builder)?;
        builder.is_in_step = false;
        let mut work = plan.walking_work(space);
        if let Target::Output = target {
            self.write_results(&mut builder)?;
            work += plan.finishing_work(space);
        }
        let rounds = match walk.direction {
            Direction::Repeat => 1,
            _ => walk.rounds_of(shares.run / walk.team as usize, plan.passes, true),
        };
        builder.dispatch(shares.tasks(walk, rounds), work, self.commands)
    }

    /// Appends a dispatch of the skeleton `entry`, which adds each element of `space` to the total of its group.
    pub(super) fn walk_groups(
        &mut self,
        entry: &'static str,
        space: &Space,
        target: Target,
    ) -> Result<()> {
        let (plan, walk, shares) = (self.plan, self.plan.walk, self.plan.shares(space));
        let mut builder =
            self.builder(Pass { entry, walk, roles: plan.roles(space), shares }, target)?;
        self.read_elements(&mut builder)?;
        builder.dispatch(shares.tasks(walk, 1), plan.walking_work(space), self.commands)
    }

    /// Appends the dispatch that merges the first `slots` slots of scratch, for each output of `space`. The totals
    /// go to the output if it `finishes`, and else to slot 0.
    pub(super) fn merge_slots(
        &mut self,
        space: &Space,
        slots: usize,
        finishes: bool,
    ) -> Result<()> {
        let (plan, outputs) = (self.plan, space.counts().0);
        let mut walk =
            plan.walk.for_merging(outputs, slots).bounded(self.launcher.capabilities(), (0, 0));
        if plan.reduction.accumulator.shader.has_large_state()? {
            walk = walk.team(1);
        }
        let shares = Shares::whole(outputs, slots);
        let pass = Pass { entry: "vka_merge", walk, roles: Roles::outputs(space), shares };
        let target = if finishes { Target::Output } else { Target::States { first: 0 } };
        let mut builder = self.builder(pass, target)?;
        if finishes {
            builder.bind_states(self.scratch()?, States::Read)?;
            self.write_results(&mut builder)?;
        }
        let tasks = shares.tasks(walk, walk.rounds_of(slots, 0, true));
        let work = (outputs * slots) as u64 * u64::from(plan.time) + plan.finishing_work(space);
        builder.dispatch(tasks, work, self.commands)
    }

    /// Appends the dispatch that turns the ledgers of each output of `space` into its results.
    pub(super) fn settle(&mut self, space: &Space, ledgers: Ledgers) -> Result<()> {
        let (walk, shares) = (Walk::new(SETTLING_GROUP), Shares::whole(space.counts().0, 0));
        let pass = Pass { entry: "vka_settle", walk, roles: Roles::outputs(space), shares };
        let mut builder = self.builder(pass, Target::Ledgers(ledgers))?;
        if let Some(ledger) = &self.plan.reduction.accumulator.ledger {
            builder.spec.shader = ledger.settle.downgrade();
        }
        if let Some(per_output) = self.plan.reduction.per_output {
            let input = Input::from(per_output.clone());
            builder.read(space.offsets.len() - 1, &input, &input.root(input.dtype().holder()))?;
        }
        self.write_results(&mut builder)?;
        builder.dispatch(shares.tasks(walk, 1), self.plan.finishing_work(space), self.commands)
    }

    pub(super) fn scratch(&self) -> Result<&Operand> {
        self.scratch.as_ref().ok_or_else(|| Error::invalid("reduce", "its plan has no scratch"))
    }

    /// Starts a dispatch, with the accumulator's constants and parameters, and with the scratch that `target` needs.
    pub(super) fn builder<'s>(&self, pass: Pass<'s>, target: Target) -> Result<DispatchBuilder<'s>>
    where
        'a: 's,
    {
        let (accumulator, walk) = (self.plan.reduction.accumulator, pass.walk);
        let mut spec = accumulator.spec(pass.entry, walk, self.plan.reduction.skip_nan);
        spec.tree = (walk.has_teams() && !WITHOUT_TREE.contains(&pass.entry)).then_some(walk.tree);
        spec.constants.extend([
            ("VKA_INTERLEAVED", walk.interleaved.into()),
            (
                "VKA_FINISHES",
                matches!(target, Target::Output | Target::Ranges { finishes: true, .. }).into(),
            ),
            ("VKA_RESULTS", accumulator.results),
        ]);
        if !accumulator.arguments.is_empty() {
            spec.constants.push(("VKA_ARGUMENTS", accumulator.arguments.len() as u32));
        }
        let (first_state, states) = match target {
            Target::Output => (0, States::Unbound),
            Target::States { first } if pass.entry == "vka_streams" => (first, States::Updated),
            Target::States { first } => (first, States::Written),
            Target::Ranges { first, .. } => (first, States::Updated),
            // Ledgers have no states, so that parameter gives the number of their copies.
            Target::Ledgers(Ledgers { words, copies }) => {
                spec.constants.push(("VKA_LEDGER_WORDS", words));
                self.share_ledgers(&mut spec, pass.shares, words)?;
                (copies, States::Updated)
            }
        };
        let shares = pass.shares.params(first_state, accumulator.argument);
        let own = [&shares[..], &accumulator.arguments, &self.own];
        let mut builder = DispatchBuilder::new(self.launcher, spec, pass.roles, &own);
        if states != States::Unbound {
            builder.bind_states(self.scratch()?, states)?;
        }
        Ok(builder)
    }

    /// Adds the accumulator's inputs to `builder`, unless they are empty, and the positions of their elements.
    pub(super) fn read_elements(&self, builder: &mut DispatchBuilder<'_>) -> Result<()> {
        let ReductionPlan { inputs, repeats, positions, .. } = self.plan;
        if *repeats > 0 {
            builder.read(0, inputs.joined(), &inputs.roots)?;
        }
        if let Some(positions) = positions {
            let at = self.plan.output_position() + 1;
            builder.spec.operands.position = Some(builder.input(positions, at)?);
        }
        Ok(())
    }

    /// Adds the output to `builder`.
    pub(super) fn write_results(&self, builder: &mut DispatchBuilder<'_>) -> Result<()> {
        let ReductionPlan { reduction, planes, .. } = self.plan;
        if let Some(epilogue) = reduction.epilogue {
            let first =
                self.plan.output_position() + 1 + usize::from(self.plan.positions.is_some());
            return builder.write_through(
                (epilogue, first),
                builder.roles.outer,
                reduction.accumulator.results,
            );
        }
        let output = (reduction.output, self.plan.output_position());
        builder.write(output, builder.roles.outer, reduction.accumulator.result, *planes)
    }
}
