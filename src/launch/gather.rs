//! Takes elements by index, as steps of an expression.
//!
//! An index becomes a position on its axis, and then for each array a place in its buffer. The buffer is
//! read as tables that each fit a binding. The source's own steps then run on what was read.

use super::tiling::room;
use super::{Input, Operand, Storage};
use crate::device::Capabilities;
use crate::dtype::DType::{self, *};
use crate::dtype::Scalar;
use crate::error::{Error, Result};
use crate::layout::{Layout, Shape, broadcast, check_shape, resolve_axis};
use crate::link::{Shader, built_in};
use crate::program::{Function, Node, Typing};
use std::ops::Range;

static GATHER: Shader = built_in!("operand/gather");
static COORDINATES: Shader = built_in!("operand/coordinates");
static SHADERS: [&Shader; 2] = [&GATHER, &COORDINATES];

/// The position, and the place, of an index that is out of range.
const NOWHERE: i128 = u64::MAX as i128;

/// The places of a padded array stay below this, so that 32 bits hold them.
const MAX_PADDED: usize = 1 << 30;

const fn step(
    name: &'static str,
    arguments: &'static [DType],
    result: DType,
    reference: fn(&[Scalar], DType) -> Scalar,
) -> Function {
    Function::new(name, arguments.len(), Typing::Fixed { arguments, result }, &SHADERS, reference)
}

static POSITION_OF_SIGNED: Function = step("position_of_signed", &[I64, U64], U64, position);
static POSITION_OF_UNSIGNED: Function = step("position_of_unsigned", &[U64, U64], U64, position);
static IS_IN_RANGE: Function =
    step("is_in_range", &[U64], Bool, |x, _| (x[0].to_integer() != NOWHERE).into());
static PLACE_OF: Function = step("place_of", &[U64, I64, U64], U64, |x, _| {
    let [position, stride, first] = [0, 1, 2].map(|at| x[at].to_integer());
    Scalar::Integer(if position == NOWHERE { NOWHERE } else { first + position * stride })
})
.costing(2);
static QUAD_OF: Function =
    step("quad_of", &[U64], U64, |x, _| Scalar::Integer(x[0].to_integer() / 4));
static PLACE_IN_PIECE: Function = step("place_in_piece", &[U64, U64, U32], U32, |x, _| {
    let within = x[0].to_integer() - x[1].to_integer();
    Scalar::Integer(if (0..x[2].to_integer()).contains(&within) { within } else { -1 })
});
static PLACE_IN_WHOLE: Function = step("place_in_whole", &[U64, U32, U32], U32, |x, _| {
    let [position, stride, first] = [0, 1, 2].map(|at| x[at].to_integer());
    Scalar::Integer(if position == NOWHERE { -1 } else { first + position * stride })
});
static MOVED_BACK: Function = step("moved_back", &[U64, U64], U64, |x, _| {
    Scalar::Integer((x[0].to_integer() - x[1].to_integer()) & NOWHERE)
});
static IS_BETWEEN: Function = step("is_between", &[U32, U32, U32], Bool, |x, _| {
    (0..x[2].to_integer()).contains(&(x[0].to_integer() - x[1].to_integer())).into()
});
static SHORT_COORDINATE: Function =
    step("short_coordinate", &[U64, U64, U64], U64, coordinate).costing(20);
static LONG_COORDINATE: Function =
    step("long_coordinate", &[U64, U64, U64], U64, coordinate).costing(20).looping(128);
static OR_FILL: Function = Function::new("or_fill", 3, Typing::Select, &SHADERS, |x, _| {
    x[if x[0].to_bool() { 1 } else { 2 }]
})
.on_bits(true)
.choosing(true);

macro_rules! takes {
    ($($name:literal $dtype:ident)*) => {
        [$(step($name, &[U32, $dtype], $dtype, take).with_table($dtype).on_bits(true).costing(4)),*]
    };
}

/// The element at a place of a table, or else the second argument.
static TAKES: [Function; 13] = takes! {
    "take" Bool "take" I8 "take" I16 "take" I32 "take" I64 "take" U8 "take" U16 "take" U32 "take" U64
    "take_f16" F16 "take_bf16" BF16 "take" F32 "take" F64
};

