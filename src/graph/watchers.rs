//! Which runs of differentiation a node depends on. A stored array keeps its arguments only if it
//! depends on one that has not ended.

use super::Node;
use crate::dtype::DType;
use crate::registry::Autodiff;
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// One run of a function that is being differentiated.
pub(crate) struct Watcher {
    mode: Autodiff,
    running: AtomicBool,
}

/// The runs whose inputs a node depends on.
#[derive(Clone, Default)]
pub(crate) struct Watchers(pub(crate) SmallVec<[Arc<Watcher>; 1]>);

impl Watcher {
    pub(crate) fn start(mode: Autodiff) -> Arc<Self> {
        Arc::new(Self { mode, running: AtomicBool::new(true) })
    }

    /// Ends the run. Nodes that are made from now on do not remember it, so a training loop grows no history.
    pub(crate) fn stop(&self) {
        self.running.store(false, Relaxed);
    }
}

impl Watchers {
    /// The watchers of a node with these arguments. Only floats have derivatives, so a node of another dtype has none.
    pub(super) fn inherited(arguments: &[Arc<Node>], dtype: DType) -> Self {
        let mut all = Self::default();
        for watcher in arguments.iter().flat_map(|argument| argument.watchers.running()) {
            if dtype.is_float() && !all.contains(watcher) {
                all.0.push(watcher.clone());
            }
        }
        all
    }

    pub(crate) fn contains(&self, watcher: &Arc<Watcher>) -> bool {
        self.0.iter().any(|own| Arc::ptr_eq(own, watcher))
    }

    /// The modes of the runs that have not ended.
    pub(crate) fn mode(&self) -> Autodiff {
        self.running().fold(Autodiff::None, |mode, watcher| mode.with(watcher.mode))
    }

    fn running(&self) -> impl Iterator<Item = &Arc<Watcher>> {
        self.0.iter().filter(|watcher| watcher.running.load(Relaxed))
    }
}
