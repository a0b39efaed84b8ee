//! Binds the arguments of an operation's call to a kernel.

use super::NamedLaunch;
use super::arguments::{can_read, can_write};
use crate::error::{Error, Result};
use crate::launch::Kernel;
use crate::layout::{Layout, Shape};
use crate::link::KernelForm;
use crate::registry::{Call, Cause, Reason, Value};

impl NamedLaunch {
    /// The launch of `kernel` for `call`. The call's inputs and outputs go to the kernel's, in the order of their declaration,
    /// and its parameters to those of the same names. It is along the call's axes, if the operation takes any. An
    /// output that the kernel also reads starts as zeros.
    ///
    /// What the call lacks can be added, and what it has can be replaced.
    ///
    /// # Errors
    /// An operand cannot be given the kernel's number of axes.
    pub fn of(call: &Call<'_>, kernel: &Kernel) -> Result<Self> {
        let (names, options, signature) =
            (&kernel.declared.names, call.options(), call.signature());
        let mut launch = Self { starts_from_zeros: true, ..Self::new() };
        launch.axes = signature
            .default_axes()
            .map(|_| Vec::from_iter(options.axes.iter().map(|axis| axis as isize)).into());
        let view = |position: usize, layout: &Layout| match signature.notes.core_ranks.get(position)
        {
            Some(&core_rank) => {
                layout.reshape(&with_core_of(kernel.axis_count(), layout.shape(), core_rank))
            }
            None => Ok::<_, Error>(layout.clone()),
        };
        for (position, (slot, input)) in names.inputs().zip(call.inputs()).enumerate() {
            launch.inputs.set(slot.name, input.clone().viewed(|layout| view(position, layout))?);
        }
        for (position, (slot, output)) in
            (call.inputs().len()..).zip(names.outputs().zip(call.outputs()))
        {
            launch.outputs.set(slot.name, output.with_layout(view(position, output.layout())?));
        }
        for name in names.parameters.iter().map(|parameter| parameter.name) {
            if let Ok(value) = options.parameter::<Value>(name) {
                launch.parameters.set(name, value);
            }
        }
        Ok(launch)
    }

    /// Refuses a call that [`Self::of`] would not give `kernel` whole, or whose variant the device cannot run.
    pub(crate) fn suits(call: &Call<'_>, kernel: &Kernel) -> Result<(), Reason> {
        let (names, options) = (&kernel.declared.names, call.options());
        let is_declared = |name: &str| names.parameters.iter().any(|own| own.name == name);
        let is_ignored = |&(name, _): &(&str, _)| {
            !is_declared(name) && !call.signature().notes.sizing_parameters.contains(&name)
        };
        if let Some((name, _)) = call.stated_parameters().find(is_ignored) {
            return Err(Reason(Cause::Untaken(name)));
        }
        for (position, (slot, input)) in names.inputs().zip(call.inputs()).enumerate() {
            if input.as_number().is_none() && !can_read(slot.dtype, input.dtype()) {
                return Err(Reason(Cause::DType(position, input.dtype())));
            }
        }
        let counts_agree = (names.inputs().count(), names.outputs().count())
            == (call.inputs().len(), call.outputs().len());
        let has_axes = match (kernel.declared.form, call.signature().default_axes()) {
            (KernelForm::Grid(rank), Some(_)) => options.axes.iter().count() == rank,
            (_, Some(_)) => true,
            _ => {
                !call.signature().notes.core_ranks.is_empty()
                    || call
                        .inputs()
                        .iter()
                        .map(|input| input.shape().len())
                        .chain([kernel.axis_count()])
                        .all(|rank| rank <= call.output().shape().len())
            }
        };
        let varied = kernel
            .varied(&call.variant())
            .map_err(|_| Reason::new("its constants give its workgroup or an array no elements"))?;
        call.validate()
            .require(counts_agree, "its kernel has another number of inputs or of outputs")
            .require(has_axes, "its kernel works along another number of axes")
            .require(!options.skip_nan, "it cannot skip NaN")
            .require(
                names
                    .outputs()
                    .zip(call.outputs())
                    .all(|(slot, output)| can_write(slot, output.dtype())),
                "its kernel cannot write the result's dtype",
            )
            .can_run(varied.needs())
            .verdict()
    }
}

/// `shape`, whose last `core_rank` axes are for a kernel that sees `wanted` axes, with axes of extent 1 in front of those.
pub(crate) fn with_core_of(wanted: usize, shape: &[usize], core_rank: usize) -> Shape {
    let (batch, core) = shape.split_at(shape.len().saturating_sub(core_rank));
    let ones = std::iter::repeat_n(&1, wanted.saturating_sub(core.len()));
    batch.iter().chain(ones).chain(core).copied().collect()
}
