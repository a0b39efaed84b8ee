//! Makes a histogram's edges on the device, and finds each element's bin among them.

use super::histogram::{GIVEN_EDGES, RANGE};
use crate::DType::{self, F32, F64, I64, U32, U64};
use crate::extend::functions::{AND, BIT_XOR, GREATER, LESS, MUL, SELECT, SUB};
use crate::extend::{
    AxisSet, Call, Encoder, Function, Input, Kernel, Launch, Operand, Options, Shader, Typing,
};
use crate::kinds::MASK;
use crate::link::built_in;
use crate::ops::common::{along_axis, binding_room, number, of, rounding_constants};
use crate::ops::order::format;
use crate::{Error, Result};

static EDGES: Shader = built_in!("counting/edges");
static GUIDE: Shader = built_in!("counting/guide");
static BINS: Shader = built_in!("counting/bins");
static SHADERS: [&Shader; 1] = [&BINS];

/// The cost of one edge, which takes up to four long divisions.
const EDGE_COST: u32 = 8000;
/// The cost of finding an edge's key, and its distance from the straight line that guesses the bins.
const GUIDE_COST: u32 = 100;

/// A function of `glsl/counting/bins.comp`. It runs only inside an algorithm, so its reference is never asked.
const fn step(name: &'static str, arguments: &'static [DType], result: DType) -> Function {
    let typing = Typing::Fixed { arguments, result };
    Function::new(name, arguments.len(), typing, &SHADERS, |_, _| 0.into())
}

static EDGES_BELOW: Function = step("edges_below", &[F32, U32, U32], U64).costing(4);

const fn search(name: &'static str, arguments: &'static [DType], passes: u32) -> Function {
    step(name, arguments, U32).with_table(U64).costing(8).looping(passes)
}
/// The search with no loop halves this many times.
const FEW_BITS: u32 = 9;
/// The searches for f32, for f64 and for the keys of 64-bit integers: among few bins, and among any number.
static SEARCHES: [[Function; 2]; 3] = [
    [search("bin_of_f32_among_few", &[F32, U64], 0), search("bin_of_f32", &[F32, U64], 32)],
    [search("bin_of_f64_among_few", &[F64, U64], 0), search("bin_of_f64", &[F64, U64], 32)],
    [search("bin_of_key_among_few", &[U64, U64], 0), search("bin_of_key", &[U64, U64], 32)],
];

/// f32 has room for this many evenly spaced edges around any range.
const MAX_BINS_IN_F32: usize = 1 << 22;

fn is_wide_integer(dtype: DType) -> bool {
    matches!(dtype, I64 | U64)
}

/// The position of the input that holds all the edges, if there is one. An input of two values is usually the ends of a
/// range to divide instead.
pub(super) fn given_edges(inputs: &[Input], options: &Options, bins: usize) -> Option<usize> {
    let is_exact = |at: usize| [at, 0].iter().all(|&at| is_wide_integer(inputs[at].dtype()));
    let are_edges = |&at: &usize| inputs[at].shape() != [2] || (bins == 1 && is_exact(at));
    options.position(GIVEN_EDGES).filter(are_edges)
}
/// The dtype of the edges. They stay integers where f64 would round both them and the elements.
pub(super) fn edge_dtype(inputs: &[Input], options: &Options, bins: usize) -> DType {
    let elements = inputs[0].dtype();
    match given_edges(inputs, options, bins).map(|at| inputs[at].dtype()) {
        Some(given) if is_wide_integer(given) && is_wide_integer(elements) => given,
        None if bins > MAX_BINS_IN_F32 => F64,
        _ if elements.is_float() => elements.arithmetic(),
        _ => F64,
    }
}

