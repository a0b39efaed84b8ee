//! Lets the rule of a reduction differentiate it over ranges, which may overlap.
//!
//! The rule is shown a problem with one more axis: the ranges lie on the call's axis, and the elements on the next. Each line then has a single range, and
//! all that the rule computes stays an expression. Its products are added up within the ranges for a tangent, and across them for a cotangent.

use crate::array::{Array, Expr, Reduce};
use crate::dtype::DType::I64;
use crate::error::Result;
use crate::launch::Accuracy;

/// The longest range of the first class, and how many times as long those of each further class may be.
const FIRST_CLASS: usize = 256;
const CLASS_RATIO: usize = 64;
/// The ranges that may hold an element are found for a block of elements at once. A class's longest range has this many blocks.
const BLOCKS: usize = 16;

/// The ranges of one call.
#[derive(Clone, Debug)]
pub(super) struct Ranges {
    /// The starts and the ends, as i64 within the axis. They have the elements' rank, and any order that `classes` has.
    bounds: [Expr; 2],
    axis: usize,
    /// The elements' shape, broadcast with the ranges.
    shape: Vec<usize>,
    max_total: usize,
    /// For a backward pass: the ranges in the order of their classes and then of their starts.
    sorted: Option<Sorted>,
}

#[derive(Clone, Debug)]
struct Sorted {
    /// The index that each range had.
    order: Array,
    /// The starts, and the furthest end so far, as vectors that rise. Each line and each class of lengths has a stretch of numbers to itself.
    starts: Array,
    reaches: Array,
}

impl Ranges {
    /// The ranges `given` to a call, on `axis` of elements of shape `elements`. `results` is the shape of its results.
    pub(super) fn new(
        given: [Expr; 2],
        (elements, axis): (&[usize], usize),
        results: &[usize],
        max_total: usize,
    ) -> Result<Self> {
        let mut shape = results[..elements.len()].to_vec();
        shape[axis] = elements[axis];
        let mut own = given[0].shape()?.to_vec();
        if let [count] = own[..] {
            own = Vec::from_iter((0..shape.len()).map(|at| if at == axis { count } else { 1 }));
        }
        // A u64 that is too large for an i64 must stay past the axis.
        let fitting = |bound: Expr| {
            if bound.dtype() == Ok(crate::DType::U64) { bound.minimum(i64::MAX) } else { bound }
        };
        let bounds =
            given.map(|bound| fitting(bound).cast(I64).clamp(0, shape[axis] as i64).reshape(&own));
        Ok(Self { bounds, axis, shape, max_total, sorted: None })
    }

    /// The longest range of each class.
    fn classes(&self) -> impl Iterator<Item = usize> {
        let length = self.shape[self.axis];
        std::iter::successors(Some(FIRST_CLASS), move |&own| {
            (own < length).then(|| own.saturating_mul(CLASS_RATIO))
        })
    }

    /// The first of the numbers that each line has in [`Sorted`], and those of one class.
    fn stretches(&self) -> Result<(Expr, i64)> {
        let (mut lines, of_class) =
            (self.bounds[0].shape()?.to_vec(), self.shape[self.axis] as i64 + 1);
        lines[self.axis] = 1;
        Ok((self.bounds[0].context()?.indices(&lines).cast(I64), of_class))
    }

    /// These ranges, sorted for [`Self::across`].
    pub(super) fn sorted(mut self) -> Result<Self> {
        let ([start, end], axis, (line, of_class)) =
            (&self.bounds, self.axis as isize, self.stretches()?);
        // The empty ranges are a class of their own, the last.
        let (length, classes) = (end - start, self.classes().count() as i64);
        let class = self.classes().fold(length.less(1).cast(I64) * classes, |class, longest| {
            class + length.greater(longest as i64).cast(I64)
        });
        let first = ((line * (classes + 1) + class) * of_class).eval()?;
        let order = (&first + start).argsort(axis)?;
        let in_order = |own: &Expr| own.take_along_axis_or(axis, &order, 0).eval();
        let (first, start, end) = (in_order(&first.into())?, in_order(start)?, in_order(end)?);
        let lines_first =
            Vec::from_iter((0..self.shape.len() as isize).filter(|&at| at != axis).chain([axis]));
        let flat = |own: Expr| own.permute(&lines_first).reshape([order.len()]).eval();
        let (starts, reaches) =
            (flat(&first + &start)?, flat((&first + &end).cummax(axis)?.into())?);
        (self.bounds, self.sorted) =
            ([start.into(), end.into()], Some(Sorted { order, starts, reaches }));
        Ok(self)
    }

