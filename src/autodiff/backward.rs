//! Carries a cotangent from the result to the inputs.

use super::checkpoints::Checkpoints;
use super::graph::{Derivative, Graph, arithmetic, buffers, reshaped};
use super::site::{Form, planes};
use super::total::Total;
use crate::array::{Array, Expr, Origin, Reduce, Step, Tree};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::ops::elementwise::functions::SELECT;
use std::sync::Arc;

impl Graph {
    pub(super) fn backward(&self, cotangent: &Array) -> Result<Vec<Array>> {
        self.check_fresh()?;
        let seed = Derivative::seed("the cotangent", cotangent, &self.result)?;
        let mut totals = vec![Total::default(); self.nodes.len()];
        if let Some(position) = self.position(&self.result) {
            totals[position].add(seed);
        }
        let mut checkpoints = Checkpoints::choose(&self.nodes[self.inputs..]);
        for (position, node) in self.nodes.iter().enumerate().skip(self.inputs).rev() {
            let is_masked = totals[position].is_masked;
            let Some(total) = totals[position].take() else { continue };
            let total = total.shortened(node.origin.is_some() || checkpoints.contains(node))?;
            let together = self.pull_together(node, &total)?;
            for (at, argument) in node.arguments.iter().enumerate() {
                let Some(target) = self.position(argument).map(|at| &mut totals[at]) else {
                    continue;
                };
                target.is_masked |= is_masked || masks(node);
                match node.origin.as_deref() {
                    _ if at < together.len() => {
                        let value =
                            arithmetic(fitting(together[at].clone(), &argument.shape)?, argument);
                        target.add(Derivative { value, steps: 1 });
                    }
                    Some(&Origin::Part(axis, slice)) => {
                        target.add_part(&total.to_array(node)?, &argument.shape, axis, slice)?;
                    }
                    _ => {
                        let guard = |seed: &Expr, product| {
                            let product = checkpoints.shorten(product)?;
                            Ok(if is_masked { unless_masked(seed, product) } else { product })
                        };
                        for share in self.pull(node, at, &total, guard)? {
                            target.add(share);
                        }
                    }
                }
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
    fn pull_together(&self, node: &Arc<Tree>, total: &Derivative) -> Result<Vec<Expr>> {
        let mut wanted =
            (0..node.arguments.len()).filter(|&at| self.position(&node.arguments[at]).is_some());
        let (Some(products), Some(first), Some(_)) =
            (self.joint_rule(node), wanted.next(), wanted.next())
        else {
            return Ok(Vec::new());
        };
        let Some(site) = self.sites(node, first)?.pop().filter(|site| site.form() == Form::General)
        else {
            return Ok(Vec::new());
        };
        Ok(products(&site, &total.value.stretched(&node.shape))?.unwrap_or_default())
    }

    /// The shares of the argument at `at` in the cotangent of `node`. The product of a pointwise rule
    /// goes through `finish`, with its seed.
    fn pull(
        &self,
        node: &Arc<Tree>,
        at: usize,
        total: &Derivative,
        finish: impl FnMut(&Expr, Expr) -> Result<Expr>,
    ) -> Result<Vec<Derivative>> {
        let argument = &node.arguments[at];
        let stored = |array: Array| Ok(vec![Derivative { value: array.into(), steps: 0 }]);
        match (&node.step, node.origin.as_deref()) {
            (Step::Cast, _) | (_, Some(Origin::Copy)) => {
                Ok(vec![summed(total.value.clone(), total.steps, &node.shape, argument)?])
            }
            (_, Some(Origin::Reshape)) => {
                stored(reshaped(&total.to_array(node)?, &argument.shape)?)
            }
            (_, Some(Origin::Permute(order))) => {
                let mut undo: Vec<_> = (0..order.len() as isize).collect();
                undo.sort_by_key(|&axis| order[axis as usize].rem_euclid(order.len() as isize));
                stored(total.to_array(node)?.permute(undo)?)
            }
            (_, Some(&Origin::Pad(axis, slice))) => {
                stored(total.to_array(node)?.slice(axis, slice)?)
            }
            _ => self.pull_by_rule(node, at, total, finish),
        }
    }

    fn pull_by_rule(
        &self,
        node: &Arc<Tree>,
        at: usize,
        total: &Derivative,
        mut finish: impl FnMut(&Expr, Expr) -> Result<Expr>,
    ) -> Result<Vec<Derivative>> {
        let (argument, sites) = (&node.arguments[at], self.sites(node, at)?);
        let Some(first) = sites.first() else { return Ok(Vec::new()) };
        let (seeds, steps, shape): (Vec<Expr>, usize, _) = match first.form() {
            Form::Elementwise => (vec![total.value.clone()], total.steps, &node.shape),
            Form::General => (vec![total.to_array(node)?.into()], 0, &argument.shape),
            Form::Reduction => {
                let seeds = planes(&total.to_array(node)?, node, first.options())?;
                (
                    seeds.into_iter().map(|seed| first.spread(seed.into())).collect(),
                    0,
                    &node.arguments[0].shape,
                )
            }
        };
        let mut shares = Vec::new();
        for (site, seed) in sites.iter().zip(&seeds) {
            let Some(mut product) = self.apply_rule(node, site, seed)? else { continue };
            if site.form() != Form::General && !product.is(seed) {
                product = finish(seed, product)?;
            }
            shares.push(summed(
                fitting(product, shape)?,
                steps.saturating_add(1),
                shape,
                argument,
            )?);
        }
        Ok(shares)
    }
}

/// Whether `node` leaves some elements of its arguments out, and gives them a cotangent of zero.
fn masks(node: &Tree) -> bool {
    match (&node.step, node.origin.as_deref()) {
        (Step::Apply(function, _), _) => **function == SELECT,
        (_, Some(Origin::Call(call, _))) => {
            call.options.skip_nan || call.options.selection != Default::default()
        }
        _ => false,
    }
}

/// Zero times the infinite or NaN slope at an element that was left out is still zero.
fn unless_masked(seed: &Expr, product: Expr) -> Expr {
    seed.equal(0).and(product.is_nan()).select(0, product)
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
fn summed(value: Expr, steps: usize, shape: &[usize], argument: &Tree) -> Result<Derivative> {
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
