//! The calls to tune, without their data.

use crate::array::Context;
use crate::device::lock;
use crate::error::Result;
use crate::launch::{Input, Operand, Storage};
use crate::registry::{Call, Class, Options};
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
    pub(super) input: Input,
    pub(super) options: Options,
    pub(super) output: Operand,
}

impl Calls {
    /// Runs `work`, and notes the calls that any thread makes on `gpu` meanwhile. Those of whole
    /// operations, and of functions with tables, are left out: made-up data may not be valid for them.
    ///
    /// # Errors
    /// Those of `work`.
    pub fn watch<T>(gpu: &Context, work: impl FnOnce() -> Result<T>) -> Result<(T, Self)> {
        let calls = Arc::new(Mutex::new(Self::default()));
        let (noted, earlier) = (Arc::downgrade(&calls), gpu.registry().observer.clone());
        let also = earlier.clone();
        let observer = Arc::new(move |call: &Call<'_>| {
            noted.upgrade().inspect(|calls| lock(calls).note(call));
            also.iter().for_each(|observe| observe(call));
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
        let has_table =
            call.operands().iter().any(|operand| matches!(operand.storage, Storage::Table(..)));
        let Some(class) = Class::of(call).filter(|_| !has_table && self.len() < MAX_SAMPLES) else {
            return;
        };
        if self.0.iter().any(|known| known.class == class && known.operation == call.operation()) {
            return;
        }
        let mut input = call.input().clone();
        input.operands.iter_mut().for_each(|operand| *operand = without_data(operand));
        let (mean, output) =
            (call.options().mean.as_ref().map(without_data), without_data(call.output()));
        let options = Options { autodiff: Default::default(), mean, ..call.options().unpinned() };
        self.0.push(Sample {
            operation: call.operation().to_owned(),
            class,
            input,
            options,
            output,
        });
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
