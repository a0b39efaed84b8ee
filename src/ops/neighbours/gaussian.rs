//! `gaussian`.

use super::filter::refused;
use super::filtering::Filtering;
use super::means::{Means, floats, in_passes, real};
use super::sliding::{self, Sliding};
use super::tiles::{self, Tiles};
use super::tuning::{self, MIN_SLIDING_ELEMENTS};
use super::{check_extent, settle_axes, tried_axes, with_axes};
use crate::extend::functions::{EXP, MUL, SQUARE, SUB};
use crate::extend::{
    AlgorithmBuilder, Call, Class, Encoder, Estimate, Input, Operand, Options, Param, Parameter,
    Reason, Score, Signature, TestCall,
};
use crate::ops::border::{MODE_OR_EDGE, VALUE};
use crate::ops::common::{along, at_any_level, float_dtype, is_cpu, number, of};
use crate::ops::definition::{Definition, Results, float_result};
use crate::ops::products::cheap_to_read;
use crate::registry::Order;
use crate::{Accuracy, DType, Padding, Registry, Result, Value};

/// The widest Gaussian. Its radius is a million elements.
const MAX_SIGMA: f64 = 262_144.0;
/// The error of a pass, beside the root of its taps, in machine epsilons of its mean magnitude: that of a sum, and that of the weights.
const PASS_ERROR: f64 = 32.0 + 16.0;

pub(super) static SIGMA: Param<Vec<f64>> =
    Param::new(|| Parameter::float("sigma").list().within(0.0..=MAX_SIGMA).trying([1.0]));

/// A Gaussian along one axis, which has several taps.
#[derive(Clone, Copy)]
pub(super) struct Bell {
    pub(super) axis: usize,
    sigma: f64,
    pub(super) radius: usize,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"])
        .over_first_axes(settle)
        .parameter(&SIGMA)
        .parameter(&MODE_OR_EDGE)
        .parameter(&VALUE);
    let class = |call: &Call<'_>| {
        let taps = Vec::from_iter(Bell::all(call.options()).iter().map(Bell::taps));
        Some(Class::of(call)?.sized(call.output().layout().len(), taps.iter().sum(), taps.len()))
    };
    registry.add_operation(Definition {
        test_call,
        class,
        ..Definition::new("gaussian", signature, results, references)
    })?;
    let digest =
        sliding::SHADERS.iter().fold(tiles::SHADER.digest(), |all, own| all ^ own.digest());
    let named = |name| {
        AlgorithmBuilder::new(name)
            .digest(digest)
            .may_rehearse()
            .guarantees(at_any_level().takes_epilogue())
    };
    let separable = named("separable")
        .suitability(|_| Ok(Score::Good))
        .variants_by(|_| tuning::runs_to_try(true));
    registry.add_algorithm("gaussian", separable.record(axis_by_axis))?;
    let in_one_pass = named("tiles").suitability(|call| {
        let filtering =
            filtering(call, floats(call), number(0, real(call)), call.output().clone(), 0);
        let pays = in_tiles(&filtering, call)?.loads_per_result() <= tuning::MAX_LOADS_IN_ONE_PASS;
        Ok(if pays && !is_cpu(call) { Score::VeryGood } else { Score::NotGood })
    });
    registry.add_algorithm(
        "gaussian",
        in_one_pass.record(|call, encoder| {
            let (weights, source) =
                (stored_weights(call, encoder)?, cheap_to_read(&floats(call), 2, encoder)?);
            let filtering =
                filtering(call, source, number(0, real(call)), call.output().clone(), 0);
            in_tiles(&filtering, call).map_err(refused)?.record(&weights, encoder)
        }),
    )
}

/// One sigma serves each axis that the call names, or else the first two.
fn settle(order: &mut Order<'_>) -> Result<()> {
    let named = order.options.axes.iter().count();
    let count = match order.options.parameters.get(SIGMA.name()) {
        Some(Value::List(each)) if each.len() != 1 || named == 0 => each.len(),
        _ if named > 0 => named,
        _ => order.inputs[0].shape().len().min(2),
    };
    settle_axes(order, (count, "sigmas"))
}

fn results(inputs: &[Input], options: &Options) -> Results {
    Bell::all(options).iter().try_for_each(|bell| check_extent(inputs[0].shape()[bell.axis]))?;
    VALUE.of(options).fit(float_dtype(inputs[0].dtype()))?;
    float_result(inputs, options)
}

impl Bell {
    pub(super) fn all(options: &Options) -> Vec<Self> {
        let bell = |(axis, sigma): (usize, f64)| Self {
            axis,
            sigma,
            radius: (4.0 * sigma + 0.5) as usize,
        };
        with_axes(SIGMA.of(options), options)
            .into_iter()
            .map(bell)
            .filter(|own| own.radius > 0)
            .collect()
    }

