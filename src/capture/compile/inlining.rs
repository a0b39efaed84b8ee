//! The passes that compute a result inside the tasks that read it, and never store it. One takes maps. The other takes the calls that can be
//! written as an expression: a reduction or a product over a short axis, and a `pad`.

use super::costs::{self, DISPATCH, MAX_CALLS, MAX_NODES, STORE, count, fits};
use super::epilogues;
use super::graph::{Graph, Uses};
use super::refusal::{NO_ROOM, Refusal, require};
use super::swelling::Swollen;
use crate::launch::{Input, Joiner, Operand, Roots};
use crate::ops::fusing::{Unfolding, unfolded};
use crate::registry::Inputs;
use crate::tape::{Task, Work};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// A result that more tasks read is stored.
const MAX_READERS: usize = 16;
/// A [swollen](Swollen) result is not stored if its elements are computed at most this many times, and nor is a padded array that is pooled.
const MAX_REPEATS: u128 = 16;

/// The results of a task, as roots of an expression.
struct Source<'a> {
    input: &'a Input,
    roots: &'a [u32],
    /// For each root, the view that it fills.
    outputs: &'a [Operand],
    /// The cost of computing and storing the results, or `None` if they are not to be stored at any cost.
    storing: Option<u128>,
}

/// A reader with a source in its inputs: its position, those inputs, and its roots if it is a map.
type Rewritten = (usize, Inputs, Roots);

pub(super) fn of_maps(graph: &mut Graph<'_>) -> bool {
    sweep(
        graph,
        |graph| graph.each().any(|(_, task)| task.is_map() && graph.has_private_results(task)),
        |graph, known, at| {
            let task = graph.tasks[at].as_ref()?;
            let Work::Map { roots, .. } = &task.work else { return None };
            let (input, outputs) = (&task.inputs[0], &task.outputs);
            let each = costs::of_element(input, graph.device()) + STORE * outputs.len() as u128;
            Some(rewritten(
                graph,
                known,
                at,
                &Source { input, roots, outputs, storing: Some(each * count(input.shape())) },
            ))
        },
    )
}

pub(super) fn of_calls(graph: &mut Graph<'_>) -> bool {
    let unfolding = |graph: &Graph<'_>, task: &Task| {
        graph
            .stated(task)?
            .unfolding()
            .filter(|&own| own != Unfolding::Parts && graph.has_private_results(task))
    };
    // For each map that is to be an epilogue, the position of the call that will run it.
    let mut claimed = FxHashMap::default();
    sweep(
        graph,
        |graph| graph.each().any(|(_, task)| unfolding(graph, task).is_some()),
        |graph, known, at| {
            let task = graph.tasks[at].as_ref()?;
            let each = match unfolding(graph, task)? {
                Unfolding::Steps(length) => {
                    // The call's own kernel reads better than an expression does, so an epilogue is preferred.
                    if let Some(map) = epilogues::reader_to_attach(graph, &known.0, at) {
                        let first = *claimed.entry(map).or_insert(at);
                        if first == at
                            || graph.tasks[first].as_ref().is_some_and(|first| {
                                super::shared_reads::can_join(graph, first, task)
                            })
                        {
                            return None;
                        }
                    }
                    let steps = task
                        .inputs
                        .iter()
                        .map(|input| costs::of_element(input, graph.device()) + 2);
                    Some(steps.sum::<u128>() * length as u128 + STORE)
                }
                _ => (!is_pooled(graph, &known.0, task))
                    .then(|| costs::of_element(&task.inputs[0], graph.device()) + STORE),
            };
            let (mut input, output) = unfolded(&graph.call(task)?).ok()?.pop()?;
            let storing = each.map(|each| each * count(input.shape()));
            input.name_numbers(&mut graph.last_name);
            Some(rewritten(
                graph,
                known,
                at,
                &Source { roots: &[input.last_node()], input: &input, outputs: &[output], storing },
            ))
        },
    )
}

