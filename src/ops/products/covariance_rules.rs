//! The rules of `cov` and `cor`. A correlation is the covariance of standardized variables, so its derivative has one
//! more term, for the change in their scales.

use super::rules::matmul;
use crate::array::{Array, Expr, Reduce};
use crate::autodiff::{Rule, Site, add_rule, reshaped};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::indexing::summed_to;
use crate::ops::reduce::DDOF;
use crate::ops::reduce::weighted::Freedom;
use crate::registry::{Options, Registry};

/// The observations of a call, a row each.
struct Sample<'a> {
    site: &'a Site,
    normalises: bool,
    /// Columns: whether each observation counts, and its weight over the divisor of the sums of products.
    counts: Option<Array>,
    shares: Expr,
    freedom: Freedom,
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
            .backward(move |site, seed| Sample::new(site, normalises)?.where_read()?.pull(seed))
            .marking(Rule::new().forward(mark_result).backward(mark_argument));
        add_rule(registry, name, rule)?;
    }
    Ok(())
}

/// An argument or its tangent, with a row for each observation.
fn in_rows(site: &Site, values: &Expr) -> Result<Array> {
    as_rows(site, values.cast(site.result().dtype()?).eval()?)
}

/// A view of `values`, which are shaped as an argument is, with a row for each observation.
fn as_rows(site: &Site, values: Array) -> Result<Array> {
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

/// The shape of `in_rows` of the argument at `position`, or of the only one.
fn extents(site: &Site, position: usize) -> Result<[usize; 2]> {
    Ok(match *site.arguments()[position.min(site.arguments().len() - 1)].shape()? {
        [rows, columns] => {
            if site.axis() == 0 {
                [rows, columns]
            } else {
                [columns, rows]
            }
        }
        ref vector => [vector.iter().product(), 1],
    })
}

/// Undoes [`in_rows`], for the argument that the derivative is by.
fn as_argument(site: &Site, rows: &Array) -> Result<Expr> {
    Ok(match site.arguments()[site.position()].shape()?.len() {
        1 => rows.squeeze(1)?,
        _ if site.axis() == 0 => rows.clone(),
        _ => rows.transpose(),
    }
    .into())
}

/// A column of whether each observation counts, unless all do.
fn counted(site: &Site) -> Result<Option<Array>> {
    let [count, _] = extents(site, 0)?;
    let mut counts = site.is_selected().map(|mask| column(&mask, count)).transpose()?;
    for values in site.arguments().iter().filter(|_| site.options().skip_nan) {
        let rows = as_rows(site, values.stored()?)?;
        let is_whole = rows.equal(&rows).all(Reduce::over(1).keepdims())?;
        counts = Some(counts.map_or(Ok(is_whole.clone()), |counts| counts.and(&is_whole).eval())?);
    }
    Ok(counts)
}

/// The marks of the result, as a matrix.
fn as_matrix(site: &Site, marks: &Expr) -> Result<Array> {
    reshaped(&marks.stored()?, &[extents(site, 0)?[1], extents(site, 1)?[1]])
}

/// Marks the variables on one `side` of the result that are in any of the marked `pairs`.
fn variables_in(site: &Site, pairs: &Array, side: usize) -> Result<Array> {
    match site.arguments().len() {
        1 => (pairs + pairs.transpose()).sum(0),
        _ => pairs.sum(1 - side as isize),
    }
}

/// An element is marked if its observation counts and its variable is in a marked pair.
fn mark_argument(site: &Site, marks: &Expr) -> Result<Expr> {
    let (pairs, counts) = (as_matrix(site, marks)?, counted(site)?);
    if let Some(weights) = site.weights().filter(|_| site.is_by_weights()) {
        let marks = kept(counts.as_ref(), pairs.sum(..)?).stretched(&[extents(site, 0)?[0], 1]);
        return summed_to(marks.squeeze(1), weights.shape()?);
    }
    let variables = variables_in(site, &pairs, site.position())?.unsqueeze(0)?;
    as_argument(site, &kept(counts.as_ref(), variables).stored()?)
}

/// A pair is marked if either variable has a marked element that counts.
fn mark_result(site: &Site, marks: &Expr) -> Result<Expr> {
    let (counts, shape) = (counted(site)?, [extents(site, 0)?[1], extents(site, 1)?[1]]);
    if site.is_by_weights() {
        return Ok(kept(counts.as_ref(), column(marks, extents(site, 0)?[0])?).sum(..)?.into());
    }
    let row = kept(counts.as_ref(), in_rows(site, marks)?).sum(Reduce::over(0).keepdims())?;
    let pairs = match (site.arguments().len(), site.position()) {
        (1, _) => row.transpose() + row,
        (_, 0) => row.transpose().into(),
        _ => row.into(),
    };
    Ok(reshaped(&pairs.stretched(&shape).stored()?, site.result().shape()?)?.into())
}

impl<'a> Sample<'a> {
    fn new(site: &'a Site, normalises: bool) -> Result<Self> {
        let inputs = site
            .arguments()
            .iter()
            .map(|values| in_rows(site, values))
            .collect::<Result<Vec<_>>>()?;
        let (count, options, counts) = (inputs[0].shape()[0], site.options(), counted(site)?);
        let ones = inputs[0].context().splat(1, [count, 1], inputs[0].dtype())?;
        let weights = kept(
            counts.as_ref(),
            site.weights().map_or(Ok(ones), |weights| column(weights, count))?,
        );
        let over = || Reduce::over(0).keepdims().accuracy(options.accuracy);
        let total = weights.sum(over())?;
        let weighted = || over().weights(&weights);
        let mean = |values: &Expr| values.mean(weighted());
        let variables = |values: &Array| {
            // The second mean is what rounding left of the first.
            let values = kept(counts.as_ref(), values);
            let rough = &values - mean(&values)?;
            let deviations = kept(counts.as_ref(), &rough - mean(&rough)?);
            let scales = normalises.then(|| deviations.std(weighted().ddof(0))).transpose()?;
            Ok(Variables {
                scores: scales.iter().fold(deviations, |all, scales| all / scales).eval()?,
                scales,
            })
        };
        // Wide integers are centred before they are rounded.
        let centred = |position: usize| match site.wide_integers(position) {
            Some(integers) => {
                let rows = as_rows(site, integers.stored()?)?;
                let mean = rows.mean(over().weights(weights.stop_gradient().cast(DType::F64)))?;
                (rows - mean).cast(inputs[position].dtype()).eval()
            }
            None => Ok(inputs[position].clone()),
        };
        let first: Variables = variables(&centred(0)?)?;
        let second = if inputs.len() > 1 { variables(&centred(1)?)? } else { first.clone() };
        let result = reshaped(
            &site.result().stored()?,
            &[first.scores.shape()[1], second.scores.shape()[1]],
        )?;
        let for_correlation = Options::default().with(&DDOF, 0);
        let options = if normalises { &for_correlation } else { options };
        let freedom =
            Freedom::new(total.into(), options, || Ok([weights.clone(), mean(&weights)?.into()]))?;
        Ok(Self {
            site,
            normalises,
            counts,
            shares: weights / &freedom.divisor,
            freedom,
            sides: [first, second],
            result,
        })
    }

    /// With zeros for the variables and the results that nobody reads, whose NaNs would spread to the others.
    fn where_read(mut self) -> Result<Self> {
        let Some(marks) = &self.site.marks else { return Ok(self) };
        let pairs = as_matrix(self.site, marks)?;
        for (side, variables) in self.sides.iter_mut().enumerate() {
            variables.scores =
                variables_in(self.site, &pairs, side)?.select(&variables.scores, 0).eval()?;
        }
        // Among the variables of one matrix, a result serves its mirror image too.
        let is_read = if self.has_y() { pairs.into() } else { pairs.transpose() + pairs };
        Ok(Self { result: is_read.select(&self.result, 0).eval()?, ..self })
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
        let moves = kept(self.counts.as_ref(), column(seed, x.shape()[0])?) / &self.freedom.divisor;
        let growth = match self.normalises {
            true => (x.square().dot(&moves, 0)?.unsqueeze(1)? + y.square().dot(&moves, 0)?) / 2,
            false => self.freedom.by_weights(&moves).sum(..)?.into(),
        };
        Ok(matmul(self.site, x.transpose(), y * &moves)? - &self.result * growth)
    }

    fn pull(&self, seed: &Expr) -> Result<Expr> {
        let (site, seed) = (self.site, reshaped(&seed.stored()?, self.result.shape())?);
        if let Some(weights) = site.weights().filter(|_| site.is_by_weights()) {
            return summed_to(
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
        as_argument(site, &kept(self.counts.as_ref(), pulled * &self.shares).eval()?)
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
            false => self.freedom.by_weights(seed.dot(&self.result, ..)?),
        };
        Ok(kept(
            self.counts.as_ref(),
            (matmul(self.site, x, seed)?.dot(y, along_rows())? - growth) / &self.freedom.divisor,
        ))
    }
}
