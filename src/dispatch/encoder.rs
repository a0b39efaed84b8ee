//! The `Encoder`, which algorithms record their dispatches in.

use super::{recording::Unfilled, repeats::Log};
use crate::device::{Capabilities, Command, Label};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Commands, Input, Launcher, Operand};
use crate::layout::Layout;
use crate::registry::{Autodiff, Registry};
use smallvec::SmallVec;
use std::sync::Arc;

/// Gathers a call's dispatches, in order. They reach the device only if the whole call succeeds,
/// and barriers between them are placed for it.
pub struct Encoder<'a> {
    pub(crate) registry: &'a Registry,
    pub(crate) launcher: &'a Launcher,
    pub(crate) commands: Commands,
    /// How many algorithms are recording, one inside another.
    pub(super) depth: u32,
    /// Whether the call is only being explained. Parts of expressions that would be stored then get no
    /// memory, and nothing is recorded.
    pub(crate) is_explaining: bool,
    /// The new outputs and the temporaries that no kernel has been given to write whole.
    pub(super) unfilled: SmallVec<[Unfilled; 2]>,
    /// The ids of the buffers among `unfilled` that something may have read.
    pub(super) read_early: Vec<usize>,
    /// The arrays that `temporary` has handed out. Each is zeroed first, if it turns out to be read before
    /// all of it is written.
    pub(super) temporaries: Vec<Operand>,
    /// Each call so far with its algorithm's name, if the plan is to be kept for repeats of the call. It
    /// becomes `None` at an operation that has an algorithm which was not added with `Registry::add_pure`.
    pub(crate) dispatched: Option<Log>,
    /// The ids of the buffers of `Preparation::scratch`, which is bytes that a kernel may take as any dtype.
    pub(super) untyped: Vec<usize>,
    /// The lengths at which the work of the kernels so far changes, if the conformance kit has asked for them.
    pub(crate) edges: Option<Vec<usize>>,
    /// The label of the dispatches that no algorithm has recorded, such as the checks of indices.
    pub(crate) title: Option<Arc<Label>>,
    /// Whether no command may be queued before the call ends, since a compiled capture or a gate takes them all.
    pub(crate) holds_commands: bool,
    /// How many results have been handed to epilogues.
    pub(crate) finished: usize,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(registry: &'a Registry, launcher: &'a Launcher) -> Self {
        let (commands, unfilled, read_early, temporaries, dispatched, untyped, edges) =
            Default::default();
        Self {
            registry,
            launcher,
            commands,
            depth: 0,
            is_explaining: false,
            unfilled,
            read_early,
            temporaries,
            dispatched,
            untyped,
            edges,
            title: None,
            holds_commands: false,
            finished: 0,
        }
    }

    /// A row-major array for the length of the call. Write all of it before reading any: then it is
    /// never zeroed.
    ///
    /// # Errors
    /// There is no room for it.
    pub fn temporary(&mut self, shape: impl AsRef<[usize]>, dtype: DType) -> Result<Operand> {
        let operand = self.allocate(shape.as_ref(), dtype)?;
        self.note_temporary(&operand);
        Ok(operand)
    }

    /// A [`temporary`](Self::temporary) that starts as zeros.
    ///
    /// # Errors
    /// There is no room for it.
    pub fn zeros(&mut self, shape: impl AsRef<[usize]>, dtype: DType) -> Result<Operand> {
        let operand = self.allocate(shape.as_ref(), dtype)?;
        self.commands.push(operand.clearing()?);
        Ok(operand)
    }

    /// A [`temporary`](Self::temporary) with the elements of `input`.
    ///
    /// # Errors
    /// There is no room for it.
    pub fn dense_copy(&mut self, input: Input) -> Result<Operand> {
        let dtype = input.dtype();
        self.store(input, dtype, Autodiff::None)
    }

    pub(crate) fn allocate(&self, shape: &[usize], dtype: DType) -> Result<Operand> {
        self.launcher.allocate(Layout::dense(shape)?, dtype)
    }

    pub(crate) fn device(&self) -> &'a Capabilities {
        self.launcher.device().capabilities()
    }

    /// Hands what has been gathered to the device.
    pub(crate) fn commit(&mut self) -> Result<()> {
        self.launcher.device().enqueue(&self.take_commands()?)
    }

    pub(crate) fn take_commands(&mut self) -> Result<Commands> {
        self.zero_temporaries()?;
        self.label_the_rest();
        if self.commands.iter().flat_map(Command::bindings).any(|b| b.buffer.is_imagined()) {
            return Err(Error::invalid("dispatch", "an operand was kept from a rehearsal"));
        }
        Ok(std::mem::take(&mut self.commands))
    }
}
