//! Computes several results of one program, in as few kernels as have room for them.

use super::tuning;
use crate::dispatch::{Encoder, disturbs};
use crate::error::Result;
use crate::launch::{Input, KernelShape, Operand};
use crate::program::{Node, Room, Segment, segments};
use rustc_hash::FxHashMap;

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
        self.check_roots(&mut input, &mut roots)?;
        let plan = self.plan_together(&input, &roots);
        // One kernel reads an element before it writes it. Of several, a later one might still want it.
        let meets = if plan.len() == 1 { disturbs } else { Operand::may_overlap };
        let is_clear = |(position, output): (usize, &Operand)| {
            !output.is_image()
                && !input.operands().iter().any(|operand| meets(output, operand))
                && !given[..position].iter().any(|other| other.may_overlap(output))
        };
        if !given.is_empty() && given.iter().enumerate().all(is_clear) {
            self.map_together((&input, &roots), &plan, given, false)?;
            return Ok(given.to_vec());
        }
        let dtype = |&root: &u32| input.program.nodes[root as usize].dtype();
        let results = roots.iter().map(|root| self.allocate(input.shape(), dtype(root)));
        let results = results.collect::<Result<Vec<_>>>()?;
        self.map_together((&input, &roots), &plan, &results, true)?;
        for (result, output) in results.iter().zip(given) {
            self.map_into(result.clone().into(), output)?;
        }
        Ok(results)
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