/// Asks `attempt` for the readers of each task with private results, in order. It gives `None` for a task that is not of its kind. Nothing is
/// asked unless the graph `has_any` of that.
fn sweep<'a>(
    graph: &mut Graph<'a>,
    has_any: impl FnOnce(&Graph<'a>) -> bool,
    mut attempt: impl FnMut(
        &mut Graph<'a>,
        &(Uses, Swollen),
        usize,
    ) -> Option<Result<Vec<Rewritten>, Refusal>>,
) -> bool {
    if !has_any(graph) {
        return false;
    }
    let (known, mut changed) = ((graph.uses(), Swollen::of(graph)), false);
    for at in 0..graph.tasks.len() {
        if !graph.tasks[at].as_ref().is_some_and(|task| graph.has_private_results(task)) {
            continue;
        }
        match (attempt(graph, &known, at), &mut graph.tasks[at]) {
            (Some(Err(refusal)), Some(task)) => task.note = Some(refusal.into()),
            (Some(Ok(readers)), source) => {
                let Some(source) = source.take() else { continue };
                readers.into_iter().for_each(|reader| replace(graph, reader, &source));
                changed = true;
            }
            _ => {}
        }
    }
    changed
}

fn replace(graph: &mut Graph<'_>, (at, inputs, new_roots): Rewritten, source: &Task) {
    let Some(reader) = &mut graph.tasks[at] else { return };
    reader.inputs = inputs;
    if let Work::Map { roots, .. } = &mut reader.work {
        *roots = new_roots;
    }
    reader.calls.insert_from_slice(0, &source.calls);
    reader.calls.sort();
    reader.calls.dedup();
}

/// Whether only a reduction reads the result of a `pad`, perhaps after further ones. Each of those alone would not repay its arithmetic.
fn is_pooled(graph: &Graph<'_>, uses: &Uses, pad: &Task) -> bool {
    let mut task = pad;
    for _ in 0..crate::MAX_RANK {
        let reader = uses.readers(task, 1).and_then(|only| graph.tasks[*only.first()?].as_ref());
        let Some((reader, call)) = reader
            .filter(|_| graph.has_private_results(task))
            .and_then(|own| Some((own, graph.stated(own)?)))
        else {
            break;
        };
        if call.unfolding() != Some(Unfolding::Indexing) {
            return call.entry.signature.notes.reduces
                && count(reader.inputs[0].shape()) <= MAX_REPEATS * count(task.outputs[0].shape());
        }
        task = reader;
    }
    false
}

