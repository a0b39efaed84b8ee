//! Takes elements by index, as steps of an expression.

use super::gatherer::{Gatherer, NOWHERE, PLACE_OF, step};
use super::{Input, Operand};
use crate::device::Capabilities;
use crate::dtype::DType::{self, *};
use crate::dtype::Scalar;
use crate::error::{Error, Result};
use crate::layout::{Layout, Shape, broadcast, check_shape, resolve_axis};
use crate::program::Function;

static POSITION_OF_SIGNED: Function = step("position_of_signed", &[I64, U64], U64, position);
static POSITION_OF_UNSIGNED: Function = step("position_of_unsigned", &[U64, U64], U64, position);
static IS_IN_RANGE: Function =
    step("is_in_range", &[U64], Bool, |x, _| (x[0].to_integer() != NOWHERE).into());
static SHORT_COORDINATE: Function =
    step("short_coordinate", &[U64, U64, U64], U64, coordinate).costing(20);
static LONG_COORDINATE: Function =
    step("long_coordinate", &[U64, U64, U64], U64, coordinate).costing(20).looping(128);

fn position(x: &[Scalar], _: DType) -> Scalar {
    let (index, extent) = (x[0].to_integer(), x[1].to_integer());
    let is_in_range = (-extent..extent).contains(&index);
    Scalar::Integer(if is_in_range { index.rem_euclid(extent) } else { NOWHERE })
}

fn coordinate(x: &[Scalar], _: DType) -> Scalar {
    Scalar::Integer(x[0].to_integer() / x[1].to_integer() % x[2].to_integer())
}

/// How the axes of the indices relate to those of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Indexing {
    /// Each picks a whole slice, and their axes replace the indexed one, as in NumPy's `take`.
    Slices,
    /// Each picks one element of its line, and the other axes broadcast, as in NumPy's `take_along_axis`.
    Elements,
}

impl Indexing {
    /// The name of its operation.
    pub fn name(self) -> &'static str {
        if self == Self::Slices { "take" } else { "take_along_axis" }
    }

    /// The shape of what `indices` take from `source`.
    ///
    /// # Errors
    /// The indices are not integers, or do not go with the source; or there is no such axis.
    pub fn shape(self, source: &[usize], indices: &Input, axis: usize) -> Result<Vec<usize>> {
        let (dtype, own) = (indices.dtype(), indices.shape());
        if dtype.is_float() || dtype == Bool {
            let cause = "indices must be integers; `cast` them, or `compress` by a mask";
            return Err(Error::unsupported(self.name(), dtype, cause));
        }
        resolve_axis(axis as isize, source.len())?;
        let mut shape = source.to_vec();
        if self == Self::Slices {
            shape.splice(axis..=axis, own.iter().copied());
            return check_shape(&shape).map(|()| shape);
        }
        shape[axis] = 1;
        let joined = broadcast(self.name(), &shape, own).ok().filter(|_| own.len() == source.len());
        joined.map(Shape::into_vec).ok_or_else(|| {
            let cause = format!(
                "indices of shape {own:?} must match shape {source:?} on every axis but {axis}"
            );
            Error::invalid(self.name(), cause)
        })
    }
}

/// What an index that is out of range gives.
#[derive(Clone, Copy)]
pub(crate) enum Outside {
    /// The index gives this value, or by default NaN or 0.
    Filled(Option<Scalar>),
    /// The index gives NaN or 0, and the call that computes the expression reports it.
    Reported,
}

impl Input {
    /// The elements at `indices` along `axis`, still as an expression. A negative index counts from the
    /// end. One that is out of range reads nothing, and gives `fill`: by default NaN, or 0 if that is no
    /// float. It is not reported.
    ///
    /// # Errors
    /// As for [`Indexing::shape`], or `fill` does not fit the dtype.
    pub fn take(
        self,
        indices: Self,
        (indexing, axis): (Indexing, usize),
        fill: Option<Scalar>,
        device: &Capabilities,
    ) -> Result<Self> {
        self.gather(indices, (indexing, axis), Outside::Filled(fill), device)
    }

    /// Each index as a u64 position on an axis of `extent`, or as the greatest u64 if it is out of range.
    pub(crate) fn positions(mut self, extent: usize) -> Self {
        self.push_position(Operand::number(extent as u64, U64));
        self
    }

