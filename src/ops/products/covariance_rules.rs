//! The derivative rules of `cov` and `cor`. A correlation is the covariance of standardized variables, so its
//! derivative has one more term, for the change in their scales.

use super::rules::matmul;
use crate::array::{Array, Expr, Reduce};
use crate::autodiff::{Rule, Rules, Site, reshaped};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::indexing::summed_to;
use crate::ops::reduce::DDOF;
use crate::ops::reduce::weighted::Freedom;
use crate::registry::Options;

/// The observations of a call, a row each.
struct Sample<'a> {
    site: &'a Site,
    normalises: bool,
    /// A column that says whether each observation counts, unless all do.
    counts: Option<Array>,
    /// A column with each observation's weight, over the divisor of the sums of products.
    shares: Expr,
    freedom: Freedom,
    /// The variables of x, and those of y or of x again.
    sides: [Variables; 2],
    /// The call's result, as a matrix.
    result: Array,
}

#[derive(Clone)]
struct Variables {
    /// The values, centred and scaled, with zeros for the observations that do not count.
    scores: Array,
    /// For a correlation, the row of standard deviations.
    scales: Option<Array>,
}

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    for (name, normalises) in [("cov", false), ("cor", true)] {
        let rule = Rule::new()
            .forward(move |site, seed| Sample::new(site, normalises)?.push(seed))
            .backward(move |site, seed| Sample::new(site, normalises)?.where_read()?.pull(seed))
            .marking(Rule::new().forward(mark_result).backward(mark_argument));
        rules.add(name, rule);
    }
}

/// An argument or its tangent, with a row for each observation.
fn in_rows(site: &Site, values: &Expr) -> Result<Array> {
    as_rows(site, values.cast(site.result().dtype()?).eval()?)
}

/// A view of `values`, which are shaped as an argument is, with a row for each observation.
fn as_rows(site: &Site, values: Array) -> Result<Array> {
    if values.rank() == 1 { values.unsqueeze(1) } else { Ok(oriented(site, &values)) }
}

/// `matrix`, transposed if the call has its observations in columns.
fn oriented(site: &Site, matrix: &Array) -> Array {
    if site.axis() == 0 { matrix.clone() } else { matrix.transpose() }
}
/// A mask, weights or their tangent, as a column of `count` rows.
fn column(vector: &Expr, count: usize) -> Result<Array> {
    vector.stored()?.broadcast_to([count])?.unsqueeze(1)
}

/// `values`, with zeros for the observations that do not count.
fn kept(counts: Option<&Array>, values: impl Into<Expr>) -> Expr {
    counts.into_iter().fold(values.into(), |values, counts| counts.select(values, 0))
}

/// The shape of `in_rows` of the argument at `position`, or of the only one.
fn extents(site: &Site, position: usize) -> Result<[usize; 2]> {
    Ok(match *site.arguments()[position.min(site.arguments().len() - 1)].shape()? {
        [rows, columns] if site.axis() == 0 => [rows, columns],
        [rows, columns] => [columns, rows],
        ref vector => [vector.iter().product(), 1],
    })
}

