//! The pass that makes a map of a call's results the last step of that call's kernel.

use super::costs::{self, MAX_INPUTS, count};
use super::graph::{Graph, Uses};
use super::refusal::{NO_ROOM, Refusal, require};
use crate::dispatch::{Encoder, disturbs};
use crate::launch::{Epilogue, Input, Operand};
use crate::layout::{FAR_APART, Layout};
use crate::tape::{Fusion, Task, Work};
use smallvec::smallvec;

/// The highest cost of an epilogue, of which a kernel has many copies.
const MAX_COST: u32 = 128;
/// With up to this many results, saving a dispatch is worth even slow stores.
const FEW_RESULTS: u128 = 1 << 12;

pub(super) fn attach(graph: &mut Graph<'_>) -> bool {
    let is_producer = |graph: &Graph<'_>, task: &Task| {
        matches!(task.leader().work, Work::Call { .. }) && graph.has_private_results(task)
    };
    if !graph.each().any(|(_, task)| is_producer(graph, task)) {
        return false;
    }
    let (uses, mut changed) = (graph.uses(), false);
    for at in 0..graph.tasks.len() {
        let is_open = |task: &Task| {
            is_producer(graph, task)
                && !matches!(task.work, Work::Fused(Fusion::Epilogue | Fusion::Chain, _))
        };
        if !graph.tasks[at].as_ref().is_some_and(is_open) {
            continue;
        }
        match (attach_to(graph, &uses, at), &mut graph.tasks[at]) {
            (Err(refusal), Some(task)) => drop(task.note.get_or_insert(refusal.into())),
            _ => changed = true,
        }
    }
    changed
}

/// The position of the map that could be the epilogue of the call `at` this position.
pub(super) fn reader_to_attach(graph: &Graph<'_>, uses: &Uses, at: usize) -> Option<usize> {
    let producer = graph.tasks[at].as_ref()?;
    let (position, reader) = only_reader(graph, uses, producer).ok()?;
    check(graph, producer, reader).ok().map(|()| position)
}

fn only_reader<'g>(
    graph: &'g Graph<'_>,
    uses: &Uses,
    producer: &Task,
) -> Result<(usize, &'g Task), Refusal> {
    if !uses.are_constant(producer) {
        return Err("its result is written again");
    }
    let position = uses
        .readers(producer, 1)
        .and_then(|only| only.first().copied())
        .ok_or("several calls read its result")?;
    Ok((position, graph.tasks[position].as_ref().ok_or(TAKEN)?))
}

const TAKEN: Refusal = "its reader is the epilogue of another call";

fn attach_to(graph: &mut Graph<'_>, uses: &Uses, at: usize) -> Result<(), Refusal> {
    let producer = graph.tasks[at].as_ref().ok_or("it is gone")?;
    let (position, reader) = only_reader(graph, uses, producer)?;
    let split = match reader.work {
        Work::Map { .. } => None,
        Work::Fused(Fusion::Epilogue, _) => return Err(TAKEN),
        _ => Some(split_off(graph, producer, reader).ok_or("its reader is no map")?),
    };
    let map = split.as_ref().map_or(reader, |(_, map)| map);
    check(graph, producer, map)?;
    // Either the map moves up or the call moves down. Neither misleads a later look at `uses`: only writes of new arrays move up, which
    // nothing before has read, and the only write that moves down is that of the call's own result.
    let passed = at + 1..position;
    let place = if map.are_new && !uses.change_inputs(map, passed.clone()) {
        at
    } else if split.is_none() && !uses.change_inputs(producer, passed) {
        position
    } else {
        return Err("an operand is written between it and its reader");
    };
    let map = match (split, &mut graph.tasks[position]) {
        (Some((input, map)), Some(reader)) => {
            reader.inputs[input] = map.outputs[0].clone().into();
            graph.private.extend(map.outputs[0].buffer().map(|buffer| buffer.id()));
            Some(map)
        }
        (_, reader) => reader.take(),
    };
    let parts = graph.tasks[at].take().into_iter().chain(map).collect();
    graph.tasks[place] = Some(Task::fused(Fusion::Epilogue, parts));
    Ok(())
}

/// If `reader` is a call that would compute an expression of the producer's result many times, or store it first: the position of that input,
/// and the map that stores it in the layout of that result.
fn split_off(graph: &Graph<'_>, producer: &Task, reader: &Task) -> Option<(usize, Task)> {
    let (result, call) = (
        &producer.outputs[0],
        graph.stated(reader).filter(|call| call.inputs.len() <= MAX_INPUTS)?,
    );
    let reads_it = |own: &&Operand| producer.outputs.iter().any(|result| own.shares_buffer(result));
    let mut reads = call
        .inputs
        .iter()
        .enumerate()
        .filter_map(|(at, input)| Some((at, input, input.operands.iter().find(reads_it)?)));
    let ((at, input, read), None) = (reads.next()?, reads.next()) else { return None };
    let is_whole = read.is_array()
        && read.shape() == input.shape()
        && read.layout.len() == result.layout.len();
    let takes_it_as_it_is = costs::evaluations(reader, graph).is_some();
    if !is_whole || input.program.steps() == 0 || takes_it_as_it_is {
        return None;
    }
    let output = Operand::defer(graph.launcher.device(), result.shape(), input.dtype())
        .ok()?
        .with_layout(read.layout.clone());
    let work = Work::Map { roots: smallvec![input.last_node()], mode: call.options.autodiff };
    Some((
        at,
        Task {
            are_new: true,
            scopes: reader.scopes.clone(),
            ..Task::new(work, smallvec![input.clone()], smallvec![output])
        },
    ))
}

