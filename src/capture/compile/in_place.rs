//! The pass that has a map write its result over an operand that nothing needs afterwards.

use super::graph::Graph;
use crate::launch::Operand;
use rustc_hash::FxHashMap;

/// A smaller result is not worth another pipeline.
const LEAST_BYTES: u64 = 1 << 14;

pub(super) fn overwrite(graph: &mut Graph<'_>) -> bool {
    let is_large =
        |output: &Operand| output.buffer().is_some_and(|buffer| buffer.end() >= LEAST_BYTES);
    if !graph
        .each()
        .any(|(_, task)| task.is_map() && task.are_new && task.outputs.iter().any(is_large))
    {
        return false;
    }
    // The operand moves into the result's buffer, which may be one that is kept. Going backwards, a whole chain ends up in its last one.
    let (uses, mut replacements) = (graph.uses(), FxHashMap::default());
    for at in (0..graph.tasks.len()).rev() {
        let Some(task) = graph.tasks[at].as_mut().filter(|task| task.are_new && task.is_map())
        else {
            continue;
        };
        let (input, rank) = (&mut task.inputs[0], task.outputs[0].shape().len());
        for output in
            task.outputs.iter().filter(|output| is_large(output) && output.layout.is_contiguous())
        {
            let Some(result) = output.buffer().filter(|_| {
                task.outputs.iter().filter(|other| other.shares_buffer(output)).count() == 1
            }) else {
                continue;
            };
            let lies_alike = |own: &Operand| {
                own.is_array()
                    && own.dtype.size() == output.dtype.size()
                    && own.layout.has_same_places(&output.layout, rank)
            };
            let dies_here = |own: &&Operand| {
                own.buffer().is_some_and(|buffer| {
                    graph.private.contains(&buffer.id())
                        && buffer.end() == result.end()
                        && uses.last(buffer) == Some(at)
                        && !uses.is_bound(buffer)
                        && !replacements.contains_key(&buffer.id())
                }) && input
                    .operands
                    .iter()
                    .all(|other| !other.shares_buffer(own) || lies_alike(other))
            };
            let Some(dying) = input.operands.iter().find(dies_here).cloned() else { continue };
            for operand in input.operands.iter_mut().filter(|own| own.shares_buffer(&dying)) {
                operand.layout = output.layout.clone();
            }
            let last = replacements.get(&result.id()).unwrap_or(result).clone();
            replacements.extend(dying.buffer().map(|buffer| (buffer.id(), last)));
        }
    }
    graph.tasks.iter_mut().flatten().for_each(|task| Graph::replace_buffers(task, &replacements));
    !replacements.is_empty()
}
