//! What a sort reads and writes, as the slots of `glsl/order/moves.glsl`.

use super::sort::Sorting;
use crate::DType::{self, U32};
use crate::extend::{AxisSet, Call, Encoder, Input, Launch, Operand};
use crate::ops::common::{along, axis, binding_room, in_lines, room_along, span};
use crate::{Capabilities, Result};
use std::ops::Range;

/// With this many bindings, a kernel has room for expressions of two arrays.
const AMPLE_BINDINGS: u32 = 12;

/// Where keys or values go, and the dtype that a kernel has them in.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) operand: Operand,
    pub(super) dtype: DType,
}

#[derive(Clone)]
pub(super) struct Moves {
    pub(super) keys: Input,
    pub(super) values: Option<Input>,
    pub(super) moved_keys: Option<Target>,
    pub(super) moved_values: Option<Target>,
}

/// Has `sort` make the moves of a call. What a kernel cannot reach well goes through a temporary.
pub(super) fn staged(
    sorting: Sorting,
    call: &Call<'_>,
    encoder: &mut Encoder<'_>,
    sort: impl FnOnce(Moves, &mut Encoder<'_>) -> Result<()>,
) -> Result<()> {
    let (shape, axes, axis) = (call.input().shape(), call.options().axes, axis(call.options()));
    let device = call.device();
    let is_spread = |operand: &Operand| {
        room_along(device, operand, shape, axis)
            < shape[axis].min(binding_room(device, operand.dtype()))
    };
    // It is read twice.
    let mut readable = |input: &Input| -> Result<Input> {
        let arrays = input.operands().iter().filter(|operand| operand.is_stored()).count();
        let most = if device.max_bindings() < AMPLE_BINDINGS { 1 } else { 2 };
        if arrays <= most && input.loop_passes() == 0 && !input.operands().iter().any(is_spread) {
            return Ok(input.clone());
        }
        let stored = in_lines(encoder, shape, axes, input.dtype())?;
        encoder.map_into(input.clone(), &stored)?;
        Ok(stored.into())
    };
    let keys = readable(call.input())?;
    let gives_positions = sorting == Sorting::Positions;
    let values = match sorting {
        Sorting::Elements => None,
        Sorting::Positions => {
            Some(along(axis, shape[axis], shape.len())?.cast(U32).broadcast_to(shape)?)
        }
        Sorting::Pairs => Some(readable(&call.inputs()[1])?),
    };
    let mut targets = Vec::new();
    let sources = [&keys].into_iter().chain(&values).skip(gives_positions.into());
    for (output, source) in call.outputs().iter().zip(sources) {
        let operand = if is_spread(output) {
            in_lines(encoder, shape, axes, output.dtype())?
        } else {
            output.clone()
        };
        targets.push(Target { operand, dtype: source.dtype() });
    }
    let moved_keys = targets.first().filter(|_| !gives_positions).cloned();
    let moved_values = values.as_ref().and(targets.last()).cloned();
    sort(Moves { keys, values, moved_keys, moved_values }, encoder)?;
    let mut aside = targets.into_iter().zip(call.outputs()).filter(|(_, output)| is_spread(output));
    aside.try_for_each(|(target, output)| encoder.map_into(target.operand.into(), output))
}

impl Moves {
    pub(super) fn keys_only(&self) -> Self {
        Self { values: None, moved_values: None, ..self.clone() }
    }

    /// Those that come from one range of `axis`, and go to another.
    pub(super) fn between(
        &self,
        axis: usize,
        from: Range<usize>,
        to: Range<usize>,
    ) -> Result<Self> {
        let source = |input: &Input| input.clone().slice(axis as isize, span(from.clone()));
        let target = |Target { operand, dtype }: &Target| {
            operand
                .slice(axis as isize, span(to.clone()))
                .map(|operand| Target { operand, dtype: *dtype })
        };
        Ok(Self {
            keys: source(&self.keys)?,
            values: self.values.as_ref().map(source).transpose()?,
            moved_keys: self.moved_keys.as_ref().map(target).transpose()?,
            moved_values: self.moved_values.as_ref().map(target).transpose()?,
        })
    }

    /// How much of a line fits a binding, for every operand.
    pub(super) fn room(&self, device: &Capabilities, axis: usize) -> usize {
        let sources = [&self.keys].into_iter().chain(&self.values).flat_map(Input::operands);
        let targets =
            self.moved_keys.iter().chain(&self.moved_values).map(|target| &target.operand);
        let rooms = sources
            .chain(targets)
            .map(|operand| room_along(device, operand, self.keys.shape(), axis));
        rooms.min().unwrap_or(usize::MAX)
    }

    /// A carry of no values is an empty slot.
    pub(super) fn launch(&self, axes: AxisSet, in_quads: bool) -> Launch {
        let read = if in_quads { Launch::read_quads } else { Launch::read };
        let launch = read(Launch::along(axes), self.keys.clone(), self.keys.dtype());
        let launch = match &self.values {
            Some(values) => read(launch, values.clone(), values.dtype()),
            None => launch.carry(0),
        };
        [&self.moved_keys, &self.moved_values].into_iter().fold(launch, |launch, target| {
            match target {
                Some(Target { operand, dtype }) => launch.write(operand, *dtype),
                None => launch.carry(0),
            }
        })
    }
}
