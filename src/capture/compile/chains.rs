//! The pass that makes one kernel of neighbouring calls on a batch of tiny matrices: factorisations, products and maps.

use super::graph::{Graph, Uses};
use crate::dispatch::Encoder;
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Input, Operand};
use crate::ops::matrices::chain::Chain;
use crate::registry::Call;
use crate::tape::{Fusion, Task, Work};

/// The most calls of a chain, and its most simple operations for one matrix. A longer kernel takes a driver seconds to compile.
const MAX_CALLS: usize = 48;
const MAX_COST: usize = 12_000;

pub(super) fn join(graph: &mut Graph<'_>) -> bool {
    let positions = Vec::from_iter(graph.each().map(|(at, _)| at));
    let (mut uses, mut next, mut changed) = (None, 0, false);
    for seed in 0..positions.len() {
        let task = |at: usize| graph.tasks[positions[at]].as_ref();
        let Some(empty) = task(seed)
            .filter(|_| seed >= next)
            .and_then(|own| Chain::for_call(&tiny_call(graph, own)?))
        else {
            continue;
        };
        let uses = uses.get_or_insert_with(|| graph.uses());
        // The maps just before it may be what it reads.
        let is_private_map = |&at: &usize| {
            task(at).is_some_and(|own| {
                own.is_map()
                    && graph.has_private_results(own)
                    && add(graph, &mut empty.clone(), own).is_ok()
            })
        };
        let first = (next.max(seed.saturating_sub(MAX_CALLS / 2))..seed)
            .rev()
            .take_while(is_private_map)
            .last()
            .unwrap_or(seed);
        let grown = |first: usize| {
            Some((first, longest(graph, uses, empty.clone(), &positions[first..])?))
                .filter(|(_, (len, _))| first + len > seed)
        };
        let Some((first, (len, outputs))) = grown(first).or_else(|| grown(seed)) else { continue };

        let calls =
            Vec::from_iter((first..first + len).filter_map(|at| tiny_call(graph, task(at)?)));
        if len > 1 && (calls.len() > 1 || calls.iter().any(Chain::is_costly)) {
            let parts = positions[first..first + len]
                .iter()
                .filter_map(|&at| graph.tasks[at].take())
                .collect();
            graph.tasks[positions[first + len - 1]] =
                Some(Task { outputs: outputs.into(), ..Task::fused(Fusion::Chain, parts) });
            (next, changed) = (first + len, true);
        }
    }
    changed
}

/// The call that `task` is, if a chain may compute it as its own kernel would.
fn tiny_call<'a>(graph: &Graph<'a>, task: &Task) -> Option<Call<'a>> {
    let stated = graph.stated(task)?;
    let is_product = stated.entry.built_in_name() == Some("matmul");
    let is_plain =
        Chain::takes(stated.entry) && !(is_product && stated.options.accuracy > Accuracy::Fast);
    is_plain.then(|| graph.call(task))?
}

/// How many of the tasks at `positions` one kernel can take from the first on, and the outputs that it then has to store.
fn longest(
    graph: &Graph<'_>,
    uses: &Uses,
    mut chain: Chain,
    positions: &[usize],
) -> Option<(usize, Vec<Operand>)> {
    let (mut members, mut best) = (Vec::<&Task>::new(), None);
    for (&at, task) in
        positions.iter().take(MAX_CALLS).map_while(|at| Some((at, graph.tasks[*at].as_ref()?)))
    {
        members.push(task);
        if task.scopes != members[0].scopes
            || !(task.are_new || can_end(task, &members, chain.batch()))
            || add(graph, &mut chain, task).is_err()
            || chain.cost > MAX_COST
        {
            break;
        }
        let is_needed = |own: &&Operand| {
            !graph.is_private(own) || own.buffer().and_then(|buffer| uses.last(buffer)) > Some(at)
        };
        let stored = Vec::from_iter(
            members.iter().flat_map(|member| &member.outputs).filter(is_needed).cloned(),
        );
        if !stored.is_empty()
            && chain.bindings + stored.len() <= graph.device().max_bindings() as usize
        {
            best = Some((members.len(), stored));
        }
        if !task.are_new {
            break;
        }
    }
    best
}

/// Whether the `last` of `members`, which writes arrays that exist, can end their chain. An invocation stores only after all its loads, so it may replace its own matrices.
fn can_end(last: &Task, members: &[&Task], batch: &[usize]) -> bool {
    let mut reads = members.iter().flat_map(|member| &member.inputs).flat_map(Input::operands);
    let mut earlier = members[..members.len() - 1].iter().flat_map(|member| &member.outputs);
    let is_disturbed = |read: &Operand| {
        last.outputs.iter().any(|output| read.may_overlap(output) && !read.is_same_view(output))
    };
    // What is broadcast over the batch is read by other invocations too.
    let reads_only_its_own = |member: &&Task| {
        member.inputs.iter().all(|input| {
            let shape = input.shape();
            let has_batch = member.is_map() || shape[..shape.len().saturating_sub(2)] == *batch;
            let is_replaced =
                |read: &&Operand| last.outputs.iter().any(|output| read.may_overlap(output));
            input
                .operands()
                .iter()
                .filter(is_replaced)
                .all(|read| has_batch && read.shape() == shape)
        })
    };
    !reads.any(is_disturbed)
        && members.iter().all(reads_only_its_own)
        && !earlier.any(|own| last.outputs.iter().any(|output| own.shares_buffer(output)))
        && !last.outputs.iter().any(Operand::is_image)
}

fn add(graph: &Graph<'_>, chain: &mut Chain, task: &Task) -> Result<()> {
    let refusal = || Error::invalid("a chain of tiny matrices", "a task does not fit it");
    // A half float that would have been stored has to be rounded.
    if task.can_fault() || task.outputs.iter().any(|output| output.dtype != chain.real()) {
        return Err(refusal());
    }
    let Work::Map { roots, .. } = &task.work else {
        let mut call = tiny_call(graph, task).ok_or_else(refusal)?;
        call.inputs_mut().iter_mut().for_each(Input::forget_names);
        return chain.add_call(&call);
    };
    roots.iter().zip(&task.outputs).try_for_each(|(&root, output)| {
        let mut own = Input { shape: task.inputs[0].shape.clone(), ..Input::empty() };
        own.append(&task.inputs[0], root);
        own.forget_names();
        chain.add_map(own, output, graph.device())
    })
}

/// Records the one kernel of `parts`, which stores `outputs`. It goes by the name of its first call's algorithm.
pub(super) fn record<'a>(
    graph: &Graph<'a>,
    parts: &[Task],
    outputs: &[Operand],
    encoder: &mut Encoder<'a>,
) -> Result<()> {
    let leader = parts.iter().find_map(|part| tiny_call(graph, part));
    let (Some(mut chain), Some(leader)) = (leader.as_ref().and_then(Chain::for_call), leader)
    else {
        return Err(Error::invalid("a chain of tiny matrices", "it has no call"));
    };
    parts.iter().try_for_each(|part| add(graph, &mut chain, part))?;
    outputs.iter().try_for_each(|output| chain.store(output))?;
    encoder.stand_in_for_chosen(&leader, |encoder, _| encoder.run_chain(chain))
}
