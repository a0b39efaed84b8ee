//! A sample on private buffers, with what its results should be.

use super::calls::Sample;
use super::runner::Entrant;
use crate::array::{Context, expect_enough, expect_outputs, gather};
use crate::conformance::{POISON, any_within};
use crate::device::{Captured, Purpose};
use crate::dispatch::Reporting;
use crate::dtype::Scalar;
use crate::error::Result;
use crate::launch::{Input, Operand, Plan, Storage, Variant};
use crate::program::Estimate;
use crate::registry::{Call, Inputs, Order, Outputs, Registry};
use fastrand::Rng;
use std::ops::RangeInclusive;

/// The reference is slow, so where it can it gives only some of a large call's outputs: as many as
/// have this many elements, and the first and the last.
const REFERENCE_ELEMENTS: usize = 1 << 16;
const MAX_REFERENCE_OUTPUTS: usize = 2048;
/// Data repeats after this many elements. It is prime, so no stride is likely to hide behind it.
const PERIOD: usize = 65_521;

/// Some elements of a result, each with its row-major index.
type Expected = Vec<(usize, Estimate)>;

pub(super) struct Rig<'a> {
    gpu: &'a Context,
    sample: &'a Sample,
    inputs: Inputs,
    outputs: Outputs,
    /// For each result.
    expected: Vec<Expected>,
}

impl Sample {
    /// The device memory that its buffers take.
    pub(super) fn bytes(&self) -> u128 {
        let operands = self.inputs.iter().flat_map(Input::operands);
        operands
            .chain(&self.outputs)
            .filter(|operand| operand.is_stored())
            .map(|operand| operand.layout.span().end as u128 * operand.dtype.size() as u128)
            .sum()
    }
}

impl<'a> Rig<'a> {
    pub(super) fn new(gpu: &'a Context, sample: &'a Sample) -> Result<Self> {
        // A mistake of the caller's earlier work must not be blamed on a candidate.
        gpu.sync()?;
        let mut rng = Rng::with_seed(1);
        let (mut inputs, mut outputs) = (sample.inputs.clone(), sample.outputs.clone());
        for (input, valid) in inputs.iter_mut().zip(&sample.valid_values) {
            for operand in &mut input.operands {
                fill(gpu, operand, valid.clone(), &mut rng)?;
            }
        }
        for operand in &mut outputs {
            fill(gpu, operand, None, &mut rng)?;
        }
        let (registry, mut rig) =
            (gpu.registry(), Self { gpu, sample, inputs, outputs, expected: Vec::new() });
        rig.expected = expect(gpu, &rig.order(&registry)?.check(gpu.device())?, &mut rng)?;
        Ok(rig)
    }

