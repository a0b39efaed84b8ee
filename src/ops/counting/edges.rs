//! Makes a histogram's edges on the device, and finds each element's bin among them.

use crate::DType::{self, F32, F64, U32, U64};
use crate::extend::functions::{AND, GREATER, LESS, MUL, SELECT, SUB};
use crate::extend::{
    Call, Encoder, Function, Input, Kernel, Launch, Operand, Options, Shader, Typing,
};
use crate::link::built_in;
use crate::ops::common::{along_axis, binding_room, number, rounding_constants};
use crate::{Axes, Error, Result, Scalar};

static EDGES: Shader = built_in!("counting/edges");
static GUIDE: Shader = built_in!("counting/guide");
static BINS: Shader = built_in!("counting/bins");
static SHADERS: [&Shader; 1] = [&BINS];

/// Of an edge: two long divisions.
const EDGE_COST: u32 = 4000;

/// These steps are inside an algorithm, where no reference reaches them.
fn unreached(_: &[Scalar], _: DType) -> Scalar {
    0.into()
}

static EDGES_BELOW: Function = Function::new(
    "edges_below",
    3,
    Typing::Fixed { arguments: &[F32, U32, U32], result: U64 },
    &SHADERS,
    unreached,
)
.costing(4);

const fn search(name: &'static str, arguments: &'static [DType], passes: u32) -> Function {
    Function::new(name, 2, Typing::Fixed { arguments, result: U32 }, &SHADERS, unreached)
        .with_table(U64)
        .costing(8)
        .looping(passes)
}

/// The search with no loop halves this many times.
const FEW_BITS: u32 = 9;
/// For f32 and for f64: among few bins, and among any number.
static SEARCHES: [[Function; 2]; 2] = [
    [search("bin_of_f32_among_few", &[F32, U64], 0), search("bin_of_f32", &[F32, U64], 32)],
    [search("bin_of_f64_among_few", &[F64, U64], 0), search("bin_of_f64", &[F64, U64], 32)],
];

/// That of the edges for elements of `dtype`.
pub(super) fn edge_dtype(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { F64 }
}

/// Stores the call's edges, and gives the bin of each element, which is past the last if it has none.
pub(super) fn bins_of(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<Input> {
    let (output, dtype) = (&call.outputs()[1], edge_dtype(call.input().dtype()));
    let (len, real) = (output.layout().len(), dtype.arithmetic());
    Error::check_limit(
        "a histogram's number of edges",
        len as u128,
        binding_room(call.device(), U64) as u64,
    )?;
    let x = if dtype == call.input().dtype() {
        call.input().clone()
    } else {
        call.input().clone().cast(F64)
    };
    let along_edges = |launch: Launch, kernel: &Kernel| {
        launch.workgroups_per_line(
            (len as u32).div_ceil(kernel.group_size()).min(call.device().max_groups()),
        )
    };

    let (edges, axes) = (encoder.temporary([len], dtype)?, along_axis(0, 1)?.axes);
    match call.inputs().get(2).filter(|given| given.shape() != [2]) {
        Some(given) => encoder.map_into(given.clone(), &edges)?,
        None => {
            let (ends, is_found) = ends(call, &x, encoder)?;
            let mut kernel =
                Kernel::linked(&EDGES)?.costing(EDGE_COST).constant("FOUND", is_found)?;
            for (name, value) in rounding_constants(dtype) {
                kernel = kernel.constant(name, value)?;
            }
            encoder.launch(
                &kernel,
                along_edges(Launch::along(axes).read(ends, F64).write(&edges, dtype), &kernel),
            )?;
        }
    }
    encoder.map_into(edges.clone().into(), output)?;

    let (keys, line, margin) =
        (encoder.temporary([len], U64)?, encoder.temporary([2], F32)?, encoder.zeros([1], U32)?);
    let kernel = Kernel::linked(&GUIDE)?.constant("WIDE", real == F64)?;
    let launch =
        Launch::along(axes).read(edges, real).write(&keys, U64).write(&line, F32).atomic(&margin);
    encoder.launch(&kernel, along_edges(launch, &kernel))?;

    let at =
        x.clone().cast(F32).apply(&SUB, &[line.index(0, 0)?])?.apply(&MUL, &[line.index(0, 1)?])?;
    let below =
        at.apply(&EDGES_BELOW, &[margin.index(0, 0)?, Operand::number(len as u64 - 1, U32)])?;
    Input::combined(
        &SEARCHES[usize::from(real == F64)][usize::from(len >= 1 << FEW_BITS)],
        [x, below, keys.into()],
    )
}

/// The two ends of the range, and whether they were found among the elements `x`.
fn ends(call: &Call<'_>, x: &Input, encoder: &mut Encoder<'_>) -> Result<(Input, bool)> {
    if let Some(given) = call.inputs().get(2) {
        return Ok((given.clone(), false));
    }
    if let Ok([low, high]) = call.options().parameter::<Vec<f64>>("range").as_deref() {
        return Ok((
            Input::combined(
                &SELECT,
                [Operand::counting([2])?.into(), number(*high, F64), number(*low, F64)],
            )?,
            false,
        ));
    }
    let beyond =
        |function, end: f64| Input::combined(function, [x.clone(), number(end, x.dtype())]);
    let is_finite = Input::combined(
        &AND,
        [beyond(&GREATER, f64::NEG_INFINITY)?, beyond(&LESS, f64::INFINITY)?],
    )?;
    let (ends, mut options) = (encoder.temporary([2], F64)?, Options::default());
    (options.axes, options.dtype, options.selection.mask) =
        (Axes::from(..).resolve(x.shape().len())?, Some(F64), true);
    for (at, extreme) in [(0, "vkarray::min"), (1, "vkarray::max")] {
        encoder.apply(extreme, [x.clone(), is_finite.clone()], &options, &[ends.index(0, at)?])?;
    }
    Ok((ends.into(), true))
}
