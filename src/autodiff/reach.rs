//! Which elements take part in a derivative.
//!
//! An element that is dropped on the way to the result has a cotangent of zero, and one that no input moves has a tangent of
//! zero. Such a zero must stay zero under an infinite or NaN slope, and a zero that was computed must not. The values cannot
//! tell the two apart. So a pass carries **marks** beside the derivative, by the same steps: an element is marked with
//! anything but zero if it takes part.
//!
//! Marks cost work on the device. This file finds, from the graph alone, the few nodes that need them: those that may have
//! unmarked elements, and whose derivative goes on to meet a slope that may not be finite.

use super::graph::{Derivative, Graph};
use super::site::Form;
use crate::array::Expr;
use crate::error::Result;
use crate::graph::{Node, Step};
use crate::launch::Operand;
use crate::registry::{Autodiff, Options};

/// What one step of a pass carries.
#[derive(Clone, Copy)]
pub(crate) enum Cargo<'a> {
    Marks,
    /// With the marks of its seed, if the step has to heed them.
    Derivative(Option<&'a Derivative>),
}

/// One argument of one node, as a pass crosses between the two.
pub(crate) struct Edge<'a> {
    pub(crate) node: &'a Node,
    /// The argument's position.
    pub(crate) at: usize,
    mode: Autodiff,
}

/// What an edge does to a derivative.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// Whether it may leave elements unmarked although all of its seed is marked.
    pub(crate) drops: bool,
    /// Whether a zero in its seed adds zero, whatever the values.
    pub(crate) is_finite: bool,
    /// False if nothing says which elements it joins, so that all must be taken as marked.
    pub(crate) carries_marks: bool,
}

/// The plan of one pass.
pub(crate) struct Reach {
    /// For each node and each argument: None if no derivative crosses there.
    links: Vec<Vec<Option<Link>>>,
    /// For each node, whether its marks are to be found.
    wanted: Vec<bool>,
}

impl Cargo<'_> {
    /// [`Derivative::steps`] of the `product` of a seed that had `steps`. Marks that pass unchanged take no step.
    pub(crate) fn steps_after(self, steps: usize, seed: &Expr, product: &Expr) -> usize {
        let is_unchanged = matches!(self, Self::Marks) && product.is(seed);
        steps.saturating_add(usize::from(!is_unchanged))
    }
}

impl Edge<'_> {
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

impl Link {
    /// The `marks` of a seed, if a derivative that crosses here has to heed them.
    pub(super) fn heeded(self, marks: Option<&Derivative>) -> Option<&Derivative> {
        marks.filter(|_| self.carries_marks && !self.is_finite)
    }
}

impl Reach {
    pub(crate) fn plan(graph: &Graph) -> Result<Self> {
        let (mut links, mut crossings) = (vec![Vec::new(); graph.inputs], Vec::new());
        for (position, node) in graph.nodes.iter().enumerate().skip(graph.inputs) {
            let mut of_node = vec![None; node.arguments.len()];
            for (at, argument) in node.arguments.iter().enumerate() {
                let Some(earlier) = graph.position(argument) else { continue };
                of_node[at] = graph.link(&Edge { node, at, mode: graph.mode })?;
                crossings.extend(of_node[at].map(|link| Crossing {
                    from: earlier,
                    to: position,
                    link,
                }));
            }
            links.push(of_node);
        }
        let seeded: Vec<_> = if graph.mode == Autodiff::Forward {
            (0..graph.inputs).collect()
        } else {
            crossings.reverse();
            for Crossing { from, to, .. } in &mut crossings {
                std::mem::swap(from, to);
            }
            graph.position(&graph.result).into_iter().collect()
        };
        Ok(Self { wanted: wanted(graph.nodes.len(), &seeded, &crossings), links })
    }

    /// The link between the node at `position` and its argument `at`, unless no derivative crosses there.
    pub(crate) fn link(&self, position: usize, at: usize) -> Option<Link> {
        self.links[position][at]
    }

    pub(crate) fn wants_marks(&self, position: usize) -> bool {
        self.wanted[position]
    }
}

/// A link between two nodes, in the direction of the pass.
struct Crossing {
    from: usize,
    to: usize,
    link: Link,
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
    /// None if the derivative across `edge` is zero.
    fn link(&self, edge: &Edge<'_>) -> Result<Option<Link>> {
        let [own, theirs] = [edge.node, &edge.node.arguments[edge.at]]
            .map(|tree| tree.shape.iter().product::<usize>());
        if own == 0 || theirs == 0 {
            return Ok(None);
        }
        let drops = match &edge.node.step {
            _ if edge.node.has_rule() => {
                let is_pointwise = self.form(edge.node)? != Form::General;
                // The lack of a rule is reported if the pass comes this far.
                return Ok(self.rule(edge.node)?.unwrap_or_default().link(edge, is_pointwise));
            }
            Step::View(_) => edge.is_backward() && own < theirs,
            Step::Embed(_) => edge.is_forward() && theirs < own,
            _ => false,
        };
        Ok(Some(Link { drops, is_finite: true, carries_marks: true }))
    }

    /// The `shares` that cross an edge of `node`, and their marks if those are wanted. A general rule mixes the elements of its
    /// seed, so if that had marks to heed, its one share is cleared here outside its own.
    pub(crate) fn with_marks(
        &self,
        node: &Node,
        mut shares: Vec<Derivative>,
        heeded: Option<&Derivative>,
        is_wanted: bool,
        find_marks: impl FnOnce() -> Result<Vec<Derivative>>,
    ) -> Result<(Vec<Derivative>, Vec<Derivative>)> {
        let is_cleared = heeded.is_some() && self.form(node)? == Form::General;
        let marks = if is_wanted || is_cleared { find_marks()? } else { Vec::new() };
        for (share, marks) in shares.iter_mut().zip(&marks).filter(|_| is_cleared) {
            share.value = marks.value.select(&share.value, 0);
        }
        Ok((shares, if is_wanted { marks } else { Vec::new() }))
    }

    /// `marks`, or else those of a `node` all of whose elements take part.
    pub(crate) fn marks_or_all(&self, marks: Option<&Derivative>, node: &Node) -> Derivative {
        let one = || Expr::operand(&self.context, Operand::number(1, node.dtype.arithmetic()));
        marks.cloned().unwrap_or_else(|| Derivative { value: one(), steps: 0 })
    }
}

impl Derivative {
    /// Adds these marks to `all`. Along a chain of element functions they stay one expression.
    pub(crate) fn mark(self, all: &mut Option<Self>) {
        if !all.as_ref().is_some_and(|all| all.value.is(&self.value)) {
            self.add_to(all);
        }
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
