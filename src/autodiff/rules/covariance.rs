//! The rules of `cov` and `cor`. A correlation is the covariance of standardized variables, so its derivative has one
//! more term, for the change in their scales.

use super::products::matmul;
use crate::array::{Array, Expr, Reduce};
use crate::autodiff::graph::reshaped;
use crate::autodiff::{Rule, Site, add_rule};
use crate::error::Result;
use crate::registry::Registry;

/// The observations of a call, a row each.
struct Sample<'a> {
    site: &'a Site,
    normalises: bool,
    /// Columns: whether each observation counts, and its weight over the divisor of the sums of products.
    counts: Option<Array>,
    shares: Expr,
    divisor: Expr,
    /// Of x, and of y or of x again.
    sides: [Variables; 2],
    /// As a matrix.
    result: Array,
}

#[derive(Clone)]
struct Variables {
    /// Centred and scaled, with zeros for the observations that do not count.
    scores: Array,
    /// For a correlation, the row of standard deviations.
    scales: Option<Array>,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for (name, normalises) in [("cov", false), ("cor", true)] {
        let rule = Rule::new()
            .forward(move |site, seed| Sample::new(site, normalises)?.push(seed))
            .backward(move |site, seed| Sample::new(site, normalises)?.pull(seed));
        add_rule(registry, name, rule)?;
    }
    Ok(())
}

/// An argument or its tangent, with a row for each observation.
fn in_rows(site: &Site, values: &Expr) -> Result<Array> {
    let values = values.cast(site.result().dtype()?).eval()?;
    if values.rank() == 1 {
        values.unsqueeze(1)
    } else {
        Ok(if site.axis() == 0 { values } else { values.transpose() })
    }
}

/// A mask, weights or their tangent.
fn column(vector: &Expr, count: usize) -> Result<Array> {
    vector.stored()?.broadcast_to([count])?.unsqueeze(1)
}

fn kept(counts: Option<&Array>, values: impl Into<Expr>) -> Expr {
    counts.into_iter().fold(values.into(), |values, counts| counts.select(values, 0))
}

impl<'a> Sample<'a> {
    fn new(site: &'a Site, normalises: bool) -> Result<Self> {
        let inputs = site
            .arguments()
            .iter()
            .map(|values| in_rows(site, values))
            .collect::<Result<Vec<_>>>()?;
        let (count, options) = (inputs[0].shape()[0], site.options());
        let mut counts = site.is_selected().map(|mask| column(&mask, count)).transpose()?;
        for values in inputs.iter().filter(|_| options.skip_nan) {
            let is_whole = values.equal(values).all(Reduce::over(1).keepdims())?;
            counts =
                Some(counts.map_or(Ok(is_whole.clone()), |counts| counts.and(&is_whole).eval())?);
        }
        let ones = inputs[0].context().splat(1, [count, 1], inputs[0].dtype())?;
        let weights = kept(
            counts.as_ref(),
            site.weights().map_or(Ok(ones), |weights| column(weights, count))?,
        );
        let over = || Reduce::over(0).keepdims().accuracy(options.accuracy);
        let total = weights.sum(over())?;
        let mean = |values: &Expr| (values.dot(&weights, over())? / &total).eval();
        let variables = |values: &Array| {
            // The second mean is what rounding left of the first.
            let values = kept(counts.as_ref(), values);
            let rough = &values - mean(&values)?;
            let deviations = kept(counts.as_ref(), &rough - mean(&rough)?);
            let scales =
                normalises.then(|| mean(&deviations.square())?.sqrt().eval()).transpose()?;
            Ok(Variables {
                scores: scales.iter().fold(deviations, |all, scales| all / scales).eval()?,
                scales,
            })
        };
        let first: Variables = variables(&inputs[0])?;
        let second = inputs.get(1).map_or_else(|| Ok(first.clone()), variables)?;
        let result = reshaped(
            &site.result().stored()?,
            &[first.scores.shape()[1], second.scores.shape()[1]],
        )?;
        let divisor = if normalises { total.into() } else { (total - options.ddof).maximum(0) };
        Ok(Self {
            site,
            normalises,
            counts,
            shares: weights / &divisor,
            divisor,
            sides: [first, second],
            result,
        })
    }

