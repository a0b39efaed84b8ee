//! Launches `glsl/indexing/scatter.comp`, which finds for each place what the values that arrive there come to.

use super::scatter::Combine;
use crate::DType::{I64, U32, U64};
use crate::extend::functions::{ADD, MUL};
use crate::extend::{Encoder, Input, Kernel, Launch, Operand, Shader};
use crate::link::built_in;
use crate::ops::common::{along, number, resized, span, words};
use crate::{Axes, Capabilities, DeviceKind, Result, Slice};
use std::ops::Range;

pub(super) static SHADER: Shader = built_in!("indexing/scatter");

/// The values that one workgroup takes, on a GPU and on a CPU.
const STRETCHES: [usize; 2] = [1 << 9, 1 << 14];
const MAX_PIECE: usize = 1 << 24;

/// The values of `PASS` in the shader.
#[derive(Clone, Copy)]
enum Pass {
    Adds,
    RanksHighWord,
    RanksLowWord,
    NamesWinner,
}

/// The values of a scatter, and the places that they go to.
pub(super) struct Tally<'a> {
    /// The indices. They are not empty, and have the shape of `places` on every axis but `axis`.
    pub(super) indices: Input,
    /// The values, which have the shape of the indices unless they replace.
    pub(super) values: &'a Input,
    pub(super) axis: usize,
    pub(super) places: Vec<usize>,
    pub(super) combine: Combine,
}

impl Tally<'_> {
    /// The sum at each place, as u32 or u64.
    pub(super) fn sums(&self, encoder: &mut Encoder<'_>) -> Result<Input> {
        let words = self.run(encoder, &[Pass::Adds], self.value_words())?;
        let [low, high] = &words[..] else { return Ok(words[0].clone()) };
        let high = Input::combined(&MUL, [high.clone().cast(U64), number(1u64 << 32, U64)])?;
        Input::combined(&ADD, [low.clone().cast(U64), high])
    }

    /// At each place, as u32: one more than the index along the axis of the value that wins, or 0 if none came.
    pub(super) fn winners(&self, encoder: &mut Encoder<'_>) -> Result<Input> {
        let words = self.value_words();
        let passes =
            [&[Pass::RanksHighWord, Pass::RanksLowWord][..words], &[Pass::NamesWinner]].concat();
        Ok(self.run(encoder, &passes, words + 1)?.swap_remove(words))
    }

    fn value_words(&self) -> usize {
        if self.combine == Combine::Replace { 0 } else { self.values.dtype().size().div_ceil(4) }
    }

    /// Gives each of the `words` that a place has, as an array of the places' shape.
    fn run(&self, encoder: &mut Encoder<'_>, passes: &[Pass], words: usize) -> Result<Vec<Input>> {
        let (places, device): (usize, _) = (self.places.iter().product(), encoder.device());
        let tallies = encoder.zeros([places.saturating_mul(words)], U32)?;
        // Half a binding at a time, which leaves room for its alignment.
        let most = (device.max_binding_range() / 2 / (4 * words as u64)).max(1) as usize;
        for first in (0..places).step_by(most) {
            let count = most.min(places - first);
            let piece = tallies.slice(0, span(first * words..(first + count) * words))?;
            for &pass in passes {
                let launch = self.launch(&piece, first..first + count, device)?;
                encoder.launch(&self.specialised(pass)?, launch)?;
            }
        }
        let word = |at| tallies.slice(0, Slice::from(at as isize..).step(words as isize));
        (0..words).map(|at| Ok(word(at)?.reshape(&self.places)?.into())).collect()
    }

    fn specialised(&self, pass: Pass) -> Result<Kernel> {
        let (dtype, ranks) =
            (self.values.dtype(), matches!(self.combine, Combine::Min | Combine::Max));
        let is_innermost = self.places[self.axis + 1..].iter().all(|&extent| extent == 1);
        Kernel::linked(&SHADER)?
            .constant("PASS", pass as u32)?
            .constant("UNIT_STRIDE", is_innermost)?
            .constant("VALUE_WORDS", self.value_words() as u32)?
            .constant("SIGNED_INDICES", self.indices.dtype().is_signed_integer())?
            .constant("LEAST", self.combine == Combine::Min)?
            .constant("SIGNED", ranks && dtype.is_signed_integer())?
            .constant("FLOAT", ranks && dtype.is_float())
    }

    /// The launch that tallies the places in `own`, whose words are `piece`.
    fn launch(&self, piece: &Operand, own: Range<usize>, device: &Capabilities) -> Result<Launch> {
        let (shape, axis) = (self.indices.shape(), self.axis);
        let places = Operand::counting(&self.places)?;
        let wide = [self.places[axis], places.layout().strides()[axis] as usize, own.start];
        let mut params = wide.map(|x| words(x as u64)).concat();
        params.push(own.len() as u32);
        let index_dtype = if self.indices.dtype().is_signed_integer() { I64 } else { U64 };
        let values = if self.value_words() == 0 { number(0, U32) } else { self.values.clone() };
        let (dtype, len) = (values.dtype().arithmetic(), shape.iter().product::<usize>());
        let stretch = STRETCHES[usize::from(device.kind() == DeviceKind::Cpu)];
        let groups = (len.min(MAX_PIECE).div_ceil(stretch) as u32).min(device.max_groups());
        Ok(Launch::along(Axes::from(..).resolve(shape.len())?)
            .read(self.indices.clone(), index_dtype)
            .read(values.broadcast_to(shape)?, dtype)
            .read(places.slice(axis as isize, ..1)?.broadcast_to(shape)?, U64)
            .read(along(axis, shape[axis], shape.len())?.broadcast_to(shape)?, U32)
            .atomic(&piece.reshape(resized(&vec![1; shape.len()], 0, piece.layout().len()))?)
            .params(&params)
            .workgroups_per_line(groups)
            .pieces(MAX_PIECE))
    }
}
