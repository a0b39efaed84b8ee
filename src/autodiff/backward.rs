//! Carries a cotangent from the result to the inputs.

use super::checkpoints::Checkpoints;
use super::graph::{Derivative, Graph, arithmetic, buffers, reshaped, viewed};
use super::pass::{Cargo, Flow, Pass};
use super::reach::{Edge, Reach};
use super::site::{Form, Site, planes};
use crate::array::{Array, Expr, Reduce};
use crate::error::{Error, Result};
use crate::graph::{Node, Step, View};
use crate::layout::Layout;

impl Graph {
    /// The gradient of each input, given the cotangent of the result.
    pub(super) fn backward(&self, cotangent: &Array) -> Result<Vec<Array>> {
        self.context.raw_device().refuse_in_body("differentiation")?;
        self.check_fresh()?;
        let seed = Derivative::seed("the cotangent", cotangent, &self.result)?;
        let reach = Reach::plan(self)?;
        let mut pass = Pass::new(self, &reach);
        if let Some(position) = self.position(&self.result) {
            pass.derivatives[position].add(seed);
        }
        let mut checkpoints = Checkpoints::choose(&self.nodes[self.inputs..]);
        for (position, node) in self.nodes.iter().enumerate().skip(self.inputs).rev() {
            let is_stored = node.stored.is_some() || checkpoints.contains(node);
            let Some(flow) = pass.finish(position, is_stored)? else { continue };
            let together = self.pull_together(position, &flow)?;
            for &(edge, crossing) in &reach.edges[position] {
                if let Step::View(part) = &node.step
                    && part.is_part()
                {
                    pass.cross_from_part(crossing, &flow, part)?;
                    continue;
                }
                pass.cross((edge, crossing), &flow, |cargo| match together.get(edge.at) {
                    Some(share) if !cargo.is_marks => {
                        let share = fitting(share.clone(), &edge.argument().shape)?;
                        Ok(vec![Derivative { value: arithmetic(share, edge.argument()), steps: 1 }])
                    }
                    _ => self.pull(cargo, &mut checkpoints),
                })?;
            }
        }
        let mut theirs = buffers(&[cotangent]);
        let totals = pass.derivatives.iter_mut().zip(&self.nodes[..self.inputs]);
        totals
            .map(|(total, input)| self.deliver(total.take().as_ref(), input, &mut theirs))
            .collect()
    }

    /// The shares of all arguments of the node at `position`, or none if they are to be found one by one.
    fn pull_together(&self, position: usize, flow: &Flow) -> Result<Vec<Expr>> {
        let node = &self.nodes[position];
        let mut wanted =
            (0..node.arguments.len()).filter(|&at| self.position(&node.arguments[at]).is_some());
        if let (Some(at), Some(_), Form::General) = (wanted.next(), wanted.next(), self.form(node)?)
            && let Some(products) = &self.rule(node)?.together
            && let Some(mut site) = self.sites(Edge { node, at, mode: self.mode })?.pop()
        {
            site.marks = flow.marks.as_ref().map(|marks| marks.value.stretched(&node.shape));
            let cotangent = flow.derivative.value.stretched(&node.shape);
            return Ok(products(&site, &cotangent)?.unwrap_or_default());
        }
        Ok(Vec::new())
    }

    /// The shares that a node's cotangent, or its marks, contributes to one of its arguments.
    fn pull(&self, cargo: Cargo<'_>, checkpoints: &mut Checkpoints) -> Result<Vec<Derivative>> {
        let (node, argument, total) = (cargo.edge.node, cargo.edge.argument(), cargo.seed);
        let of_total = |view: View| Ok(vec![viewed(&total.to_array(node)?, view)?.into()]);
        let mut sites = match &node.step {
            Step::Cast => return Ok(vec![summed(total.clone(), &node.shape, argument)?]),
            Step::Embed(part) => return of_total(part.clone()),
            Step::View(view) if !node.has_rule() => {
                return view.inverse(&argument.shape).map_or(Ok(Vec::new()), of_total);
            }
            _ => self.sites(cargo.edge)?,
        };

        let Some(&Site { form, .. }) = sites.first() else { return Ok(Vec::new()) };
        let (steps, shape) = match form {
            Form::Elementwise => (total.steps, &node.shape),
            Form::General => (0, &argument.shape),
            Form::Reduction => (0, &node.arguments[0].shape),
        };
        if let Some(marks) = cargo.heeded {
            let marks = seeds(node, &sites, marks, true)?;
            sites.iter_mut().zip(marks).for_each(|(site, marks)| site.marks = Some(marks));
        }
        let mut shares = Vec::new();
        for (site, seed) in sites.iter().zip(seeds(node, &sites, total, cargo.is_marks)?) {
            let mut product = self.apply_rule(site, &seed, cargo)?;
            let steps = steps.saturating_add(cargo.steps_added(&seed, &product));
            if let Some(ranges) = &site.ranges {
                let value = ranges
                    .across(&fitting(product, &ranges.lifted_shape()?)?, site.options().accuracy)?;
                shares.push(summed(Derivative { value, steps: 0 }, ranges.shape(), argument)?);
                continue;
            }
            if form != Form::General && !product.is(&seed) {
                product = checkpoints.shorten(product, &self.context)?;
            }
            let share = Derivative { value: fitting(product, shape)?, steps };
            shares.push(summed(share, shape, argument)?);
        }
        Ok(shares)
    }
}

/// `total` as the rule of `node` takes it, at each of the `sites`. Marks are stored only where they must be.
fn seeds(node: &Node, sites: &[Site], total: &Derivative, is_marks: bool) -> Result<Vec<Expr>> {
    let (first, value) = (&sites[0], &total.value);
    Ok(match first.form {
        Form::Elementwise => vec![value.clone()],
        Form::General if is_marks => vec![value.stretched(&node.shape)],
        Form::General => vec![total.to_array(node)?.into()],
        Form::Reduction if is_marks && value.shape()?.is_empty() => {
            vec![value.clone(); sites.len()]
        }
        Form::Reduction => {
            let planes = planes(&total.to_array(node)?, node, first.options())?;
            planes.into_iter().map(|plane| first.spread(plane.into())).collect()
        }
    })
}

/// A rule's product, if it broadcasts to `shape`.
pub(super) fn fitting(product: Expr, shape: &[usize]) -> Result<Expr> {
    let (what, actual) = ("a derivative rule's product", product.shape()?);
    let misfit =
        |_| Error::ShapeMismatch { what, expected: shape.to_vec(), actual: actual.to_vec() };
    Layout::dense(actual)?.broadcast_to(shape).map_err(misfit)?;
    Ok(product)
}

/// Sums `share`, which broadcasts to `shape`, along the axes that `argument` was broadcast on.
fn summed(share: Derivative, shape: &[usize], argument: &Node) -> Result<Derivative> {
    let extra = shape.len() - argument.shape.len();
    let repeats = |&axis: &usize| axis < extra || argument.shape[axis - extra] != shape[axis];
    let axes: Vec<_> = (0..shape.len()).filter(repeats).map(|axis| axis as isize).collect();
    if axes.is_empty() {
        return Ok(Derivative { value: arithmetic(share.value, argument), ..share });
    }
    let total = share.value.stretched(shape).sum(Reduce::over(axes).keepdims())?;
    Ok(Derivative {
        value: arithmetic(reshaped(&total, &argument.shape)?.into(), argument),
        steps: 0,
    })
}