/// Refuses a `map` that the kernel of `producer` cannot run, or would be slow to.
fn check(graph: &Graph<'_>, producer: &Task, map: &Task) -> Result<(), Refusal> {
    let (leader, device) = (producer.leader(), graph.device());
    require(
        leader.outputs.len() == 1 && leader.inputs.len() <= MAX_INPUTS,
        "it has several results",
    )?;
    require(!graph.must_keep_walk(leader), "its exact bits depend on its kernel")?;
    let epilogue = of_map(graph, producer, map, &[0; MAX_INPUTS])
        .ok_or("its reader does not take each result once")?;
    let (input, (cost, passes)) = (&map.inputs[0], map.inputs[0].program.cost());
    require(!map.can_fault(), "its reader checks indices")?;
    let bindings: usize = leader.inputs.iter().map(Input::bindings).sum();
    let is_light =
        cost <= MAX_COST && passes == 0 && (device.has_float64() || !input.needs_float64());
    require(is_light && bindings + epilogue.bindings() < device.max_bindings() as usize, NO_ROOM)?;

    let of_call = if epilogue.maps_rows { disturbs } else { Operand::may_overlap };
    let is_clear = |output: &Operand| {
        (!output.is_image() || output.is_storable_image())
            && !input.operands.iter().any(|own| disturbs(output, own))
            && !leader.inputs.iter().flat_map(Input::operands).any(|own| of_call(output, own))
    };
    require(
        map.outputs.iter().all(is_clear),
        "its reader writes an image by a copy, or writes what they read",
    )?;

    let result = &leader.outputs[0];
    let fastest = result.shape().iter().rposition(|&extent| extent > 1);
    let is_far = |own: &Operand| {
        let stride =
            fastest.map_or(0, |axis| own.layout.broadcast_stride(axis, result.shape().len()));
        costs::distinct(own) == count(result.shape()) && stride.unsigned_abs() >= FAR_APART
    };
    // An element of less than a word takes two atomics, where a map stores whole words.
    let narrows = map.outputs.iter().any(|output| output.dtype.size() < result.dtype.size().min(4));
    let is_slow = !epilogue.maps_rows && (narrows || epilogue.operands().any(is_far));
    require(
        !is_slow || count(result.shape()) <= FEW_RESULTS,
        "a map stores in that dtype or that order faster",
    )?;

    let promised = graph
        .call(leader)
        .and_then(|call| Encoder::new(graph.registry, graph.launcher).promised(&call).ok());
    require(
        promised.is_some_and(|promised| promised.takes_epilogue),
        "its algorithm takes no epilogue",
    )
}

/// The epilogue of `producer` that does what `map` does, if that takes each result once or over its whole row. The results have these
/// `numbers` in the kernel.
pub(super) fn of_map(
    graph: &Graph<'_>,
    producer: &Task,
    map: &Task,
    numbers: &[u32],
) -> Option<Epilogue> {
    let Work::Map { roots, .. } = &map.work else { return None };
    let (mut input, mut seen) = (map.inputs[0].clone(), None::<Layout>);
    for operand in &mut input.operands {
        let Some(result) = producer.outputs.iter().position(|result| result.shares_buffer(operand))
        else {
            continue;
        };
        let view = operand.layout.broadcast_to(&input.shape).ok()?;
        let is_alike = seen.get_or_insert_with(|| view.clone()).has_same_places(&view, view.rank());
        if !is_alike || !operand.is_array() || operand.dtype != producer.outputs[result].dtype {
            return None;
        }
        *operand = Operand::result(numbers[result], operand.dtype);
    }
    let (view, leader) = (seen?, producer.leader());
    let own = Epilogue {
        input,
        roots: roots.clone(),
        outputs: map.outputs.to_vec(),
        maps_rows: true,
        accumulator: None,
    };
    let result = &leader.outputs[0].layout;
    if view.len() == result.len() && view.is_nested() {
        return own.viewed(&view, result);
    }
    let call = graph.stated(leader).filter(|call| {
        call.entry.signature.notes.reduces && call.inputs[0].shape() == view.shape()
    })?;
    let for_rows = Layout::dense(&call.options.axes.reduce(view.shape(), true)).ok()?;
    (roots.len() == 1
        && for_rows.len() == result.len()
        && for_rows.has_same_places(&view, view.rank()))
    .then_some(own)
}
