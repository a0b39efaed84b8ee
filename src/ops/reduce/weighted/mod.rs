//! Weighted statistics at the `Fast` level.

mod axis;
mod freedom;
mod kind;
mod reference;
mod sums;

pub(crate) use axis::ambiguous_weights;
pub(in crate::ops) use freedom::Freedom;
pub(crate) use kind::WEIGHTING;
pub use kind::Weighting;
pub(super) use reference::expect;
pub(in crate::ops) use reference::freedom_error;
pub(in crate::ops) use sums::{Sums, Wanted};

use super::Elements;
use super::Statistic::{self, Mean, Std, Sum};
use super::exact::Addends;
use crate::extend::functions::{DIV, EQUAL, MUL, SELECT, SQRT};
use crate::extend::{
    Algorithm, AlgorithmBuilder, Autodiff, Call, Encoder, Guarantees, Input, Options, Score,
};
use crate::ops::common::{number, of};
use crate::{DType, Result};

pub(super) fn by_sums(statistic: Statistic) -> impl Algorithm {
    let guarantees = Guarantees::default().autodiff(Autodiff::Both).takes_expressions();
    AlgorithmBuilder::new("weighted-sums")
        .guarantees(guarantees.takes_weights().takes_mask().takes_groups().honours(&[WEIGHTING]))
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
        .digest(Sums::accumulator(DType::F32, Wanted::Mean, false).digest())
        .may_rehearse()
        .record(move |call, encoder| match statistic {
            Sum => sum(call, encoder),
            _ => moment(statistic, call, encoder),
        })
}

fn arithmetic(statistic: Statistic, call: &Call<'_>) -> DType {
    let addends = Addends::of(call);
    statistic.result_dtype(addends.common_dtype()).arithmetic()
}

fn sum(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let real = arithmetic(Sum, call);
    let x = call.input().clone().cast(real);
    let mut products = call
        .weights()
        .into_iter()
        .try_fold(x.clone(), |x, weights| of(&MUL, [&x, &weights.clone().cast(real)]))?;
    // Only the NaNs among the elements are left out, and not those that a weight makes.
    if call.options().skip_nan {
        products = of(&SELECT, [&of(&EQUAL, [&x, &x])?, &products, &number(0, real)])?;
    }
    let mut options = Options::over(call.options().axes);
    (options.keepdims, options.selection) = (true, call.options().selection);
    options.selection.weights = None;
    let inputs = [products].into_iter().chain(call.mask().cloned()).chain(call.keys().cloned());
    let sums = encoder.apply("vkarray::sum", inputs, &options, &[])?;
    encoder.map_into(sums[0].reshape(call.output().shape())?.into(), call.output())
}

/// The mean, the variance or its root.
fn moment(statistic: Statistic, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let sums = Sums { elements: Elements::of(call), real: arithmetic(statistic, call) };
    let (output, ddof) = (call.output(), call.options().ddof);
    if statistic == Mean {
        return sums.pass((Wanted::Mean, 0), None, Some(output), encoder).map(drop);
    }
    let centres = sums.centres(encoder)?;
    let wanted = if statistic == Std { Wanted::Deviation } else { Wanted::Variance };
    if call.options().weighting() == Weighting::Frequency {
        return sums.pass((wanted, ddof), Some(&centres), Some(output), encoder).map(drop);
    }
    let biased = sums.pass((wanted, 0), Some(&centres), None, encoder)?.swap_remove(0);
    let share = sums.free_share(ddof, encoder)?;
    let share = if statistic == Std { Input::combined(&SQRT, [share])? } else { share };
    let result = encoder.dense_copy(of(&DIV, [&biased, &share])?)?;
    encoder.map_into(result.reshape(output.shape())?.into(), output)
}
