//! `det`, `inv`, `solve`, `cholesky`, `eigh` and `svd`: their shapes, and how a call becomes matrices of one batch.

use super::{reference, team};
use crate::extend::{
    Call, Class, Encoder, Estimate, Input, Operand, Operation, Options, Signature, TestCall,
};
use crate::layout::{Shape, broadcast};
use crate::ops::common::{binding_room, float_dtype};
use crate::{DType, Error, Registry, Result};
use Factorisation::{Cholesky, Det, Eigh, Inv, Solve, Svd};

/// The most rows or columns of a matrix.
pub(super) const MAX_SIDE: usize = 64;
/// The most entries of all the matrices of a call that the conformance kit makes up.
const MAX_TRIED: usize = 2500;

/// An operation that takes a small matrix apart. The shader of a workgroup numbers them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Factorisation {
    Det,
    Inv,
    Solve,
    Cholesky,
    Eigh,
    Svd,
}

/// A call in which each input and each output has the batch's axes, and then those of a matrix.
pub(super) struct Batched {
    pub(super) inputs: Vec<Input>,
    pub(super) outputs: Vec<Operand>,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    Factorisation::ALL.into_iter().try_for_each(|operation| {
        registry.add_operation(operation)?;
        registry.add_algorithm(operation.word(), team::algorithm(operation))
    })
}

/// The batch axes of `shape`, and its last two extents. It has at least two axes.
pub(super) fn split(shape: &[usize]) -> (&[usize], [usize; 2]) {
    shape.split_last_chunk().map_or((&[], [0; 2]), |(batch, &sides)| (batch, sides))
}

/// The dtype that a call computes in.
pub(super) fn real(call: &Call<'_>) -> DType {
    result_dtype(call.inputs()).arithmetic()
}

fn result_dtype(inputs: &[Input]) -> DType {
    float_dtype(
        inputs
            .iter()
            .map(Input::dtype)
            .reduce(|all, own| all.promote(own).unwrap_or(DType::F64))
            .unwrap_or(DType::F32),
    )
}

impl Factorisation {
    pub(super) const ALL: [Self; 6] = [Det, Inv, Solve, Cholesky, Eigh, Svd];

    pub(super) fn word(self) -> &'static str {
        ["det", "inv", "solve", "cholesky", "eigh", "svd"][self as usize]
    }

    /// The batch of a call's `inputs`, which it checks.
    fn batch(self, inputs: &[Input]) -> Result<Shape> {
        let shape = inputs[0].shape();
        let (batch, [rows, columns]) = split(shape);
        if shape.len() < 2 || (rows != columns && self != Svd) {
            let kind = if self == Svd { "matrices" } else { "square matrices" };
            return Err(Error::invalid(
                self.word(),
                format!("it takes {kind} on the last two axes, and was given shape {shape:?}"),
            ));
        }
        Error::check_limit(
            "the side of a small matrix",
            rows.max(columns) as u128,
            MAX_SIDE as u64,
        )?;
        let Some(sides) = inputs.get(1).map(Input::shape) else { return Ok(batch.into()) };
        let refusal = |cause| Error::incompatible(self.word(), [shape, sides], cause);
        match *sides {
            [length] if length == rows => Ok(batch.into()),
            [.., length, _] if length == rows => broadcast(self.word(), batch, split(sides).0)
                .map_err(|_| refusal("their batches do not broadcast")),
            _ => Err(refusal(
                "the right side must have a row for each row of the matrix; it is a vector only if it has one axis",
            )),
        }
    }

    /// `call` as matrices. A vector of `solve` is a column, any other is a row, and a determinant has one entry.
    pub(super) fn batched(self, call: &Call<'_>) -> Result<Batched> {
        let batch = self.batch(call.inputs())?;
        let input = |own: &Input| {
            let own = if own.shape().len() == 1 { own.clone().unsqueeze(1)? } else { own.clone() };
            let shape = [&batch[..], &split(own.shape()).1].concat();
            own.broadcast_to(&shape)
        };
        let output = |own: &Operand| {
            (own.shape().len()..batch.len() + 2).try_fold(own.clone(), |own, _| {
                own.unsqueeze(if self == Solve { -1 } else { batch.len() as isize })
            })
        };
        Ok(Batched {
            inputs: call.inputs().iter().map(input).collect::<Result<_>>()?,
            outputs: call.outputs().iter().map(output).collect::<Result<_>>()?,
        })
    }

    /// About the simple operations that one matrix of these `sides` takes, with this many right sides.
    pub(super) fn cost(self, [rows, columns]: [usize; 2], others: usize) -> usize {
        let (long, short) = (rows.max(columns), rows.min(columns));
        let each = match self {
            Det | Cholesky => 2 * short,
            Inv => 4 * short,
            Solve => 2 * (short + others),
            Eigh | Svd => 64 * short,
        };
        long * short * (each + 8)
    }
}

