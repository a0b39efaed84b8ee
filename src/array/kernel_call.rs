//! Running a kernel of one's own on arrays, with no operation around it.

use super::{Array, Context, Expr, typed};
use crate::device::Label;
use crate::dispatch::{Encoder, NamedLaunch, describe};
use crate::error::Result;
use crate::launch::{Input, Kernel, Operand};
use crate::layout::Axes;
use crate::registry::{Named, Value};
use std::borrow::Cow;

/// A launch of a [linked kernel](Kernel::linked), with its arguments given by the names that its GLSL declares.
/// [`Context::launch`] starts one. Like any call, it is queued, and can be captured or recorded.
///
/// The kernel's grid or lines lie along the last axes, or along [`axes`](Self::axes). It runs once for each index of
/// the other axes, on which an input may have extent 1. An input with fewer axes gets more in front, unless it has just as many as the
/// grid or the lines: then it lies along those. Along the launch's axes, each operand has its own extents.
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelCall<'a> {
    context: &'a Context,
    kernel: &'a Kernel,
    inputs: Named<Expr>,
    outputs: Named<Array>,
    /// The axes and the parameters.
    launch: NamedLaunch,
}

impl Context {
    /// Starts a launch of `kernel`, which declares its operands by name.
    pub fn launch<'a>(&'a self, kernel: &'a Kernel) -> KernelCall<'a> {
        let (inputs, outputs, launch) = Default::default();
        KernelCall { context: self, kernel, inputs, outputs, launch }
    }
}

impl KernelCall<'_> {
    /// Gives the input of this name: an array, an image, an expression or a number. Its elements are converted to the slot's
    /// type. An expression is computed at each read, so `eval` a costly one that is read many times.
    pub fn input(mut self, name: impl Into<Cow<'static, str>>, input: impl Into<Expr>) -> Self {
        self.inputs.set(name, input.into());
        self
    }

    /// Gives the array or the image that the kernel writes under this name. If it overlaps an input, the result is as if the
    /// input had been copied first.
    ///
    /// An output that is not given is a new array, with the slot's dtype and the first input's shape. If the kernel also reads it, it
    /// starts as zeros.
    pub fn output(mut self, name: impl Into<Cow<'static, str>>, output: &Array) -> Self {
        self.outputs.set(name, output.clone());
        self
    }

    /// Sets the parameter of this name: a number, or a list for a vector. A new value builds no pipeline.
    pub fn parameter(self, name: impl Into<Cow<'static, str>>, value: impl Into<Value>) -> Self {
        Self { launch: self.launch.parameter(name, value), ..self }
    }

    /// Sets the axes that the grid or the lines lie along, such as `[0, 1]` for the pixels of an image.
    pub fn axes(self, axes: impl Into<Axes>) -> Self {
        Self { launch: self.launch.axes(axes), ..self }
    }

    /// Queues the launch, and returns the kernel's first output.
    ///
    /// # Errors
    /// A name is unknown, or an input or a parameter is missing. An argument is of a type that its slot cannot hold, such as
    /// floats for `int`. The shapes do not go together, or two outputs overlap. The device cannot run the kernel, or bind one of its
    /// grids whole. An input is being differentiated. Then nothing runs.
    pub fn run(&self) -> Result<Array> {
        Ok(self.run_all()?.swap_remove(0))
    }

    /// Queues the launch, and returns each of the kernel's outputs, in the order of their declaration.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub fn run_all(&self) -> Result<Vec<Array>> {
        NamedLaunch::check_kernel(self.kernel)?;
        let (name, mut launch) = (self.kernel.shader.name(), self.launch.clone());
        for (slot, input) in &self.inputs.0 {
            input.refuse_watched(name)?;
            let lowered = input.as_number().map_or_else(
                || input.lower_on(self.context),
                |number| typed(number).map(Input::from),
            )?;
            launch.inputs.set(slot.clone(), lowered);
        }
        for (slot, output) in &self.outputs.0 {
            launch.outputs.set(slot.clone(), output.as_output(self.context)?.clone());
        }
        self.context.encode(name, |encoder| {
            encoder.set_title(|| {
                Label::plain(name, describe(launch.inputs.0.iter().map(|(_, input)| input)))
            });
            let (outputs, new) = self.all_outputs(&mut launch, encoder)?;
            launch.check_names(self.kernel)?;
            launch.inputs.0.iter_mut().try_for_each(|(_, input)| encoder.check_apart(input))?;
            encoder.filling(&new, |encoder| encoder.launch_named(self.kernel, launch))?;
            Ok(outputs)
        })
    }

    /// Allocates the outputs that were not given, and adds them to `launch`. Returns all outputs, and the new ones.
    fn all_outputs(
        &self,
        launch: &mut NamedLaunch,
        encoder: &Encoder<'_>,
    ) -> Result<(Vec<Array>, Vec<Operand>)> {
        let (names, mut all, mut new) = (&self.kernel.declared.names, Vec::new(), Vec::new());
        let first_input = names.inputs().next().and_then(|slot| launch.inputs.get(slot.name));
        for slot in names.outputs() {
            match (self.outputs.get(slot.name), first_input) {
                (Some(given), _) => all.push(given.clone()),
                (None, Some(first)) => {
                    let output = encoder.allocate(first.shape(), slot.dtype)?;
                    launch.outputs.set(slot.name, output.clone());
                    all.push(Array::new(self.context, output.clone()));
                    new.push(output);
                }
                // Checking the names says what is missing.
                (None, None) => {}
            }
        }
        Ok((all, new))
    }
}