/// Stores the call's edges, and gives the bin of each element, which is past the last if it has none.
pub(super) fn bins_of(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<Input> {
    let (output, elements) = (&call.outputs()[1], call.input().dtype());
    let len = output.layout().len();
    let room = binding_room(call.device(), U64) as u64;
    Error::check_limit("a histogram's number of edges", len as u128, room)?;
    let dtype = edge_dtype(call.inputs(), call.options(), len - 1);
    let is_compared_as_is = is_wide_integer(elements) || elements.arithmetic() == dtype;
    let x = if is_compared_as_is { call.input().clone() } else { call.input().clone().cast(F64) };
    let launch_along_edges = |kernel: &Kernel, launch: Launch, encoder: &mut Encoder<'_>| {
        let groups = (len as u32).div_ceil(kernel.group_size()).min(call.device().max_groups());
        encoder.launch(kernel, launch.workgroups_per_line(groups))
    };
    let (edges, axes) = (encoder.temporary([len], dtype)?, along_axis(0, 1)?.axes);
    match given_edges(call.inputs(), call.options(), len - 1) {
        Some(at) => encoder.map_into(call.inputs()[at].clone(), &edges)?,
        None => {
            let (ends, is_found) = ends(call, &x, encoder)?;
            let held = if is_wide_integer(ends.dtype()) { ends.dtype() } else { F64 };
            let mut kernel = Kernel::linked(&EDGES)?.costing(EDGE_COST);
            let own = [("FOUND", is_found.into()), ("ENDS_FORMAT", format(held))];
            for (name, value) in own.into_iter().chain(rounding_constants(dtype)) {
                kernel = kernel.constant(name, value)?;
            }
            let launch = Launch::along(axes).read(ends, held).write(&edges, dtype);
            launch_along_edges(&kernel, launch, encoder)?;
        }
    }
    encoder.map_into(edges.clone().into(), output)?;

    let (keys, line, bounds) =
        (encoder.temporary([len], U64)?, encoder.temporary([2], F32)?, encoder.zeros([2], U32)?);
    let kernel = Kernel::linked(&GUIDE)?
        .costing(GUIDE_COST)
        .constant("FORMAT", format(dtype))?
        .constant("OF_INTEGERS", is_wide_integer(elements))?
        .constant("SIGNED", elements == I64)?;
    let launch =
        Launch::along(axes).read(edges, dtype).write(&keys, U64).write(&line, F32).atomic(&bounds);
    launch_along_edges(&kernel, launch, encoder)?;

    let at =
        x.clone().cast(F32).apply(&SUB, &[line.index(0, 0)?])?.apply(&MUL, &[line.index(0, 1)?])?;
    // Every float has a key, but an edge may lie above all integers.
    let (kind, reached) = match elements {
        I64 | U64 => (2, bounds.index(0, 1)?),
        _ => (usize::from(dtype == F64), Operand::number(len as u64, U32)),
    };
    let sign = Operand::number(1u64 << 63, U64);
    let x = if elements == I64 { x.cast(U64).apply(&BIT_XOR, &[sign])? } else { x };
    let below = at.apply(&EDGES_BELOW, &[bounds.index(0, 0)?, reached])?;
    Input::combined(&SEARCHES[kind][usize::from(len >= 1 << FEW_BITS)], [x, below, keys.into()])
}

/// The two ends of the range, and whether they were found among the elements `x`.
fn ends(call: &Call<'_>, x: &Input, encoder: &mut Encoder<'_>) -> Result<(Input, bool)> {
    if let Some(given) = call.named(GIVEN_EDGES) {
        return Ok((given.clone(), false));
    }
    let (range, is_empty) = (RANGE.of(call.options()), x.shape().contains(&0));
    if let Some([low, high]) = range.as_deref().or(is_empty.then_some(&[0.0, 1.0])) {
        let ends = [Operand::counting([2])?.into(), number(*high, F64), number(*low, F64)];
        return Ok((Input::combined(&SELECT, ends)?, false));
    }
    let beyond = |function, end: f64| of(function, [x, &number(end, x.dtype())]);
    let (mut is_finite, mut held) = (None, x.dtype());
    if held.is_float() {
        let bounded = [beyond(&GREATER, f64::NEG_INFINITY)?, beyond(&LESS, f64::INFINITY)?];
        (is_finite, held) = (Some((MASK, Input::combined(&AND, bounded)?)), F64);
    }
    let ends = encoder.temporary([2], held)?;
    let options = Options { dtype: Some(held), ..Options::over(AxisSet::all(x.shape().len())) };
    for (at, extreme) in [(0, "vkarray::min"), (1, "vkarray::max")] {
        let end = ends.index(0, at)?;
        encoder.apply_named(extreme, [x.clone()], is_finite.clone(), &options, &[end])?;
    }
    Ok((ends.into(), true))
}
