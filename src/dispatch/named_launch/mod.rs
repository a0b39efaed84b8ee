//! Launches a linked kernel whose operands and parameters are given by their GLSL names.

mod arguments;
mod of_call;

pub(crate) use arguments::{aligned, parameter_of};
pub(crate) use of_call::with_core_of;

use super::Encoder;
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::launch::{Input, Kernel, Launch, Operand};
use crate::layout::{Axes, AxisSet};
use crate::link::{DeclaredSlot, KernelForm, Role, Sizes};
use crate::registry::{Named, Value};
use std::borrow::Cow;

/// The arguments of a [linked kernel](Kernel::linked), by the names that its GLSL declares. An algorithm gives it to
/// [`Encoder::launch_named`]. [`Context::launch`](crate::Context::launch) does the same for arrays, and states the rules.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct NamedLaunch {
    pub(crate) axes: Option<Axes>,
    pub(crate) inputs: Named<Input>,
    pub(crate) outputs: Named<Operand>,
    pub(crate) parameters: Named<Value>,
    /// Whether the outputs that the kernel also reads are zeroed first.
    starts_from_zeros: bool,
}

impl NamedLaunch {
    /// A launch with no arguments yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the axes that the grid or the lines lie along. The default is the last ones.
    pub fn axes(self, axes: impl Into<Axes>) -> Self {
        Self { axes: Some(axes.into()), ..self }
    }

    /// Gives the input of this name, in place of any that was given before.
    pub fn input(mut self, name: impl Into<Cow<'static, str>>, input: impl Into<Input>) -> Self {
        self.inputs.set(name, input.into());
        self
    }

    /// Gives the output, the updated array or the atomic one of this name.
    pub fn output(mut self, name: impl Into<Cow<'static, str>>, output: &Operand) -> Self {
        self.outputs.set(name, output.clone());
        self
    }

    /// Sets the parameter of this name: a number, or a list for a vector. A new value builds no pipeline.
    pub fn parameter(
        mut self,
        name: impl Into<Cow<'static, str>>,
        value: impl Into<Value>,
    ) -> Self {
        self.parameters.set(name, value.into());
        self
    }

    /// Refuses a kernel that cannot be launched by names.
    pub(crate) fn check_kernel(kernel: &Kernel) -> Result<()> {
        if kernel.declared.form.is_linked() && kernel.declared.names.outputs().next().is_some() {
            return Ok(());
        }
        Err(kernel.shader.invalid("it names no output; include <vkarray/named_lines.glsl> or a grid's include, and declare a VKA_OUTPUT"))
    }

    /// Refuses a name that the kernel does not declare, and a slot that has nothing.
    pub(crate) fn check_names(&self, kernel: &Kernel) -> Result<()> {
        let (names, refuse) =
            (&kernel.declared.names, |cause| Error::invalid(kernel.shader.name(), cause));
        let check = |what: &str, declared: Vec<&str>, given: Vec<&str>| {
            if let Some(name) = given.iter().find(|name| !declared.contains(name)) {
                return Err(refuse(format!(
                    "it has no {what} `{name}`; its {what}s are {declared:?}"
                )));
            }
            let missing = declared.iter().find(|name| !given.contains(name));
            missing.map_or(Ok(()), |name| Err(refuse(format!("its {what} `{name}` was not given"))))
        };
        check(
            "input",
            names.inputs().map(|slot| slot.name).collect(),
            self.inputs.iter().map(|(name, _)| name).collect(),
        )?;
        check(
            "output",
            names.outputs().map(|slot| slot.name).collect(),
            self.outputs.iter().map(|(name, _)| name).collect(),
        )
    }

    /// The rank that all operands are brought to, and the launch's axes among those.
    fn rank_and_axes(&self, kernel: &Kernel) -> Result<(usize, AxisSet)> {
        let inputs = self.inputs.iter().map(|(_, input)| input.shape().len());
        let rank = inputs
            .chain(self.outputs.iter().map(|(_, output)| output.shape().len()))
            .max()
            .unwrap_or(0);
        let (wanted, refuse) =
            (kernel.axis_count(), |cause| Error::invalid(kernel.shader.name(), cause));
        if self.axes.is_none() && rank < wanted {
            return Err(refuse(format!(
                "it works along {wanted} of the axes, and no operand has more than {rank}"
            )));
        }
        let axes = self.axes.clone().unwrap_or_else(|| Axes::last(wanted)).resolve(rank)?;
        match (kernel.declared.form, axes.iter().count()) {
            (KernelForm::Grid(_), given) if given != wanted => {
                Err(refuse(format!("its grid takes {wanted} of the axes, and was given {given}")))
            }
            _ => Ok((rank, axes)),
        }
    }