    fn push_position(&mut self, extent: Operand) -> u32 {
        let is_signed = self.dtype().is_signed_integer();
        let of_index = if is_signed { &POSITION_OF_SIGNED } else { &POSITION_OF_UNSIGNED };
        let arguments = [self.last_node(), self.push_input(extent)];
        self.program.apply(of_index, &arguments, U64)
    }

    /// [`Self::take`], which may also ask for its indices to be checked.
    pub(crate) fn gather(
        self,
        mut indices: Self,
        (indexing, axis): (Indexing, usize),
        outside: Outside,
        device: &Capabilities,
    ) -> Result<Self> {
        let fill = if let Outside::Filled(fill) = outside { fill } else { None };
        let shape = indexing.shape(self.shape(), &indices, axis)?;
        let (dtype, source) = (self.dtype(), self);
        let default = if dtype.is_float() { f64::NAN } else { 0.0 };
        let fill = fill.unwrap_or(default.into()).fit(dtype)?;
        let rank = shape.len();
        // The axes that the result has in place of the indexed one.
        let own_axes = axis..rank - (source.shape().len() - axis - 1);

        if indexing == Indexing::Slices {
            indices = (own_axes.end..rank).try_fold(indices, |indices, _| indices.unsqueeze(-1))?;
        }

        let mut gatherer = Gatherer::new(indices, &shape, device);
        let extent = source.shape()[axis] as u64;
        let is_empty = source.shape().contains(&0);
        let mut bound = Operand::number(extent, U64);
        if is_empty && rank > 0 && !source.operands.iter().all(Operand::is_virtual) {
            // No operand of the source remains, and with only numbers the result would be virtual.
            bound = Operand::indices(Layout::dense(&[1])?.starting_at(extent as usize));
        }
        let mut position = gatherer.result.push_position(bound);
        if let Outside::Reported = outside {
            position = gatherer.result.push_mark(position, indexing);
        }
        let fill = gatherer.number(fill, dtype);
        // With no elements nothing is read, but without the indices the result would be virtual.
        let mut value = fill;
        if !is_empty {
            let source = gatherer.source(source, &[axis], |firsts| {
                let others = firsts.squeeze(axis as isize)?;
                own_axes.clone().try_fold(others, |firsts, at| firsts.unsqueeze(at as isize))
            })?;
            value = gatherer.element(&source, &[position])?;
        }
        let is_in_range = gatherer.apply(&IS_IN_RANGE, &[position], Bool);
        let result = gatherer.or_fill(is_in_range, [value, fill], dtype);
        Ok(gatherer.finish(result))
    }

    /// These elements in row-major order, with another `shape`. An operand whose strides cannot express that is gathered.
    pub(crate) fn reshaped(self, shape: &[usize], device: &Capabilities) -> Result<Self> {
        if let Ok(viewed) = self.clone().viewed(|layout| layout.reshape(shape)) {
            return Ok(viewed);
        }
        let mut gatherer = Gatherer::new(Self::empty(), shape, device);
        let result = gatherer.copy(&self, |gatherer, at| {
            let operand = &self.operands[at];
            let own = Self { shape: self.shape.clone(), ..operand.clone().into() };
            if let Ok(viewed) = own.viewed(|layout| layout.reshape(shape)) {
                return Ok(gatherer.result.append(&viewed, 0));
            }
            let layout = operand.layout.broadcast_to(&self.shape)?;
            if let Some(element) = gatherer.in_blocks(operand, &layout)? {
                return Ok(element);
            }
            let place = gatherer.row_major_place(&layout)?;
            gatherer.read_at(operand, place)
        })?;
        Ok(gatherer.finish(result))
    }
}

impl Gatherer<'_> {
    /// The node with the place that `layout` gives the element whose row-major index is that of the result's element.
    fn row_major_place(&mut self, layout: &Layout) -> Result<u32> {
        let index = self.result.push_input(Operand::counting(self.result.shape())?);
        let coordinate =
            if u32::try_from(layout.len()).is_ok() { &SHORT_COORDINATE } else { &LONG_COORDINATE };
        let (mut place, mut inner) = (self.number(layout.offset() as u64, U64), 1);
        for (&extent, &stride) in layout.shape().iter().zip(layout.strides()).rev() {
            if extent > 1 && stride != 0 {
                let arguments = [index, self.number(inner, U64), self.number(extent as u64, U64)];
                let position = self.apply(coordinate, &arguments, U64);
                let arguments = [position, self.number(stride as i64, I64), place];
                place = self.apply(&PLACE_OF, &arguments, U64);
            }
            inner *= extent as u64;
        }
        Ok(place)
    }
}
