//! Reads an expression anywhere, with a [`Padding`] beyond the ends of its axes, as steps of an expression.

use super::gatherer::{Gatherer, Source, step};
use super::joiner::Measure;
use super::{Input, Operand};
use crate::device::Capabilities;
use crate::dtype::DType::{self, Bool, I32, U32};
use crate::dtype::Scalar;
use crate::error::Result;
use crate::layout::{Layout, Padding, Shape};
use crate::program::Function;
use smallvec::SmallVec;

/// The longest axis that can have a border. An index is a signed word, and a mirrored axis repeats after twice its length.
pub(crate) const MAX_BORDERED: usize = 1 << 30;

/// The position of `index + by` on an axis of `extent`, for each padding but a constant, in the order of [`Padding::number`].
static FOLDS: [Function; 4] = [
    step("fold_edge", &[I32; 3], I32, |x, _| folded(Padding::Edge, x)),
    step("fold_reflect", &[I32; 3], I32, |x, _| folded(Padding::Reflect, x)).costing(2),
    step("fold_symmetric", &[I32; 3], I32, |x, _| folded(Padding::Symmetric, x)).costing(2),
    step("fold_wrap", &[I32; 3], I32, |x, _| folded(Padding::Wrap, x)).costing(2),
];
static STAYS_INSIDE: Function = step("stays_inside", &[Bool, I32, I32, U32], Bool, |x, _| {
    (x[0].to_bool() && (0..x[3].to_integer()).contains(&(x[1].to_integer() + x[2].to_integer())))
        .into()
});

fn folded(padding: Padding, x: &[Scalar]) -> Scalar {
    let at = x[0].to_integer() + x[1].to_integer();
    (padding.source(at, x[2].to_integer() as usize).unwrap_or(0) as u64).into()
}

/// An expression with a border along some axes, which a [`Gatherer`] can read.
pub(crate) struct Bordered {
    /// `None` if the expression is empty, so that only its border can be read.
    source: Option<Source>,
    /// The node with the extent of each of those axes.
    extents: SmallVec<[u32; 3]>,
    fold: &'static Function,
    /// The nodes of `true` and of the constant, if the border is one.
    fill: Option<[u32; 2]>,
    dtype: DType,
}

impl Gatherer<'_> {
    /// Gives `input` a border along `axes`, none of which is longer than [`MAX_BORDERED`]. `relaid` takes the layout of its first
    /// elements, which has an extent of 1 on those axes, and gives one that broadcasts to the result.
    pub(crate) fn bordered(
        &mut self,
        input: &Input,
        (axes, padding): (&[usize], Padding),
        relaid: impl Fn(Layout) -> Result<Layout>,
    ) -> Result<Bordered> {
        let (shape, dtype) = (input.shape(), input.dtype());
        let value = match padding {
            Padding::Constant(value) => Some(value.fit(dtype)?),
            _ => shape.contains(&0).then_some(0.into()),
        };
        Ok(Bordered {
            source: (!shape.contains(&0))
                .then(|| self.source(input.clone(), axes, relaid))
                .transpose()?,
            extents: axes
                .iter()
                .map(|&axis| {
                    self.result.push_input(Measure::Extent.of(axis, shape[axis] as i64, I32))
                })
                .collect(),
            fold: &FOLDS[padding.number().saturating_sub(1) as usize],
            fill: value.map(|value| [self.number(true, Bool), self.number(value, dtype)]),
            dtype,
        })
    }

    /// The node with the element of `bordered` at the sums of `indices`, which has two nodes of i32 for each axis. Under a border that
    /// repeats, each sum must be [near](Padding::is_near) its axis.
    pub(crate) fn neighbour(&mut self, bordered: &Bordered, indices: &[[u32; 2]]) -> Result<u32> {
        let axes = || indices.iter().zip(&bordered.extents);
        let positions: SmallVec<[_; 3]> = axes()
            .map(|(&[index, by], &extent)| self.apply(bordered.fold, &[index, by, extent], I32))
            .collect();
        let value =
            bordered.source.as_ref().map(|source| self.element(source, &positions)).transpose()?;
        let Some([always, fill]) = bordered.fill else { return Ok(value.unwrap_or_default()) };
        let is_inside = axes().fold(always, |so_far, (&[index, by], &extent)| {
            self.apply(&STAYS_INSIDE, &[so_far, index, by, extent], Bool)
        });
        Ok(self.or_fill(is_inside, [value.unwrap_or(fill), fill], bordered.dtype))
    }
}

/// A run of indices along an axis, which may reach beyond its ends.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub(crate) axis: usize,
    pub(crate) first: isize,
    pub(crate) length: usize,
}

impl Input {
    /// The elements in these `stretches`, which lie along different axes. Each is [near](Padding::is_near) its axis, and neither is
    /// longer than [`MAX_BORDERED`].
    pub(crate) fn stretched(
        &self,
        stretches: &[Stretch],
        padding: Padding,
        device: &Capabilities,
    ) -> Result<Self> {
        let mut shape = Shape::from_slice(self.shape());
        stretches.iter().for_each(|own| shape[own.axis] = own.length);
        let (mut gatherer, mut indices) =
            (Gatherer::new(Self::empty(), &shape, device), Vec::new());
        for &Stretch { axis, first, length } in stretches {
            let mut line = Shape::from_elem(1, shape.len());
            line[axis] = length;
            indices.push([
                gatherer.result.read(&Operand::counting(line)?),
                gatherer.result.push_input(Measure::Start.of(axis, first as i64, I32)),
            ]);
        }
        let axes = Vec::from_iter(stretches.iter().map(|own| own.axis));
        let bordered = gatherer.bordered(self, (&axes, padding), Ok)?;
        let element = gatherer.neighbour(&bordered, &indices)?;
        Ok(gatherer.finish(element))
    }
}
