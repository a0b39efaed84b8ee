//! The hook for differentiation: an array that depends on a watched input keeps the node that made it.
//! Any other array keeps nothing.

use super::{Array, Expr};
use crate::error::{Error, Result};
use crate::graph::{Alias, Node, Step, Watcher, Watchers};
use crate::registry::Autodiff;
use std::sync::Arc;

impl Autodiff {
    /// In differentiated code, turns the error of a stale input into one that names the operation which it stops.
    pub(crate) fn blame(self, operation: &str, error: Error) -> Error {
        let cause = "a value that it needs was overwritten in place";
        let is_to_blame = self != Self::None && error == Error::StaleExpr;
        if is_to_blame { Error::not_differentiable(operation, cause) } else { error }
    }
}

impl Array {
    /// An array with the same elements and storage, which is a constant to all differentiation.
    #[must_use]
    pub fn stop_gradient(&self) -> Self {
        Self { trace: None, alias: Alias::fresh(), ..self.clone() }
    }

    /// Drops a history that no run needs any more.
    pub(crate) fn released(self) -> Self {
        Self { trace: self.live_trace().cloned(), ..self }
    }

    /// An array with the same storage, which is an input of `watcher`.
    pub(crate) fn watched_by(&self, watcher: &Arc<Watcher>) -> Self {
        let (given, argument) = (Expr::from(self), self.stop_gradient());
        given.note_read();
        let mut node = argument.leaf().made_by(Step::Cast, given.node.into_iter().collect());
        node.watchers.0.push(watcher.clone());
        Self { trace: Some(Arc::new(node)), ..argument }
    }

    /// Remembers that `step` made the array of `sources`, if any of those is watched.
    pub(crate) fn traced(self, sources: &[Expr], step: impl FnOnce() -> Step) -> Self {
        let is_watched = self.dtype().is_float() && sources.iter().any(Expr::is_watched);
        let arguments = || sources.iter().filter_map(|source| source.node.clone().ok()).collect();
        let trace = is_watched.then(|| Arc::new(self.leaf().made_by(step(), arguments())));
        Self { trace, ..self }
    }

    /// [`Self::traced`] for one source, at no cost if that is not watched.
    pub(super) fn made_from(self, source: &Self, step: impl FnOnce() -> Step) -> Self {
        if source.live_trace().is_some() { self.traced(&[source.into()], step) } else { self }
    }

    /// The node that made the array, if a run of differentiation still needs it.
    pub(crate) fn live_trace(&self) -> Option<&Arc<Node>> {
        self.trace.as_ref().filter(|trace| trace.is_watched())
    }

    /// A node for the array's elements, with no history.
    pub(super) fn leaf(&self) -> Node {
        Node::leaf(self.operand.clone(), self.alias)
    }
}

impl Expr {
    /// An expression with the same elements, which is a constant to all differentiation.
    pub fn stop_gradient(&self) -> Self {
        self.clone()
            .altered(|node| (node.watchers, node.alias) = (Watchers::default(), Alias::fresh()))
    }

    /// The array that the expression is, or else its elements evaluated.
    pub(crate) fn stored(&self) -> Result<Array> {
        let node = self.node()?;
        let Some(operand) = node.array() else { return self.eval() };
        node.check_fresh()?;
        let array = Array::new(self.context()?, operand.clone());
        let writable = operand.layout.is_nested();
        Ok(Array { writable, trace: Some(node.clone()), alias: node.alias, ..array })
    }

    /// The modes of differentiation that the expression takes part in.
    pub(crate) fn mode(&self) -> Autodiff {
        self.node.as_ref().map_or(Autodiff::None, |node| node.watchers.mode())
    }

    /// Whether a run of differentiation that has not ended depends on the expression.
    pub(super) fn is_watched(&self) -> bool {
        self.mode() != Autodiff::None
    }

    /// Tells differentiation that the elements are being used.
    pub(crate) fn note_read(&self) {
        if let Ok(node) = &self.node {
            node.note_read();
        }
    }

    /// Refuses an expression that is being differentiated, for a call that would lose the derivative.
    pub(crate) fn refuse_watched(&self, operation: &str) -> Result<()> {
        let cause =
            "its result would lose the derivative; make a new array, or use `stop_gradient`";
        if self.is_watched() { Err(Error::not_differentiable(operation, cause)) } else { Ok(()) }
    }
}