    fn has_y(&self) -> bool {
        self.site.arguments().len() > 1
    }

    /// With the rows for the variables of the argument that the derivative is by.
    fn facing(&self, matrix: &Array) -> Array {
        if self.site.position() == 1 { matrix.transpose() } else { matrix.clone() }
    }

    fn push(&self, seed: &Expr) -> Result<Expr> {
        let site = self.site;
        let change =
            if site.is_by_weights() { self.push_weights(seed)? } else { self.push_values(seed)? };
        Ok(reshaped(&change.eval()?, site.result().shape()?)?.into())
    }

    fn push_values(&self, seed: &Expr) -> Result<Expr> {
        let (own, other) =
            (&self.sides[self.site.position()], &self.sides[1 - self.site.position()]);
        let moves = kept(self.counts.as_ref(), in_rows(self.site, seed)?) * &self.shares;
        let moves = own.scales.iter().fold(moves, |moves, scales| moves / scales).eval()?;
        let mut change = matmul(self.site, moves.transpose(), &other.scores)?;
        if self.normalises {
            change = (change
                - self.facing(&self.result) * moves.dot(&own.scores, 0)?.unsqueeze(1)?)
            .eval()?;
        }
        Ok(if self.has_y() { self.facing(&change).into() } else { change.transpose() + change })
    }

    fn push_weights(&self, seed: &Expr) -> Result<Expr> {
        let [x, y] = [&self.sides[0].scores, &self.sides[1].scores];
        let moves = kept(self.counts.as_ref(), column(seed, x.shape()[0])?) / &self.divisor;
        let growth = match self.normalises {
            true => (x.square().dot(&moves, 0)?.unsqueeze(1)? + y.square().dot(&moves, 0)?) / 2,
            false => moves.sum(..)?.into(),
        };
        Ok(matmul(self.site, x.transpose(), y * &moves)? - &self.result * growth)
    }

    fn pull(&self, seed: &Expr) -> Result<Expr> {
        let (site, seed) = (self.site, reshaped(&seed.stored()?, self.result.shape())?);
        if let Some(weights) = site.weights().filter(|_| site.is_by_weights()) {
            return super::indexing::summed_to(
                self.pull_weights(&seed)?.eval()?.squeeze(1)?.into(),
                weights.shape()?,
            );
        }
        let (own, other) = (&self.sides[site.position()], &self.sides[1 - site.position()]);
        let seed =
            if self.has_y() { self.facing(&seed) } else { (seed.transpose() + seed).eval()? };
        let mut pulled = Expr::from(matmul(site, &other.scores, seed.transpose())?);
        if let Some(scales) = &own.scales {
            pulled = (pulled - &own.scores * seed.dot(self.facing(&self.result), 1)?) / scales;
        }
        let pulled = kept(self.counts.as_ref(), pulled * &self.shares).eval()?;
        Ok(match site.arguments()[site.position()].shape()?.len() {
            1 => pulled.squeeze(1)?,
            _ if site.axis() == 0 => pulled,
            _ => pulled.transpose(),
        }
        .into())
    }

    fn pull_weights(&self, seed: &Array) -> Result<Expr> {
        let ([x, y], along_rows) =
            ([&self.sides[0].scores, &self.sides[1].scores], || Reduce::over(1).keepdims());
        let growth = match self.normalises {
            true => {
                (x.square().dot(seed.dot(&self.result, 1)?, along_rows())?
                    + y.square().dot(seed.dot(&self.result, 0)?, along_rows())?)
                    / 2
            }
            false => seed.dot(&self.result, ..)?.into(),
        };
        Ok(kept(
            self.counts.as_ref(),
            (matmul(self.site, x, seed)?.dot(y, along_rows())? - growth) / &self.divisor,
        ))
    }
}