impl Encoder<'_> {
    /// Has `record` do the work of `call`, with a temporary in place of each array whose single matrices might be spread over more than a binding.
    pub(super) fn within_bindings(
        &mut self,
        call: &Call<'_>,
        record: impl FnOnce(&mut Self, &Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_spread = |own: &Operand| {
            let last_two = own.shape().iter().zip(own.layout().strides()).rev().take(2);
            own.is_array()
                && last_two
                    .map(|(extent, stride)| extent.saturating_sub(1) * stride.unsigned_abs())
                    .sum::<usize>()
                    >= binding_room(call.device(), own.dtype())
        };
        let mut compact = call.clone();
        for input in
            compact.inputs_mut().iter_mut().filter(|input| input.operands().iter().any(is_spread))
        {
            *input = self.dense_copy(input.clone())?.into();
        }
        for output in compact.outputs.iter_mut().filter(|output| is_spread(output)) {
            *output = self.temporary(output.shape(), output.dtype())?;
        }
        record(self, &compact)?;
        let mut moved =
            compact.outputs.iter().zip(call.outputs()).filter(|(_, output)| is_spread(output));
        moved.try_for_each(|(dense, output)| self.map_into(dense.clone().into(), output))
    }
}

impl Operation for Factorisation {
    fn name(&self) -> &str {
        self.word()
    }

    fn signature(&self) -> Signature {
        match self {
            Solve => Signature::new(["a", "b"]),
            Eigh => Signature::new(["a"]).results(["values", "vectors"]),
            Svd => Signature::new(["a"]).results(["u", "s", "vh"]),
            _ => Signature::new(["a"]),
        }
        .at_any_magnitude()
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (batch, [rows, columns]) = (self.batch(inputs)?, split(inputs[0].shape()).1);
        let (short, dtype) = (
            rows.min(columns),
            options.dtype.filter(|own| own.is_float()).unwrap_or(result_dtype(inputs)),
        );
        let each: &[&[usize]] = match self {
            Det => &[&[]],
            Inv | Cholesky => &[&[rows, rows]],
            Solve => &[&inputs[1].shape()[inputs[1].shape().len().saturating_sub(2)..]],
            Eigh => &[&[rows], &[rows, rows]],
            Svd => &[&[rows, short], &[short], &[short, columns]],
        };
        Ok(each.iter().map(|own| ([&batch[..], own].concat(), dtype)).collect())
    }

    fn test_call(&self, call: &mut TestCall) {
        let side = |call: &mut TestCall| {
            [0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 8, 9, 17, 33, MAX_SIDE][call.pick(0..16)]
        };
        // A plain call's last extents are the matrix's, as far as they can be.
        let given = call.plain_shape.as_deref().map(|shape| {
            split(shape).1.map(|own| if (1..=MAX_SIDE).contains(&own) { own } else { 3 })
        });
        let [rows, mut columns] = given.unwrap_or_else(|| [side(call), side(call)]);
        if *self != Svd {
            columns = rows;
        }
        let mut room = (call.for_reference(MAX_TRIED) / (rows * columns).max(1)).max(1);
        let mut shape = call.shape(0).to_vec();
        shape.truncate(if given.is_some() { shape.len().saturating_sub(2).max(1) } else { 3 });
        for extent in &mut shape {
            *extent = room.min(*extent);
            room /= (*extent).max(1);
        }
        let sides = match call.pick(0..6) {
            0 => vec![rows],
            kind => [
                &shape[kind.saturating_sub(3).min(shape.len())..],
                &[rows, [1, 2, 4, 3, 70][kind - 1]],
            ]
            .concat(),
        };
        call.set_shape(1, sides);
        call.set_shape(0, [&shape[..], &[rows, columns]].concat());
        if call.dtype(0).is_float() && call.pick(0..4) > 0 {
            call.set_matrices(0);
        }
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let (batch, [rows, columns]) =
            (self.batch(call.inputs()).ok()?, split(call.input().shape()).1);
        let others = call.inputs().get(1).map_or(1, |sides| split(sides.shape()).1[1]);
        // Sides that round to one power of two may lie on either side of what registers hold.
        let class = Class::of(call)?.sized(rows, columns, others).batched(batch.iter().product());
        Some(if rows.max(columns).max(others) <= super::chain::MAX_HELD {
            class.tagged("tiny")
        } else {
            class
        })
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        reference::expect(*self, call, &self.batch(call.inputs()).unwrap_or_default(), inputs)
    }
}
