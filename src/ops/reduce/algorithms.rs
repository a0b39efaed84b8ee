//! The algorithms that every accumulator gets: each regime's strategy in both kernel shapes, and
//! one for virtual input.

use super::plan::Regime;
use super::tuning;
use crate::dispatch::Encoder;
use crate::error::{Error, Result};
use crate::launch::{Accumulator, Accuracy, Direction, Operand, Variant, Walk};
use crate::ops::kernel_shape::KernelShape;
use crate::registry::{
    Algorithm, Autodiff, Call, Guarantees, Options, Preparation, Reason, Registry, Score,
    Suitability,
};
use std::sync::Arc;

/// Rows much longer than [`tuning::SHORT_ROW`] are still right, but hopelessly uncoalesced.
const LONGEST_SHORT_ROW: usize = 4 * tuning::SHORT_ROW;
/// A dense output of a virtual input is computed an element per invocation.
const VIRTUAL_GROUP: u32 = 64;

type Select = dyn Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync;

struct Skeleton {
    name: String,
    /// None for virtual input.
    strategy: Option<(Regime, KernelShape)>,
    select: Arc<Select>,
    /// Whether it is one of several families, each for its own accuracy.
    prefixed: bool,
}

/// Registers every built-in way of walking a reduction for `operation`, around the accumulator that
/// `select` gives for a call.
///
/// # Errors
/// [`Error::UnknownOperation`] or [`Error::DuplicateName`].
pub fn add_accumulator(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    add_prefixed_accumulator(registry, operation, "", select)
}

/// The same for a further accumulator of one operation, such as a more accurate one. Its algorithms'
/// names start with `prefix`.
///
/// # Errors
/// As for [`add_accumulator`].
pub fn add_prefixed_accumulator(
    registry: &mut Registry,
    operation: &str,
    prefix: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let select: Arc<Select> = Arc::new(select);
    let mut add = |name: &str, strategy| {
        registry.add_algorithm(
            operation,
            Skeleton {
                name: format!("{prefix}{name}"),
                strategy,
                select: select.clone(),
                prefixed: !prefix.is_empty(),
            },
        )
    };
    let regimes = [
        ("strided", Regime::Strided),
        ("whole", Regime::Whole),
        ("long-rows", Regime::LongRows),
        ("short-rows", Regime::ShortRows),
        ("columns", Regime::Columns),
        ("tall", Regime::Tall),
    ];
    for (name, regime) in regimes {
        for shape in KernelShape::BOTH {
            add(&shape.name(name), Some((regime, shape)))?;
        }
    }
    add("virtual", None)
}

impl Skeleton {
    fn setup(&self, call: &Call<'_>) -> Result<(Accumulator, Walk)> {
        let refused = |reason: Reason| Error::AlgorithmFailed {
            name: self.name.clone(),
            cause: reason.to_string(),
        };
        let walk = match self.strategy {
            Some((regime, shape)) => regime.walk(shape, call.geometry()),
            None => Walk::new(VIRTUAL_GROUP).direction(Direction::Repeat),
        };
        Ok(((self.select)(call).map_err(refused)?, walk))
    }

    /// The accumulator's level, and whether it needs f64. All walks of one accumulator agree on them.
    fn promise(&self, call: &Call<'_>) -> Result<(Accuracy, bool), Reason> {
        let work_out =
            || (self.select)(call).map(|found| (found.accuracy(), found.needs_float64()));
        call.shared_answer(Arc::as_ptr(&self.select).addr(), work_out)
    }

    fn fit(&self, call: &Call<'_>) -> Suitability {
        let Some((regime, shape)) = self.strategy else {
            return call
                .validate()
                .each_operand(Operand::is_virtual, "is not virtual")
                .score(Score::Excellent);
        };
        let geometry = call.geometry();
        let refuse = |reason| Err(Reason::new(reason));
        match regime {
            Regime::Whole if geometry.outputs != 1 => {
                return refuse("there is not exactly one output");
            }
            Regime::LongRows if geometry.reduced <= 1 => {
                return refuse("there are no rows to reduce");
            }
            Regime::ShortRows if geometry.reduced > LONGEST_SHORT_ROW => {
                return refuse("the rows are too long");
            }
            Regime::Columns if geometry.outputs <= 1 => {
                return refuse("there is at most one output");
            }
            Regime::Tall if geometry.outputs > tuning::FEW_OUTPUTS => {
                return refuse("there are too many outputs");
            }
            _ => {}
        }
        let score = match regime {
            _ if regime == Regime::of(geometry) => Score::VeryGood,
            Regime::Strided => Score::Okay,
            _ => Score::Bad,
        };
        Ok(shape.grade(call, score))
    }
}

impl Algorithm for Skeleton {
    fn name(&self) -> &str {
        &self.name
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let score = self.fit(call)?;
        let (_, needs_float64) = self.promise(call)?;
        let lacking =
            !call.device().has_float64() && (needs_float64 || call.input().needs_float64());
        if lacking { Err(Reason::NO_FLOAT64) } else { Ok(score) }
    }

    fn top_score(&self) -> Score {
        if self.strategy.is_some() { Score::VeryGood } else { Score::Excellent }
    }

    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        let accuracy = self.promise(call).map(|(accuracy, _)| accuracy);
        Guarantees::default()
            .accuracy(accuracy.unwrap_or_default())
            .autodiff(Autodiff::Both)
            .takes_expressions()
    }

    /// The same walk with more accuracy than was asked is never faster.
    fn variants(&self, call: &Call<'_>) -> Vec<Variant> {
        let excessive = self.prefixed
            && self.promise(call).is_ok_and(|(level, _)| level > call.options().accuracy);
        self.strategy.filter(|_| !excessive).map(|(_, shape)| shape.variants()).unwrap_or_default()
    }

    fn digest(&self, call: &Call<'_>) -> u64 {
        (self.select)(call).map_or(0, |accumulator| accumulator.digest())
    }

    fn prepare(&self, preparation: &mut Preparation<'_, '_>) -> Result<()> {
        let call = preparation.call();
        let all_alike = self.strategy.is_none()
            && call.options().mean.is_none()
            && self.setup(call)?.0.result_count() == 1;
        if all_alike { preparation.virtual_output() } else { preparation.dense_output() }
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let (accumulator, walk) = self.setup(call)?;
        if results_lie_apart(call, &accumulator) {
            let options = Options { algorithm: Some(self.name.clone()), ..call.options().clone() };
            let dense = encoder.call(call.operation(), call.input().clone(), &options, None)?;
            return encoder
                .call("map", dense.into(), &Options::default(), Some(call.output()))
                .map(drop);
        }
        encoder.reduce(call, &accumulator, walk)
    }
}

/// Whether the results of one output are too far apart, in a caller's view, to share a binding.
fn results_lie_apart(call: &Call<'_>, accumulator: &Accumulator) -> bool {
    let stride = call.output().layout().strides().last().map_or(0, |stride| stride.unsigned_abs());
    let bytes = stride as u64 * call.output().dtype().size() as u64;
    u64::from(accumulator.result_count() - 1) * bytes > call.device().max_binding_range() / 2
}
