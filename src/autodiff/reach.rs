//! Which elements take part in a derivative.
//!
//! An element that is dropped on the way to the result has a cotangent of zero, and one that no input moves has
//! a tangent of zero. Such a zero must stay zero under an infinite or NaN slope, and a zero that was computed
//! must not. The values cannot tell the two apart. So a pass carries **marks** beside the derivative, by the
//! same steps: an element is marked with anything but zero if it takes part.
//!
//! Marks cost work on the device. This file finds, from the graph alone, the few nodes that need them: those
//! that may have unmarked elements, and whose derivative goes on to meet a slope that may not be finite.

use super::graph::Graph;
use super::site::Form;
use crate::error::Result;
use crate::graph::{Node, Step};
use crate::registry::{Autodiff, Options};
use std::sync::Arc;

/// One argument of one node, as a pass crosses between the two.
#[derive(Clone, Copy)]
pub(crate) struct Edge<'a> {
    pub(crate) node: &'a Arc<Node>,
    /// The argument's position.
    pub(crate) at: usize,
    pub(super) mode: Autodiff,
}

/// What an edge does to a derivative.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// Whether the edge may leave elements unmarked although all of its seed is marked.
    pub(crate) drops: bool,
    /// Whether a zero in its seed adds zero, whatever the values.
    pub(crate) is_finite: bool,
    /// False if nothing says which elements it joins, so that all must be taken as marked.
    pub(crate) carries_marks: bool,
}

/// The plan of one pass.
pub(super) struct Reach<'a> {
    /// For each node, the edges to its arguments that a derivative crosses.
    pub(super) edges: Vec<Vec<(Edge<'a>, Crossing)>>,
    /// For each node, whether the pass has to find its marks.
    pub(super) wants_marks: Vec<bool>,
}

impl<'a> Edge<'a> {
    pub(super) fn argument(&self) -> &'a Arc<Node> {
        &self.node.arguments[self.at]
    }

    pub(crate) fn is_backward(&self) -> bool {
        self.mode == Autodiff::Backward
    }

    pub(crate) fn is_forward(&self) -> bool {
        self.mode == Autodiff::Forward
    }

    /// Whether the node is a call, and its options pass `test`.
    pub(crate) fn has_options(&self, test: impl FnOnce(&Options) -> bool) -> bool {
        self.node.options().is_some_and(|options| test(&options))
    }

    /// Which result of its call the node is.
    pub(crate) fn result_position(&self) -> usize {
        if let Step::Call(_, position) = self.node.step { position } else { 0 }
    }
}

impl<'a> Reach<'a> {
    pub(super) fn plan(graph: &'a Graph) -> Result<Self> {
        let is_forward = graph.mode == Autodiff::Forward;
        let mut edges = vec![Vec::new(); graph.nodes.len()];
        for (position, node) in graph.nodes.iter().enumerate().skip(graph.inputs) {
            for edge in (0..node.arguments.len()).map(|at| Edge { node, at, mode: graph.mode }) {
                let Some(earlier) = graph.position(edge.argument()) else { continue };
                let Some(link) = graph.link(&edge)? else { continue };
                let (from, to) = if is_forward { (earlier, position) } else { (position, earlier) };
                edges[position].push((edge, Crossing { from, to, link }));
            }
        }
        let mut crossings: Vec<_> = edges.iter().flatten().map(|&(_, crossing)| crossing).collect();
        let seeded: Vec<_> = if is_forward {
            (0..graph.inputs).collect()
        } else {
            crossings.reverse();
            graph.position(&graph.result).into_iter().collect()
        };
        Ok(Self { wants_marks: wanted(graph.nodes.len(), &seeded, &crossings), edges })
    }
}

/// A link between the nodes at two positions, in the direction of the pass.
#[derive(Clone, Copy)]
pub(super) struct Crossing {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) link: Link,
}

/// How many of a node's elements take part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Extent {
    None,
    Some,
    All,
}

/// Which of the nodes need marks. The crossings are in the order of the pass, which starts at the `seeded` nodes.
fn wanted(nodes: usize, seeded: &[usize], crossings: &[Crossing]) -> Vec<bool> {
    let mut extents = vec![Extent::None; nodes];
    seeded.iter().for_each(|&node| extents[node] = Extent::All);
    for &Crossing { from, to, link } in crossings {
        let share = match extents[from] {
            Extent::None => Extent::None,
            _ if !link.carries_marks => Extent::All,
            _ if link.drops => Extent::Some,
            extent => extent,
        };
        extents[to] = extents[to].max(share);
    }
    let mut wanted = vec![false; nodes];
    for &Crossing { from, to, link } in crossings.iter().rev() {
        let has_use = link.carries_marks && (!link.is_finite || wanted[to]);
        wanted[from] |= has_use && extents[from] == Extent::Some;
    }
    wanted
}

impl Graph {
    /// What `edge` does to a derivative, or `None` if it makes it zero.
    fn link(&self, edge: &Edge<'_>) -> Result<Option<Link>> {
        let len = |node: &Node| node.shape.iter().product::<usize>();
        let (own, theirs) = (len(edge.node), len(edge.argument()));
        if own == 0 || theirs == 0 {
            return Ok(None);
        }
        let drops = match &edge.node.step {
            _ if edge.node.has_rule() => {
                let is_pointwise = self.form(edge.node)? != Form::General;
                // The lack of a rule is reported if the pass comes this far.
                return Ok(self.rule(edge.node)?.link(edge, is_pointwise));
            }
            Step::View(_) => edge.is_backward() && own < theirs,
            Step::Embed(_) => edge.is_forward() && theirs < own,
            _ => false,
        };
        Ok(Some(Link { drops, is_finite: true, carries_marks: true }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Link = Link { drops: false, is_finite: true, carries_marks: true };
    const DROPPING: Link = Link { drops: true, ..PLAIN };
    const STEEP: Link = Link { is_finite: false, ..PLAIN };

    /// For a chain of `links` from node 0, beside any `other` crossing from that node.
    fn of_chain(links: &[Link], other: Option<Crossing>) -> Vec<bool> {
        let chain =
            links.iter().enumerate().map(|(from, &link)| Crossing { from, to: from + 1, link });
        let crossings: Vec<_> = other.into_iter().chain(chain).collect();
        wanted(links.len() + 1, &[0], &crossings)
    }

    #[test]
    fn marks_are_wanted_only_from_a_drop_to_a_slope_that_may_not_be_finite() {
        let chain = [STEEP, DROPPING, PLAIN, STEEP, PLAIN];
        assert_eq!(of_chain(&chain, None), [false, false, true, true, false, false]);
        let bypass = Crossing { from: 0, to: 3, link: PLAIN };
        assert_eq!(of_chain(&chain, Some(bypass)), [false; 6]);
        let unknown = Link { carries_marks: false, ..STEEP };
        assert_eq!(of_chain(&[DROPPING, unknown, STEEP], None), [false; 4]);
    }
}
