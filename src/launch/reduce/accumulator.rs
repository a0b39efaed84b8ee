//! What a reduction computes, apart from how it walks memory.

use super::Ledger;
use crate::device::{Capabilities, Feature};
use crate::dtype::DType;
use crate::launch::Accuracy;
use crate::link::{Needs, Shader, linked_digest};
use smallvec::{SmallVec, smallvec};

/// A shader that defines start, add, merge and finish, and includes `<vkarray/skeletons.glsl>`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Accumulator {
    pub(in crate::launch) shader: Shader,
    pub(crate) inputs: SmallVec<[DType; 4]>,
    pub(crate) result: DType,
    /// The dtype of each result, if the results are the bits of different dtypes.
    pub(crate) result_dtypes: Vec<DType>,
    pub(in crate::launch) constants: SmallVec<[(&'static str, u32); 10]>,
    /// The number of values that are finished per output.
    pub(crate) results: u32,
    /// Whether the shader reads each element's index.
    pub(crate) positions: bool,
    pub(in crate::launch) argument: u32,
    pub(in crate::launch) arguments: SmallVec<[u32; 4]>,
    pub(in crate::launch) cost: u32,
    pub(in crate::launch) finishing_cost: u32,
    pub(in crate::launch) passes: u32,
    /// The names that [`Self::honours`] set.
    pub(crate) honoured: &'static [&'static str],
    pub(in crate::launch) ledger: Option<Ledger>,
    accuracy: Accuracy,
    /// Whether this is a variance about the call's input `mean`, which the encoder then does not pass as an ordinary input.
    pub(crate) takes_mean: bool,
    /// Whether the accumulator takes [weights](Self::and_weights).
    pub(crate) is_weighted: bool,
}

impl Accumulator {
    /// An accumulator whose shader takes elements as `input`, and finishes values of dtype `result`.
    pub fn new(shader: &Shader, input: DType, result: DType) -> Self {
        let (constants, accuracy) = Default::default();
        Self {
            shader: shader.clone(),
            inputs: smallvec![input],
            result,
            result_dtypes: Vec::new(),
            constants,
            results: 1,
            positions: false,
            argument: 0,
            arguments: SmallVec::new(),
            cost: 0,
            finishing_cost: 0,
            passes: 0,
            honoured: &[],
            ledger: None,
            accuracy,
            takes_mean: false,
            is_weighted: false,
        }
    }

    /// Adds an input, which is broadcast with the first and converted to `dtype`. The GLSL reads it
    /// with `vka_input` or `vka_element_of`, where the first input is number 0.
    pub fn and_input(mut self, dtype: DType) -> Self {
        self.inputs.push(dtype);
        self
    }

    /// Adds the call's [weights](crate::extend::Call::weights) as an input, converted to `dtype`. It then takes only
    /// calls that have them.
    pub fn and_weights(self, dtype: DType) -> Self {
        Self { is_weighted: true, ..self.and_input(dtype) }
    }

    /// Adds a last input, and leaves out the elements at which that is zero. The encoder does this for a call's own mask.
    pub(crate) fn masked(mut self) -> Self {
        self.constants.push(("VKA_MASK_INPUT", self.inputs.len() as u32));
        self.and_input(DType::Bool)
    }

    /// Adds a last input, whose values are the elements' groups.
    pub(crate) fn keyed(mut self) -> Self {
        self.constants.push(("VKA_KEY_INPUT", self.inputs.len() as u32));
        // An element may end a run, whose state is then handed in.
        self.passes =
            self.passes.saturating_mul(2).saturating_add(if self.has_ledger() { 4 } else { 0 });
        self.and_input(DType::U64)
    }

    /// Sets a specialization constant, by its GLSL name.
    pub fn constant(mut self, name: &'static str, value: impl Into<u32>) -> Self {
        // The skeleton's own constants must not be overridden.
        if !name.starts_with("VKA_") {
            self.constants.retain(|&mut (earlier, _)| earlier != name);
            self.constants.push((name, value.into()));
        }
        self
    }

    /// Finishes this many values per output, from 1 to 8, along an extra last axis.
    pub fn results(self, results: u32) -> Self {
        Self { results: results.clamp(1, 8), ..self }
    }

    /// Finishes a value of each of these dtypes, for an operation with as many results.
    pub(crate) fn giving(self, dtypes: &[DType]) -> Self {
        let counted = self.results(dtypes.len() as u32);
        Self { result: DType::U64, result_dtypes: dtypes.to_vec(), ..counted }
    }

    /// Makes `vka_position` give each element's index.
    pub(crate) fn positions(self, positions: bool) -> Self {
        Self { positions, ..self }
    }

