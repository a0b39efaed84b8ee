//! One piece of a captured program: a call, or several that have been fused.

use crate::device::{Buffer, Command, Scopes};
use crate::dispatch::Key;
use crate::launch::{Input, Operand, Roots};
use crate::registry::{Autodiff, Inputs, Options, Outputs};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::hash::Hash;

/// Work that reads its inputs as they were before it, and then writes its outputs.
#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) work: Work,
    pub(crate) inputs: Inputs,
    pub(crate) outputs: Outputs,
    /// Whether the outputs' buffers were made for this task, which fills them. Nothing uses them before it.
    pub(crate) are_new: bool,
    /// The numbers of the user's calls that it does the work of.
    pub(crate) calls: SmallVec<[u32; 2]>,
    pub(crate) scopes: Scopes,
    /// Why it was not fused with what reads its results.
    pub(crate) note: Option<Cow<'static, str>>,
}

#[derive(Clone)]
pub(crate) enum Work {
    /// Stores each of the roots of the only input in the output at the same position.
    Map { roots: Roots, mode: Autodiff },
    /// A call of the operation at this position of the registry.
    Call {
        entry: usize,
        options: Box<Options>,
        /// Whether its inputs must stay as they are, because an extension's algorithm has taken them so.
        is_fixed: bool,
        /// Whether it reports indices, keys or ranges of its own that are out of range.
        checks_bounds: bool,
    },
    /// The command with this number, among those that were planned while the tape was open.
    Command(usize, Box<Command>),
    /// Tasks that are to run as one kernel, or in their order if that turns out to be impossible. The outputs are those that
    /// the kernel stores.
    Fused(Fusion, Vec<Task>),
}

/// How the parts of a fused task go together.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fusion {
    /// Reductions of the same elements.
    SharedRead,
    /// A call or a shared read, and the map of its results.
    Epilogue,
    /// Products of the same left factor, each with an epilogue or without.
    SharedFactor,
    /// Calls and maps on one batch of tiny matrices.
    Chain,
}

impl Task {
    pub(crate) fn is_map(&self) -> bool {
        matches!(self.work, Work::Map { .. })
    }

    pub(crate) fn new(work: Work, inputs: Inputs, outputs: Outputs) -> Self {
        let (calls, scopes) = Default::default();
        Self { work, inputs, outputs, are_new: false, calls, scopes, note: None }
    }

    /// The task that fuses `parts`, of which there is at least one. It is in the scopes of the first.
    pub(crate) fn fused(fusion: Fusion, parts: Vec<Self>) -> Self {
        let stored = &parts[if fusion == Fusion::Epilogue { parts.len() - 1 } else { 0 }..];
        Self {
            inputs: Inputs::new(),
            outputs: stored.iter().flat_map(|part| part.outputs.iter().cloned()).collect(),
            are_new: stored.iter().all(|part| part.are_new),
            calls: parts.iter().flat_map(|part| part.calls.iter().copied()).collect(),
            scopes: parts[0].scopes.clone(),
            note: stored[0].note.clone(),
            work: Work::Fused(fusion, parts),
        }
    }

    pub(crate) fn command(&self) -> Option<&Command> {
        if let Work::Command(_, command) = &self.work { Some(command) } else { None }
    }

    /// The first task within this one that is not fused.
    pub(crate) fn leader(&self) -> &Self {
        if let Work::Fused(_, parts) = &self.work { parts[0].leader() } else { self }
    }

    /// Whether the task may report an index that is out of range. It then has to run, once, whoever reads its results.
    pub(crate) fn can_fault(&self) -> bool {
        match &self.work {
            Work::Call { checks_bounds: true, .. } => true,
            Work::Fused(_, parts) => parts.iter().any(Self::can_fault),
            _ => self.inputs.iter().any(Input::has_marks),
        }
    }

    /// Calls `visit` with each buffer that the task uses, and with whether it writes that. Unless the task is fused, that is once for each
    /// clone that it holds.
    pub(crate) fn each_buffer(&self, visit: &mut impl FnMut(&Buffer, bool)) {
        match &self.work {
            Work::Command(_, command) => {
                command.bindings().iter().for_each(|own| visit(&own.buffer, own.written))
            }
            Work::Fused(_, parts) => parts.iter().for_each(|part| part.each_buffer(visit)),
            _ => {
                self.inputs
                    .iter()
                    .flat_map(Input::operands)
                    .filter_map(Operand::buffer)
                    .for_each(|read| visit(read, false));
                self.outputs
                    .iter()
                    .filter_map(Operand::buffer)
                    .for_each(|written| visit(written, true));
            }
        }
    }

    /// Calls `change` with each operand of the task. A command has none.
    pub(crate) fn each_operand(&mut self, change: &mut impl FnMut(&mut Operand)) {
        if let Work::Fused(_, parts) = &mut self.work {
            parts.iter_mut().for_each(|part| part.each_operand(change));
        }
        self.inputs
            .iter_mut()
            .flat_map(|input| &mut input.operands)
            .chain(&mut self.outputs)
            .for_each(change);
    }

    /// Adds to `key` all that decides what a task which is not fused computes. `name` tells its buffers apart.
    pub(crate) fn describe_work(&self, key: &mut Key, name: &mut impl FnMut(&Buffer) -> usize) {
        std::mem::discriminant(&self.work).hash(key);
        match &self.work {
            Work::Map { roots, mode } => {
                key.add_all(roots.iter().map(|&root| root as usize));
                (*mode as u8).hash(key);
            }
            Work::Call { entry, options, is_fixed, checks_bounds } => {
                (entry, is_fixed, checks_bounds).hash(key);
                options.hash_unless_pinned(key);
            }
            Work::Command(_, command) => {
                (command.bindings().len(), command.bytes_moved()).hash(key);
                // A schedule explains the command by its label.
                let label = command.as_dispatch().map(|own| own.label.as_deref());
                label
                    .map(|own| own.map(|own| (&own.operation, &own.algorithm, &own.shapes)))
                    .hash(key);
                command
                    .bindings()
                    .iter()
                    .for_each(|own| (name(&own.buffer), own.written).hash(key));
            }
            Work::Fused(..) => {}
        }
        self.inputs.len().hash(key);
        self.inputs.iter().for_each(|input| describe(input, key, name));
    }
}

/// Adds to `key` all that decides the elements of `input`. `name` tells its buffers apart.
pub(crate) fn describe(input: &Input, key: &mut Key, name: &mut impl FnMut(&Buffer) -> usize) {
    (&input.program, input.operands.len()).hash(key);
    key.add_all(input.shape().iter().copied());
    for operand in &input.operands {
        key.add_view(operand);
        operand.buffer().map(&mut *name).hash(key);
    }
}
