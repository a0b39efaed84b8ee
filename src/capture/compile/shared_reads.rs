//! The pass that has reductions of the same elements, over the same axes, read them once.

use super::Graph;
use crate::device::Buffer;
use crate::dispatch::Key;
use crate::ops::fusing::joint_accumulator;
use crate::tape::{Fusion, Task, describe};
use std::hash::Hash;

/// The most reductions of one read.
const MAX_MEMBERS: usize = 8;

pub(super) fn join(graph: &mut Graph<'_>) -> bool {
    let are_joinable = |graph: &Graph<'_>, members: &[&Task]| {
        members.len() <= MAX_MEMBERS && accumulator_exists(graph, members)
    };
    graph.fuse_alike(Fusion::SharedRead, key_of, are_joinable)
}

/// Whether two tasks are reductions that could share their read.
pub(super) fn can_join(graph: &Graph<'_>, a: &Task, b: &Task) -> bool {
    key_of(graph, a).is_some_and(|key| Some(key) == key_of(graph, b))
        && accumulator_exists(graph, &[a, b])
}

fn accumulator_exists(graph: &Graph<'_>, members: &[&Task]) -> bool {
    joint_accumulator(
        members.iter().filter_map(|member| graph.stated(member)),
        members[0].inputs[0].dtype(),
    )
    .is_some()
}

/// What reductions must agree in, if `task` is one that can share its read.
fn key_of(graph: &Graph<'_>, task: &Task) -> Option<Key> {
    let call = graph.stated(task).filter(|call| call.can_share_read() && !task.can_fault())?;
    let mut key = Key::default();
    (call.options.axes.bits(), call.options.skip_nan).hash(&mut key);
    describe(&call.inputs[0], &mut key, &mut Buffer::id);
    Some(key)
}
