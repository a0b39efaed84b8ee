//! Finds the results that are far larger than the arrays that they come from, such as one for all pairs of some points. Storing those
//! would take most of a program's memory.

use super::Graph;
use super::costs::{count, distinct};
use crate::launch::{Input, Operand};
use crate::tape::Task;
use rustc_hash::FxHashMap;

/// How many times as large such a result is, at least.
const SWELLING: u128 = 16;

/// For each swollen result that could be computed where it is read, by its buffer's id: the elements of the largest array that it comes from.
pub(super) struct Swollen(FxHashMap<usize, u128>);

impl Swollen {
    pub(super) fn of(graph: &Graph<'_>) -> Self {
        let mut swollen = Self(FxHashMap::default());
        let is_expression = |task: &Task| {
            task.is_map() || graph.stated(task).and_then(|call| call.unfolding()).is_some()
        };
        for (_, task) in graph
            .each()
            .filter(|(_, task)| count(task.outputs.first().map_or(&[], Operand::shape)) >= SWELLING)
        {
            let stored = task.inputs.iter().flat_map(Input::operands).filter(|own| own.is_stored());
            let source = stored.map(|own| swollen.source_of(own)).max().unwrap_or(0);
            if count(task.outputs[0].shape()) >= SWELLING * source
                && graph.has_private_results(task)
                && is_expression(task)
            {
                swollen.0.extend(
                    task.outputs.iter().filter_map(|output| Some((output.buffer()?.id(), source))),
                );
            }
        }
        swollen
    }

    pub(super) fn has(&self, result: &Operand) -> bool {
        result.buffer().is_some_and(|buffer| self.0.contains_key(&buffer.id()))
    }

    /// Whether `reader` stores nothing nearly as large as the result of `task`. Otherwise not storing that would save only a share of the memory.
    pub(super) fn stays_small(&self, task: &Task, reader: &Task) -> bool {
        reader
            .outputs
            .iter()
            .all(|output| SWELLING * self.source_of(output) <= count(task.outputs[0].shape()))
    }

    /// The elements of `operand`, or of the largest array that it comes from if it is swollen.
    fn source_of(&self, operand: &Operand) -> u128 {
        operand
            .buffer()
            .and_then(|buffer| self.0.get(&buffer.id()))
            .copied()
            .unwrap_or_else(|| distinct(operand))
    }
}
