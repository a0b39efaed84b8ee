//! `cov` and `cor`: in tiles at the `Fast` level, and otherwise exactly, with a ledger for each pair of variables.

use super::centred::of_deviations;
use super::observations::{Observations, result_dtype};
use super::pairs::{PAIRS, Pairs, SETTLE, Wanted};
use super::plan::Sizes;
use super::reference::{covariances, sampled};
use super::strategy::Strategy;
use super::sums::{NEEDLESS, may_be_exact, tiles_would_spill};
use crate::extend::{
    AlgorithmBuilder, Call, Class, Encoder, Estimate, Guarantees, Input, Operation, Options, Score,
    Signature, Suitability, TestCall, Variant,
};
use crate::kinds::WEIGHTS;
use crate::ops::common::{axis, binding_room};
use crate::ops::reduce::DDOF;
use crate::ops::skeleton::fusing;
use crate::{Accuracy, DType, Registry, Result, Weighting};

/// The most variables, and the most multiplications, of a call that the conformance kit makes up.
const MAX_TRIED_VARIABLES: usize = 70;
const MAX_TRIED: usize = 40_000;

#[derive(Clone, Copy)]
struct Covariance {
    /// Whether it is `cor`.
    normalises: bool,
}

/// How the products of the variables are added up.
#[derive(Clone, Copy)]
enum Adding {
    OnLedgers,
    AsSums,
    InTiles(Strategy),
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let guarantees = Guarantees { honours_all: true, ..fusing().takes_mask().takes_weights() };
    for operation in [false, true].map(|normalises| Covariance { normalises }) {
        registry.add_operation(operation)?;
        let exact = AlgorithmBuilder::new("exact-pairs")
            .guarantees(guarantees.accuracy(Accuracy::Exact))
            .suitability(suits_ledgers)
            .variants_by(|call| super::sums::worth_timing(Accuracy::Exact, call))
            .digest(PAIRS.digest() ^ SETTLE.digest())
            .may_rehearse()
            .record(move |call, encoder| operation.record(Adding::OnLedgers, call, encoder));
        registry.add_algorithm(operation.name(), exact)?;
        let pays = |call: &Call<'_>| tiles_would_spill(call, arithmetic(call));
        let sums = AlgorithmBuilder::new("sums")
            .guarantees(guarantees)
            .suitability(move |call| Ok(if pays(call) { Score::Excellent } else { Score::Bad }))
            .variants_by(move |call| Vec::from_iter(pays(call).then(Variant::default)))
            .may_rehearse()
            .record(move |call, encoder| operation.record(Adding::AsSums, call, encoder));
        registry.add_algorithm(operation.name(), sums)?;
        for (builder, strategy) in Strategy::algorithms() {
            let tiled = builder
                .guarantees(guarantees)
                .suitability(move |call| suits_tiles(strategy(call), call))
                .record(move |call, encoder| {
                    operation.record(Adding::InTiles(strategy(call)), call, encoder)
                });
            registry.add_algorithm(operation.name(), tiled)?;
        }
    }
    Ok(())
}

fn suits_ledgers(call: &Call<'_>) -> Suitability {
    let fits = pairs(call).words() <= binding_room(call.device(), DType::U32);
    let is_worth_it = may_be_exact(call, sizes(call).multiplications());
    let checks = call.validate().require(fits, "a ledger is larger than a binding");
    checks.require(is_worth_it, NEEDLESS).score(Score::Terrible)
}

fn suits_tiles(strategy: Strategy, call: &Call<'_>) -> Suitability {
    strategy.suitability(call, sizes(call), arithmetic(call))
}

/// The result's dtype. `inputs` are all of a call's.
fn own_dtype(inputs: &[Input], options: &Options) -> DType {
    let (y, weights) = (options.position("y").unwrap_or(0), options.position(WEIGHTS));
    result_dtype(inputs[0].dtype(), inputs[y].dtype(), weights.map(|at| inputs[at].dtype()))
}