fn position(x: &[Scalar], _: DType) -> Scalar {
    let (index, extent) = (x[0].to_integer(), x[1].to_integer());
    let is_in_range = (-extent..extent).contains(&index);
    Scalar::Integer(if is_in_range { index.rem_euclid(extent) } else { NOWHERE })
}

fn coordinate(x: &[Scalar], _: DType) -> Scalar {
    Scalar::Integer(x[0].to_integer() / x[1].to_integer() % x[2].to_integer())
}

fn take(x: &[Scalar], _: DType) -> Scalar {
    x[2..].get(x[0].to_integer() as usize).copied().unwrap_or(x[1])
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

/// Builds the expression that reads the gathered elements.
struct Gathering<'a> {
    result: Input,
    device: &'a Capabilities,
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
        let mut source = self;
        source.round_to_its_dtype();
        let default = if source.dtype().is_float() { f64::NAN } else { 0.0 };
        let fill =
            Operand::number(fill.unwrap_or(default.into()).fit(source.dtype())?, source.dtype());
        let rank = shape.len();
        // The axes that the result has in place of the indexed one.
        let own_axes = axis..rank - (source.shape().len() - axis - 1);

        if indexing == Indexing::Slices {
            indices = (own_axes.end..rank).try_fold(indices, |indices, _| indices.unsqueeze(-1))?;
        }

        let mut gathering = Gathering { result: Self { shape: shape.into(), ..indices }, device };
        let extent = source.shape()[axis] as u64;
        let is_empty = source.shape().contains(&0);
        let mut bound = Operand::number(extent, U64);
        if is_empty && rank > 0 && !source.operands.iter().all(Operand::is_virtual) {
            // No operand of the source remains, and with only numbers the result would be virtual.
            bound = Operand::indices(Layout::dense(&[1])?.starting_at(extent as usize));
        }
        let mut position = gathering.result.push_position(bound);
        if let Outside::Reported = outside {
            position = gathering.result.push_mark(position, indexing);
        }
        if is_empty {
            // Nothing is read, but without the indices the result would be virtual.
            let unread = gathering.result.push_input(fill.clone());
            gathering.fill_outside(position, unread, fill);
            return Ok(gathering.result);
        }
        // If the source is just an array, its look-up gives the fill itself, which saves a step.
        let varies = |only: &Operand| only.buffer().is_some() && only.layout.strides()[axis] != 0;
        let is_plain = extent > 1 && source.as_operand().is_some_and(varies);
        let value = gathering.copy(&source, |gathering, operand| {
            let layout = operand.layout.broadcast_to(source.shape())?;
            let firsts = layout.index(axis as isize, 0)?;
            let firsts =
                own_axes.clone().try_fold(firsts, |firsts, at| firsts.unsqueeze(at as isize))?;
            let outside = if is_plain { fill.clone() } else { Operand::number(0, operand.dtype) };
            gathering.read(operand, (firsts, layout.strides()[axis]), position, outside)
        })?;
        if !is_plain {
            gathering.fill_outside(position, value, fill);
        }
        Ok(gathering.result)
    }

    /// These elements along `axis`, with `fill` for `before` places ahead of them and for `after` places behind. Unlike with a `take`, each
    /// array's place is a sum of strides, also if it has been padded already. It is `None` unless each array fits one table.
    pub(crate) fn padded(
        &self,
        axis: usize,
        [before, after]: [usize; 2],
        fill: Scalar,
        device: &Capabilities,
    ) -> Result<Option<Self>> {
        let (own, mut source) = (self.shape[axis], self.clone());
        let extent = before + own + after;
        let fits = |operand: &Operand| match operand.storage {
            Storage::Buffer(_) => operand.layout.span().len() as u64 <= room(operand, device),
            Storage::QuadIndex => false,
            _ => true,
        };
        let reach = |operand: &Operand| operand.layout.span().len().saturating_mul(extent);
        let is_near = |operand: &Operand| reach(operand) / own < MAX_PADDED;
        if self.shape.contains(&0)
            || extent > MAX_PADDED
            || !self.operands.iter().all(|own| fits(own) && is_near(own))
        {
            return Ok(None);
        }
        source.round_to_its_dtype();
        let mut gathering =
            Gathering { result: Self { shape: self.shape.clone(), ..Self::empty() }, device };
        gathering.result.shape[axis] = extent;
        let value = gathering.copy(&source, |gathering, operand| {
            let (span, stride) =
                (operand.layout.span(), operand.layout.broadcast_stride(axis, self.shape.len()));
            if stride == 0 {
                let lacks_axis = operand.layout.rank() + axis < self.shape.len();
                let once = |layout: Layout| {
                    layout.extended(operand.layout.rank() + axis - self.shape.len(), 1)
                };
                let layout =
                    if lacks_axis { operand.layout.clone() } else { once(operand.layout.clone()) };
                return Ok(gathering.result.push_input(operand.with_layout(layout)));
            }
            // No place may be negative, so all are moved on by as much as the lower side reaches back, and the expression undoes that.
            let lead = stride.unsigned_abs() * if stride > 0 { before } else { after };
            let layout = operand.layout.broadcast_to(&self.shape)?.extended(axis, extent);
            let first = (layout.offset() + lead).wrapping_add_signed(-stride * before as isize);
            if operand.buffer().is_none() {
                let moved =
                    gathering.result.push_input(operand.with_layout(layout.starting_at(first)));
                let arguments = [moved, gathering.number(lead as u64, U64)];
                return Ok(gathering.apply(&MOVED_BACK, &arguments, U64));
            }
            let moved = gathering
                .result
                .push_input(Operand::indices(layout.starting_at(first - span.start)));
            let arguments = [moved, gathering.number(lead as u64, U64)];
            let (within, outside) =
                (gathering.apply(&MOVED_BACK, &arguments, U64), gathering.number(0, operand.dtype));
            gathering.look_up(operand, span, within, outside)
        })?;
        let line = (axis + 1..self.shape.len())
            .try_fold(Layout::dense(&[extent])?, |line, _| line.unsqueeze(-1))?;
        let position = gathering.result.push_input(Operand::indices(line));
        let arguments =
            [position, gathering.number(before as u64, U32), gathering.number(own as u64, U32)];
        let arguments = [
            gathering.apply(&IS_BETWEEN, &arguments, Bool),
            value,
            gathering.number(fill.fit(self.dtype())?, self.dtype()),
        ];
        gathering.apply(&OR_FILL, &arguments, self.dtype());
        Ok(Some(gathering.result))
    }

    /// These elements in row-major order, with another `shape`. An operand whose strides cannot express that is gathered.
    pub(crate) fn reshaped(self, shape: &[usize], device: &Capabilities) -> Result<Self> {
        if let Ok(viewed) = self.clone().viewed(|layout| layout.reshape(shape)) {
            return Ok(viewed);
        }
        let mut gathering =
            Gathering { result: Self { shape: shape.into(), ..Self::empty() }, device };
        gathering.copy(&self, |gathering, operand| {
            let own = Self { shape: self.shape.clone(), ..operand.clone().into() };
            if let Ok(viewed) = own.viewed(|layout| layout.reshape(shape)) {
                return Ok(gathering.result.append(&viewed, 0));
            }
            let place = gathering.row_major_place(&operand.layout.broadcast_to(&self.shape)?)?;
            gathering.read_at(operand, place, Operand::number(0, operand.dtype))
        })?;
        Ok(gathering.result)
    }
}

