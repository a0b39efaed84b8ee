//! Variance the textbook way: the mean first, then the squared deviations from it.
//!
//! It reads the input twice, but divides only once per output, where the one-pass accumulator
//! divides for every block and every merge. That wins where arithmetic is the limit, not memory.

use super::tuning;
use crate::device::DeviceKind;
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::Accuracy;
use crate::ops::elementwise::functions::SUB;
use crate::registry::{Algorithm, Call, Centre, Encoder, Guarantees, Options, Score, Suitability};

pub(super) struct TwoPass;

impl Algorithm for TwoPass {
    fn name(&self) -> &str {
        "two-pass"
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let dtype = call.input().dtype();
        let few_per_block =
            call.geometry().reduced > tuning::SHORT_ROW && call.geometry().reduced_run.extent < 4;
        let _ = DeviceKind::Cpu;
        call.validate()
            .require(call.options().centre == Centre::Computed, "the mean is already known")
            .require(dtype.is_float(), "subtracting a mean would round integers")
            .float64_if(dtype == DType::F64 || call.input().needs_float64())
            .score(if few_per_block { Score::Excellent } else { Score::Okay })
    }

    fn guarantees(&self, _: &Call<'_>) -> Guarantees {
        Guarantees::default().takes_expressions()
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let options = Options {
            algorithm: None,
            dtype: Some(call.output().dtype()),
            ..call.options().clone()
        };
        // A mean that is an ulp off would swamp the variance of nearly constant data.
        let for_mean = Options {
            keepdims: true,
            accuracy: Accuracy::Compensated,
            dtype: Some(call.input().dtype().arithmetic()),
            ..options.clone()
        };
        let mean = encoder.call("mean", call.input().clone(), &for_mean, None)?;
        let deviations = call.input().clone().apply(&SUB, &[mean])?;
        let options = Options { centre: Centre::NearZero, ..options };
        encoder.call(call.operation(), deviations, &options, Some(call.output())).map(drop)
    }
}
