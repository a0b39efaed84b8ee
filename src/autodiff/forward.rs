//! Carries tangents from the inputs to the result.

use super::backward::fitting;
use super::graph::{Derivative, Graph, arithmetic, buffers, embedded, reshaped, viewed};
use super::pass::{Cargo, Pass};
use super::reach::Reach;
use super::site::Form;
use crate::array::{Array, Reduce};
use crate::error::{Error, Result};
use crate::graph::{Step, View};

impl Graph {
    /// The tangent of the result, given one for each input.
    pub(super) fn forward(&self, tangents: &[&Array]) -> Result<Array> {
        if tangents.len() != self.inputs {
            let cause =
                format!("{} tangents were given for {} inputs", tangents.len(), self.inputs);
            return Err(Error::invalid("jvp", cause));
        }
        self.check_fresh()?;
        let reach = Reach::plan(self)?;
        let (mut pass, mut flows) = (Pass::new(self, &reach), Vec::new());
        for (position, node) in self.nodes.iter().enumerate() {
            if let Some(tangent) = tangents.get(position) {
                pass.derivatives[position].add(Derivative::seed("a tangent", tangent, node)?);
            }
            for &(edge, crossing) in &reach.edges[position] {
                if let Some(Some(flow)) = flows.get(crossing.from) {
                    pass.cross((edge, crossing), flow, |cargo| self.push(cargo))?;
                }
            }
            flows.push(pass.finish(position, node.stored.is_some())?);
        }
        let last = self.position(&self.result).and_then(|last| flows[last].as_ref());
        self.deliver(last.map(|flow| &flow.derivative), &self.result, &mut buffers(tangents))
    }

    /// The shares that an argument's tangent, or its marks, contributes to the node that uses it.
    fn push(&self, cargo: Cargo<'_>) -> Result<Vec<Derivative>> {
        let (node, tangent) = (cargo.edge.node, cargo.seed);
        let array = || tangent.to_array(cargo.edge.argument());
        Ok(vec![match &node.step {
            Step::Cast => Derivative { value: arithmetic(tangent.value.clone(), node), ..*tangent },
            Step::Embed(part) => embedded(&array()?, &node.shape, part)?.into(),
            Step::View(view) if !node.has_rule() => viewed(&array()?, view.clone())?.into(),
            _ => return self.push_by_rule(cargo),
        }])
    }

    fn push_by_rule(&self, cargo: Cargo<'_>) -> Result<Vec<Derivative>> {
        let (node, argument) = (cargo.edge.node, cargo.edge.argument());
        let sites = self.sites(cargo.edge)?;
        let (has_planes, mut shares) = (sites.len() > 1, Vec::new());
        for mut site in sites {
            // Only a general rule needs its seed in the argument's full shape.
            let is_general = site.form == Form::General;
            let unstored = |all: &Derivative| {
                if is_general { all.value.stretched(&argument.shape) } else { all.value.clone() }
            };
            site.marks = cargo.heeded.map(|marks| site.lifted(unstored(marks)));
            let seed = if is_general && !cargo.is_marks {
                cargo.seed.to_array(argument)?.into()
            } else {
                site.lifted(unstored(cargo.seed))
            };
            let product = self.apply_rule(&site, &seed, cargo)?;
            let (value, steps) = if site.form == Form::Reduction {
                let shape = &site
                    .ranges
                    .as_ref()
                    .map_or(Ok(node.arguments[0].shape.to_vec()), |own| own.lifted_shape())?;
                let reduce = Reduce { spreads_groups: false, ..site.plain_reduce() };
                let terms = fitting(product, shape)?.stretched(shape);
                let sum = terms.sum(reduce.accuracy(site.options().accuracy))?;
                let plane = View::Index(-1, site.plane() as isize);
                let tangent = if has_planes {
                    embedded(&sum, &node.shape, &plane)?
                } else {
                    reshaped(&sum, &node.shape)?
                };
                (tangent.into(), 0)
            } else {
                let steps = cargo.seed.steps.saturating_add(cargo.steps_added(&seed, &product));
                (fitting(product, &node.shape)?, steps)
            };
            shares.push(Derivative { value: arithmetic(value, node), steps });
        }
        Ok(shares)
    }
}
