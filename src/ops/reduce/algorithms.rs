//! The algorithms that every accumulator gets: each strategy in both kernel shapes, and
//! one for virtual input.

use super::plan::Strategy;
use super::tuning;
use crate::extend::{
    Accumulator, Algorithm, Autodiff, Call, Direction, Encoder, Guarantees, Operand, Preparation,
    Reason, Score, Suitability, Variant, Walk,
};
use crate::ops::{NAMESPACE, kernel_shape::KernelShape};
use crate::{Error, Registry, Result};
use std::sync::Arc;

/// Rows much longer than [`tuning::SHORT_ROW`] are still right, but hopelessly uncoalesced.
const LONGEST_SHORT_ROW: usize = 4 * tuning::SHORT_ROW;
/// A dense output of a virtual input is computed an element per invocation.
const VIRTUAL_GROUP: u32 = 64;

type Select = dyn Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync;

struct Skeleton {
    name: String,
    /// None for virtual input.
    strategy: Option<(Strategy, KernelShape)>,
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
        let (name, select) = (format!("{prefix}{name}"), select.clone());
        let skeleton = Skeleton { name, strategy, select, prefixed: !prefix.is_empty() };
        // So that a walk which a later release adds yields to the operation's own algorithms.
        registry.in_namespace(NAMESPACE, |registry| registry.add_algorithm(operation, skeleton))
    };
    let strategies = [
        ("strided", Strategy::Strided),
        ("whole", Strategy::Whole),
        ("long-rows", Strategy::LongRows),
        ("short-rows", Strategy::ShortRows),
        ("columns", Strategy::Columns),
        ("tall", Strategy::Tall),
    ];
    for (name, strategy) in strategies {
        for shape in KernelShape::BOTH {
            add(&shape.name(name), Some((strategy, shape)))?;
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
            Some((strategy, shape)) => strategy.walk(shape, call.geometry()),
            None => Walk::new(VIRTUAL_GROUP).direction(Direction::Repeat),
        };
        Ok(((self.select)(call).map_err(refused)?, walk))
    }

    /// What the call's accumulator promises, if the device can run it. All its walks agree on that.
    fn promise(&self, call: &Call<'_>) -> Result<Guarantees, Reason> {
        call.shared_guarantees(Arc::as_ptr(&self.select).addr(), || {
            let accumulator = (self.select)(call)?;
            if accumulator.needs_float64() && !call.device().has_float64() {
                return Err(Reason::NO_FLOAT64);
            }
            accumulator.needs().check(call.device())?;
            Ok(of_any_walk().accuracy(accumulator.accuracy()).honours(accumulator.honoured()))
        })
    }

    fn fit(&self, call: &Call<'_>) -> Suitability {
        let Some((strategy, shape)) = self.strategy else {
            return call
                .validate()
                .each_operand(Operand::is_virtual, "is not virtual")
                .score(Score::Excellent);
        };
        let geometry = call.geometry();
        let refuse = |reason| Err(Reason::new(reason));
        match strategy {
            Strategy::Whole if geometry.outputs != 1 => {
                return refuse("there is not exactly one output");
            }
            Strategy::LongRows if geometry.reduced <= 1 => {
                return refuse("there are no rows to reduce");
            }
            Strategy::ShortRows if geometry.reduced > LONGEST_SHORT_ROW => {
                return refuse("the rows are too long");
            }
            Strategy::Columns if geometry.outputs <= 1 => {
                return refuse("there is at most one output");
            }
            Strategy::Tall if geometry.outputs > tuning::FEW_OUTPUTS => {
                return refuse("there are too many outputs");
            }
            _ => {}
        }
        let score = match strategy {
            _ if strategy == Strategy::of(geometry) => Score::VeryGood,
            Strategy::Strided => Score::Okay,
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
        self.promise(call).map(|_| score)
    }

    fn top_score(&self) -> Score {
        if self.strategy.is_some() { Score::VeryGood } else { Score::Excellent }
    }

    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        self.fit(call).and_then(|_| self.promise(call)).unwrap_or_else(|_| of_any_walk())
    }

    /// The same walk with more accuracy than was asked is never faster.
    fn variants(&self, call: &Call<'_>) -> Vec<Variant> {
        let excessive = self.prefixed
            && self.promise(call).is_ok_and(|promised| promised.level() > call.options().accuracy);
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
        encoder.reduce(call, &accumulator, walk)
    }
}

fn of_any_walk() -> Guarantees {
    Guarantees::default().autodiff(Autodiff::Both).takes_expressions()
}
