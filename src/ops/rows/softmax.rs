//! `softmax` and `log_softmax`.

use super::{add_row_map, by_rows, from_the_top, rounds_integers};
use crate::extend::functions::{EXP, MUL, NEG, SUB};
use crate::extend::{Call, Encoder, Estimate, Input, Options, Reason, RowMap, Score, Signature};
use crate::ops::common::{moving, of};
use crate::ops::definition::{Definition, float_result};
use crate::ops::reduce::epsilon;
use crate::ops::reduce::exponentials::{self, Exponentials, SUM_ERROR, Wanted, real};
use crate::{DType, Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for (name, is_logarithm) in [("softmax", false), ("log_softmax", true)] {
        let signature = Signature::new(["x"]).over_axes(-1);
        let expect = move |call: &Call<'_>, inputs: &[_]| references(is_logarithm, call, inputs);
        registry.add_operation(Definition::new(name, signature, float_result, expect))?;
        add_row_map(registry, name, move |call| row_map(is_logarithm, call))?;
        let of_integers = moving("from-the-top").suitability(|call| {
            let is_needed = rounds_integers(call, real(call));
            call.validate().require(is_needed, "floats hold its elements").score(Score::Good)
        });
        registry.add_algorithm(name, of_integers.record(record_integers))?;
    }
    Ok(())
}

/// Subtracts the greatest integer of each row before converting to floats, so that large integers lose nothing.
fn record_integers(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, options) = (call.input(), call.options().unpinned());
    let of_rows = Options { keepdims: true, ..Options::over(options.axes) };
    let top = Input::from(encoder.call("vkarray::max", x.clone(), &of_rows, None)?);
    // The distance may not fit a signed dtype, and wraps to the right unsigned value.
    let unsigned = if x.dtype().size() == 8 { DType::U64 } else { DType::U32 };
    let distance = of(&SUB, [&top.cast(unsigned), &x.clone().cast(unsigned)])?;
    let shifted = of(&NEG, [&distance.cast(real(call))])?;
    encoder.call(call.operation(), shifted, &options, Some(call.output())).map(drop)
}

fn row_map(is_logarithm: bool, call: &Call<'_>) -> Result<RowMap, Reason> {
    if rounds_integers(call, real(call)) {
        return Err(Reason::new("converting its integers would round them"));
    }
    let wanted = if is_logarithm { Wanted::TopAndLogarithm } else { Wanted::TopAndInverse };
    let x = call.input().clone().cast(real(call));
    Ok(RowMap::new(exponentials::accumulator(call, wanted), [x.clone()], move |results| {
        let shifted = of(&SUB, [&x, &results[0]])?;
        if is_logarithm {
            of(&SUB, [&shifted, &results[1]])
        } else {
            of(&MUL, [&of(&EXP, [&shifted])?, &results[1]])
        }
    }))
}

fn references(is_logarithm: bool, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    by_rows(call, &from_the_top(call, inputs), real(call), |rows| {
        let all = Exponentials::of(&rows[0]);
        let rest = if all.top.is_finite() { all.rest() } else { f64::NAN };
        let one = |&x: &f64| {
            let shifted = x - all.top;
            let value =
                if is_logarithm { shifted - rest.ln_1p() } else { shifted.exp() / (1.0 + rest) };
            // An exponential magnifies the rounding of its argument.
            let magnified = if value == 0.0 { 0.0 } else { -value.abs().ln().min(0.0) };
            (value, (SUM_ERROR + magnified) * epsilon(real(call)) * value.abs())
        };
        rows[0].iter().map(one).collect()
    })
}
