//! The calls of a capture that is to be compiled, and the schedule that it is compiled to. The compiler itself is in `capture`.
//!
//! While a tape is open, a call is only checked and noted, and its results get no memory. A call that must run just as it was
//! stated is planned at once instead, and the compiler sees only its commands.

mod explanation;
mod kept;
mod ordering;
mod schedule;
mod slots;
mod task;

pub use explanation::SequenceExplanation;
pub(crate) use explanation::{Account, Group};
pub(crate) use kept::Schedules;
pub(crate) use schedule::{Known, Schedule, Step};
pub(crate) use task::{Fusion, Task, Work, describe};

use crate::device::{Command, Device, Scopes};
use crate::dispatch::{Encoder, Reporting};
use crate::error::Result;
use crate::launch::{Input, Joiner, Launcher, Operand, Variant};
use crate::program::Node;
use crate::registry::{Autodiff, Call, Entry, Inputs, Order, Outputs, Registry, Slot};
use smallvec::smallvec;
use std::cell::RefCell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

/// The calls that a new tape has room for.
const USUAL_CALLS: usize = 128;

thread_local! {
    /// This thread's tapes: one for each context that it is capturing on.
    static OPEN: RefCell<Vec<Tape>> = const { RefCell::new(Vec::new()) };
}

/// The calls that one capture has noted.
pub(crate) struct Tape {
    /// The address of the capture's device.
    device: usize,
    /// A call that is made after the context has got another registry is not noted.
    registry: Arc<Registry>,
    /// Whether the calls are meant to run, so that their writes make expressions stale.
    is_to_run: bool,
    noted: Noted,
}

/// The calls on a tape.
#[derive(Default)]
pub(crate) struct Noted {
    tasks: Vec<Task>,
    /// For each, the number of commands that the capture had before it.
    commands_before: Vec<usize>,
}

impl Noted {
    /// These calls and the capture's `commands`, which have these `scopes`, in the order in which they were made, and numbered so.
    pub(crate) fn among(self, commands: Vec<Command>, scopes: Vec<Scopes>) -> Vec<Task> {
        let Self { mut tasks, commands_before } = self;
        if !commands.is_empty() {
            let all = Vec::with_capacity(tasks.len() + commands.len());
            let mut noted = std::mem::replace(&mut tasks, all).into_iter();
            for (number, (command, scopes)) in commands.into_iter().zip(scopes).enumerate() {
                let earlier = commands_before.partition_point(|&before| before <= number);
                tasks.extend(noted.by_ref().take(earlier + number - tasks.len()));
                let work = Work::Command(number, Box::new(command));
                tasks.push(Task { scopes, ..Task::new(work, Inputs::new(), Outputs::new()) });
            }
            tasks.extend(noted);
        }
        (0..).zip(&mut tasks).for_each(|(number, task)| task.calls.push(number));
        tasks
    }
}

/// Keeps a tape open until it is finished or dropped.
pub(crate) struct Taping(usize);

/// What the compiler may do with a call.
#[derive(PartialEq)]
enum Freedom {
    Any,
    /// An extension's algorithm takes the call as it is, and can be given an epilogue.
    Epilogue,
    None,
}

impl Taping {
    /// Opens a tape for the capture that this thread has begun on `device`.
    pub(crate) fn begin(device: &Device, registry: Arc<Registry>, is_to_run: bool) -> Self {
        device.set_deferring(true);
        let device = std::ptr::from_ref(device).addr();
        let noted = Noted { tasks: Vec::with_capacity(USUAL_CALLS), ..Noted::default() };
        OPEN.with_borrow_mut(|open| open.push(Tape { device, registry, is_to_run, noted }));
        Self(device)
    }

    pub(crate) fn finish(self) -> Noted {
        self.close().map(|tape| tape.noted).unwrap_or_default()
    }

    fn close(&self) -> Option<Tape> {
        OPEN.with_borrow_mut(|open| {
            Some(open.swap_remove(open.iter().position(|tape| tape.device == self.0)?))
        })
    }
}

impl Drop for Taping {
    fn drop(&mut self) {
        self.close();
    }
}

/// Runs `work` as if this thread had no tape for `device`.
pub(crate) fn set_aside<T>(device: &Device, work: impl FnOnce() -> T) -> T {
    /// Opens the tape again, however `work` ends.
    struct Reopening(Option<Tape>);
    impl Drop for Reopening {
        fn drop(&mut self) {
            OPEN.with_borrow_mut(|open| open.extend(self.0.take()));
        }
    }
    let _reopening = Reopening(Taping(std::ptr::from_ref(device).addr()).close());
    work()
}

/// Applies `change` to this thread's tape, if it has one for this device and this registry.
fn with_tape<T>(
    device: &Device,
    registry: &Registry,
    change: impl FnOnce(&mut Tape) -> T,
) -> Option<T> {
    let is_it = |tape: &&mut Tape| {
        tape.device == std::ptr::from_ref(device).addr() && std::ptr::eq(&*tape.registry, registry)
    };
    OPEN.try_with(|open| open.borrow_mut().iter_mut().find(is_it).map(change)).ok()?
}

/// Whether this thread's calls on `device` are being noted.
#[inline]
pub(crate) fn is_open(device: &Device, registry: &Registry) -> bool {
    with_tape(device, registry, |_| ()).is_some()
}

