//! Reads an expression at positions that other steps compute. `take`, borders and a reshape that strides cannot express all do.
//!
//! Each array's place in its buffer follows from the positions and its strides. The buffer is read as tables that each fit a
//! binding. The source's own steps then run on what was read.

use super::joiner::Measure;
use super::tiling::room;
use super::{Input, Operand, Storage};
use crate::device::Capabilities;
use crate::dtype::DType::{self, *};
use crate::dtype::Scalar;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::link::{Shader, built_in};
use crate::program::Reference;
use crate::program::{Function, Node, Typing};
use smallvec::SmallVec;
use std::ops::Range;

static GATHER: Shader = built_in!("operand/gather");
static COORDINATES: Shader = built_in!("operand/coordinates");
static BORDERS: Shader = built_in!("operand/borders");
static SHADERS: [&Shader; 3] = [&GATHER, &COORDINATES, &BORDERS];

/// The position, and the place, of an index that is out of range.
pub(super) const NOWHERE: i128 = u64::MAX as i128;

/// A function of the shaders that turn indices into elements.
pub(super) const fn step(
    name: &'static str,
    arguments: &'static [DType],
    result: DType,
    own: Reference,
) -> Function {
    Function::fixed(name, (arguments, result), &SHADERS, own)
}

pub(super) static PLACE_OF: Function = step("place_of", &[U64, I64, U64], U64, |x, _| {
    let [position, stride, first] = [0, 1, 2].map(|at| x[at].to_integer());
    Scalar::Integer(if position == NOWHERE { NOWHERE } else { first + position * stride })
})
.costing(2);
/// [`PLACE_OF`] in an array that fits one table, where 32 bits are enough.
pub(super) static PLACE_ALONG: Function = step("place_along", &[U32, U32, U32], U32, |x, _| {
    Scalar::Integer(x[2].to_integer() + x[0].to_integer() * x[1].to_integer())
});
/// [`PLACE_ALONG`] with a stride of 1.
static PLACE_AFTER: Function = step("place_after", &[U32, U32], U32, |x, _| {
    Scalar::Integer(x[0].to_integer() + x[1].to_integer())
});
static QUAD_OF: Function =
    step("quad_of", &[U64], U64, |x, _| Scalar::Integer(x[0].to_integer() / 4));
static PLACE_IN_PIECE: Function = step("place_in_piece", &[U64, U64, U32], U32, |x, _| {
    let within = x[0].to_integer() - x[1].to_integer();
    Scalar::Integer(if (0..x[2].to_integer()).contains(&within) { within } else { -1 })
});
static OR_FILL: Function = Function::new("or_fill", 3, Typing::Select, &SHADERS, |x, _| {
    x[if x[0].to_bool() { 1 } else { 2 }]
})
.on_bits(true)
.choosing(true);

macro_rules! look_ups {
    ($($suffix:literal $dtype:ident)*) => {
        /// For each dtype, the element at a place of a table, or its last if the place is past its end.
        pub(super) static ELEMENTS: [Function; 13] =
            [$(step(concat!("element", $suffix), &[U32], $dtype, element).with_table($dtype).on_bits(true).costing(3)),*];
        /// For each dtype, the element at a place of a table, or else the second argument.
        static TAKES: [Function; 13] =
            [$(step(concat!("take", $suffix), &[U32, $dtype], $dtype, take).with_table($dtype).on_bits(true).costing(4)),*];
    };
}

look_ups! { "" Bool "" I8 "" I16 "" I32 "" I64 "" U8 "" U16 "" U32 "" U64 "_f16" F16 "_bf16" BF16 "" F32 "" F64 }

fn element(x: &[Scalar], _: DType) -> Scalar {
    x[(1 + x[0].to_integer() as usize).min(x.len() - 1)]
}

fn take(x: &[Scalar], _: DType) -> Scalar {
    x[2..].get(x[0].to_integer() as usize).copied().unwrap_or(x[1])
}

/// An expression under construction, which reads others at positions.
pub(crate) struct Gatherer<'a> {
    pub(crate) result: Input,
    pub(super) device: &'a Capabilities,
}

