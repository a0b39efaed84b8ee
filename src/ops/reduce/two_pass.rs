//! Variance the textbook way: the mean first, then the squared deviations from it.
//!
//! It reads the input twice, so it takes twice the time of the one-pass accumulator. In return, with
//! both passes compensated, it meets [`Accuracy::Compensated`].

use super::{Elements, GIVEN_MEAN, Statistic};
use crate::Accuracy;
use crate::extend::{Algorithm, Operand, Score};
use crate::ops::skeleton::fusing;
use crate::registry::AlgorithmBuilder;

/// The algorithm for `var` or `std`.
pub(super) fn two_pass(statistic: Statistic) -> impl Algorithm {
    AlgorithmBuilder::new("two-pass")
        .suitability(|call| {
            let dtype = call.input().dtype();
            // Its cost, unlike that of the exact algorithms, does not depend on the data.
            let asked = call.options().accuracy == Accuracy::Compensated
                && !call.operands().iter().all(Operand::is_virtual);
            call.validate()
                .require(call.named(GIVEN_MEAN).is_none(), "the mean is already known")
                .require(
                    dtype.is_float() || dtype.size() < 8,
                    "subtracting a mean would round 64-bit integers",
                )
                .score(if asked { Score::Excellent } else { Score::NotGood })
        })
        .guarantees(fusing().accuracy(Accuracy::Compensated).honours(&["ddof"]))
        .digest_by(move |call| {
            Statistic::Mean.accumulator(call).digest() ^ statistic.deviations(call).digest()
        })
        .may_rehearse()
        .record(move |call, encoder| {
            let mut options = call.options().unpinned().without_parameters();
            // The mean of half floats stays in f32.
            let real = Statistic::Mean.result_dtype(call.input().dtype().arithmetic());
            (options.accuracy, options.keepdims, options.dtype) =
                (Accuracy::Compensated, true, Some(real));
            let mean = encoder.call("vkarray::mean", call.input().clone(), &options, None)?;
            let accumulator = statistic
                .deviations(call)
                .and_input(real)
                .constant("RECENTRE", true)
                .constant("COMPENSATED", true);
            Elements::of(call)
                .reduce(&accumulator, Some(&mean.into()), Some(call.output()), encoder)
                .map(drop)
        })
}
