//! The pass that makes one kernel with several results of maps that have one shape, and do not depend on each other.

use super::costs::{MAX_CALLS, count, distinct, fits};
use super::graph::Graph;
use crate::launch::{Joiner, Operand};
use crate::layout::Shape;
use crate::program::MAX_STORES;
use crate::tape::{Task, Work};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

/// Maps of up to this many elements are joined to save their dispatches. Larger ones have to share an operand.
const FEW_ELEMENTS: u128 = 1 << 12;
/// How many tasks a small map may be moved over. A large one is moved over none, as its result would take its memory early.
const MAX_PASSED: usize = 16;

pub(super) fn join(graph: &mut Graph<'_>) -> bool {
    let is_map = |task: &Task| {
        task.is_map() && !task.can_fault() && !task.outputs.iter().any(Operand::is_image)
    };
    if graph.each().filter(|(_, task)| is_map(task)).nth(1).is_none() {
        return false;
    }
    let (uses, mut changed) = (graph.uses(), false);
    // For each shape, the position of its latest map, and how many tasks had stayed in their places by then.
    let (mut latest, mut stayed) = (FxHashMap::<Shape, (usize, usize)>::default(), 0);
    for at in 0..graph.tasks.len() {
        let Some(task) = &graph.tasks[at] else { continue };
        if is_map(task) {
            let shape = &task.inputs[0].shape;
            let joined = latest.get(shape).and_then(|&(first, then)| {
                let earlier = graph.tasks[first].as_ref()?;
                let pays = if count(shape) <= FEW_ELEMENTS {
                    stayed - then <= MAX_PASSED
                } else {
                    stayed == then && share_a_read(earlier, task)
                };
                let is_free =
                    !uses.change_inputs(task, first..at) && !uses.need_outputs(task, first..at);
                Some((
                    first,
                    (pays && is_free && earlier.scopes == task.scopes)
                        .then(|| joined(graph, earlier, task))??,
                ))
            });
            if let Some((first, both)) = joined {
                (graph.tasks[first], graph.tasks[at], changed) = (Some(both), None, true);
                continue;
            }
            latest.insert(shape.clone(), (at, stayed + 1));
        }
        stayed += 1;
    }
    changed
}

fn share_a_read(a: &Task, b: &Task) -> bool {
    let (a, b) = (&a.inputs[0], &b.inputs[0]);
    let mut whole =
        a.operands.iter().filter(|own| own.is_array() && distinct(own) == count(a.shape()));
    whole.any(|own| b.operands.iter().any(|other| own.has_same_elements(other, a.shape().len())))
}

/// The map that does what both do, if one kernel has room for that.
fn joined(graph: &Graph<'_>, a: &Task, b: &Task) -> Option<Task> {
    let (Work::Map { roots: first, mode }, Work::Map { roots: second, .. }) = (&a.work, &b.work)
    else {
        return None;
    };
    let results = first.len() + second.len();
    if results > MAX_STORES
        || a.calls.len() + b.calls.len() > MAX_CALLS
        || !fits(&a.inputs[0], results, graph.device())
    {
        return None;
    }
    let mut joiner = Joiner::new(a.inputs[0].shape());
    let mut roots = joiner.copy_roots(&a.inputs[0], first);
    roots.extend(joiner.copy_roots(&b.inputs[0], second));
    let input = joiner.finish(&mut roots);
    fits(&input, results, graph.device()).then(|| Task {
        work: Work::Map { roots, mode: *mode },
        inputs: smallvec![input],
        outputs: a.outputs.iter().chain(&b.outputs).cloned().collect(),
        are_new: a.are_new && b.are_new,
        calls: a.calls.iter().chain(&b.calls).copied().collect(),
        scopes: a.scopes.clone(),
        note: a.note.clone().or(b.note.clone()),
    })
}
