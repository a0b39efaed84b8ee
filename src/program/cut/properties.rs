//! Any program is cut into kernels that fit.

use super::{MAX_COST, MAX_LOOP_PASSES, Node, Program, Room, cut, segments};
use crate::layout::arbitrary::seeded;
use crate::program::arbitrary::{is_pinned, program};
use proptest::prelude::*;
use std::collections::BTreeSet;

/// The nodes that the kernel which ends in `root` computes, and those that it reads.
fn kernel(program: &Program, stored: &[bool], root: usize) -> [BTreeSet<usize>; 2] {
    let (mut computed, mut read, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![root]);
    while let Some(at) = pending.pop() {
        let node = &program.nodes[at];
        if matches!(node, Node::Input { .. }) || (stored[at] && at != root) {
            read.insert(at);
        } else if computed.insert(at) {
            pending.extend(node.arguments().iter().map(|&argument| argument as usize));
        }
    }
    [computed, read]
}

/// Every third operand is a number.
fn in_buffer(operand: u32) -> bool {
    operand % 3 != 2
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_kernel_fits_and_every_step_runs_once(
        program in program(),
        max_bindings in 3..12usize,
        pins: bool,
    ) {
        let (nodes, runs_alone) = (&program.nodes, |function| pins && is_pinned(function));
        let stored = cut(&program, Room { bindings: max_bindings, float64_size: 1 }, in_buffer, runs_alone);
        let stored = stored.unwrap_or(vec![false; nodes.len()]);
        let mut steps = 0;
        for root in (0..nodes.len()).filter(|&at| stored[at] || at == nodes.len() - 1) {
            let [computed, read] = kernel(&program, &stored, root);
            let is_bound = |&&at: &&usize| match nodes[at] {
                Node::Input { operand, .. } => in_buffer(operand),
                _ => true,
            };
            let is_alone = |&at: &usize| {
                matches!(nodes[at], Node::Apply { function, .. } if runs_alone(function))
            };
            let costs = computed.iter().map(|&at| nodes[at].cost());
            prop_assert!(read.iter().filter(is_bound).count() <= max_bindings);
            prop_assert!(costs.clone().map(|(cost, _)| cost).sum::<u32>() <= MAX_COST);
            prop_assert!(costs.map(|(_, passes)| passes).sum::<u32>() <= MAX_LOOP_PASSES);
            prop_assert!(computed.len() == 1 || !computed.iter().any(is_alone));
            prop_assert!(!computed.is_empty(), "an input is stored again");
            steps += computed.len();
        }
        prop_assert_eq!(steps, program.steps());
    }

    #[test]
    fn segments_fit_and_compute_each_step_once_from_what_is_stored(
        program in program(),
        picks in prop::collection::vec(any::<prop::sample::Index>(), 1..40),
        bindings in 4..24usize,
    ) {
        let nodes = &program.nodes;
        let roots: Vec<_> = picks.iter().map(|pick| pick.index(nodes.len()) as u32).collect();
        let (mut in_memory, mut computed, mut stored) = (BTreeSet::new(), Vec::new(), Vec::new());
        for segment in segments(&program, &roots, Room { bindings, float64_size: 1 }, in_buffer) {
            let arguments = segment.steps.iter().flat_map(|&at| nodes[at as usize].arguments());
            let reads = arguments.copied().chain(segment.results.iter().map(|&at| roots[at]));
            let mut bound = segment.results.len() + segment.kept.len();
            for read in BTreeSet::from_iter(reads.filter(|read| !segment.steps.contains(read))) {
                bound += match nodes[read as usize] {
                    Node::Input { operand, .. } => usize::from(in_buffer(operand)),
                    _ if in_memory.contains(&read) => 1,
                    _ => return Err(TestCaseError::fail("a step is read that is not stored")),
                };
            }
            prop_assert!(bound <= bindings);
            prop_assert!(segment.steps.iter().map(|&at| nodes[at as usize].cost().0).sum::<u32>() <= MAX_COST);
            in_memory.extend(segment.kept);
            in_memory.retain(|step| !segment.spent.contains(step));
            computed.extend(segment.steps);
            stored.extend(segment.results);
        }
        let is_step = |&at: &u32| !matches!(nodes[at as usize], Node::Input { .. });
        computed.sort_unstable();
        prop_assert_eq!(computed, Vec::from_iter(program.reached_from(&roots).filter(is_step)));
        stored.sort_unstable();
        prop_assert_eq!(stored, Vec::from_iter(0..roots.len()));
        prop_assert!(in_memory.is_empty(), "a temporary outlives its last use");
    }

    #[test]
    fn a_program_is_cut_only_if_it_does_not_fit(program in program(), max_bindings in 3..30usize) {
        let (inputs, (cost, passes)) = (program.nodes.len() - program.steps(), program.cost());
        let fits = inputs <= max_bindings && cost <= MAX_COST && passes <= MAX_LOOP_PASSES;
        prop_assert_eq!(cut(&program, Room { bindings: max_bindings, float64_size: 1 }, |_| true, |_| false).is_none(), fits);
    }
}