    fn taps(&self) -> usize {
        2 * self.radius + 1
    }

    /// What multiplies the square of a tap's distance in the exponent.
    fn spread(self) -> f64 {
        -0.5 / (self.sigma * self.sigma)
    }

    /// The weights before they are scaled to add up to 1.
    fn heights(self) -> impl Iterator<Item = f64> {
        (0..self.taps())
            .map(move |tap| (self.spread() * (tap as f64 - self.radius as f64).powi(2)).exp())
    }

    fn total(self) -> f64 {
        // A plain sum of a million heights would have more error than an f64 result may.
        let (sum, error) = self.heights().fold((0.0, 0.0), |(sum, error), height| {
            (sum + height, error + (height - (sum + height - sum)))
        });
        sum + error
    }

    fn weights(self, real: DType) -> Result<Input> {
        let distances = of(
            &SUB,
            [&along(0, self.taps(), 1)?.cast(DType::I32), &number(self.radius as u64, DType::I32)],
        )?;
        let exponents =
            of(&MUL, [&of(&SQUARE, [&distances.cast(real)])?, &number(self.spread(), real)])?;
        of(&MUL, [&of(&EXP, [&exponents])?, &number(1.0 / self.total(), real)])
    }
}

/// The weights of each of the call's bells. Equal ones are stored once.
fn stored_weights(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<Vec<Input>> {
    let (bells, mut all) = (Bell::all(call.options()), Vec::<Input>::new());
    for bell in &bells {
        let known = bells
            .iter()
            .zip(&all)
            .find(|(earlier, _)| earlier.sigma == bell.sigma)
            .map(|(_, own)| own.clone());
        all.push(
            known.map_or_else(
                || encoder.dense_copy(bell.weights(real(call))?).map(Input::from),
                Ok,
            )?,
        );
    }
    Ok(all)
}

fn filtering(
    call: &Call<'_>,
    source: Input,
    weights: Input,
    result: Operand,
    axis: usize,
) -> Filtering {
    let padding = match Padding::of(&MODE_OR_EDGE, call.options()) {
        Padding::Constant(value) => {
            Padding::Constant(value.cast(float_dtype(call.input().dtype())))
        }
        mode => mode,
    };
    Filtering {
        source,
        weights,
        result,
        axes: vec![axis],
        padding,
        dtype: real(call),
        is_mean: true,
    }
}

fn in_tiles<'a>(filtering: &'a Filtering, call: &Call<'_>) -> Result<Tiles<'a>, Reason> {
    Tiles::new(
        filtering.plan_along(
            Bell::all(call.options()).iter().map(|bell| (bell.axis, bell.taps())).collect(),
        )?,
        call,
    )
}

/// A pass for each axis, in registers if it can be.
fn axis_by_axis(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let passes = Bell::all(call.options()).into_iter().zip(stored_weights(call, encoder)?);
    let passes = Vec::from_iter(passes.map(|pass| (call.output().shape().to_vec(), pass)));
    in_passes(call, &passes, encoder, |source, (bell, weights), result, encoder| {
        let source = cheap_to_read(&source, bell.taps().isqrt(), encoder)?;
        let slides = result.layout().len() >= MIN_SLIDING_ELEMENTS || !call.variant().is_plain();
        let filtering = filtering(call, source, weights.clone(), result, bell.axis);
        match Sliding::new(&filtering, slides, call) {
            Ok(sliding) => sliding.record(encoder),
            Err(_) => filtering.record_by_windows(Accuracy::Fast, encoder),
        }
    })
}

fn test_call(call: &mut TestCall) {
    let (sigmas, count) = ([0.0, 11.0, 0.3, 2.5, 1.0, 0.6, 1.0, 0.1], tried_axes(call).len());
    let each = Vec::from_iter((0..count).map(|_| sigmas[call.pick(0..sigmas.len())]));
    match each.first() {
        Some(&only) if call.pick(0..2) == 1 => call.set_parameter("sigma", only),
        _ => call.set_parameter("sigma", each),
    }
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let padding = filtering(call, floats(call), floats(call), call.output().clone(), 0).padding;
    let pass = |means: Means, bell: Bell| {
        let (extent, total) = (call.input().shape()[bell.axis], bell.total());
        let weights = Vec::from_iter(bell.heights().map(|height| height / total));
        let terms = |at: usize| {
            let sources =
                (at as i128 - bell.radius as i128..).map(|source| padding.source(source, extent));
            sources.zip(weights.iter().copied()).collect()
        };
        means.along(
            bell.axis,
            &Vec::from_iter((0..extent).map(terms)),
            PASS_ERROR + (bell.taps() as f64).sqrt(),
        )
    };
    Bell::all(call.options()).into_iter().fold(Means::of_input(call, &inputs[0]), pass).estimates()
}
