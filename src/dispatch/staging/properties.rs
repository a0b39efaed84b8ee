//! Running an expression in stages computes the same expression.

use super::{Room, stage};
use crate::dtype::DType;
use crate::launch::{Input, Operand};
use crate::layout::arbitrary::seeded;
use crate::layout::{Layout, broadcast};
use crate::program::Node;
use crate::program::arbitrary::{is_pinned, program};
use proptest::prelude::*;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

const SHAPES: [&[usize]; 4] = [&[3], &[2, 1], &[2, 3], &[]];

/// An array that is told from others by its offset.
fn array(number: usize, shape: &[usize]) -> Operand {
    let layout = Layout::dense(shape).unwrap().starting_at(number);
    Operand::pending(&[], DType::F32).unwrap().with_layout(layout)
}

/// A hash of the expression's tree, in which the array of each number stands for `arrays[number]`.
fn fingerprint(input: &Input, arrays: &[u64]) -> u64 {
    let mut values = Vec::new();
    for node in &input.program.nodes {
        let arguments: Vec<u64> = node.arguments().iter().map(|&at| values[at as usize]).collect();
        values.push(match *node {
            Node::Input { operand, .. } => {
                arrays[input.operands[operand as usize].layout().offset()]
            }
            _ => BuildHasherDefault::<DefaultHasher>::new()
                .hash_one((node.renumbered(|_| 0), arguments)),
        });
    }
    values[values.len() - 1]
}

fn common_shape(operands: &[Operand]) -> Vec<usize> {
    operands.iter().fold(Vec::new(), |shape, operand| {
        broadcast("test", &shape, operand.shape()).unwrap().to_vec()
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_stages_fit_and_compose_to_the_whole(
        program in program(),
        max_bindings in 3..12usize,
        pins: bool,
        stores_result: bool,
    ) {
        let count = program.nodes.len() - program.steps();
        let operands: Vec<_> = (0..count).map(|at| array(at, SHAPES[at % SHAPES.len()])).collect();
        let (shape, steps) = (common_shape(&operands), program.steps());
        let mut whole = Input::empty();
        (whole.operands, whole.program, whole.shape) = (operands.into(), program, shape[..].into());
        let mut arrays: Vec<_> = (0..count as u64).collect();
        let expected = fingerprint(&whole, &arrays);

        let mut parts = Vec::new();
        let store = |part: Input| {
            arrays.push(fingerprint(&part, &arrays));
            let temporary = array(arrays.len() - 1, part.shape());
            parts.push(part);
            Ok(temporary)
        };
        let runs_alone = |function| pins && is_pinned(function);
        let rest = stage(whole, Room { bindings: max_bindings, float64_size: 1 }, stores_result, runs_alone, store).unwrap();

        prop_assert_eq!(fingerprint(&rest, &arrays), expected);
        prop_assert_eq!(rest.shape(), shape);
        prop_assert!(!stores_result || rest.program.steps() > 0, "the result would be copied");
        parts.push(rest);
        prop_assert_eq!(parts.iter().map(|part| part.program.steps()).sum::<usize>(), steps);
        for part in parts {
            prop_assert!(part.operands.len() <= max_bindings);
            prop_assert_eq!(part.shape(), common_shape(&part.operands));
        }
    }
}
