//! `searchsorted`, as element functions that search a table.

use super::keys::{format, in_order};
use crate::DType::{self, F64, I64, U32, U64};
use crate::extend::functions::ADD;
use crate::extend::{
    Call, Class, Estimate, Function, Input, Operand, Options, Parameter, Shader, Signature,
    TestCall, Typing,
};
use crate::link::built_in;
use crate::ops::common::{moving, number, ranges, room_along, span};
use crate::ops::definition::{Definition, Results};
use crate::registry::{Param, enum_words};
use crate::{Capabilities, Error, Registry, Result, Scalar};
use std::cmp::Ordering;

static SEARCH: Shader = built_in!("order/search");
static SHADERS: [&Shader; 1] = [&SEARCH];

/// Where a value goes among the elements that equal it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SearchSide {
    /// Before them.
    #[default]
    Left,
    /// After them.
    Right,
}

/// The bit of a search's settings that says [`SearchSide::Right`], as `glsl/order/search.comp` reads it.
const COUNTS_EQUALS: u64 = 1 << 63;
/// The longest table that one search takes. It makes a loop pass for each bit of the length.
const MAX_PIECE: usize = 1 << 30;
const PASSES: u32 = 32;

const fn search(name: &'static str, arguments: &'static [DType], table: DType) -> Function {
    let reference =
        |x: &[Scalar], _| position(x[0], &x[2..], x[1].to_integer() as u64 >= COUNTS_EQUALS).into();
    Function::new(name, 2, Typing::Fixed { arguments, result: U32 }, &SHADERS, reference)
        .with_table(table)
        .costing(60)
        .looping(PASSES)
}

macro_rules! searches {
    ($($table:ident)*) => {
        [$((DType::$table, [
            search("count_before_f64", &[F64, U64], DType::$table),
            search("count_before_i64", &[I64, U64], DType::$table),
            search("count_before_u64", &[U64, U64], DType::$table),
        ])),*]
    };
}

/// For each dtype of table, the searches for floats, for signed integers, and for all other values.
static SEARCHES: [(DType, [Function; 3]); 13] =
    searches!(Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64);

enum_words!(SearchSide: Left "left", Right "right");

pub(super) static SIDE: Param<SearchSide> =
    Param::new(|| Parameter::word("side", SearchSide::WORDS).default(SearchSide::Left));

/// How many elements of `sorted` are below `value`, or equal to it if it `counts_equals`.
fn position(value: Scalar, sorted: &[Scalar], counts_equals: bool) -> u64 {
    let is_before = if counts_equals { Ordering::is_le } else { Ordering::is_lt };
    sorted.partition_point(|&own| is_before(in_order(own, value))) as u64
}
/// Where each of `values` would go in the stored array `sorted`, as i64.
pub(in crate::ops) fn positions_in(
    sorted: &Operand,
    values: Input,
    side: SearchSide,
    device: &Capabilities,
) -> Result<Input> {
    let (len, dtype) = (length(sorted.shape())?, sorted.dtype());
    let values = match values.as_number().map(|value| as_element(value, dtype)) {
        Some(Scalar::Float(value)) => number(value, F64).broadcast_to(values.shape())?,
        _ => values,
    };
    let own = values.dtype();
    let kind = if own.is_float() { 0 } else { 2 - usize::from(own.is_signed_integer()) };
    let unknown = || Error::invalid("searchsorted", format!("it has no search for {dtype}"));
    let search = &SEARCHES.iter().find(|(table, _)| *table == dtype).ok_or_else(unknown)?.1[kind];
    let most = room_along(device, sorted, &[len], 0).min(MAX_PIECE);
    let mut positions = number(0, I64).broadcast_to(values.shape())?;
    let flags =
        u64::from(format(dtype)) << 32 | if side == SearchSide::Right { COUNTS_EQUALS } else { 0 };
    for range in ranges(len, most) {
        let settings = number(range.len() as u64 | flags, U64);
        let piece = sorted.slice(0, span(range))?;
        let within = Input::combined(search, [values.clone().cast(own), settings, piece.into()])?;
        positions = Input::combined(&ADD, [positions, within])?;
    }
    Ok(positions)
}

/// As in a comparison, a number within the range of a float dtype stands for the nearest element.
fn as_element(number: Scalar, dtype: DType) -> Scalar {
    let nearest = number.cast(dtype);
    if dtype.is_float() && nearest.to_f64().is_finite() { nearest } else { number }
}

fn length(shape: &[usize]) -> Result<usize> {
    let cause = || format!("the sorted array must be a vector, and has shape {shape:?}");
    if let &[len] = shape { Ok(len) } else { Err(Error::invalid("searchsorted", cause())) }
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["sorted", "values"]).results(["positions"]);
    let signature = signature.parameter(&SIDE).with_index_dtype();
    let general = Definition::new("searchsorted", signature, results, references);
    registry.add_operation(Definition { test_call, class, ..general })?;
    let binary = moving("binary").digest(SEARCH.digest()).record(|call, encoder| {
        let sorted = match call.input().as_operand().filter(|operand| operand.is_stored()) {
            Some(stored) => stored.clone(),
            None => encoder.dense_copy(call.input().clone())?,
        };
        let (values, side) = (call.inputs()[1].clone(), SIDE.of(call.options()));
        encoder.map_into(positions_in(&sorted, values, side, call.device())?, call.output())
    });
    registry.add_algorithm("searchsorted", binary)
}

fn results(inputs: &[Input], options: &Options) -> Results {
    Ok(vec![(inputs[1].shape().to_vec(), options.index_dtype(length(inputs[0].shape())?)?)])
}

fn test_call(call: &mut TestCall) {
    call.set_shape(0, [call.shape(0).iter().copied().max().unwrap_or(1)]);
    call.set_sorted(0);
}

fn class(call: &Call<'_>) -> Option<Class> {
    Some(Class::of(call)?.sized(call.output().layout().len(), call.input().shape()[0], 1))
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let sorted: Vec<_> = inputs[0].iter().map(Estimate::value).collect();
    if !sorted.is_sorted_by(|&a, &b| in_order(a, b).is_le()) {
        // Any position from 0 to the length will do.
        let middle = sorted.len() as f64 / 2.0;
        return vec![vec![Estimate::within(middle, middle); inputs[1].len()]];
    }
    let (dtype, is_number) = (call.input().dtype(), call.inputs()[1].as_number().is_some());
    let counts_equals = SIDE.of(call.options()) == SearchSide::Right;
    let expect = |value: Scalar| {
        let value = if is_number { as_element(value, dtype) } else { value };
        Estimate::exact(position(value, &sorted, counts_equals))
    };
    vec![inputs[1].iter().map(Estimate::value).map(expect).collect()]
}
