//! Stores a long unevaluated chain at intervals, for the backward pass.
//!
//! The rule of each step uses the value of the step before. Left as an expression, each such value would
//! be computed from the start of the chain, by a kernel of its own.

use super::graph::{key, node_of, post_order};
use crate::array::{Context, Expr};
use crate::error::Result;
use crate::graph::{Node, Step};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The steps from one checkpoint to the next. Each may take a pipeline, and fewer would store more.
const INTERVAL: usize = 16;
/// An expression of fewer steps than this in a row is better fused.
const MIN_CHAIN: usize = 2 * INTERVAL;

/// The checkpoints of one backward pass. Both maps are by [`key`].
pub(super) struct Checkpoints {
    /// The depth of each unevaluated step of the function. The map is empty if no chain is long.
    depths: FxHashMap<usize, Depth>,
    /// Each step's value as an expression of stored checkpoints, once that has been needed.
    shortened: FxHashMap<usize, Arc<Node>>,
}

struct Depth {
    /// The steps in the longest chain that ends in the node.
    total: usize,
    /// The steps in the longest chain since a checkpoint, or 0 if the node is a checkpoint.
    since_checkpoint: usize,
}

impl Checkpoints {
    /// Chooses the checkpoints among `nodes` and their constant arguments. Nothing is computed yet.
    pub(super) fn choose(nodes: &[Arc<Node>]) -> Self {
        let (mut depths, mut seen) = (FxHashMap::<usize, Depth>::default(), Default::default());
        for node in nodes.iter().flat_map(|node| post_order(&node.arguments, &mut seen, is_lazy)) {
            let earlier = || node.arguments.iter().filter_map(|node| depths.get(&key(node)));
            let longest = |steps: fn(&Depth) -> usize| 1 + earlier().map(steps).max().unwrap_or(0);
            let since_checkpoint = longest(|depth| depth.since_checkpoint) % INTERVAL;
            let depth = Depth { total: longest(|depth| depth.total), since_checkpoint };
            depths.insert(key(node), depth);
        }
        if depths.values().all(|depth| depth.total < MIN_CHAIN) {
            depths.clear();
        }
        Self { depths, shortened: FxHashMap::default() }
    }

    pub(super) fn contains(&self, node: &Arc<Node>) -> bool {
        self.depths.get(&key(node)).is_some_and(|depth| depth.since_checkpoint == 0)
    }

    /// `expr`, with each checkpoint in it stored.
    pub(super) fn shorten(&mut self, expr: Expr, context: &Context) -> Result<Expr> {
        let Some(root) = expr.node.as_ref().ok().filter(|_| !self.depths.is_empty()) else {
            return Ok(expr);
        };
        let is_new = |node: &Arc<Node>| is_lazy(node) && !self.shortened.contains_key(&key(node));
        let steps = post_order(std::slice::from_ref(root), &mut Default::default(), is_new);
        for node in steps.clone() {
            let mut changed = Node::clone(node);
            changed.arguments = node.arguments.iter().map(|own| self.substitute(own)).collect();
            let is_same = changed.arguments.iter().map(key).eq(node.arguments.iter().map(key));
            let mut changed = if is_same { node.clone() } else { Arc::new(changed) };
            if self.contains(node) {
                // It is stored in the precision of its arithmetic, so that storing it changes no bit.
                changed =
                    node_of(&Expr::new(context, changed).cast(node.dtype.arithmetic()).eval()?)?;
            }
            self.shortened.insert(key(node), changed);
        }
        let shortened = Expr::new(context, self.substitute(root));
        // The steps that rules have built are not kept, as they would hold on to every cotangent.
        for of_rule in steps.map(key).filter(|step| !self.depths.contains_key(step)) {
            self.shortened.remove(&of_rule);
        }
        Ok(shortened)
    }

    fn substitute(&self, node: &Arc<Node>) -> Arc<Node> {
        self.shortened.get(&key(node)).unwrap_or(node).clone()
    }
}

/// Whether `node` is an elementwise step that has not been evaluated.
fn is_lazy(node: &Arc<Node>) -> bool {
    matches!(node.step, Step::Cast | Step::Apply(..)) && node.stored.is_none()
}