/// Undoes [`in_rows`], for the argument that the derivative is by.
fn as_argument(site: &Site, rows: &Array) -> Result<Expr> {
    let is_vector = site.arguments()[site.position()].shape()?.len() == 1;
    Ok(if is_vector { rows.squeeze(1)? } else { oriented(site, rows) }.into())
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

/// `values`, which are shaped as the result is, as a matrix.
fn as_matrix(site: &Site, values: &Expr) -> Result<Array> {
    reshaped(&values.stored()?, &[extents(site, 0)?[1], extents(site, 1)?[1]])
}

/// Marks the variables on one `side` of the result that are in any of the marked `pairs`.
fn variables_in(site: &Site, pairs: &Array, side: usize) -> Result<Array> {
    let has_y = site.arguments().len() > 1;
    if has_y { pairs.sum(1 - side as isize) } else { (pairs + pairs.transpose()).sum(0) }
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
        let inputs = site.arguments().iter().map(|values| in_rows(site, values));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let (count, options, counts) = (inputs[0].shape()[0], site.options(), counted(site)?);
        let ones = inputs[0].context().splat(1, [count, 1], inputs[0].dtype())?;
        let weights = site.weights().map_or(Ok(ones), |weights| column(weights, count))?;
        let weights = kept(counts.as_ref(), weights);
        let over = || Reduce::over(0).keepdims().accuracy(options.accuracy);
        let total = weights.sum(over())?;
        let weighted = || over().weights(&weights);
        let mean = |values: &Expr| values.mean(weighted());
        let variables = |position: usize| -> Result<Variables> {
            let mut values = inputs[position].clone();
            // Wide integers are centred before they are rounded.
            if let Some(integers) = site.wide_integers(position) {
                let rows = as_rows(site, integers.stored()?)?;
                let mean = rows.mean(over().weights(weights.stop_gradient().cast(DType::F64)))?;
                values = (rows - mean).cast(values.dtype()).eval()?;
            }
            let values = kept(counts.as_ref(), values);
            let rough = &values - mean(&values)?;
            // The second mean is what rounding left of the first.
            let deviations = kept(counts.as_ref(), &rough - mean(&rough)?);
            let scales = normalises.then(|| deviations.std(weighted().ddof(0))).transpose()?;
            let scores = scales.iter().fold(deviations, |all, scales| all / scales);
            Ok(Variables { scores: scores.eval()?, scales })
        };
        let first = variables(0)?;
        let sides = [first.clone(), if inputs.len() > 1 { variables(1)? } else { first }];
        let result = as_matrix(site, site.result())?;
        let for_correlation = Options::default().with(&DDOF, 0);
        let options = if normalises { &for_correlation } else { options };
        let freedom =
            Freedom::new(total.into(), options, || Ok([weights.clone(), mean(&weights)?.into()]))?;
        let shares = weights / &freedom.divisor;
        Ok(Self { site, normalises, counts, shares, freedom, sides, result })
    }

    /// Zeroes the variables and the results that nobody reads, whose NaNs would spread to the others.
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

    /// `matrix`, which is shaped as the result is, turned to have its rows for the variables of the argument that the
    /// derivative is by.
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
        let position = self.site.position();
        let (own, other) = (&self.sides[position], &self.sides[1 - position]);
        let moves = kept(self.counts.as_ref(), in_rows(self.site, seed)?) * &self.shares;
        let moves = own.scales.iter().fold(moves, |moves, scales| moves / scales).eval()?;
        let mut change = matmul(self.site, moves.transpose(), &other.scores)?;
        if self.normalises {
            let growth = moves.dot(&own.scores, 0)?.unsqueeze(1)?;
            change = (change - self.facing(&self.result) * growth).eval()?;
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
        let (site, seed) = (self.site, as_matrix(self.site, seed)?);
        if let Some(weights) = site.weights().filter(|_| site.is_by_weights()) {
            let pulled = self.pull_weights(&seed)?.eval()?.squeeze(1)?;
            return summed_to(pulled.into(), weights.shape()?);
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
        let [x, y] = [&self.sides[0].scores, &self.sides[1].scores];
        let along_rows = || Reduce::over(1).keepdims();
        let spread = |scores: &Array, axis: isize| {
            scores.square().dot(seed.dot(&self.result, axis)?, along_rows())
        };
        let growth = match self.normalises {
            true => (spread(x, 1)? + spread(y, 0)?) / 2,
            false => self.freedom.by_weights(seed.dot(&self.result, ..)?),
        };
        let products = matmul(self.site, x, seed)?.dot(y, along_rows())?;
        Ok(kept(self.counts.as_ref(), (products - growth) / &self.freedom.divisor))
    }
}
