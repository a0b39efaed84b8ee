//! The calls to tune, without their data.

use crate::array::Context;
use crate::device::lock;
use crate::error::Result;
use crate::launch::{Input, Operand, Storage};
use crate::registry::{Call, Class, Inputs, Options, Outputs, TestCall, TestInput};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

/// An application with more classes of call than this has outgrown any budget.
const MAX_SAMPLES: usize = 4096;

/// One call of each class to be tuned. It holds shapes, dtypes and options, and no array.
#[derive(Clone, Debug, Default)]
pub struct Calls(pub(super) Vec<Sample>);

#[derive(Clone, Debug)]
pub(super) struct Sample {
    pub(super) operation: String,
    pub(super) class: Class,
    pub(super) inputs: Inputs,
    /// For each input, the values that may be made up for it, if not all will do.
    pub(super) valid_values: Vec<Option<RangeInclusive<f64>>>,
    pub(super) options: Options,
    pub(super) outputs: Outputs,
}

impl Calls {
    /// Runs `work`, and notes the calls that any thread makes on `gpu` meanwhile. Those to which
    /// their operation gives no [`Class`], and those of functions with tables, are left out.
    ///
    /// # Errors
    /// Those of `work`.
    pub fn watch<T>(gpu: &Context, work: impl FnOnce() -> Result<T>) -> Result<(T, Self)> {
        let calls = Arc::new(Mutex::new(Self::default()));
        let (noted, earlier) = (Arc::downgrade(&calls), gpu.registry().observer.clone());
        let also = earlier.clone();
        let observer = Arc::new(move |call: &Call<'_>| {
            if let Some(calls) = noted.upgrade() {
                lock(&calls).note(call);
            }
            if let Some(observe) = &also {
                observe(call);
            }
        });
        gpu.adjust(|registry| registry.observer = Some(observer));
        let result = work();
        gpu.adjust(|registry| registry.observer = earlier);
        Ok((result?, std::mem::take(&mut lock(&calls))))
    }

    /// The number of classes.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn note(&mut self, call: &Call<'_>) {
        let is_table = |operand: &Operand| matches!(operand.storage, Storage::Table(..));
        if self.len() == MAX_SAMPLES || call.all_operands().any(is_table) {
            return;
        }
        let Some(class) = call.class() else { return };
        if !self.0.iter().any(|known| known.class == class && known.operation == call.operation()) {
            self.0.push(Sample::of(call, class));
        }
    }
}

impl Sample {
    fn of(call: &Call<'_>, class: Class) -> Self {
        let describe = |input: &Input| TestInput {
            number: input.as_number(),
            ..TestInput::array(input.shape(), input.dtype())
        };
        let mut options = Options { autodiff: Default::default(), ..call.options().unpinned() };
        if let Some(mirrored) = options.mirrored_input_mut() {
            *mirrored = without_data(mirrored);
        }
        let described =
            TestCall::new(call.inputs.iter().map(describe).collect(), options.clone(), 0);
        let (mut inputs, mut valid_values) = (call.inputs.clone(), Vec::new());
        for (position, input) in inputs.iter_mut().enumerate() {
            let valid = call.entry.operation.valid_values(&described, position);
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
        Self {
            operation: call.operation().to_owned(),
            class,
            inputs,
            valid_values,
            options,
            outputs,
        }
    }
}

/// With the same strides and alignment, as near the start of a buffer as that allows.
fn without_data(operand: &Operand) -> Operand {
    if !operand.is_stored() {
        return operand.clone();
    }
    let layout = operand
        .layout
        .clone()
        .starting_at(operand.layout.offset() - operand.layout.span().start / 256 * 256);
    Operand { storage: Storage::Pending, layout, dtype: operand.dtype }
}
