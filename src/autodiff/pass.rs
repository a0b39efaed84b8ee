//! What the forward and the backward pass share: each carries a derivative, and its [marks](super::reach), across
//! the edges of the graph, and adds up the shares that arrive at each node.

use super::graph::{Derivative, Graph, embedded};
use super::reach::{Crossing, Edge, Reach};
use super::site::Form;
use crate::array::{Array, Expr};
use crate::error::Result;
use crate::graph::View;
use crate::launch::Operand;

/// The state of one pass. Nodes are named by their positions in the graph.
pub(super) struct Pass<'a> {
    graph: &'a Graph,
    reach: &'a Reach<'a>,
    pub(super) derivatives: Vec<Total>,
    marks: Vec<Total>,
}

/// A node's finished derivative.
pub(super) struct Flow {
    pub(super) derivative: Derivative,
    /// `None` if all elements take part, or if nothing needs to know which do.
    pub(super) marks: Option<Derivative>,
}

/// What crosses one edge: a derivative, or its marks.
#[derive(Clone, Copy)]
pub(super) struct Cargo<'a> {
    pub(super) edge: Edge<'a>,
    pub(super) seed: &'a Derivative,
    /// Whether `seed` holds marks.
    pub(super) is_marks: bool,
    /// The marks of `seed`, if it is a derivative and the rule has to heed them.
    pub(super) heeded: Option<&'a Derivative>,
}

/// The sum of the shares that have arrived at one node so far.
#[derive(Clone, Default)]
pub(super) struct Total {
    shares: Option<Derivative>,
    /// The shares that come from slices of the node, added into one array, so that each costs only its own size.
    parts: Option<Array>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(graph: &'a Graph, reach: &'a Reach<'a>) -> Self {
        let totals = vec![Total::default(); graph.nodes.len()];
        Self { graph, reach, derivatives: totals.clone(), marks: totals }
    }

    /// Takes the derivative of a node whose shares have all arrived, or `None` if it is zero.
    pub(super) fn finish(&mut self, position: usize, is_stored: bool) -> Result<Option<Flow>> {
        let shortened =
            |total: &mut Total| total.take().map(|sum| sum.shortened(is_stored)).transpose();
        let derivative = shortened(&mut self.derivatives[position])?;
        let marks = shortened(&mut self.marks[position])?;
        Ok(derivative.map(|derivative| Flow { derivative, marks }))
    }

    /// Sends `flow` across an edge. `carry` gives the shares that a cargo becomes on the other side.
    pub(super) fn cross(
        &mut self,
        (edge, Crossing { from, to, link }): (Edge<'_>, Crossing),
        flow: &Flow,
        mut carry: impl FnMut(Cargo<'_>) -> Result<Vec<Derivative>>,
    ) -> Result<()> {
        let heeded = flow.marks.as_ref().filter(|_| link.carries_marks && !link.is_finite);
        let mut shares = carry(Cargo { edge, seed: &flow.derivative, is_marks: false, heeded })?;
        // A general rule mixes the elements of its seed, so a NaN may have reached unmarked elements of its share.
        let needs_clearing = heeded.is_some() && self.graph.form(edge.node)? == Form::General;
        if self.reach.wants_marks[to] || needs_clearing {
            let seed = &self.marks_or_all(flow, from);
            let all_marks = carry(Cargo { edge, seed, is_marks: true, heeded: None })?;
            for (share, marks) in shares.iter_mut().zip(&all_marks).filter(|_| needs_clearing) {
                share.value = marks.value.select(&share.value, 0);
            }
            if self.reach.wants_marks[to] {
                all_marks.into_iter().for_each(|marks| self.marks[to].mark(marks));
            }
        }
        shares.into_iter().for_each(|share| self.derivatives[to].add(share));
        Ok(())
    }

    /// Sends `flow` back from a slice, which is the view `part`, to the array that it was cut from.
    pub(super) fn cross_from_part(
        &mut self,
        crossing: Crossing,
        flow: &Flow,
        part: &View,
    ) -> Result<()> {
        let Crossing { from, to, .. } = crossing;
        let (slice, shape) = (&self.graph.nodes[from], &self.graph.nodes[to].shape);
        self.derivatives[to].add_part(&flow.derivative.to_array(slice)?, shape, part)?;
        if self.reach.wants_marks[to] {
            let marks = self.marks_or_all(flow, from).to_array(slice)?;
            self.marks[to].add_part(&marks, shape, part)?;
        }
        Ok(())
    }

    /// The marks of `flow`, or else marks on every element of the node at `position`.
    fn marks_or_all(&self, flow: &Flow, position: usize) -> Derivative {
        flow.marks.clone().unwrap_or_else(|| {
            let one = Operand::number(1, self.graph.nodes[position].dtype.arithmetic());
            Derivative { value: Expr::operand(&self.graph.context, one), steps: 0 }
        })
    }
}

impl Cargo<'_> {
    /// The steps that a rule adds to [`Derivative::steps`] in making `product` of `seed`. Marks that pass
    /// unchanged take none.
    pub(super) fn steps_added(self, seed: &Expr, product: &Expr) -> usize {
        usize::from(!(self.is_marks && product.is(seed)))
    }
}

impl Total {
    pub(super) fn add(&mut self, mut share: Derivative) {
        if let Some(Derivative { value, steps }) = self.shares.take() {
            share =
                Derivative { value: value + share.value, steps: steps.saturating_add(share.steps) };
        }
        self.shares = Some(share);
    }

    /// Adds `marks`, unless they are the very same as the total. So along a chain of element functions, marks
    /// stay one expression.
    fn mark(&mut self, marks: Derivative) {
        if !self.shares.as_ref().is_some_and(|all| all.value.is(&marks.value)) {
            self.add(marks);
        }
    }

    /// Adds `part` to that view of the node, which has `shape`.
    fn add_part(&mut self, part: &Array, shape: &[usize], view: &View) -> Result<()> {
        match &self.parts {
            // An outer differentiation cannot follow a write in place.
            _ if part.live_trace().is_some() => self.add(embedded(part, shape, view)?.into()),
            Some(parts) => parts.view(view.clone())?.add_in_place(part)?,
            None => self.parts = Some(embedded(part, shape, view)?),
        }
        Ok(())
    }

    /// Takes the sum of all shares, if there are any.
    pub(super) fn take(&mut self) -> Option<Derivative> {
        if let Some(parts) = self.parts.take() {
            self.add(parts.into());
        }
        self.shares.take()
    }
}
