//! What the compiler expects things to cost, in simple operations, and what one kernel has room for.

use super::Graph;
use crate::device::Capabilities;
use crate::launch::{Input, Operand};
use crate::ops::fusing::Unfolding;
use crate::program::{Float64Slowness, Node};
use crate::tape::{Task, Work};

/// Starting a dispatch, and the barrier behind it.
pub(super) const DISPATCH: u128 = 1 << 15;
/// Storing an element.
pub(super) const STORE: u128 = 8;
/// Loading an element: together with its neighbours, once for all of them, and by itself.
const LOAD: u128 = 4;
const SHARED_LOAD: u128 = 2;
const LONE_LOAD: u128 = 10;

/// The most nodes of a fused expression, and the most calls in it. They bound the time that fusing one more call takes.
pub(super) const MAX_NODES: usize = 512;
pub(super) const MAX_CALLS: usize = 128;
/// The most inputs of a call that the compiler looks into.
pub(super) const MAX_INPUTS: usize = 64;

/// Whether one kernel can compute `input`, beside this many `other` bindings.
pub(super) fn fits(input: &Input, others: usize, device: &Capabilities) -> bool {
    input.program.nodes.len() <= MAX_NODES && input.fits_beside(others, device)
}

pub(super) fn count(shape: &[usize]) -> u128 {
    shape.iter().product::<usize>() as u128
}

/// The elements of `operand` that differ in their places.
pub(super) fn distinct(operand: &Operand) -> u128 {
    operand.footprint().distinct() as u128
}

/// The cost of the steps and the loads of one element of `input`.
pub(super) fn of_element(input: &Input, device: &Capabilities) -> u128 {
    let (rank, last) = (input.shape().len(), input.shape().iter().rposition(|&extent| extent > 1));
    let stride =
        |operand: &Operand| last.map_or(0, |axis| operand.layout.broadcast_stride(axis, rank));
    let load = |operand: &Operand| match stride(operand) {
        _ if !operand.is_array() || distinct(operand) == 1 => 0,
        0 => SHARED_LOAD,
        1 if distinct(operand) * 8 <= count(input.shape()) => SHARED_LOAD,
        1 => LOAD,
        _ => LONE_LOAD,
    };
    // A row that is one quad, such as a point's coordinates, shares whatever is the same for all its elements.
    let row =
        last.map(|axis| input.shape()[axis] as u128).filter(|&extent| extent <= 4).unwrap_or(1);
    let (program, slowness) = (&input.program, Float64Slowness::of(device));
    let (mut varies, mut of_row) = (Vec::<bool>::with_capacity(program.nodes.len()), 0);
    for node in &program.nodes {
        let (own, is_varying) = match *node {
            Node::Input { operand, .. } => {
                let operand = &input.operands[operand as usize];
                (load(operand), stride(operand) != 0)
            }
            _ => (
                u128::from(program.time_of(node, slowness))
                    + program.table_of(node).map_or(0, |_| LONE_LOAD),
                node.arguments().iter().any(|&at| varies[at as usize]),
            ),
        };
        varies.push(is_varying);
        of_row += if is_varying { own * row } else { own };
    }
    of_row.div_ceil(row)
}

/// How many elements of each of its inputs `task` computes. It is `None` unless the task's kernel takes any expression as it is.
pub(super) fn evaluations(task: &Task, graph: &Graph<'_>) -> Option<u128> {
    let largest = || task.inputs.iter().map(|input| count(input.shape())).max();
    if let Work::Map { .. } = task.work {
        return largest();
    }
    let call = graph.stated(task).filter(|call| call.inputs.len() <= MAX_INPUTS)?;
    let (signature, results) = (&call.entry.signature, count(task.outputs[0].shape()));
    match call.unfolding() {
        Some(Unfolding::Steps(length)) => Some(results * length as u128),
        Some(Unfolding::Indexing) => Some(results),
        _ if signature.notes.maps_rows || (signature.streams && !signature.notes.reduces) => {
            Some(2 * largest()?)
        }
        _ if signature.streams => largest(),
        _ => None,
    }
}