    /// Refuses, by its name, an output whose axes are not those of a launch along `axes` of `rank`, and a line that `device`
    /// would silently leave unfinished.
    fn check_shapes(
        &self,
        kernel: &Kernel,
        rank: usize,
        axes: AxisSet,
        device: &Capabilities,
    ) -> Result<()> {
        let refuse = |cause| Err(Error::invalid(kernel.shader.name(), cause));
        let others = rank - axes.iter().count();
        for (name, output) in self.outputs.iter() {
            if ![rank, others].contains(&output.shape().len()) {
                let shape = output.shape();
                return refuse(format!(
                    "its output `{name}` has shape {shape:?}, but needs {rank} axes like the other operands, or only the {others} that the kernel does not work along"
                ));
            }
        }
        let Sizes { group, invocations_per_line, workgroups_per_line, pieces, carries, .. } =
            &kernel.sizes;
        let is_whole =
            kernel.declared.form == KernelForm::Lines && pieces.is_none() && carries.is_empty();
        let Some(passes) = device.quirks().max_loop_passes.filter(|_| is_whole) else {
            return Ok(());
        };
        let crew = workgroups_per_line
            .map_or(invocations_per_line.unwrap_or(1), |groups| groups.saturating_mul(group[0]));
        let most = u64::from(passes) * u64::from(crew);
        let inputs = self.inputs.iter().map(|(name, input)| (name, input.shape()));
        let outputs = self
            .outputs
            .iter()
            .map(|(name, output)| (name, output.shape()))
            .filter(|(_, shape)| shape.len() == rank);
        match inputs
            .chain(outputs)
            .find(|(_, shape)| axes.count(&aligned(shape, rank, axes)) as u64 > most)
        {
            Some((name, _)) => refuse(format!(
                "the lines of `{name}` have over {most} elements, and this driver ends a loop before that; declare VKA_PIECES or a VKA_CARRY"
            )),
            None => Ok(()),
        }
    }
}

impl Encoder<'_> {
    /// Runs a [linked kernel](Kernel::linked) that declares its operands by name. An output may be an image, and may overlap an input.
    ///
    /// # Errors
    /// As for [`KernelCall::run`](crate::KernelCall::run).
    pub fn launch_named(&mut self, kernel: &Kernel, mut named: NamedLaunch) -> Result<()> {
        NamedLaunch::check_kernel(kernel)?;
        named.check_names(kernel)?;
        let words = arguments::parameter_words(kernel, &named.parameters)?;
        let (rank, axes) = named.rank_and_axes(kernel)?;
        named.check_shapes(kernel, rank, axes, self.device())?;
        let outputs: Vec<_> = named.outputs.iter().map(|(_, output)| output.clone()).collect();
        if Operand::any_overlap(&outputs) {
            return Err(Error::invalid(kernel.shader.name(), "two of its outputs overlap"));
        }
        let read = named.inputs.iter().flat_map(|(_, input)| input.operands());
        let stores_in_images = Operand::are_stored_by_element(&outputs, read);
        let (mut launch, mut carries, mut written_aside) =
            (Launch::along(axes).params(&words), kernel.sizes.carries.iter(), Vec::new());
        for slot in &kernel.declared.names.slots {
            launch = if let Some(input) = named.inputs.remove(slot.name) {
                arguments::check_input(kernel, slot, &input)?;
                let input = self.readable(input, &outputs)?;
                let shape = aligned(input.shape(), rank, axes);
                launch.read(input.viewed(|layout| layout.reshape(&shape))?, slot.dtype)
            } else if let Some(given) = named.outputs.remove(slot.name) {
                arguments::check_output(kernel, slot, given.dtype)?;
                let is_aside = given.is_image() && !(slot.role == Role::Output && stores_in_images);
                let target = self.writable((slot, is_aside), &given, named.starts_from_zeros)?;
                written_aside.extend(is_aside.then(|| (target.clone(), given)));
                match slot.role {
                    Role::Output => launch.write(&target, slot.dtype),
                    Role::Atomic => launch.atomic(&target),
                    _ => launch.update(&target, slot.dtype),
                }
            } else {
                launch.carry(carries.next().copied().unwrap_or(0))
            };
        }
        self.launch(kernel, shared_out(launch, kernel))?;
        written_aside.into_iter().try_for_each(|(aside, given)| self.map_into(aside.into(), &given))
    }

    /// `input`, or a copy of it if the launch writes any of its memory.
    fn readable(&mut self, input: Input, outputs: &[Operand]) -> Result<Input> {
        let is_written = |operand: &Operand| {
            outputs.iter().any(|output| !output.is_image() && output.may_overlap(operand))
        };
        if input.operands().iter().any(is_written) {
            self.nested(|encoder| encoder.dense_copy(input)).map(Input::from)
        } else {
            Ok(input)
        }
    }

    /// The array that the kernel writes for `output`, with the elements that it is to find there. It is a temporary if the output `is_aside`.
    fn writable(
        &mut self,
        (slot, is_aside): (&DeclaredSlot, bool),
        output: &Operand,
        starts_from_zeros: bool,
    ) -> Result<Operand> {
        let target =
            if is_aside { self.temporary(output.shape(), output.dtype)? } else { output.clone() };
        match slot.role {
            Role::Output => {}
            _ if starts_from_zeros => {
                self.map_into(Operand::number(0, output.dtype).into(), &target)?
            }
            _ if is_aside => self.map_into(output.clone().into(), &target)?,
            _ => {}
        }
        Ok(target)
    }
}

/// `launch`, with its work shared out as the kernel's GLSL asks.
fn shared_out(mut launch: Launch, kernel: &Kernel) -> Launch {
    let (names, Sizes { invocations_per_line, workgroups_per_line, pieces, carries, .. }) =
        (&kernel.declared.names, &kernel.sizes);
    if let KernelForm::Grid(_) = kernel.declared.form {
        let covered = names.grid_of.or(names.slots.iter().position(|slot| slot.role.is_output()));
        return launch.over_grid_of(
            covered.unwrap_or(0),
            names.slots.iter().map(|slot| kernel.border_of(slot.name)),
        );
    }
    if let Some(invocations) = *invocations_per_line {
        launch = launch.invocations_per_line(invocations);
    }
    if let Some(workgroups) = *workgroups_per_line {
        launch = launch.workgroups_per_line(workgroups);
    }
    match pieces {
        Some(length) => launch.pieces(*length as usize),
        None if carries.is_empty() => launch,
        None => launch.pieces(usize::MAX),
    }
}
