//! Epilogues: the steps that a kernel takes with each of its results before it stores anything.
//!
//! An algorithm gets one as its output. It can take any view of that, and whatever writes the view finds the epilogue's
//! operands in the same view.

use super::{Accumulator, Input, Joiner, Operand, Roots, Storage};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::Layout;
use std::sync::Arc;

/// An expression of a call's results, and where its roots are stored.
#[derive(Clone, Debug)]
pub(crate) struct Epilogue {
    /// The operands that stand for the results are those of [`Operand::result`]. The shape is that of the call's output.
    pub(crate) input: Input,
    pub(crate) roots: Roots,
    /// One for each root.
    pub(crate) outputs: Vec<Operand>,
    /// Whether the shape is that of a reduction's input instead, so that each row is mapped with its results.
    pub(crate) maps_rows: bool,
    /// The accumulator that takes the place of the call's own, to give the results of several reductions.
    pub(crate) accumulator: Option<Accumulator>,
}

impl Epilogue {
    /// The output through which a call's result, of this `shape` and `dtype`, reaches the epilogue.
    pub(crate) fn into_output(self, shape: &[usize], dtype: DType) -> Result<Operand> {
        Ok(Operand {
            storage: Storage::Epilogue(Arc::new(self)),
            layout: Layout::dense(shape)?,
            dtype,
        })
    }

    /// An output for results of `dtype`, which go through `steps` and then to `output`. That may lead to an epilogue itself.
    pub(crate) fn before(steps: Input, output: &Operand, dtype: DType) -> Result<Operand> {
        let steps = steps.broadcast_to(output.shape())?;
        let (input, stored) = match output.epilogue()? {
            Some(later) => (later.of(&[steps])?, later.outputs[0].clone()),
            None => (steps, output.clone()),
        };
        let roots = Roots::from_slice(&[input.last_node()]);
        Self { input, roots, outputs: vec![stored], maps_rows: false, accumulator: None }
            .into_output(output.shape(), dtype)
    }

    /// The epilogue as `view` sees it. `whole` is the view of the same buffer that has the epilogue's shape.
    pub(crate) fn viewed(&self, whole: &Layout, view: &Layout) -> Option<Self> {
        let mut operands = Operand::composed(self.operands(), whole, view)?;
        let outputs = operands.split_off(self.input.operands.len());
        let program = self.input.program.clone();
        let input = Input { operands: operands.into(), program, shape: view.shape().into() };
        Some(Self {
            input,
            outputs,
            roots: self.roots.clone(),
            maps_rows: false,
            accumulator: None,
        })
    }

    /// The operands of the expression, and then the outputs.
    pub(crate) fn operands(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.input.operands.iter().chain(&self.outputs)
    }

    /// The number of buffers that a kernel binds for the epilogue.
    pub(crate) fn bindings(&self) -> usize {
        self.input.bindings() + self.outputs.len()
    }

    /// The expression to store in the only output, if `results` give those of the call.
    pub(crate) fn of(&self, results: &[Input]) -> Result<Input> {
        match self.outputs.len() {
            1 => Ok(self.on(results)?.input),
            _ => Err(refusal("its kernel has only one output")),
        }
    }

    /// The epilogue in a kernel that has this `count` of results, of `dtype`.
    pub(crate) fn in_kernel(&self, count: u32, dtype: DType) -> Result<Self> {
        self.on(&Vec::from_iter((0..count).map(|number| Operand::result(number, dtype).into())))
    }

    /// The epilogue with `results` in place of the call's. Each is rounded as if it had been stored.
    fn on(&self, results: &[Input]) -> Result<Self> {
        let is_missing = |own: &Operand| matches!(own.storage, Storage::RowResult(number) if number as usize >= results.len());
        if self.input.operands.iter().any(is_missing) {
            return Err(refusal("its kernel has too few results"));
        }
        let mut joiner = Joiner::new(self.input.shape());
        let mut roots = joiner.copy(&self.input.program, &self.roots, |joiner, at| {
            let operand = &self.input.operands[at];
            let Storage::RowResult(number) = operand.storage else {
                return joiner.read(operand.clone());
            };
            let result = joiner.copy_whole(&results[number as usize]);
            joiner.stored_as(result, operand.dtype)
        });
        let input = joiner.finish(&mut roots);
        Ok(Self {
            input,
            roots,
            outputs: self.outputs.clone(),
            maps_rows: false,
            accumulator: None,
        })
    }
}

impl Operand {
    /// The epilogue that this output leads to, if any, whatever view of it this is.
    pub(crate) fn whole_epilogue(&self) -> Option<&Epilogue> {
        if let Storage::Epilogue(epilogue) = &self.storage { Some(epilogue) } else { None }
    }

    /// The epilogue that this output leads to, if any, with the output's shape. One that only a reduction can run is an error.
    pub(crate) fn epilogue(&self) -> Result<Option<Epilogue>> {
        let Some(whole) = self.whole_epilogue() else { return Ok(None) };
        if whole.maps_rows || whole.accumulator.is_some() {
            return Err(refusal("its algorithm does not reduce in one walk"));
        }
        let viewed = whole.viewed(&Layout::dense(whole.input.shape())?, &self.layout);
        viewed.map(Some).ok_or_else(|| refusal("its algorithm sees the result in another shape"))
    }
}

fn refusal(cause: &str) -> Error {
    Error::invalid("an epilogue", cause)
}