/// Notes `order` on the [open](is_open) tape and gives its outputs, or gives it back to be run.
pub(crate) fn note_call<'a>(
    registry: &'a Registry,
    launcher: &'a Launcher,
    order: Order<'a>,
) -> Result<ControlFlow<Outputs, Order<'a>>> {
    let mut call = order.check(launcher.device().capabilities())?;
    let freedom = freedom(&call, registry, launcher);
    if freedom == Freedom::None {
        return Ok(Continue(call.into_same_order()));
    }
    let work = if call.signature().is_elementwise() {
        Work::Map { roots: smallvec![call.input().last_node()], mode: call.options().autodiff }
    } else {
        Work::Call {
            entry: registry.position_of(call.entry),
            options: Box::new(call.options().clone()),
            is_fixed: freedom == Freedom::Epilogue,
            checks_bounds: (call.bounded().is_some() || call.ranges().is_some())
                && !Reporting::is_off(),
        }
    };
    push(launcher.device(), registry, work, &mut call.inputs, &mut call.outputs)?;
    Ok(Break(call.outputs))
}

/// Notes the storing of each of the `roots` of `input` on the tape, in `given` or in new arrays, which it returns. It is `None`
/// if there is no tape, or that has to be run instead.
pub(crate) fn note_map(
    registry: &Registry,
    launcher: &Launcher,
    (input, roots): (&Input, &[u32]),
    given: &[Operand],
) -> Result<Option<Outputs>> {
    if !is_open(launcher.device(), registry)
        || input.shape().contains(&0)
        || !reports_as_usual()
        || Operand::any_overlap(given)
        || has_pins(input, registry)
    {
        return Ok(None);
    }
    let pending =
        |&root: &u32| Operand::pending(input.shape(), input.program.nodes[root as usize].dtype());
    let mut outputs = if given.is_empty() {
        roots.iter().map(pending).collect::<Result<_>>()?
    } else {
        given.into()
    };
    let mut joiner = Joiner::new(input.shape());
    let mut roots = joiner.copy_roots(input, roots);
    let (mut inputs, mode) = (smallvec![joiner.finish(&mut roots)], Autodiff::None);
    push(launcher.device(), registry, Work::Map { roots, mode }, &mut inputs, &mut outputs)?;
    Ok(Some(outputs))
}

/// Adds a task to the tape, which takes the `inputs`. The `outputs` that are still to be allocated get deferred buffers.
fn push(
    device: &Device,
    registry: &Registry,
    work: Work,
    inputs: &mut Inputs,
    outputs: &mut Outputs,
) -> Result<()> {
    device.check_alive()?;
    if Reporting::is_off() {
        inputs.iter_mut().for_each(Input::remove_marks);
    }
    let are_new = outputs[0].buffer().is_none();
    for output in outputs.iter_mut().filter(|_| are_new) {
        *output = Operand::defer(device, output.shape(), output.dtype)?;
    }
    let (commands, scopes) = device.place_in_capture();
    with_tape(device, registry, |tape| {
        for output in outputs.iter().filter(|_| tape.is_to_run && !are_new) {
            if let Some(buffer) = output.buffer() {
                buffer.count_write(output.region());
            }
        }
        // A task is large, so it is made in its place. It gets its number when the commands of other calls are put between.
        let (inputs, outputs, calls) =
            (std::mem::take(inputs), outputs.clone(), Default::default());
        tape.noted.tasks.push(Task { work, inputs, outputs, are_new, calls, scopes, note: None });
        tape.noted.commands_before.push(commands);
    });
    Ok(())
}

fn freedom(call: &Call<'_>, registry: &Registry, launcher: &Launcher) -> Freedom {
    let (options, is_map) = (call.options(), call.signature().is_elementwise());
    let is_pinned = options.algorithm.is_some()
        || options.variant != Variant::default()
        || call.entry.pinned.is_some()
        || call.inputs.iter().any(|input| has_pins(input, registry));
    let mut shapes =
        call.inputs.iter().map(Input::shape).chain(call.outputs().iter().map(Operand::shape));
    // Only the algorithm can tell whether such a result is virtual too.
    let may_be_virtual = !call.has_output()
        && call.inputs.first().is_some_and(|x| x.operands().iter().all(Operand::is_virtual));

    if is_pinned
        || may_be_virtual
        || shapes.any(|shape| shape.contains(&0))
        || !reports_as_usual()
        || (!is_map && call.outputs().iter().any(Operand::is_image))
        || Operand::any_overlap(call.outputs())
    {
        return Freedom::None;
    }
    let own = call
        .input()
        .only_function()
        .filter(|_| is_map)
        .and_then(|function| registry.entry_of(function));
    let is_extended =
        |entry: &Entry| entry.slots.is_empty() || entry.slots.iter().any(Slot::is_foreign);
    if !is_extended(own.unwrap_or(if is_map { registry.evaluator() } else { call.entry })) {
        return Freedom::Any;
    }
    let mut encoder = Encoder::new(registry, launcher);
    encoder.is_explaining = true;
    let chosen = encoder.admit(call.clone().into_same_order()).and_then(|call| {
        Ok((
            call.entry.slots[encoder.chosen(&call)?.slot].is_foreign(),
            encoder.promised(&call)?.takes_epilogue,
        ))
    });
    match chosen {
        Ok((false, _)) => Freedom::Any,
        Ok((true, true)) if !is_map => Freedom::Epilogue,
        _ => Freedom::None,
    }
}

/// Whether the registry pins the algorithm of a function of `input`, which then needs a kernel to itself; or that of whole expressions.
fn has_pins(input: &Input, registry: &Registry) -> bool {
    let is_pinned = |node: &Node| matches!(node, Node::Apply { function, .. } if registry.entry_of(function).is_some_and(|entry| entry.pinned.is_some()));
    registry.evaluator().pinned.is_some() || input.program.nodes.iter().any(is_pinned)
}

/// Whether this thread's calls report their faults to the context or to nobody, as those of a tape do.
fn reports_as_usual() -> bool {
    matches!(Reporting::current(), Reporting::ToContext | Reporting::Off)
}
