//! The pass that makes one task of those that compute the same from the same.

use super::Graph;
use crate::device::Buffer;
use crate::dispatch::Key;
use crate::tape::{Task, Work};
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};

pub(super) fn merge(graph: &mut Graph<'_>) {
    let uses = graph.uses();
    // The position of the latest task with each hash of a key, and the buffers that stand in for those of later ones.
    let (mut latest, mut replacements) = (FxHashMap::default(), FxHashMap::default());
    for at in 0..graph.tasks.len() {
        let Some(task) = &mut graph.tasks[at] else { continue };
        if !replacements.is_empty() {
            Graph::replace_buffers(task, &replacements);
        }
        let Some(task) = &graph.tasks[at] else { continue };
        if !uses.are_constant(task) || matches!(task.work, Work::Call { is_fixed: true, .. }) {
            continue;
        }
        let key = key_of(task);
        let first = *latest.entry(key.finish()).or_insert(at);
        let results = || task.outputs.iter().filter_map(|output| output.buffer());
        let earlier = graph.tasks[first].as_ref().filter(|earlier| {
            first < at
                && graph.has_private_results(task)
                && !results().any(|buffer| uses.is_bound(buffer))
                && !uses.change_inputs(task, first..at)
                && key_of(earlier) == key
        });
        let Some(earlier) = earlier else {
            latest.insert(key.finish(), at);
            continue;
        };
        let theirs = earlier.outputs.iter().filter_map(|output| output.buffer().cloned());
        replacements.extend(results().map(Buffer::id).zip(theirs));
        if let (Some(later), Some(earlier)) = (graph.tasks[at].take(), &mut graph.tasks[first]) {
            earlier.calls.extend(later.calls);
        }
    }
}

fn key_of(task: &Task) -> Key {
    let mut key = Key::default();
    task.describe_work(&mut key, &mut Buffer::id);
    task.outputs.iter().for_each(|output| output.dtype().hash(&mut key));
    key
}
