//! Cuts a convolution into pieces whose arrays each fit a binding, since kernels reach all of a source by one index.

use super::convolution::Convolution;
use crate::extend::{Call, Encoder, Input, Operand, Reason};
use crate::ops::common::{binding_room, span};
use crate::{DType, Result};
use std::ops::Range;

/// What an algorithm can take at once.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// The elements of one array.
    elements: usize,
    /// The results of one channel of one image.
    pub(super) pixels: usize,
    /// The side of the tiles, if the algorithm transforms its arrays into larger ones.
    pub(super) tile: Option<usize>,
}

/// An axis that a convolution can be cut along.
#[derive(Clone, Copy)]
enum Cut {
    Images,
    Groups,
    ResultChannels,
    Spatial(usize),
}

impl Room {
    /// The room of a kernel that reads and writes the arrays of `call` as they are.
    pub(super) fn new(convolution: &Convolution, call: &Call<'_>) -> Self {
        let widest = if convolution.dtype.size().max(call.output().dtype().size()) > 4 {
            DType::F64
        } else {
            DType::F32
        };
        // An invocation has at least one result, and a workgroup 64 invocations or as many results.
        let elements = binding_room(call.device(), widest)
            .min((call.device().max_groups() as usize).saturating_mul(64));
        Self { elements, pixels: usize::MAX, tile: None }
    }

    /// Fails unless a piece can have all that one result needs.
    pub(super) fn check(self, convolution: &Convolution) -> Result<(), Reason> {
        let reaches =
            convolution.windows.iter().map(|window| (window.taps - 1) * window.dilation + 1);
        let window = reaches.fold(convolution.channels()[0], usize::saturating_mul);
        if window.saturating_mul(if self.tile.is_some() { 16 } else { 1 }) <= self.elements {
            Ok(())
        } else {
            Err(Reason::new("one window spans more than a binding"))
        }
    }
}

impl Convolution {
    /// Has `record` do each piece. Its source is not empty, and has no element that lies beyond all its windows.
    pub(super) fn in_pieces(
        self,
        room: Room,
        encoder: &mut Encoder<'_>,
        record: &impl Fn(Self, &mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut own = self.trimmed()?;
        if let Some((cut, extent)) = own.needed_cut(room) {
            own.clone().part(cut, 0..extent / 2)?.in_pieces(room, encoder, record)?;
            return own.part(cut, extent / 2..extent)?.in_pieces(room, encoder, record);
        }
        if own.weights.shape().contains(&0) {
            return own.fill(encoder);
        }
        if own.source.shape().contains(&0) {
            // Only padding is read, which is still multiplied by each weight.
            let shape = Vec::from_iter(own.source.shape().iter().map(|&extent| extent.max(1)));
            own.source =
                Input::from(Operand::number(0, own.source.dtype())).broadcast_to(&shape)?;
        }
        for input in [&mut own.source, &mut own.weights] {
            let is_far = |operand: &Operand| {
                operand.layout().span().len() > binding_room(encoder.device(), operand.dtype())
            };
            if input.operands().iter().any(is_far) {
                *input = encoder.dense_copy(input.clone())?.into();
            }
        }
        record(own, encoder)
    }

    /// Cuts the source down to the part that the windows span.
    fn trimmed(mut self) -> Result<Self> {
        for (axis, window) in (2..).zip(&mut self.windows) {
            let extent = self.source.shape()[axis] as isize;
            let [start, end] = [window.first, window.end()].map(|at| at.clamp(0, extent));
            self.source = self.source.slice(axis as isize, start..end)?;
            window.first -= start;
        }
        Ok(self)
    }

    /// An axis to cut, with its extent, if the convolution is too large for `room`.
    fn needed_cut(&self, room: Room) -> Option<(Cut, usize)> {
        let (len, shape) =
            (|input: &Input| input.shape().iter().product::<usize>(), self.output.shape());
        let spatial =
            || (0..self.windows.len()).map(|axis| (Cut::Spatial(axis), self.windows[axis].results));
        let longest = spatial().max_by_key(|&(_, extent)| extent);
        let [images, groups, channels] = [
            (Cut::Images, self.images()),
            (Cut::Groups, self.groups()),
            (Cut::ResultChannels, self.channels()[1]),
        ]
        .map(Some);
        let [sources, weights, results] =
            room.tile.map_or([0; 3], |side| self.transformed_lengths(side));
        let candidates = if len(&self.source).max(sources) > room.elements {
            [images, groups, longest]
        } else if len(&self.weights).max(weights) > room.elements {
            [groups, channels, None]
        } else if results > room.elements {
            [images, longest, channels]
        } else if self.output.layout().span().len() > room.elements {
            let reach = |&axis: &usize| {
                (shape[axis] - 1) * self.output.layout().strides()[axis].unsigned_abs()
            };
            match (0..shape.len()).max_by_key(reach)? {
                0 => [images, None, None],
                1 => [groups, channels, None],
                axis => [spatial().nth(axis - 2), None, None],
            }
        } else {
            [longest.filter(|_| self.pixels() > room.pixels), None, None]
        };
        candidates.into_iter().flatten().find(|&(_, extent)| extent > 1)
    }

    /// The convolution of the results in a `range` along `cut`. Channels are cut only within the one group.
    fn part(mut self, cut: Cut, range: Range<usize>) -> Result<Self> {
        let times = |each: usize| span(each * range.start..each * range.end);
        let (axis, results) = match cut {
            Cut::Images => {
                self.source = self.source.slice(0, times(1))?;
                (0, times(1))
            }
            Cut::Groups => {
                let [sources, results] = self.channels();
                (self.source, self.weights) =
                    (self.source.slice(1, times(sources))?, self.weights.slice(0, times(1))?);
                (1, times(results))
            }
            Cut::ResultChannels => {
                self.weights = self.weights.slice(1, times(1))?;
                (1, times(1))
            }
            Cut::Spatial(axis) => {
                let window = &mut self.windows[axis];
                (window.first, window.results) =
                    (window.first + (range.start * window.step) as isize, range.len());
                (axis as isize + 2, times(1))
            }
        };
        if axis == 1 {
            self.bias = self.bias.map(|bias| bias.slice(0, results.clone())).transpose()?;
        }
        Ok(Self { output: self.output.slice(axis, results)?, ..self })
    }
}
