//! The pass that drops the tasks whose results nothing uses.

use super::Graph;
use rustc_hash::FxHashSet;

pub(super) fn drop(graph: &mut Graph<'_>) {
    // The private buffers that a later task uses. One that only writes a buffer may leave parts of it as they were.
    let mut needed = FxHashSet::default();
    for place in graph.tasks.iter_mut().rev() {
        let Some(task) = place else { continue };
        let mut is_seen = task.can_fault();
        task.each_buffer(&mut |buffer, is_written| {
            is_seen |= is_written
                && (!graph.private.contains(&buffer.id()) || needed.contains(&buffer.id()));
        });
        if is_seen {
            task.each_buffer(&mut |buffer, _| needed.extend([buffer.id()]));
        } else {
            *place = None;
        }
    }
}
