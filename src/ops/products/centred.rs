//! Covariances at the `Fast` level, as a product in tiles. Each variable is centred, and is scaled by a power of two
//! that brings its deviations near 1, so that their products neither overflow nor vanish.

use super::correlation::{correlations, diagonal};
use super::multiply::{Product, cheap_to_read};
use super::observations::Observations;
use super::strategy::Strategy;
use crate::extend::functions::{DIV, EQUAL, GREATER, LESS_EQUAL, MUL, SELECT, SUB};
use crate::extend::{Call, Encoder, Input};
use crate::ops::common::{along, along_axis, number, of};
use crate::ops::reduce::weighted::{Sums, Wanted};
use crate::ops::reduce::{DDOF, Elements};
use crate::ops::rows::normalising;
use crate::{DType, Result, Weighting};

/// The variables of one side. All but the deviations are columns.
#[derive(Clone)]
struct Centred {
    /// From the floats nearest the means, times the factors.
    deviations: Input,
    factors: Input,
    /// The means of the deviations. No element is nearer a mean than that float, so they are at most the standard
    /// deviations, and taking them out afterwards cancels little.
    rests: Input,
    /// The variances of the deviations, with ddof 0.
    variances: Input,
    /// With weights: a power of two that brings their sum near 1, and their sum times that.
    weight_scale: Option<[Input; 2]>,
}

/// The covariances, or if it `normalises` the correlations, as an expression of stored products.
pub(super) fn in_tiles(
    data: Observations,
    (real, normalises): (DType, bool),
    strategy: Strategy,
    call: &Call<'_>,
    encoder: &mut Encoder<'_>,
) -> Result<Input> {
    let data = prepared(data, real, encoder)?;
    let x = Centred::new(&data, &data.x, encoder)?;
    let y = data.y.as_ref().map_or(Ok(x.clone()), |y| Centred::new(&data, y, encoder))?;

    let (left, right) = match data.weights.as_ref().zip(x.weight_scale.as_ref()) {
        Some((weights, [factor, _])) => {
            let weights =
                Input::from(encoder.dense_copy(data.masked(of(&MUL, [weights, factor])?)?)?);
            // An observation of no weight may lie so far out that its scaled deviation is infinite.
            let counted =
                |side: &Centred| of(&SELECT, [&weights, &side.deviations, &number(0, real)]);
            (of(&MUL, [&counted(&x)?, &weights])?, counted(&y)?)
        }
        None => (data.masked(x.deviations.clone())?, data.masked(y.deviations.clone())?),
    };
    let (rows, columns) = (left.shape()[0], right.shape()[0]);
    let output = encoder.temporary([rows, columns], real)?;
    Product { left, right, output: output.clone(), dtype: real, is_symmetric: data.y.is_none() }
        .record(strategy, call, encoder)?;
    let mut products = Input::from(output.clone());
    if data.y.is_none() {
        let is_upper = of(&LESS_EQUAL, [&along(0, rows, 2)?, &along(1, rows, 2)?])?;
        products = of(&SELECT, [&is_upper, &products, &output.transpose().into()])?;
    }

    let ddof = if normalises { 0 } else { DDOF.of(call.options()) };
    let [total, freedom] = divisors(&data, &x, (ddof, call.options().weighting()), encoder)?;
    let excess = of(&MUL, [&of(&MUL, [&x.rests, &y.rests.permute([1, 0])?])?, &total])?;
    let scaled = of(&DIV, [&of(&SUB, [&products, &excess])?, &freedom])?;
    let is_enough = of(&GREATER, [&freedom, &number(0, real)])?;
    let scaled = of(&SELECT, [&is_enough, &scaled, &number(f64::NAN, real)])?;
    if !normalises {
        return unscaled(&scaled, &x.factors, &y.factors.permute([1, 0])?);
    }
    let scaled = encoder.dense_copy(scaled)?;
    let variances = match data.y {
        Some(_) => [x.variances, y.variances],
        None => diagonal(&scaled).map(|own| [own.clone().into(), own.into()])?,
    };
    correlations(&scaled.into(), variances, None)
}

