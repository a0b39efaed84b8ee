//! Covariances at the `Fast` level, as a product of matrices. Each variable is centred, and is scaled by a power of two
//! that brings its deviations near 1, so that their products neither overflow nor vanish.

use super::correlation::{correlations, diagonal};
use super::multiply::{Product, cheap_to_read};
use super::observations::Observations;
use super::strategy::Strategy;
use crate::extend::functions::{DIV, EQUAL, GREATER, LESS_EQUAL, MUL, SELECT, SUB};
use crate::extend::{Call, Encoder, Input};
use crate::kinds::{MASK, WEIGHTS};
use crate::ops::common::{along, along_axis, number, of};
use crate::ops::reduce::weighted::{Sums, Wanted};
use crate::ops::reduce::{DDOF, Elements};
use crate::ops::rows::normalising;
use crate::{Accuracy, DType, Result, Weighting};

/// The variables of one side. All but the deviations are columns.
#[derive(Clone)]
struct Centred {
    /// The deviations from the floats nearest the means, times the factors.
    deviations: Input,
    /// The power of two that scales each variable.
    factors: Input,
    /// The means of the deviations. No element is nearer a mean than that float, so they are at most the standard
    /// deviations, and taking them out afterwards cancels little.
    rests: Input,
    /// The variances of the deviations, with ddof 0.
    variances: Input,
    /// With weights: a power of two that brings their sum near 1, and their sum times that.
    weight_scale: Option<[Input; 2]>,
}

