//! Carries tangents from the inputs to the result.

use super::backward::fitting;
use super::graph::{Derivative, Graph, arithmetic, buffers, embedded, reshaped, viewed};
use super::reach::{Cargo, Reach};
use super::site::Form;
use crate::array::{Array, Expr};
use crate::error::{Error, Result};
use crate::graph::{Node, Step, View};
use std::sync::Arc;

impl Graph {
    pub(super) fn forward(&self, tangents: &[&Array]) -> Result<Array> {
        if tangents.len() != self.inputs {
            return Err(Error::invalid(
                "jvp",
                format!("{} tangents were given for {} inputs", tangents.len(), self.inputs),
            ));
        }
        self.check_fresh()?;
        let seed = |(tangent, input): (&&Array, &Arc<Node>)| {
            Derivative::seed("a tangent", tangent, input).map(Some)
        };
        let mut totals = tangents.iter().zip(&self.nodes).map(seed).collect::<Result<Vec<_>>>()?;
        let (reach, mut marked) = (Reach::plan(self)?, vec![None; self.inputs]);
        for (position, node) in self.nodes.iter().enumerate().skip(self.inputs) {
            let (mut total, mut marks) = (None, None);
            for (at, argument) in node.arguments.iter().enumerate() {
                let Some((link, source)) = reach.link(position, at).zip(self.position(argument))
                else {
                    continue;
                };
                let Some(tangent) = &totals[source] else { continue };
                let heeded = link.heeded(marked[source].as_ref());
                let shares = self.push(node, at, tangent, Cargo::Derivative(heeded))?;
                let (shares, new_marks) =
                    self.with_marks(node, shares, heeded, reach.wants_marks(position), || {
                        self.push(
                            node,
                            at,
                            &self.marks_or_all(marked[source].as_ref(), argument),
                            Cargo::Marks,
                        )
                    })?;
                shares.into_iter().for_each(|share| share.add_to(&mut total));
                new_marks.into_iter().for_each(|share| share.mark(&mut marks));
            }
            let shortened = |all: Derivative| all.shortened(node.stored.is_some());
            totals.push(total.map(shortened).transpose()?);
            marked.push(marks.map(shortened).transpose()?);
        }
        self.deliver(
            self.position(&self.result).and_then(|last| totals[last].as_ref()),
            &self.result,
            &mut buffers(tangents),
        )
    }

    /// The shares in the tangent of `node`, or in its marks, that come from the argument at `at`.
    fn push(
        &self,
        node: &Arc<Node>,
        at: usize,
        tangent: &Derivative,
        cargo: Cargo<'_>,
    ) -> Result<Vec<Derivative>> {
        let array = || tangent.to_array(&node.arguments[at]);
        match &node.step {
            Step::Cast => {
                Ok(vec![Derivative { value: arithmetic(tangent.value.clone(), node), ..*tangent }])
            }
            Step::Embed(part) => Ok(vec![embedded(&array()?, &node.shape, part)?.into()]),
            Step::View(view) if !node.has_rule() => {
                Ok(vec![viewed(&array()?, view.clone())?.into()])
            }
            _ => self.push_by_rule(node, at, tangent, cargo),
        }
    }

    fn push_by_rule(
        &self,
        node: &Arc<Node>,
        at: usize,
        tangent: &Derivative,
        cargo: Cargo<'_>,
    ) -> Result<Vec<Derivative>> {
        let (argument, sites, mut shares) =
            (&node.arguments[at], self.sites(node, at)?, Vec::new());
        let planes = sites.len();
        for mut site in sites {
            let is_general = site.form() == Form::General;
            let unstored = |all: &Derivative| {
                if is_general { all.value.stretched(&argument.shape) } else { all.value.clone() }
            };
            if let Cargo::Derivative(marks) = cargo {
                site.marks = marks.map(unstored);
            }
            let seed = match cargo {
                Cargo::Derivative(_) if is_general => tangent.to_array(argument)?.into(),
                _ => unstored(tangent),
            };
            let product = self.apply_rule(node, &site, &seed, cargo)?;
            let (value, steps): (Expr, _) = if site.form() == Form::Reduction {
                let shape = &node.arguments[0].shape;
                let mut reduce = site.plain_reduce().accuracy(site.options().accuracy);
                reduce.spreads_groups = false;
                let sum = fitting(product, shape)?.stretched(shape).sum(reduce)?;
                let plane = site.plane() as isize;
                let tangent_of_node = if planes == 1 {
                    reshaped(&sum, &node.shape)?
                } else {
                    embedded(&sum, &node.shape, &View::Index(-1, plane))?
                };
                (tangent_of_node.into(), 0)
            } else {
                let steps = cargo.steps_after(tangent.steps, &seed, &product);
                (fitting(product, &node.shape)?, steps)
            };
            shares.push(Derivative { value: arithmetic(value, node), steps });
        }
        Ok(shares)
    }
}
