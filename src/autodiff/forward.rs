//! Carries tangents from the inputs to the result.

use super::backward::fitting;
use super::graph::{Derivative, Graph, arithmetic, buffers, padded, reshaped};
use super::site::Form;
use crate::array::{Array, Expr, Origin, Step, Tree};
use crate::error::{Error, Result};
use crate::layout::Slice;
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
        let seed = |(tangent, input): (&&Array, &Arc<Tree>)| {
            Derivative::seed("a tangent", tangent, input).map(Some)
        };
        let mut totals = tangents.iter().zip(&self.nodes).map(seed).collect::<Result<Vec<_>>>()?;
        for node in &self.nodes[self.inputs..] {
            let mut total = None;
            for (at, argument) in node.arguments.iter().enumerate() {
                if let Some(tangent) =
                    self.position(argument).and_then(|source| totals[source].as_ref())
                {
                    self.push(node, at, tangent)?
                        .into_iter()
                        .for_each(|share| share.add_to(&mut total));
                }
            }
            totals.push(total.map(|total| total.shortened(node.origin.is_some())).transpose()?);
        }
        self.deliver(
            self.position(&self.result).and_then(|last| totals[last].as_ref()),
            &self.result,
            &mut buffers(tangents),
        )
    }

    /// The shares in the tangent of `node` that come from the argument at `at`.
    fn push(&self, node: &Arc<Tree>, at: usize, tangent: &Derivative) -> Result<Vec<Derivative>> {
        let array = || tangent.to_array(&node.arguments[at]);
        let stored = |array: Array| Ok(vec![Derivative { value: array.into(), steps: 0 }]);
        match (&node.step, node.origin.as_deref()) {
            (Step::Cast, _) | (_, Some(Origin::Copy)) => {
                Ok(vec![Derivative { value: arithmetic(tangent.value.clone(), node), ..*tangent }])
            }
            (_, Some(Origin::Reshape)) => stored(reshaped(&array()?, &node.shape)?),
            (_, Some(Origin::Permute(order))) => stored(array()?.permute(order)?),
            (_, Some(&Origin::Part(axis, slice))) => {
                stored(reshaped(&array()?.slice(axis, slice)?, &node.shape)?)
            }
            (_, Some(&Origin::Pad(axis, slice))) => {
                stored(padded(&array()?, &node.shape, axis, slice)?)
            }
            _ => self.push_by_rule(node, at, tangent),
        }
    }

    fn push_by_rule(
        &self,
        node: &Arc<Tree>,
        at: usize,
        tangent: &Derivative,
    ) -> Result<Vec<Derivative>> {
        let (sites, mut shares) = (self.sites(node, at)?, Vec::new());
        for site in &sites {
            let seed = match site.form() {
                Form::General => tangent.to_array(&node.arguments[at])?.into(),
                _ => tangent.value.clone(),
            };
            let Some(product) = self.apply_rule(node, site, &seed)? else { continue };
            let (value, steps): (Expr, _) = if site.form() == Form::Reduction {
                let shape = &node.arguments[0].shape;
                let mut reduce = site.plain_reduce().accuracy(site.options().accuracy);
                reduce.spreads_groups = false;
                let sum = fitting(product, shape)?.stretched(shape).sum(reduce)?;
                let (planes, plane) = (sites.len() as isize, site.plane() as isize);
                let tangent_of_node = if planes == 1 {
                    reshaped(&sum, &node.shape)?
                } else {
                    padded(&sum, &node.shape, -1, Slice::from(plane..plane + 1))?
                };
                (tangent_of_node.into(), 0)
            } else {
                (fitting(product, &node.shape)?, tangent.steps.saturating_add(1))
            };
            shares.push(Derivative { value: arithmetic(value, node), steps });
        }
        Ok(shares)
    }
}