/// The readers of the task `at` this position, each with the task's `source` in place of its results.
fn rewritten(
    graph: &Graph<'_>,
    (uses, swollen): &(Uses, Swollen),
    at: usize,
    source: &Source<'_>,
) -> Result<Vec<Rewritten>, Refusal> {
    let (task, device) = (graph.tasks[at].as_ref().ok_or("it is gone")?, graph.device());
    require(uses.are_constant(task), "its result is written again")?;
    require(!task.can_fault(), "it checks indices")?;
    let readers = uses.readers(task, MAX_READERS).ok_or("many calls read its result")?;
    require(
        !uses.change_inputs(task, at..readers.last().map_or(at, |&last| last)),
        "its operands are written before its result is read",
    )?;

    let (mut all, mut extra, mut repeats) = (Vec::new(), 0, 0);
    let mut is_swollen = task.outputs.iter().all(|output| swollen.has(output));
    for position in readers {
        let reader = graph.tasks[position].as_ref().ok_or("its reader is gone")?;
        let evaluations =
            costs::evaluations(reader, graph).ok_or("the call that reads it wants it stored")?;
        let (mut inputs, mut roots) = (Inputs::new(), Roots::new());
        for input in &reader.inputs {
            // Only a map keeps its roots, and it has a single input.
            roots = if let Work::Map { roots, .. } = &reader.work {
                roots.clone()
            } else {
                smallvec![input.last_node()]
            };
            if !input.operands.iter().any(|own| source.fills(own)) {
                inputs.push(input.clone());
                continue;
            }
            require(
                input.operands.iter().all(|own| own.is_array() || !source.fills(own)),
                "its reader looks it up by index",
            )?;
            require(
                input.program.nodes.len().max(source.input.program.nodes.len()) <= MAX_NODES,
                NO_ROOM,
            )?;
            let (new, views) = source
                .put_into(input, &mut roots)
                .ok_or("its reader sees it in a way that no strides can follow")?;
            extra += evaluations
                * costs::of_element(&new, device).saturating_sub(costs::of_element(input, device));
            repeats += evaluations * views as u128;
            inputs.push(new);
        }
        // A call may bind scratch too.
        let others = reader.outputs.len() + usize::from(!reader.is_map());
        let bindings: usize = inputs.iter().map(Input::bindings).sum();
        let has_room =
            inputs.iter().all(|input| fits(input, others + bindings - input.bindings(), device));
        require(has_room && reader.calls.len() + task.calls.len() <= MAX_CALLS, NO_ROOM)?;
        is_swollen &= swollen.stays_small(task, reader);
        all.push((position, inputs, roots));
    }
    let elements = count(source.input.shape());
    is_swollen &= repeats <= MAX_REPEATS * elements;
    let is_too_large = source
        .outputs
        .iter()
        .filter_map(Operand::buffer)
        .any(|own| own.end() > device.max_allocation());
    let pays = source.storing.is_none_or(|storing| extra <= storing + DISPATCH);
    require(
        pays || is_swollen || is_too_large,
        "computing it again would cost more than storing it",
    )
    .map(|()| all)
}

impl Source<'_> {
    fn fills(&self, operand: &Operand) -> bool {
        self.outputs.iter().any(|output| output.shares_buffer(operand))
    }

    /// `input` with this source in place of each read of its results, and the number of different views that it then computes. The `roots`
    /// of `input` become those of the new expression.
    fn put_into(&self, input: &Input, roots: &mut Roots) -> Option<(Input, usize)> {
        // The source's operands in each view, with the position of each of the input's operands that sees it so, and its result's.
        let mut views = SmallVec::<[(Vec<Operand>, SmallVec<[(usize, usize); 1]>); 1]>::new();
        for (at, operand) in input.operands.iter().enumerate().filter(|(_, own)| self.fills(own)) {
            let view = operand.layout.broadcast_to(input.shape()).ok()?;
            let holds_it = |output: &Operand| {
                output.shares_buffer(operand)
                    && output.dtype == operand.dtype
                    && (self.outputs.len() == 1 || view.composed(&output.layout, &[]).is_some())
            };
            let result = self.outputs.iter().position(holds_it)?;
            let operands =
                Operand::composed(self.input.operands.iter(), &self.outputs[result].layout, &view)?;
            match views.iter_mut().find(|(known, _)| {
                known.iter().map(Operand::layout).eq(operands.iter().map(Operand::layout))
            }) {
                Some((_, reads)) => reads.push((at, result)),
                None => views.push((operands, smallvec![(at, result)])),
            }
        }
        let (mut joiner, mut replaced) =
            (Joiner::new(input.shape()), vec![None; input.operands.len()]);
        for (operands, reads) in &views {
            let wanted: Roots = reads.iter().map(|&(_, result)| self.roots[result]).collect();
            let nodes = joiner
                .copy(&self.input.program, &wanted, |joiner, at| joiner.read(operands[at].clone()));
            for (&(at, _), node) in reads.iter().zip(nodes) {
                replaced[at] = Some(joiner.stored_as(node, input.operands[at].dtype));
            }
        }
        *roots = joiner.copy(&input.program, roots, |joiner, at| {
            replaced[at].unwrap_or_else(|| joiner.read(input.operands[at].clone()))
        });
        Some((joiner.finish(roots), views.len()))
    }
}
