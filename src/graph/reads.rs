//! Notices when a function that is being differentiated reads the array that was given as its input, in place of the
//! argument that stands for it. That array has no history, so nothing else would show the slip.

use super::Node;
use crate::launch::Operand;
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

thread_local! {
    /// The inputs of the functions that this thread is differentiating, outermost first.
    static GIVEN: RefCell<Vec<Given>> = const { RefCell::new(Vec::new()) };
}

/// Tells apart arrays that share storage but not a derivative. Clones and views keep it. A function's argument and the
/// result of `stop_gradient` each get a new one.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Alias(u64);

/// An array that was given to a function that is being differentiated.
struct Given {
    operand: Operand,
    alias: Alias,
    is_read: bool,
}

/// Notes this thread's reads of some arrays, until it is dropped.
pub(crate) struct Lookout {
    /// Where its arrays start in [`GIVEN`].
    start: usize,
}

impl Alias {
    pub(crate) fn fresh() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Relaxed) + 1)
    }
}

impl Lookout {
    /// Starts to look out for reads of these operands, each through its alias.
    pub(crate) fn over(arrays: impl Iterator<Item = (Operand, Alias)>) -> Self {
        let unread = |(operand, alias)| Given { operand, alias, is_read: false };
        let start = with_given(|given| given.len()).unwrap_or(0);
        with_given(|given| given.extend(arrays.map(unread)));
        Self { start }
    }

    /// Whether the array at `position`, a clone of it or a view that overlaps it has been read.
    pub(crate) fn has_seen(&self, position: usize) -> bool {
        with_given(|given| given[self.start + position].is_read) == Some(true)
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        // Dropping the last owner of a host's buffer runs the host's code, which may call the library. So the
        // entries are dropped here, after `GIVEN` is no longer borrowed.
        let _ended = with_given(|given| given.split_off(self.start));
    }
}

/// Runs `work` on [`GIVEN`]. Gives `None` while the thread is ending.
fn with_given<T>(work: impl FnOnce(&mut Vec<Given>) -> T) -> Option<T> {
    GIVEN.try_with(|given| work(&mut given.borrow_mut())).ok()
}

impl Node {
    /// Tells this thread's lookouts that the node's elements are being used.
    pub(crate) fn note_read(&self) {
        with_given(|given| {
            if given.is_empty() {
                return;
            }
            let (mut pending, mut seen) = (vec![self], FxHashSet::default());
            while let Some(node) = pending.pop() {
                if let Some(operand) = &node.stored {
                    for input in given.iter_mut().filter(|input| input.alias == node.alias) {
                        input.is_read |=
                            operand.dtype.is_float() && input.operand.may_overlap(operand);
                    }
                // An alias on a node that is not stored comes from `stop_gradient`, which hides all beneath it.
                } else if node.alias == Alias::default() && seen.insert(&raw const *node) {
                    pending.extend(node.arguments.iter().map(AsRef::as_ref));
                }
            }
        });
    }
}
