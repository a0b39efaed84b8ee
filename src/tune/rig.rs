//! A sample on private buffers, with what its results should be.

use super::calls::{Sample, span_bytes};
use super::runner::{Entrant, Runner};
use crate::array::{Array, Context, expect_enough, expect_outputs, gather};
use crate::conformance::{POISON, Valid, first_wrong, poison, random_bytes};
use crate::device::{Captured, Purpose};
use crate::dispatch::Reporting;
use crate::dtype::Scalar;
use crate::error::Result;
use crate::launch::{Operand, Storage, Variant};
use crate::layout::Layout;
use crate::program::Estimate;
use crate::registry::{Call, Candidate};
use fastrand::Rng;
use std::collections::BTreeSet;

/// The reference is slow, so where it can it gives only some of a large call's outputs: as many as
/// have this many elements, and the first and the last.
const REFERENCE_ELEMENTS: usize = 1 << 16;
const MAX_REFERENCE_OUTPUTS: usize = 2048;
/// Data repeats after this many elements. It is prime, so no stride is likely to hide behind it.
const PERIOD: usize = 65_521;

/// Some elements of a result, each with its row-major index, in ascending order.
type Expected = Vec<(usize, Estimate)>;

/// A call that candidates can be checked and timed on.
pub(super) struct Rig<'a> {
    pub(super) gpu: &'a Context,
    /// The call, with a buffer of made-up data behind each stored operand.
    pub(super) sample: Sample,
    /// The reference's estimates for each result.
    expected: Vec<Expected>,
    /// The bytes of each result that last passed the check. Most candidates give the same, which spares comparing them with the reference.
    passed: Vec<Option<Vec<u8>>>,
    /// The distinct plans of the candidates that have [entered](Self::enter), in that order.
    pub(super) runners: Vec<Runner>,
}

impl<'a> Rig<'a> {
    pub(super) fn new(gpu: &'a Context, mut sample: Sample) -> Result<Self> {
        // A mistake of the caller's earlier work must not be blamed on a candidate.
        gpu.sync()?;
        let mut rng = Rng::with_seed(1);
        for (input, valid) in sample.inputs.iter_mut().zip(&sample.valid_values) {
            for operand in &mut input.operands {
                fill(gpu, operand, valid.clone(), &mut rng)?;
            }
        }
        for operand in &mut sample.outputs {
            fill(gpu, operand, None, &mut rng)?;
        }
        let expected = expect(gpu, &sample.order(&gpu.registry())?.check(gpu.device())?, &mut rng)?;
        Ok(Self { gpu, sample, passed: vec![None; expected.len()], expected, runners: Vec::new() })
    }

    /// The suitable algorithms, with the one that the scores choose first.
    pub(super) fn entrants(&self) -> Result<Vec<Entrant>> {
        let registry = self.gpu.registry();
        self.gpu.inspect(&registry, self.sample.order(&registry)?, |_, call| {
            let (best, mut scored) = (call.entry.best_scored(call, &[])?, Vec::new());
            for candidate in call.entry.candidates() {
                scored.extend(call.verdict(candidate)?.ok().map(|score| (score, candidate)));
            }
            scored.sort_by_key(|&(score, candidate)| (Some(candidate) == best, score));
            let entrant = |(_, candidate): (_, Candidate)| {
                let name = call.entry.name_of(candidate);
                call.ask(candidate, |algorithm| Entrant {
                    name,
                    variants: algorithm.variants(call),
                    is_built_in: call.entry.slots[candidate.slot].is_built_in(),
                    digest: algorithm.digest(call),
                })
            };
            scored.into_iter().rev().map(entrant).collect()
        })
    }

