//! Computes several results of one program, in as few kernels as have room for them.

use super::tuning;
use crate::device::Label;
use crate::dispatch::{Encoder, describe, disturbs};
use crate::error::Result;
use crate::launch::{Input, KernelShape, Operand};
use crate::layout::{Shape, broadcast};
use crate::program::{Node, Room, Segment, segments};
use crate::registry::Autodiff;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The steps that earlier kernels have stored, by their positions in the whole program.
type Kept = FxHashMap<u32, Operand>;

impl Encoder<'_> {
    /// Stores each of the `roots` of `input`: in `given`, or if that is empty in new arrays, which it returns. All are
    /// computed from the operands as they were, and of outputs that overlap, the later is written last.
    pub(crate) fn evaluate_all(
        &mut self,
        (mut input, mut roots): (Input, Vec<u32>),
        given: &[Operand],
    ) -> Result<Vec<Operand>> {
        self.set_title(|| {
            Label::plain("eval_all", format!("{} results of {}", roots.len(), describe([&input])))
        });
        self.check_roots(&mut input, &mut roots)?;
        let dtypes =
            Vec::from_iter(roots.iter().map(|&root| input.program.nodes[root as usize].dtype()));
        let mut plan = self.plan_together(&input, &roots);
        if plan.len() > 1 && self.store_broadcast_steps(&mut input, &roots)? {
            plan = self.plan_together(&input, &roots);
        }
        // One kernel reads an element before it writes it. Of several, a later one might still want it.
        let meets = if plan.len() == 1 { disturbs } else { Operand::may_overlap };
        let is_clear = |output: &Operand| {
            !output.is_image() && !input.operands().iter().any(|operand| meets(output, operand))
        };
        if !given.is_empty() && given.iter().all(is_clear) && !Operand::any_overlap(given) {
            self.map_together((&input, &roots), &plan, given, false)?;
            return Ok(given.to_vec());
        }
        let results = dtypes.into_iter().map(|dtype| self.allocate(input.shape(), dtype));
        let results = results.collect::<Result<Vec<_>>>()?;
        self.map_together((&input, &roots), &plan, &results, true)?;
        for (result, output) in results.iter().zip(given) {
            self.map_into(result.clone().into(), output)?;
        }
        Ok(results)
    }

    /// Stores each costly subexpression that is broadcast, at its own small shape, and has `input` read that. Returns whether there was any.
    fn store_broadcast_steps(&mut self, input: &mut Input, roots: &[u32]) -> Result<bool> {
        let count = |shape: &[usize]| shape.iter().product::<usize>();
        // For each node, its shape, and the cost of all its steps.
        let mut below = Vec::<(Shape, u32)>::new();
        for node in &input.program.nodes {
            let mut own = (Shape::new(), node.cost().0);
            if let Node::Input { operand, .. } = *node {
                own.0 = input.operands[operand as usize].shape().into();
            }
            for (shape, cost) in node.arguments().iter().map(|&at| &below[at as usize]) {
                own = (broadcast("an expression", &own.0, shape)?, own.1.saturating_add(*cost));
            }
            below.push(own);
        }
        let is_small = |at: u32| count(&below[at as usize].0) < count(input.shape());
        let whole = input.program.reached_from(roots).filter(|&at| !is_small(at));
        let read =
            whole.flat_map(|at| input.program.nodes[at as usize].arguments()).chain(roots).copied();
        let costly = BTreeSet::from_iter(
            read.filter(|&at| is_small(at) && below[at as usize].1 > tuning::MAX_REPEATED_COST),
        );
        for &at in &costly {
            let mut part = Input { shape: below[at as usize].0.clone(), ..Input::empty() };
            part.append(input, at);
            let dtype = input.program.nodes[at as usize].held_as();
            input.operands.push(self.store(part, dtype, Autodiff::None)?);
            input.program.nodes[at as usize] =
                Node::Input { operand: input.operands.len() as u32 - 1, dtype };
        }
        Ok(!costly.is_empty())
    }

    /// The kernels that compute the `roots` of `input`.
    pub(in crate::ops) fn plan_together(&self, input: &Input, roots: &[u32]) -> Vec<Segment> {
        if input.shape().contains(&0) {
            return Vec::new();
        }
        let in_buffer = |operand: u32| input.operands[operand as usize].is_stored();
        segments(&input.program, roots, Room::beside(0, self.device()), in_buffer)
    }

    /// Runs the kernels of `plan`, which store each root in the output at its position. If those `are_new`, nobody sees them
    /// yet, so each kernel is queued at once, and its spent temporaries serve later ones.
    pub(in crate::ops) fn map_together(
        &mut self,
        (input, roots): (&Input, &[u32]),
        plan: &[Segment],
        outputs: &[Operand],
        are_new: bool,
    ) -> Result<()> {
        let walk = tuning::walk(KernelShape::usual(self.device()), input.shape().iter().product());
        let mut kept = Kept::default();
        for (number, segment) in plan.iter().enumerate() {
            if are_new && number > 0 {
                self.commit_unseen()?;
            }
            let results = segment.results.iter();
            let mut stored: Vec<_> = results.clone().map(|&at| outputs[at].clone()).collect();
            let wanted = results.map(|&at| roots[at]).chain(segment.kept.iter().copied());
            let (part, nodes) = part_of(input, &segment.steps, wanted, &kept);
            for &step in &segment.kept {
                let dtype = input.program.nodes[step as usize].held_as();
                let temporary = self.allocate(input.shape(), dtype)?;
                kept.insert(step, temporary.clone());
                stored.push(temporary);
            }
            self.skeleton(&[], |launcher, commands| {
                launcher.map_several((&part, &nodes), &stored, walk, commands)
            })?;
            segment.spent.iter().for_each(|step| drop(kept.remove(step)));
        }
        Ok(())
    }
}

/// The program of the `steps` of `whole`, with the positions that the `wanted` nodes have in it.
fn part_of(
    whole: &Input,
    steps: &[u32],
    wanted: impl Iterator<Item = u32> + Clone,
    kept: &Kept,
) -> (Input, Vec<u32>) {
    let nodes = &whole.program.nodes;
    let arguments = steps.iter().flat_map(|&step| nodes[step as usize].arguments());
    let mut members: Vec<_> = arguments.chain(steps).copied().chain(wanted.clone()).collect();
    members.sort_unstable();
    members.dedup();

    let position = |old| members.partition_point(|&member| member < old) as u32;
    let mut part = Input { shape: whole.shape.clone(), ..Input::empty() };
    for member in &members {
        match (kept.get(member), nodes[*member as usize]) {
            (Some(temporary), _) => part.push_input(temporary.clone()),
            (None, Node::Input { operand, .. }) => {
                part.push_input(whole.operands[operand as usize].clone())
            }
            (None, step) => part.program.push(step.renumbered(position)),
        };
    }
    (part, wanted.map(position).collect())
}
