//! `cov` and `cor`.

use super::centred::in_tiles;
use super::observations::{Observations, extents, result_dtype};
use super::pairs::{PAIRS, Pairs, SETTLE, Wanted};
use super::plan::Sizes;
use super::reference;
use super::strategy::Strategy;
use super::sums::NEEDLESS;
use crate::extend::{
    AlgorithmBuilder, Call, Class, Encoder, Estimate, Guarantees, Input, Operation, Options, Score,
    Signature, TestCall,
};
use crate::kinds::WEIGHTS;
use crate::ops::common::{axis, binding_room};
use crate::ops::reduce::DDOF;
use crate::ops::skeleton::fusing;
use crate::{Accuracy, DType, Registry, Result, Scalar, Weighting};

/// The variables, and the multiplications, of a call that the kit makes up.
const MAX_TRIED_VARIABLES: usize = 70;
const MAX_TRIED: usize = 40_000;

#[derive(Clone, Copy)]
struct Covariance {
    /// Whether it is `cor`.
    normalises: bool,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let guarantees = Guarantees { honours_all: true, ..fusing().takes_mask().takes_weights() };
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
        Strategy::register(registry, operation.name(), |builder, strategy| {
            builder
                .guarantees(guarantees)
                .suitability(move |call| {
                    let score = strategy(call).suitability(call, sizes(call), arithmetic(call))?;
                    call.validate()
                        .require(fits_arithmetic(call), "converting its integers would round them")
                        .score(score)
                })
                .record(move |call, encoder| operation.record(Some(strategy(call)), call, encoder))
        })?;
    }
    Ok(())
}

/// The result's dtype. `inputs` are all of a call's.
fn own_dtype(inputs: &[Input], options: &Options) -> DType {
    let (y, weights) = (options.position("y").unwrap_or(0), options.position(WEIGHTS));
    result_dtype(inputs[0].dtype(), inputs[y].dtype(), weights.map(|at| inputs[at].dtype()))
}

fn arithmetic(call: &Call<'_>) -> DType {
    own_dtype(&call.inputs, call.options()).arithmetic()
}

/// Whether the dtype of the arithmetic holds every element.
fn fits_arithmetic(call: &Call<'_>) -> bool {
    let real = arithmetic(call);
    let is_held = |input: &Input| input.dtype().is_float() || input.dtype().size() < real.size();
    call.inputs().iter().all(is_held)
}

fn pairs(call: &Call<'_>) -> Pairs {
    let squares_weights = call.options().weighting() == Weighting::Reliability;
    Pairs::new(call.inputs().iter().chain(call.weights()).map(Input::dtype), squares_weights)
}

fn sizes(call: &Call<'_>) -> Sizes {
    let (inner, [rows, columns]) =
        extents(call.operation(), call.inputs(), axis(call.options())).unwrap_or_default();
    Sizes { batch: 1, rows: rows.unwrap_or(1), columns: columns.unwrap_or(1), inner }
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
        match strategy {
            Some(strategy) => {
                let result = in_tiles(data, (real, self.normalises), strategy, call, encoder)?;
                encoder.map_into(result, &output)
            }
            None if self.normalises => {
                let result = pairs(call).correlations(&data, real, encoder)?;
                encoder.map_into(result, &output)
            }
            None => pairs(call).of(&data, Wanted::Covariances(DDOF.of(options)), &output, encoder),
        }
    }
}

impl Operation for Covariance {
    fn name(&self) -> &str {
        if self.normalises { "cor" } else { "cov" }
    }

    fn signature(&self) -> Signature {
        // A correlation takes `ddof` and `weighting` too, and depends on neither.
        Signature::new(["x"])
            .optional_input("y")
            .along_axis(0)
            .with_skip_nan()
            .with_weighted_variance(!self.normalises)
            .selecting_along_axis()
            .at_any_magnitude()
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (_, variables) = extents(
            self.name(),
            &inputs[..inputs.len() - options.selector_count()],
            axis(options),
        )?;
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
