//! Stores a long unevaluated chain at intervals, for the backward pass.
//!
//! The rule of each step uses the value of the step before. Left as an expression, each such value would
//! be computed from the start of the chain, by a kernel of its own.

use super::graph::key;
use crate::array::{Expr, Step, Tree};
use crate::error::Result;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The steps from one checkpoint to the next. Each may take a pipeline, and fewer would store more.
const INTERVAL: usize = 16;
/// An expression of fewer steps than this in a row is better fused.
const MIN_CHAIN: usize = 2 * INTERVAL;

/// By [`key`], for each unevaluated step of the function. It is empty if no chain is long.
#[derive(Default)]
pub(super) struct Checkpoints(FxHashMap<usize, Link>);

struct Link {
    /// The steps in the longest chain that ends in it.
    length: usize,
    /// The same since the last checkpoint, or 0 if it is one.
    since_checkpoint: usize,
    /// The same value from stored checkpoints, once that has been needed.
    shortened: Option<Arc<Tree>>,
}

impl Checkpoints {
    /// Chooses them among `nodes` and their constant arguments. Nothing is computed yet.
    pub(super) fn choose(nodes: &[Arc<Tree>]) -> Self {
        let mut links = FxHashMap::<usize, Link>::default();
        let mut pending: Vec<_> = nodes.iter().flat_map(|node| &node.arguments).collect();
        pending.retain(|tree| is_computed(tree));
        while let Some(&tree) = pending.last() {
            let is_new = |tree: &&Arc<Tree>| is_computed(tree) && !links.contains_key(&key(tree));
            if let Some(argument) = tree.arguments.iter().find(is_new) {
                pending.push(argument);
                continue;
            }
            let longest = |steps: fn(&Link) -> usize| {
                let earlier = tree.arguments.iter().filter_map(|tree| links.get(&key(tree)));
                1 + earlier.map(steps).max().unwrap_or(0)
            };
            let link = Link {
                length: longest(|link| link.length),
                since_checkpoint: longest(|link| link.since_checkpoint) % INTERVAL,
                shortened: None,
            };
            links.insert(key(tree), link);
            pending.pop();
        }
        let is_long = links.values().any(|link| link.length >= MIN_CHAIN);
        if is_long { Self(links) } else { Self::default() }
    }

    pub(super) fn contains(&self, tree: &Arc<Tree>) -> bool {
        self.0.get(&key(tree)).is_some_and(|link| link.since_checkpoint == 0)
    }

    /// `expr`, with each checkpoint in it stored.
    pub(super) fn shorten(&mut self, expr: Expr) -> Result<Expr> {
        let Some(root) = expr.0.as_ref().ok().filter(|_| !self.0.is_empty()) else {
            return Ok(expr);
        };
        // The steps that rules have built are not kept, as they would hold on to every cotangent.
        let mut of_rules = FxHashMap::<usize, Arc<Tree>>::default();
        let mut pending = vec![root];
        loop {
            let known = |tree: &Arc<Tree>| match self.0.get(&key(tree)) {
                Some(link) => link.shortened.clone(),
                None if is_computed(tree) => of_rules.get(&key(tree)).cloned(),
                None => Some(tree.clone()),
            };
            if let Some(shortened) = known(root) {
                return Ok(Expr(Ok(shortened)));
            }
            let tree = pending[pending.len() - 1];
            if let Some(argument) = tree.arguments.iter().find(|tree| known(tree).is_none()) {
                pending.push(argument);
                continue;
            }
            let mut shortened = with_arguments(tree, tree.arguments.iter().filter_map(known));
            if self.contains(tree) {
                shortened = stored(shortened)?;
            }
            match self.0.get_mut(&key(tree)) {
                Some(link) => link.shortened = Some(shortened),
                None => drop(of_rules.insert(key(tree), shortened)),
            }
            pending.pop();
        }
    }
}

fn is_computed(tree: &Tree) -> bool {
    matches!(tree.step, Step::Cast | Step::Apply(..)) && tree.context.is_some()
}

fn with_arguments(tree: &Arc<Tree>, arguments: impl Iterator<Item = Arc<Tree>>) -> Arc<Tree> {
    let mut changed = Tree::clone(tree);
    changed.arguments = arguments.collect();
    let is_same = changed.arguments.iter().map(key).eq(tree.arguments.iter().map(key));
    if is_same { tree.clone() } else { Arc::new(changed) }
}

/// In the precision of its arithmetic, so that storing it changes no bit.
fn stored(tree: Arc<Tree>) -> Result<Arc<Tree>> {
    let dtype = tree.dtype.arithmetic();
    Expr::from(Expr(Ok(tree)).cast(dtype).eval()?).0.map_err(Arc::unwrap_or_clone)
}