/// In the dtype of the arithmetic, with what is too dear to compute for each tile stored.
fn prepared(data: Observations, real: DType, encoder: &mut Encoder<'_>) -> Result<Observations> {
    let (rows, columns) = (data.x.shape()[0], data.second().shape()[0]);
    let mut cheap = |input: &Input, other_side| cheap_to_read(encoder, input, other_side);
    Ok(Observations {
        x: cheap(&data.x, columns)?.cast(real),
        y: data.y.map(|y| cheap(&y, rows)).transpose()?.map(|y| y.cast(real)),
        weights: data
            .weights
            .map(|weights| cheap(&weights, 0))
            .transpose()?
            .map(|weights| weights.cast(real)),
        mask: data.mask.map(|mask| cheap(&mask, 0)).transpose()?,
    })
}

/// Each row of `values`, under the weights and the mask.
fn rows_of(data: &Observations, values: &Input) -> Result<Elements> {
    let (weights, mask) = (data.weights.clone(), data.mask.clone());
    Ok(Elements {
        x: values.clone(),
        axes: along_axis(1, 2)?.axes,
        skip_nan: false,
        weights,
        mask,
        keys: None,
    })
}

impl Centred {
    fn new(data: &Observations, values: &Input, encoder: &mut Encoder<'_>) -> Result<Self> {
        let (elements, real) = (rows_of(data, values)?, values.dtype());
        let (scales, centres, weight_scale);
        if data.weights.is_some() {
            let sums = Sums { elements, real };
            let unscaled = sums.centres(encoder)?;
            let mut results = sums.pass((Wanted::Scales, 0), Some(&unscaled), None, encoder)?;
            let of_first = |at: usize| results[at].clone().slice(0, ..1);
            weight_scale = Some([of_first(3)?, of_first(4)?]);
            centres = encoder.dense_copy(of(&MUL, [&unscaled, &results[0]])?)?.into();
            results.truncate(3);
            scales = results;
        } else {
            let accumulator = normalising(real, real, 0.0).constant("GIVES_VARIANCE", true);
            let mut results = elements.reduce(&accumulator, None, None, encoder)?;
            (centres, weight_scale) = (results.remove(1), None);
            scales = results;
        }
        let [factors, rests, variances] = [0, 1, 2].map(|at| scales[at].clone());
        let deviations = of(&SUB, [&of(&MUL, [values, &factors])?, &centres])?;
        Ok(Self { deviations, factors, rests, variances, weight_scale })
    }
}

/// The number of observations or the scaled sum of their weights, and what `ddof` leaves of that.
fn divisors(
    data: &Observations,
    x: &Centred,
    (ddof, weighting): (u32, Weighting),
    encoder: &mut Encoder<'_>,
) -> Result<[Input; 2]> {
    let (real, count) = (data.x.dtype(), data.x.shape()[1]);
    let (total, taken) = match (&x.weight_scale, &data.mask) {
        (Some([_, total]), _) if weighting == Weighting::Reliability => {
            let sums = Sums { elements: rows_of(data, &data.x.clone().slice(0, ..1)?)?, real };
            return Ok([total.clone(), of(&MUL, [total, &sums.free_share(ddof, encoder)?])?]);
        }
        (Some([factor, total]), _) => (total.clone(), of(&MUL, [factor, &number(ddof, real)])?),
        (None, Some(mask)) => {
            let mask = mask.clone().broadcast_to(&[count])?;
            let count = encoder.call("vkarray::count_nonzero", mask, &along_axis(0, 1)?, None)?;
            (Input::from(count).cast(real), number(ddof, real))
        }
        (None, None) => (number(count as u64, real), number(ddof, real)),
    };
    Ok([total.clone(), of(&SUB, [&total, &taken])?])
}

/// `scaled` over two powers of two. Their product may be out of range if they lie on one side of 1, and the first
/// quotient may be if they do not.
fn unscaled(scaled: &Input, first: &Input, second: &Input) -> Result<Input> {
    let one = number(1, scaled.dtype());
    let are_alike = of(&EQUAL, [&of(&GREATER, [first, &one])?, &of(&GREATER, [second, &one])?])?;
    let earlier = of(&SELECT, [&are_alike, first, &of(&MUL, [first, second])?])?;
    of(&DIV, [&of(&DIV, [scaled, &earlier])?, &of(&SELECT, [&are_alike, second, &one])?])
}