    /// `values`, which broadcast to the elements, as the rule sees them.
    pub(super) fn of_elements(&self, values: &Expr) -> Expr {
        let later = self.shape.len() - self.axis;
        if values.shape().is_ok_and(|own| own.len() > later) {
            values.unsqueeze(-1 - later as isize)
        } else {
            values.clone()
        }
    }

    /// `values`, which have one for each result, as the rule sees them.
    pub(super) fn of_results(&self, values: Expr) -> Expr {
        let axis = self.axis as isize;
        self.sorted
            .as_ref()
            .map_or_else(
                || values.clone(),
                |sorted| values.take_along_axis_or(axis, &sorted.order, 0),
            )
            .unsqueeze(axis + 1)
    }

    /// The shape of the problem that the rule sees.
    pub(super) fn lifted_shape(&self) -> Result<Vec<usize>> {
        let mut shape = self.shape.clone();
        shape.insert(self.axis, self.bounds[0].shape()?[self.axis]);
        Ok(shape)
    }

    /// The shape of the elements, broadcast with the ranges.
    pub(super) fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn lifted_bounds(&self) -> [Expr; 2] {
        self.bounds.each_ref().map(|bound| bound.unsqueeze(self.axis as isize + 1))
    }

    /// `reduce` with these ranges, for the problem that the rule sees.
    pub(super) fn within(&self, reduce: Reduce) -> Reduce {
        let [start, end] = self.lifted_bounds();
        reduce.within(start, end).max_total(self.max_total)
    }

    /// For each element, the sum of the rule's `products` over the ranges that hold it.
    ///
    /// That is a sum over ranges too: among ranges that are sorted by their starts, those which reach an element lie together. Others lie among them, so only
    /// ranges of similar lengths are taken at a time, which bounds the waste.
    pub(super) fn across(&self, products: &Expr, accuracy: Accuracy) -> Result<Expr> {
        let (gpu, axis, lifted) = (products.context()?, self.axis as isize, self.lifted_shape()?);
        let (count, length, (line, of_class)) =
            (lifted[self.axis], self.shape[self.axis], self.stretches()?);
        let outputs = self
            .shape
            .iter()
            .enumerate()
            .map(|(at, &extent)| if at == self.axis { count } else { extent })
            .product::<usize>();
        let along = |extent: usize| {
            gpu.indices(&Vec::from_iter(
                (self.axis..self.shape.len()).map(|at| if at == self.axis { extent } else { 1 }),
            ))
            .cast(I64)
        };
        let ([start, end], place) = (self.lifted_bounds(), along(length));
        let over = Reduce::over(axis)
            .mask(place.greater_equal(start).and(place.less(end)))
            .accuracy(accuracy);

        let (mut total, mut shortest, classes) = (None::<Expr>, 0, self.classes().count() as i64);
        for ((class, longest), sorted) in (0..).zip(self.classes()).zip(self.sorted.iter().cycle())
        {
            let block = longest / BLOCKS;
            let base = (&line * (classes + 1) + class) * of_class;
            let first = &base + along(length.div_ceil(block)) * block as i64;
            let last = (&first + block as i64 - 1).minimum(base + length as i64);
            let of_elements = |all: &Array, places: Expr| -> Result<Expr> {
                let found = (all.count_at_most(places)? - &line * count as i64).eval()?;
                Ok(found
                    .take_or(axis, along(length).reshape([length]).floor_div(block as i64), 0)
                    .unsqueeze(axis))
            };
            let most = outputs
                .min(self.max_total.checked_div(shortest).unwrap_or(outputs))
                .saturating_mul(length.min(longest + 2 * block));
            let ranges = over
                .clone()
                .within(of_elements(&sorted.reaches, first)?, of_elements(&sorted.starts, last)?)
                .max_total(most);
            let share = Expr::from(products.stretched(&lifted).sum(ranges)?.squeeze(axis)?);
            (total, shortest) = (Some(total.map_or(share.clone(), |total| total + share)), longest);
        }
        Ok(total.unwrap_or_else(|| 0.into()))
    }
}

impl Array {
    /// How many elements of this rising vector are at most each of `values`.
    fn count_at_most(&self, values: Expr) -> Result<Array> {
        self.context()
            .request("vkarray::searchsorted")
            .operand(self)
            .operand(values)
            .parameter("side", "right")
            .run()
    }
}
