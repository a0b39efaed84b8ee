//! `cov` and `cor`.

use super::multiply::{Product, cheap_to_read};
use super::observations::{Observations, extents, result_dtype};
use super::pairs::{PAIRS, Pairs, SETTLE, Wanted};
use super::plan::Sizes;
use super::reference;
use super::strategy::Strategy;
use super::sums::NEEDLESS;
use super::tuning::SAMPLE;
use crate::extend::functions::{
    ADD, DIV, GREATER, IS_FINITE, LESS_EQUAL, MINIMUM, MUL, SELECT, SIGN, SQRT, SUB,
};
use crate::extend::{
    AlgorithmBuilder, Autodiff, Call, Class, Encoder, Estimate, Guarantees, Input, Operand,
    Operation, Options, Parameter, Score, Signature, TestCall,
};
use crate::ops::common::{along, along_axis, axis, binding_room, number, of};
use crate::{Accuracy, DType, Registry, Result, Scalar, Slice};

/// The variables, and the multiplications, of a call that the kit makes up.
const MAX_TRIED_VARIABLES: usize = 70;
const MAX_TRIED: usize = 40_000;

#[derive(Clone, Copy)]
struct Covariance {
    /// Whether it is `cor`.
    normalises: bool,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let guarantees = Guarantees::default()
        .autodiff(Autodiff::Both)
        .takes_expressions()
        .takes_mask()
        .takes_weights()
        .honours(&["y"]);
    for operation in [false, true].map(|normalises| Covariance { normalises }) {
        registry.add_operation(operation)?;
        let exact = AlgorithmBuilder::new("exact-pairs")
            .guarantees(guarantees.accuracy(Accuracy::Exact))
            .suitability(|call| {
                call.validate()
                    .require(
                        pairs(call).words() <= binding_room(call.device(), DType::U32),
                        "a ledger is larger than a binding",
                    )
                    .require(
                        sizes(call).is_small()
                            || call.options().accuracy > Accuracy::Fast
                            || !fits_arithmetic(call),
                        NEEDLESS,
                    )
                    .score(Score::Terrible)
            })
            .digest(PAIRS.digest() ^ SETTLE.digest())
            .may_rehearse();
        registry.add_algorithm(
            operation.name(),
            exact.record(move |call, encoder| operation.record(None, call, encoder)),
        )?;
        for strategy in Strategy::ALL {
            let in_tiles = AlgorithmBuilder::new(strategy.name())
                .guarantees(guarantees)
                .suitability(move |call| {
                    let score = strategy.suitability(call, sizes(call), arithmetic(call))?;
                    call.validate()
                        .require(fits_arithmetic(call), "converting its integers would round them")
                        .score(score)
                })
                .variants(strategy.variants())
                .digest(strategy.digest())
                .may_rehearse();
            registry.add_algorithm(
                operation.name(),
                in_tiles
                    .record(move |call, encoder| operation.record(Some(strategy), call, encoder)),
            )?;
        }
    }
    Ok(())
}

fn own_dtype(inputs: &[Input], options: &Options) -> DType {
    result_dtype(inputs[0].dtype(), inputs[inputs.len() - 1].dtype(), options.selection.weights)
}

fn arithmetic(call: &Call<'_>) -> DType {
    own_dtype(call.inputs(), call.options()).arithmetic()
}

/// Whether the dtype of the arithmetic holds every element.
fn fits_arithmetic(call: &Call<'_>) -> bool {
    let real = arithmetic(call);
    let is_held = |input: &Input| input.dtype().is_float() || input.dtype().size() < real.size();
    call.inputs().iter().all(is_held)
}

fn pairs(call: &Call<'_>) -> Pairs {
    Pairs::new(call.inputs().iter().chain(call.weights()).map(Input::dtype))
}

fn sizes(call: &Call<'_>) -> Sizes {
    let (inner, [rows, columns]) =
        extents(call.operation(), call.inputs(), axis(call.options())).unwrap_or_default();
    Sizes { batch: 1, rows: rows.unwrap_or(1), columns: columns.unwrap_or(1), inner }
}

