//! Variance the textbook way: the mean first, then the squared deviations from it.
//!
//! It reads the input twice, so it takes twice the time of the one-pass accumulator. In return, with
//! both passes compensated, it meets [`Accuracy::Compensated`].

use super::Statistic;
use crate::dispatch::Encoder;
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::{Accuracy, Operand};
use crate::ops::elementwise::functions::SUB;
use crate::registry::{Algorithm, Autodiff, Call, Centre, Guarantees, Options, Score, Suitability};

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
            .float64_if(dtype.arithmetic() != DType::F32 || call.input().needs_float64())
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

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let options = Options { accuracy: Accuracy::Compensated, ..call.options().unpinned() };
        // The mean of half floats stays in f32.
        let dtype = Statistic::Mean.result_dtype(call.input().dtype().arithmetic());
        let for_mean = Options { keepdims: true, dtype: Some(dtype), ..options.clone() };
        let mean = encoder.call("mean", call.input().clone(), &for_mean, None)?;
        let deviations = call.input().clone().apply(&SUB, &[mean])?;
        let options =
            Options { centre: Centre::NearZero, dtype: Some(call.output().dtype()), ..options };
        encoder.call(call.operation(), deviations, &options, Some(call.output())).map(drop)
    }
}
