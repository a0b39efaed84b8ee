//! Carries a cotangent from the result to the inputs.

use super::checkpoints::Checkpoints;
use super::graph::{Derivative, Graph, arithmetic, buffers, reshaped, viewed};
use super::reach::{Cargo, Reach};
use super::site::{Form, Site, planes};
use super::total::Total;
use crate::array::{Array, Expr, Reduce};
use crate::error::{Error, Result};
use crate::graph::{Node, Step, View};
use crate::layout::Layout;
use std::sync::Arc;

impl Graph {
    pub(super) fn backward(&self, cotangent: &Array) -> Result<Vec<Array>> {
        self.check_fresh()?;
        let seed = Derivative::seed("the cotangent", cotangent, &self.result)?;
        let mut totals = vec![Total::default(); self.nodes.len()];
        if let Some(position) = self.position(&self.result) {
            totals[position].add(seed);
        }
        let (reach, mut marked) = (Reach::plan(self)?, vec![Total::default(); self.nodes.len()]);
        let mut checkpoints = Checkpoints::choose(&self.nodes[self.inputs..]);
        for (position, node) in self.nodes.iter().enumerate().skip(self.inputs).rev() {
            let Some(total) = totals[position].take() else { continue };
            let is_stored = node.stored.is_some() || checkpoints.contains(node);
            let total = total.shortened(is_stored)?;
            let marks =
                marked[position].take().map(|marks| marks.shortened(is_stored)).transpose()?;
            let together = self.pull_together(node, &total, marks.as_ref())?;
            for (at, argument) in node.arguments.iter().enumerate() {
                let Some((link, target)) = reach.link(position, at).zip(self.position(argument))
                else {
                    continue;
                };
                let (heeded, is_wanted) = (link.heeded(marks.as_ref()), reach.wants_marks(target));
                let all_marks = || self.marks_or_all(marks.as_ref(), node);
                if let Step::View(part) = &node.step
                    && part.is_part()
                {
                    totals[target].add_part(&total.to_array(node)?, &argument.shape, part)?;
                    if is_wanted {
                        marked[target].add_part(
                            &all_marks().to_array(node)?,
                            &argument.shape,
                            part,
                        )?;
                    }
                    continue;
                }
                let shares = match together.get(at) {
                    Some(share) => {
                        let value = arithmetic(fitting(share.clone(), &argument.shape)?, argument);
                        vec![Derivative { value, steps: 1 }]
                    }
                    None => {
                        self.pull(node, at, &total, Cargo::Derivative(heeded), &mut checkpoints)?
                    }
                };
                let (shares, new_marks) =
                    self.with_marks(node, shares, heeded, is_wanted, || {
                        self.pull(node, at, &all_marks(), Cargo::Marks, &mut checkpoints)
                    })?;
                new_marks.into_iter().for_each(|share| marked[target].mark(share));
                shares.into_iter().for_each(|share| totals[target].add(share));
            }
        }
        let mut theirs = buffers(&[cotangent]);
        (0..self.inputs)
            .map(|input| {
                self.deliver(totals[input].take().as_ref(), &self.nodes[input], &mut theirs)
            })
            .collect()
    }

    /// The shares of all the arguments of `node`, or none if they are to be found one by one.
    fn pull_together(
        &self,
        node: &Arc<Node>,
        total: &Derivative,
        marks: Option<&Derivative>,
    ) -> Result<Vec<Expr>> {
        let mut wanted =
            (0..node.arguments.len()).filter(|&at| self.position(&node.arguments[at]).is_some());
        let (Some(first), Some(_), Form::General) =
            (wanted.next(), wanted.next(), self.form(node)?)
        else {
            return Ok(Vec::new());
        };
        let rule = self.rule(node)?.unwrap_or_default();
        let Some(products) = rule.joint_products() else { return Ok(Vec::new()) };
        let Some(mut site) = self.sites(node, first)?.pop() else { return Ok(Vec::new()) };
        site.marks = marks.map(|marks| marks.value.stretched(&node.shape));
        Ok(products(&site, &total.value.stretched(&node.shape))?.unwrap_or_default())
    }

    /// The shares of the argument at `at` in `total`, which is the cotangent of `node` or its marks.
    fn pull(
        &self,
        node: &Arc<Node>,
        at: usize,
        total: &Derivative,
        cargo: Cargo<'_>,
        checkpoints: &mut Checkpoints,
    ) -> Result<Vec<Derivative>> {
        let argument = &node.arguments[at];
        let of_total = |view: View| Ok(vec![viewed(&total.to_array(node)?, view)?.into()]);
        match &node.step {
            Step::Cast => {
                Ok(vec![summed(total.value.clone(), total.steps, &node.shape, argument)?])
            }
            Step::Embed(part) => of_total(part.clone()),
            Step::View(view) if !node.has_rule() => {
                view.inverse(&argument.shape).map_or(Ok(Vec::new()), of_total)
            }
            _ => self.pull_by_rule(node, at, total, cargo, checkpoints),
        }
    }

    fn pull_by_rule(
        &self,
        node: &Arc<Node>,
        at: usize,
        total: &Derivative,
        cargo: Cargo<'_>,
        checkpoints: &mut Checkpoints,
    ) -> Result<Vec<Derivative>> {
        let (argument, mut sites) = (&node.arguments[at], self.sites(node, at)?);
        let Some(form) = sites.first().map(Site::form) else { return Ok(Vec::new()) };
        let (steps, shape) = match form {
            Form::Elementwise => (total.steps, &node.shape),
            Form::General => (0, &argument.shape),
            Form::Reduction => (0, &node.arguments[0].shape),
        };
        if let Cargo::Derivative(Some(marks)) = cargo {
            let marks = seeds(node, &sites, marks, Cargo::Marks)?;
            sites.iter_mut().zip(marks).for_each(|(site, marks)| site.marks = Some(marks));
        }
        let mut shares = Vec::new();
        for (site, seed) in sites.iter().zip(seeds(node, &sites, total, cargo)?) {
            let mut product = self.apply_rule(node, site, &seed, cargo)?;
            let steps = cargo.steps_after(steps, &seed, &product);
            if form != Form::General && !product.is(&seed) {
                product = checkpoints.shorten(product, &self.context)?;
            }
            shares.push(summed(fitting(product, shape)?, steps, shape, argument)?);
        }
        Ok(shares)
    }
}

/// `total` as the rule of `node` takes it, at each of the `sites`. Marks are stored only where they must be.
fn seeds(node: &Node, sites: &[Site], total: &Derivative, cargo: Cargo<'_>) -> Result<Vec<Expr>> {
    let (first, value, is_marks) = (&sites[0], &total.value, matches!(cargo, Cargo::Marks));
    Ok(match first.form() {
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

/// `value`, which stands for all of `shape`, added up along the axes that `argument` was broadcast on.
fn summed(value: Expr, steps: usize, shape: &[usize], argument: &Node) -> Result<Derivative> {
    let extra = shape.len() - argument.shape.len();
    let repeats = |&axis: &usize| axis < extra || argument.shape[axis - extra] != shape[axis];
    let axes: Vec<_> = (0..shape.len()).filter(repeats).map(|axis| axis as isize).collect();
    if axes.is_empty() {
        return Ok(Derivative { value: arithmetic(value, argument), steps });
    }
    let total =
        reshaped(&value.stretched(shape).sum(Reduce::over(axes).keepdims())?, &argument.shape)?;
    Ok(Derivative { value: arithmetic(total.into(), argument), steps: 0 })
}