/// An expression that is ready to be read at any number of positions.
pub(super) struct Source {
    input: Input,
    /// One for each operand.
    readers: Vec<Reader>,
}

/// The nodes that all reads of one operand share.
struct Reader {
    /// The operand's place where each position is 0; or its value, if it has no `strides`.
    first: u32,
    /// For each position that the operand moves with, the number of that position, and the node of the stride. A stride of 1 in a table needs none.
    strides: SmallVec<[(usize, Option<u32>); 3]>,
    /// The node of the operand's table, if one holds all of it.
    table: Option<u32>,
}

impl<'a> Gatherer<'a> {
    /// Goes on from the steps of `start`, in an expression of `shape`.
    pub(crate) fn new(start: Input, shape: &[usize], device: &'a Capabilities) -> Self {
        Self { result: Input { shape: shape.into(), ..start }, device }
    }

    pub(crate) fn number(&mut self, value: impl Into<Scalar>, dtype: DType) -> u32 {
        self.result.push_input(Operand::number(value, dtype))
    }

    /// The node that applies `function`. There is only one for the same arguments.
    pub(crate) fn apply(
        &mut self,
        function: &'static Function,
        given: &[u32],
        compute: DType,
    ) -> u32 {
        let node = self.result.program.applying(function, given, compute);
        self.result.program.find_or_push(node)
    }

    /// The node that converts another to `dtype`.
    pub(crate) fn cast(&mut self, argument: u32, dtype: DType) -> u32 {
        let is_it = self.result.program.nodes[argument as usize].dtype() == dtype;
        if is_it { argument } else { self.result.program.push(Node::Cast { argument, dtype }) }
    }

    /// The node that is `value` where `keeps` is true, and elsewhere `fill`. Both have `dtype`.
    pub(crate) fn or_fill(&mut self, keeps: u32, [value, fill]: [u32; 2], dtype: DType) -> u32 {
        self.apply(&OR_FILL, &[keeps, value, fill], dtype)
    }

    /// The expression that ends in `root`, without the nodes that this does not need.
    pub(crate) fn finish(self, root: u32) -> Input {
        let mut input = Input { shape: self.result.shape.clone(), ..Input::empty() };
        input.append(&self.result, root);
        input
    }

    /// Gets `input`, which is not empty, ready to be read at positions along `axes`. `relaid` takes the layout of its first elements,
    /// which has an extent of 1 on those axes, and gives one that broadcasts to the result.
    pub(super) fn source(
        &mut self,
        mut input: Input,
        axes: &[usize],
        relaid: impl Fn(Layout) -> Result<Layout>,
    ) -> Result<Source> {
        input.round_to_its_dtype();
        let mut readers = Vec::new();
        for operand in &input.operands {
            let layout = operand.layout.broadcast_to(input.shape())?;
            let moves = axes.iter().map(|&axis| layout.strides()[axis]).enumerate();
            let moves = SmallVec::from_iter(moves.filter(|&(_, stride)| stride != 0));
            let firsts = axes.iter().fold(layout, |firsts, &axis| firsts.narrowed(axis));
            readers.push(self.reader(operand, relaid(firsts)?, moves)?);
        }
        Ok(Source { input, readers })
    }

    /// The reader of `operand`. `moves` has the number and the stride of each position that it moves with.
    fn reader(
        &mut self,
        operand: &Operand,
        firsts: Layout,
        moves: SmallVec<[(usize, isize); 3]>,
    ) -> Result<Reader> {
        if moves.is_empty() {
            let layout = match operand.layout.rank() {
                0 => operand.layout.clone(),
                _ => operand.layout.lone_element(firsts.rank()).unwrap_or(firsts),
            };
            let first = self.result.read(&operand.with_layout(layout));
            return Ok(Reader { first, strides: SmallVec::new(), table: None });
        }
        let (span, most) = (operand.layout.span(), room(operand, self.device).min(i32::MAX as u64));
        let fits = operand.is_stored() && span.len() as u64 <= most;
        let table = fits.then(|| self.table(operand, span.clone())).transpose()?;
        let (start, dtype) = if fits { (span.start, U32) } else { (0, I64) };
        let offset = firsts.offset() - start;
        let first = match firsts.len() {
            1 => self.number(offset as u64, U64),
            _ => self.result.read(&Operand::indices(firsts.starting_at(offset))),
        };
        let strides = moves.into_iter().map(|(at, stride)| {
            (
                at,
                (!fits || stride != 1)
                    .then(|| self.result.push_input(Measure::Stride.of(at, stride as i64, dtype))),
            )
        });
        Ok(Reader { first, strides: strides.collect(), table })
    }

