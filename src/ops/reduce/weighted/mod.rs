//! Weighted statistics at the `Fast` level.

mod kind;
mod reference;
mod sums;

pub(in crate::ops) use kind::Freedom;
pub(crate) use kind::STATED_WEIGHTING;
pub use kind::Weighting;
pub(super) use reference::expect;
pub(in crate::ops) use reference::freedom_error;
pub(in crate::ops) use sums::{Sums, Wanted};

use super::Statistic::{self, Mean, Std, Sum};
use super::exact::Addends;
use super::{DDOF, Elements};
use crate::extend::functions::{DIV, EQUAL, MUL, SELECT, SQRT};
use crate::extend::{Algorithm, AlgorithmBuilder, Call, Encoder, Input, Options, Score};
use crate::kinds::{GROUPS, MAX_TOTAL, WEIGHTING};
use crate::ops::common::{number, of, selectors};
use crate::ops::skeleton::fusing;
use crate::{DType, Result};

pub(super) fn by_sums(statistic: Statistic) -> impl Algorithm {
    let promised = fusing().takes_weights().takes_mask().takes_groups().takes_ranges();
    AlgorithmBuilder::new("weighted-sums")
        .guarantees(promised.honours(&["ddof", WEIGHTING]))
        .suitability(move |call| {
            let is_held = call.input().dtype().is_float() || statistic == Sum;
            call.validate()
                .require(call.weights().is_some(), "there are no weights")
                .require(
                    call.ranges().is_none() || matches!(statistic, Sum | Mean),
                    "ranges that overlap give an element several means",
                )
                .require(is_held, "converting integers would round them")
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
    statistic.result_dtype(Addends::of(call).common_dtype()).arithmetic()
}

fn sum(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let real = arithmetic(Sum, call);
    let x = call.input().clone().cast(real);
    let weights = call.weights().map(|weights| weights.clone().cast(real));
    let mut products = weights.map_or(Ok(x.clone()), |weights| of(&MUL, [&x, &weights]))?;
    // Only the NaNs among the elements are left out, and not those that a weight makes.
    if call.options().skip_nan {
        products = of(&SELECT, [&of(&EQUAL, [&x, &x])?, &products, &number(0, real)])?;
    }
    let mut options = Options { keepdims: true, ..Options::over(call.options().axes) };
    options.parameters.0.extend(
        call.options()
            .parameters
            .0
            .iter()
            .filter(|(name, _)| [GROUPS.name(), MAX_TOTAL.name()].contains(&&**name))
            .cloned(),
    );
    let sums = encoder.apply_named("vkarray::sum", [products], selectors(call), &options, &[])?;
    encoder.map_into(sums[0].reshape(call.output().shape())?.into(), call.output())
}

/// The mean, the variance or its root.
fn moment(statistic: Statistic, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let sums = Sums { elements: Elements::of(call), real: arithmetic(statistic, call) };
    let (output, ddof) = (call.output(), DDOF.of(call.options()));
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
