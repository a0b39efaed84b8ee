//! What a sort reads and writes, as the slots of `glsl/order/moves.glsl`.

use super::sort::Sorting;
use super::tuning::MAX_FUSED_WORK;
use crate::extend::{AxisSet, Call, Encoder, Input, Launch, Operand};
use crate::ops::common::{along, axis, binding_room, in_lines, room_along, span};
use crate::{Capabilities, DType, Result};
use std::ops::Range;
/// With this many bindings, a kernel has room for expressions of two arrays.
const AMPLE_BINDINGS: u32 = 12;

/// The array that keys or values go to, and the dtype that the kernel holds them in.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) operand: Operand,
    pub(super) dtype: DType,
}

/// One array that a sort reorders. A sort has a move for its keys, and then one for its values if it has any.
#[derive(Clone)]
pub(super) struct Move {
    pub(super) source: Input,
    /// `None` for keys that are only read, as in `argsort`.
    pub(super) target: Option<Target>,
}

/// Each element's position along `axis` of `shape`, as u32.
pub(super) fn positions(shape: &[usize], axis: usize) -> Result<Input> {
    along(axis, shape[axis], shape.len())?.cast(DType::U32).broadcast_to(shape)
}

/// Runs `sort` on the moves of a call. An input that is costly to compute, and an array whose stride makes a line
/// overflow a binding, go through a temporary.
pub(super) fn staged(
    sorting: Sorting,
    call: &Call<'_>,
    encoder: &mut Encoder<'_>,
    sort: impl FnOnce(Vec<Move>, &mut Encoder<'_>) -> Result<()>,
) -> Result<()> {
    let (shape, axes, axis) = (call.input().shape(), call.options().axes, axis(call.options()));
    let device = call.device();
    let is_spread = |operand: &Operand| {
        let dense_room = shape[axis].min(binding_room(device, operand.dtype()));
        room_along(device, operand, shape, axis) < dense_room
    };
    // A sort reads its inputs twice, so only cheap expressions stay fused.
    let mut readable = |input: &Input| -> Result<Input> {
        let most = if device.max_bindings() < AMPLE_BINDINGS { 1 } else { 2 };
        let is_cheap =
            input.bindings() <= most && input.loop_passes() == 0 && input.work() <= MAX_FUSED_WORK;
        if is_cheap && !input.operands().iter().any(is_spread) {
            return Ok(input.clone());
        }
        let stored = in_lines(encoder, shape, axes, input.dtype())?;
        encoder.map_into(input.clone(), &stored)?;
        Ok(stored.into())
    };
    let sources = match sorting {
        Sorting::Elements => vec![readable(call.input())?],
        Sorting::Positions => vec![readable(call.input())?, positions(shape, axis)?],
        Sorting::Pairs => vec![readable(call.input())?, readable(&call.inputs()[1])?],
    };
    let mut moves: Vec<_> = sources.into_iter().map(Move::reading).collect();
    let mut copies = Vec::new();
    let written = moves.iter_mut().skip(usize::from(sorting == Sorting::Positions));
    for (moved, output) in written.zip(call.outputs()) {
        let mut operand = output.clone();
        if is_spread(output) {
            operand = in_lines(encoder, shape, axes, output.dtype())?;
            copies.push((operand.clone(), output));
        }
        moved.target = Some(Target { operand, dtype: moved.source.dtype() });
    }
    sort(moves, encoder)?;
    copies.into_iter().try_for_each(|(stored, output)| encoder.map_into(stored.into(), output))
}

/// A launch with the four slots of `moves`: the sources of keys and of values, and then their targets. A slot that is
/// not used is a carry of no values, which has no binding.
pub(super) fn slots(moves: &[Move], axes: AxisSet, in_quads: bool) -> Launch {
    let read = if in_quads { Launch::read_quads } else { Launch::read };
    let mut launch = Launch::along(axes);
    for at in 0..2 {
        launch = match moves.get(at) {
            Some(Move { source, .. }) => read(launch, source.clone(), source.dtype()),
            None => launch.carry(0),
        };
    }
    (0..2).fold(launch, |launch, at| match moves.get(at).and_then(|moved| moved.target.as_ref()) {
        Some(Target { operand, dtype }) => launch.write(operand, *dtype),
        None => launch.carry(0),
    })
}

impl Move {
    pub(super) fn reading(source: Input) -> Self {
        Self { source, target: None }
    }

    pub(super) fn is_in_place(&self) -> bool {
        let both = self.source.as_operand().zip(self.target.as_ref());
        both.is_some_and(|(source, target)| source.is_same_view(&target.operand))
    }

    /// The move from one range of `axis` in the source to another in the target.
    pub(super) fn part(&self, axis: usize, from: &Range<usize>, to: &Range<usize>) -> Result<Self> {
        let mut target = self.target.clone();
        if let Some(Target { operand, .. }) = &mut target {
            *operand = operand.slice(axis as isize, span(to.clone()))?;
        }
        Ok(Self { source: self.source.clone().slice(axis as isize, span(from.clone()))?, target })
    }

    /// How many elements of a line fit a binding, in each of the move's arrays.
    pub(super) fn room(&self, device: &Capabilities, axis: usize) -> usize {
        let target = self.target.iter().map(|target| &target.operand);
        let room = |operand| room_along(device, operand, self.source.shape(), axis);
        self.source.operands().iter().chain(target).map(room).min().unwrap_or(usize::MAX)
    }
}
