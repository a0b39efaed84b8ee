//! The pass that turns a `stack` or a `concat` into the maps that fill its result. Later passes then compute each part straight into its
//! place, or into whatever reads it.

use super::Graph;
use super::costs::fits;
use crate::launch::{Input, Joiner, Operand, Roots};
use crate::ops::fusing::{Unfolding, unfolded};
use crate::program::MAX_STORES;
use crate::tape::{Task, Work};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

/// A call of more parts stays as it is.
const MAX_PARTS: usize = 64;

pub(super) fn unfold(graph: &mut Graph<'_>) -> bool {
    let is_join = |graph: &Graph<'_>, task: &Task| {
        graph.stated(task).and_then(|call| call.unfolding()) == Some(Unfolding::Parts)
    };
    if !graph.each().any(|(_, task)| is_join(graph, task)) {
        return false;
    }
    // The buffers that calls have written. A call can write its result in a part's place only if that part is a map of its own.
    let (mut of_calls, mut changed) = (FxHashSet::default(), false);
    for task in std::mem::take(&mut graph.tasks).into_iter().flatten() {
        let maps = is_join(graph, &task).then(|| maps_of(&task, graph, &of_calls)).flatten();
        changed |= maps.is_some();
        if maps.is_none()
            && matches!(task.work, Work::Call { .. })
            && graph.has_private_results(&task)
        {
            of_calls.extend(task.outputs.iter().filter_map(|output| Some(output.buffer()?.id())));
        }
        graph.tasks.extend(maps.unwrap_or_else(|| vec![task]).into_iter().map(Some));
    }
    changed
}

/// The maps of `task`, if any of them could be fused with another task.
fn maps_of(task: &Task, graph: &Graph<'_>, of_calls: &FxHashSet<usize>) -> Option<Vec<Task>> {
    let operands = || task.inputs.iter().flat_map(Input::operands);
    let has_neighbours =
        graph.has_private_results(task) || operands().any(|own| graph.is_private(own));
    let overlaps = operands().any(|own| own.may_overlap(&task.outputs[0]));
    if !has_neighbours || overlaps || task.inputs.len() > MAX_PARTS || task.can_fault() {
        return None;
    }
    let call = graph.call(task)?;
    let parts = unfolded(&call).ok()?;
    let map = |input, roots, outputs, are_new| Task {
        work: Work::Map { roots, mode: call.options().autodiff },
        inputs: smallvec![input],
        outputs,
        are_new,
        calls: task.calls.clone(),
        scopes: task.scopes.clone(),
        note: None,
    };
    let is_of_call =
        |own: &Operand| own.buffer().is_some_and(|buffer| of_calls.contains(&buffer.id()));
    let is_placed = |(part, _): &(Input, _)| part.as_operand().is_some_and(is_of_call);
    let shape = parts.first()?.0.shape();
    if parts.len() <= MAX_STORES
        && parts.iter().all(|part| part.0.shape() == shape && !is_placed(part))
    {
        let mut joiner = Joiner::new(shape);
        let mut roots: Roots = parts.iter().map(|(part, _)| joiner.copy_whole(part)).collect();
        let all = joiner.finish(&mut roots);
        if fits(&all, parts.len(), graph.device()) {
            return Some(vec![map(
                all,
                roots,
                parts.into_iter().map(|(_, place)| place).collect(),
                task.are_new,
            )]);
        }
    }
    let alone = |(part, place): (Input, Operand)| {
        let roots = smallvec![part.last_node()];
        map(part, roots, smallvec![place], false)
    };
    Some(parts.into_iter().map(alone).collect())
}
