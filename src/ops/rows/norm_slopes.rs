//! `norm_slopes`: the gradients of a norm of a matrix's rows by the elements, the scale and the shift, in one pass.

use super::norms::{EPS, common_dtype, eps, eps_words, normalised, real};
use super::slopes::JACOBIAN;
use super::tuning::{BAND, BLOCK, MAX_BANDED_ROW, MIN_BANDED_ROW};
use super::{Slope, estimate};
use crate::extend::functions::MUL;
use crate::extend::{
    Call, Encoder, Estimate, Input, Kernel, Launch, Operation, Options, Parameter, Score, Shader,
    Signature, Suitability, TestCall,
};
use crate::launch::KernelShape;
use crate::link::built_in;
use crate::ops::common::{along_axis, binding_room, moving, of, span};
use crate::ops::reduce::{FAST_VARIANCE, epsilon, exact_sum};
use crate::{Axes, DType, Error, Registry, Result};
use std::ops::RangeInclusive;

static NARROW: Shader = built_in!("rows/norm_slopes_narrow");
static WIDE: Shader = built_in!("rows/norm_slopes_wide");

/// Those of the kernel.
const SLOTS: u32 = 5;
const COST: u32 = 32;

struct NormSlopes;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(NormSlopes)?;
    registry.add_algorithm(
        "norm_slopes",
        moving("separate").suitability(|_| Ok(Score::Okay)).record(separately),
    )?;
    let bands = moving("bands").named_variants(KernelShape::both()).suitability(fit);
    registry.add_algorithm(
        "norm_slopes",
        bands.digest_by(|call| shader(KernelShape::of(call)).digest()).record(in_bands),
    )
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
    let unit =
        encoder.apply(&format!("vkarray::{}", slope.word()), [x.clone()], &of_rows, &[])?.remove(0);
    let by_x = encoder.apply(
        "vkarray::row_slope",
        [x, of(&MUL, [&seed, &scale])?],
        &of_rows.with(&JACOBIAN, slope),
        &[],
    )?;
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
        let reach = operand
            .layout()
            .strides()
            .iter()
            .rev()
            .zip([columns, BAND])
            .map(|(stride, extent)| stride.unsigned_abs().saturating_mul(extent));
        reach.fold(0, usize::saturating_add) <= binding_room(device, operand.dtype())
    });
    // Too few columns leave most of a workgroup idle, and the sums should be much smaller than the matrix.
    let group =
        Kernel::linked(shader(shape)).map_or(usize::MAX, |kernel| kernel.group_size() as usize);
    let score =
        if columns >= group.max(MIN_BANDED_ROW) && rows >= BAND { Score::Good } else { Score::Bad };
    call.validate()
        .require(real(call) == DType::F32, "it computes in f32")
        .require(call.inputs().iter().all(is_plain), "an input is a long expression")
        .require(
            rows > 0 && (1..=MAX_BANDED_ROW).contains(&columns),
            "there are no elements, or the rows are too long",
        )
        .require(
            band_fits && 2 * columns <= binding_room(device, DType::F32),
            "a band does not fit a binding",
        )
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
    let sums = encoder.temporary([rows.div_ceil(BAND), 2, columns], DType::F32)?;
    let whole = rows / BAND;
    for (bands, height) in [(0..whole, BAND), (whole..rows.div_ceil(BAND), rows % BAND)] {
        if bands.is_empty() {
            continue;
        }
        let own_rows = span(bands.start * BAND..rows.min(bands.end * BAND));
        let banded = |input: &Input| {
            input.clone().slice(0, own_rows.clone())?.windows(0, height, height)?.permute([0, 2, 1])
        };
        let launch = Launch::along(Axes::from([1, 2]).resolve(3)?)
            .read_rows(banded(call.input())?, DType::F32)
            .read_rows(banded(&call.inputs()[1])?, DType::F32)
            .read_rows(call.inputs()[2].clone().broadcast_to(&[1, 1, columns])?, DType::F32)
            .write(
                &call.output().slice(0, own_rows.clone())?.reshape([
                    bands.len(),
                    height,
                    columns,
                ])?,
                DType::F32,
            )
            .write(&sums.slice(0, span(bands))?, DType::F32)
            .workgroups_per_line(1)
            .params(
                &[&eps_words(eps(call), DType::F32)[..], &[height as u32, columns as u32]].concat(),
            );
        encoder.launch(&kernel, launch)?;
    }
    add_up([sums.index(1, 0)?.into(), sums.index(1, 1)?.into()], call, encoder)
}

impl Operation for NormSlopes {
    fn name(&self) -> &str {
        "norm_slopes"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x", "seed", "scale"])
            .parameter(Parameter::word("of", &["standardize", "rms_norm"]))
            .parameter(&EPS)
            .results(["x", "scale", "shift"])
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let [x, seed, scale] = [0, 1, 2].map(|input| inputs[input].shape());
        if x.len() != 2 || seed != x || scale != &x[1..] {
            return Err(Error::invalid(
                self.name(),
                "it takes two matrices of one shape, and a scale for each column",
            ));
        }
        Ok([x, scale, scale].map(|shape| (shape.to_vec(), common_dtype(inputs))).into())
    }

    fn test_call(&self, call: &mut TestCall) {
        let shape = [call.pick(1..3 * BAND), call.pick(0..40).pow(2)];
        call.set_shape(0, shape);
        call.set_shape(1, shape);
        call.set_shape(2, [shape[1]]);
    }

    /// As for `row_slope`.
    fn valid_values(&self, _: &TestCall, _: usize) -> Option<RangeInclusive<f64>> {
        Some(-6e4..=6e4)
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let ([_, columns], real) = (extents(call), real(call));
        let [x, seed, scale] = [0, 1, 2].map(|input| {
            inputs[input].iter().map(|x| x.value().cast(real).to_f64()).collect::<Vec<_>>()
        });
        let within =
            |(value, size): (f64, f64)| estimate(value, FAST_VARIANCE * epsilon(real) * size, real);
        let (mut by_x, mut units) = (Vec::new(), Vec::new());
        for (x, seed) in x.chunks(columns.max(1)).zip(seed.chunks(columns.max(1))) {
            let scaled: Vec<_> =
                seed.iter().zip(&scale).map(|(seed, scale)| seed * scale).collect();
            by_x.extend(
                JACOBIAN.of(call.options()).on_host(x, &scaled, eps(call)).into_iter().map(within),
            );
            units.extend(normalised(x, centres(call), eps(call)).0);
        }
        let down_columns = |factor: &dyn Fn(usize) -> f64| {
            let places = |column| (column..seed.len()).step_by(columns);
            let size =
                |column| places(column).map(|at| seed[at].abs() * (1.0 + factor(at).abs())).sum();
            (0..columns)
                .map(|column| {
                    within((
                        exact_sum(places(column).map(|at| seed[at] * factor(at))),
                        size(column),
                    ))
                })
                .collect()
        };
        vec![by_x, down_columns(&|at| units[at]), down_columns(&|_| 1.0)]
    }
}
