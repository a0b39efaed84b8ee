//! A sample on private buffers, with what its result should be.

use super::calls::Sample;
use crate::array::{Context, gather, reference_at};
use crate::conformance::POISON;
use crate::device::Captured;
use crate::dispatch::Encoder;
use crate::dtype::Scalar;
use crate::error::Result;
use crate::launch::{Input, Operand, Storage, Variant};
use crate::program::Estimate;
use crate::registry::Options;
use fastrand::Rng;

/// The reference is slow, so it gives some of a large call's outputs: as many as have this many
/// elements, and the first and the last.
const REFERENCE_ELEMENTS: usize = 1 << 16;
const MAX_REFERENCE_OUTPUTS: usize = 2048;
/// Data repeats after this many elements. It is prime, so no stride is likely to hide behind it.
const PERIOD: usize = 65_521;

pub(super) struct Bench<'a> {
    gpu: &'a Context,
    sample: &'a Sample,
    input: Input,
    options: Options,
    output: Operand,
    /// With the row-major index of each in the output.
    expected: Vec<(usize, Estimate)>,
}

impl Sample {
    /// The device memory that its buffers take.
    pub(super) fn bytes(&self) -> u128 {
        let all = self.input.operands().iter().chain([&self.output]).chain(&self.options.mean);
        all.filter(|operand| operand.is_stored())
            .map(|operand| operand.layout.span().end as u128 * operand.dtype.size() as u128)
            .sum()
    }
}

impl<'a> Bench<'a> {
    pub(super) fn new(gpu: &'a Context, sample: &'a Sample) -> Result<Self> {
        let mut rng = Rng::with_seed(1);
        let mut fill = |operand: &mut Operand| {
            let (dtype, len) = (operand.dtype, operand.layout.span().end);
            if operand.is_stored() {
                let value = |_| {
                    if dtype.is_float() {
                        Scalar::Float(0.5 + rng.f64())
                    } else {
                        Scalar::Integer(rng.i128(0..9))
                    }
                };
                let period: Vec<_> = (0..len.min(PERIOD))
                    .map(value)
                    .flat_map(|value| value.to_bytes(dtype))
                    .collect();
                let bytes = period.repeat(len.div_ceil(PERIOD));
                operand.storage =
                    Storage::Buffer(gpu.raw_device().upload(&bytes[..len * dtype.size()])?);
            }
            Ok(())
        };
        let (mut input, mut options, mut output) =
            (sample.input.clone(), sample.options.clone(), sample.output.clone());
        input
            .operands
            .iter_mut()
            .chain(&mut options.mean)
            .chain([&mut output])
            .try_for_each::<_, Result<()>>(&mut fill)?;

        let outputs: usize = options.axes.reduce(input.shape(), false).iter().product();
        let some =
            (REFERENCE_ELEMENTS / options.axes.count(input.shape())).min(MAX_REFERENCE_OUTPUTS);
        let mut chosen: Vec<_> =
            (0..some).map(|_| rng.usize(..outputs)).chain([0, outputs - 1]).collect();
        chosen.sort_unstable();
        chosen.dedup();
        let estimates = gpu.encode(|encoder| {
            reference_at(
                gpu,
                &encoder.describe(&sample.operation, input.clone(), &options)?,
                &chosen,
            )
        })?;
        let results = output.layout.len() / outputs;
        let expected =
            chosen.iter().flat_map(|at| at * results..(at + 1) * results).zip(estimates).collect();
        Ok(Self { gpu, sample, input, options, output, expected })
    }

    /// Builds the candidate's commands.
    pub(super) fn capture(&self, algorithm: &str, variant: Variant) -> Result<Captured> {
        let options =
            Options { algorithm: Some(algorithm.to_owned()), variant, ..self.options.clone() };
        let call = |encoder: &mut Encoder<'_>| {
            encoder.call(&self.sample.operation, self.input.clone(), &options, Some(&self.output))
        };
        Ok(self.gpu.raw_device().capture(|| self.gpu.encode(call))?.1)
    }

    /// Runs the commands into a poisoned output, and says what is wrong with that, if anything.
    pub(super) fn check(&self, commands: &Captured) -> Result<Option<String>> {
        let (device, Operand { layout, dtype, .. }) = (self.gpu.raw_device(), &self.output);
        let poison = vec![POISON; layout.span().end * dtype.size()];
        self.output.buffer().map_or(Ok(()), |buffer| device.write(buffer, 0, &poison))?;
        device.replay(commands)?;
        let actual = gather(self.gpu, &self.output, layout.places())?;
        if let Some((at, expected)) =
            self.expected.iter().find(|(at, expected)| !expected.admits(actual[*at], *dtype))
        {
            return Ok(Some(format!(
                "element {at} is {}, and should be {}",
                actual[*at],
                expected.value()
            )));
        }
        let poison = Scalar::from_bytes(&poison[..dtype.size()], *dtype);
        let unwritten = actual.iter().position(|&value| value == poison && dtype.size() >= 4);
        Ok(unwritten.map(|at| format!("element {at} was never written")))
    }
}
