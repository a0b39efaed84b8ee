//! `norm_slopes`: the gradients of a norm of a matrix's rows by the elements, the scale and the shift, in one pass.

use super::norms::{EPS, common_dtype, eps, eps_words, normalised, real};
use super::slopes::{FINITE, JACOBIAN};
use super::tuning::{BAND, BLOCK, MAX_BANDED_ROW, MIN_BANDED_ROW};
use super::{Slope, estimate};
use crate::DType::F32;
use crate::extend::functions::MUL;
use crate::extend::{
    Call, Encoder, Estimate, Input, Kernel, KernelShape, Launch, Options, Parameter, Score, Shader,
    Signature, Suitability, TestCall,
};
use crate::link::built_in;
use crate::ops::common::{along_axis, binding_room, moving, of, span};
use crate::ops::definition::{Definition, Results};
use crate::ops::reduce::{FAST_VARIANCE, epsilon, exact_sum};
use crate::{Axes, Error, Registry, Result};

static NARROW: Shader = built_in!("rows/norm_slopes_narrow");
static WIDE: Shader = built_in!("rows/norm_slopes_wide");

/// The bindings that the kernel takes.
const SLOTS: u32 = 5;
/// The kernel's cost for an element, and the most that it lets a fused input add.
const COST: u32 = 32;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x", "seed", "scale"])
        .parameter(Parameter::word("of", &["standardize", "rms_norm"]))
        .parameter(&EPS)
        .results(["x", "scale", "shift"]);
    let definition = Definition::new("norm_slopes", signature, results, references);
    let valid_values = |_: &_, _| Some(FINITE);
    registry.add_operation(Definition { test_call, valid_values, ..definition })?;
    let separate = moving("separate").suitability(|_| Ok(Score::Okay));
    registry.add_algorithm("norm_slopes", separate.record(separately))?;
    let bands = moving("bands").named_variants(KernelShape::both()).suitability(fit);
    let bands = bands.digest_by(|call| shader(KernelShape::of(call)).digest());
    registry.add_algorithm("norm_slopes", bands.record(in_bands))
}

fn shader(shape: KernelShape) -> &'static Shader {
    if shape == KernelShape::Wide { &WIDE } else { &NARROW }
}

fn extents(call: &Call<'_>) -> [usize; 2] {
    [0, 1].map(|axis| call.input().shape()[axis])
}

fn centres(call: &Call<'_>) -> bool {
    JACOBIAN.of(call.options()) == Slope::Standardize
}

fn separately(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let [x, seed, scale] = [0, 1, 2].map(|input| call.inputs()[input].clone().cast(real(call)));
    let (slope, of_rows) = (JACOBIAN.of(call.options()), along_axis(1, 2)?.with(&EPS, eps(call)));
    let unit = encoder.call(&format!("vkarray::{}", slope.word()), x.clone(), &of_rows, None)?;
    let inputs = [x, of(&MUL, [&seed, &scale])?];
    let by_x = encoder.apply("vkarray::row_slope", inputs, &of_rows.with(&JACOBIAN, slope), &[])?;
    encoder.map_into(by_x[0].clone().into(), call.output())?;
    add_up([of(&MUL, [&seed, &unit.into()])?, seed], call, encoder)
}

/// Stores the sums down the columns of `terms` as the gradients of the scale and the shift.
fn add_up(terms: [Input; 2], call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    terms.into_iter().zip(&call.outputs()[1..]).try_for_each(|(terms, output)| {
        let sums = encoder.apply("vkarray::sum", [terms], &along_axis(0, 2)?, &[])?;
        encoder.map_into(sums[0].clone().into(), output)
    })
}

fn fit(call: &Call<'_>) -> Suitability {
    let shape = KernelShape::of(call);
    let ([rows, columns], device) = (extents(call), call.device());
    let is_plain = |input: &Input| {
        input.operands().len() == 1
            && input.loop_passes() == 0
            && input.work() <= COST
            && !input.needs_float64()
    };
    let mut operands = call.inputs().iter().flat_map(Input::operands).chain([call.output()]);
    let band_fits = operands.all(|operand| {
        let extents = operand.layout().strides().iter().rev().zip([columns, BAND]);
        let reach = extents.map(|(stride, extent)| stride.unsigned_abs().saturating_mul(extent));
        reach.fold(0, usize::saturating_add) <= binding_room(device, operand.dtype())
    });
    let sums_fit = 2 * columns <= binding_room(device, F32);
    let has_fitting_rows = rows > 0 && (1..=MAX_BANDED_ROW).contains(&columns);
    // Too few columns leave most of a workgroup idle, and the sums should be much smaller than the matrix.
    let group =
        Kernel::linked(shader(shape)).map_or(usize::MAX, |kernel| kernel.group_size() as usize);
    let score =
        if columns >= group.max(MIN_BANDED_ROW) && rows >= BAND { Score::Good } else { Score::Bad };
    call.validate()
        .require(real(call) == F32, "it computes in f32")
        .require(call.inputs().iter().all(is_plain), "an input is a long expression")
        .require(has_fitting_rows, "there are no elements, or the rows are too long")
        .require(band_fits && sums_fit, "a band does not fit a binding")
        .require(device.max_bindings() >= SLOTS, "the device has too few bindings")
        .score(shape.grade(call, score))
}

