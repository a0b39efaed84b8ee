//! Weighted statistics at the `Fast` level, as sums of products; and their reference.

use super::Statistic::{self, Mean, Std, Sum};
use super::exact::Addends;
use super::rational::Scaled;
use super::reference::{FAST_VARIANCE, epsilon, sum_tolerance};
use crate::extend::functions::{
    ADD, AND, DIV, EQUAL, GREATER, MAXIMUM, MUL, SELECT, SQRT, SQUARE, SUB,
};
use crate::extend::{
    Algorithm, AlgorithmBuilder, Autodiff, Call, Encoder, Estimate, Guarantees, Indexing, Input,
    Options, Score,
};
use crate::ops::common::{axis, number};
use crate::{Accuracy, DType, Result, Scalar};

pub(super) fn by_sums(statistic: Statistic) -> impl Algorithm {
    let guarantees = Guarantees::default().autodiff(Autodiff::Both).takes_expressions();
    AlgorithmBuilder::new("weighted-sums")
        .guarantees(guarantees.takes_weights().takes_mask().takes_groups())
        .suitability(move |call| {
            call.validate()
                .require(call.weights().is_some(), "there are no weights")
                .require(
                    call.input().dtype().is_float() || statistic == Sum,
                    "converting integers would round them",
                )
                .score(Score::Excellent)
        })
        .top_score(Score::Excellent)
        .may_rehearse()
        .record(move |call, encoder| record(statistic, call, encoder))
}

fn arithmetic(statistic: Statistic, call: &Call<'_>) -> DType {
    let addends = Addends::new(call.input().dtype(), call.options().selection.weights);
    statistic.result_dtype(addends.common_dtype()).arithmetic()
}

fn record(statistic: Statistic, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (real, axes) = (arithmetic(statistic, call), call.options().axes);
    let x = call.input().clone().cast(real);
    let weights = call.weights().map_or(number(1, real), |weights| weights.clone().cast(real));
    let of = |function, a: &Input, b: &Input| Input::combined(function, [a.clone(), b.clone()]);
    let mut mask = call.mask().cloned();
    if call.options().skip_nan {
        let is_number = of(&EQUAL, &x, &x)?;
        mask = Some(mask.map_or(Ok(is_number.clone()), |mask| of(&AND, &mask, &is_number))?);
    }
    let mut options = Options::over(axes);
    options.keepdims = true;
    (options.selection.mask, options.selection.groups) =
        (mask.is_some(), call.options().selection.groups);
    let mut sum = |terms: Input| -> Result<Input> {
        let inputs = [terms].into_iter().chain(mask.clone()).chain(call.keys().cloned());
        Ok(encoder.apply("vkarray::sum", inputs, &options, &[])?.swap_remove(0).into())
    };
    let deviations = |centre: &Input| match call.keys() {
        Some(keys) => {
            let indexed = (Indexing::Slices, axis(call.options()));
            of(
                &SUB,
                &x,
                &centre.clone().take(
                    keys.clone().cast(DType::I64),
                    indexed,
                    None,
                    call.device(),
                )?,
            )
        }
        None => of(&SUB, &x, centre),
    };

    let mut result = sum(of(&MUL, &x, &weights)?)?;
    if statistic != Sum {
        let (total, zero) = (sum(weights.clone())?, number(0, real));
        let unless_zero = |divisor: &Input| {
            Input::combined(&SELECT, [divisor.clone(), divisor.clone(), number(f64::NAN, real)])
        };
        result = of(&DIV, &result, &unless_zero(&total)?)?;
        if statistic != Mean {
            // A second mean takes out the first's rounding, so that constant data has no deviations.
            let rest = of(&DIV, &sum(of(&MUL, &deviations(&result)?, &weights)?)?, &total)?;
            let deviations = deviations(&of(&ADD, &result, &rest)?)?;
            let weighted = of(&MUL, &deviations, &weights)?;
            let (first, second) = (sum(weighted.clone())?, sum(of(&MUL, &weighted, &deviations)?)?);
            let excess = of(&DIV, &Input::combined(&SQUARE, [first])?, &total)?;
            let freedom =
                of(&MAXIMUM, &of(&SUB, &total, &number(call.options().ddof, real))?, &zero)?;
            let variance = of(&DIV, &of(&MAXIMUM, &of(&SUB, &second, &excess)?, &zero)?, &freedom)?;
            result = Input::combined(
                &SELECT,
                [of(&GREATER, &total, &zero)?, variance, number(f64::NAN, real)],
            )?;
        }
    }
    let result = if statistic == Std { Input::combined(&SQRT, [result])? } else { result };
    let result = encoder.dense_copy(result)?.reshape(call.output().shape())?;
    encoder.map_into(result.into(), call.output())
}

/// `elements` are followed by their weights.
pub(super) fn expect(statistic: Statistic, call: &Call<'_>, elements: &[Estimate]) -> Estimate {
    let (options, (x, weights)) = (call.options(), elements.split_at(elements.len() / 2));
    let pairs = x.iter().zip(weights).map(|(x, w)| (x.value(), w.value()));
    let (x, weights): (Vec<_>, Vec<_>) =
        pairs.filter(|(x, _)| !(options.skip_nan && x.to_f64().is_nan())).unzip();
    let (real, pairs) = (arithmetic(statistic, call), || x.iter().zip(&weights));
    if !real.is_float() {
        let products = pairs().map(|(x, w)| x.to_integer().wrapping_mul(w.to_integer()));
        return Estimate::exact(Scalar::Integer(products.fold(0, i128::wrapping_add)).cast(real));
    }
    let products = || pairs().map(|(x, w)| x.to_f64() * w.to_f64());
    let total: f64 = weights.iter().map(|w| w.to_f64()).sum();
    let Some((scaled, by)) = Scaled::new(&x, None).zip(Scaled::new(&weights, None)) else {
        let sum: f64 = products().filter(|product| !product.is_finite()).sum();
        let mean = if total == 0.0 { f64::NAN } else { sum / total };
        return Estimate::exact(if statistic == Sum {
            sum
        } else if statistic == Mean {
            mean
        } else {
            f64::NAN
        });
    };
    let is_exact = options.accuracy == Accuracy::Exact;
    let dtype = Some(call.output().dtype())
        .filter(|dtype| dtype.is_float() && is_exact)
        .unwrap_or(DType::F64);
    let [sum, mean, variance, deviation] = scaled.weighted(&by, options.ddof, dtype);
    let of_sum = sum_tolerance(
        options.accuracy,
        epsilon(real),
        (sum, x.len(), products().map(f64::abs).sum()),
    );
    // The sum of the weights is rounded before ddof is taken from it.
    let relative = FAST_VARIANCE
        * epsilon(real)
        * (total / (2.0 * (total - f64::from(options.ddof))).abs()).max(1.0);
    let (value, tolerance) = match statistic {
        Sum => (sum, of_sum),
        Mean => (mean, of_sum / total),
        Std => (deviation, deviation * relative),
        _ => (variance, variance * relative),
    };
    match () {
        () if is_exact => Estimate::exact(value),
        // They cancel, so that no bound holds.
        () if statistic != Sum && weights.iter().any(|w| w.to_f64() < 0.0) => {
            Estimate::within(value, f64::INFINITY)
        }
        () if value.is_finite() => Estimate::within(value, tolerance),
        () => Estimate::exact(value),
    }
}