    /// Sets what `vka_argument` gives. A new value builds no pipeline.
    pub(crate) fn argument(self, argument: u32) -> Self {
        Self { argument, ..self }
    }

    /// Sets what `vka_argument_at` gives. New values build no pipeline.
    pub fn arguments(self, arguments: &[u32]) -> Self {
        Self { arguments: SmallVec::from_slice(arguments), ..self }
    }

    /// States which parameters and optional inputs the accumulator honours. It is not given a
    /// call that sets any other.
    pub fn honours(self, names: &'static [&'static str]) -> Self {
        Self { honoured: names, ..self }
    }

    /// States the size and time of the shader's `add`, where `exp` is 12 and `pow` 60. A costly one is unrolled
    /// less, and takes fewer elements in a dispatch.
    pub fn costing(self, cost: u32) -> Self {
        Self { cost, ..self }
    }

    /// States the time of finishing one output, or of settling its ledger, if that has long loops. It
    /// bounds the outputs of a dispatch.
    pub fn finishing(self, finishing_cost: u32) -> Self {
        Self { finishing_cost, ..self }
    }

    /// States the most loop passes that an element takes: in `add`, and for a scan also in `merge` and
    /// `finish`. Some drivers end all loops after a fixed total.
    pub fn looping(self, loop_passes: u32) -> Self {
        Self { passes: loop_passes, ..self }
    }

    /// Whether the shader defines `VKA_RESTORES`, and so can be scanned in [one pass](super::Walk::in_one_pass).
    pub(crate) fn is_restorable(&self) -> bool {
        self.shader.index().is_ok_and(|index| index.function("vka_scan_in_one_pass").is_some())
    }

    /// States the accuracy level that the accumulator meets.
    pub fn meeting(self, accuracy: Accuracy) -> Self {
        Self { accuracy, ..self }
    }

    /// Keeps the totals on `ledger`, which is settled into `results` values per output. If those are
    /// more than one, they lie along an extra last axis. Its shader includes `<vkarray/ledger.glsl>`,
    /// and its constants and arguments reach the settling shader too.
    pub fn on_ledger(self, ledger: Ledger, results: u32) -> Self {
        let passes = self.passes.max(ledger.passes);
        Self { ledger: Some(ledger), passes, results: results.max(1), ..self }
    }

    /// What the accumulator needs of a device, with its constants as they are set. Its code is read once for each
    /// such setting. A malformed shader needs nothing, and fails when it is run.
    pub fn needs(&self) -> Needs {
        let read = self.shaders().filter_map(|shader| shader.needs(&self.constants).ok());
        read.fold(Needs::default(), Needs::and)
    }

    /// A hash of the code that [`Encoder::reduce`](crate::extend::Encoder::reduce) runs for this accumulator.
    pub fn digest(&self) -> u64 {
        linked_digest(self.shaders())
    }

    /// The accuracy level that the accumulator meets.
    pub fn accuracy(&self) -> Accuracy {
        self.accuracy
    }

    /// Has a scan in one pass take every earlier part for late.
    #[cfg(test)]
    pub(crate) fn never_polling(mut self) -> Self {
        self.constants.push(("VKA_POLLS", 0));
        self
    }

    /// Whether the accumulator keeps its totals on a ledger.
    pub(crate) fn has_ledger(&self) -> bool {
        self.ledger.is_some()
    }

    /// Whether the accumulator computes in f64, which a device without `shaderFloat64` does in software.
    pub(crate) fn needs_float64(&self) -> bool {
        self.needs().includes(Feature::Float64)
    }

    /// Whether the accumulator computes in f64, and `device` does that in software.
    pub(in crate::launch) fn is_in_software(&self, device: &Capabilities) -> bool {
        !device.has_float64() && self.needs_float64()
    }

    /// Whether the accumulator's code leaves a kernel no room for more. With f64 in software, a costly one comes near the stack that
    /// SwiftShader allows, beyond which that driver ends the process.
    pub(crate) fn fills_a_kernel(&self, device: &Capabilities) -> bool {
        device.quirks().slow_to_compile_long_kernels && self.is_costly_in_software(device)
    }

    /// Whether the accumulator states a cost of adding an element, and computes with f64 in software. Each copy of its code is then thousands of instructions.
    pub(in crate::launch) fn is_costly_in_software(&self, device: &Capabilities) -> bool {
        self.cost > 0 && self.is_in_software(device)
    }

    fn shaders(&self) -> impl Iterator<Item = &Shader> {
        [&self.shader].into_iter().chain(self.ledger.as_ref().map(|ledger| &ledger.settle))
    }
}
