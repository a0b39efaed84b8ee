//! Composes views: what was computed into one view of a buffer can be computed as another view of it sees the elements.

use super::{Layout, Shape, Strides};
use crate::short_sort::sort_short;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// An axis of the view that was written, with the stride of each operand along it.
struct Written {
    extent: usize,
    stride: usize,
    of_operands: Strides,
}

impl Layout {
    /// Whether both layouts give every element the same place, when they are broadcast to `rank` axes of one shape.
    pub(crate) fn has_same_places(&self, other: &Self, rank: usize) -> bool {
        let agree = |axis| self.broadcast_stride(axis, rank) == other.broadcast_stride(axis, rank);
        self.offset == other.offset && (0..rank).all(agree)
    }

    /// Suppose that each element of the nested view `whole` comes from the elements of `operands` at its own indices. This gives the
    /// layouts that those have for the elements of `self`, which is another view of that buffer, and is not empty.
    ///
    /// It is `None` if `self` reaches outside `whole`, or no strides can express the result.
    pub(crate) fn composed(&self, whole: &Self, operands: &[&Self]) -> Option<Vec<Self>> {
        let mut offsets: Strides = operands.iter().map(|own| own.offset as isize).collect();
        let written = whole.written_axes(operands, &mut offsets);
        // A distance in the buffer, as the steps that it takes along each written axis.
        let digits = |mut distance: usize| {
            let mut digits = Shape::new();
            for axis in &written {
                digits.push(distance / axis.stride);
                distance %= axis.stride;
            }
            (distance == 0).then_some(digits)
        };
        let moved = |digits: &Shape, operand: usize| -> isize {
            written
                .iter()
                .zip(digits)
                .map(|(axis, &by)| by as isize * axis.of_operands[operand])
                .sum()
        };

        let first = digits(self.offset.checked_sub(whole.span().start)?)?;
        let (mut least, mut greatest) = (first.clone(), first.clone());
        let mut steps = SmallVec::<[Shape; 4]>::new();
        for (extent, stride) in self.axes() {
            let step = digits(if extent == 1 { 0 } else { stride.unsigned_abs() })?;
            for (at, &by) in step.iter().enumerate() {
                if stride < 0 {
                    least[at] = least[at].checked_sub(by * (extent - 1))?;
                } else {
                    greatest[at] += by * (extent - 1);
                }
            }
            steps.push(step);
        }
        if written.iter().zip(&greatest).any(|(axis, &last)| last >= axis.extent) {
            return None;
        }

        let compose = |(operand, own): (usize, &&Self)| {
            if own.rank() == 0 {
                return (*own).clone();
            }
            let mut layout = Self {
                offset: (offsets[operand] + moved(&first, operand)) as usize,
                ..self.clone()
            };
            for (axis, step) in steps.iter().enumerate() {
                let stride = moved(step, operand) * self.strides[axis].signum();
                // With an extent of 1 in place of a stride of 0, the operand is not taken for virtual.
                (layout.shape[axis], layout.strides[axis]) =
                    if stride == 0 { (1, 1) } else { (self.shape[axis], stride) };
            }
            layout
        };
        Some(operands.iter().enumerate().map(compose).collect())
    }

    /// The axes of several elements, slowest first, each turned to run forwards, and merged where every operand allows. Turning an axis moves
    /// the `offsets` of the operands.
    fn written_axes(&self, operands: &[&Self], offsets: &mut [isize]) -> SmallVec<[Written; 4]> {
        let mut axes = SmallVec::<[Written; 4]>::new();
        for (axis, (extent, stride)) in
            self.axes().enumerate().filter(|(_, (extent, _))| *extent > 1)
        {
            let along = operands
                .iter()
                .map(|own| own.broadcast_stride(axis, self.rank()) * stride.signum());
            let of_operands: Strides = along.collect();
            if stride < 0 {
                offsets
                    .iter_mut()
                    .zip(&of_operands)
                    .for_each(|(offset, own)| *offset -= own * (extent as isize - 1));
            }
            axes.push(Written { extent, stride: stride.unsigned_abs(), of_operands });
        }
        sort_short(&mut axes, |axis| Reverse(axis.stride));
        axes.dedup_by(|fast, slow| {
            let follows = |(slow, own): (&isize, &isize)| *slow == own * fast.extent as isize;
            let merges = slow.stride == fast.stride * fast.extent
                && slow.of_operands.iter().zip(&fast.of_operands).all(follows);
            if merges {
                (slow.extent, slow.stride) = (slow.extent * fast.extent, fast.stride);
                slow.of_operands = std::mem::take(&mut fast.of_operands);
            }
            merges
        });
        axes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Slice;

    fn random_view(rng: &mut fastrand::Rng, mut view: Layout, may_repeat: bool) -> Layout {
        for _ in 0..rng.usize(..4) {
            let axis = rng.isize(0..view.rank() as isize);
            let changed = match rng.u8(..4 + u8::from(may_repeat)) {
                0 => view.slice(axis, Slice::from(rng.isize(0..2)..).step(rng.isize(1..3))),
                1 => view.slice(axis, Slice::from(..).step(-1)),
                2 => Ok(view.transpose()),
                3 => view.reshape(&[2, view.len() / 2]),
                _ => view.windows(axis, 2, 1),
            };
            view = changed.ok().filter(|changed| !changed.is_empty()).unwrap_or(view);
        }
        view
    }

    #[test]
    fn a_composed_layout_reads_what_each_element_was_made_of() {
        let (mut rng, mut composed) = (fastrand::Rng::with_seed(11), 0);
        for _ in 0..20_000 {
            let whole = random_view(&mut rng, Layout::dense(&[4, 3, 6]).unwrap(), false);
            let start = if rng.bool() { whole.clone() } else { Layout::dense(&[12, 6]).unwrap() };
            let view = random_view(&mut rng, start, true);
            let extents =
                whole.shape().iter().rev().map(|&extent| if rng.u8(..4) == 0 { 1 } else { extent });
            let operand =
                Layout::dense(&extents.collect::<Vec<_>>()).unwrap().transpose().starting_at(5);
            let Some(layouts) = view.composed(&whole, &[&operand]) else { continue };
            let sources = operand.broadcast_to(whole.shape()).unwrap();
            let source =
                |place| sources.place(whole.places().position(|own| own == place).unwrap());
            let found = layouts[0].broadcast_to(view.shape()).unwrap();
            assert!(view.places().map(source).eq(found.places()), "{view:?} of {whole:?}");
            composed += 1;
        }
        assert!((10_000..19_000).contains(&composed), "{composed}");
    }
}