/// From a matrix of covariances, and a column of variances for each of its sides; with none, they are its diagonal.
///
/// Dividing by each variance in turn cannot overflow, and gives exactly 1 for a variable with itself.
pub(crate) fn correlation(covariances: &Operand, variances: Option<[Input; 2]>) -> Result<Input> {
    let (side, dtype) = (covariances.shape()[0], covariances.dtype());
    let [down, across] = match variances {
        Some(variances) => variances,
        None => {
            let diagonal = covariances
                .reshape([side * side, 1])?
                .slice(0, Slice::from(..).step(side as isize + 1))?;
            [diagonal.clone().into(), diagonal.into()]
        }
    };
    let (covariances, across) = (&Input::from(covariances.clone()), across.permute([1, 0])?);
    // A variance that has overflowed would give 0.
    let over = |variances: &Input| {
        let is_finite = Input::combined(&IS_FINITE, [variances.clone()])?;
        Input::combined(
            &SELECT,
            [is_finite, of(&DIV, [covariances, variances])?, number(f64::NAN, dtype)],
        )
    };
    let square = of(&MUL, [&over(&down)?, &over(&across)?])?;
    let size = Input::combined(&SQRT, [of(&MINIMUM, [&square, &number(1, dtype)])?])?;
    of(&MUL, [&size, &Input::combined(&SIGN, [covariances.clone()])?])
}

impl Covariance {
    /// In tiles, or with no strategy on ledgers.
    fn record(
        self,
        strategy: Option<Strategy>,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (Sizes { rows, columns, .. }, options, real) =
            (sizes(call), call.options(), arithmetic(call));
        let mut data =
            Observations::new(call.inputs(), axis(options), call.weights(), call.mask())?;
        if options.skip_nan {
            data = data.without_nans(encoder)?;
        }
        let output = call.output().reshape([rows, columns])?;
        let covariances = if self.normalises {
            encoder.temporary([rows, columns], real)?
        } else {
            output.clone()
        };
        match strategy {
            Some(strategy) => {
                data = prepared(data, real, encoder)?;
                let result = in_tiles(&data, strategy, call, encoder)?;
                encoder.map_into(result, &covariances)?;
            }
            None => {
                pairs(call).of(&data, Wanted::Covariances(options.ddof), &covariances, encoder)?
            }
        }
        if !self.normalises {
            return Ok(());
        }
        let mut settings = Options::default();
        (settings.ddof, settings.dtype) = (options.ddof, Some(real));
        settings.accuracy = if strategy.is_some() { Accuracy::Fast } else { Accuracy::Exact };
        let mut variances = |values: &Input| {
            data.of_each("vkarray::var", values.clone(), settings.clone(), encoder)
        };
        let variances = match &data.y {
            Some(y) => Some([variances(&data.x)?, variances(y)?]),
            None => None,
        };
        encoder.map_into(correlation(&covariances, variances)?, &output)
    }
}

/// In the dtype of the arithmetic, with what is too dear to compute for each tile stored.
fn prepared(data: Observations, real: DType, encoder: &mut Encoder<'_>) -> Result<Observations> {
    let (rows, columns) = (data.x.shape()[0], data.second().shape()[0]);
    let mut cheap = |input: &Input, other_side| cheap_to_read(encoder, input, other_side);
    Ok(Observations {
        x: cheap(&data.x, columns)?.cast(real),
        y: data.y.map(|y| cheap(&y, rows)).transpose()?.map(|y| y.cast(real)),
        weights: data
            .weights
            .map(|weights| cheap(&weights, 0))
            .transpose()?
            .map(|weights| weights.cast(real)),
        mask: data.mask.map(|mask| cheap(&mask, 0)).transpose()?,
    })
}

/// The deviations of `values` from the floats nearest their means, and the means of those deviations.
///
/// No element is nearer a mean than that float, so what it leaves is at most the standard deviation, and taking that out
/// afterwards cancels little. A rough mean need only make the rounding errors of the second small.
fn centred(
    data: &Observations,
    values: &Input,
    encoder: &mut Encoder<'_>,
) -> Result<(Input, Input)> {
    let mean = |values, encoder: &mut Encoder<'_>| {
        data.of_each("vkarray::mean", values, Options::default(), encoder)
    };
    let counts_all = data.weights.is_none() && data.mask.is_none();
    let rough = mean(
        if counts_all { values.clone().slice(1, ..SAMPLE)? } else { values.clone() },
        encoder,
    )?;
    let rest = mean(of(&SUB, [values, &rough])?, encoder)?;
    let deviations = of(&SUB, [values, &encoder.dense_copy(of(&ADD, [&rough, &rest])?)?.into()])?;
    let left_over = mean(deviations.clone(), encoder)?;
    Ok((data.masked(deviations)?, left_over))
}