/// The covariances, or if it `normalises` the correlations, as an expression of stored products. Those are
/// made in tiles, or with no `strategy` as plain sums.
pub(super) fn of_deviations(
    data: Observations,
    (real, normalises): (DType, bool),
    strategy: Option<Strategy>,
    call: &Call<'_>,
    encoder: &mut Encoder<'_>,
) -> Result<Input> {
    let data = prepared(data, real, strategy, encoder)?;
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
    let is_symmetric = data.y.is_none();
    let product = Product {
        left,
        right,
        output: output.clone(),
        dtype: real,
        is_symmetric,
        others: Vec::new(),
    };
    match strategy {
        Some(strategy) => product.record(strategy, call, encoder)?,
        None => product
            .terms()?
            .into_iter()
            .try_for_each(|all| all.sum(Accuracy::Fast, real, encoder))?,
    }
    let mut products = Input::from(output.clone());
    if data.y.is_none() {
        let is_upper = of(&LESS_EQUAL, [&along(0, rows, 2)?, &along(1, rows, 2)?])?;
        products = of(&SELECT, [&is_upper, &products, &output.transpose().into()])?;
    }

    let ddof = if normalises { 0 } else { DDOF.of(call.options()) };
    // The number of observations or the scaled sum of their weights, and what `ddof` leaves of that.
    let total = match &x.weight_scale {
        Some([_, total]) => total.clone(),
        None => data.count(real, encoder)?,
    };
    let freedom = match &x.weight_scale {
        Some(_) if call.options().weighting() == Weighting::Reliability => {
            let sums = Sums { elements: rows_of(&data, &data.x.clone().slice(0, ..1)?)?, real };
            of(&MUL, [&total, &sums.free_share(ddof, encoder)?])?
        }
        Some([factor, _]) => of(&SUB, [&total, &of(&MUL, [factor, &number(ddof, real)])?])?,
        None => of(&SUB, [&total, &number(ddof, real)])?,
    };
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

/// `data` in the dtype of the arithmetic. What is too costly to compute for each tile is stored.
fn prepared(
    data: Observations,
    real: DType,
    strategy: Option<Strategy>,
    encoder: &mut Encoder<'_>,
) -> Result<Observations> {
    let (rows, columns) = (data.x.shape()[0], data.second().shape()[0]);
    let mut cheap =
        |input: Option<Input>| input.map(|input| cheap_to_read(&input, 1, encoder)).transpose();
    let weights = cheap(data.weights)?.map(|weights| weights.cast(real));
    let data = Observations { weights, mask: cheap(data.mask)?, ..data };
    let mut variables = |values: &Input, other_side| {
        if !is_held(values, real) {
            return about_their_means(&data, values, real, encoder);
        }
        let times = strategy.map_or(other_side, |strategy| strategy.computations(other_side));
        Ok(cheap_to_read(values, times, encoder)?.cast(real))
    };
    let x = variables(&data.x, columns)?;
    let y = data.y.as_ref().map(|y| variables(y, rows)).transpose()?;
    Ok(Observations { x, y, ..data })
}

/// Whether `real` holds every element of `values`.
fn is_held(values: &Input, real: DType) -> bool {
    values.dtype().is_float() || values.dtype().size() < real.size()
}

/// `integers` minus a float near their mean, which changes no covariance. Each difference is exact before it is rounded to `real`,
/// so its error is relative to the deviation, and not to the integer.
fn about_their_means(
    data: &Observations,
    integers: &Input,
    real: DType,
    encoder: &mut Encoder<'_>,
) -> Result<Input> {
    let mut options = along_axis(1, 2)?;
    options.keepdims = true;
    let selectors = [(WEIGHTS, &data.weights), (MASK, &data.mask)];
    let selectors = selectors.into_iter().filter_map(|(name, input)| Some((name, input.clone()?)));
    let means = encoder.apply_named(
        "vkarray::mean",
        [integers.clone().cast(DType::F64)],
        selectors,
        &options,
        &[],
    )?;
    let deviations = integers.clone().apply(&SUB, &means)?.cast(real);
    // With the observations first, as they usually lie.
    Ok(encoder.dense_copy(deviations.permute([1, 0])?)?.transpose().into())
}

/// Each row of `values`, under the weights and the mask.
fn rows_of(data: &Observations, values: &Input) -> Result<Elements> {
    let (weights, mask, axes) = (data.weights.clone(), data.mask.clone(), along_axis(1, 2)?.axes);
    Ok(Elements {
        x: values.clone(),
        axes,
        skip_nan: false,
        weights,
        mask,
        keys: None,
        ranges: None,
    })
}
impl Centred {
    fn new(data: &Observations, values: &Input, encoder: &mut Encoder<'_>) -> Result<Self> {
        let (elements, real) = (rows_of(data, values)?, values.dtype());
        let (scales, centres, weight_scale) = if data.weights.is_some() {
            let sums = Sums { elements, real };
            let unscaled = sums.centres(encoder)?;
            let scales = sums.pass((Wanted::Scales, 0), Some(&unscaled), None, encoder)?;
            let weight_scale = [scales[3].clone().slice(0, ..1)?, scales[4].clone().slice(0, ..1)?];
            let centres = encoder.dense_copy(of(&MUL, [&unscaled, &scales[0]])?)?;
            (scales, centres.into(), Some(weight_scale))
        } else {
            let accumulator = normalising(real, real, 0.0).constant("GIVES_VARIANCE", true);
            let mut scales = elements.reduce(&accumulator, None, None, encoder)?;
            let centres = scales.remove(1);
            (scales, centres, None)
        };
        let [factors, rests, variances] = [0, 1, 2].map(|at| scales[at].clone());
        let deviations = of(&SUB, [&of(&MUL, [values, &factors])?, &centres])?;
        Ok(Self { deviations, factors, rests, variances, weight_scale })
    }
}

/// `scaled` over two powers of two. Their product may be out of range if they lie on one side of 1, and the first
/// quotient may be if they do not.
fn unscaled(scaled: &Input, first: &Input, second: &Input) -> Result<Input> {
    let one = number(1, scaled.dtype());
    let are_alike = of(&EQUAL, [&of(&GREATER, [first, &one])?, &of(&GREATER, [second, &one])?])?;
    let earlier = of(&SELECT, [&are_alike, first, &of(&MUL, [first, second])?])?;
    of(&DIV, [&of(&DIV, [scaled, &earlier])?, &of(&SELECT, [&are_alike, second, &one])?])
}
