//! The hook for differentiation: an array that depends on a watched input remembers how it was made.
//! Any other array remembers nothing.

use super::expr::{Step, Tree};
use super::reads::Alias;
use super::{Array, Expr};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::Slice;
use crate::registry::{Autodiff, Options};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One run of a function that is being differentiated.
pub(crate) struct Watcher {
    mode: Autodiff,
    running: AtomicBool,
}

/// The runs whose inputs a value depends on.
#[derive(Clone, Default)]
pub(crate) struct Watchers(SmallVec<[Arc<Watcher>; 1]>);

/// How a stored array came from its arguments.
pub(crate) enum Origin {
    /// It has the argument's elements, perhaps broadcast.
    Copy,
    Reshape,
    Permute(Vec<isize>),
    /// It is that part of the argument. Its shape may leave the axis out, if the part is one index.
    Part(isize, Slice),
    /// The argument is that part of it, and the rest is zero.
    Pad(isize, Slice),
    /// It is the result, at this position, of a call that is not elementwise.
    Call(Arc<Called>, usize),
}

/// What the results of one call share.
pub(crate) struct Called {
    pub(crate) operation: String,
    pub(crate) options: Options,
    /// With no history, as each result's own history holds this.
    results: Vec<Expr>,
}

impl Called {
    /// `results`, remembering that they came from `arguments`.
    pub(crate) fn trace(
        operation: &str,
        options: Options,
        results: Vec<Array>,
        arguments: &[Expr],
    ) -> Vec<Array> {
        let plain = results.iter().map(Expr::from).collect();
        let called = Arc::new(Self { operation: operation.to_owned(), options, results: plain });
        let traced = |(position, result): (usize, Array)| {
            result.traced(arguments, || Origin::Call(called.clone(), position))
        };
        results.into_iter().enumerate().map(traced).collect()
    }

    /// Every result, with a history that an outer differentiation can follow.
    pub(crate) fn results(self: &Arc<Self>, arguments: &[Expr]) -> Vec<Expr> {
        let traced = |(position, result): (usize, &Expr)| match result.stored() {
            Ok(result) => result.traced(arguments, || Origin::Call(self.clone(), position)).into(),
            // It is only a mistake if the rule uses this result.
            Err(error) => Expr::failed(error),
        };
        self.results.iter().enumerate().map(traced).collect()
    }
}

impl Watcher {
    pub(crate) fn start(mode: Autodiff) -> Arc<Self> {
        Arc::new(Self { mode, running: AtomicBool::new(true) })
    }

    /// What is made from now on does not remember it, so a training loop grows no history.
    pub(crate) fn stop(&self) {
        self.running.store(false, Relaxed);
    }
}

impl Watchers {
    /// Only floats have derivatives.
    pub(crate) fn inherited(arguments: &[Arc<Tree>], dtype: DType) -> Self {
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

    pub(crate) fn mode(&self) -> Autodiff {
        self.running().fold(Autodiff::None, |mode, watcher| mode.with(watcher.mode))
    }

    fn running(&self) -> impl Iterator<Item = &Arc<Watcher>> {
        self.0.iter().filter(|watcher| watcher.running.load(Relaxed))
    }
}

impl Autodiff {
    /// In differentiated code, says of a stale input which operation it stops.
    pub(crate) fn blame(self, operation: &str, error: Error) -> Error {
        match error {
            Error::StaleExpr if self != Self::None => Error::not_differentiable(
                operation,
                "a value that it needs was overwritten in place",
            ),
            other => other,
        }
    }
}

impl Array {
    /// The same elements and storage, as a constant to all differentiation.
    #[must_use]
    pub fn stop_gradient(&self) -> Self {
        Self { trace: None, alias: Alias::fresh(), ..self.clone() }
    }

    /// Without a history that no run needs any more.
    pub(crate) fn released(self) -> Self {
        Self { trace: self.live_trace().cloned(), ..self }
    }

    /// The same array, as an input of `watcher`.
    pub(crate) fn watched_by(&self, watcher: &Arc<Watcher>) -> Self {
        let (given, argument) = (Expr::from(self), self.stop_gradient());
        given.note_read();
        let mut tree = argument.tree_from(&[given], Origin::Copy);
        tree.watchers.0.push(watcher.clone());
        Self { trace: Some(Arc::new(tree)), ..argument }
    }

    /// Remembers its origin, if any of `sources` is watched.
    pub(crate) fn traced(self, sources: &[Expr], origin: impl FnOnce() -> Origin) -> Self {
        let watched =
            self.dtype().is_float() && sources.iter().any(|source| source.mode() != Autodiff::None);
        let trace = watched.then(|| Arc::new(self.tree_from(sources, origin())));
        Self { trace, ..self }
    }

    /// The same for one source, at no cost if that is not watched.
    pub(crate) fn made_from(self, source: &Self, origin: impl FnOnce() -> Origin) -> Self {
        if source.live_trace().is_some() { self.traced(&[source.into()], origin) } else { self }
    }

    pub(crate) fn live_trace(&self) -> Option<&Arc<Tree>> {
        self.trace.as_ref().filter(|trace| trace.watchers.mode() != Autodiff::None)
    }

    fn tree_from(&self, sources: &[Expr], origin: Origin) -> Tree {
        let mut tree = Tree::of(self);
        tree.arguments = sources.iter().filter_map(|source| source.0.clone().ok()).collect();
        (tree.watchers, tree.origin) =
            (Watchers::inherited(&tree.arguments, tree.dtype), Some(Arc::new(origin)));
        tree
    }
}

impl Expr {
    /// The same elements, as a constant to all differentiation.
    pub fn stop_gradient(&self) -> Self {
        self.altered(|tree| (tree.watchers, tree.alias) = (Watchers::default(), Alias::fresh()))
    }

    /// Repeated to fill `shape`, which the caller knows that it broadcasts to.
    pub(crate) fn stretched(&self, shape: &[usize]) -> Self {
        if self.shape().is_ok_and(|own| own == shape) {
            return self.clone();
        }
        let Ok(dtype) = self.dtype() else { return self.clone() };
        self.cast(dtype).altered(|tree| tree.shape = shape.into())
    }

    /// The array that it is, or else its elements evaluated.
    pub(crate) fn stored(&self) -> Result<Array> {
        let tree = self.tree()?;
        let Step::Operand(operand, version) = &tree.step else { return self.eval() };
        match operand.buffer() {
            Some(_) if operand.is_stale(*version) => Err(Error::StaleExpr),
            Some(_) => Ok(Array {
                context: self.context()?.clone(),
                operand: operand.clone(),
                writable: operand.layout.is_nested(),
                trace: self.0.clone().ok(),
                alias: tree.alias,
            }),
            None => self.eval(),
        }
    }

    pub(crate) fn mode(&self) -> Autodiff {
        self.0.as_ref().map_or(Autodiff::None, |tree| tree.watchers.mode())
    }

    /// For a call that would lose the derivative.
    pub(crate) fn refuse_watched(&self, operation: &str) -> Result<()> {
        match self.mode() {
            Autodiff::None => Ok(()),
            _ => Err(Error::not_differentiable(
                operation,
                "its result would lose the derivative; make a new array, or use `stop_gradient`",
            )),
        }
    }

    pub(crate) fn altered(&self, change: impl FnOnce(&mut Tree)) -> Self {
        Self(self.0.clone().map(|mut tree| {
            change(Arc::make_mut(&mut tree));
            tree
        }))
    }
}
