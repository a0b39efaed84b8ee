//! Notices when a function that is being differentiated reads the array that was given as its input, in place of the
//! argument that stands for it. That array has no history, so nothing else would show the slip.

use super::expr::{Step, Tree};
use super::{Array, Expr};
use crate::launch::Operand;
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

thread_local! {
    /// The inputs of the functions that this thread is differentiating, outermost first, each with whether it has been read.
    static GIVEN: RefCell<Vec<(Read, bool)>> = const { RefCell::new(Vec::new()) };
}

/// Tells apart arrays that share storage but not a derivative. Clones and views keep it. A function's argument and the
/// result of `stop_gradient` each get a new one.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Alias(u64);

/// Elements that an expression reads, and the alias that it reads them through.
#[derive(Clone)]
pub(crate) struct Read {
    operand: Operand,
    alias: Alias,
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
    pub(crate) fn over(arrays: &[&Array]) -> Self {
        let unread =
            |array: &&Array| (Read { operand: array.operand.clone(), alias: array.alias }, false);
        let start = with_given(|given| {
            let start = given.len();
            given.extend(arrays.iter().map(unread));
            start
        });
        Self { start: start.unwrap_or(0) }
    }

    /// Whether the array at `position`, a clone of it or a view that overlaps it has been read.
    pub(crate) fn has_seen(&self, position: usize) -> bool {
        with_given(|given| given[self.start + position].1) == Some(true)
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        // The last owner of a host's buffer runs the host's code, which must find the list free.
        let _ended = with_given(|given| given.split_off(self.start));
    }
}

/// None while the thread is ending.
fn with_given<T>(work: impl FnOnce(&mut Vec<(Read, bool)>) -> T) -> Option<T> {
    GIVEN.try_with(|given| work(&mut given.borrow_mut())).ok()
}

impl Read {
    /// The stored floats that `trees` read, but for those under the `stop_gradient` of an expression.
    pub(crate) fn all<'a>(trees: impl IntoIterator<Item = &'a Tree>) -> Vec<Self> {
        let (mut reads, mut seen) = (Vec::<Self>::new(), FxHashSet::default());
        let mut add = |operand: &Operand, alias| {
            let is_same = |read: &Self| read.alias == alias && read.operand.is_same_view(operand);
            if operand.is_stored() && operand.dtype.is_float() && !reads.iter().any(is_same) {
                reads.push(Self { operand: operand.clone(), alias });
            }
        };
        let mut pending: Vec<_> = trees.into_iter().collect();
        while let Some(tree) = pending.pop() {
            match &tree.step {
                Step::Operand(operand, _) => add(operand, tree.alias),
                _ if tree.alias != Alias::default() || !seen.insert(&raw const *tree) => {}
                Step::Lowered(lowered) => {
                    lowered.reads.iter().for_each(|read| add(&read.operand, read.alias));
                }
                _ => pending.extend(tree.arguments.iter().map(AsRef::as_ref)),
            }
        }
        reads
    }
}

impl Expr {
    /// Tells this thread's lookouts that its elements are being used.
    pub(crate) fn note_read(&self) {
        with_given(|given| {
            if given.is_empty() {
                return;
            }
            for read in Read::all(self.0.as_deref().ok()) {
                for (input, is_read) in given.iter_mut() {
                    *is_read |=
                        input.alias == read.alias && input.operand.may_overlap(&read.operand);
                }
            }
        });
    }
}