    /// Builds the candidate's commands.
    pub(super) fn capture(&self, algorithm: &str, variant: &Variant) -> Result<Captured> {
        let registry = self.gpu.registry();
        let mut order = self.sample.order(&registry)?;
        (order.options.algorithm, order.options.variant) =
            (Some(algorithm.to_owned()), variant.clone());
        // Some of the indices that are made up are out of range.
        let _silence = Reporting::Off.enter();
        let call = || self.gpu.encode_with(&registry, "tune", |encoder| encoder.enter(order));
        Ok(self.gpu.raw_device().capture(Purpose::Running, call)?.1)
    }

    /// Runs the commands into poisoned outputs, and says what is wrong with those, if anything.
    pub(super) fn check(&mut self, commands: &Captured) -> Result<Option<String>> {
        let device = self.gpu.raw_device();
        for output in &self.sample.outputs {
            if let Some(buffer) = output.buffer() {
                device.write(buffer, 0, &vec![POISON; span_bytes(output) as usize])?;
            }
        }
        device.replay(commands)?;
        for ((output, expected), passed) in
            self.sample.outputs.iter().zip(&self.expected).zip(&mut self.passed)
        {
            let whole = output.with_layout(Layout::dense(&[output.layout.span().end])?);
            let bytes = Some(Array::new(self.gpu, whole).to_bytes()?);
            if bytes != *passed {
                let actual = gather(self.gpu, output, output.layout.places())?;
                if let Some(problem) = compare(&actual, expected, output) {
                    return Ok(Some(problem));
                }
                *passed = bytes;
            }
        }
        Ok(None)
    }
}

/// What is wrong with the `actual` elements of a result, if anything.
fn compare(actual: &[Scalar], expected: &Expected, output: &Operand) -> Option<String> {
    let dtype = output.dtype;
    match expected.last() {
        None if !actual.is_empty() => return Some("the reference gives no element".to_owned()),
        Some(&(last, _)) if last >= actual.len() => {
            return Some("the reference has more elements".to_owned());
        }
        _ => {}
    }
    first_wrong(
        actual,
        expected.iter().map(|(at, estimate)| (*at, estimate)),
        output.shape(),
        dtype,
    )
    .or_else(|| {
        // A narrower element could well have the poison's bits by chance.
        let poison = poison(dtype);
        let at = actual.iter().position(|&value| value == poison && dtype.size() >= 4)?;
        Some(format!("element {at} was never written"))
    })
}

/// Gives a stored operand a buffer of made-up data.
fn fill(gpu: &Context, operand: &mut Operand, valid: Option<Valid>, rng: &mut Rng) -> Result<()> {
    if !operand.is_stored() {
        return Ok(());
    }
    let (dtype, len) = (operand.dtype, operand.layout.span().end);
    let bytes = random_bytes(valid, dtype, len.min(PERIOD), rng).repeat(len.div_ceil(PERIOD));
    operand.storage = Storage::Buffer(gpu.raw_device().upload(&bytes[..len * dtype.size()])?);
    Ok(())
}

/// Asks the reference for each result, or for a random part of a large one.
fn expect(gpu: &Context, call: &Call<'_>, rng: &mut Rng) -> Result<Vec<Expected>> {
    let (axes, shape) = (call.options().axes, call.input().shape());
    let outputs: usize = axes.reduce(shape, false).iter().product();
    if !call.signature().streams || outputs == 0 || call.options().selector_count() > 0 {
        return expect_enough(gpu, call);
    }
    let some = (REFERENCE_ELEMENTS / axes.count(shape).max(1)).min(MAX_REFERENCE_OUTPUTS);
    let random = (0..some).map(|_| rng.usize(..outputs));
    let chosen = Vec::from_iter(BTreeSet::from_iter(random.chain([0, outputs - 1])));
    let numbered = |(estimates, output): (Vec<Estimate>, &Operand)| {
        let each = output.layout.len() / outputs;
        chosen.iter().flat_map(|at| at * each..(at + 1) * each).zip(estimates).collect()
    };
    Ok(expect_outputs(gpu, call, &chosen)?.into_iter().zip(call.outputs()).map(numbered).collect())
}