impl Gathering<'_> {
    /// Copies in the steps of `source`, on the nodes that `read` makes for its operands. Returns the node of its result.
    fn copy(
        &mut self,
        source: &Input,
        read: impl Fn(&mut Self, &Operand) -> Result<u32>,
    ) -> Result<u32> {
        let mut landed = Vec::new();
        for &node in &source.program.nodes {
            landed.push(match node {
                Node::Input { operand, .. } => read(self, &source.operands[operand as usize])?,
                step => self.result.program.push(step.renumbered(|old| landed[old as usize])),
            });
        }
        Ok(landed[landed.len() - 1])
    }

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

    /// Ends the expression with the node `value`, or with `fill` where `position` is out of range.
    fn fill_outside(&mut self, position: u32, value: u32, fill: Operand) {
        let (is_in_range, dtype) = (self.apply(&IS_IN_RANGE, &[position], Bool), fill.dtype);
        let arguments = [is_in_range, value, self.result.push_input(fill)];
        self.apply(&OR_FILL, &arguments, dtype);
    }

    /// The node with the element of `operand` that is `position` strides on from `firsts`.
    fn read(
        &mut self,
        operand: &Operand,
        (firsts, stride): (Layout, isize),
        position: u32,
        outside: Operand,
    ) -> Result<u32> {
        if stride == 0 {
            let is_repeated = operand.layout.rank() > 0;
            return Ok(self.result.push_input(if is_repeated {
                operand.with_layout(operand.layout.lone_element(firsts.rank()).unwrap_or(firsts))
            } else {
                operand.clone()
            }));
        }
        let span = operand.layout.span();
        if operand.is_stored()
            && span.len() <= (room(operand, self.device) as usize).min(i32::MAX as usize)
        {
            let (value, offset) = (self.result.push_input(outside), firsts.offset() - span.start);
            let first = self.first_places(firsts.starting_at(offset));
            let arguments = [position, self.number(stride as i64, U32), first];
            let within = self.apply(&PLACE_IN_WHOLE, &arguments, U32);
            return self.look_up(operand, span, within, value);
        }
        let arguments = [position, self.number(stride as i64, I64), self.first_places(firsts)];
        let place = self.apply(&PLACE_OF, &arguments, U64);
        self.read_at(operand, place, outside)
    }

    /// The node with the element of `operand` at `place`, or with `outside` if that is in no piece of it.
    fn read_at(&mut self, operand: &Operand, place: u32, outside: Operand) -> Result<u32> {
        match operand.storage {
            Storage::Index => return Ok(place),
            Storage::QuadIndex => return Ok(self.apply(&QUAD_OF, &[place], U64)),
            _ => {}
        }
        let (span, most) = (operand.layout.span(), room(operand, self.device) as usize);
        let mut value = self.result.push_input(outside);
        for start in span.clone().step_by(most) {
            let piece = start..span.end.min(start + most);
            let arguments =
                [place, self.number(start as u64, U64), self.number(piece.len() as u64, U32)];
            let within = self.apply(&PLACE_IN_PIECE, &arguments, U32);
            value = self.look_up(operand, piece, within, value)?;
        }
        Ok(value)
    }

    fn first_places(&mut self, firsts: Layout) -> u32 {
        if firsts.len() == 1 {
            self.number(firsts.offset() as u64, U64)
        } else {
            self.result.push_input(Operand::indices(firsts))
        }
    }

    /// The node with the element at `within` a `piece` of the operand's buffer, or else with `other`.
    fn look_up(
        &mut self,
        operand: &Operand,
        piece: Range<usize>,
        within: u32,
        other: u32,
    ) -> Result<u32> {
        let unstored = || Error::invalid("take", "its source has no buffer yet");
        let has_dtype = |take: &&Function| take.table_dtype() == Some(operand.dtype);
        let take = TAKES.iter().find(has_dtype).ok_or_else(unstored)?;
        let piece = operand.with_layout(Layout::dense(&[piece.len()])?.starting_at(piece.start));
        let table = self.result.push_input(piece.to_table().ok_or_else(unstored)?);
        Ok(self.apply(take, &[within, other, table], operand.dtype))
    }

    fn number(&mut self, value: impl Into<Scalar>, dtype: DType) -> u32 {
        self.result.push_input(Operand::number(value, dtype))
    }

    fn apply(&mut self, function: &'static Function, given: &[u32], compute: DType) -> u32 {
        self.result.program.apply(function, given, compute)
    }
}