/// The dtype that a call computes in.
pub(super) fn arithmetic(call: &Call<'_>) -> DType {
    own_dtype(&call.inputs, call.options()).arithmetic()
}

fn pairs(call: &Call<'_>) -> Pairs {
    let squares_weights = call.options().weighting() == Weighting::Reliability;
    Pairs::new(call.inputs().iter().chain(call.weights()).map(Input::dtype), squares_weights)
}

/// The number of observations along `axis` of `inputs`, which are x and any y, and the number of variables of each. A
/// vector has `None`, as it adds no axis to the result.
fn extents(name: &str, inputs: &[Input], axis: usize) -> Result<(usize, [Option<usize>; 2])> {
    let (x, y) = (inputs[0].shape(), inputs.get(1).unwrap_or(&inputs[0]).shape());
    let refusal = |cause| crate::Error::incompatible(name, [x, y], cause);
    let of = |shape: &[usize]| match *shape {
        [count] => Ok((count, None)),
        [_, _] if axis < 2 => Ok((shape[axis], Some(shape[1 - axis]))),
        _ => Err(refusal("each must be a vector, or a matrix of observations and variables")),
    };
    let ((count, across), (other_count, other_across)) = (of(x)?, of(y)?);
    if count != other_count {
        return Err(refusal("their numbers of observations differ"));
    }
    Ok((count, [across, other_across]))
}

pub(super) fn sizes(call: &Call<'_>) -> Sizes {
    let (inner, [rows, columns]) =
        extents(call.operation(), call.inputs(), axis(call.options())).unwrap_or_default();
    Sizes { batch: 1, rows: rows.unwrap_or(1), columns: columns.unwrap_or(1), inner }
}

impl Covariance {
    fn record(self, adding: Adding, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let (Sizes { rows, columns, .. }, options) = (sizes(call), call.options());
        let mut data =
            Observations::new(call.inputs(), axis(options), call.weights(), call.mask())?;
        if options.skip_nan {
            data = data.without_nans(encoder)?;
        }
        let output = call.output().reshape([rows, columns])?;
        let (real, wanted) = (arithmetic(call), Wanted::Covariances(DDOF.of(options)));
        let wanted_as = (real, self.normalises);
        let result = match adding {
            Adding::InTiles(strategy) => {
                of_deviations(data, wanted_as, Some(strategy), call, encoder)?
            }
            Adding::AsSums => of_deviations(data, wanted_as, None, call, encoder)?,
            Adding::OnLedgers if self.normalises => {
                pairs(call).correlations(&data, real, encoder)?
            }
            Adding::OnLedgers => return pairs(call).of(&data, wanted, &output, encoder),
        };
        encoder.map_into(result, &output)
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
        let own = &inputs[..inputs.len() - options.selector_count()];
        let (_, variables) = extents(self.name(), own, axis(options))?;
        Ok(vec![(variables.into_iter().flatten().collect(), own_dtype(inputs, options))])
    }

    fn test_call(&self, call: &mut TestCall) {
        let (mut x, axis) = (call.shape(0).to_vec(), axis(call.options()));
        if x.len() != 2 {
            return;
        }
        x[1 - axis] = x[1 - axis].min(call.for_reference(MAX_TRIED_VARIABLES));
        x[axis] = x[axis].min(call.for_reference(MAX_TRIED) / x[1 - axis].pow(2).max(1));
        let mut y = x.clone();
        y[1 - axis] = call.pick(1..x[1 - axis] + 3);
        let is_vector = call.pick(0..4) == 0;
        call.set_shape(1, if is_vector { vec![x[axis]] } else { y });
        call.set_shape(0, x);
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        sizes(call).class(call)
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let expect = covariances(call, inputs, self.normalises);
        vec![(0..call.output().layout().len()).map(expect).collect()]
    }

    fn some_references(
        &self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
    ) -> Option<Vec<(usize, Estimate)>> {
        Some(sampled(call, sizes(call).inner, covariances(call, inputs, self.normalises)))
    }
}
