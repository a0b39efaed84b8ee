//! Stores a long unevaluated chain at intervals, for the backward pass.
//!
//! The rule of each step uses the value of the step before. Left as an expression, each such value would
//! be computed from the start of the chain, by a kernel of its own.

use super::graph::key;
use crate::array::{Context, Expr};
use crate::error::Result;
use crate::graph::{Node, Step};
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
    /// The steps in the longest chain since a checkpoint, or 0 if the node is a checkpoint.
    since_checkpoint: usize,
    /// The node's value as an expression of stored checkpoints, once that has been needed.
    shortened: Option<Arc<Node>>,
}

impl Checkpoints {
    /// Chooses them among `nodes` and their constant arguments. Nothing is computed yet.
    pub(super) fn choose(nodes: &[Arc<Node>]) -> Self {
        let mut links = FxHashMap::<usize, Link>::default();
        let mut pending: Vec<_> = nodes.iter().flat_map(|node| &node.arguments).collect();
        pending.retain(|node| is_computed(node));
        while let Some(&node) = pending.last() {
            let is_new = |node: &&Arc<Node>| is_computed(node) && !links.contains_key(&key(node));
            if let Some(argument) = node.arguments.iter().find(is_new) {
                pending.push(argument);
                continue;
            }
            let longest = |steps: fn(&Link) -> usize| {
                let earlier = node.arguments.iter().filter_map(|node| links.get(&key(node)));
                1 + earlier.map(steps).max().unwrap_or(0)
            };
            let link = Link {
                length: longest(|link| link.length),
                since_checkpoint: longest(|link| link.since_checkpoint) % INTERVAL,
                shortened: None,
            };
            links.insert(key(node), link);
            pending.pop();
        }
        let is_long = links.values().any(|link| link.length >= MIN_CHAIN);
        if is_long { Self(links) } else { Self::default() }
    }

    pub(super) fn contains(&self, node: &Arc<Node>) -> bool {
        self.0.get(&key(node)).is_some_and(|link| link.since_checkpoint == 0)
    }

    /// `expr`, with each checkpoint in it stored.
    pub(super) fn shorten(&mut self, expr: Expr, context: &Context) -> Result<Expr> {
        let Some(root) = expr.node.as_ref().ok().filter(|_| !self.0.is_empty()) else {
            return Ok(expr);
        };
        // The steps that rules have built are not kept, as they would hold on to every cotangent.
        let mut of_rules = FxHashMap::<usize, Arc<Node>>::default();
        let mut pending = vec![root];
        loop {
            let known = |node: &Arc<Node>| match self.0.get(&key(node)) {
                Some(link) => link.shortened.clone(),
                None if is_computed(node) => of_rules.get(&key(node)).cloned(),
                None => Some(node.clone()),
            };
            if let Some(shortened) = known(root) {
                return Ok(Expr::new(context, shortened));
            }
            let node = pending[pending.len() - 1];
            if let Some(argument) = node.arguments.iter().find(|node| known(node).is_none()) {
                pending.push(argument);
                continue;
            }
            let mut shortened = with_arguments(node, node.arguments.iter().filter_map(known));
            if self.contains(node) {
                shortened = stored(shortened, context)?;
            }
            match self.0.get_mut(&key(node)) {
                Some(link) => link.shortened = Some(shortened),
                None => drop(of_rules.insert(key(node), shortened)),
            }
            pending.pop();
        }
    }
}

fn is_computed(node: &Node) -> bool {
    matches!(node.step, Step::Cast | Step::Apply(..)) && node.stored.is_none()
}

fn with_arguments(node: &Arc<Node>, arguments: impl Iterator<Item = Arc<Node>>) -> Arc<Node> {
    let mut changed = Node::clone(node);
    changed.arguments = arguments.collect();
    let is_same = changed.arguments.iter().map(key).eq(node.arguments.iter().map(key));
    if is_same { node.clone() } else { Arc::new(changed) }
}

/// Stores `node` in the precision of its arithmetic, so that storing it changes no bit.
fn stored(node: Arc<Node>, context: &Context) -> Result<Arc<Node>> {
    let dtype = node.dtype.arithmetic();
    Expr::from(Expr::new(context, node).cast(dtype).eval()?).node().cloned()
}