/// The bands of full height are one launch, and any lower one is another.
fn in_bands(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let ([rows, columns], shape) = (extents(call), KernelShape::of(call));
    let kernel = Kernel::linked(shader(shape))?
        .constant("WITH_SEED", true)?
        .constant("ABOUT_ZERO", !centres(call))?
        .costing(COST);
    let block = 4 * BLOCK * kernel.group_size() as usize;
    let kernel = kernel.constant("RAGGED", !columns.is_multiple_of(block))?;
    let sums = encoder.temporary([rows.div_ceil(BAND), 2, columns], F32)?;
    let whole = rows / BAND;
    for (bands, height) in [(0..whole, BAND), (whole..rows.div_ceil(BAND), rows % BAND)] {
        if bands.is_empty() {
            continue;
        }
        let own_rows = span(bands.start * BAND..rows.min(bands.end * BAND));
        let banded = |input: &Input| {
            input.clone().slice(0, own_rows.clone())?.windows(0, height, height)?.permute([0, 2, 1])
        };
        let output = call.output().slice(0, own_rows.clone())?;
        let extents = [height as u32, columns as u32];
        let launch = Launch::along(Axes::from([1, 2]).resolve(3)?)
            .read_rows(banded(call.input())?, F32)
            .read_rows(banded(&call.inputs()[1])?, F32)
            .read_rows(call.inputs()[2].clone().broadcast_to(&[1, 1, columns])?, F32)
            .write(&output.reshape([bands.len(), height, columns])?, F32)
            .write(&sums.slice(0, span(bands))?, F32)
            .workgroups_per_line(1)
            .params(&[&eps_words(eps(call), F32)[..], &extents].concat());
        encoder.launch(&kernel, launch)?;
    }
    add_up([sums.index(1, 0)?.into(), sums.index(1, 1)?.into()], call, encoder)
}

fn results(inputs: &[Input], _: &Options) -> Results {
    let [x, seed, scale] = [0, 1, 2].map(|input| inputs[input].shape());
    if x.len() != 2 || seed != x || scale != &x[1..] {
        let cause = "it takes two matrices of one shape, and a scale for each column";
        return Err(Error::invalid("norm_slopes", cause));
    }
    Ok([x, scale, scale].map(|shape| (shape.to_vec(), common_dtype(inputs))).into())
}

fn test_call(call: &mut TestCall) {
    let usual = [call.pick(1..3 * BAND), call.pick(0..40).pow(2)];
    let shape = call.plain_shape.as_deref().and_then(|own| own.try_into().ok()).unwrap_or(usual);
    call.set_shape(0, shape);
    call.set_shape(1, shape);
    call.set_shape(2, [shape[1]]);
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let ([_, columns], real, slope) = (extents(call), real(call), JACOBIAN.of(call.options()));
    let floats = |input: usize| inputs[input].iter().map(|x| x.value().cast(real).to_f64());
    let [x, seed, scale] = [0, 1, 2].map(|input| Vec::from_iter(floats(input)));
    let within =
        |(value, size): (f64, f64)| estimate(value, FAST_VARIANCE * epsilon(real) * size, real);
    let (mut by_x, mut units) = (Vec::new(), Vec::new());
    for (x, seed) in x.chunks(columns.max(1)).zip(seed.chunks(columns.max(1))) {
        let scaled: Vec<_> = seed.iter().zip(&scale).map(|(seed, scale)| seed * scale).collect();
        by_x.extend(slope.on_host(x, &scaled, eps(call)).into_iter().map(within));
        units.extend(normalised(x, centres(call), eps(call)).0);
    }
    let down_column = |column: usize, factors: &[f64]| {
        let terms = seed.iter().zip(factors).skip(column).step_by(columns);
        let size = terms.clone().map(|(seed, factor)| seed.abs() * (1.0 + factor.abs())).sum();
        within((exact_sum(terms.map(|(seed, factor)| seed * factor)), size))
    };
    let sums = |factors: &[f64]| (0..columns).map(|column| down_column(column, factors)).collect();
    vec![by_x, sums(&units), sums(&vec![1.0; seed.len()])]
}
