//! Variance the textbook way: the mean first, then the squared deviations from it.
//!
//! It reads the input twice, so it takes twice the time of the one-pass accumulator. In return, with
//! both passes compensated, it meets [`Accuracy::Compensated`].

use super::Statistic;
use crate::extend::{
    Algorithm, Autodiff, Call, Centre, Encoder, Guarantees, Operand, Score, Suitability,
};
use crate::ops::elementwise::functions::SUB;
use crate::{Accuracy, Result};

pub(super) struct TwoPass;

impl Algorithm for TwoPass {
    fn name(&self) -> &str {
        "two-pass"
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let dtype = call.input().dtype();
        // Its cost, unlike that of the exact algorithms, does not depend on the data.
        let asked = call.options().accuracy == Accuracy::Compensated
            && !call.operands().iter().all(Operand::is_virtual);
        call.validate()
            .require(call.options().centre == Centre::Computed, "the mean is already known")
            .require(
                dtype.is_float() || dtype.size() < 8,
                "subtracting a mean would round 64-bit integers",
            )
            .score(if asked { Score::Excellent } else { Score::NotGood })
    }

    fn guarantees(&self, _: &Call<'_>) -> Guarantees {
        Guarantees::default()
            .accuracy(Accuracy::Compensated)
            .autodiff(Autodiff::Both)
            .takes_expressions()
    }

    fn digest(&self, call: &Call<'_>) -> u64 {
        Statistic::Mean.accumulator(call).digest()
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let mut options = call.options().unpinned();
        options.accuracy = Accuracy::Compensated;
        let mut for_mean = options.clone();
        // The mean of half floats stays in f32.
        for_mean.dtype = Some(Statistic::Mean.result_dtype(call.input().dtype().arithmetic()));
        for_mean.keepdims = true;
        let mean = encoder.call("vkarray::mean", call.input().clone(), &for_mean, None)?;
        let deviations = call.input().clone().apply(&SUB, &[mean])?;
        (options.centre, options.dtype) = (Centre::NearZero, Some(call.output().dtype()));
        encoder.call(call.operation(), deviations, &options, Some(call.output())).map(drop)
    }
}
