//! The calls to tune, without their data.

use crate::array::{Context, Request};
use crate::conformance::Valid;
use crate::device::lock;
use crate::error::{Error, Result};
use crate::kinds::KEYS;
use crate::launch::{Input, Operand, Storage};
use crate::registry::{
    Call, Class, Inputs, Observer, Options, Order, Outputs, Registry, TestCall, TestInput,
};
use std::sync::{Arc, Mutex};

/// An application with more classes of call than this has outgrown any budget.
const MAX_SAMPLES: usize = 4096;

/// One call of each class to be tuned. It holds shapes, dtypes and options, and no array.
#[derive(Clone, Debug, Default)]
pub struct Calls(pub(super) Vec<(Class, Sample)>);

/// One call, with the layouts of its operands but none of their data.
#[derive(Clone, Debug)]
pub(super) struct Sample {
    pub(super) operation: String,
    /// The call, for people.
    pub(super) description: String,
    pub(super) inputs: Inputs,
    /// For each input, the values that may be made up for it, if not all will do.
    pub(super) valid_values: Vec<Option<Valid>>,
    pub(super) options: Options,
    pub(super) outputs: Outputs,
}

/// An observer of a context, which is removed when this is dropped. Other threads may have their own.
struct Watch<'a>(&'a Context, Observer);

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.0.adjust(|registry| registry.observers.retain(|own| !Arc::ptr_eq(own, &self.1)));
    }
}

impl Calls {
    /// Runs `work`, and notes the calls that any thread makes on `gpu` meanwhile. Those to which
    /// their operation gives no [`Class`], and those of functions with tables, are left out.
    ///
    /// # Errors
    /// Any error of `work`.
    pub fn watch<T>(gpu: &Context, work: impl FnOnce() -> Result<T>) -> Result<(T, Self)> {
        let calls = Arc::new(Mutex::new(Self::default()));
        let noted = calls.clone();
        let watch = Watch(gpu, Arc::new(move |call: &Call<'_>| lock(&noted).note(call)));
        gpu.adjust(|registry| registry.observers.push(watch.1.clone()));
        let result = work();
        drop(watch);
        Ok((result?, std::mem::take(&mut lock(&calls))))
    }

    /// A set of just this call, which is not run. Of an expression that takes several kernels, it is the last.
    ///
    /// # Errors
    /// As for [`Request::run`]; or a profile has no place for the call, as its operation gives it no
    /// [`Class`] or a function has a table.
    pub fn of(request: &Request<'_>) -> Result<Self> {
        request.with_last_call(None, |encoder, call| {
            encoder.chosen(call)?;
            let classless = || Error::invalid(call.operation(), "this call has no class to tune");
            Ok(Self(vec![(call.class().ok_or_else(classless)?, Sample::of(call)?)]))
        })
    }

    /// The number of classes.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no class to tune.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn note(&mut self, call: &Call<'_>) {
        let is_known = |class: &Class| {
            self.0.iter().any(|(known, own)| known == class && own.operation == call.operation())
        };
        if self.len() < MAX_SAMPLES
            && let Some(class) = call.class().filter(|class| !is_known(class))
            && let Ok(sample) = Sample::of(call)
        {
            self.0.push((class, sample));
        }
    }
}

impl Sample {
    pub(super) fn of(call: &Call<'_>) -> Result<Self> {
        let is_table =
            |own: &Operand| matches!(own.storage, Storage::Table(..) | Storage::Faults(_));
        if call.all_operands().any(is_table) {
            return Err(Error::invalid(call.operation(), "a function's table cannot be made up"));
        }
        // The data is made on the host, so this cannot wait for the device to refuse it.
        for operand in call.all_operands().chain(call.outputs()).filter(|own| own.is_stored()) {
            let bytes = operand.layout.span().len() as u128 * operand.dtype.size() as u128;
            call.device().check_allocation(bytes)?;
        }
        let describe = |input: &Input| TestInput {
            number: input.as_number(),
            ..TestInput::array(input.shape(), input.dtype())
        };
        let options = Options { autodiff: Default::default(), ..call.options().unpinned() };

        let own = call.inputs.len() - options.selector_count();
        let described =
            TestCall::new(call.inputs[..own].iter().map(describe).collect(), options.clone(), 0);
        let (mut inputs, mut valid_values) = (call.inputs.clone(), Vec::new());
        if let Some(even) = call.even_ranges()? {
            let first = inputs.len() - even.len();
            inputs[first..].clone_from_slice(&even);
        }
        for (position, input) in inputs.iter_mut().enumerate() {
            let valid = if position < own {
                call.entry.operation.valid_values(&described, position)
            } else {
                let groups = options.groups().filter(|_| options.selector(KEYS) == Some(position));
                groups.map(|groups| 0.0..=groups as f64 - 1.0)
            };
            // What an expression would make of made-up data may not be valid.
            if valid.is_some()
                && input.program.steps() > 0
                && let Ok(stored) = Operand::pending(input.shape(), input.dtype())
            {
                *input = stored.into();
            }
            input.operands = input.operands.iter().map(without_data).collect();
            valid_values.push(valid);
        }
        let outputs = call.outputs().iter().map(without_data).collect();
        let (operation, description) = (call.operation().to_owned(), call.to_string());
        Ok(Self { operation, description, inputs, valid_values, options, outputs })
    }

    /// The operands of all inputs, and then the outputs.
    pub(super) fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.inputs.iter().flat_map(Input::operands).chain(&self.outputs)
    }

    /// The device memory that the call's buffers take.
    pub(super) fn bytes(&self) -> u128 {
        self.operands().filter(|operand| operand.is_stored()).map(span_bytes).sum()
    }

    pub(super) fn order<'r>(&self, registry: &'r Registry) -> Result<Order<'r>> {
        let entry = registry.entry(&self.operation)?;
        let order = Order::new(entry, self.inputs.clone(), self.options.clone(), &self.outputs);
        Ok(Order { is_settled: true, ..order })
    }
}

/// The bytes from the start of an operand's buffer to the end of its last element.
pub(super) fn span_bytes(operand: &Operand) -> u128 {
    operand.layout.span().end as u128 * operand.dtype.size() as u128
}

/// `operand` without its buffer, but with the same strides and alignment,
/// as near the start of a buffer as that allows.
fn without_data(operand: &Operand) -> Operand {
    if !operand.is_stored() && !operand.is_destination() {
        return operand.clone();
    }
    let offset = operand.layout.offset() - operand.layout.span().start / 256 * 256;
    let layout = operand.layout.clone().starting_at(offset);
    Operand { storage: Storage::Pending, layout, dtype: operand.dtype }
}