    /// The sample's call, on the rig's buffers.
    fn order<'r>(&self, registry: &'r Registry) -> Result<Order<'r>> {
        let (entry, options) = (registry.entry(self.operation())?, self.sample.options.clone());
        Ok(Order {
            is_settled: true,
            ..Order::new(entry, self.inputs.clone(), options, &self.outputs)
        })
    }

    pub(super) fn operation(&self) -> &str {
        &self.sample.operation
    }

    /// The suitable algorithms, with the one that the scores choose first.
    pub(super) fn entrants(&self) -> Result<Vec<Entrant>> {
        let registry = self.gpu.registry();
        self.gpu.inspect(&registry, self.order(&registry)?, |_, call| {
            let (best, mut scored) = (call.entry.best_scored(call, &[])?, Vec::new());
            for candidate in call.entry.candidates() {
                scored.extend(call.verdict(candidate)?.ok().map(|score| (score, candidate)));
            }
            scored.sort_by_key(|&(score, candidate)| (Some(candidate) == best, score));
            let entrant = |(_, candidate)| {
                let name = call.entry.name_of(candidate);
                call.ask(candidate, |algorithm| Entrant {
                    name,
                    variants: algorithm.variants(call),
                    digest: algorithm.digest(call),
                })
            };
            scored.into_iter().rev().map(entrant).collect()
        })
    }

    pub(super) fn plan(&self, captured: &Captured) -> Plan {
        let inputs = self.inputs.iter().flat_map(Input::operands);
        Plan::of(captured.commands(), inputs.chain(&self.outputs))
    }

    /// Builds the candidate's commands.
    pub(super) fn capture(&self, algorithm: &str, variant: Variant) -> Result<Captured> {
        let registry = self.gpu.registry();
        let mut order = self.order(&registry)?;
        (order.options.algorithm, order.options.variant) = (Some(algorithm.to_owned()), variant);
        // Some of the indices that are made up are out of range.
        let _silence = Reporting::Off.enter();
        let call = || self.gpu.encode_with(&registry, |encoder| encoder.enter(order));
        Ok(self.gpu.raw_device().capture(Purpose::Running, call)?.1)
    }

    /// Runs the commands into poisoned outputs, and says what is wrong with those, if anything.
    pub(super) fn check(&self, commands: &Captured) -> Result<Option<String>> {
        let device = self.gpu.raw_device();
        for output in &self.outputs {
            if let Some(buffer) = output.buffer() {
                device.write(
                    buffer,
                    0,
                    &vec![POISON; output.layout.span().end * output.dtype.size()],
                )?;
            }
        }
        device.replay(commands)?;
        for (output, expected) in self.outputs.iter().zip(&self.expected) {
            if let Some(problem) = self.compare(output, expected)? {
                return Ok(Some(problem));
            }
        }
        Ok(None)
    }

    fn compare(&self, output: &Operand, expected: &Expected) -> Result<Option<String>> {
        let (actual, dtype) = (gather(self.gpu, output, output.layout.places())?, output.dtype);
        if expected.is_empty() && !actual.is_empty() {
            return Ok(Some("the reference gives no element".to_owned()));
        }
        for (at, expected) in expected {
            match actual.get(*at) {
                Some(&value) if expected.admits(value, dtype) => {}
                Some(value) => {
                    let right = expected.value();
                    return Ok(Some(format!("element {at} is {value}, and should be {right}")));
                }
                None => return Ok(Some("the reference has more elements".to_owned())),
            }
        }
        let poison = Scalar::from_bytes(&[POISON; 8][..dtype.size()], dtype);
        let unwritten = actual.iter().position(|&value| value == poison && dtype.size() >= 4);
        Ok(unwritten.map(|at| format!("element {at} was never written")))
    }
}

/// Gives a stored operand a buffer of made-up data.
fn fill(
    gpu: &Context,
    operand: &mut Operand,
    valid: Option<RangeInclusive<f64>>,
    rng: &mut Rng,
) -> Result<()> {
    if !operand.is_stored() {
        return Ok(());
    }
    let (dtype, len) = (operand.dtype, operand.layout.span().end);
    let valid = valid.unwrap_or(if dtype.is_float() { 0.5..=1.5 } else { 0.0..=8.0 });
    let element = |_| any_within(&valid, dtype, rng).to_bytes(dtype);
    let period: Vec<_> = (0..len.min(PERIOD)).flat_map(element).collect();
    let bytes = period.repeat(len.div_ceil(PERIOD));
    operand.storage = Storage::Buffer(gpu.raw_device().upload(&bytes[..len * dtype.size()])?);
    Ok(())
}

fn expect(gpu: &Context, call: &Call<'_>, rng: &mut Rng) -> Result<Vec<Expected>> {
    let (axes, shape) = (call.options().axes, call.input().shape());
    let outputs: usize = axes.reduce(shape, false).iter().product();
    if !call.signature().streams || outputs == 0 || call.options().selector_count() > 0 {
        return expect_enough(gpu, call);
    }
    let some = (REFERENCE_ELEMENTS / axes.count(shape).max(1)).min(MAX_REFERENCE_OUTPUTS);
    let mut chosen: Vec<_> =
        (0..some).map(|_| rng.usize(..outputs)).chain([0, outputs - 1]).collect();
    chosen.sort_unstable();
    chosen.dedup();
    let numbered = |(estimates, output): (Vec<Estimate>, &Operand)| {
        let each = output.layout.len() / outputs;
        chosen.iter().flat_map(|at| at * each..(at + 1) * each).zip(estimates).collect()
    };
    Ok(expect_outputs(gpu, call, &chosen)?.into_iter().zip(call.outputs()).map(numbered).collect())
}
