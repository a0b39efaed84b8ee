//! `softmax` and `log_softmax`.

use super::{add_row_map, by_rows, from_the_top, rounds_integers};
use crate::extend::functions::{EXP, MUL, NEG, SUB};
use crate::extend::{
    Call, Encoder, Estimate, Input, Operation, Options, Reason, RowMap, Score, Signature,
};
use crate::ops::common::{float_dtype, moving, of};
use crate::ops::reduce::epsilon;
use crate::ops::reduce::exponentials::{self, Exponentials, SUM_ERROR, Wanted, real};
use crate::{DType, Registry, Result};

#[derive(Clone, Copy)]
struct Softmax {
    is_logarithm: bool,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for softmax in [false, true].map(|is_logarithm| Softmax { is_logarithm }) {
        registry.add_operation(softmax)?;
        add_row_map(registry, softmax.name(), move |call| {
            let is_held = !rounds_integers(call, real(call));
            is_held
                .then(|| softmax.row_map(call))
                .ok_or(Reason::new("converting its integers would round them"))
        })?;
        let of_integers = moving("from-the-top").suitability(|call| {
            call.validate()
                .require(rounds_integers(call, real(call)), "floats hold its elements")
                .score(Score::Good)
        });
        registry.add_algorithm(softmax.name(), of_integers.record(record_integers))?;
    }
    Ok(())
}

/// Each integer's distance from the greatest of its row is rounded, and not the integer.
fn record_integers(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, mut options) = (call.input(), Options::over(call.options().axes));
    options.keepdims = true;
    let top = Input::from(encoder.call("vkarray::max", x.clone(), &options, None)?);
    // The distance may not fit a signed dtype, and wraps to the right unsigned value.
    let unsigned = if x.dtype().size() == 8 { DType::U64 } else { DType::U32 };
    let distance = of(&SUB, [&top.cast(unsigned), &x.clone().cast(unsigned)])?;
    let shifted = of(&NEG, [&distance.cast(real(call))])?;
    encoder
        .call(call.operation(), shifted, &call.options().unpinned(), Some(call.output()))
        .map(drop)
}

impl Softmax {
    fn row_map(self, call: &Call<'_>) -> RowMap {
        let wanted =
            if self.is_logarithm { Wanted::TopAndLogarithm } else { Wanted::TopAndInverse };
        let x = call.input().clone().cast(real(call));
        RowMap::new(exponentials::accumulator(call, wanted), [x.clone()], move |results| {
            let shifted = of(&SUB, [&x, &results[0]])?;
            if self.is_logarithm {
                of(&SUB, [&shifted, &results[1]])
            } else {
                of(&MUL, [&of(&EXP, [&shifted])?, &results[1]])
            }
        })
    }
}

impl Operation for Softmax {
    fn name(&self) -> &str {
        if self.is_logarithm { "log_softmax" } else { "softmax" }
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).over_axes(-1)
    }

    fn result(&self, x: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((x.shape().to_vec(), float_dtype(x.dtype())))
    }

    /// An exponential magnifies the rounding of its argument.
    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        by_rows(call, &from_the_top(call, inputs), real(call), |rows| {
            let all = Exponentials::of(&rows[0]);
            let rest = if all.top.is_finite() { all.rest() } else { f64::NAN };
            let one = |&x: &f64| {
                let (shifted, logarithm) = (x - all.top, rest.ln_1p());
                let value = if self.is_logarithm {
                    shifted - logarithm
                } else {
                    shifted.exp() / (1.0 + rest)
                };
                let size = value.abs();
                let magnified = if size == 0.0 { 0.0 } else { -size.ln().min(0.0) };
                (value, (SUM_ERROR + magnified) * epsilon(real(call)) * size)
            };
            rows[0].iter().map(one).collect()
        })
    }
}