/// The covariances, as an expression of stored products.
fn in_tiles(
    data: &Observations,
    strategy: Strategy,
    call: &Call<'_>,
    encoder: &mut Encoder<'_>,
) -> Result<Input> {
    let (Sizes { rows, columns, inner, .. }, real) = (sizes(call), arithmetic(call));
    let (x, x_rest) = centred(data, &data.x, encoder)?;
    let (y, y_rest) =
        data.y.as_ref().map_or(Ok((x.clone(), x_rest.clone())), |y| centred(data, y, encoder))?;
    let weights = data.masked(data.weights.clone().unwrap_or(number(1, real)))?;
    let left = if data.weights.is_some() { of(&MUL, [&x, &weights])? } else { x };
    let output = encoder.temporary([rows, columns], real)?;
    Product { left, right: y, output: output.clone(), dtype: real, is_symmetric: data.y.is_none() }
        .record(strategy, call, encoder)?;

    let mut products = Input::from(output.clone());
    if data.y.is_none() {
        let is_upper = of(&LESS_EQUAL, [&along(0, rows, 2)?, &along(1, rows, 2)?])?;
        products = Input::combined(&SELECT, [is_upper, products, output.transpose().into()])?;
    }
    let total = match weights.as_number() {
        Some(each) => number(each.to_f64() * inner as f64, real),
        None => encoder
            .call("vkarray::sum", weights.broadcast_to(&[inner])?, &along_axis(0, 1)?, None)?
            .into(),
    };
    let excess = of(&MUL, [&of(&MUL, [&x_rest, &y_rest.permute([1, 0])?])?, &total])?;
    let freedom = of(&SUB, [&total, &number(call.options().ddof, real)])?;
    let is_enough = of(&GREATER, [&freedom, &number(0, real)])?;
    Input::combined(
        &SELECT,
        [
            is_enough,
            of(&DIV, [&of(&SUB, [&products, &excess])?, &freedom])?,
            number(f64::NAN, real),
        ],
    )
}

impl Operation for Covariance {
    fn name(&self) -> &str {
        if self.normalises { "cor" } else { "cov" }
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"])
            .optional_input("y")
            .along_axis(0)
            .parameter(Parameter::integer("ddof").within(0.0..=u32::MAX.into()).default(1))
            .with_skip_nan()
            .with_weights()
            .selecting_along_axis()
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (_, variables) = extents(self.name(), inputs, axis(options))?;
        Ok(vec![(variables.into_iter().flatten().collect(), own_dtype(inputs, options))])
    }

    fn test_call(&self, call: &mut TestCall) {
        let (mut x, axis) = (call.shape(0).to_vec(), axis(call.options()));
        if x.len() != 2 {
            return;
        }
        x[1 - axis] = x[1 - axis].min(MAX_TRIED_VARIABLES);
        x[axis] = x[axis].min(MAX_TRIED / x[1 - axis].pow(2).max(1));
        let mut y = x.clone();
        y[1 - axis] = call.pick(1..x[1 - axis] + 3);
        let is_vector = call.pick(0..4) == 0;
        call.set_shape(1, if is_vector { vec![x[axis]] } else { y });
        call.set_shape(0, x);
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let Sizes { rows, columns, inner, .. } = sizes(call);
        Some(Class::of(call)?.sized(rows, inner, columns))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![self.expect(call, inputs, 0..call.output().layout().len())]
    }

    fn some_references(
        &self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
    ) -> Option<Vec<(usize, Estimate)>> {
        let places = reference::sample(call, sizes(call).inner);
        Some(
            places.iter().copied().zip(self.expect(call, inputs, places.iter().copied())).collect(),
        )
    }
}

impl Covariance {
    /// The elements of the result at these row-major places.
    fn expect(
        self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
        places: impl Iterator<Item = usize>,
    ) -> Vec<Estimate> {
        let (count, options, declared) = (sizes(call).inner, call.options(), call.inputs().len());
        let variables = [0, declared - 1].map(|input| {
            let variables = if input == 0 { sizes(call).rows } else { sizes(call).columns };
            let at = move |variable: usize, observation: usize| match axis(options) {
                0 => observation * variables + variable,
                _ => variable * count + observation,
            };
            let one = |variable| {
                (0..count)
                    .map(|observation| inputs[input][at(variable, observation)].value())
                    .collect()
            };
            (0..variables).map(one).collect::<Vec<Vec<Scalar>>>()
        });
        let counts = |&observation: &usize| {
            let has_nan =
                || variables.iter().flatten().any(|values| values[observation].to_f64().is_nan());
            call.mask().is_none_or(|_| inputs[inputs.len() - 1][observation].value().to_bool())
                && !(options.skip_nan && has_nan())
        };
        let kept: Vec<_> = (0..count).filter(counts).collect();
        let weights: Vec<_> = kept
            .iter()
            .map(|&at| call.weights().map_or(1.into(), |_| inputs[declared][at].value()))
            .collect();
        let variables = variables.map(|all| {
            all.iter().map(|values| kept.iter().map(|&at| values[at]).collect()).collect()
        });
        reference::covariances(
            call,
            variables,
            &weights,
            (arithmetic(call), self.normalises),
            places,
        )
    }
}