    /// The node with the element of `source` at `positions`, which has a node for each of its axes. A position that is out of
    /// range gives any value, and reads nothing outside the source's arrays.
    pub(super) fn element(&mut self, source: &Source, positions: &[u32]) -> Result<u32> {
        self.copy(&source.input, |gatherer, at| {
            let (operand, Reader { first, strides, table }) =
                (&source.input.operands[at], &source.readers[at]);
            let (onward, dtype) =
                if table.is_some() { (&PLACE_ALONG, U32) } else { (&PLACE_OF, U64) };
            let place = strides.iter().fold(*first, |place, &(axis, stride)| match stride {
                Some(stride) => gatherer.apply(onward, &[positions[axis], stride, place], dtype),
                None => gatherer.apply(&PLACE_AFTER, &[positions[axis], place], dtype),
            });
            match *table {
                Some(table) => Ok(gatherer.apply(
                    of_dtype(&ELEMENTS, operand)?,
                    &[place, table],
                    operand.dtype,
                )),
                None if strides.is_empty() => Ok(place),
                None => gatherer.read_at(operand, place),
            }
        })
    }

    /// Copies in the steps of `source`, on the nodes that `read` makes for the operands at its positions. Returns the node of its result.
    pub(super) fn copy(
        &mut self,
        source: &Input,
        read: impl Fn(&mut Self, usize) -> Result<u32>,
    ) -> Result<u32> {
        let mut landed = Vec::new();
        for &node in &source.program.nodes {
            landed.push(match node {
                Node::Input { operand, .. } => read(self, operand as usize)?,
                step => self.result.program.push(step.renumbered(|old| landed[old as usize])),
            });
        }
        Ok(landed[landed.len() - 1])
    }

    /// The node with the element of `operand` at a 64-bit `place`, or with 0 if that is in no piece of it.
    pub(super) fn read_at(&mut self, operand: &Operand, place: u32) -> Result<u32> {
        match operand.storage {
            Storage::Index => return Ok(place),
            Storage::QuadIndex => return Ok(self.apply(&QUAD_OF, &[place], U64)),
            _ => {}
        }
        let (span, most) = (operand.layout.span(), room(operand, self.device) as usize);
        let (take, mut value) = (of_dtype(&TAKES, operand)?, self.number(0, operand.dtype));
        for start in span.clone().step_by(most) {
            let piece = start..span.end.min(start + most);
            let arguments =
                [place, self.number(start as u64, U64), self.number(piece.len() as u64, U32)];
            let (within, table) =
                (self.apply(&PLACE_IN_PIECE, &arguments, U32), self.table(operand, piece)?);
            value = self.result.program.apply(take, &[within, value, table], operand.dtype);
        }
        Ok(value)
    }

    /// The node of the table that is a `piece` of the operand's buffer.
    pub(super) fn table(&mut self, operand: &Operand, piece: Range<usize>) -> Result<u32> {
        let piece = operand.with_layout(Layout::dense(&[piece.len()])?.starting_at(piece.start));
        Ok(self.result.read(&piece.to_table().ok_or_else(unstored)?))
    }
}

/// The function among `look_ups` whose table has the dtype of `operand`.
pub(super) fn of_dtype(
    look_ups: &'static [Function],
    operand: &Operand,
) -> Result<&'static Function> {
    look_ups.iter().find(|own| own.table_dtype() == Some(operand.dtype)).ok_or_else(unstored)
}

fn unstored() -> Error {
    Error::invalid("take", "its source has no buffer yet")
}
