//! Variance the textbook way: the mean first, then the squared deviations from it.
//!
//! It reads the input twice, so it takes twice the time of the one-pass accumulator. In return, with
//! both passes compensated, it meets [`Accuracy::Compensated`].

use super::{Elements, Statistic};
use crate::extend::{
    Algorithm, Autodiff, Call, Centre, Encoder, Guarantees, Operand, Score, Suitability,
};
use crate::{Accuracy, Result};

/// For `var` or `std`.
pub(super) struct TwoPass(pub(super) Statistic);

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
        Statistic::Mean.accumulator(call).digest() ^ self.0.deviations(call).digest()
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let mut options = call.options().unpinned();
        (options.accuracy, options.keepdims) = (Accuracy::Compensated, true);
        // The mean of half floats stays in f32.
        let real = Statistic::Mean.result_dtype(call.input().dtype().arithmetic());
        options.dtype = Some(real);
        let mean = encoder.call("vkarray::mean", call.input().clone(), &options, None)?;
        let accumulator = self
            .0
            .deviations(call)
            .and_input(real)
            .constant("RECENTRE", true)
            .constant("COMPENSATED", true);
        Elements::of(call)
            .reduce(&accumulator, Some(&mean.into()), Some(call.output()), encoder)
            .map(drop)
    }
}
